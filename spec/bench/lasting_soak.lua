-- Many calls in one lasting sandbox, with random cancels, timeouts and kills; then many chats at once. Fails if
-- anything is left over, if memory or descriptors grow, or if an idle sandbox is large or uses the processor.
--
--   nvim --clean -l spec/bench/lasting_soak.lua [CALLS]

local checkout = assert(vim.uv.cwd())
package.path = checkout .. "/?.lua;" .. package.path
vim.opt.runtimepath:prepend(checkout)
vim.o.swapfile = false
vim.env.SPEC_DIRECTORY = require("spec.runner.stage").create_scratch()
local scratch = vim.env.SPEC_DIRECTORY

local api = require("flemma.sandbox.api")
local fs = require("spec.support.fs")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local world = require("spec.support.world")

local CALLS, AT_ONCE, BUFFERS = tonumber(arg[1]) or 10000, 8, 50
local IDLE_KILOBYTES, GROWTH_KILOBYTES = 8192, 1024
local SLEEP, sleepers = lasting.lingering()
local LINGERING = process.sh(("(setsid %s &); %s"):format(SLEEP, SLEEP))

local faults = {}

local function check(holds, fault)
  faults[#faults + 1] = not holds and fault or nil
end

local function finishing(bufnr, done)
  api.run({ "echo", "done" }, { bufnr = bufnr }, function(result)
    done(result.stdout ~= "done\n" and vim.inspect(result))
  end)
end

local function timing_out(bufnr, done)
  api.run(LINGERING, { bufnr = bufnr, timeout = math.random(1, 60) / 1000 }, function(result)
    done(not result.timed_out and vim.inspect(result))
  end)
end

local function killing_its_monitor(bufnr, done)
  api.run(process.sh(("(setsid %s &); kill -KILL $PPID; %s"):format(SLEEP, SLEEP)), { bufnr = bufnr }, function(result)
    done(result.code ~= 137 and vim.inspect(result))
  end)
end

local function stopped_by(stop)
  return function(bufnr, done)
    local handle = api.run(LINGERING, { bufnr = bufnr }, function()
      done()
    end)
    vim.defer_fn(function()
      stop(handle)
    end, math.random(0, 60))
  end
end

local cancelled = stopped_by(function(handle)
  handle:cancel()
end)
local killed = stopped_by(function(handle)
  process.signal(handle.pid, "sigkill")
end)

local function choose()
  local draw = math.random(100)
  return draw <= 75 and finishing
    or draw <= 87 and cancelled
    or draw <= 92 and timing_out
    or draw <= 95 and killing_its_monitor
    or killed
end

local function call_many(count, at_once, buffers)
  local started, running = 0, 0
  local function done(fault)
    running, faults[#faults + 1] = running - 1, fault or nil
  end
  while started < count or running > 0 do
    while started < count and running < at_once do
      started, running = started + 1, running + 1
      choose()(buffers[started % #buffers + 1], done)
    end
    local before = running
    world.eventually(function()
      return running < before
    end, 60)
  end
end

--- The process and all beneath it.
local function family(pid, members)
  table.insert(members, pid)
  for task in vim.fs.dir(("/proc/%d/task"):format(pid)) do
    for child in (fs.read(("/proc/%d/task/%s/children"):format(pid, task)) or ""):gmatch("%d+") do
      family(tonumber(child), members)
    end
  end
  return members
end

local function status_number(pid, name)
  return tonumber((fs.read(("/proc/%d/status"):format(pid)) or ""):match("\n" .. name .. ":%s*(%d+)")) or 0
end

--- A page that several processes share is divided among them. enter lets nobody look that closely, so for it all that
--- is resident counts, and the size of its table of descriptors.
local function census(pids)
  local figures = { processes = 0, kilobytes = 0, descriptors = 0, switches = 0 }
  for _, pid in ipairs(pids) do
    local listing = vim.uv.fs_access(("/proc/%d/fd"):format(pid), "R") and vim.fn.readdir(("/proc/%d/fd"):format(pid))
    figures.processes = figures.processes + 1
    local share = (fs.read(("/proc/%d/smaps_rollup"):format(pid)) or ""):match("\nPss:%s*(%d+)")
    figures.kilobytes = figures.kilobytes + (tonumber(share) or status_number(pid, "VmRSS"))
    figures.descriptors = figures.descriptors + (listing and #listing or status_number(pid, "FDSize"))
    figures.switches = figures.switches + status_number(pid, "voluntary_ctxt_switches")
  end
  return figures
end

local function holders()
  return vim.tbl_map(function(sandbox)
    return sandbox.pid
  end, vim.tbl_values(lasting.list()))
end

local function settle()
  vim.wait(3000) -- a command whose supervisor was killed has two seconds to end
  check(sleepers() == 0, "processes were left running")
  collectgarbage()
end

local function compare(title, before, after)
  for _, name in ipairs({ "processes", "descriptors", "kilobytes" }) do
    io.write(("%-22s %-12s %7d after a tenth, %7d at the end\n"):format(title, name, before[name], after[name]))
    local margin = name == "kilobytes" and GROWTH_KILOBYTES * before.processes or 0
    check(after[name] <= before[name] + margin, title .. ": " .. name)
  end
end

local function measure(title, count, at_once, buffers)
  local function all()
    settle()
    return census(vim.iter(holders()):fold({}, function(members, pid)
      return family(pid, members)
    end))
  end
  call_many(math.max(count / 10, #buffers), at_once, buffers)
  local before, descriptors = all(), #vim.fn.readdir("/proc/self/fd")
  call_many(count * 0.9, at_once, buffers)
  compare(title, before, all())
  check(#vim.fn.readdir("/proc/self/fd") <= descriptors, title .. ": the editor's descriptors")
end

local function open_buffers(count)
  local buffers = {}
  for i = 1, count do
    buffers[i] = world.edit(("%d.chat"):format(i), "")
  end
  return buffers
end

--- A job keeps the sandbox from being reopened, so that every call goes through one launch.
local function soak_one()
  local buffers = open_buffers(1)
  local job = api.run({ "sleep", "100000" }, { bufnr = buffers[1], background = true }):wait()
  measure("one sandbox", CALLS, AT_ONCE, buffers)
  local name, sandbox = next(lasting.list())
  check(#sandbox.jobs == 1, "the job did not survive")
  process.program({ "stop", name, tostring(job.job) })
  vim.wait(500)
  local recorder = assert(process.matching("\0record\0" .. world.state)[1], "no recorder")
  local members = family(sandbox.pid, { recorder })
  local before = census(members)
  vim.wait(5000)
  local woken = census(members).switches - before.switches
  io.write(("idle: %d processes, %d KB, woken %d times in 5 s\n"):format(#members, before.kilobytes, woken))
  check(before.kilobytes < IDLE_KILOBYTES and woken == 0, "an idle sandbox")
end

local function soak_many()
  local buffers = open_buffers(BUFFERS)
  for _, bufnr in ipairs(buffers) do
    api.run({ "true" }, { bufnr = bufnr }):wait()
  end
  measure(BUFFERS .. " chats", CALLS / 5, BUFFERS, buffers)
  check(#holders() == BUFFERS, "not every chat has a sandbox")
  for _, bufnr in ipairs(buffers) do
    vim.api.nvim_buf_delete(bufnr, { force = true })
  end
  lasting.comes_to(0, function()
    return #process.matching("\0hold\0" .. world.state)
  end)
end

math.randomseed(tonumber(vim.env.SPEC_SEED) or 1)
for _, soak in ipairs({ soak_one, soak_many }) do
  world.enter()
  process.output({ "git", "init", "--quiet" })
  soak()
  world.leave()
end
io.write(("%d faults\n"):format(#faults), table.concat(faults, "\n", 1, math.min(#faults, 5)), "\n")
fs.remove(scratch)
vim.cmd.cquit({ count = #faults > 0 and 1 or 0 })
