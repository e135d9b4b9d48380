local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function command_line(options, argv)
  return vim.iter({ { process.PROGRAM, "run" }, options, { "--" }, argv }):flatten():totable()
end

local function run(options, argv, opts)
  return process.run(command_line(options, argv), opts)
end

local function can_write(options, path)
  local result = run(options, process.sh('echo started; touch "$1"', path))
  assert.equal("started\n", result.stdout, result.stderr)
  return fs.exists(path)
end

confined.describe("flemma-sandbox run", function()
  it("confines writes to the current directory", function()
    assert.is_true(can_write({}, world.project .. "/file"))
    assert.is_false(can_write({}, world.outside .. "/file"))
  end)

  it("passes on arguments, environment, input and both outputs, and adds nothing", function()
    local argv = process.sh('printf "%s|" "$@" "$GREETING"; cat; echo warning >&2', "a b", "", "--help")
    local result = run({}, argv, { env = { GREETING = "hello" }, stdin = "in\0put" })
    assert.same({ code = 0, stdout = "a b||--help|hello|in\0put", stderr = "warning\n" }, result)
  end)

  it("exits 125 when bwrap cannot set the sandbox up", function()
    local set = 'backends.bwrap.extra_args=["--bind","/no/such/source","/tmp"]'
    local result = run({ "--backend", "bwrap", "--set", set }, { "touch", "ran" })
    assert.equal(125, result.code)
    expect.contains(result.stderr, "/no/such/source")
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)
end)

describe("flemma-sandbox run", function()
  it("takes the project from --project-dir", function()
    assert.is_true(can_write({ "--project-dir", world.outside }, world.outside .. "/file"))
    assert.is_false(can_write({ "--project-dir", world.outside }, world.project .. "/file"))
  end)

  it("takes JSON from --set, the last one winning", function()
    local options = { "--set", "policy.rw_paths=[]", "--set", "policy.rw_paths=" .. vim.json.encode({ world.outside }) }
    assert.is_true(can_write(options, world.outside .. "/file"))
    assert.is_false(can_write(options, world.project .. "/file"))
  end)

  it("reads [] as an empty list", function()
    assert.is_false(can_write({ "--set", "policy.rw_paths=[]" }, world.project .. "/file"))
  end)

  it("takes a bare string from --set", function()
    assert.is_false(can_write({ "--set", "backend=bwrap" }, world.outside .. "/file"))
  end)

  it("can switch the network off", function()
    local argv, host = { "readlink", "/proc/self/ns/net" }, vim.uv.fs_readlink("/proc/self/ns/net")
    assert.equal(host, process.output(command_line({}, argv)))
    assert.are_not.equal(host, process.output(command_line({ "--set", "policy.network=false" }, argv)))
  end)

  it("runs unconfined when the sandbox is switched off", function()
    assert.is_true(can_write({ "--set", "enabled=false" }, world.outside .. "/file"))
  end)

  it("needs nothing from the environment but PATH", function()
    local argv = vim.list_extend({ "env", "-i", "PATH=" .. vim.env.PATH }, command_line({}, { "echo", "hello" }))
    assert.equal("hello", process.output(argv))
  end)

  it("guards a state directory in the project from the first launch, and does not blame the command for it", function()
    local state = world.project .. "/state"
    local argv = process.sh('touch "$1/flemma-sandbox/forged" 2>/dev/null || echo refused', state)
    local result = run({}, argv, { env = { XDG_STATE_HOME = state } })
    assert.equal("refused\n", result.stdout)
    assert.is_nil(result.stderr:find("renamed", 1, true))
    assert.is_false(fs.exists(state .. "/flemma-sandbox/forged"))
  end)

  it("confines #root too", function()
    assert.is_true(can_write({}, world.project .. "/file"))
    assert.is_false(can_write({}, world.outside .. "/file"))
    assert.equal("CapEff:\t0000000000000000\n", run({}, { "grep", "CapEff", "/proc/self/status" }).stdout)
  end)
end)

describe("the exit status", function()
  for _, code in ipairs({ 0, 1, 2, 42, 125, 255 }) do
    it("is the command's own " .. code, function()
      assert.same({ code = code, stdout = "", stderr = "" }, run({}, process.sh("exit " .. code)))
    end)
  end

  it("is 128 + N when signal N ends the command", function()
    assert.equal(143, run({}, process.sh("kill -TERM $$")).code)
    assert.equal(137, run({}, process.sh("kill -KILL $$")).code)
  end)

  it("is 127 for a command that is not found", function()
    local result = run({}, { "no-such-command" })
    assert.equal(127, result.code)
    expect.contains(result.stderr, "no-such-command")
  end)

  it("is 126 for a file that cannot be run", function()
    assert.equal(126, run({}, { fs.write(world.project .. "/data") }).code)
  end)

  it("is 125, and nothing runs, when the backend is missing", function()
    local result = run({ "--backend", "bwrap", "--set", "backends.bwrap.path=/no/such/bwrap" }, { "touch", "ran" })
    assert.equal(125, result.code)
    expect.contains(result.stderr, "bwrap", "not found")
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("is 125, and nothing runs, when the backend is unknown", function()
    local result = run({ "--backend", "absent" }, { "touch", "ran" })
    assert.equal(125, result.code)
    expect.contains(result.stderr, "Unknown sandbox backend: absent")
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("is 125, and nothing runs, when the backend confines nothing", function()
    local path = fs.script(world.root .. "/bwrap", 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    assert.equal(125, run({ "--backend", "bwrap", "--set", "backends.bwrap.path=" .. path }, { "touch", "ran" }).code)
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("is 125 also when such a backend is slow, and its mounts could be changed meanwhile", function()
    local slow = [[while [ "$1" != -- ]; do shift; done; shift; exec strace -o/dev/null -etrace=setsid ]]
      .. [[-einject=setsid:delay_enter=500000 -f "$@"]]
    requires("strace")
    fs.mkdir(world.home .. "/.cache")
    local path = fs.script(world.root .. "/bwrap", slow)
    local result = run({ "--backend", "bwrap", "--set", "backends.bwrap.path=" .. path }, { "echo", "ran" })
    assert.same({ 125, "" }, { result.code, result.stdout })
  end)
end)

describe("a signal to flemma-sandbox run", function()
  local function start(script, ...)
    local running = process.start(command_line({}, process.sh(script, ...)))
    world.eventually(function()
      return running.stdout() == "ready\n"
    end)
    return running
  end

  for name, number in pairs({ HUP = 1, INT = 2, TERM = 15 }) do
    it(name .. " reaches the command's trap", function()
      local running = start('trap "echo caught; exit 9" "$1"; echo ready; while :; do sleep 0.05; done', name)
      running.kill(number)
      local result = running.wait()
      assert.same({ 9, "ready\ncaught\n" }, { result.code, result.stdout })
    end)

    it(name .. " ends a command that has no trap", function()
      local running = start("echo ready; exec sleep 60")
      running.kill(number)
      assert.equal(128 + number, running.wait().code)
    end)
  end

  it("KILL leaves no process behind", function()
    local sleeper = fs.link(requires("sleep"), world.project .. "/sleep")
    local running = start('setsid "$1" 60 & echo ready; wait', sleeper)
    running.kill("sigkill")
    world.eventually(function()
      return #process.matching(sleeper) == 0
    end)
  end)
end)
