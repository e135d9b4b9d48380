--- What a call has changed in the project, and the lines of its result that say so. Undo reads those from the chat.
local M = {}

local NO_ENTRY = "History: this call has no entry."

---@class flemma.tools.Changes
---@field lines string[] one for each of the call's commands that made an entry
---@field unrecorded string? why a command was refused, if the user's approval would let it run

---@param line string
---@return boolean
local function is_ours(line)
  return line:find("^History[,:] ") ~= nil
end

--- Takes note of one of the call's commands. A call that has made changes is not to be started over.
---@param changes flemma.tools.Changes
---@param result flemma.sandbox.Result
function M.note(changes, result)
  changes.lines[#changes.lines + 1] = result.changes
  changes.unrecorded = not changes.lines[1] and (result.unrecorded and result.error or changes.unrecorded) or nil
end

--- A command can print such a line too. So wherever the body has one, ours follow, if only to say that there is none.
---@param body string
---@param changes flemma.tools.Changes
---@return string
function M.append(body, changes)
  local imitated = is_ours(body) or body:find("\nHistory[,:] ")
  local ours = changes.lines[1] and table.concat(changes.lines, "\n") or imitated and NO_ENTRY
  return ours and (body == "" and ours or body .. "\n\n" .. ours) or body
end

--- The entries that a result names, latest first.
---@param body string
---@return string[]
function M.entries(body)
  local lines, entries, found = vim.split(body, "\n", { plain = true }), {}, false
  for row = #lines, 1, -1 do
    if is_ours(lines[row]) then
      found, entries[#entries + 1] = true, lines[row]:match("^History, entry (%d+): ")
    elseif found then
      break
    end
  end
  return entries
end

return M
