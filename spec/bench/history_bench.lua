local compare = require("spec.bench.compare")
local fs = require("spec.support.fs")
local history = require("spec.support.history")
local process = require("spec.support.process")
local world = require("spec.support.world")

-- Twenty files to a directory, of 200 bytes to 8 kB, each different.
local FILL = [[perl -e 'for (0..$ARGV[0] - 1) { mkdir $d = "a" . int($_ / 1000); mkdir $d .= "/" . int($_ / 20);
  open F, ">$d/$_.c"; print F "line of file $_\n" x (10 + $_ * 37 % 400) }' "$1"]]

local function project(count)
  local directory = fs.mkdir(("%s/%d"):format(world.outside, count))
  local commit = "git init -q; git add .; git -c gc.auto=0 -c user.name=a -c user.email=a@example.invalid commit -qm a"
  local script = ("%s; %s; git gc -q; sleep 1; git status; sync"):format(FILL, commit)
  assert(vim.system(process.sh(script, tostring(count)), { cwd = directory }):wait().code == 0)
  return directory
end

local function run(directory, options, script)
  local argv = vim.list_extend({ process.PROGRAM, "run", "--project-dir", directory }, options)
  return compare.launcher(vim.list_extend(argv, script and { "--", "sh", "-c", script } or { "--", "true" }))
end

local function recorder_of(directory)
  return process.matching(
    ("\0record\0%s/flemma-sandbox/history/%s"):format(world.state, vim.fn.sha256(directory):sub(1, 32))
  )[1]
end

local function first_call(directory)
  local archive, stores = world.outside .. "/archive.tar", world.state .. "/flemma-sandbox/history"
  local function timed(action, afterwards)
    return function()
      local started = vim.uv.hrtime()
      action()
      local took = (vim.uv.hrtime() - started) / 1000
      fs.remove(afterwards)
      return took
    end
  end
  compare.run({
    { "tar cf", timed(compare.launcher({ "tar", "cf", archive, "-C", directory, "." }), archive) },
    { "the first run", timed(run(directory, {}), stores) },
  }, 5)
end

local function single_run(directory)
  local medians = compare.run({
    { "git status", compare.launcher({ "git", "-C", directory, "status" }) },
    { "a single run without history", run(directory, { "--set", "policy.history.enabled=false" }) },
    { "a single run", run(directory, {}) },
  }, 21)
  io.write(("  history adds %.2f times git status\n"):format((medians[3] - medians[2]) / medians[1]))
end

local function peak_memory(directory)
  local status = fs.read(("/proc/%d/status"):format(recorder_of(directory)))
  return tonumber(status:match("VmHWM:%s*(%d+)")) / 1024
end

local function growth()
  local line, calls = ("x"):rep(99), 1000
  for number = 0, 9 do
    fs.write(tostring(number), history.lines(5000))
  end
  run(world.project, { "--name", "growth" })()
  local before = history.store_size()
  for number = 1, calls do
    run(world.project, { "--name", "growth" }, ("echo %s >>%d"):format(line, number % 10))()
  end
  local each = (history.store_size() - before) / calls
  io.write(
    ("  1,000 calls that each add 100 bytes to a file of 24 kB: the store grows by %d bytes for each\n"):format(each)
  )
end

return function()
  local lasting = {}
  for _, count in ipairs({ 10000, 100000 }) do
    local directory, name = project(count), { "--name", tostring(count) }
    io.write(("  %d files:\n"):format(count))
    first_call(directory)
    run(directory, name, "echo >>a1/50/1000.c; git status")()
    io.write(("  the recorder's peak memory, with the first copy: %.0f MB\n"):format(peak_memory(directory)))
    process.program({ "stop", name[2] })
    single_run(directory)
    table.insert(
      lasting,
      { ("a lasting call that edits one of %d files"):format(count), run(directory, name, "echo >>a1/50/1000.c") }
    )
  end
  compare.run(lasting, 300)
  growth()
end
