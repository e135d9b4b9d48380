--- How a command is to be confined under one state, and the flat argv that does it.
local backends = require("flemma.sandbox.backends.registry")
local notify = require("flemma.sandbox.ui.notify")
local program = require("flemma.sandbox.core.program")

local M = {}

---@class flemma.sandbox.Confinement
---@field backend string? nil when the command runs unconfined
---@field builtin boolean?
---@field unconfined_because string? set when that is for want of a backend, not by the user's choice

---@param state flemma.sandbox.State
---@return flemma.sandbox.Confinement?
---@return string? problem
function M.decide(state)
  local refusal = state.request:project_refusal()
  if refusal then
    return nil, refusal
  elseif not state:enabled() then
    return {}
  end
  local selection, problem, tolerable = backends.select(state.request)
  if not selection then
    return tolerable and { unconfined_because = problem } or nil, not tolerable and problem or nil
  end
  for _, warning in ipairs(selection.warnings) do
    notify.once(warning, vim.log.levels.WARN)
  end
  return { backend = selection.name, builtin = selection.builtin }
end

---@param state flemma.sandbox.State
---@param argv string[]
---@param audit table? for the log
---@return string[]?
---@return string? problem
function M.wrap(state, argv, audit)
  local fault = program.fault_in_argv(argv)
  if fault then
    return nil, "bad command: " .. fault
  end
  if state.wrapper and not audit then
    return vim.list_extend(vim.list_extend({}, state.wrapper), argv)
  end
  local confinement, problem = M.decide(state)
  if not confinement then
    return nil, problem
  elseif not confinement.backend then
    return argv
  end
  local command = argv ---@type string[]?
  if not confinement.builtin then
    command, problem = backends.wrap_with(state.request, confinement.backend, argv)
  end
  if not command then
    return nil, problem
  end
  local launcher, err = state.request:launcher(audit)
  state.wrapper = confinement.builtin and not audit and launcher or nil
  return launcher and vim.list_extend(vim.list_extend({}, launcher), command), err
end

return M
