-- A sandbox that is in use was launched for an earlier caller, whose surroundings must not become a later one's.
local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function occupy(env)
  assert.equal(0, lasting.run("a", (lasting.lingering()), { "--detach" }, { env = env }).code)
end

local function output(script, env)
  local result = lasting.run("a", script, {}, { env = env })
  return result.stdout, result.stderr
end

describe("a later caller of a sandbox that is in use", function()
  it("has policy.env.set expanded from its own variables", function()
    agent.configure({ policy = { env = { set = { GIVEN = "${SOURCE}" } } } })
    occupy({ SOURCE = "first" })
    assert.equal("second 1\n", output('echo "$GIVEN" $(pgrep -c sleep)', { SOURCE = "second" }))
  end)

  it("has its own variables, as bwrap's extra_args leave them", function()
    local script = 'echo "$OWN,$FIRST,$SET,$UNSET" $(pgrep -c sleep)'
    local first, second = { OWN = "1", FIRST = "1" }, { OWN = "2", SET = "2", UNSET = "2" }
    agent.configure({ backends = { bwrap = { extra_args = { "--setenv", "SET", "x", "--unsetenv", "UNSET" } } } })
    occupy(first)
    assert.equal("2,,x, 1\n", output(script, second))
    process.program({ "stop", "a" })
    agent.configure({ backends = { bwrap = { extra_args = { "--clearenv", "--setenv", "SET", "x" } } } })
    occupy(first)
    assert.equal(",,x, 1\n", output(script, second))
  end)

  it("has its variables as a script in bwrap's place leaves them", function()
    local body = ('exec "%s" --setenv SET x --unsetenv UNSET "$@"'):format(requires("bwrap"))
    agent.configure({ backends = { bwrap = { path = fs.script(world.outside .. "/bwrap", body) } } })
    occupy({})
    assert.equal("x,\n", output('echo "$SET,$UNSET"', { UNSET = "2" }))
  end)

  it("is refused if its variables name a secret that the sandbox shows", function()
    local env = { KUBECONFIG = fs.write(world.outside .. "/cluster", "secret") }
    occupy({})
    local script = ("cat '%s'"):format(env.KUBECONFIG)
    assert.equal("secret", output(script))
    local seen, complaint = output(script, env)
    assert.equal("", seen)
    expect.contains(complaint, "looser policy", env.KUBECONFIG)
  end)

  it("is refused if the same entry of rw_paths leads elsewhere for it", function()
    local first, second = fs.mkdir(world.outside .. "/first"), fs.mkdir(world.outside .. "/second")
    agent.configure({ policy = { rw_paths = { ["$append"] = "$PLACE" } } })
    occupy({ PLACE = first })
    expect.contains(select(2, output(("touch '%s/made'"):format(first), { PLACE = second })), "looser policy", first)
    assert.is_false(fs.exists(first .. "/made"))
    assert.equal("made\n", output('touch "$PLACE/made" && echo made', { PLACE = first }))
  end)

  it("is refused if the same entry of policy.sockets names another socket for it", function()
    local first, second = world.outside .. "/first", world.outside .. "/second"
    world.listen(assert(vim.uv.new_pipe()), first)
    world.listen(assert(vim.uv.new_pipe()), second)
    agent.configure({ policy = { sockets = { "$SERVER" } } })
    occupy({ SERVER = first })
    local script = ("%s -u /dev/null UNIX-CONNECT:%s && echo reached"):format(requires("socat"), first)
    assert.equal("reached\n", output(script, { SERVER = first }))
    expect.contains(select(2, output(script, { SERVER = second })), "looser policy", first)
  end)

  it("joins from a terminal that has another ssh-agent and PATH", function()
    local socket = world.outside .. "/agent"
    world.listen(assert(vim.uv.new_pipe()), socket)
    occupy({})
    assert.equal(
      "1\n",
      output("pgrep -c sleep", { SSH_AUTH_SOCK = socket, PATH = vim.env.PATH .. ":" .. world.outside })
    )
  end)

  it("is denied a program that only its own PATH has, or that was installed since", function()
    local early, late = fs.mkdir(world.outside .. "/early"), fs.mkdir(world.outside .. "/late")
    agent.configure({ policy = { commands = { extra = { "tool deploy" } } } })
    fs.script(early .. "/tool", 'echo "$1"')
    world.put_on_path(late)
    occupy({})
    local script = "tool build; tool deploy; pgrep -c sleep"
    assert.equal("build\n1\n", output(script, { PATH = early .. ":" .. vim.env.PATH }))
    fs.script(late .. "/tool", 'echo "$1"')
    assert.equal("build\n1\n", output(script))
  end)
end)

describe("a name whose holder was killed", function()
  it("does not bring back its grants when another process has the holder's id", function()
    lasting.run("a", "true")
    assert.equal(0, process.program({ "allow", "--name", "a", world.outside }).code)
    local write = ("touch '%s/made' && echo made"):format(world.outside)
    assert.equal("made\n", output(write))
    local holder, other = lasting.list().a.pid, vim.uv.os_getpid()
    assert(process.signal(holder, "sigkill", { "flemma-sandbox" }))
    local link = vim.fn.glob(world.state .. "/flemma-sandbox/sandboxes/*", true, true)[1] .. "/a"
    local files = vim.fn.glob(world.state .. "/flemma-sandbox/conversations/*", true, true)[1]
    assert(vim.uv.fs_rename(files .. "/" .. holder, files .. "/" .. other))
    assert(vim.uv.fs_unlink(link))
    assert(vim.uv.fs_symlink(("1 %d %d"):format(other, other), link))
    assert.equal("", output(write))
  end)
end)
