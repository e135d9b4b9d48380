--- flemma.nvim's sandbox settings as layers. Frontmatter is not taken from it, but from our own evaluation.
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local gate = require("flemma.sandbox.adapters.flemma.gate")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")

local M = {}

---@param bufnr integer?
---@param passed table?
---@return table
local function read_settings(bufnr, passed)
  local sandbox = assert(flemma_nvim.sandbox)
  local global, file = sandbox.resolve_config(), host.file(bufnr)
  local policy = not bufnr and passed or sandbox.get_policy()
  if file and vim.list_contains(global.policy.rw_paths, "urn:flemma:buffer:path") then
    table.insert(policy.rw_paths, vim.fs.dirname(vim.fn.resolve(file)))
  end
  return {
    enabled = passed ~= nil or global.enabled ~= false,
    policy = policy,
    bwrap = vim.tbl_get(global, "backends", "bwrap"),
    directory = vim.fn.getcwd(),
  }
end

--- What its setup() says, which lies beneath frontmatter.
---@param layers flemma.sandbox.Layer[] ours, beneath it
---@param bufnr integer?
---@param passed table? the policy that it has passed to our backend, which counts where the chat is not known
---@return flemma.sandbox.Layer?
---@return string? problem
function M.layer(layers, bufnr, passed)
  local read, given = pcall(read_settings, bufnr, passed)
  if not read then
    return nil, "flemma.nvim's settings: " .. tostring(given)
  end
  local core = native.require()
  local ours, problem = host.resolve(bufnr, layers)
  if not ours then
    return nil, problem
  end
  local unguarded = (bufnr or passed) and not ours:setting("sandbox.trust_frontmatter") and gate.problem()
  local encoded, err = ours:flemma_layer(given)
  ours:release()
  if unguarded or not encoded then
    return nil, unguarded or err
  end
  return core.decode_layer(encoded)
end

--- Its `:Flemma sandbox:enable`, which beats frontmatter.
---@return flemma.sandbox.Layer?
function M.switch()
  local asked, enabled = pcall(assert(flemma_nvim.sandbox).get_override)
  return asked and enabled and native.require().layer("flemma.nvim", { sandbox = true }) or nil
end

return M
