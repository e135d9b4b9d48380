--- Confines the commands that other people's tools wrap through flemma.nvim, and tells the user what the supervisor
--- found after each.
local approval = require("flemma.sandbox.adapters.flemma.approval")
local audit = require("flemma.sandbox.run.audit")
local confine = require("flemma.sandbox.run.confine")
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")

local M = {}

local RUNS_SEARCHED = 200
--- A cancelled call is over before its command is, which has four seconds at most to go.
local WIND_DOWN_MS = 5000

--- A backend is not told the buffer. flemma.nvim announces a call and wraps its command in one go, though.
---@type { bufnr: integer?, tool_id: string?, tool_name: string? }?
local starting
--- The running calls that have wrapped a command, each as the log knows it.
---@type table<string, { id: string?, file: string?, since: string }>
local calls = {}

---@param event table
---@return string
local function name_of(event)
  return ("%s %s"):format(event.bufnr, event.tool_id)
end

--- flemma.nvim starts the supervisor itself, so the outcome is read from the log.
---@param call { id: string?, file: string?, since: string }
---@param patient boolean whether to come back for a command that has not ended
local function report(call, patient)
  local records = vim.tbl_filter(function(record)
    return record.id == call.id and record.file == call.file and record.time >= call.since
  end, audit.latest(RUNS_SEARCHED) or {})
  local ended = vim.iter(records):all(function(record)
    return record.event ~= "start"
  end)
  if patient and not ended then
    vim.defer_fn(function()
      report(call, false)
    end, WIND_DOWN_MS)
    return
  end
  local told = {}
  for _, record in ipairs(records) do
    for _, alarm in ipairs(record.alarms or {}) do
      if not told[alarm] then
        told[alarm] = true
        notify(alarm, vim.log.levels.WARN)
      end
    end
  end
end

---@param event table
function M.call_started(event)
  starting = event
  vim.schedule(function()
    starting = nil
  end)
end

---@param event table
function M.call_finished(event)
  local call = calls[name_of(event)]
  starting, calls[name_of(event)] = nil, nil
  if call then
    report(call, true)
  end
end

--- Why no command can be confined now, or nil.
---@param state flemma.sandbox.State
---@return string?
function M.lack(state)
  local confinement, problem = confine.decide(state)
  if confinement and not confinement.backend then
    local cause = confinement.unconfined_because or "flemma-sandbox is disabled"
    return cause .. ". To run commands unconfined, use :Flemma sandbox:disable"
  end
  return problem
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
  local wrapped, err = nil, M.lack(state)
  if not err then
    local known = { tool = call.tool_name, id = call.tool_id, approved_by = approval.approver(call) }
    wrapped, err = confine.wrap(state, argv, known)
  end
  state:release()
  if wrapped and call.tool_id and not calls[name_of(call)] then
    local since = os.date("!%Y-%m-%dT%H:%M:%SZ") --[[@as string]]
    calls[name_of(call)] = { id = call.tool_id, file = host.file(call.bufnr), since = since }
  end
  return wrapped, err
end

return M
