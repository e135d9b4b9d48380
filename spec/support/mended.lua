-- A shell that stays in a sandbox while the host replaces files, and the sandbox's mender.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- The ways in which programs replace a file, as functions of its path and its new text.
M.SAVES = {
  ["renames another over it"] = function(path, text)
    assert(os.rename(fs.write(path .. ".new", text), path))
  end,
  ["removes it and makes it again"] = function(path, text)
    assert(os.remove(path))
    fs.write(path, text)
  end,
  ["renames it away and makes it again"] = function(path, text)
    assert(os.rename(path, path .. "~"))
    fs.write(path, text)
  end,
}

M.save = M.SAVES["renames another over it"]

local function state_of(pid)
  return (fs.read("/proc/" .. pid .. "/stat") or ""):match("^%d+ %((.*)%) (%S) (%d+)")
end

--- The id of the live mender whose parent is `pid`.
function M.mender_of(pid)
  return vim.iter(process.matching(process.PROGRAM)):find(function(candidate)
    local name, _, parent = state_of(candidate)
    return name == "flemma-mender" and tonumber(parent) == pid
  end)
end

--- Starts `sh` through the program, with its options.
function M.shell(...)
  local argv = vim.list_extend({ process.PROGRAM, "run", "--backend=bwrap", ... }, { "--", "sh" })
  local running, turn = process.start(argv, { stdin = true }), 0
  local shell = { pid = running.pid, wait = running.wait }

  --- Runs a script there. Returns whether it succeeded, and its output.
  function shell.try(script)
    turn = turn + 1
    local start = #running.stdout() + 1
    running.stdin:write(('{ %s\n} 2>&1 </dev/null; echo "turn %d: $?"\n'):format(script, turn))
    local output, status
    world.eventually(function()
      output, status = running.stdout():match("^(.-)turn " .. turn .. ": (%d+)\n", start)
      return status
    end)
    return status == "0", output
  end

  --- Waits until a condition of the shell's holds there.
  function shell.await(condition)
    world.eventually(function()
      return (shell.try(condition))
    end)
  end

  --- Waits until the path is there and cannot be written. Asking that changes nothing.
  function shell.await_guard(path)
    shell.await(("[ -e %s ] && ! [ -w %s ]"):format(path, path))
  end

  function shell.await_mask(path)
    shell.await(("[ -c %s ] || { [ -d %s ] && ! [ -r %s ]; }"):format(path, path, path))
  end

  --- Calls `body` while the mender is stopped, which holds the window open.
  function shell.in_window(body)
    local mender = assert(M.mender_of(running.pid))
    local function await_state(state)
      world.eventually(function()
        return select(2, state_of(mender)) == state
      end)
    end
    await_state("S")
    assert(process.signal(mender, "sigstop"))
    await_state("T")
    local ok, err = pcall(body)
    assert(process.signal(mender, "sigcont"))
    assert(ok, err)
  end

  function shell.finish()
    running.stdin:write("exit 0\n")
    return running.wait()
  end

  assert(shell.try("true"))
  return shell
end

return M
