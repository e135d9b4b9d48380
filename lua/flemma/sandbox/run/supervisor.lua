--- The one place that starts a supervisor for the editor. The job goes down a channel and the outcome comes back up it;
--- closing the channel ends the command. A supervisor that has finished is kept for the next call.
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")

local M = {}

--- For a caller that does not stream, so that no output can fill the editor's memory.
local LARGEST_RESULT = 16 * 1024 * 1024
local HOLD_MS, STRAGGLER_MS = 2000, 100

---@class flemma.sandbox.Run
---@field outcome table
---@field open integer how many things have yet to end
---@field child_ends integer[] descriptors to close once the child has them
---@field closers table<uv.uv_pipe_t, fun()> for the streams that are still open
---@field on_end fun()
---@field rest string? of what came up the channel

---@class flemma.sandbox.StartOptions: flemma.sandbox.RunOptions
---@field on_message fun(message: flemma.sandbox.Message)? in a fast context

--- What a supervisor says before its outcome.
---@class flemma.sandbox.Message
---@field ask integer? the number of a question about `target`, which stands for `milliseconds`
---@field withdrawn integer? the number of one that has been settled
---@field waiting string? why the command has not started yet
---@field target string?
---@field milliseconds integer?

--- A `flemma-sandbox serve`, which ends when its socket is closed.
---@alias flemma.sandbox.Supervisor { socket: integer, pid: integer }

local MOST_IDLE = 2

---@type flemma.sandbox.Supervisor[]
local idle = {}

--- Nothing is ever written to it. Its end tells every chat's sandbox that Neovim is gone.
---@type { read: integer, write: integer }?
local lifeline

---@param run flemma.sandbox.Run
local function one_ended(run)
  run.open = run.open - 1
  if run.open == 0 then
    run.on_end()
  end
end

--- Once the outcome has come, all that the command wrote is waiting, and is read before any timer fires. A stream that
--- stays open after that has passed to a job, as to a server that borrows its client's.
---@param run flemma.sandbox.Run
local function abandon_stragglers(run)
  local timer = assert(vim.uv.new_timer())
  timer:start(STRAGGLER_MS, 0, function()
    timer:close()
    for _, close in pairs(run.closers) do
      close()
    end
  end)
end

