--- The stage as a source for the review window.
local keys = require("flemma.sandbox.review.stage_keys")
local notify = require("flemma.sandbox.ui.notify")
local query = require("flemma.sandbox.review.query")
local window = require("flemma.sandbox.review.window")

local M = {}

---@param report flemma.sandbox.Report
---@param change flemma.sandbox.Change
---@return flemma.sandbox.DiffSides
local function sides(report, change)
  local new_path = change.path or ""
  local old_path = change.from or new_path
  return {
    old = {
      label = "project",
      path = old_path,
      version = change.real,
      file = report.workspace .. "/" .. old_path,
      warning = change.conflict and "changed since it was staged" or nil,
    },
    new = {
      label = change.merged and "merged" or "staged",
      path = new_path,
      version = change.staged,
      file = change.merged or report.stage .. "/upper/" .. new_path,
    },
  }
end

---@param report flemma.sandbox.Report
---@return string[][]
local function bar(report)
  return {
    { (" %d staged "):format(#report.changes), "Title" },
    { report.used_by and (" in use by %s "):format(report.used_by) or "", "DiagnosticWarn" },
    { " a apply  x discard  u undo  g? help  ", "Comment" },
    { vim.fn.fnamemodify(report.workspace, ":~") },
  }
end

--- Opens the review, or returns to the one that is open.
---@param chat integer? whose policy decides what may be applied
function M.open(chat)
  local open = window.current()
  chat = chat or open and open.source.chat
  ---@type flemma.sandbox.ReviewSource
  local source = {
    name = "review",
    chat = chat,
    keys = keys,
    sides = sides,
    bar = bar,
    empty = "Nothing is staged. u undoes the last action, and q closes.",
    list = function(unfold, on_report)
      query("list", { chat = chat, unfold = unfold }, on_report)
    end,
  }
  source.list(false, function(report)
    if not window.tell_problems(report) then
      return
    end
    -- Only the window can bring a discard back.
    if report.pending == 0 and not window.current() and report.latest ~= "discard" and report.latest ~= "edit" then
      return notify("Nothing is staged in " .. report.workspace)
    end
    source.watched = report.stage .. "/lock"
    window.open(source, report)
  end)
end

return M
