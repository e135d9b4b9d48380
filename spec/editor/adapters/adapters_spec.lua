-- The adapters that start a terminal agent, and what all adapters share.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local plugins = require("spec.support.plugins")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

--- Puts a plugin on 'runtimepath' until the spec ends.
local function install(name)
  world.replace(vim.o, "runtimepath", vim.o.runtimepath .. "," .. plugins.paths(name .. ".nvim")[1])
  world.defer(function()
    for module in pairs(package.loaded) do
      if vim.startswith(module, name) then
        package.loaded[module] = nil
      end
    end
  end)
end

local function adapt(name, opts)
  world.replace(require("flemma.sandbox.adapters"), "active", {})
  world.replace(require("flemma.sandbox.adapters"), "broken", {})
  require("flemma.sandbox.adapters." .. name).setup(opts)
end

local function fails_loudly(name, words)
  local adapted, problem = pcall(adapt, name)
  assert.is_false(adapted)
  expect.contains(problem, words)
end

local function escape()
  return ("echo in > inside; echo out > %s/escaped"):format(world.outside)
end

--- `run` makes the plugin run a shell command.
local function confines(name, run, opts)
  run(escape())
  assert(os.remove(world.outside .. "/escaped"))
  assert(os.remove(world.project .. "/inside"))
  adapt(name, opts)
  local results = { run(escape()) }
  assert.equal("in\n", fs.read(world.project .. "/inside"))
  assert.is_false(fs.exists(world.outside .. "/escaped"))
  return unpack(results)
end

local PROXIED = { flags = { "--set", "policy.net.mode=proxied" } }

describe("an adapter", function()
  for _, name in ipairs({ "avante", "claudecode", "codecompanion", "sidekick" }) do
    it("for " .. name .. " says so when the plugin is not there", function()
      fails_loudly(name, "not on 'runtimepath'")
    end)
  end
end)

describe("the sidekick.nvim adapter", function()
  local config

  before_each(function()
    local script = 'eval "$1"'
    install("sidekick")
    config = require("sidekick.config")
    config.cli.tools.absent = { cmd = { "absent-program" } }
    config.cli.tools.mine = { cmd = { fs.script(world.outside .. "/own/pi", script) } }
    agent.install("claude", script)
    agent.install("copilot", script)
  end)

  local function runner(name)
    return function(command)
      local own = config.cli.tools[name].cmd or { name }
      config.cli.tools[name] = { cmd = { own[1], command } }
      return process.run(config.get_tool(name).cmd)
    end
  end

  --- Starts Claude in a tmux of the spec's own, after `words`, attaches to it, and returns what the user is told.
  local function attach_to(words)
    requires("tmux")
    vim.env.TMUX, vim.env.TMUX_TMPDIR = nil, world.runtime
    local argv = vim.iter({ words, "touch started; sleep 60" }):flatten():totable()
    process.output(vim.list_extend({ "tmux", "-f", "/dev/null", "new-session", "-d" }, argv))
    world.defer(function()
      process.run({ "tmux", "kill-server" })
    end)
    world.eventually(function()
      return fs.exists("started")
    end)
    adapt("sidekick", PROXIED)
    local sessions = require("sidekick.cli.session")
    sessions.attach(sessions.sessions()[1])
    return world.notifications[1] and world.notifications[1].message
  end

  it("says so when it attaches to an agent that runs outside", function()
    expect.contains(attach_to({ "claude" }), "claude that runs outside the sandbox, in tmux")
  end)

  it("says so when our program has started that agent with the sandbox off", function()
    local said = attach_to({ process.PROGRAM, "agent", "claude", "--set", "enabled=false", "--" })
    expect.contains(said, "outside the sandbox, in tmux")
  end)

  it("attaches to a confined agent without a word", function()
    assert.is_nil(attach_to({ process.PROGRAM, "agent", "claude", "--set", "policy.net.mode=proxied", "--" }))
  end)

  it("confines a tool, with its arguments and without $NVIM", function()
    confines("sidekick", runner("claude"), PROXIED)
    adapt("sidekick", PROXIED)
    assert.equal(agent.state("claude") .. "\n", runner("claude")('echo "$NVIM$CLAUDE_CONFIG_DIR"').stdout)
  end)

  it("confines a tool that is given by its path", function()
    confines("sidekick", runner("mine"), PROXIED)
  end)

  it("follows the working directory", function()
    adapt("sidekick", PROXIED)
    vim.api.nvim_set_current_dir(fs.mkdir(world.root .. "/second"))
    runner("claude")("touch made")
    assert.is_true(fs.exists(world.root .. "/second/made"))
  end)

  it("refuses a program that is no known agent, unless it is excepted", function()
    adapt("sidekick")
    expect.contains(runner("copilot")("echo ran").stderr, "sandbox.agents")
    assert.same({ "absent-program" }, config.get_tool("absent").cmd)
    adapt("sidekick", { except = { "copilot" } })
    assert.equal("ran\n", runner("copilot")("echo ran").stdout)
  end)

  it("fails loudly when tools are found some other way", function()
    function config.tools()
      return { claude = {} }
    end
    fails_loudly("sidekick", "NOT confined")
  end)
end)

describe("the claudecode.nvim adapter", function()
  local terminal, server

  before_each(function()
    agent.install("claude", 'eval "$1"')
    install("claudecode")
    terminal, server = require("claudecode.terminal"), require("claudecode.server.init")
  end)

  local function run(command)
    return process.run(process.sh((terminal.defaults.terminal_cmd or "claude") .. ' "$1"', command))
  end

  it("confines Claude Code", function()
    confines("claudecode", run, PROXIED)
  end)

  it("confines the user's own terminal_cmd, even one set later", function()
    adapt("claudecode", PROXIED)
    local own = fs.script(world.outside .. "/it's/own", 'echo "$1 $CLAUDE_CONFIG_DIR"')
    terminal.setup(nil, ('"%s" --flag'):format(own), {})
    assert.equal("--flag " .. agent.state("claude") .. "\n", run("").stdout)
  end)

  it("lets Claude reach the plugin's server with its token, unless told not to", function()
    local listener = vim.uv.new_tcp()
    world.defer(function()
      listener:close()
    end)
    listener:bind("127.0.0.1", 0)
    listener:listen(4, function()
      local client = vim.uv.new_tcp()
      listener:accept(client)
      client:write(" served", function()
        client:close()
      end)
    end)
    local port = listener:getsockname().port
    server.state.port = port
    fs.write(("%s/.claude/ide/%d.lock"):format(world.home, port), '{"pid": 4242, "authToken": "t"}')
    local call = ([[cat "$CLAUDE_CONFIG_DIR/ide/%d.lock"; bash -c 'cat < /dev/tcp/127.0.0.1/%d']]):format(port, port)
    adapt("claudecode", vim.tbl_extend("error", PROXIED, { ide = false }))
    assert.equal("", run(call).stdout)
    adapt("claudecode", PROXIED)
    assert.equal('{"authToken":"t"} served', run(call).stdout)
  end)

  it("fails loudly when the command is kept elsewhere", function()
    function terminal.setup() end
    fails_loudly("claudecode", "NOT confined")
  end)
end)
