--- Follows one call while its buffer is edited, and shows a label beside it.
local buffer = require("flemma.sandbox.chat.buffer")
local parser = require("flemma.sandbox.chat.parser")

local NAMESPACE = vim.api.nvim_create_namespace("flemma-sandbox-calls")

---@class flemma.chat.Anchor
---@field bufnr integer
---@field key string
---@field private mark integer
local Anchor = {}
Anchor.__index = Anchor

---@param bufnr integer
---@param call flemma.chat.Call
---@return flemma.chat.Anchor
function Anchor.new(bufnr, call)
  local mark = vim.api.nvim_buf_set_extmark(bufnr, NAMESPACE, call.row - 1, 0, {})
  return setmetatable({ bufnr = bufnr, key = call.key, mark = mark }, Anchor)
end

--- The call as it stands now; nil once it was changed or removed, or its buffer was closed.
---@return flemma.chat.Call?
function Anchor:find()
  if not vim.api.nvim_buf_is_loaded(self.bufnr) then
    return nil
  end
  local marked = vim.api.nvim_buf_get_extmark_by_id(self.bufnr, NAMESPACE, self.mark, {})[1]
  local open = {}
  for _, call in ipairs(buffer.read(self.bufnr).calls) do
    if call.key == self.key and call.row - 1 == marked then
      return call
    elseif call.key == self.key and not parser.is_finished(call) then
      table.insert(open, call)
    end
  end
  -- The mark strays when lines are cut and pasted, or the file is read again.
  return #open == 1 and open[1] or nil
end

---@param label string
function Anchor:show(label)
  local row = vim.api.nvim_buf_is_loaded(self.bufnr)
    and vim.api.nvim_buf_get_extmark_by_id(self.bufnr, NAMESPACE, self.mark, {})[1]
  if row and row < vim.api.nvim_buf_line_count(self.bufnr) then
    local opts = { id = self.mark, virt_text = { { label, "DiagnosticInfo" } } }
    vim.api.nvim_buf_set_extmark(self.bufnr, NAMESPACE, row, 0, opts)
  end
end

function Anchor:release()
  if vim.api.nvim_buf_is_valid(self.bufnr) then
    vim.api.nvim_buf_del_extmark(self.bufnr, NAMESPACE, self.mark)
  end
end

return Anchor
