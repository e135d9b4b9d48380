--- Reads calls from a `.chat` buffer and writes their results into it.
local fence = require("flemma.sandbox.chat.fence")
local parser = require("flemma.sandbox.chat.parser")
local writer = require("flemma.sandbox.chat.writer")

local M = {}

--- Collected when unused, so that closed buffers leave nothing behind.
---@type table<integer, { tick: integer, document: flemma.chat.Document }>
local parsed = setmetatable({}, { __mode = "v" })

---@param bufnr integer a loaded buffer, not 0
---@return flemma.chat.Document
function M.read(bufnr)
  local tick, entry = vim.api.nvim_buf_get_changedtick(bufnr), parsed[bufnr]
  if not entry or entry.tick ~= tick then
    entry = { tick = tick, document = parser.parse(vim.api.nvim_buf_get_lines(bufnr, 0, -1, false)) }
    parsed[bufnr] = entry
  end
  return entry.document
end

---@param bufnr integer
---@param edits flemma.chat.Edit[]
local function apply(bufnr, edits)
  for _, edit in ipairs(edits) do
    vim.api.nvim_buf_set_lines(bufnr, edit.from, edit.to, true, edit.lines)
  end
end

--- Gives calls their results, replacing any that they have.
---@param bufnr integer
---@param answers table<integer, flemma.chat.Answer> by index into the calls of `read(bufnr)`
---@return boolean ok
---@return string? err
function M.write(bufnr, answers)
  if next(answers) == nil then
    return true
  end
  local calls = M.read(bufnr).calls
  for index in pairs(answers) do
    if calls[index].problem then
      return false, calls[index].problem
    end
  end
  local modifiable = vim.bo[bufnr].modifiable
  vim.bo[bufnr].modifiable = true
  local ok, err = pcall(function()
    apply(bufnr, writer.marker_edits(M.read(bufnr)))
    apply(bufnr, writer.edits(M.read(bufnr), answers))
  end)
  vim.bo[bufnr].modifiable = modifiable
  return ok, err
end

--- Adds a paragraph to the end of a result, and leaves the rest of it as it is.
---@param bufnr integer
---@param result flemma.chat.Result
---@param paragraph string with no line that is only backticks
function M.extend(bufnr, result, paragraph)
  local modifiable, lines = vim.bo[bufnr].modifiable, fence.wrap("\n" .. paragraph)
  vim.bo[bufnr].modifiable = true
  apply(bufnr, { { from = result.last - 1, to = result.last - 1, lines = vim.list_slice(lines, 2, #lines - 1) } })
  vim.bo[bufnr].modifiable = modifiable
end

---@param block flemma.chat.Block?
---@param row integer
---@return number
local function distance(block, row)
  return block and math.max(block.row - row, row - block.last, 0) or math.huge
end

--- The call that is, or whose result is, nearest to `row`.
---@param calls flemma.chat.Call[]
---@param row integer
---@return flemma.chat.Call?
function M.nearest(calls, row)
  local best, least = nil, math.huge
  for _, call in ipairs(calls) do
    local away = math.min(distance(call, row), distance(call.result, row))
    if away < least then
      best, least = call, away
    end
  end
  return best
end

--- The latest of `calls` with this id.
---@param calls flemma.chat.Call[]
---@param id string
---@return flemma.chat.Call?
function M.latest(calls, id)
  for index = #calls, 1, -1 do
    if calls[index].id == id then
      return calls[index]
    end
  end
end

--- Puts a result that has no place in its chat into a buffer of its own.
---@param id string
---@param answer flemma.chat.Answer
---@return integer bufnr
function M.to_scratch_buffer(id, answer)
  local bufnr = vim.api.nvim_create_buf(true, true)
  vim.api.nvim_buf_set_name(bufnr, "flemma-result://" .. bufnr)
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, writer.render(id, answer))
  return bufnr
end

return M
