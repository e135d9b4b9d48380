local backend = require("spec.support.backend")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function names()
  return vim.tbl_map(function(entry)
    return entry.name
  end, sandbox.get_all())
end

local function chosen()
  return confined.backend_of(confined.wrap({ "true" }))
end

local function returning(value, message)
  return function()
    return value, message
  end
end

describe("the registry", function()
  it("starts with bwrap at priority 100", function()
    assert.equal(100, sandbox.get("bwrap").priority)
    assert.is_true(sandbox.has("bwrap"))
    assert.is_nil(sandbox.get("absent"))
    assert.is_false(sandbox.has("absent"))
  end)

  it("keeps what was registered, at priority 50 unless told", function()
    local available, before = returning(true), sandbox.count()
    backend.register("mine", { available = available, description = "Mine" })
    local entry = sandbox.get("mine")
    assert.same({ "mine", 50, "Mine", available }, { entry.name, entry.priority, entry.description, entry.available })
    assert.equal(before + 1, sandbox.count())
  end)

  it("replaces a backend of the same name", function()
    sandbox.clear()
    backend.register("mine", { priority = 1 })
    backend.register("mine", { priority = 2 })
    assert.same({ 1, 2 }, { sandbox.count(), sandbox.get("mine").priority })
  end)

  it("says whether unregister found the backend", function()
    backend.register("mine")
    assert.is_true(sandbox.unregister("mine"))
    assert.is_false(sandbox.unregister("mine"))
  end)

  it("lists by priority and then by name", function()
    sandbox.clear()
    for name, priority in pairs({ low = -1, beta = 50, high = 200, alpha = 50 }) do
      backend.register(name, { priority = priority })
    end
    assert.same({ "high", "alpha", "beta", "low" }, names())
  end)

  it("lists copies, while get returns the entry itself", function()
    sandbox.get_all()[1].priority = 1
    assert.equal(100, sandbox.get("bwrap").priority)
    local schema = {}
    sandbox.get("bwrap").config_schema = schema
    assert.equal(schema, sandbox.get_config_schema("bwrap"))
  end)

  it("gets the built-in backends back from setup()", function()
    sandbox.clear()
    assert.equal(0, sandbox.count())
    sandbox.setup()
    assert.equal("bwrap", chosen())
  end)

  it("keeps a replacement for bwrap through setup()", function()
    backend.register("bwrap", { priority = 100 })
    sandbox.setup()
    assert.same({ "bwrap", "true" }, confined.supervised({ "true" }))
  end)

  it("refuses a name with a dot", function()
    expect.contains(expect.raised(backend.register, "my.backend"), "must not contain dots")
  end)

  for field, value in pairs({ available = "yes", wrap = 1, priority = "high", description = {} }) do
    it("refuses a definition with a wrong " .. field, function()
      expect.contains(expect.raised(backend.register, "mine", { [field] = value }), field)
      assert.is_false(sandbox.has("mine"))
    end)
  end
end)

describe("a backend in a module", function()
  before_each(function()
    world.replace(package.preload, "some.jail", function()
      return { available = returning(true), wrap = returning({ "jail" }), priority = 7 }
    end)
  end)

  it("is registered under the last part of its name", function()
    sandbox.register_module("some.jail")
    assert.equal(7, sandbox.get("jail").priority)
  end)

  it("can be named in the settings", function()
    confined.setup({ backend = "some.jail" })
    assert.equal("jail", chosen())
  end)
end)

describe("a registered backend", function()
  it("is given the resolved policy, its own settings and the command", function()
    local calls = backend.register("mine", { priority = 200 })
    fs.link(world.outside, world.root .. "/link")
    fs.mkdir(world.project .. "/sub")
    confined.setup({
      policy = { rw_paths = { "urn:flemma:cwd", "sub", world.root .. "/link", "/no/such/path" }, network = false },
      backends = { mine = { level = 3, flags = { "a" } } },
    })
    confined.wrap({ "echo", "hello" })
    local policy, config, argv = unpack(calls.wrap[1])
    assert.same({ world.outside, world.project }, policy.rw_paths)
    assert.same({ false, false }, { policy.network, policy.allow_privileged })
    assert.same({ level = 3, flags = { "a" } }, config)
    assert.same({ config }, calls.available[1])
    assert.same({ "echo", "hello" }, argv)
  end)

  it("has its argv returned untouched", function()
    backend.register("mine", { priority = 200, wrap = returning({ "anything", "", "at all" }) })
    assert.same({ "anything", "", "at all" }, confined.supervised({ "true" }))
  end)

  it("has its refusal passed on, with no fall-back", function()
    backend.register("mine", { priority = 200, wrap = returning(nil, "out of jails") })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "out of jails")
  end)

  it("cannot change the policy for later calls", function()
    backend.register("mine", {
      priority = 200,
      wrap = function(policy, _, argv)
        table.insert(policy.rw_paths, world.outside)
        return argv
      end,
    })
    confined.wrap({ "true" })
    assert.is_false(vim.list_contains(sandbox.get_policy().rw_paths, world.outside))
  end)
