--- Confines the commands of flemma.nvim's tools, and checks after each what no mount could protect.
local confine = require("flemma.sandbox.confine")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.state")

local M = {}

--- A command that is wrapped outside any call has no end that we hear of.
local MOST_WATCHED = 32

--- A backend is not told the buffer. flemma.nvim announces a call and wraps its command in one go, though.
---@type { bufnr: integer?, name: string }?
local starting
---@type table<string, true>
local running = {}
---@type { state: flemma.sandbox.State, call: string? }[]
local watched = {}

---@param event table
---@return string
local function name_of(event)
  return ("%s %s"):format(event.bufnr, event.tool_id)
end

--- Reports what has changed under any command, once, and forgets the commands that have ended.
---@param has_ended fun(call: string?, index: integer): boolean
local function check(has_ended)
  local kept, alarms = {}, {}
  for index, command in ipairs(watched) do
    for _, alarm in ipairs(command.state.request:alarms()) do
      alarms[alarm] = true
    end
    if has_ended(command.call, index) then
      command.state:release()
    else
      command.state.request:watch()
      table.insert(kept, command)
    end
  end
  watched = kept
  for alarm in vim.spairs(alarms) do
    notify(alarm, vim.log.levels.WARN)
  end
end

---@param event table
function M.call_started(event)
  starting = { bufnr = event.bufnr, name = name_of(event) }
  running[starting.name] = true
  vim.schedule(function()
    starting = nil
  end)
end

---@param event table
function M.call_finished(event)
  starting, running[name_of(event)] = nil, nil
  check(function(call)
    return call and not running[call] or next(running) == nil
  end)
end

---@param state flemma.sandbox.State
---@param argv string[]
---@return string[]?
---@return string? problem
local function wrap_confined(state, argv)
  local confinement, problem = confine.decide(state)
  if not confinement then
    return nil, problem
  elseif not confinement.backend then
    local cause = confinement.unconfined_because or "flemma-sandbox is disabled"
    return nil, cause .. ". To run commands unconfined, use :Flemma sandbox:disable"
  end
  return confine.wrap(state, argv)
end

--- The `wrap` of our backend in flemma.nvim's registry. It never hands back the bare command.
---@param policy table
---@param argv string[]
---@return string[]?
---@return string? problem
function M.wrap(policy, argv)
  local call = starting or {}
  local state, problem = states.get(call.bufnr, nil, policy)
  if not state then
    return nil, problem
  end
  local wrapped, err = wrap_confined(state, argv)
  if not wrapped then
    state:release()
    return nil, err
  end
  if state:setting("sandbox.policy.staged") then
    notify.once(
      "Only commands are staged: flemma.nvim's write and edit tools change the real files",
      vim.log.levels.WARN
    )
  end
  state.request:watch()
  table.insert(watched, { state = state, call = call.name })
  if #watched > MOST_WATCHED then
    check(function(_, index)
      return index == 1
    end)
  end
  return wrapped
end

return M
