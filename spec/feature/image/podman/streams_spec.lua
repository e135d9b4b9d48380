local api = require("flemma.sandbox.api")
local chat = require("spec.support.chat")
local container = require("spec.support.container")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local history = require("spec.support.history")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local pty = require("spec.support.terminal")
local world = require("spec.support.world")

teardown(podman.finish)

local function await_no_container()
  world.eventually(function()
    return #podman.containers() == 0
  end)
end

--- Starts a script that runs until it is stopped.
local function start(script)
  local handle = process.start(container.argv(script .. "; echo >ready; while :; do sleep 0.05; done"))
  world.eventually(function()
    return fs.exists("ready")
  end, 60)
  return handle
end

describe("a command in a container", function()
  before_each(function()
    container.configure(container.UNLIMITED)
  end)

  it("gets its input whole, and has its output and errors kept apart or in order", function()
    -- Ctrl-P Ctrl-Q is what would detach podman.
    local data = fs.write(world.outside .. "/data", ("\16\17\0\r\n\255" .. ("x"):rep(1000)):rep(3000))
    local through = '"$1" run -- sh -c "echo errors >&2; cat" <"$2" | cmp - "$2"'
    local result = process.run(process.sh(through, process.PROGRAM, data))
    assert.same({ 0, "errors\n" }, { result.code, result.stderr })
    local merged = '"$1" run -- sh -c "for i in 1 2 3; do echo o; echo e >&2; done" 2>&1'
    assert.equal("o\ne\no\ne\no\ne", process.output(process.sh(merged, process.PROGRAM)))
  end)

  it("can be undone, and cannot read the history's store", function()
    fs.write("a", "mine")
    assert.equal(0, process.run(container.argv("rm a")).code)
    assert.same({ "deleted a" }, history.summaries())
    history.undo()
    assert.equal("mine", fs.read("a"))
    local script = ("cat %q/format"):format(history.store())
    assert.equal("1 1", process.output(process.sh(script)))
    local result = process.run(container.argv(script))
    assert.same({ 1, "" }, { result.code, result.stdout })
  end)

  it("ends when its reader does, and need not read its input", function()
    local script = 'yes | { "$1" run -- yes; echo "$?" >status; } | head -n 1'
    assert.equal("y", process.output(process.sh(script, process.PROGRAM)))
    assert.equal("141\n", fs.read("status"))
  end)

  it("is cancelled although its input is backed up", function()
    local inner = 'trap "echo >trapped; exit" TERM; echo >ready; while :; do sleep 0.05; done'
    local handle = process.start(process.sh('exec "$1" run -- sh -c "$2" </dev/zero', process.PROGRAM, inner))
    world.eventually(function()
      return fs.exists("ready")
    end, 60)
    assert.equal(1, #podman.containers())
    handle.kill("sigterm")
    handle.wait()
    assert.same({ true, {} }, { fs.exists("trapped"), podman.containers() })
  end)

  it("leaves no container when the relay is killed, or when it stops or kills its own monitor", function()
    local handle = start(":")
    local relay = vim.iter(vim.api.nvim_get_proc_children(handle.pid)):find(function(pid)
      return (fs.read("/proc/" .. pid .. "/cmdline") or ""):find("--mux-outer", 1, true)
    end)
    assert.is_true(process.signal(relay, "sigkill"))
    handle.wait()
    await_no_container()
    fs.remove("ready")
    handle = start('kill -STOP "$PPID"')
    handle.kill("sigterm")
    handle.wait()
    await_no_container()
    assert.equal(137, container.run('kill -KILL "$PPID"; sleep 600').code)
    assert.same({}, podman.containers())
  end)

  it("leaves no container when it has stopped its monitor and the supervisor is killed", function()
    local handle = start('kill -STOP "$PPID"')
    handle.kill("sigkill")
    await_no_container()
  end)

  it("cannot reach the link to the host", function()
    assert.same({ "own" }, container.succeeding({ own = "ls /proc/self/fd/1", link = "echo x >/proc/1/fd/1" }))
  end)

  it("has a secret in no argv, and in nothing that podman keeps", function()
    local secret = "decoy-" .. vim.uv.hrtime()
    vim.env.PASSED_TOKEN, vim.env.OTHER_TOKEN = secret, "other"
    container.configure(
      container.UNLIMITED,
      { policy = { env = { allow = { "PASSED_TOKEN" }, set = { SET = secret } } } }
    )
    local handle = start('echo "$PASSED_TOKEN $SET $OTHER_TOKEN." >seen')
    assert.equal(("%s %s .\n"):format(secret, secret), fs.read("seen"))
    assert.same({}, process.matching(secret))
    assert.is_nil(podman.output("inspect", podman.containers()[1]):find(secret, 1, true))
    handle.kill("sigterm")
    handle.wait()
  end)

  it("gets a shell on a terminal that follows the user's size", function()
    local terminal = pty.start({ process.PROGRAM, "shell" }, { SHELL = "/no/such/shell" })
    terminal.expect("$ ")
    terminal.type("stty size\n", "24 80")
    vim.fn.jobresize(terminal.job, 55, 33)
    terminal.type('until [ "$(stty size)" != "24 80" ]; do sleep 0.02; done; stty size\n', "33 55")
    assert.equal(7, terminal.exit("exit 7\n"))
  end)

  it("stops at Ctrl-Z, and goes on at fg", function()
    local terminal = pty.start({ "bash", "--norc", "--noediting" }, { PS1 = "outer> " })
    terminal.type(process.PROGRAM .. " run -- sh -c 'echo up$#; exec tr a-z A-Z'\n", "up0")
    terminal.type("line\n", "LINE")
    terminal.type("\26", "Stopped")
    terminal.type("fg\nmore\n", "MORE")
    terminal.type("\3", "outer> ")
  end)

  it("runs through a remote podman, as it would on macOS", function()
    local socket = world.runtime .. "/podman"
    process.start({ "podman", "system", "service", "--time=0", "unix://" .. socket })
    world.eventually(function()
      return fs.exists(socket)
    end)
    local remote = fs.script(world.outside .. "/podman", ('exec podman --url "unix://%s" "$@"'):format(socket))
    container.configure(container.UNLIMITED, { backends = { podman = { path = remote } } })
    local result = process.run(container.argv("cat; git push; exit 7"), { stdin = "typed" })
    assert.same({ 7, "typed" }, { result.code, result.stdout }, result.stderr)
    expect.contains(result.stderr, "blocked: git-remote")
    await_no_container()
  end)

  it("serves a chat, whose shell and file tools agree on paths", function()
    local path = world.project .. "/note"
    require("flemma").setup({ tools = { auto_approve = { "write", "read" } } })
    local results = chat.settle(chat.open({
      { "write", { path = path, content = "from the tool" } },
      chat.bash("cat " .. path .. "; seq 100000"),
    }))
    assert.same({ "success", "success" }, { results[1].status, results[2].status }, vim.inspect(results))
    local saved = results[2].text:match("(/%S+/output/[^%s%]]+)")
    local result = api.run({ "head", "-c", "13", saved }, { bufnr = 0 }):wait(60000)
    assert.equal("from the tool", result.stdout, vim.inspect(result))
    assert.same({ true, false }, { api.is_path_writable(path), api.is_path_writable(world.home .. "/file") })
  end)

  it("names the cure when a chat lies outside the workspace", function()
    local result = chat.run(chat.bash("pwd"), { path = world.outside .. "/talk.chat" })
    expect.contains(result.text, "cannot start in", "tools.bash.cwd")
  end)

  it("is not for untrusted frontmatter to choose, since the network might fall back to an open one", function()
    container.configure({ profile = "default", policy = { net = { mode = "proxied", fallback = "open" } } })
    local bufnr = chat.open(
      { chat.bash("true") },
      { frontmatter = 'flemma.opt.sandbox = { policy = { root = "image" } }' }
    )
    expect.contains(chat.advance(bufnr), "is not trusted", 'sandbox.policy.root: "read" -> "image"')
  end)

  it("is refused in the editor until the image is built", function()
    container.configure({ backends = { podman = { image = "auto" } } })
    local _, problem = api.wrap_command({ "true" })
    expect.contains(problem, "has not been built", ":FlemmaSandbox image")
    local report = vim.json.decode(process.program({ "doctor", "--json" }).stdout)
    expect.contains(vim.inspect(report.findings), "The image has not been built")
    podman.output("tag", podman.BASE, "localhost/flemma-sandbox:older")
    expect.contains(process.program({ "doctor" }).stdout, "localhost/flemma-sandbox:older is stale")
  end)
end)

describe("a job in a container", function()
  it("is listed and stopped, and a later call reads its output but cannot reach its port", function()
    container.configure(container.UNLIMITED)
    local function named(...)
      return process.program({ "run", "--name", "dev", ... })
    end
    local output = vim.trim(named("--detach", "--", "python3", "-u", "-m", "http.server", "8123").stdout)
    local script = 'until grep Serving "$1"; do sleep 0.05; done; : </dev/tcp/127.0.0.1/8123'
    local later = named("--", "bash", "-c", script, "bash", output)
    expect.contains(later.stdout, "Serving HTTP")
    expect.contains(later.stderr, "Connection refused")
    expect.contains(process.program({ "ps" }).stdout, "podman", "job 1", "http.server")
    expect.contains(process.program({ "status" }).stdout, "do not reach its ports", "Jobs of dev")
    assert.equal(0, process.program({ "stop", "dev", "1" }).code)
    await_no_container()
  end)
end)
