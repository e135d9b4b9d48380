--- The `bash` tool.
local Capture = require("flemma.sandbox.tools.capture")
local define = require("flemma.sandbox.tools.builtin.define")
local invoke = require("flemma.sandbox.tools.invoke")
local job = require("flemma.sandbox.tools.builtin.job")

---@param exit table the result of `run`
---@param timeout number
---@return string?
local function failure_of(exit, timeout)
  if exit.cancelled then
    return invoke.CANCELLED
  elseif exit.timed_out then
    return ("Command timed out after %s seconds."):format(timeout)
  elseif exit.error then
    return "Sandbox error: " .. exit.error
  elseif exit.code ~= 0 then
    return ("Command exited with code %d"):format(exit.code)
  end
end

---@class flemma.tools.BashInput
---@field command string
---@field timeout number?
---@field background boolean?
---@field stop_job integer?

---@param input flemma.tools.BashInput
---@param ctx flemma.tools.Context
---@param done fun(result: flemma.tools.Result)
---@return flemma.sandbox.Handle
local function start(input, ctx, done)
  local config, capture, background = ctx.get_config() or {}, Capture.new(), input.background == true
  -- The shell would take a leading `-` or `+` for an option of its own.
  local argv = { config.shell or "bash", "-c", (input.command:gsub("^[-+]", " %0")) }
  local handle
  handle = ctx.sandbox.run(argv, {
    cwd = ctx.cwd,
    env = config.env,
    timeout = (not background or type(input.timeout) == "number") and ctx.timeout or nil,
    background = background or nil,
    merge_stderr = true,
    on_stdout = function(chunk)
      capture:add(chunk)
    end,
  }, function(exit)
    if exit.job and not exit.error then
      return job.report(handle, ctx, done)
    end
    local output, failure = capture:finish(ctx), failure_of(exit, ctx.timeout)
    done({
      success = failure == nil,
      output = output == "" and not failure and "(no output)" or output,
      error = failure,
      notes = exit.notes,
      refusals = exit.refusals,
    })
  end)
  return handle
end

---@param input flemma.tools.BashInput
---@param ctx flemma.tools.Context
---@param done fun(result: flemma.tools.Result)
---@return function? cancel
local function execute(input, ctx, done)
  if vim.fn.isdirectory(ctx.cwd) == 0 then
    return done({ success = false, error = "The working directory (tools.bash.cwd) does not exist: " .. ctx.cwd })
  end
  local handle, cancelled
  local function proceed(note, problem)
    if problem or cancelled then
      return done({ success = false, error = problem and "Sandbox error: " .. problem or invoke.CANCELLED })
    end
    handle = start(input, ctx, function(result)
      result.notes = vim.list_extend({ note }, result.notes or {})
      done(result)
    end)
  end
  if type(input.stop_job) == "number" then
    job.stop(input.stop_job, ctx, proceed)
  else
    proceed()
  end
  return function()
    cancelled = true
    if handle then
      handle:cancel()
    end
  end
end

return define({
  { name = "command", kind = "name", help = "The shell command" },
  { name = "timeout", kind = "seconds", help = "Seconds after which it is stopped", optional = true },
  {
    name = "background",
    kind = "flag",
    help = "Start the command as a job that keeps running after this call, with no default timeout. Use it for a "
      .. "server or a watcher, and write the command without & or nohup: whatever any other call leaves running is "
      .. "stopped when that call ends. The result has the job's number and the file that takes its output",
    optional = true,
  },
  {
    name = "stop_job",
    kind = "count",
    help = 'The number of a background job to stop before the command runs; the command may be just "true"',
    optional = true,
  },
}, {
  description = "Run a shell command and return the end of its output. "
    .. "For a server or anything else that has to keep running, set background",
  capabilities = { "can_auto_approve_if_sandboxed", "shell" },
  supervised = true,
  execute = execute,
})
