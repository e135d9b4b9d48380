-- Each plugin is a stand-in that has only the hook which its adapter relies on.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function provide(modules)
  for name, module in pairs(modules) do
    world.replace(package.loaded, name, module)
  end
end

local function adapt(name, opts)
  world.replace(require("flemma.sandbox.adapters"), "active", {})
  require("flemma.sandbox.adapters." .. name).setup(opts)
end

local function fails_loudly(name, words)
  local adapted, problem = pcall(adapt, name)
  assert.is_false(adapted)
  expect.contains(problem, words)
end

--- Calls `start` with a callback, and returns that callback's arguments.
local function await(start)
  local got
  start(function(...)
    got = { ... }
  end)
  return unpack(world.eventually(function()
    return got
  end))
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

describe("the codecompanion.nvim adapter", function()
  local TOOLS = "codecompanion.interactions.chat.tools"
  local builtin, configured, flags, job

  before_each(function()
    flags, configured = {}, { path = "builtin" }
    builtin = { cmds = {}, handlers = {} }
    function builtin.handlers.setup(tool)
      table.insert(tool.cmds, function(_, _, opts)
        opts.output_cb(process.run(process.sh(tool.args.cmd)))
      end)
    end
    provide({
      [TOOLS .. ".builtin.run_command"] = builtin,
      [TOOLS] = {
        resolve = function(tool)
          return tool.path == "builtin" and builtin or tool
        end,
      },
      ["codecompanion.config"] = { interactions = { chat = { tools = { run_command = configured } } } },
    })
  end)

  local function start(command, timeout, output_cb)
    local tool = vim.deepcopy(builtin)
    tool.args, tool.opts = { cmd = command, flag = "testing" }, { timeout = timeout }
    tool.handlers.setup(tool)
    local function register_job(registered)
      job = registered
    end
    tool.cmds[1](
      { chat = { tool_registry = { flags = flags } } },
      {},
      { output_cb = output_cb, register_job = register_job }
    )
  end

  local function run(command, timeout)
    return await(function(done)
      start(command, timeout, done)
    end)
  end

  it("confines run_command, and tells the model why a write failed", function()
    local result = confines("codecompanion", run)
    assert.same({ "error", false }, { result.status, flags.testing })
    expect.contains(table.concat(result.data, "\n"), "rw_paths")
    assert.same({ status = "success", data = { "a", "b" } }, run("echo a; echo b >&2"))
    assert.is_true(flags.testing)
  end)

  it("keeps the timeout, and cancelling", function()
    adapt("codecompanion")
    expect.contains(table.concat(run("sleep 100", 50).data), "ran out of time")
    local result = await(function(done)
      start("sleep 100", nil, done)
      job:kill("sigterm")
    end)
    assert.equal("error", result.status)
  end)

  it("runs nothing when there is no backend", function()
    adapt("codecompanion")
    require("flemma.sandbox.api").clear()
    expect.contains(table.concat(run(escape()).data), "did not start")
    assert.is_false(fs.exists(world.project .. "/inside"))
  end)

  it("fails loudly when the tool has changed, or another is configured", function()
    configured.path = "mine"
    fails_loudly("codecompanion", "NOT confined")
    configured.path, builtin.handlers = "builtin", nil
    fails_loudly("codecompanion", "NOT confined")
  end)

  it("has the health check say what is still unconfined", function()
    adapt("codecompanion")
    vim.cmd("silent checkhealth flemma")
    world.eventually(function()
      return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true)):find("ACP and CLI agents")
    end)
  end)
end)

describe("the avante.nvim adapter", function()
  local utils, bash

  before_each(function()
    utils, bash = {}, {}
    function utils.shell_run_async(command, _, done, cwd)
      done("", process.run(process.sh(command), { cwd = cwd }).code)
    end
    function bash.func(input, opts)
      utils.shell_run_async(input.command, "bash -c", opts.on_complete, input.path, 120000)
    end
    provide({ ["avante.utils"] = utils, ["avante.llm_tools.bash"] = bash })
  end)

  local function run(command, path)
    return await(function(done)
      bash.func({ command = command, path = path or world.project }, { on_complete = done })
    end)
  end

  it("confines the bash tool, in the directory that it names", function()
    local output, code = confines("avante", run)
    assert.equal(1, code)
    expect.contains(output, "Read-only file system")
    assert.same({ world.outside, 0 }, { run("pwd", world.outside) })
  end)

  it("fails loudly when the tool no longer goes through the helper", function()
    function bash.func(input)
      vim.fn.jobstart(input.command)
    end
    fails_loudly("avante", "NOT confined")
  end)
end)

describe("the sidekick.nvim adapter", function()
  local config, commands

  before_each(function()
    local script = 'eval "$1"'
    commands = { claude = { "claude" }, copilot = { "copilot" }, absent = { "absent-program" } }
    commands.mine = { fs.script(world.outside .. "/own/pi", script) }
    agent.install("claude", script)
    agent.install("copilot", script)
    config = {}
    function config.get_tool(name)
      return { cmd = vim.deepcopy(commands[name]) }
    end
    function config.tools()
      return vim.tbl_map(config.get_tool, vim.tbl_keys(commands))
    end
    provide({ ["sidekick.config"] = config })
  end)

  local function runner(name)
    return function(command)
      commands[name][2] = command
      return process.run(config.get_tool(name).cmd)
    end
  end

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
      return commands
    end
    fails_loudly("sidekick", "NOT confined")
  end)
end)

describe("the claudecode.nvim adapter", function()
  local terminal, server

  before_each(function()
    agent.install("claude", 'eval "$1"')
    terminal, server = { defaults = {} }, { state = {} }
    function terminal.setup(_, command, env)
      terminal.defaults.terminal_cmd, terminal.defaults.env = command, env
    end
    provide({
      ["claudecode.terminal"] = terminal,
      ["claudecode.server.init"] = server,
      ["claudecode.lockfile"] = { lock_dir = world.home .. "/.claude/ide" },
      ["claudecode.utils"] = {
        parse_command = function(text)
          return vim.split(text, " ")
        end,
      },
    })
  end)

  local function run(command)
    return process.run(process.sh((terminal.defaults.terminal_cmd or "claude") .. ' "$1"', command))
  end

  it("confines Claude Code", function()
    confines("claudecode", run, PROXIED)
  end)

  it("confines the user's own terminal_cmd, even one set later", function()
    adapt("claudecode", PROXIED)
    terminal.setup(nil, fs.script(world.outside .. "/it's/own", 'echo "$1 $CLAUDE_CONFIG_DIR"') .. " --flag", {})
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
