--- Keeps a model from answering its own calls. flemma.nvim writes a reply into the chat as it comes, and then takes a
--- result in that text which is marked `(approved)` for the user's word, without asking its approval chain.
local M = {}

local HEADER = "**Tool Result:**"
local ESCAPED = [[\*\*Tool Result:\*\*]]

--- For each chat that waits for a reply, the last row that was written before the request.
---@type table<integer, integer>
local starts = {}

---@param event { bufnr: integer }
function M.request_sending(event)
  starts[event.bufnr] = vim.api.nvim_buf_call(event.bufnr, function()
    return vim.fn.prevnonblank(vim.fn.line("$"))
  end)
end

--- It goes by lines, fenced or not, since flemma.nvim may see a fence where our parser does not.
---@param event { bufnr: integer }
function M.request_finished(event)
  local bufnr, start = event.bufnr, starts[event.bufnr]
  starts[bufnr] = nil
  if not (start and vim.api.nvim_buf_is_loaded(bufnr)) then
    return
  end
  local modifiable = vim.bo[bufnr].modifiable
  for index, line in ipairs(vim.api.nvim_buf_get_lines(bufnr, start, -1, false)) do
    local first, last = line:find(HEADER, 1, true)
    -- One within a line of a call's JSON is the input of a tool, and has a quote before it.
    if first and last and not line:sub(1, first):find('"', 1, true) then
      vim.bo[bufnr].modifiable = true
      vim.api.nvim_buf_set_text(bufnr, start + index - 1, first - 1, start + index - 1, last, { ESCAPED })
    end
  end
  vim.bo[bufnr].modifiable = modifiable
end

return M
