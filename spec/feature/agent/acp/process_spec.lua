-- `flemma-sandbox acp` as a process: its settings, its streams, signals and its exit.

local acp = require("spec.support.acp")
local agent = require("spec.support.agent")
local audit = require("spec.support.audit")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local terminal = require("spec.support.terminal")
local world = require("spec.support.world")

local function chunk(text)
  return acp.lines({ acp.update({ sessionUpdate = "agent_message_chunk", content = { type = "text", text = text } }) })
end

local HELLO, LARGE = chunk("Hello"), chunk(("x"):rep(4 * 1024 * 1024))
local CANCEL = acp.lines({ acp.call("session/cancel", { sessionId = "s" }) })

--- The script finds HELLO in the file hello.
local function argv(script, options)
  fs.write(world.project .. "/hello", HELLO)
  return acp.argv(process.sh(script, world.root), options)
end

local function appears(name)
  world.eventually(function()
    return fs.exists(world.project .. "/" .. name)
  end)
end

local function leaves_no_process()
  world.eventually(function()
    return #process.matching(world.root) == 0
  end)
end

--- Starts the wrapper with a stdout that nobody reads but `read(size)`.
local function start_unread(script)
  process.output({ "mkfifo", world.outside .. "/pipe" })
  local held = assert(vim.uv.fs_open(world.outside .. "/pipe", "r+", 0))
  local command = process.sh('pipe=$1; shift; exec "$@" >"$pipe"', world.outside .. "/pipe", unpack(argv(script)))
  local wrapper = process.start(command, { stdin = true })
  world.defer(function()
    vim.uv.fs_close(held)
  end)
  function wrapper.read(size)
    return process.run({ "head", "-c", tostring(size), world.outside .. "/pipe" }).stdout
  end
  return wrapper
end

