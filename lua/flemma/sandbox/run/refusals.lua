--- The latest refusals, which `sandbox:allow` offers to grant.
local M = {}

local MOST_KEPT = 10

---@class flemma.sandbox.PastRefusal: flemma.sandbox.Refusal
---@field call string? the id of the tool call that met it

---@type table<integer, flemma.sandbox.PastRefusal[]>
local by_buffer = {}

--- Newest first.
---@param bufnr integer?
---@return flemma.sandbox.PastRefusal[]
function M.latest(bufnr)
  return by_buffer[bufnr or 0] or {}
end

---@param bufnr integer?
---@param call string?
---@param refusals flemma.sandbox.Refusal[]
function M.record(bufnr, call, refusals)
  if #refusals == 0 then
    return
  end
  local kept = vim.tbl_map(function(refusal)
    return vim.tbl_extend("force", refusal, { call = call })
  end, refusals)
  by_buffer[bufnr or 0] = vim.list_slice(vim.list_extend(kept, M.latest(bufnr)), 1, MOST_KEPT)
  local data = { bufnr = bufnr, tool_id = call, refusals = refusals }
  vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaSandboxRefused", modeline = false, data = data })
end

---@param bufnr integer
function M.forget(bufnr)
  by_buffer[bufnr] = nil
end

return M
