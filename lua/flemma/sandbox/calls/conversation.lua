--- Moves a chat's calls along: from unanswered, through approval, into the executor's queue.
local Anchor = require("flemma.sandbox.chat.anchor")
local approval = require("flemma.sandbox.approval")
local buffer = require("flemma.sandbox.chat.buffer")
local cache = require("flemma.sandbox.settings.cache")
local executor = require("flemma.sandbox.calls.executor")
local gate = require("flemma.sandbox.approval.gate")
local notify = require("flemma.sandbox.ui.notify")
local parser = require("flemma.sandbox.chat.parser")
local prompt = require("flemma.sandbox.approval.prompt")
local registry = require("flemma.sandbox.tools.registry")
local report = require("flemma.sandbox.tools.report")
local resolvers = require("flemma.sandbox.approval.resolvers")
local trust = require("flemma.sandbox.settings.trust")
local violation = require("flemma.sandbox.tools.violation")

local M = {}

--- What to do with a call: a new result to write, who approved it if it is to run, and why it was refused.
---@alias flemma.tools.Step fun(bufnr: integer, call: flemma.chat.Call): flemma.chat.Answer?, string?, table?

local REFUSALS = {
  denied = "The tool was denied by a policy.",
  rejected = "The user rejected this tool call.",
  aborted = "The reply was interrupted, so this tool call did not run.",
}

local MAX_WARNINGS = 5

--- Buffers with a prompt on screen.
---@type table<integer, boolean>
local asking = {}

--- For each buffer, the keys of the calls that `approve` marked. Any other `approved` came with the file.
---@type table<integer, table<string, boolean>>
local marked = vim.defaulttable(function()
  return {}
end)

---@param call flemma.chat.Call
---@return boolean
local function has_text(call)
  return call.result ~= nil and call.result.body:find("%S") ~= nil
end

---@param call flemma.chat.Call
---@param message string
local function warn(call, message)
  notify(("%s (line %d): %s"):format(call.id, call.row, message), vim.log.levels.WARN)
end

---@param body string
---@return flemma.chat.Answer
local function failure(body)
  return { status = "error", body = body }
end

--- `by=sandbox` keeps the condition with the approval, through undo and in the saved file.
---@param by string
---@return flemma.chat.Answer
---@return string
local function approved(by)
  return { status = "approved", by = (by == resolvers.SANDBOX or by == gate.PRESET) and "sandbox" or nil }, by
end

---@type flemma.tools.Step
local function ask_chain(bufnr, call)
  local impossible = call.message.aborted and REFUSALS.aborted or executor.why_not_runnable(call)
  if impossible then
    return failure(impossible)
  end
  local verdict, source, refusal =
    approval.resolve_with_source(call.name, call.input, { bufnr = bufnr, tool_id = call.id })
  if verdict == "approve" then
    return approved(source)
  elseif verdict ~= "deny" then
    return { status = "pending" }
  end
  refusal = refusal or { kind = "approval", target = call.name, rule = source, text = REFUSALS.denied }
  return report.answer(refusal), nil, refusal
end

--- Acts on a call by the status of its result.
---@type flemma.tools.Step
local function advance_call(bufnr, call)
  local result = call.result
  if not result then
    return ask_chain(bufnr, call)
  elseif REFUSALS[result.status] then
    return failure(has_text(call) and result.body or REFUSALS[result.status])
  elseif result.status == "pending" and has_text(call) then
    return { body = result.body, language = result.language }
  elseif result.status ~= "approved" then
    return nil
  elseif has_text(call) then
    return warn(call, "it is approved but its result is not empty; empty the fence to run it")
  elseif result.by == "sandbox" then
    return ask_chain(bufnr, call)
  elseif call.duplicate then
    return failure(assert(executor.why_not_runnable(call)))
  end
  local by = marked[bufnr][call.key] and "user" or "file"
  marked[bufnr][call.key] = nil
  return nil, by
end

--- Runs a call on the user's word, unless that would undo a refusal or overwrite what they typed.
---@type flemma.tools.Step
local function execute_call(bufnr, call)
  local unfinished = call.result ~= nil and not parser.is_finished(call)
  if unfinished and (REFUSALS[call.result.status] or has_text(call)) then
    return advance_call(bufnr, call)
  end
  local impossible = executor.why_not_runnable(call)
  if impossible then
    return warn(call, impossible)
  end
  return approved("user")