end)

describe("detection", function()
  it("is cached", function()
    local calls = backend.register("mine", { priority = 200 })
    assert.same({ "mine", "mine", "mine" }, { chosen(), chosen(), chosen() })
    assert.equal(1, #calls.available)
  end)

  it("is cached when it fails too", function()
    local asked = 0
    backend.register("mine", {
      priority = 200,
      available = function()
        asked = asked + 1
        return false, "not here"
      end,
    })
    assert.same({ "bwrap", "bwrap", 1 }, { chosen(), chosen(), asked })
  end)

  it("notices a late registration, and its removal", function()
    assert.equal("bwrap", chosen())
    backend.register("late", { priority = 200 })
    assert.equal("late", chosen())
    sandbox.unregister("late")
    assert.equal("bwrap", chosen())
  end)

  it("is repeated when the backends table changes, and only then", function()
    local calls = backend.register("mine", { priority = 200 })
    local function detections_after(level)
      confined.setup({ backends = { mine = { nested = { level = level } } } })
      chosen()
      return #calls.available
    end
    assert.same({ 1, 1, 2 }, { detections_after(1), detections_after(1), detections_after(2) })
  end)

  for name, body in pairs({ ["cannot start"] = "exit 1", ["runs nothing"] = "exit 0" }) do
    it("does not believe a bwrap that " .. name, function()
      confined.setup({ backend = "bwrap", backends = { bwrap = { path = fs.script(world.root .. "/bwrap", body) } } })
      expect.contains(expect.refusal(sandbox.validate_backend), "bwrap")
      expect.refusal(sandbox.wrap_command, { "true" })
    end)
  end

  it("does not believe a bwrap that confines nothing", function()
    local path = fs.script(world.root .. "/bwrap", 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    confined.setup({ backend = "bwrap", backends = { bwrap = { path = path } } })
    expect.contains(expect.refusal(sandbox.validate_backend), "bwrap")
  end)

  it("names the version needed when bwrap is too old for a flag", function()
    local old = 'for a; do case $a in --perms | --argv0) echo "bwrap: Unknown option $a" >&2; exit 1; esac; done\n'
    local path = fs.script(world.root .. "/bwrap", old .. 'exec bwrap "$@"')
    local hidden = { hidden_paths = { fs.mkdir(world.project .. "/secrets") } }
    confined.setup({ backend = "bwrap", backends = { bwrap = { path = path } }, policy = hidden })
    local result = sandbox.run({ "touch", "ran" }):wait()
    expect.contains(result.error or result.stderr, "bubblewrap 0.8 or later is needed")
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("never runs a bwrap from the project", function()
    fs.script(world.project .. "/bin/bwrap", 'touch "$0.ran"')
    vim.env.PATH = world.project .. "/bin:bin:" .. vim.env.PATH
    assert.is_false(confined.can_write(world.outside .. "/file"))
    assert.is_false(fs.exists(world.project .. "/bin/bwrap.ran"))
  end)
end)

describe("a misbehaving backend is named in an error when", function()
  local function raising(value)
    return function()
      error(value)
    end
  end
  local FAULTS = {
    ["available raises"] = { available = raising("boom") },
    ["available raises a table"] = { available = raising({}) },
    ["available returns text"] = { available = returning("yes") },
    ["available returns nothing"] = { available = returning() },
    ["wrap raises"] = { wrap = raising("boom") },
    ["wrap raises a table"] = { wrap = raising({}) },
    ["wrap returns nothing"] = { wrap = returning() },
    ["wrap returns text"] = { wrap = returning("jail true") },
    ["wrap returns an empty list"] = { wrap = returning({}) },
    ["wrap returns a nested list"] = { wrap = returning({ "jail", { "true" } }) },
    ["wrap returns a number in the list"] = { wrap = returning({ "jail", 1 }) },
    ["wrap returns a list with a hole"] = { wrap = returning({ [1] = "jail", [3] = "true" }) },
    ["wrap returns a NUL byte"] = { wrap = returning({ "jail", "a\0b" }) },
  }

  for name, fault in vim.spairs(FAULTS) do
    it(name, function()
      backend.register("faulty", fault)
      confined.setup({ backend = "faulty" })
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "faulty")
    end)
  end

  it("it is the only one, and auto asks", function()
    sandbox.clear()
    backend.register("faulty", FAULTS["available raises"])
    expect.contains(expect.refusal(sandbox.validate_backend), "faulty", "boom")
  end)
end)
