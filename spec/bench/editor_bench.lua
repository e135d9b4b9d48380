-- What a fresh Neovim pays. Set FLEMMA_NVIM to a checkout of flemma.nvim to see its figures beside ours.

local compare = require("spec.bench.compare")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

-- Prints the microseconds that one step takes, after the steps before it.
local SCRIPT = [=[
  vim.opt.runtimepath:prepend(arg[1])
  local function once(action)
    local started = vim.uv.hrtime()
    action()
    return (vim.uv.hrtime() - started) / 1000
  end
  local function median(action)
    local times = {}
    for i = 1, 501 do times[i] = once(action) end
    table.sort(times)
    return times[251]
  end
  local plugin = arg[1] .. "/plugin/flemma.lua"
  if vim.uv.fs_stat(plugin) then dofile(plugin) end
  local figures = { setup = once(function() require("flemma").setup({}) end) }
  if not figures[arg[2]] then
    vim.cmd.edit("a.chat")
    local sandbox, bufnr = require("flemma.sandbox"), vim.api.nvim_get_current_buf()
    local argument = arg[2] == "wrap_command" and { "true" } or vim.uv.cwd() .. "/file"
    assert(sandbox[arg[2]](argument, bufnr))
    vim.wait(100)
    figures[arg[2]] = median(function() sandbox[arg[2]](argument, bufnr) end)
  end
  io.write(figures[arg[2]])
]=]

--- By Neovim's own account. Under `-l` the plugin would also be charged for indexing 'runtimepath' again.
local function start()
  local log, path = world.root .. "/startup.log", "set runtimepath^=" .. vim.fn.fnameescape(world.checkout)
  fs.remove(log)
  process.output({ vim.v.progpath, "--clean", "--headless", "-n", "--cmd", path, "--startuptime", log, "+quit" })
  local total = 0
  for time in fs.read(log):gmatch("([%d.]+) +[%d.]+: sourcing [^\n]*/plugin/flemma[%w-]*%.lua\n") do
    total = total + time
  end
  return 1000 * total
end

return function()
  process.output({ "git", "init", "--quiet" })
  compare.run({ { "added to Neovim's start", start } }, 21)
  local script = fs.write(world.root .. "/step.lua", SCRIPT)
  for _, step in ipairs({ "setup", "wrap_command", "is_path_writable" }) do
    local entries = {}
    for index, checkout in ipairs({ world.checkout, vim.env.FLEMMA_NVIM }) do
      entries[index] = {
        step .. (index > 1 and ", flemma.nvim" or ""),
        function()
          return assert(tonumber(process.output({ vim.v.progpath, "--clean", "-n", "-l", script, checkout, step })))
        end,
      }
    end
    compare.run(entries, 15)
  end
end
