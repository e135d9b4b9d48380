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
      assert(M.wrap({ "true" })[1] == world.root .. "/bin/bwrap", "another bwrap was chosen")
    end)
    body()
  end)
end

return M