describe("acp", function()
  it("confines the agent, and logs and checks the run like any other", function()
    git.init(world.project)
    local result = process.run(argv('echo > "$1/outside/file"; echo > .envrc; cat hello; exit 7'))
    assert.same({ 7, HELLO }, { result.code, result.stdout })
    assert.is_false(fs.exists(world.outside .. "/file"))
    expect.contains(result.stderr, "flemma-sandbox: ", world.outside .. "/file", ".envrc")
    expect.contains(vim.json.encode(audit.records("start")), "cat hello; exit 7")
    assert.equal(7, audit.records("exit")[1].exit)
    leaves_no_process()
  end)

  it("admits an agent's key and state for another command than its own", function()
    agent.install("claude-acp", 'echo "$ANTHROPIC_API_KEY $CLAUDE_CONFIG_DIR $* [$GH_TOKEN]" >&2')
    local options = { "--agent", "claude", "--set", "policy.net.mode=proxied" }
    local env = { ANTHROPIC_API_KEY = "dummy", GH_TOKEN = "other" }
    local result = process.run(acp.argv({ "claude-acp", "--flag" }, options), { env = env })
    assert.same({ 0, "" }, { result.code, result.stdout })
    expect.contains(agent.masked(result.stderr), "PLACEHOLDER " .. agent.state("claude") .. " --flag []")

    result = process.run(acp.argv({ "missing-acp" }, options))
    assert.same({ 127, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "missing-acp was not found")
  end)

  it("takes the editor's settings, and needs no variable but PATH", function()
    local script = process.sh('echo "$HOME" > "$1/home"; cat hello', world.outside)
    fs.write(world.project .. "/hello", HELLO)
    local settings = { policy = { rw_paths = { world.outside } } }
    local command =
      assert(require("flemma.sandbox.settings.state").program_argv("acp", { "--", unpack(script) }, nil, settings))
    local env = { PATH = vim.env.PATH, ASAN_OPTIONS = vim.env.ASAN_OPTIONS, LSAN_OPTIONS = vim.env.LSAN_OPTIONS }
    local result = process.run(command, { clear_env = true, env = env })
    assert.same({ 0, HELLO }, { result.code, result.stdout }, result.stderr)
    assert.equal(world.home .. "\n", fs.read(world.outside .. "/home"))
    assert.equal(1, #audit.records("exit"))
  end)

  it("says so, and filters nothing, when the sandbox is off", function()
    local result = process.run(argv("echo text", { "--profile", "off" }))
    assert.equal("text\n", result.stdout)
    expect.contains(result.stderr, "runs unconfined")
  end)

  it("starts nothing if stderr would reach the editor as messages", function()
    local result = process.run(process.sh('"$@" 2>&1', unpack(argv("touch started"))))
    assert.equal(125, result.code)
    expect.contains(result.stdout, "remove 2>&1")
    assert.is_false(fs.exists(world.project .. "/started"))
  end)

  it("starts nothing for an editor that listens on a terminal, which the agent would share", function()
    local editor = terminal.start(argv("touch started"))
    assert.equal(125, vim.fn.jobwait({ editor.job }, 20000)[1])
    editor.expect("stdout is a terminal")
    assert.is_false(fs.exists(world.project .. "/started"))
  end)

  it("passes on the end of the input, and a last line with no newline", function()
    local result = process.run(argv("cat > heard; head -c -1 hello"), { stdin = CANCEL:sub(1, -2) })
    assert.same({ 0, #HELLO }, { result.code, #result.stdout })
    assert.same(vim.json.decode(CANCEL), vim.json.decode(fs.read(world.project .. "/heard")))
  end)

  it("ends with the agent while the editor's end is open", function()
    assert.equal(137, process.start(argv("kill -KILL $$"), { stdin = true }).wait().code)
    leaves_no_process()
  end)

  it("lets the agent notice an editor that has stopped listening", function()
    local command = argv("while cat hello; do :; done; touch noticed")
    assert.equal(HELLO, process.run(process.sh('"$@" | head -n 1', unpack(command))).stdout)
    assert.is_true(fs.exists(world.project .. "/noticed"))
  end)

  for _, signal in ipairs({ "TERM", "INT", "HUP" }) do
    it("passes on SIG" .. signal .. " to its group, and the agent's last words", function()
      local script = ('trap "cat hello; exit 9" %s; touch ready; while :; do sleep 0.1; done'):format(signal)
      local wrapper = process.start({ "setsid", unpack(argv(script)) }, { stdin = true })
      appears("ready")
      assert.equal(0, vim.uv.kill(-wrapper.pid, "sig" .. signal:lower()))
      local result = wrapper.wait()
      assert.same({ 9, HELLO }, { result.code, result.stdout })
    end)
  end

  it("leaves nothing behind when it is killed", function()
    local wrapper = process.start(argv("touch ready; sleep 600"), { stdin = true })
    appears("ready")
    wrapper.kill("sigkill")
    assert.equal(137, wrapper.wait().code)
    leaves_no_process()
  end)

  it("carries the agent's messages while the agent does not read", function()
    local script =
      "until [ -e go ]; do sleep 0.05; done; echo bad; cat hello; until [ -e end ]; do sleep 0.05; done; wc -l >&2"
    local wrapper = process.start(argv(script), { stdin = true })
    local prompt = acp.lines({ acp.call("session/prompt", { text = ("x"):rep(100000) }, 1) })
    wrapper.stdin:write(prompt:rep(100))
    vim.wait(300)
    fs.write(world.project .. "/go", "")
    world.eventually(function()
      return wrapper.stdout() == HELLO
    end)
    assert.is_true(wrapper.stdin:get_write_queue_size() > 90 * #prompt)
    fs.write(world.project .. "/end", "")
    wrapper.stdin:shutdown()
    expect.contains(wrapper.wait().stderr, "101\n")
  end)

  it("carries the editor's messages while the editor does not read, and loses nothing at the exit", function()
    fs.write(world.project .. "/large", LARGE)
    local wrapper = start_unread("cat large; head -n 1 > heard; touch done")
    assert.equal("{", wrapper.read(1)) -- so the rest is queued, ahead of the error for "bad"
    wrapper.stdin:write(acp.lines({ "bad" }) .. CANCEL)
    appears("done")
    assert.same(vim.json.decode(CANCEL), vim.json.decode(fs.read(world.project .. "/heard")))
    world.eventually(function()
      return not process.signal(wrapper.pid, 0)
    end)
    assert.is_true(wrapper.read(#LARGE - 1) == LARGE:sub(2))
    assert.equal(0, wrapper.wait().code)
  end)
end)
