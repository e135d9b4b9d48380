-- Prints the median times of the benchmarks in spec/bench/GROUP_bench.lua, each group in a fresh world.
--
--   nvim --clean -l spec/bench/main.lua [GROUP...]
--
-- A group returns function(measure), and calls measure(name, runs, action, before_each?) for each figure.

local checkout = assert(vim.uv.cwd())
package.path = checkout .. "/?.lua;" .. package.path
vim.opt.runtimepath:prepend(checkout)
vim.o.swapfile = false
vim.cmd("runtime plugin/flemma.lua")

local scratch = require("spec.runner.stage").create_scratch()
vim.env.SPEC_DIRECTORY = scratch
local world = require("spec.support.world")

local function measure(name, runs, action, before_each)
  for _ = 1, math.ceil(runs / 10) do
    action()
  end
  local times = {}
  for run = 1, runs do
    if before_each then
      before_each()
    end
    local started = vim.uv.hrtime()
    action()
    times[run] = (vim.uv.hrtime() - started) / 1000
  end
  table.sort(times)
  io.write(("  %-52s %10.1f µs   p90 %10.1f\n"):format(name, times[math.ceil(runs / 2)], times[math.ceil(runs * 0.9)]))
  io.flush()
end

local function all_groups()
  return vim.tbl_map(function(file)
    return file:match("([^/]+)_bench%.lua$")
  end, vim.fn.glob("spec/bench/*_bench.lua", true, true))
end

local cpus = assert(vim.uv.cpu_info())
io.write(("Medians on %s, %d cores, Neovim %s\n"):format(cpus[1].model, #cpus, tostring(vim.version())))

local failed = false
for _, group in ipairs(arg[1] and arg or all_groups()) do
  io.write(group, "\n")
  world.enter()
  local ok, err = pcall(function()
    dofile(("%s/spec/bench/%s_bench.lua"):format(checkout, group))(measure)
  end)
  world.leave()
  if not ok then
    failed = true
    io.stderr:write(tostring(err), "\n")
  end
end
require("spec.support.fs").remove(scratch)
vim.cmd.cquit({ count = failed and 1 or 0 })
