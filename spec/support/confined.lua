-- Running commands under the sandbox, as a plugin that calls wrap_command would.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

function M.setup(settings)
  require("flemma").setup({ sandbox = settings })
end

--- Makes exactly these entries writable.
function M.writable(...)
  M.setup({ policy = { rw_paths = { ... } } })
end

function M.wrap(argv, bufnr)
  local wrapped, err = require("flemma.sandbox").wrap_command(argv, bufnr)
  return wrapped or error("wrap_command failed: " .. tostring(err), 2)
end

--- What the supervisor is told to run. Under a backend registered from Lua, that is the backend's argv.
function M.supervised(argv, bufnr)
  local wrapped = M.wrap(argv, bufnr)
  assert(wrapped[1] == process.PROGRAM and wrapped[5] == "--", "not under the supervisor: " .. vim.inspect(wrapped))
  return vim.list_slice(wrapped, 6)
end

--- The name of the backend in an argv from wrap_command.
function M.backend_of(wrapped)
  return vim.json.decode(fs.read(wrapped[4]) or wrapped[4]).backend
end

--- The argv that the supervisor starts the backend with, read from a real launch.
function M.backend_argv(bufnr, opts)
  local wrapped = assert(require("flemma.sandbox").wrap_command(process.sh("echo; exec sleep 60"), bufnr, opts))
  local running = process.start(wrapped)
  world.eventually(function()
    return running.stdout() ~= ""
  end)
  local function beneath(pid)
    local argv = vim.split((fs.read(("/proc/%d/cmdline"):format(pid)) or ""):sub(1, -2), "\0", { plain = true })
    return vim.list_contains(argv, "--supervised") and argv
      or vim.iter(vim.api.nvim_get_proc_children(pid)):map(beneath):next()
  end
  local argv = assert(beneath(running.pid), "the supervisor has started no backend")
  running.kill("sigterm")
  running.wait()
  return argv
end

function M.run(argv, bufnr)
  return process.run(M.wrap(argv, bufnr))
end

--- The trimmed output of a shell script that must succeed.
function M.output(script, ...)
  return process.output(M.wrap(process.sh(script, ...)))
end

--- Whether a confined write to `path` reaches the host. A refusal counts only if the same write works unconfined.
function M.can_write(path, bufnr)
  local existed = fs.exists(path)
  local result = M.run(process.sh('echo started; echo confined >"$1"', path), bufnr)
  assert(result.stdout == "started\n", "the sandbox did not start: " .. result.stderr)
  local written = fs.read(path) == "confined\n"
  if not written then
    process.output(process.sh(': >>"$1"', path))
  end
  if not existed then
    os.remove(path)
  end
  return written
end

--- Whether a confined command can reach a listener on the host's loopback.
function M.can_connect(bufnr)
  local argv = { "bash", "-c", 'echo started; : <>"/dev/tcp/127.0.0.1/$0"', world.listening_port() }
  process.output(argv)
  local result = M.run(argv, bufnr)
  assert(result.stdout == "started\n", "the sandbox did not start: " .. result.stderr)
  return result.code == 0
end

--- Like `describe`, once with the installed bwrap and once with the oldest supported one first on PATH.
function M.describe(title, body)
  local busted = require("busted")
  local oldest = world.checkout .. "/.tools/fixtures/bwrap-0.8"
  busted.describe(title, body)
  if not fs.exists(oldest) then
    return busted.it(title .. " with bwrap 0.8", function()
      world.skip("bwrap 0.8 is not installed; `scripts/install optional` unpacks it")
    end)
  end
  busted.describe(title .. " with bwrap 0.8", function()
    busted.before_each(function()
      fs.write(world.root .. "/bin/bwrap", fs.read(oldest), "755")
      world.put_on_path(world.root .. "/bin")
      assert(M.backend_argv()[1] == world.root .. "/bin/bwrap", "another bwrap was chosen")
    end)
    body()
  end)
end

return M
