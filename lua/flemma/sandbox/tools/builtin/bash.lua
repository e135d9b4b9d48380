--- The `bash` tool.
local Capture = require("flemma.sandbox.tools.capture")
local define = require("flemma.sandbox.tools.builtin.define")
local invoke = require("flemma.sandbox.tools.invoke")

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

---@param input { command: string }
---@param ctx flemma.tools.Context
---@param done fun(result: flemma.tools.Result)
---@return function? cancel
local function execute(input, ctx, done)
  if vim.fn.isdirectory(ctx.cwd) == 0 then
    return done({ success = false, error = "The working directory (tools.bash.cwd) does not exist: " .. ctx.cwd })
  end
  local config, capture = ctx.get_config() or {}, Capture.new()
  -- The shell would take a leading `-` or `+` for an option of its own.
  local argv = { config.shell or "bash", "-c", (input.command:gsub("^[-+]", " %0")) }
  local handle = ctx.sandbox.run(argv, {
    cwd = ctx.cwd,
    env = config.env,
    timeout = ctx.timeout,
    merge_stderr = true,
    on_stdout = function(chunk)
      capture:add(chunk)
    end,
  }, function(exit)
    local output, failure = capture:finish(ctx), failure_of(exit, ctx.timeout)
    done({
      success = failure == nil,
      output = output == "" and not failure and "(no output)" or output,
      error = failure,
      notes = exit.notes,
      refusals = exit.refusals,
    })
  end)
  return function()
    handle:cancel()
  end
end

return define({
  { name = "command", kind = "name", help = "The shell command" },
  { name = "timeout", kind = "seconds", help = "Seconds after which it is stopped", optional = true },
}, {
  description = "Run a shell command and return the end of its output",
  capabilities = { "can_auto_approve_if_sandboxed", "shell" },
  supervised = true,
  execute = execute,
})
