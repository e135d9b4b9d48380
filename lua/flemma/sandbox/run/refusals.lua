--- The latest refusals, which `sandbox:allow` offers to grant.
local M = {}

local MOST_KEPT = 10

--- What the program has found may be granted to a command that is still running.
---@class flemma.sandbox.LiveOffer
---@field id integer
---@field path string? or HOST:PORT; nil if nothing may
---@field directory boolean?
---@field agent string? the name of its sandbox

---@class flemma.sandbox.PastRefusal: flemma.sandbox.Refusal
---@field call string? the id of the tool call that met it
---@field offer flemma.sandbox.LiveOffer?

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
---@param offer flemma.sandbox.LiveOffer?
function M.record(bufnr, call, refusals, offer)
  if #refusals == 0 then
    return
  end
  local kept = vim.tbl_map(function(refusal)
    return vim.tbl_extend("force", refusal, { call = call, offer = offer })
  end, refusals)
  by_buffer[bufnr or 0] = vim.list_slice(vim.list_extend(kept, M.latest(bufnr)), 1, MOST_KEPT)
  local data = { bufnr = bufnr, tool_id = call, refusals = refusals }
  vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaSandboxRefused", modeline = false, data = data })
end

--- Drops the refusal that has this live offer; with no id, all that have any.
---@param id integer?
function M.withdraw(id)
  for bufnr, kept in pairs(by_buffer) do
    by_buffer[bufnr] = vim.tbl_filter(function(refusal)
      return not refusal.offer or (id ~= nil and refusal.offer.id ~= id)
    end, kept)
  end
end

---@param bufnr integer
function M.forget(bufnr)
  by_buffer[bufnr] = nil
end

return M
