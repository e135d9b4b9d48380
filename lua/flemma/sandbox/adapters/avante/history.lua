--- The edits that undo_edit can take back. The oldest are forgotten, since each holds its file twice.
local M = { MOST_BYTES = 32 * 1024 * 1024 }

---@class flemma.sandbox.AvanteEdit
---@field path string
---@field before string
---@field after string

--- The latest comes last.
---@type flemma.sandbox.AvanteEdit[]
local edits = {}

---@param edit flemma.sandbox.AvanteEdit
function M.add(edit)
  table.insert(edits, edit)
  local first, size = #edits, #edit.before + #edit.after
  for index = #edits - 1, 1, -1 do
    size = size + #edits[index].before + #edits[index].after
    first = size <= M.MOST_BYTES and index or first
  end
  edits = vim.list_slice(edits, first)
end

---@param path string
---@return flemma.sandbox.AvanteEdit?
function M.latest(path)
  return vim.iter(edits):rfind(function(edit)
    return edit.path == path
  end)
end

---@param edit flemma.sandbox.AvanteEdit
function M.remove(edit)
  edits = vim.tbl_filter(function(other)
    return other ~= edit
  end, edits)
end

return M
