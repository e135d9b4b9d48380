-- How long a protected file is open after the host has replaced it, and how often a launch meets that.

local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

local SAVES, LAUNCHES = 500, 150

-- Both sides read one clock. The signal file grows after each rename. Asking changes nothing, so nothing is undone.
local INSIDE = [[
import os, sys, time
path, mode, seen = sys.argv[1], getattr(os, sys.argv[2]), 0
signal = os.open("side/signal", os.O_RDONLY)
print("ready", flush=True)
while seen < int(sys.argv[3]):
    turn = os.lseek(signal, 0, os.SEEK_END)
    if turn > seen:
        while os.access(path, mode) and os.path.isfile(path):
            pass
        print(turn, time.monotonic_ns())
        seen = turn
]]

local function report(name, times)
  table.sort(times)
  local function at(share)
    return times[math.ceil(#times * share)]
  end
  io.write(("  %-52s %10.1f µs   p90 %10.1f   worst %.1f\n"):format(name, at(0.5), at(0.9), at(1)))
end

local function window(name, path, mode)
  fs.write(path)
  local signal = assert(vim.uv.fs_open(fs.write("side/signal"), "a", 0))
  local argv = { process.PROGRAM, "run", '--set=policy.hidden_paths=[".env"]', "--", "python3", "-c", INSIDE }
  local running = process.start(vim.list_extend(argv, { path, mode, tostring(SAVES) }))
  world.eventually(function()
    return running.stdout() ~= ""
  end)
  local starts, ends, whole, after = {}, {}, {}, {}
  for turn = 1, SAVES do
    -- ext4 writes a new file out as it is renamed over another, before the name changes. An empty one takes no time.
    fs.write("side/draft")
    vim.uv.sleep(5)
    starts[turn] = vim.uv.hrtime()
    assert(vim.uv.fs_rename("side/draft", path))
    ends[turn] = vim.uv.hrtime()
    assert(vim.uv.fs_write(signal, "."))
    vim.uv.sleep(5)
  end
  vim.uv.fs_close(signal)
  for turn, refused in running.wait().stdout:gmatch("(%d+) (%d+)") do
    table.insert(whole, (tonumber(refused) - starts[tonumber(turn)]) / 1000)
    table.insert(after, (tonumber(refused) - ends[tonumber(turn)]) / 1000)
  end
  report(name, whole)
  report("  of that, once the rename has returned", after)
end

local function launches(name)
  local busy = process.start(process.sh('until [ -e stop ]; do git config user.name "n$((n += 1))"; done'))
  local open, stayed = 0, 0
  for _ = 1, LAUNCHES do
    local plant =
      [[[ -L .git/config ] || printf '[core]\n\tfsmonitor = planted\n' >>.git/config && ! [ -L .git/config ] ]]
    open = open + (process.program(vim.list_extend({ "run", "--" }, process.sh(plant))).code == 0 and 1 or 0)
    if fs.read(".git/config"):find("planted") then
      stayed = stayed + 1
      process.output(process.sh("until git config --unset-all core.fsmonitor || [ $? = 5 ]; do :; done"))
    end
  end
  fs.write("stop")
  busy.wait()
  fs.remove("stop")
  io.write(("  %-52s %d of %d written, %d stayed\n"):format(name, open, LAUNCHES, stayed))
end

return function()
  window("from a rename until .envrc is read-only again", ".envrc", "W_OK")
  window("from a rename until .env is hidden again", ".env", "R_OK")
  git.init(world.project)
  launches(".git/config, with git config in a loop on the host")
end
