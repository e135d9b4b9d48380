--- What the `bash` tool says of a job that it has started.
local Capture = require("flemma.sandbox.tools.capture")
local host = require("flemma.sandbox.core.host")
local invoke = require("flemma.sandbox.tools.invoke")
local lasting = require("flemma.sandbox.run.lasting")

local M = {}

--- Long enough for a server to find its port taken.
local FIRST_WORDS_MS, LOOK_MS = 1500, 25
local MOST_BYTES = 16 * 1024

---@param path string
---@return string
local function latest_output(path)
  local file = io.open(path, "rb")
  if not file then
    return ""
  end
  file:seek("set", math.max((file:seek("end") or 0) - MOST_BYTES, 0))
  local output = file:read(MOST_BYTES) or ""
  file:close()
  return output
end

---@param output string
---@param ctx flemma.tools.Context
---@return string
local function for_result(output, ctx)
  local capture = Capture.new()
  capture:add(output)
  return capture:finish(ctx)
end

--- Its supervisor writes the status last, with only its own notes after it.
---@param started flemma.sandbox.Result
---@param ctx flemma.tools.Context
---@return flemma.tools.Result
local function ended(started, ctx)
  local output = latest_output(started.output)
  local code = output:match(".*flemma%-sandbox: job %d+ has ended with status (%d+)\n")
  local notes = { ("Job %d has ended already, so nothing is running."):format(started.job), unpack(started.notes) }
  local failure = code ~= "0" and (code and "Command exited with code " .. code or "The job was killed.") or nil
  output = output:gsub("flemma%-sandbox: job %d+ has ended with status %d+\n", "")
  return { success = not failure, output = for_result(output, ctx), error = failure, notes = notes }
end

---@param started flemma.sandbox.Result
---@param ctx flemma.tools.Context
---@return flemma.tools.Result
local function running(started, ctx)
  local output = for_result(latest_output(started.output), ctx)
  local lines = {
    ("Job %d is running in the background. Its output goes to %s"):format(started.job, started.output),
    "Read that with `tail` in a later call.",
    ('To stop the job, call bash with stop_job = %d and the command "true".'):format(started.job),
    "",
    output == "" and "It has printed nothing yet." or "Its output so far:\n" .. output,
  }
  return { success = true, output = table.concat(lines, "\n"), notes = started.notes }
end

--- Answers once the job has ended, or has had time to.
---@param handle flemma.sandbox.Handle that started it; cancelling that meanwhile stops the job
---@param ctx flemma.tools.Context
---@param done fun(result: flemma.tools.Result)
function M.report(handle, ctx, done)
  local started, deadline = handle.result, vim.uv.hrtime() + FIRST_WORDS_MS * 1e6
  ---@cast started flemma.sandbox.Result
  local function look()
    if handle.cancelled then
      lasting.stop(host.sandbox_name(ctx.bufnr), started.job, function()
        done({ success = false, error = invoke.CANCELLED })
      end)
    elseif vim.uv.kill(assert(handle.pid), 0) ~= 0 then
      done(ended(started, ctx))
    elseif vim.uv.hrtime() >= deadline then
      done(running(started, ctx))
    else
      vim.defer_fn(look, LOOK_MS)
    end
  end
  look()
end

--- Only this chat's own jobs can be named.
---@param job integer
---@param ctx flemma.tools.Context
---@param on_done fun(note: string?, problem: string?)
function M.stop(job, ctx, on_done)
  local name = host.sandbox_name(ctx.bufnr)
  local sandbox = lasting.list(name)[1] or { jobs = {} }
  local is_running = vim.iter(sandbox.jobs or { { job = job } }):any(function(each)
    return each.job == job
  end)
  if ctx.sandbox.options().read_only then
    return on_done(nil, "the call was approved only to read, and so cannot stop a job")
  elseif not is_running then
    return on_done(("Job %d was not running."):format(job))
  end
  lasting.stop(name, job, function(problem)
    on_done(("Job %d has been stopped."):format(job), problem)
  end)
end

return M
