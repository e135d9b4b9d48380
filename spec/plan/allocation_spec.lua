-- Only a sanitized build can be told to fail an allocation, and there each one is a malloc of its own.

local api = require("flemma.sandbox.api")
local core = require("flemma.sandbox.core.native").require()
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

describe("running out of memory", function()
  it("can be arranged in a sanitized build only", function()
    assert.equal(vim.env.SPEC_PRELOAD ~= nil, core.fail_allocation ~= nil)
  end)

  if not core.fail_allocation then
    return
  end

  local function open_descriptors()
    return #vim.fn.readdir("/proc/self/fd")
  end

  --- Fails the first allocation, then the second, and so on until the call needs no more.
  local function at_every_allocation(call)
    local expected, descriptors = call(), open_descriptors()
    for allocation = 1, math.huge do
      core.fail_allocation(allocation)
      local returned, result = pcall(call)
      if not core.fail_allocation(0) then
        assert.same({ true, expected, descriptors }, { returned, result, open_descriptors() })
        return assert.is_true(allocation > 20)
      elseif returned or not result:find("out of memory", 1, true) then
        error(("allocation %d gave %s"):format(allocation, vim.inspect(result)))
      end
    end
  end

  it("is an error in wrap_command, wherever it happens, and never a looser argv", function()
    process.output({ "git", "init", "-q" })
    fs.write(world.config .. "/flemma-sandbox/config.lua", 'return { policy = { ro_paths = { "vendor" } } }')
    local bufnr = world.edit("a.chat", { "```lua", "flemma.opt.sandbox.policy.network = false", "```" })
    api.wrap_command({ "true" }, bufnr)
    at_every_allocation(function()
      return assert(api.wrap_command({ "true" }, bufnr, {})) -- with options, no kept Plan is used
    end)
  end)

  it("is an error in is_path_writable and explain", function()
    fs.write(world.project .. "/app/.env")
    local opts = { sandbox = { policy = { hidden_paths = { "**/.env" } } } }
    at_every_allocation(function()
      return { api.is_path_writable("app/.env", nil, opts), (api.explain("app/.env", nil, opts)) }
    end)
  end)

  it("is an error in status", function()
    at_every_allocation(function()
      return core.status_page(
        require("flemma.sandbox.backends.registry").status(require("flemma.sandbox.settings.state").get().request)
      )
    end)
  end)

  it("in setup() refuses tools, rather than leave the looser settings from before", function()
    core.fail_allocation(1)
    pcall(require("flemma").setup, { sandbox = { policy = { rw_paths = {} } } })
    assert.is_true(core.fail_allocation(0))
    assert.is_false((api.is_path_writable(world.project .. "/file")))
  end)
end)
