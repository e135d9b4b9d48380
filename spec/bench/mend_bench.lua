-- How long a protected file is open after the host has replaced it, and how often a launch meets that.

local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

local SAVES, LAUNCHES = 500, 150

-- Both sides read one clock. Asking changes nothing, so there is nothing to undo.
local INSIDE = [[
import os, sys, time
path, mode = sys.argv[1], getattr(os, sys.argv[2])
print("ready", flush=True)
while not os.path.exists("stop"):
    if os.access(path, mode) and os.path.isfile(path):
        while os.access(path, mode) and os.path.isfile(path):
            pass
        print(time.monotonic_ns())
]]

local function window(name, path, mode)
  fs.write(path)
  local argv =
    { process.PROGRAM, "run", '--set=policy.hidden_paths=[".env"]', "--", "python3", "-c", INSIDE, path, mode }
  local running = process.start(argv)
  world.eventually(function()
    return running.stdout() ~= ""
  end)
  local renames = {}
  for turn = 1, SAVES do
    fs.write("draft", "text")
    vim.uv.sleep(5)
    renames[turn] = vim.uv.hrtime()
    assert(vim.uv.fs_rename("draft", path))
    vim.uv.sleep(5)
  end
  fs.write("stop")
  local times, turn = {}, 1
  for refused in running.wait().stdout:gmatch("%d+") do
    while renames[turn + 1] and renames[turn + 1] < tonumber(refused) do
      turn = turn + 1
    end
    table.insert(times, (tonumber(refused) - renames[turn]) / 1000)
  end
  fs.remove("stop")
  table.sort(times)
  local line = "  %-52s %10.1f µs   p90 %10.1f   worst %.1f   seen open %d of %d\n"
  local function at(share)
    return times[math.ceil(#times * share)] or 0
  end
  io.write(line:format(name, at(0.5), at(0.9), at(1), #times, SAVES))
end

local function launches(name, pause)
  local busy =
    process.start(process.sh('until [ -e stop ]; do git config user.name "n$((n += 1))"; ' .. pause .. "; done"))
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
  launches(".git/config, with git config in a loop on the host", "true")
end
