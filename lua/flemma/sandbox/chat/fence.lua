--- Backtick fences.
local modeline = require("flemma.sandbox.chat.modeline")
local text = require("flemma.sandbox.chat.text")

local M = {}

local BACKTICK = ("`"):byte()

---@param line string
---@return integer
local function leading_backticks(line)
  return line:byte() == BACKTICK and #line:match("^`+") or 0
end

---@param line string without trailing blanks
---@return integer? width
---@return string? language
function M.opening(line)
  local width = leading_backticks(line)
  if width >= 3 and not line:find("`", width + 1, true) then
    return width, line:sub(width + 1)
  end
end

--- The row that closes the fence opened on row `opened`.
---@param lines string[]
---@param opened integer
---@param width integer
---@return integer?
function M.closing(lines, opened, width)
  for row = opened + 1, #lines do
    local found = leading_backticks(lines[row])
    if found >= width and found == #text.trim_end(lines[row]) then
      return row
    end
  end
end

--- Puts a fence around `body` that nothing in it can close, and keeps it from steering an editor or a terminal.
---@param body string
---@param language string?
---@return string[]
function M.wrap(body, language)
  local width = 3
  for run in body:gmatch("`+") do
    width = math.max(width, #run + 1)
  end
  local fence = ("`"):rep(width)
  local lines = vim.list_extend({ fence .. (language or "") }, modeline.disarm(text.to_lines(body)))
  lines[#lines + 1] = fence
  return lines
end

return M
