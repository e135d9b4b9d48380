--- Asks the program to take back entries of the history.
local Anchor = require("flemma.sandbox.chat.anchor")
local buffer = require("flemma.sandbox.chat.buffer")
local changes = require("flemma.sandbox.tools.changes")
local decide = require("flemma.sandbox.review.decide")
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")
local tool_report = require("flemma.sandbox.tools.report")

local M = {}

---@class flemma.sandbox.Undo: flemma.sandbox.StageQuestion
---@field entry string? by default, the latest that changed `paths`
---@field since boolean? every later entry goes too

---@param undo flemma.sandbox.Undo
---@param on_done fun(report: flemma.sandbox.Report)?
function M.run(undo, on_done)
  local words = undo.since and { "undo", "--since", undo.entry } or { "undo", undo.entry }
  decide.run("undo", vim.tbl_extend("error", undo, { words = words }), on_done)
end

--- Each line starts with words of ours or the program's, so none can close the fence.
---@param anchor flemma.chat.Anchor
---@param report flemma.sandbox.Report
local function tell_model(anchor, report)
  local held = decide.held_back(report)
  local lines = { ("The user has undone %sthis call."):format(held[1] and "part of " or ""), report.summary }
  local call = anchor:find()
  if not (call and call.result) then
    return notify("The call has left the chat, so the model is not told of the undo", vim.log.levels.WARN)
  end
  buffer.extend(anchor.bufnr, call.result, table.concat(vim.list_extend(lines, held), "\n"))
end

--- Undoes what a chat's call has changed, and says so in its result.
---@param bufnr integer
---@param call flemma.chat.Call
---@param force boolean?
---@param on_done fun()?
function M.call(bufnr, call, force, on_done)
  local entries = changes.entries(call.result and call.result.body or "")
  if not entries[1] then
    local message = "%s has no entry to undo; see %s"
    notify(message:format(call.id, host.command("history")), vim.log.levels.WARN)
  end
  local anchor = Anchor.new(bufnr, call)
  local command = tool_report.audit({ bufnr = bufnr, call = call, approved_by = "user" }).command
  local function proceed(report)
    if report.undone and report.undone[1] then
      tell_model(anchor, report)
    end
    if entries[1] and not report.error then
      local undo = { chat = bufnr, entry = table.remove(entries, 1), call = call.id, command = command, force = force }
      return M.run(undo, proceed)
    end
    anchor:release()
    if on_done then
      on_done()
    end
  end
  proceed({})
end

return M
