local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function env(settings)
  return { policy = { env = settings } }
end

--- Made at run time, so that no file or command line holds it by accident.
local function secret()
  return ("s3cret%d"):format(vim.uv.hrtime())
end

describe("env", function()
  it("blocks by name and glob, minds case unless told, and keeps what is allowed", function()
    for _, name in ipairs({ "T_NAME", "T_NAMES", "T_A_KEY", "T_a_key", "T_Mixed_1", "T_B_KEY" }) do
      vim.env[name] = "x"
    end
    local script = "env | grep ^T_ | cut -d= -f1 | LC_ALL=C sort | xargs"
    assert.equal("T_A_KEY T_B_KEY T_Mixed_1 T_NAME T_NAMES T_a_key", policy.output({}, script))
    local settings = env({ block = { "T_NAME", "T_*_KEY", "t_mixed_*/i" }, allow = { "T_B_*" } })
    assert.equal("T_B_KEY T_NAMES T_a_key", policy.output(settings, script))
    assert.equal("T_B_KEY T_NAMES T_a_key", confined.output(script))
  end)

  it("leaves a removed value nowhere in /proc", function()
    vim.env.APP_PIN = secret()
    local function found(settings)
      local everything = policy.output(settings, "cat /proc/*/environ /proc/*/cmdline /proc/*/task/*/environ; true")
      return everything:find(vim.env.APP_PIN, 1, true) ~= nil
    end
    assert.same({ true, false }, { found({}), found(env({ block = { "APP_PIN" } })) })
  end)

  it("sets variables, expanded", function()
    local settings = env({ set = { PATH = "~/bin:$PATH", DATA = "${UNSET:-none} $$5", EMPTY = "${UNSET:-}" } })
    local printed = policy.output(settings, 'echo "$PATH|$DATA|${EMPTY-unset}"')
    assert.equal(("%s/bin:%s|none $5|"):format(world.home, vim.env.PATH), printed)
  end)

  it("refuses to set a variable from one that is unset", function()
    confined.setup(env({ set = { DATA = "$UNSET/data" } }))
    expect.contains(sandbox.run({ "true" }):wait(20000).error, "cannot expand DATA")
  end)

  it("puts no value in any argv, status or the log", function()
    local set, removed = secret(), secret()
    vim.env.APP_PIN = removed
    confined.setup(env({ set = { KEY = set }, block = { "APP_PIN" } }))
    local running = process.start(confined.wrap(process.sh("printenv KEY; until [ -e go ]; do sleep 0.02; done")))
    world.eventually(function()
      return running.stdout() == set .. "\n"
    end)
    assert.same({ {}, {} }, { process.matching(set), process.matching(removed) })
    fs.write("go")
    running.wait()
    assert.is_nil((vim.inspect(sandbox.status()) .. process.program({ "log", "--json" }).stdout):find("s3cret"))
  end)
end)

describe("the line that run prints", function()
  local function on_terminal(...)
    local output = ""
    local job = vim.fn.jobstart({ process.PROGRAM, ... }, {
      pty = true,
      env = { T_ONE = "s3cret", T_TWO = "s3cret", SHELL = "/bin/true" },
      on_stdout = function(_, lines)
        output = output .. table.concat(lines, "\n")
      end,
    })
    assert.same({ 0 }, vim.fn.jobwait({ job }, 20000))
    return vim.trim(output)
  end

  before_each(function()
    policy.file(env({ block = { "T_*" } }))
  end)

  it("names the backend, project and home mode, and counts the variables removed", function()
    local line = ("flemma-sandbox: backend bwrap, project %s, home read, 2 variables removed"):format(world.project)
    assert.same({ line, line }, { on_terminal("run", "--", "true"), on_terminal("shell") })
  end)

  it("is left out when quiet, or off a terminal", function()
    assert.equal("", on_terminal("run", "--quiet", "--", "true"))
    assert.equal("", on_terminal("run", "--set", "quiet=true", "--", "true"))
    assert.equal("", process.program({ "run", "--", "true" }).stderr)
  end)
end)

describe("modules", function()
  local function module(name, text)
    return fs.write(("%s/modules/%s.lua"):format(world.outside, name), text)
  end

  before_each(function()
    requires("/usr/share/lmod/lmod/libexec/lmod")
    vim.env.MODULEPATH = world.outside .. "/modules"
  end)

  it("give commands their environment, which env.block still filters", function()
    fs.script(world.outside .. "/bin/tool", 'echo "$TOOL_HOME,$TOOL_TOKEN,$PWD"')
    module(
      "tool/1.0",
      ('prepend_path("PATH", %q) setenv("TOOL_HOME", "a b") setenv("TOOL_TOKEN", "x")'):format(world.outside .. "/bin")
    )
    assert.equal(127, policy.run({}, "tool").code)
    assert.equal("a b,," .. world.project, policy.output({ modules = { "tool/1.0" }, profile = "read-only" }, "tool"))
  end)

  it("are loaded before the backend is looked for", function()
    local bwrap = fs.write(world.outside .. "/bin/site-bwrap", fs.read(requires("bwrap")), "755")
    module("bubblewrap/9", ('prepend_path("PATH", %q)'):format(world.outside .. "/bin"))
    policy.file({ backend = "bwrap", backends = { bwrap = { path = "site-bwrap" } } })
    assert.equal(125, process.program({ "run", "--", "true" }).code)
    assert.equal(0, process.program({ "run", "--set", 'modules=["bubblewrap"]', "--", "true" }).code)
    confined.setup({ modules = { "bubblewrap" } })
    assert.equal(bwrap, sandbox.status().program)
  end)

  it("cannot be rewritten from inside, since they run outside", function()
    local file = module("tool/1.0", "")
    local writable = { rw_paths = { world.outside } }
    policy.stops({ modules = { "tool" }, policy = writable }, "echo >>" .. file, { policy = writable })
  end)

  it("refuse the launch when one is unknown, and take its name as text", function()
    module("tool/1.0", "")
    confined.setup({ modules = { "nothing$(touch " .. world.project .. "/ran)" } })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "Lmod could not load nothing")
    assert.is_false(fs.exists("ran"))
  end)
end)
