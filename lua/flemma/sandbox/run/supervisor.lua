--- The one place that starts `flemma-sandbox run` for the editor. The job goes down descriptor 3 and the
--- outcome comes back up it; if Neovim dies, its closing ends the command.
local native = require("flemma.sandbox.core.native")

local M = {}

--- For a caller that does not stream, so that no output can fill the editor's memory.
local LARGEST_RESULT = 16 * 1024 * 1024

---@class flemma.sandbox.Run
---@field outcome table
---@field open integer how many things have yet to end
---@field child_ends integer[] descriptors to close once the child has them
---@field on_end fun()
---@field rest string? of what came up descriptor 3

---@class flemma.sandbox.StartOptions: flemma.sandbox.RunOptions
---@field on_question fun(question: { ask: integer, target: string, milliseconds: integer })? in a fast context

---@param run flemma.sandbox.Run
local function one_ended(run)
  run.open = run.open - 1
  if run.open == 0 then
    run.on_end()
  end
end

---@param run flemma.sandbox.Run
---@param stream uv.uv_pipe_t
---@param name string the field of the outcome that gets its text
---@param on_chunk fun(chunk: string)?
local function read_into(run, stream, name, on_chunk)
  local chunks, size = {}, 0
  run.open = run.open + 1
  stream:read_start(function(_, chunk)
    if not chunk then
      stream:close()
      run.outcome[name] = table.concat(chunks)
      one_ended(run)
    elseif on_chunk then
      on_chunk(chunk)
    elseif size < LARGEST_RESULT then
      chunks[#chunks + 1], size = chunk, size + #chunk
    else
      run.outcome.truncated = true
    end
  end)
end

--- A real pipe. libuv would make a socket, on which `>/dev/stdout` fails.
---@param run flemma.sandbox.Run
---@param ours "read"|"write"
---@return uv.uv_pipe_t
---@return integer theirs
local function open_pipe(run, ours)
  local ends = assert(vim.uv.pipe())
  local stream, theirs = assert(vim.uv.new_pipe()), ends[ours == "read" and "write" or "read"]
  stream:open(ends[ours])
  table.insert(run.child_ends, theirs)
  return stream, theirs
end

---@param run flemma.sandbox.Run
---@param opts flemma.sandbox.RunOptions
---@return table stdio
local function open_streams(run, opts)
  local stdio = {}
  if opts.stdin then
    local stream
    stream, stdio[1] = open_pipe(run, "write")
    stream:write(opts.stdin, function()
      stream:close()
    end)
  end
  local output
  output, stdio[2] = open_pipe(run, "read")
  read_into(run, output, "stdout", opts.on_stdout)
  stdio[3] = stdio[2]
  if not opts.merge_stderr then
    output, stdio[3] = open_pipe(run, "read")
    read_into(run, output, "stderr", opts.on_stderr)
  end
  return stdio
end

--- Whole lines are questions. What is left at the end is the outcome.
---@param run flemma.sandbox.Run
---@param channel uv.uv_pipe_t
---@param on_question fun(question: table)?
local function read_channel(run, channel, on_question)
  run.rest = ""
  read_into(run, channel, "answer", function(chunk)
    run.rest = (run.rest .. chunk):gsub('{"ask":[^\n]*\n', function(line)
      if on_question then
        on_question(vim.json.decode(line))
      end
      return ""
    end)
  end)
end

---@param outcome table
---@return table
local function with_answer(outcome)
  local decoded, answer = pcall(vim.json.decode, outcome.answer or "")
  -- Alarms alone come from the process that checks in the place of a supervisor that was killed.
  local alarms = decoded and type(answer) == "table" and vim.tbl_count(answer) == 1 and answer.alarms or nil
  decoded = decoded and not alarms
  if not decoded and not outcome.error then
    local problem = ("the supervisor ended without an answer (%s)"):format(outcome.ending)
    answer = { error = problem, cancelled = outcome.stopped, alarms = alarms }
  end
  local merged = vim.tbl_extend("force", outcome, type(answer) == "table" and answer or {})
  merged.answer, merged.ending, merged.stopped = nil, nil, nil
  if merged.cancelled and not decoded then -- it was stopped before it could start anything
    merged.error, merged.code = nil, 128 + 15
  end
  return merged
end

---@param job string
---@param opts flemma.sandbox.StartOptions
---@param on_end fun(outcome: table) called in a fast context
---@param subcommand string? "run" by default
---@return fun()? stop
---@return integer? pid
---@return fun(line: string)? send writes another line down descriptor 3
function M.start(job, opts, on_end, subcommand)
  local run = { outcome = {}, open = 1, child_ends = {} }
  function run.on_end()
    run.outcome.answer = run.rest
    on_end(with_answer(run.outcome))
  end
  local channel = assert(vim.uv.new_pipe())
  local opened, stdio = pcall(open_streams, run, opts)
  local process, pid = nil, stdio
  if opened then
    local options = {
      args = { subcommand or "run", "--from-editor" },
      stdio = { stdio[1], stdio[2], stdio[3], channel },
      cwd = "/",
      detached = true,
    }
    ---@diagnostic disable-next-line: param-type-mismatch, cast-local-type
    process, pid = vim.uv.spawn(native.program, options, function(code, signal)
      assert(process):close()
      run.outcome.ending = signal ~= 0 and "signal " .. signal or "status " .. code
      one_ended(run)
    end)
  end
  vim.tbl_map(vim.uv.fs_close, run.child_ends)
  if not process then
    channel:close()
    run.outcome.error = ("cannot run %s: %s"):format(native.program, pid)
    one_ended(run)
    return nil
  end
  read_channel(run, channel, opts.on_question)
  local function send(line)
    if not channel:is_closing() then
      channel:write(line .. "\n")
    end
  end
  send(job)
  local function stop()
    if not process:is_closing() then
      run.outcome.stopped = true
      process:kill("sigterm")
    end
  end
  return stop, tonumber(pid), send
end

return M
