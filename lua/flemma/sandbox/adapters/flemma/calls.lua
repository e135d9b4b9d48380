--- Runs the calls that flemma.nvim hands to our built-in tools. It skips the approval chain for a result that is
--- marked `(approved)`, so whatever has to hold is enforced here.
local approval = require("flemma.sandbox.adapters.flemma.approval")
local attachments = require("flemma.sandbox.adapters.flemma.attachments")
local backend = require("flemma.sandbox.adapters.flemma.backend")
local buffer = require("flemma.sandbox.chat.buffer")
local consent = require("flemma.sandbox.adapters.consent")
local context = require("flemma.sandbox.tools.context")
local gate = require("flemma.sandbox.approval.gate")
local invoke = require("flemma.sandbox.tools.invoke")
local modeline = require("flemma.sandbox.chat.modeline")
local report = require("flemma.sandbox.tools.report")
local resolvers = require("flemma.sandbox.approval.resolvers")
local states = require("flemma.sandbox.settings.state")
local text = require("flemma.sandbox.chat.text")
local trust = require("flemma.sandbox.settings.trust")

local M = {}

---@class flemma.adapter.Job: flemma.tools.Request
---@field definition flemma.tools.Definition
---@field theirs table flemma.nvim's context
---@field done fun(result: flemma.tools.Result)
---@field started? boolean
---@field ended? boolean
---@field cancelled? boolean
---@field cancel? fun()

--- flemma.nvim starts several calls at once, and its own edit was over before the next began.
---@type table<integer, flemma.adapter.Job[]>
local queues = {}

--- Our context, with the tool's options from flemma.nvim wherever ours are at their defaults.
---@param job flemma.adapter.Job
---@param state flemma.sandbox.State
---@return flemma.tools.Context
local function context_of(job, state)
  local ctx, theirs = context.new(job, state), job.theirs
  local function is_default(key)
    return select(2, state:setting(key)) == "default"
  end
  local config = vim.tbl_deep_extend("force", ctx.get_config() or {}, theirs:get_config() or {})
  if job.call.name == "bash" and not is_default("tools.bash.shell") then
    config.shell = state:setting("tools.bash.shell")
  end
  if job.call.name ~= "bash" or is_default("tools.bash.cwd") then
    ctx.cwd = theirs.cwd or ctx.cwd
  end
  if not job.call.input.timeout and is_default("tools.default_timeout") then
    ctx.timeout = theirs.timeout or ctx.timeout
  end
  function ctx.get_config()
    return vim.deepcopy(config)
  end
  return ctx
end

local pump

---@param job flemma.adapter.Job
---@param answer flemma.chat.Answer
local function finish(job, answer)
  if job.ended then
    return
  end
  job.ended = true
  local rest = vim.tbl_filter(function(other)
    return other ~= job
  end, queues[job.bufnr])
  queues[job.bufnr] = #rest > 0 and rest or nil
  local body = table.concat(modeline.disarm(text.to_lines(answer.body or "")), "\n")
  vim.schedule(function()
    pump(job.bufnr)
  end)
  job.done(answer.status and { success = false, error = body } or { success = true, output = body })
end

---@param job flemma.adapter.Job
---@param problem string?
local function fail(job, problem)
  finish(job, { status = "error", body = "Sandbox error: " .. tostring(problem) })
end

--- flemma.nvim would send on whatever we answer, so the call waits here for the user, and then starts over.
---@param job flemma.adapter.Job
---@param why string
local function leave_to_user(job, why)
  local withdraw = consent.ask_without_undo(job.call.name, job.call.input, why, function(refusal)
    if refusal then
      return finish(job, { status = "error", body = refusal })
    end
    job.approved_by, job.started, job.cancel = "user", false, nil
    pump(job.bufnr)
  end)
  function job.cancel()
    withdraw()
    finish(job, { status = "error", body = invoke.CANCELLED })
  end
end

---@param job flemma.adapter.Job
---@param state flemma.sandbox.State
local function launch(job, state)
  local judgement = gate.judge(job.bufnr, job.call.name, job.call.input)
  local by_person = job.approved_by == "user" or job.approved_by == "file"
  local refusal = judgement.forbidden or (not by_person and judgement.refused)
  local problem = judgement.problem or job.call.name == "bash" and state:enabled() and backend.lack(state)
  job.risk = judgement.risk
  if refusal then
    report.log_refusal(job, refusal)
    return finish(job, report.answer(refusal))
  elseif problem then
    return fail(job, problem)
  end
  local by_preset = job.approved_by == gate.PRESET and judgement.permit ~= "always"
  job.read_only = not by_person and judgement.permit == "read-only"
  job.require_confined = job.read_only or by_preset or job.approved_by == resolvers.SANDBOX
  local ctx = context_of(job, state)
  ctx.attach = attachments.attach
  job.cancel = invoke.start(job.definition, job.call.input, ctx, function(answer)
    if ctx.changes.unrecorded and not job.cancelled then
      return leave_to_user(job, ctx.changes.unrecorded)
    end
    finish(job, answer)
  end)
end

---@param job flemma.adapter.Job
local function admit(job)
  job.started = true
  trust.admit(job.bufnr, function(refusal)
    if job.ended then
      return
    end
    local state, problem = states.get(job.bufnr)
    if refusal or not state then
      return fail(job, refusal or problem)
    end
    local launched, err = pcall(launch, job, state)
    state:release()
    if not launched then
      fail(job, err)
    end
  end)
end

---@param bufnr integer
function pump(bufnr)
  for _, job in ipairs(vim.list_slice(queues[bufnr] or {})) do
    if not job.started then
      admit(job)
    end
    if job.definition.sequential then
      return
    end
  end
end

--- A tool's `execute`.
---@param name string
---@param input table
---@param theirs table
---@param done fun(result: flemma.tools.Result)
---@return fun() cancel
function M.start(name, input, theirs, done)
  local call = { name = name, id = theirs.tool_id, input = input }
  ---@type flemma.adapter.Job
  local job = {
    bufnr = theirs.bufnr,
    call = call --[[@as flemma.chat.Call]],
    approved_by = approval.take(name, input, theirs),
    definition = require("flemma.sandbox.tools.builtin." .. name),
    theirs = theirs,
    done = done,
  }
  queues[job.bufnr] = queues[job.bufnr] or {}
  table.insert(queues[job.bufnr], job)
  vim.schedule(function()
    pump(job.bufnr)
  end)
  return function()
    job.cancelled = true
    if job.cancel then
      return job.cancel()
    end
    finish(job, { status = "error", body = invoke.CANCELLED })
  end
end

--- Has flemma.nvim run a call of the chat again.
---@param bufnr integer
---@param id string
---@return boolean found
function M.rerun(bufnr, id)
  local window = vim.fn.win_findbuf(bufnr)[1]
  local call = window and buffer.latest(buffer.read(bufnr).calls, id)
  if call then
    vim.api.nvim_win_set_cursor(window, { call.row, 0 })
    vim.api.nvim_win_call(window, function()
      vim.cmd.Flemma("tool:execute")
    end)
  end
  return call ~= nil
end

return M
