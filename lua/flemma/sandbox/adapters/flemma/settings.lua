--- flemma.nvim's sandbox settings as a layer, in the place that frontmatter has without it.
local frontmatter = require("flemma.sandbox.frontmatter")
local host = require("flemma.sandbox.host")
local native = require("flemma.sandbox.native")
local original = require("flemma.sandbox.adapters.flemma")

---@param bufnr integer?
---@param policy table?
---@return table
local function read_settings(bufnr, policy)
  local sandbox = assert(original.sandbox)
  -- Without a buffer, since nothing has asked whether to trust a program, arguments or the switch from frontmatter.
  local global = sandbox.resolve_config()
  return {
    enabled = policy ~= nil or global.enabled ~= false or sandbox.resolve_config(bufnr).enabled ~= false,
    policy = policy or sandbox.get_policy(bufnr),
    bwrap = vim.tbl_get(global, "backends", "bwrap"),
    directory = vim.fn.getcwd(),
  }
end

---@param layers flemma.sandbox.Layer[] ours, beneath it
---@param bufnr integer?
---@param policy table? as it passed to our backend; it is asked otherwise
---@return flemma.sandbox.Layer?
---@return string? problem
return function(layers, bufnr, policy)
  local ignored = bufnr and frontmatter.get(bufnr).problem
  if ignored then
    return nil, ignored
  end
  local read, given = pcall(read_settings, bufnr, policy)
  if not read then
    return nil, "flemma.nvim's settings: " .. tostring(given)
  end
  local core = native.require()
  local ours, problem = core.resolve(host.describe(bufnr), layers)
  if not ours then
    return nil, problem
  end
  local encoded, err = ours:adopt(given)
  ours:release()
  if not encoded then
    return nil, err
  end
  return core.decode_layer(encoded)
end
