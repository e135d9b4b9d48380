--- `:Flemma sandbox:history` and `sandbox:undo`.
local decide = require("flemma.sandbox.review.decide")
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")
local query = require("flemma.sandbox.review.query")
local states = require("flemma.sandbox.settings.state")
local undo = require("flemma.sandbox.review.undo")

local M = {}

local OPTIONS = { "--force", "--since" }

--- A backslash keeps the next character, such as a space, in its word.
---@param line string
---@return string[]
local function words_of(line)
  local word = vim.lpeg.Cs((vim.lpeg.P("\\") / "" * 1 + (1 - vim.lpeg.S(" \t"))) ^ 1)
  return vim.lpeg.Ct((word + 1) ^ 0):match(line)
end

---@param words string[]
---@return flemma.sandbox.Undo?
---@return string? problem
local function parse(words)
  local request = { chat = host.current_chat() } ---@type table<string, any>
  for _, word in ipairs(words) do
    if vim.list_contains(OPTIONS, word) then
      request[word:sub(3)] = true
    elseif vim.startswith(word, "-") then
      return nil, ("Unknown option %s; there are %s"):format(word, table.concat(OPTIONS, " and "))
    elseif word:find("^%d+$") and not request.entry and not request.paths then
      request.entry = word
    else
      request.paths = vim.list_extend(request.paths or {}, { host.absolute(word) })
    end
  end
  if request.since and not request.entry then
    return nil, "--since needs an entry's number"
  end
  return request
end

--- The latest change may be an apply of staged changes, which the stage takes back and stages again.
---@param request flemma.sandbox.Undo
local function undo_latest(request)
  local records = states.with(request.chat, nil, function(state)
    return (state:setting("sandbox.policy.history.enabled"))
  end)
  query("list", { chat = request.chat, words = { "history", "--limit", "1" } }, function(report)
    local latest = records and report.entries and report.entries[1]
    if records and report.error then
      notify(report.error, vim.log.levels.ERROR)
    elseif latest and latest.by ~= "review" then
      undo.run(request)
    else
      decide.run("undo", request)
    end
  end)
end

--- A report, for completion, which cannot wait for a callback.
---@param words string[]
---@return table
local function report_now(words)
  local decoded, report = pcall(vim.json.decode, query.output({ chat = host.current_chat(), words = words }))
  return decoded and report or {}
end

---@return string[]
local function entry_ids()
  return vim.tbl_map(function(entry)
    return entry.id
  end, report_now({ "history" }).entries or {})
end

--- From the history, since many of them are no longer on the disk.
---@param id string?
---@return string[]
local function paths_of(id)
  local report, paths = id and report_now({ "history", id, "--list" }) or {}, {}
  for _, change in ipairs(report.changes or {}) do
    local path = vim.fn.fnamemodify(report.workspace .. "/" .. change.path, ":.")
    path = (path:find("^[-~]") or path:find("^%d+$")) and "./" .. path or path
    paths[#paths + 1] = not path:find("%c") and vim.fn.escape(path, " \\") or nil
  end
  return paths
end

---@param lead string
---@param candidates string[]
---@return string[]
local function starting_with(lead, candidates)
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

---@type flemma.sandbox.Command
M.history = {
  help = "Go through what commands have changed, and undo some of it",
  run = function(args)
    require("flemma.sandbox.review.history").open(host.current_chat(), args:find("%S") and vim.trim(args) or nil)
  end,
  complete = function(lead, before)
    return before[1] and {} or starting_with(lead, entry_ids())
  end,
}

---@type flemma.sandbox.Command
M.undo = {
  help = "Undo the latest entry of the history, another, or some of its paths",
  run = function(args, bang)
    local request, problem = parse(words_of(args))
    if not request then
      return notify(assert(problem), vim.log.levels.ERROR)
    end
    request.force = request.force or bang
    if request.entry or request.paths then
      return undo.run(request)
    end
    undo_latest(request)
  end,
  complete = function(lead, before)
    local request = parse(before) or {}
    if vim.startswith(lead, "-") then
      return starting_with(lead, OPTIONS)
    elseif request.entry then
      return starting_with(lead, paths_of(request.entry))
    end
    local ids = entry_ids()
    return starting_with(lead, not request.paths and lead:find("^%d*$") and ids or paths_of(ids[1]))
  end,
}

return M