end

--- Takes `step` for each of `calls` that is not in the queue, with one write for all of them.
---@param bufnr integer
---@param calls flemma.chat.Call[]
---@param step flemma.tools.Step
local function act(bufnr, calls, step)
  local jobs, tick = executor.jobs(bufnr), vim.api.nvim_buf_get_changedtick(bufnr)
  local answers, approvals, refused = {}, {}, {}
  for _, call in ipairs(calls) do
    if call.problem then
      warn(call, call.problem)
    elseif not jobs[call.index] then
      local answer, by, refusal = step(bufnr, call)
      answers[call.index] = answer
      approvals[#approvals + 1] = by and { call = call, by = by } or nil
      refused[#refused + 1] = refusal and { call = call, refusal = refusal } or nil
    end
  end
  -- A resolver is other people's code, and may have waited or edited.
  if not vim.api.nvim_buf_is_loaded(bufnr) or tick ~= vim.api.nvim_buf_get_changedtick(bufnr) then
    return notify("The chat changed while its calls were being approved; run them again", vim.log.levels.WARN)
  end
  local ok, err = buffer.write(bufnr, answers)
  if not ok then
    return notify("Cannot write to the chat: " .. tostring(err), vim.log.levels.ERROR)
  end
  local moved = buffer.read(bufnr).calls
  for _, each in ipairs(approvals) do
    each.call = moved[each.call.index]
  end
  executor.enqueue(bufnr, approvals)
  for _, each in ipairs(refused) do
    local risk = gate.judge(bufnr, each.call.name, each.call.input).risk
    report.refused({ bufnr = bufnr, call = each.call, approved_by = "nobody", risk = risk }, each.refusal)
  end
end

--- Calls back once the buffer's frontmatter is trusted and its tools are known, or with why not.
---@param bufnr integer
---@param callback fun(err: string?)
local function when_admitted(bufnr, callback)
  trust.admit(bufnr, function(refusal)
    if refusal then
      notify(refusal, vim.log.levels.ERROR)
      return callback(refusal)
    elseif vim.api.nvim_buf_is_loaded(bufnr) then
      registry.load_modules(bufnr)
    end
    registry.on_ready(function()
      callback(not vim.api.nvim_buf_is_loaded(bufnr) and "the chat was closed" or nil)
    end)
  end)
end

--- Takes `step` for the anchored call, provided that it is still the one that the user saw.
---@param anchor flemma.chat.Anchor
---@param step flemma.tools.Step
---@param on_done fun(err: string?)?
local function act_later(anchor, step, on_done)
  when_admitted(anchor.bufnr, function(err)
    local call = not err and anchor:find()
    anchor:release()
    if call then
      act(anchor.bufnr, { call }, step)
    elseif not err then
      err = "The call changed before it could run, so it did not"
      notify(err, vim.log.levels.WARN)
    end
    if on_done then
      on_done(err)
    end
  end)
end

---@param call flemma.chat.Call
---@return boolean
local function is_pending(call)
  return call.result ~= nil and call.result.status == "pending" and not has_text(call)
end

---@param approves boolean
---@return flemma.tools.Step
local function user_verdict(approves)
  return function(_, call)
    local impossible = executor.why_not_runnable(call)
    if not is_pending(call) then
      return nil
    elseif approves and not impossible then
      return approved("user")
    end
    return failure(impossible or REFUSALS.rejected)
  end
end

--- Prompts for one pending call after another, until the user puts one off.
---@param bufnr integer
local function ask_user(bufnr)
  local pending = vim.api.nvim_buf_is_loaded(bufnr) and vim.tbl_filter(is_pending, buffer.read(bufnr).calls) or {}
  if asking[bufnr] or #pending == 0 then
    return
  end
  asking[bufnr] = true
  local anchor = Anchor.new(bufnr, pending[1])
  prompt.ask(bufnr, pending[1], function(approves)
    asking[bufnr] = nil
    if approves == nil or not vim.api.nvim_buf_is_loaded(bufnr) then
      anchor:release()
      local waiting = #pending == 1 and "1 call waits" or #pending .. " calls wait"
      return notify(waiting .. " for :Flemma tool:approve or tool:reject", vim.log.levels.INFO)
    end
    act_later(anchor, user_verdict(approves), function(err)
      if not err then
        ask_user(bufnr)
      end
    end)
  end)
end

---@param document flemma.chat.Document
local function report_warnings(document)
  for _, warning in ipairs(vim.list_slice(document.warnings, 1, MAX_WARNINGS)) do
    notify(("Line %d: %s"):format(warning.row, warning.message), vim.log.levels.WARN)
  end
  if #document.warnings > MAX_WARNINGS then
    notify(("%d more lines have problems"):format(#document.warnings - MAX_WARNINGS), vim.log.levels.WARN)
  end
end

--- Gives each unanswered call to the approval chain, acts on every status, and asks about what is pending.
---@param bufnr integer not 0
---@param on_queued fun(err: string?)? called once the approved calls are queued, or with why none is
function M.advance(bufnr, on_queued)
  local function proceed(err)
    if not err then
      local document = buffer.read(bufnr)
      report_warnings(document)
      if vim.iter(document.calls):all(parser.is_finished) then
        notify("No tool call is waiting", vim.log.levels.INFO)
      end
      act(bufnr, document.calls, advance_call)
      ask_user(bufnr)
    end
    if on_queued then
      on_queued(err)
    end
  end
  cache.at_once(function()
    when_admitted(bufnr, proceed)
  end)
end

---@param bufnr integer
---@param call flemma.chat.Call
---@return boolean
local function refuse_if_busy(bufnr, call)
  local job = executor.jobs(bufnr)[call.index]
  if job then
    warn(call, ("it is already %s; :Flemma tool:cancel stops it"):format(job.phase))
  end
  return job ~= nil
end

--- Runs one call without asking. A finished call runs again.
---@param bufnr integer not 0
---@param call flemma.chat.Call
---@param on_queued fun(err: string?)?
function M.execute(bufnr, call, on_queued)
  if not refuse_if_busy(bufnr, call) then
    act_later(Anchor.new(bufnr, call), execute_call, on_queued)
  elseif on_queued then
    on_queued("the call is already in the queue")
  end
end

--- Runs the latest call with this id again, on the user's word, and replaces its result.
---@param bufnr integer not 0
---@param id string
---@param on_queued fun(err: string?)?
---@return boolean found
function M.rerun(bufnr, id, on_queued)
  local call = vim.api.nvim_buf_is_loaded(bufnr) and buffer.latest(buffer.read(bufnr).calls, id)
  if call then
    M.execute(bufnr, call, on_queued)
  end
  return call and true or false
end

---@param call flemma.chat.Call
---@return boolean
local function is_refused_by_preset(call)
  local found = call.result ~= nil and call.result.status == "error" and violation.read(call.result.body)
  return found and vim.startswith(found.rule, "tools.approval_preset") or false
end

--- Sets the status of a call that has yet to run.
---@param bufnr integer
---@param call flemma.chat.Call
---@param answer flemma.chat.Answer
---@return boolean marked
local function mark(bufnr, call, answer)
  if refuse_if_busy(bufnr, call) then
    return false
  end
  local ok, why
  if answer.status == "approved" and is_refused_by_preset(call) and not call.duplicate then
    ok, why = buffer.write(bufnr, { [call.index] = answer })
  elseif parser.is_finished(call) then
    why = "it has finished; :Flemma tool:execute runs it again"
  elseif call.duplicate then
    why = "another call in its message has the same id"
  elseif has_text(call) and call.result.status ~= "rejected" and call.result.body ~= answer.body then
    why = "its result holds text; empty the fence first"
  else
    ok, why = buffer.write(bufnr, { [call.index] = answer })
  end
  if not ok then
    warn(call, tostring(why))
  end
  return ok == true
end

--- Marks a call to run at the next `advance`.
---@param bufnr integer not 0
---@param call flemma.chat.Call
function M.approve(bufnr, call)
  if mark(bufnr, call, { status = "approved" }) then
    marked[bufnr][call.key] = true
  end
end

--- Marks a call to fail at the next `advance`.
---@param bufnr integer not 0
---@param call flemma.chat.Call
---@param message string? for the model; by default, what the fence holds
function M.reject(bufnr, call, message)
  mark(bufnr, call, { status = "rejected", body = message or (call.result and call.result.body) })
end

return M
