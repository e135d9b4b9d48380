-- Processes for specs. Results are { code, stdout, stderr }, where a signal N gives the code 128 + N.

local fs = require("spec.support.fs")
local world = require("spec.support.world")

local M = {}

local LIMIT_SECONDS = 60

M.PROGRAM = world.checkout .. "/build/flemma-sandbox"

local function environment(opts)
  local inherited = opts.clear_env and {} or vim.tbl_extend("force", vim.uv.os_environ(), { NVIM = vim.v.servername })
  local list = {}
  for key, value in pairs(vim.tbl_extend("force", inherited, opts.env or {})) do
    table.insert(list, key .. "=" .. value)
  end
  return list
end

local function collect(pipe)
  local chunks = {}
  pipe:read_start(function(_, chunk)
    if chunk then
      table.insert(chunks, chunk)
    else
      pipe:close()
    end
  end)
  return chunks
end

--- Starts `argv`, with the options cwd, env (added), clear_env and stdin (text, or true to leave it open).
--- It is killed when the spec ends. Returns { pid, stdin, kill(signal), stdout() so far, wait() --> result }.
--- Not vim.system, which in Neovim 0.10 drops whatever is unread when the process exits.
function M.start(argv, opts)
  opts = opts or {}
  local stdin, stdout, stderr = vim.uv.new_pipe(), vim.uv.new_pipe(), vim.uv.new_pipe()
  local spawning = { args = vim.list_slice(argv, 2), cwd = opts.cwd, env = environment(opts) }
  spawning.stdio = { stdin, stdout, stderr }
  local child, pid, code
  child, pid = assert(vim.uv.spawn(argv[1], spawning, function(status, signal)
    code = signal ~= 0 and 128 + signal or status
    child:close()
  end))
  if opts.stdin ~= true then
    stdin:write(opts.stdin or "", function()
      stdin:close()
    end)
  end
  local output, errors = collect(stdout), collect(stderr)

  local handle = { pid = pid, stdin = stdin }
  function handle.kill(signal)
    if not code then
      child:kill(signal)
    end
  end
  function handle.stdout()
    return table.concat(output)
  end
  function handle.wait()
    world.eventually(function()
      return code and stdout:is_closing() and stderr:is_closing()
    end, LIMIT_SECONDS)
    return { code = code, stdout = handle.stdout(), stderr = table.concat(errors) }
  end
  world.defer(function()
    handle.kill("sigkill")
    if not stdin:is_closing() and opts.stdin == true then
      stdin:close()
    end
  end)
  return handle
end

function M.run(argv, opts)
  return M.start(argv, opts).wait()
end

--- Runs `argv`, fails the spec unless it succeeds, and returns its trimmed output.
function M.output(argv, opts)
  local result = M.run(argv, opts)
  if result.code ~= 0 then
    error(("%s exited %d: %s"):format(table.concat(argv, " "), result.code, result.stderr), 2)
  end
  return vim.trim(result.stdout)
end

--- The argv for a shell script whose arguments are $1, $2...
function M.sh(script, ...)
  return { "sh", "-c", script, "sh", ... }
end

--- Runs flemma-sandbox.
function M.program(args, opts)
  return M.run(vim.list_extend({ M.PROGRAM }, args), opts)
end

--- Runs flemma-sandbox, and returns the JSON that it prints, with its exit status as `code`.
function M.report(args)
  local result = M.program(args)
  local ok, report = pcall(vim.json.decode, result.stdout)
  assert(ok, result.stderr)
  report.code = result.code
  return report
end

--- The name, parent and start time of a process, or nil.
local function describe_process(pid)
  local name, rest = (fs.read(("/proc/%d/stat"):format(pid)) or ""):match("^%d+ %((.*)%) (.*)")
  local fields = rest and vim.split(rest, " ")
  return fields and { name = name, parent = tonumber(fields[2]), started = tonumber(fields[20]) }
end

local function descends_from_us(found)
  while found and found.parent ~= vim.uv.os_getpid() do
    found = describe_process(found.parent)
  end
  return found ~= nil
end

--- Signals a process by its id, if it is one that this Neovim has started, directly or not. Returns whether it was.
--- For one that has detached itself, `names` lists what it may be called; it must be younger than this Neovim.
function M.signal(pid, signal, names)
  local found = type(pid) == "number" and pid > 1 and pid < 2 ^ 31 and pid % 1 == 0 and describe_process(pid)
  if not found then
    return false
  end
  local detached = vim.list_contains(names or {}, found.name)
    and found.started > describe_process(vim.uv.os_getpid()).started
  return (detached or descends_from_us(found)) and vim.uv.kill(pid, signal) == 0
end

--- The ids, as the host sees them, of live processes with `text` in their command line.
function M.matching(text)
  local pids = {}
  for name in vim.fs.dir("/proc") do
    if name:match("^%d+$") and (fs.read("/proc/" .. name .. "/cmdline") or ""):find(text, 1, true) then
      table.insert(pids, tonumber(name))
    end
  end
  return pids
end

return M
