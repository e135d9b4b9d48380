local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local terminal = require("spec.support.terminal")
local world = require("spec.support.world")

local OFFLINE = { "--set", "policy.network=false" }

local function granting(path)
  return { "--set", "policy.rw_paths=" .. vim.json.encode({ ["$append"] = path }) }
end

local function writes_outside(name, options)
  fs.remove(world.outside .. "/file")
  local result = lasting.run(name, 'echo x >"$OUTSIDE/file"', options, { env = { OUTSIDE = world.outside } })
  return fs.exists(world.outside .. "/file"), result
end

for _, backend in ipairs({ "bwrap", "landlock" }) do
  local with = { "--backend", backend }

  describe("a named sandbox under " .. backend, function()
    it("runs one command after another, each with its own status, variables, directory and umask", function()
      assert.equal(3, lasting.run("a", "echo one >file; exit 3", with, { env = { ONLY_FIRST = "1" } }).code)
      local command = { process.PROGRAM, "run", "--name", "a", "--backend", backend, "--", "sh", "-c" }
      table.insert(command, 'cat ../file; echo "$ONLY_FIRST$SECOND"; pwd; umask')
      local options = { cwd = fs.mkdir(world.project .. "/sub"), env = { SECOND = "2" } }
      local result = process.run(process.sh('umask 027; exec "$@"', unpack(command)), options)
      assert.equal(("one\n2\n%s/sub\n0027\n"):format(world.project), result.stdout)
      local log = vim.json.decode(process.program({ "log", "--json" }).stdout)
      assert.same({ 3, 0 }, { log[1].exit, log[2].exit })
    end)

    it("ends what a call leaves running, and keeps a job, whose output the next call reads", function()
      local job, jobs = lasting.lingering()
      local leftover, leftovers = lasting.lingering()
      local output = lasting.detach("a", "echo out; echo err >&2; exec " .. job, with)
      local result = lasting.run("a", ("(setsid %s &); sleep 0.1; cat '%s'"):format(leftover, output), with)
      assert.equal("out\nerr\n", result.stdout)
      expect.contains(result.stderr, "Background processes were stopped", "--detach")
      assert.same({ 1, 0 }, { jobs(), leftovers() })
      assert.equal(output, lasting.list().a.jobs[1].output)
    end)

    it("stops one job, or all with the sandbox", function()
      local job, jobs = lasting.lingering()
      local first = lasting.detach("a", job, with)
      lasting.detach("a", job, with)
      lasting.comes_to(2, jobs)
      assert.equal(0, process.program({ "stop", "a", "1" }).code)
      assert.equal(1, jobs())
      expect.contains(fs.read(first), "job 1 has ended with status 143", "stopped by the user")
      expect.contains(process.program({ "stop", "a", "1" }).stderr, "no job 1")
      assert.equal(0, process.program({ "stop" }).code)
      assert.same({ 0, {}, false }, { jobs(), lasting.list(), fs.exists(first) })
    end)

    it("leaves nothing running when its holder, or a job's supervisor, is killed", function()
      local job, jobs = lasting.lingering()
      lasting.detach("a", "trap '' TERM; " .. job, with)
      lasting.detach("a", job, with)
      lasting.comes_to(2, jobs)
      local listed = lasting.list().a
      assert(process.signal(listed.jobs[2].pid, "sigkill", { "flemma-sandbox" }))
      lasting.comes_to(1, jobs)
      assert(process.signal(listed.pid, "sigkill", { "flemma-sandbox" }))
      lasting.comes_to(0, jobs)
      assert.equal("again\n", lasting.run("a", "echo again", with).stdout)
    end)

    it("gives each call its own check for what would run later", function()
      for _, script in ipairs({ "true", "echo x >.envrc", "echo x >.mcp.json" }) do
        lasting.run("a", script, with)
      end
      assert.same({ false, false }, { fs.exists(".envrc"), fs.exists(".mcp.json") })
    end)

    it("is never used under a looser policy than the caller's", function()
      local loose = vim.list_extend(granting(world.outside), with)
      assert.is_true((writes_outside("a", loose)))
      assert.is_false((writes_outside("a", with)))
      assert.is_true((writes_outside("a", loose)))
      assert.is_false((writes_outside("a")))

      lasting.detach("a", (lasting.lingering()), loose)
      for _, options in ipairs({ {}, with }) do
        local wrote, result = writes_outside("a", options)
        assert.same({ false, 125 }, { wrote, result.code })
        expect.contains(result.stderr, "looser policy", "adds " .. world.outside, "flemma-sandbox stop a")
      end
      assert.is_true((writes_outside("a", loose)))
    end)

    it("keeps its control socket from every sandbox, even where all sockets are open", function()
      local open = { "--backend", backend, "--set", "policy.sockets=true" }
      lasting.detach("a", (lasting.lingering()), open)
      local script = ([[%s -c "import socket; socket.socket(socket.AF_UNIX).connect('/proc/%d/fd/5')"]]):format(
        requires("python3"),
        lasting.list().a.pid
      )
      assert.equal(0, process.run(process.sh(script)).code)
      for _, name in ipairs({ "a", "b" }) do
        assert.equal(1, lasting.run(name, script, open).code)
        expect.contains(lasting.run(name, process.PROGRAM .. " stop a", open).stderr, "no sandbox named a")
      end
      assert.equal(1, #lasting.list().a.jobs)
      assert.equal("", process.output({ "find", world.state, world.runtime, "-type", "s" }))
    end)
  end)
end

describe("a named sandbox", function()
  it("lets later calls reach a job's port with the network off, and not the host", function()
    local port = assert(vim.uv.new_tcp())
    assert(port:bind("127.0.0.1", 0))
    local number = port:getsockname().port
    port:close()
    local socat = requires("socat")
    lasting.detach("a", ("%s TCP-LISTEN:%d,fork SYSTEM:'echo served'"):format(socat, number), OFFLINE)
    local fetch = ("%s -u TCP:127.0.0.1:%d%%s -"):format(socat, number)
    assert.equal("served\n", lasting.run("a", fetch:format(",retry=200,interval=0.05"), OFFLINE).stdout)
    assert.equal("served\n", lasting.run("a", fetch:format("")).stdout)
    assert.equal("", process.run(process.sh(fetch:format(""))).stdout)
    assert.equal("", lasting.run("b", fetch:format(""), OFFLINE).stdout)
  end)

  for _, abi in ipairs({ 99, 6 }) do
    it(("lets later calls reach a job's Unix socket, up to Landlock ABI %d"):format(abi), function()
      local options, socat = { "--set", "backends.landlock.max_abi=" .. abi }, requires("socat")
      lasting.detach("a", socat .. " UNIX-LISTEN:socket,fork SYSTEM:'echo served'", options)
      local result = lasting.run("a", socat .. " -u UNIX-CONNECT:socket,retry=200,interval=0.05 -", options)
      assert.equal("served\n", result.stdout, result.stderr)
      world.listen(assert(vim.uv.new_pipe()), world.project .. "/hosts")
      expect.contains(lasting.run("a", socat .. " -u /dev/null UNIX:hosts", options).stderr, "Permission denied")
    end)
  end

  it("stays as strict as it was opened for a caller with no options, and refuses other options while in use", function()
    lasting.run("a", "true", { "--profile", "read-only" })
    assert.is_not.equal(0, lasting.run("a", "touch made").code)
    lasting.detach("a", (lasting.lingering()))
    expect.contains(lasting.run("a", "touch made", granting(world.outside)).stderr, "another policy")
    assert.is_false(fs.exists("made"))
  end)

  it("is refused while in use once the config file is stricter", function()
    agent.configure({ policy = { rw_paths = { ["$append"] = world.outside } } })
    assert.is_true((writes_outside("a")))
    lasting.detach("a", (lasting.lingering()))
    agent.configure({ quiet = true })
    local wrote, result = writes_outside("a")
    assert.same({ false, 125 }, { wrote, result.code })
    process.program({ "stop", "a" })
    assert.is_false((writes_outside("a")))
  end)

  it("belongs to one project", function()
    lasting.run("a", "true")
    local result = lasting.run("a", "touch made", {}, { cwd = world.outside })
    expect.contains(result.stderr, "belongs to " .. world.project)
    assert.same({ false, false }, { fs.exists("made"), fs.exists(world.outside .. "/made") })
  end)

  for state, prepare in pairs({
    idle = function() end,
    ["in use"] = function()
      lasting.detach("a", (lasting.lingering()))
    end,
  }) do
    it("protects what an earlier call has made, and what the host has replaced, while " .. state, function()
      prepare()
      lasting.run("a", "git init -q")
      local plant = "echo 2>&- >.git/hooks/pre-commit || exit 9"
      assert.equal(9, lasting.run("a", plant).code)
      fs.remove(".git/hooks")
      fs.mkdir(".git/hooks")
      assert.equal(9, lasting.run("a", plant).code)
    end)
  end

  it("ends only the call whose monitor is killed or stopped", function()
    local job, jobs = lasting.lingering()
    lasting.detach("a", job)
    for _, signal in ipairs({ "KILL", "STOP" }) do
      local leftover, leftovers = lasting.lingering()
      assert.equal(137, lasting.run("a", ("(setsid %s &); kill -%s $PPID; %s"):format(leftover, signal, leftover)).code)
      assert.same({ 1, 0 }, { jobs(), leftovers() })
    end
  end)

  it("goes on after a command has killed everything in it", function()
    lasting.run("a", "kill -KILL -1")
    assert.equal("again\n", lasting.run("a", "echo again").stdout)
  end)

  it("closes itself when idle, and not while a job runs", function()
    local brief = { "--set", "idle_timeout=0.2" }
    lasting.detach("busy", (lasting.lingering()), brief)
    lasting.run("idle", "true", brief)
    world.eventually(function()
      return not lasting.list().idle
    end)
    assert.is_table(lasting.list().busy)
  end)

  it("stops its jobs once its name has been deleted, since nobody else could", function()
    local job, jobs = lasting.lingering()
    lasting.detach("a", job, { "--set", "idle_timeout=0.2" })
    lasting.comes_to(1, jobs)
    fs.remove(world.state .. "/flemma-sandbox/sandboxes")
    lasting.comes_to(0, jobs)
    lasting.comes_to(0, function()
      return #process.matching("\0hold\0" .. world.state)
    end)
  end)

  it("lets a call have as many processes as a single run", function()
    local count = "trap 'echo $n' EXIT; n=0; while [ $n -lt 20 ]; do sleep 9 & n=$((n + 1)); done"
    local limit = { "--set", "policy.limits.processes=8" }
    local single = process.program({ "run", limit[1], limit[2], "--", "sh", "-c", count }).stdout
    assert.is_true(tonumber(single) < 20)
    assert.equal(single, lasting.run("a", count, limit).stdout)
  end)

  it("is opened once by callers that come together", function()
    local callers, argv = {}, { process.PROGRAM, "run", "--name", "a", "--detach", "--", "sleep", "60" }
    for i = 1, 6 do
      callers[i] = process.start(argv)
    end
    for _, caller in ipairs(callers) do
      local result = caller.wait()
      assert.equal(0, result.code, result.stderr)
    end
    assert.equal(6, #lasting.list().a.jobs)
  end)

  it("checks what a running job leaves in a directory that it was granted later", function()
    local granted = world.outside .. "/granted"
    process.output({ "git", "init", "--quiet", "--template=", granted })
    local plant = 'cd \'%s/.git\'; until mkdir "$PWD/hooks" 2>&-; do sleep 0.02; done; echo x >"$PWD/hooks/pre-commit"'
    local output = lasting.detach("a", plant:format(granted))
    assert.equal(0, process.program({ "allow", granted }).code)
    world.eventually(function()
      return fs.read(output):find("has ended", 1, true)
    end)
    assert.is_false(fs.exists(granted .. "/.git/hooks/pre-commit"))
    world.eventually(function()
      return fs.read(output):find("pre-commit was created", 1, true)
    end)
  end)

  it("answers nobody who lacks its key", function()
    lasting.run("a", "true")
    local script = [[
import socket, struct, sys
holder = socket.socket(socket.AF_UNIX)
holder.connect("/proc/%s/fd/5" % sys.argv[1])
holder.sendall(struct.pack("IIiI", 64, 0, 1, 2) + b"a\0" + struct.pack("IIiI", 67, 0, 0, 0))
try: print(holder.recv(16))
except ConnectionResetError: print(b"")]]
    assert.equal("b''", process.output({ requires("python3"), "-c", script, tostring(lasting.list().a.pid) }))
    assert.is_table(lasting.list().a)
  end)

  it("gives a shell a terminal that has a name there", function()
    local shell = terminal.start({ process.PROGRAM, "shell", "--name", "a" }, { SHELL = "/bin/sh", PS1 = "ready> " })
    shell.expect("name a")
    shell.type("tty\n", "/dev/pts/0")
    assert.equal(4, shell.exit("exit 4\n"))
  end)

  it("refuses a bad name, and a job with none", function()
    for _, name in ipairs({ "../a", ".a", "a b", ("a"):rep(65) }) do
      local result = lasting.run(name, "touch made")
      assert.equal(2, result.code)
      expect.contains(result.stderr, "cannot name a sandbox")
    end
    expect.contains(process.program({ "run", "--detach", "--", "touch", "made" }).stderr, "--detach needs --name")
    assert.equal(2, lasting.run("a", "touch made", { "--detach", "--profile", "nonesuch" }).code)
    assert.is_false(fs.exists("made"))
  end)
end)

describe("an agent's sandbox", function()
  local function start(body)
    agent.install("codex", body)
    return process.start({ process.PROGRAM, "agent", "codex", "--set", "policy.net.mode=proxied" })
  end

  it("has a name of its own, under which a second terminal looks in, and ends with the agent", function()
    local job, jobs = lasting.lingering()
    local first = start('echo mine >"$HOME/scratch"; exec ' .. job)
    lasting.comes_to(1, jobs)
    start(job)
    lasting.comes_to(2, jobs)
    assert.same({ "codex", "codex" }, { lasting.list().codex.agent, lasting.list()["codex-2"].agent })
    assert.equal("mine\n", lasting.run("codex", 'cat "$HOME/scratch"').stdout)
    expect.contains(lasting.run("codex", "true", granting(world.outside)).stderr, "belongs to an agent")
    lasting.detach("codex", job)
    lasting.comes_to(3, jobs)
    expect.contains(process.program({ "stop" }).stderr, "stopped only by name")
    first.kill("sigkill")
    lasting.comes_to(1, jobs)
    world.eventually(function()
      return not lasting.list().codex
    end)
  end)
end)
