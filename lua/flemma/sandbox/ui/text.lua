local native = require("flemma.sandbox.core.native")

local M = {}

--- The text with whatever could steer a terminal or mislead a reader spelled out, line breaks included.
---@param text string
---@return string
function M.inert(text)
  local core = native.load()
  return core and core.inert(text) or (text:gsub("%c", "?"))
end

return M
