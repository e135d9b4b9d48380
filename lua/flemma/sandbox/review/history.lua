--- The history as a source for the review window: a line for each entry, and beneath an open one, its paths.
local keys = require("flemma.sandbox.review.history_keys")
local notify = require("flemma.sandbox.ui.notify")
local query = require("flemma.sandbox.review.query")
local window = require("flemma.sandbox.review.window")

local M = {}

local MOST_ENTRIES = "200"
local INDENT = "    "

---@class flemma.sandbox.HistoryEntry
---@field id string
---@field when string
---@field by "command"|"undo"|"review"|"outside"
---@field label string
---@field summary string
---@field remark string?
---@field count integer

--- An entry, a git directory that it changed, or one path. The first two are folds, and have a `count`.
---@class flemma.sandbox.HistoryRow: flemma.sandbox.Change
---@field entry string
---@field before flemma.sandbox.Side?
---@field after flemma.sandbox.Side?

---@class flemma.sandbox.HistorySource: flemma.sandbox.ReviewSource
---@field open table<string, boolean> the folds that are open, by their rows' ids
---@field held flemma.sandbox.Undo? the last undo, if it held something back

--- The latest entries, newest first, as the report's `entries`.
---@param chat integer?
---@param on_report fun(report: flemma.sandbox.Report)
local function entries(chat, on_report)
  query("list", { chat = chat, words = { "history", "--limit", MOST_ENTRIES } }, on_report)
end

---@param entry flemma.sandbox.HistoryEntry
---@param is_open boolean?
---@param width integer of the longest id
---@return string[][]
local function heading(entry, is_open, width)
  return {
    { ("%s %s%s  "):format(is_open and "-" or "+", (" "):rep(width - #entry.id), entry.id), "label" },
    { entry.when .. "  ", "faint" },
    { entry.label },
    { "  " .. entry.summary, "faint" },
    { entry.remark and ("  (%s)"):format(entry.remark) or "", "warning" },
  }
end

--- Adds the rows inside a fold, if it is open. It runs in a coroutine.
---@param source flemma.sandbox.HistorySource
---@param report flemma.sandbox.Report
---@param fold flemma.sandbox.HistoryRow
---@param resume fun(report: flemma.sandbox.Report)
local function add_contents(source, report, fold, resume)
  if not source.open[fold.id] then
    return
  end
  local paths = fold.path and { report.workspace .. "/" .. fold.path }
  query("list", { chat = source.chat, words = { "history", fold.entry, "--list" }, paths = paths }, resume)
  local listed = coroutine.yield()
  report.notes[#report.notes + 1] = listed.error
  for index, row in ipairs(listed.changes or {}) do
    row.entry, row.id = fold.entry, ("%s/%s%s"):format(fold.entry, row.path, row.count and "/" or "")
    table.insert(report.changes, row)
    table.insert(report.page, { { INDENT:rep(fold.path and 2 or 1) }, unpack(listed.page[index]) })
    add_contents(source, report, row, resume)
  end
end

--- Gives a report of entries the rows that the window shows.
---@param source flemma.sandbox.HistorySource
---@param report flemma.sandbox.Report
---@param on_report fun(report: flemma.sandbox.Report)
local function lay_out(source, report, on_report)
  local resume
  resume = coroutine.wrap(function()
    report.changes, report.page = {}, {}
    for _, entry in ipairs(report.entries or {}) do
      local row = { id = entry.id, entry = entry.id, count = entry.count }
      table.insert(report.changes, row)
      table.insert(report.page, heading(entry, source.open[entry.id], #report.entries[1].id))
      add_contents(source, report, row, resume)
    end
    vim.schedule_wrap(on_report)(report)
  end)
  resume()
end

---@param chat integer?
---@param workspace string
---@param row flemma.sandbox.HistoryRow
---@param name "before"|"after"
---@return flemma.sandbox.DiffSide
local function side(chat, workspace, row, name)
  local path = name == "before" and row.from or row.path or ""
  local function read()
    local words = { "history", row.entry, "--" .. name }
    return query.output({ chat = chat, words = words, paths = { workspace .. "/" .. path } })
  end
  return { label = ("%s %s"):format(name, row.entry), path = path, version = row[name], read = read }
end

---@param report flemma.sandbox.Report
---@return string[][]
local function bar(report)
  local count = #report.entries
  local total = report.older > 0 and (" of %d"):format(count + report.older) or ""
  return {
    { (" %d%s entr%s "):format(count, total, count == 1 and "y" or "ies"), "Title" },
    { " u undo  S undo since  g? help  ", "Comment" },
    { vim.fn.fnamemodify(report.workspace, ":~") },
  }
end

---@param chat integer?
---@return flemma.sandbox.HistorySource
local function new_source(chat)
  local source = { name = "history", chat = chat, keys = keys, bar = bar, open = {} }
  source.empty = "The history is empty. q closes."
  function source.list(_, on_report)
    entries(chat, function(report)
      lay_out(source, report, on_report)
    end)
  end
  function source.sides(report, row)
    return { old = side(chat, report.workspace, row, "before"), new = side(chat, report.workspace, row, "after") }
  end
  return source
end

--- The line of an entry's first file, or else its own.
---@param rows flemma.sandbox.Change[]
---@param id string
---@return integer?
local function first_line(rows, id)
  local own
  for line, row in ipairs(rows) do
    if row.entry == id and not row.count then
      return line
    end
    own = row.id == id and line or own
  end
  return own
end

--- Opens the window on an entry.
---@param chat integer? whose policy applies
---@param id string? the latest by default
function M.open(chat, id)
  local open = window.current()
  local source = new_source(chat or open and open.source.chat)
  entries(source.chat, function(listed)
    if not window.tell_problems(listed) then
      return
    elseif not listed.entries[1] then
      return notify(listed.summary)
    end
    local shown = id or listed.entries[1].id
    source.open[shown] = true
    lay_out(source, listed, function(report)
      local line = first_line(report.changes, shown)
      if not line then
        return notify(("The latest %d entries have no %s"):format(#report.entries, shown), vim.log.levels.ERROR)
      end
      window.open(source, report)
      local review = assert(window.current())
      vim.api.nvim_win_set_cursor(review.window, { line, 0 })
      review:preview()
    end)
  end)
end

return M
