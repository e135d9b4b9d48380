--- Questions about the policy that both the public interface and the tools ask.
local confine = require("flemma.sandbox.run.confine")
local host = require("flemma.sandbox.core.host")
local states = require("flemma.sandbox.settings.state")

local M = {}

--- A buffer number, or trusted settings shaped like `flemma.opt`.
---@alias flemma.sandbox.Scope integer|table|nil

--- Answers from the state of a buffer, of trusted settings, or of both, given in either order.
---@param first flemma.sandbox.Scope
---@param second flemma.sandbox.Scope
---@param answer fun(state: flemma.sandbox.State, argument: any): any, string?
---@param argument any
---@param path string? the only one that will be asked about
---@return any
---@return string? problem
function M.ask(first, second, answer, argument, path)
  if type(first) == "table" or (first == nil and type(second) ~= "table") then
    first, second = second, first
  end
  return states.with(first --[[@as integer?]], second --[[@as table?]], answer, argument, path)
end

--- Broken settings, and a project's that are refused, count as enabled, so that no caller takes them for leave to
--- skip the sandbox.
---@param opts flemma.sandbox.Scope
---@return boolean
function M.is_enabled(opts)
  return M.ask(opts, nil, function(state)
    return state:enabled() or state.request:project_refusal() ~= nil
  end) ~= false
end

--- The command as it is to be started; the same command when the sandbox is off.
---@param argv string[]
---@param bufnr flemma.sandbox.Scope
---@param opts flemma.sandbox.Scope
---@return string[]?
---@return string? problem
function M.wrap_command(argv, bufnr, opts)
  return M.ask(bufnr, opts, confine.wrap, argv)
end

---@param state flemma.sandbox.State
---@param path string
local function is_writable(state, path)
  local refusal = state.request:project_refusal()
  if refusal then
    return false, refusal
  elseif not state:enabled() then
    return true
  end
  return state.request:is_writable(path)
end

--- Whether a confined write to the path would succeed and last.
---@param path string
---@param bufnr flemma.sandbox.Scope
---@param opts flemma.sandbox.Scope
---@return boolean
---@return string? problem when the question could not be answered
function M.is_path_writable(path, bufnr, opts)
  local writable, problem = false, host.fault_in_path(path)
  if not problem then
    path = host.absolute(path)
    writable, problem = M.ask(bufnr, opts, is_writable, path, path)
  end
  return writable == true, problem
end

return M
