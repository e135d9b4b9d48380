-- Runs one spec file under busted inside this Neovim, and records each outcome for the runner.

local checkout = assert(vim.uv.cwd())
local events = vim.env.SPEC_DIRECTORY .. "/events"
local root_specs, filter = vim.env.SPEC_ROOT_SPECS, vim.env.SPEC_FILTER

dofile(checkout .. "/spec/runner/leaks.lua")

-- The `busted` command may belong to another version of Lua, so borrow the search paths of the system's LuaJIT.
for _, key in ipairs({ "path", "cpath" }) do
  local system = vim.fn.system({ "luajit", "-e", "io.write(package." .. key .. ")" })
  package[key] = package[key] .. ";" .. system
end
package.path = checkout .. "/?.lua;" .. package.path
vim.opt.runtimepath:prepend(checkout)
vim.o.swapfile = false
vim.cmd("runtime plugin/flemma.lua")

local function record(status, name, message)
  local file = assert(io.open(events, "a"))
  file:write(vim.json.encode({ status = status, name = name, message = message }), "\n")
  file:close()
end

local function full_name(busted, element)
  local names = {}
  while element and element.descriptor ~= "file" and element.descriptor ~= "suite" do
    table.insert(names, 1, element.name or element.descriptor)
    element = busted.parent(element)
  end
  return table.concat(names, " ")
end

package.preload["spec.runner.output"] = function()
  return function()
    local busted = require("busted")
    local function on(channel, callback)
      busted.subscribe(channel, function(element, ...)
        callback(full_name(busted, element), ...)
        return nil, true
      end)
    end
    local function failed(name, _, message, trace)
      local text = type(message) == "string" and message or vim.inspect(message)
      local traceback = trace and trace.traceback or ""
      record("failed", name, text .. (select(2, traceback:gsub("\n\t", "")) > 1 and traceback or ""))
    end

    local reason
    on({ "test", "start" }, function(name)
      reason = "pending"
      record("started", name)
    end)
    on({ "pending" }, function(_, _, message)
      reason = tostring(message)
    end)
    on({ "test", "end" }, function(name, _, status)
      if status == "success" then
        record("passed", name)
      elseif status == "pending" then
        record("skipped", name, reason)
      end
    end)
    on({ "failure" }, failed)
    on({ "error" }, failed)
    busted.subscribe({ "exit" }, function()
      record("done")
      vim.cmd.cquit({ count = 0 }) -- os.exit would leave Neovim's temporary directory behind
    end)
    return { subscribe = function() end }
  end
end

package.preload["spec.runner.hooks"] = function()
  local busted, world = require("busted"), require("spec.support.world")
  busted.before_each(world.enter)
  busted.after_each(world.leave)
  busted.subscribe({ "test", "start" }, function(element)
    world.skip = element.env and element.env.pending
    return nil, true
  end)
  for _, block in ipairs(root_specs == "skip" and { "describe", "it" } or {}) do
    busted.subscribe({ "register", block }, function(name)
      local needs_root = name:find("#root", 1, true) ~= nil
      if needs_root then
        record("skipped", name, "needs root")
      end
      return nil, not needs_root
    end, { priority = 1 })
  end
  return true
end

vim.list_extend(arg, { "--helper=spec.runner.hooks", "--lazy" })
vim.list_extend(arg, ({ only = { "--tags=root" }, exclude = { "--exclude-tags=root" } })[root_specs] or {})
vim.list_extend(arg, filter and { "--filter=" .. vim.pesc(filter) } or {})
require("busted.runner")({ standalone = false, output = "spec.runner.output" })
