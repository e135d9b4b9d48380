-- Many launches at once, with random cancels and kills of supervisors and editors. Fails if anything is left over
-- or memory grows.
--
--   nvim --clean -l spec/bench/soak.lua [LAUNCHES]

local checkout = assert(vim.uv.cwd())
package.path = checkout .. "/?.lua;" .. package.path
vim.opt.runtimepath:prepend(checkout)
vim.env.SPEC_DIRECTORY = require("spec.runner.stage").create_scratch()
local scratch = vim.env.SPEC_DIRECTORY

local api = require("flemma.sandbox.api")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local LAUNCHES, AT_ONCE, MARK = tonumber(arg[1]) or 10000, 32, "soak-" .. vim.uv.os_getpid()
local POLICIES = {
  {},
  { profile = "workspace-write" },
  { backend = "landlock" },
  { backend = "landlock", profile = "workspace-write" },
}
local LINGERING = process.sh("(setsid sh -c 'sleep 600; :' \"$1\" &); echo up; sleep 600; :", MARK)

local function pick(list)
  return list[math.random(#list)]
end

local function stopped_by(stop)
  return function(done)
    local handle = api.run(LINGERING, { sandbox = pick(POLICIES) }, done)
    vim.defer_fn(function()
      stop(handle)
    end, math.random(0, 300))
  end
end

local function finishing(done)
  api.run(process.sh('echo "$1"', MARK), { sandbox = pick(POLICIES) }, function(result)
    done(result, result.stdout ~= MARK .. "\n" and vim.inspect(result))
  end)
end

local function with_killed_editor(done)
  local source = ("vim.opt.rtp:prepend(%q); require('flemma.sandbox').run(%s, { sandbox = %s }):wait()"):format(
    checkout,
    vim.inspect(LINGERING),
    vim.inspect(pick(POLICIES))
  )
  local editor = vim.system({ vim.v.progpath, "--clean", "-l", "-" }, { stdin = source }, vim.schedule_wrap(done))
  vim.defer_fn(function()
    editor:kill("sigkill")
  end, math.random(50, 900))
end

local cancelled = stopped_by(function(handle)
  handle:cancel()
end)
local killed = stopped_by(function(handle)
  process.signal(handle.pid, "sigkill")
end)

local function choose()
  local draw = math.random(100)
  return draw <= 70 and finishing or draw <= 88 and cancelled or draw <= 98 and killed or with_killed_editor
end

local faults = {}

local function launch_many(count)
  local started, running = 0, 0
  local function done(_, fault)
    running, faults[#faults + 1] = running - 1, fault or nil
  end
  while started < count or running > 0 do
    while started < count and running < AT_ONCE do
      started, running = started + 1, running + 1
      choose()(done)
    end
    local before = running
    assert(
      vim.wait(60000, function()
        return running < before
      end, 1),
      "no launch ended for a minute"
    )
  end
end

local function census()
  vim.wait(5000, function()
    return #process.matching(MARK) + #process.matching("--supervised") == 0
  end)
  collectgarbage()
  return {
    processes = #process.matching(MARK),
    descriptors = #vim.fn.readdir("/proc/self/fd"),
    mounts = #vim.fn.readfile("/proc/self/mountinfo"),
    project_files = #vim.fn.readdir(world.project),
    conversations = #vim.fn.glob(world.state .. "/flemma-sandbox/conversations/*/*", true, true),
    megabytes = math.floor(vim.uv.resident_set_memory() / 2 ^ 20),
  }
end

--- What killed editors leave is cleared when a new conversation begins.
local function begin_conversation()
  local bufnr = vim.api.nvim_create_buf(false, true)
  api.run({ "true" }, { bufnr = bufnr, sandbox = POLICIES[2] }):wait()
  vim.api.nvim_buf_delete(bufnr, {})
end

math.randomseed(tonumber(vim.env.SPEC_SEED) or 1)
world.enter()
process.output({ "git", "init", "--quiet" })
launch_many(math.ceil(LAUNCHES / 10))
begin_conversation()
local before = census()
launch_many(math.floor(LAUNCHES * 0.9))
begin_conversation()
local after = census()
for name, figure in vim.spairs(after) do
  io.write(("%-14s %5d after a tenth, %5d at the end\n"):format(name, before[name], figure))
  faults[#faults + 1] = figure > (name == "processes" and 0 or before[name]) + (name == "megabytes" and 8 or 0) and name
    or nil
end
io.write(
  ("%d launches, %d faults\n"):format(LAUNCHES, #faults),
  table.concat(faults, "\n", 1, math.min(#faults, 5)),
  "\n"
)
vim.api.nvim_exec_autocmds("VimLeavePre", {})
world.leave()
fs.remove(scratch)
vim.cmd.cquit({ count = #faults > 0 and 1 or 0 })
