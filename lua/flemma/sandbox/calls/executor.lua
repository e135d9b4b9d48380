--- Each buffer's queue of approved calls: starts them in order, and puts their results into the chat.
local Anchor = require("flemma.sandbox.chat.anchor")
local buffer = require("flemma.sandbox.chat.buffer")
local context = require("flemma.sandbox.tools.context")
local gate = require("flemma.sandbox.approval.gate")
local invoke = require("flemma.sandbox.tools.invoke")
local notify = require("flemma.sandbox.ui.notify")
local registry = require("flemma.sandbox.tools.registry")
local report = require("flemma.sandbox.tools.report")
local resolvers = require("flemma.sandbox.approval.resolvers")
local states = require("flemma.sandbox.settings.state")
local trust = require("flemma.sandbox.settings.trust")

local M = {}

---@class flemma.tools.Job: flemma.tools.Request
---@field anchor flemma.chat.Anchor
---@field phase "queued"|"running"|"stopping"
---@field sequential? boolean
---@field cancel? fun()

---@type table<integer, flemma.tools.Job[]>
local queues = {}
--- Buffers that wait for `trust.admit`.
---@type table<integer, boolean>
local admitting = {}

local GROUP = vim.api.nvim_create_augroup("flemma-sandbox-executor", {})

--- A copy, so that jobs can end while it is walked.
---@param bufnr integer
---@return flemma.tools.Job[]
local function jobs_of(bufnr)
  return vim.list_slice(queues[bufnr] or {})
end

---@param job flemma.tools.Job
---@param phase "queued"|"running"|"stopping"
local function set_phase(job, phase)
  job.phase = phase
  job.anchor:show(phase)
end

---@param job flemma.tools.Job
local function remove(job)
  job.anchor:release()
  local rest = vim.tbl_filter(function(other)
    return other ~= job
  end, queues[job.bufnr] or {})
  queues[job.bufnr] = #rest > 0 and rest or nil
end

--- The job's call, if it still has the empty `approved` result that it was queued with.
---@param job flemma.tools.Job
---@return flemma.chat.Call?
local function still_approved(job)
  local call = job.anchor:find()
  local result = call and not call.duplicate and call.result
  return result and result.status == "approved" and not result.body:find("%S") and call or nil
end

--- Ends a job that never started.
---@param job flemma.tools.Job
---@param answer flemma.chat.Answer
local function withdraw(job, answer)
  local call = still_approved(job)
  remove(job)
  if call then
    buffer.write(job.bufnr, { [call.index] = answer })
  end
end

--- Ends a job that only the user can approve after all.
---@param job flemma.tools.Job
---@param why string
local function leave_to_user(job, why)
  withdraw(job, { status = "pending" })
  notify(("%s now needs your approval: %s"):format(job.call.id, why), vim.log.levels.WARN)
end

--- Writes a result under its call. It overwrites nothing that the user typed, and is never thrown away.
---@param job flemma.tools.Job
---@param answer flemma.chat.Answer
local function write_result(job, answer)
  local call = job.anchor:find()
  local free = call and not (call.result and call.result.body:find("%S"))
  if call and free and buffer.write(job.bufnr, { [call.index] = answer }) then
    return
  end
  local why = vim.api.nvim_buf_is_loaded(job.bufnr) and "its place in the chat changed" or "its chat was closed"
  local scratch = buffer.to_scratch_buffer(job.call.id, answer)
  notify(("The result of %s is in buffer %d: %s"):format(job.call.id, scratch, why), vim.log.levels.WARN)
end

--- Why the sandbox resolver would no longer approve the job.
---@param job flemma.tools.Job
---@param state table
---@return string?
local function why_unapproved(job, state)
  local resolve = resolvers.definitions[resolvers.SANDBOX].resolve
  if
    job.approved_by == resolvers.SANDBOX
    and resolve(job.call.name, job.call.input, { bufnr = job.bufnr }) ~= "approve"
  then
    return state:needs_approval() or "the sandbox no longer approves it"
  end
end

--- Holds a job that no person approved to the preset as it is now. Returns why it needs approval after all.
---@param job flemma.tools.Job
---@param judgement flemma.approval.Judgement
---@return string?
local function hold_to_preset(job, judgement)
  local permit, by_preset = judgement.permit, job.approved_by == gate.PRESET
  if permit == "read-only" or (permit and by_preset) then
    job.require_confined, job.read_only = permit ~= "always", permit == "read-only"
    return gate.needs_approval(job.bufnr, permit)
  end
  return by_preset and "the approval preset has changed" or nil
end

local pump

---@param job flemma.tools.Job
---@param definition flemma.tools.Definition
---@param state table
local function launch(job, definition, state)
  job.sequential = definition.sequential
  set_phase(job, "running")
  local ctx = context.new(job, state)
  job.cancel = invoke.start(definition, job.call.input, ctx, function(answer, refusals, violation)
    local outcome = { status = answer.status or "success", refusals = refusals, violation = violation }
    if ctx.changes.unrecorded and job.phase == "running" then
      outcome = { status = "pending" }
      leave_to_user(job, ctx.changes.unrecorded)
    else
      write_result(job, answer)
      remove(job)
    end
    report.announce("FlemmaToolFinished", job, outcome)
    pump(job.bufnr)
  end)
  report.announce("FlemmaToolExecuting", job)
end

