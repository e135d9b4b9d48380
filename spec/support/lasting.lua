-- Lasting sandboxes in the current spec's world.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- Runs a script in the named sandbox. `options` are more of the program's.
function M.run(name, script, options, opts)
  local args = vim.list_extend({ "run", "--name", name }, options or {})
  return process.program(vim.list_extend(args, { "--", "sh", "-c", script }), opts)
end

--- Starts a script as a job, and returns the file of its output.
function M.detach(name, script, options)
  local result = M.run(name, script, vim.list_extend({ "--detach" }, options or {}))
  assert(result.code == 0, result.stderr)
  return vim.trim(result.stdout)
end

--- What `ps` says of each sandbox, by name.
function M.list()
  local by_name = {}
  for _, sandbox in ipairs(vim.json.decode(process.program({ "ps", "--json" }).stdout).sandboxes) do
    by_name[sandbox.name] = sandbox
  end
  return by_name
end

--- A script that lingers, and the function that counts the processes that it has left.
function M.lingering()
  local mark = ("600.%d%d"):format(vim.uv.os_getpid(), vim.uv.hrtime() % 1e6)
  local function count()
    return #vim.tbl_filter(function(pid)
      return vim.startswith(fs.read("/proc/" .. pid .. "/cmdline") or "", "sleep\0")
    end, process.matching(mark))
  end
  return "sleep " .. mark, count
end

--- Waits until a function gives this number.
function M.comes_to(number, count)
  world.eventually(function()
    return count() == number
  end)
end

return M
