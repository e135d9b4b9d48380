-- Runs jobs a few at a time, each in a process group of its own and with a time limit.

local fs = require("spec.support.fs")

local M = {}

local CONCURRENCY = tonumber(vim.env.SPEC_JOBS) or 3
local LIMIT_SECONDS = tonumber(vim.env.SPEC_TIMEOUT) or 400

--- The group's id is the job's only until the job has been collected, so nothing is sent after that.
local function kill_group(job)
  if not job.code then
    assert(job.pid > 1)
    vim.uv.kill(-job.pid, "sigkill")
  end
end

local function start(job)
  local env = {}
  for key, value in pairs(job.env) do
    table.insert(env, key .. "=" .. value)
  end
  local output = assert(vim.uv.fs_open(job.directory .. "/output", "a", tonumber("644", 8)))
  job.started = vim.uv.hrtime()
  job.process, job.pid = assert(vim.uv.spawn(job.argv[1], {
    args = vim.list_slice(job.argv, 2),
    cwd = job.cwd,
    env = env,
    stdio = { nil, output, output },
    uid = job.user and job.user.uid,
    gid = job.user and job.user.gid,
    detached = true,
  }, function(code, signal)
    kill_group(job) -- whatever it has left behind keeps the id from being used again
    job.code = signal ~= 0 and 128 + signal or code
  end))
  vim.uv.fs_close(output)
end

local function finished(job, interrupted)
  job.seconds = (vim.uv.hrtime() - job.started) / 1e9
  if job.seconds > LIMIT_SECONDS then
    job.stopped = ("stopped after %d seconds"):format(LIMIT_SECONDS)
  end
  if job.stopped or interrupted then
    kill_group(job)
  end
  return job.code ~= nil
end

--- Calls on_done(job) as each ends, with `code`, `seconds`, `output` and, past the limit, `stopped` filled in.
function M.run(jobs, on_done)
  local interrupted = false
  local signal = assert(vim.uv.new_signal())
  signal:start("sigint", function()
    interrupted = true
  end)

  local running, next_job = {}, 1
  -- A recent Neovim exits on a signal before our handler is heard, and the jobs are out of the terminal's reach.
  vim.api.nvim_create_autocmd("VimLeavePre", {
    callback = function()
      for job in pairs(running) do
        kill_group(job)
      end
    end,
  })
  repeat
    while not interrupted and jobs[next_job] and vim.tbl_count(running) < CONCURRENCY do
      start(jobs[next_job])
      running[jobs[next_job]] = true
      next_job = next_job + 1
    end
    vim.wait(20)
    for job in pairs(running) do
      if finished(job, interrupted) then
        running[job] = nil
        job.process:close()
        job.output = fs.read(job.directory .. "/output")
        on_done(job)
      end
    end
  until next(running) == nil and (interrupted or not jobs[next_job])

  signal:close()
  if interrupted then
    error("interrupted", 0)
  end
end

return M