--- Time has passed since the job was approved, so everything that it rests on is looked at again.
---@param job flemma.tools.Job
---@param state table
local function start(job, state)
  if not still_approved(job) then
    remove(job)
    return notify(("%s did not run: it changed while it was queued"):format(job.call.id), vim.log.levels.WARN)
  end
  local missing = M.why_not_runnable(job.call)
  if missing then
    return withdraw(job, { status = "error", body = missing })
  end
  local judgement = gate.judge(job.bufnr, job.call.name, job.call.input)
  local by_person = job.approved_by == "user" or job.approved_by == "file"
  local refusal = judgement.forbidden or (not by_person and judgement.refused)
  job.risk = judgement.risk
  if refusal then
    withdraw(job, report.answer(refusal))
    return report.refused(job, refusal)
  elseif judgement.problem then
    return withdraw(job, { status = "error", body = "Sandbox error: " .. judgement.problem })
  end
  local why = not by_person and (why_unapproved(job, state) or hold_to_preset(job, judgement))
  if why then
    return leave_to_user(job, why)
  end
  launch(job, assert(registry.get(job.call.name)), state)
end

---@param bufnr integer
---@param limit integer 0 for none
---@return flemma.tools.Job?
local function next_job(bufnr, limit)
  local running = 0
  for _, job in ipairs(queues[bufnr] or {}) do
    if job.phase == "queued" then
      return (limit == 0 or running < limit) and job or nil
    elseif job.sequential then
      return nil
    end
    running = running + 1
  end
end

--- Forgets the jobs that have not started. Their calls stay approved, for the next `tool:run`.
---@param bufnr integer
local function drop_queued(bufnr)
  for _, job in ipairs(jobs_of(bufnr)) do
    if job.phase == "queued" then
      remove(job)
    end
  end
end

---@param bufnr integer
---@param refusal string?
local function start_jobs(bufnr, refusal)
  while queues[bufnr] and vim.api.nvim_buf_is_loaded(bufnr) do
    local state, err = states.get(bufnr)
    if refusal or not state then
      drop_queued(bufnr)
      return notify(refusal or err, vim.log.levels.ERROR)
    end
    local job = next_job(bufnr, state:setting("tools.max_concurrent"))
    if job then
      start(job, state)
    end
    state:release()
    if not job then
      return
    end
  end
end

--- Starts as many queued jobs as may run. Frontmatter can change at any time, so each round is admitted anew.
---@param bufnr integer
function pump(bufnr)
  if admitting[bufnr] or not next_job(bufnr, 0) or not vim.api.nvim_buf_is_loaded(bufnr) then
    return
  end
  admitting[bufnr] = true
  trust.admit(bufnr, function(refusal)
    admitting[bufnr] = nil
    start_jobs(bufnr, refusal)
  end)
end

--- Why a call can never run, as a result for the model.
---@param call flemma.chat.Call
---@return string?
function M.why_not_runnable(call)
  if call.duplicate then
    return ("Several calls in this message have the id %s, so none of them ran. Give each its own."):format(call.id)
  elseif not registry.get(call.name) then
    local names = vim.fn.sort(vim.tbl_keys(registry.get_all()))
    return ("Unknown tool: %s. The tools are: %s."):format(call.name, table.concat(names, ", "))
  elseif not registry.is_executable(call.name) then
    return ("Tool '%s' is not executable."):format(call.name)
  end
end

--- Queues calls whose results are marked `approved`.
---@param bufnr integer
---@param approvals { call: flemma.chat.Call, by: string }[]
function M.enqueue(bufnr, approvals)
  for _, approval in ipairs(approvals) do
    ---@type flemma.tools.Job
    local job = {
      bufnr = bufnr,
      call = approval.call,
      approved_by = approval.by,
      require_confined = approval.by == resolvers.SANDBOX,
      anchor = Anchor.new(bufnr, approval.call),
      phase = "queued",
    }
    set_phase(job, "queued")
    queues[bufnr] = queues[bufnr] or {}
    table.insert(queues[bufnr], job)
  end
  pump(bufnr)
end

--- The buffer's queued and running jobs, by the index that their calls have now.
---@param bufnr integer
---@return table<integer, flemma.tools.Job>
function M.jobs(bufnr)
  local by_index = {}
  for _, job in ipairs(jobs_of(bufnr)) do
    local call = job.anchor:find()
    if call then
      by_index[call.index] = job
    end
  end
  return by_index
end

---@param bufnr integer
---@return boolean
function M.is_busy(bufnr)
  return queues[bufnr] ~= nil
end

---@param job flemma.tools.Job
function M.cancel(job)
  if job.phase == "queued" then
    withdraw(job, { status = "error", body = invoke.CANCELLED })
  elseif job.phase == "running" and job.cancel then
    set_phase(job, "stopping")
    job.cancel()
  end
end

---@param bufnr integer
---@return integer count
function M.cancel_all(bufnr)
  local jobs = jobs_of(bufnr)
  for _, job in ipairs(jobs) do
    M.cancel(job)
  end
  return #jobs
end

vim.api.nvim_create_autocmd("BufUnload", {
  group = GROUP,
  desc = "Stop the tools of a chat that was closed",
  -- Deferred, because `:edit` unloads the buffer too, and loads it again at once.
  callback = vim.schedule_wrap(function(event)
    if not vim.api.nvim_buf_is_loaded(event.buf) then
      M.cancel_all(event.buf)
    end
  end),
})

vim.api.nvim_create_autocmd("VimLeavePre", {
  group = GROUP,
  desc = "Stop every running tool",
  callback = function()
    for _, bufnr in ipairs(vim.tbl_keys(queues)) do
      M.cancel_all(bufnr)
    end
  end,
})

return M
