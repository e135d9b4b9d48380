--- Reads the audit log through the program, which knows its files and their format.
local program = require("flemma.sandbox.core.program")

local M = {}

--- The latest runs, oldest first.
---@param limit integer
---@return table[]? records
---@return string? complaint which may come with records
function M.latest(limit)
  return program.records({ "log", "--json", "--limit", tostring(limit) })
end

return M
