local backend = require("spec.support.backend")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local OFFLINE = { sandbox = { policy = { network = false } } }

local function chat(frontmatter)
  return world.edit("talk.chat", { "```lua", frontmatter, "```", "@You:" })
end

describe("flemma.sandbox", function()
  it("is also flemma.sandbox.api", function()
    assert.equal(sandbox, require("flemma.sandbox.api"))
  end)
end)

describe("resolve_config", function()
  it("leaves paths unexpanded, and folds the override into enabled", function()
    confined.writable("urn:flemma:cwd", "$HOME")
    sandbox.set_enabled(false)
    local config = sandbox.resolve_config()
    assert.same({ "urn:flemma:cwd", "$HOME" }, config.policy.rw_paths)
    assert.is_false(config.enabled)
  end)

  it("returns a table that the caller may change", function()
    table.insert(sandbox.resolve_config().policy.rw_paths, world.outside)
    assert.equal(6, #sandbox.resolve_config().policy.rw_paths)
    assert.is_false(sandbox.is_path_writable(world.outside))
  end)

  it("is not changed through the table given to setup()", function()
    local settings = { policy = { rw_paths = { world.project } } }
    confined.setup(settings)
    table.insert(settings.policy.rw_paths, world.outside)
    assert.same({ world.project }, sandbox.resolve_config().policy.rw_paths)
  end)
end)

describe("opts", function()
  it("may be nil for the global settings, a buffer, or 0 for the current buffer", function()
    local bufnr = chat("flemma.opt.sandbox = false")
    assert.same({ true, false, false }, { sandbox.is_enabled(), sandbox.is_enabled(bufnr), sandbox.is_enabled(0) })
  end)

  it("may be a table shaped like flemma.opt", function()
    assert.is_false(sandbox.is_enabled({ sandbox = false }))
    assert.is_false(sandbox.resolve_config(OFFLINE).policy.network)
    assert.is_false(sandbox.get_policy(nil, OFFLINE).network)
    assert.is_true(expect.has_words(confined.backend_argv(nil, OFFLINE), "--unshare-net"))
    assert.is_true(sandbox.is_path_writable(world.outside, nil, { sandbox = { policy = { rw_paths = { "/" } } } }))
    assert.is_false(sandbox.validate_backend({ sandbox = { backend = "absent" } }))
    assert.is_true(sandbox.get_policy().network)
  end)

  it("merges above frontmatter and below the run-time override", function()
    local bufnr = chat("flemma.opt.sandbox.policy = { network = true, rw_paths = { 'urn:flemma:cwd' } }")
    local policy = sandbox.get_policy(bufnr, OFFLINE)
    assert.same({ false, { world.project } }, { policy.network, policy.rw_paths })
    sandbox.set_enabled(true)
    assert.is_true(sandbox.is_enabled({ sandbox = false }))
  end)
end)

describe("wrap_command", function()
  it("returns a flat list from the supervisor to the command, and leaves its input alone", function()
    local argv = { "echo", "hello" }
    local wrapped, err = sandbox.wrap_command(argv)
    assert.is_nil(err)
    assert.is_true(vim.islist(wrapped))
    assert.same({ require("spec.support.process").PROGRAM, "bwrap" }, { wrapped[1], confined.backend_of(wrapped) })
    assert.same({ "--", "echo", "hello" }, vim.list_slice(wrapped, #wrapped - 2))
    assert.same({ "echo", "hello" }, argv)
  end)

  it("puts no value from the environment in the list", function()
    vim.env.SERVICE_TOKEN = "decoy-value"
    assert.is_nil(table.concat(confined.wrap({ "true" })):find("decoy-value", 1, true))
  end)
end)

describe("when disabled", function()
  it("commands are unchanged, every path is writable and no backend is needed", function()
    confined.setup({ enabled = false, backend = "absent" })
    assert.same({ "true" }, sandbox.wrap_command({ "true" }))
    assert.is_true(sandbox.is_path_writable(world.outside .. "/file"))
    assert.is_true(sandbox.validate_backend())
  end)
end)

describe("with no backend", function()
  before_each(function()
    sandbox.clear()
    backend.register_unavailable("first", "too old", 2)
    backend.register_unavailable("second", "too new", 1)
  end)

  for name, settings in pairs({
    ["another profile"] = { profile = "workspace-write" },
    hidden_paths = { policy = { hidden_paths = { "kept" } } },
    ro_paths = { policy = { ro_paths = { "kept" } } },
    strict = { strict = true },
  }) do
    it("wrap_command refuses under " .. name, function()
      fs.write("kept")
      assert.same({ "true" }, sandbox.wrap_command({ "true" }))
      confined.setup(settings)
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "first: too old")
    end)
  end

  it("is_path_writable still follows the policy", function()
    assert.is_true(sandbox.is_path_writable(world.project .. "/file"))
    assert.is_false(sandbox.is_path_writable(world.outside .. "/file"))
  end)

  it("validate_backend and detect_available_backend give every reason", function()
    for _, name in ipairs({ "validate_backend", "detect_available_backend" }) do
      expect.contains(expect.refusal(sandbox[name]), "No sandbox backend available", "first: too old; second: too new")
    end
  end)
end)

describe("backend queries", function()
  it("find bwrap with no settings", function()
    assert.is_true(sandbox.validate_backend())
    assert.equal("bwrap", sandbox.detect_available_backend())
  end)

  it("detect_available_backend ignores a named backend", function()
    backend.register("named")
    confined.setup({ backend = "named" })
    assert.equal("bwrap", sandbox.detect_available_backend())
  end)

  it("ask the backend afresh each time", function()
    local calls = backend.register("counted", { priority = 200 })
    for _, name in ipairs({ "validate_backend", "validate_backend", "detect_available_backend" }) do
      local before = #calls.available
      assert.is_truthy(sandbox[name]())
      assert.equal(before + 1, #calls.available, name)
    end
  end)
end)

describe("the run-time override", function()
  it("is set, read and cleared", function()
    assert.is_nil(sandbox.get_override())
    sandbox.set_enabled(false)
    assert.same({ false, false }, { sandbox.get_override(), sandbox.is_enabled() })
    sandbox.set_enabled(true)
    assert.same({ true, true }, { sandbox.get_override(), sandbox.is_enabled() })
    sandbox.reset_enabled()
    assert.is_nil(sandbox.get_override())
  end)

  it("outlives setup()", function()
    sandbox.set_enabled(true)
    confined.setup({ enabled = false })
    assert.is_true(sandbox.is_enabled())
  end)
end)

describe("flemma.sandbox.backends.bwrap", function()
  local bwrap = require("flemma.sandbox.backends.bwrap")

  it("says whether it is available", function()
    assert.is_true(bwrap.available({}))
    expect.contains(expect.refusal(bwrap.available, { path = world.outside .. "/absent" }), "not found")
  end)

  it("wraps a command for a resolved policy", function()
    local policy = { rw_paths = { world.outside }, network = false, allow_privileged = false }
    local argv = assert(bwrap.wrap(policy, {}, { "touch", world.outside .. "/file", world.project .. "/file" }))
    assert.is_true(expect.has_words(argv, "--unshare-net"))
    process.run(argv)
    assert.same({ true, false }, { fs.exists(world.outside .. "/file"), fs.exists(world.project .. "/file") })
  end)

  it("does not wrap when it is unavailable", function()
    local config = { path = world.outside .. "/absent" }
    expect.contains(expect.refusal(bwrap.wrap, { rw_paths = {} }, config, { "true" }), "not found")
  end)
end)
