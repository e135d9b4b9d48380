-- Commands that are still running, and what has been set aside.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- The records of `restore --json`.
function M.list()
  return vim.json.decode(process.output({ process.PROGRAM, "restore", "--json" }))
end

--- Their paths, relative to the project.
function M.paths()
  return vim.fn.sort(vim.tbl_map(function(record)
    return record.path:sub(#world.project + 2)
  end, M.list()))
end

--- Runs a script through the program, with its options.
function M.run(script, ...)
  return process.program(vim.list_extend({ "run", ... }, process.sh(script)))
end

local started = 0

local function start(program, first, last, ...)
  started = started + 1
  local script = ("%s\necho waiting; until [ -e go%d ]; do sleep 0.02; done\n%s"):format(first, started, last or "")
  local running, go =
    process.start(vim.list_extend(vim.list_extend(program, { "run", ... }), process.sh(script))), "go" .. started
  world.eventually(function()
    return running.stdout():find("waiting\n", 1, true)
  end)
  function running.finish()
    fs.write(go)
    return running.wait()
  end
  return running
end

--- Starts a command that runs `first` and waits. Its `finish()` lets it run `last`, and returns the result.
function M.start(...)
  return start({ process.PROGRAM }, ...)
end

--- The program's argv, as on a kernel that cannot change a running sandbox's mounts.
function M.without_mending()
  local strace = require("spec.support.requires")("strace")
  local refusal = { "-etrace=mount_setattr", "-einject=mount_setattr:error=ENOSYS", "-EASAN_OPTIONS=detect_leaks=0" }
  return vim.list_extend(vim.list_extend({ strace, "-o/dev/null" }, refusal), { process.PROGRAM })
end

--- The same as start, on such a kernel.
function M.start_unmended(...)
  return start(M.without_mending(), ...)
end

--- The ids of the processes whose parent is `pid`, and that are our program.
function M.guardians_of(pid)
  return vim.tbl_filter(function(candidate)
    local name, parent = (fs.read("/proc/" .. candidate .. "/stat") or ""):match("^%d+ %((.*)%) %S (%d+)")
    local records = (fs.read("/proc/" .. candidate .. "/cmdline") or ""):find("\0record\0", 1, true)
    return name == "flemma-sandbox" and tonumber(parent) == pid and not records
  end, process.matching(process.PROGRAM))
end

return M
