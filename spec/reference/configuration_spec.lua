local backend = require("spec.support.backend")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local DEFAULT_PATHS = {
  "urn:flemma:cwd",
  "urn:flemma:buffer:path",
  "/tmp",
  "${TMPDIR:-/tmp}",
  "${XDG_CACHE_HOME:-~/.cache}",
  "${XDG_DATA_HOME:-~/.local/share}",
}

local function warnings()
  vim.wait(50)
  return vim.tbl_filter(function(notification)
    return (notification.level or vim.log.levels.INFO) >= vim.log.levels.WARN
  end, world.notifications)
end

describe("the defaults", function()
  it("need no setup()", function()
    local config = sandbox.resolve_config()
    assert.is_true(config.enabled)
    assert.equal("auto", config.backend)
    assert.same(DEFAULT_PATHS, config.policy.rw_paths)
    assert.is_true(config.policy.network)
    assert.is_false(config.policy.allow_privileged)
    assert.equal("bwrap", config.backends.bwrap.path)
    assert.same({}, config.backends.bwrap.extra_args)
  end)

  it("are the same when spelt out", function()
    local config, argv = sandbox.resolve_config(), confined.backend_argv()
    confined.setup({
      enabled = true,
      backend = "auto",
      policy = { rw_paths = DEFAULT_PATHS, network = true, allow_privileged = false },
      backends = { bwrap = { path = "bwrap", extra_args = {} } },
    })
    assert.same(config, sandbox.resolve_config())
    assert.same(argv, confined.backend_argv())
  end)

  it("fall back to the home directory without the XDG variables", function()
    vim.env.XDG_CACHE_HOME, vim.env.XDG_DATA_HOME, vim.env.TMPDIR = nil, nil, nil
    assert.same({ "/tmp", world.cache, world.data, world.project }, sandbox.get_policy().rw_paths)
  end)

  it("return when setup() is called again", function()
    confined.setup({ policy = { network = false } })
    confined.setup({})
    assert.is_true(sandbox.get_policy().network)
  end)

  it("are not disturbed by flemma.nvim's own settings", function()
    require("flemma").setup({ provider = "anthropic", model = "any", parameters = { max_tokens = 10 } })
    assert.is_false(confined.can_write(world.outside .. "/file"))
  end)
end)

describe("backend mode", function()
  for _, mode in ipairs({ "auto", "required" }) do
    it(mode .. " picks the first backend that works, by priority", function()
      sandbox.clear()
      backend.register_unavailable("broken", "not here", 90)
      backend.register("second", { priority = 80 })
      backend.register("third", { priority = 70 })
      confined.setup({ backend = mode })
      assert.same({ "second", "true" }, confined.supervised({ "true" }))
    end)

    it(mode .. " leaves the command unchanged when none works", function()
      confined.setup({ backend = mode })
      sandbox.clear()
      assert.same({ "echo", "hello" }, confined.wrap({ "echo", "hello" }))
    end)
  end

  it("auto is quiet on entering a chat with no backend", function()
    confined.setup({ backend = "auto" })
    sandbox.clear()
    world.edit("one.chat", { "@You:" })
    assert.same({}, warnings())
  end)

  it("required warns once, on entering the first chat with no backend", function()
    confined.setup({ backend = "required" })
    sandbox.clear()
    world.edit("notes.txt", { "text" })
    assert.same({}, warnings())
    world.edit("one.chat", { "@You:" })
    world.edit("two.chat", { "@You:" })
    assert.equal(1, #warnings())
    expect.contains(warnings()[1].message, "No sandbox backend available")
  end)

  it("a name uses that backend, whatever its priority", function()
    backend.register("last", { priority = 1 })
    confined.setup({ backend = "last" })
    assert.same({ "last", "true" }, confined.supervised({ "true" }))
  end)

  it("a name is an error when that backend is unavailable", function()
    backend.register_unavailable("broken", "not here")
    confined.setup({ backend = "broken" })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "broken", "not here")
  end)

  it("a name is an error when there is no such backend", function()
    confined.setup({ backend = "absent" })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "Unknown sandbox backend: absent")
  end)
end)

confined.describe("the option", function()
  it("rw_paths makes its entries writable, and nothing else", function()
    confined.writable(world.outside)
    assert.is_true(confined.can_write(world.outside .. "/file"))
    assert.is_false(confined.can_write(world.project .. "/file"))
  end)

  it("rw_paths may be empty", function()
    confined.writable()
    assert.is_false(confined.can_write(world.project .. "/file"))
  end)

  it("network decides whether connections work", function()
    assert.is_true(confined.can_connect())
    confined.setup({ policy = { network = false } })
    assert.is_false(confined.can_connect())
  end)

  it("backends.bwrap.path names the program", function()
    local path = fs.write(world.outside .. "/my-bwrap", fs.read(requires("bwrap")), "755")
    confined.setup({ backends = { bwrap = { path = path } } })
    assert.equal(path, confined.backend_argv()[1])
    assert.is_false(confined.can_write(world.outside .. "/file"))
  end)

  it("backends.bwrap.extra_args reaches bwrap", function()
    confined.setup({ backends = { bwrap = { extra_args = { "--hostname", "elsewhere" } } } })
    assert.equal("elsewhere", confined.output("uname -n"))
  end)
end)