---@param run flemma.sandbox.Run
---@param stream uv.uv_pipe_t
---@param name string the field of the outcome that gets its text
---@param on_chunk fun(chunk: string)?
local function read_into(run, stream, name, on_chunk)
  local chunks, size = {}, 0
  run.open = run.open + 1
  local function close()
    stream:close()
    run.closers[stream], run.outcome[name] = nil, table.concat(chunks)
    if name == "answer" and run.rest:find('"code"', 1, true) and next(run.closers) then
      abandon_stragglers(run)
    end
    one_ended(run)
  end
  run.closers[stream] = close
  stream:read_start(function(_, chunk)
    if not chunk then
      close()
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
  else
    stdio[1] = assert(vim.uv.fs_open("/dev/null", "r", 0))
    table.insert(run.child_ends, stdio[1])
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

--- Whole lines are messages. What is left at the end is the outcome.
---@param run flemma.sandbox.Run
---@param on_message fun(message: flemma.sandbox.Message)?
---@return uv.uv_pipe_t
---@return integer theirs
local function open_channel(run, on_message)
  local ends, channel = assert(vim.uv.socketpair()), assert(vim.uv.new_pipe())
  channel:open(ends[1])
  table.insert(run.child_ends, ends[2])
  run.rest = ""
  read_into(run, channel, "answer", function(chunk)
    run.rest = (run.rest .. chunk):gsub("[^\n]*\n", function(line)
      if on_message then
        on_message(vim.json.decode(line))
      end
      return ""
    end)
  end)
  return channel, ends[2]
end

---@param outcome table
---@return table
---@return boolean answered
local function with_answer(outcome)
  local decoded, answer = pcall(vim.json.decode, outcome.answer or "")
  -- Alarms alone come from the process that checks in the place of a supervisor that was killed.
  local alarms = decoded and type(answer) == "table" and vim.tbl_count(answer) == 1 and answer.alarms or nil
  decoded = decoded and not alarms
  if not decoded and not outcome.error then
    answer = { error = "the supervisor ended without an answer", cancelled = outcome.stopped, alarms = alarms }
  end
  local merged = vim.tbl_extend("force", outcome, type(answer) == "table" and answer or {})
  merged.answer, merged.stopped = nil, nil
  if merged.cancelled and merged.error then -- it was stopped before it could start anything
    merged.error, merged.code = nil, 128 + 15
  end
  return merged, decoded
end

---@return flemma.sandbox.Supervisor
local function spawn()
  lifeline = lifeline or assert(vim.uv.pipe())
  local ends = assert(vim.uv.socketpair())
  local options =
    { args = { "serve" }, stdio = { nil, nil, nil, nil, lifeline.read, ends[2] }, cwd = "/", detached = true }
  local process, pid
  ---@diagnostic disable-next-line: param-type-mismatch, missing-fields
  process, pid = vim.uv.spawn(native.program, options, function()
    assert(process):close()
  end)
  vim.uv.fs_close(ends[2])
  if not process then
    vim.uv.fs_close(ends[1])
    error(pid, 0)
  end
  process:unref()
  return { socket = ends[1], pid = assert(tonumber(pid)) }
end

---@param subcommand string
---@param stdio integer[]
---@return flemma.sandbox.Supervisor
local function order(subcommand, stdio)
  local kept = table.remove(idle)
  local supervisor = kept or spawn()
  if native.require().order_supervisor(supervisor.socket, subcommand, unpack(stdio)) then
    return supervisor
  end
  vim.uv.fs_close(supervisor.socket)
  return kept and order(subcommand, stdio) or error("it ended at once", 0)
end

---@param job string
---@param opts flemma.sandbox.StartOptions
---@param on_end fun(outcome: table) called in a fast context
---@param subcommand string? "run" by default
---@return fun() stop
---@return fun(line: string) send writes another line down the channel
---@return integer? pid
function M.start(job, opts, on_end, subcommand)
  local run, channel, supervisor = { outcome = {}, open = 1, child_ends = {}, closers = {} }, nil, nil
  function run.on_end()
    run.outcome.answer = run.rest
    local outcome, answered = with_answer(run.outcome)
    if supervisor and answered and not (subcommand or opts.background) and #idle < MOST_IDLE then
      table.insert(idle, supervisor)
    elseif supervisor then
      vim.uv.fs_close(supervisor.socket)
    end
    on_end(outcome)
  end
  local function send(line)
    if channel and not channel:is_closing() and not run.outcome.stopped then
      channel:write(line .. "\n")
    end
  end
  local function stop()
    if channel and not channel:is_closing() and not run.outcome.stopped then
      run.outcome.stopped = true
      channel:shutdown()
    end
  end
  local ordered, problem = pcall(function()
    local stdio = open_streams(run, opts)
    channel, stdio[4] = open_channel(run, opts.on_message)
    send(job)
    supervisor = order(subcommand or "run", stdio)
  end)
  vim.tbl_map(vim.uv.fs_close, run.child_ends)
  run.outcome.error = not ordered and ("cannot run %s: %s"):format(native.program, problem) or nil
  one_ended(run)
  return stop, send, supervisor and supervisor.pid
end

--- Has the name held until Neovim ends, for a command that the editor starts by itself. That takes milliseconds.
---@param name string
function M.hold(name)
  local held = false
  M.start(name, {}, function()
    held = true
  end, "hold")
  vim.wait(HOLD_MS, function()
    return held
  end, 1, true)
end

-- Renaming or unlisting a buffer counts as deleting it too, and closes nothing.
vim.api.nvim_create_autocmd({ "BufDelete", "BufWipeout" }, {
  group = vim.api.nvim_create_augroup("flemma-sandbox-sandboxes", {}),
  callback = vim.schedule_wrap(function(event)
    if lifeline and not vim.api.nvim_buf_is_loaded(event.buf) then
      native.require().close_sandbox(host.sandbox_name(event.buf))
    end
  end),
})

return M
