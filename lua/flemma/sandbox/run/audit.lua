--- Reads the audit log through the program, which knows its files and their format.
local program = require("flemma.sandbox.core.program")

local M = {}

--- The latest runs, oldest first.
---@param limit integer
---@return table[]? records
---@return string? complaint which may come with records
function M.latest(limit)
  local result = program.run({ "log", "--json", "--limit", tostring(limit) })
  local decoded, records = pcall(vim.json.decode, result.stdout)
  local complaint = vim.trim(result.stderr)
  return decoded and records or nil, complaint ~= "" and complaint or nil
end

return M
