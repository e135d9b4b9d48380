local container = require("spec.support.container")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local world = require("spec.support.world")

teardown(podman.finish)

--- The image's sh stands in for every agent.
local AGENTS = { agents = { all = { command = { "sh" } } } }

local function as(name, script, ...)
  return process.program(vim.list_extend({ "agent", name, ... }, { "--", "-c", script }))
end

local function output(...)
  local result = as(...)
  assert.equal(0, result.code, result.stderr)
  return vim.trim(result.stdout)
end

local function volumes()
  return vim.fn.sort(vim.split(podman.output("volume", "ls", "--quiet"), "\n", { trimempty = true }))
end

local HAS_NETWORK = 'test "$(grep -c : /proc/net/dev)" -gt 1'

describe("an agent in a container", function()
  before_each(function()
    container.configure(container.UNLIMITED, AGENTS)
    podman.output("volume", "prune", "--force")
  end)

  it("keeps its home and state in volumes of its own, until it is reset", function()
    local first = as("claude", 'mkdir -p ~/.local/share && echo home >~/kept && echo state >"$CLAUDE_CONFIG_DIR/kept"')
    assert.equal(0, first.code, first.stderr)
    expect.contains(first.stderr, "no key or login")
    assert.same({ "flemma-sandbox-v1-claude-home", "flemma-sandbox-v1-claude-state" }, volumes())
    vim.api.nvim_set_current_dir(fs.mkdir(world.root .. "/another"))
    local second = as("claude", 'cat ~/kept "$CLAUDE_CONFIG_DIR/kept"')
    assert.same({ "home\nstate\n", "" }, { second.stdout, second.stderr })
    assert.equal("", output("pi", "cat ~/kept /flemma-sandbox/state/kept 2>/dev/null; true"))
    assert.same({}, container.succeeding({ shell = "cat ~/kept" }))
    assert.is_false(fs.exists(world.home .. "/kept"))
    assert.equal(0, process.program({ "agent", "claude", "--reset" }).code)
    assert.same({ "flemma-sandbox-v1-pi-home", "flemma-sandbox-v1-pi-state" }, volumes())
  end)

  it("cannot write beside a workspace in its home, where nothing would last", function()
    vim.api.nvim_set_current_dir(fs.mkdir(world.home .. "/code/shop"))
    for _ = 1, 2 do
      assert.equal("made", output("pi", "! mkdir ../scratch && mkdir -p ~/kept && echo made"))
    end
  end)

  it("cannot lead a later workspace elsewhere with a link in its home", function()
    output("pi", "ln -s /flemma-sandbox ~/shop && ln -s /usr ~/other")
    vim.api.nvim_set_current_dir(fs.mkdir(world.home .. "/shop"))
    assert.equal(world.home .. "/shop\n/usr", output("pi", "pwd -P; readlink ~/other"))
  end)

  it("gets its one key, its generated settings and the user's git identity", function()
    vim.env.ANTHROPIC_API_KEY, vim.env.OPENAI_API_KEY = "its-own", "another"
    fs.write(world.home .. "/.gitconfig", "[user]\nname = Spec\nemail = spec@example.invalid\n")
    fs.write(world.home .. "/.claude/CLAUDE.md", "Be brief.\n")
    local seen = output(
      "claude",
      'echo "$ANTHROPIC_API_KEY/$OPENAI_API_KEY."; git init -q; git commit -qm first --allow-empty; git log; '
        .. 'cd "$CLAUDE_CONFIG_DIR"; cat CLAUDE.md settings.json'
    )
    expect.contains(seen, "its-own/.", "Spec <spec@example.invalid>", "Be brief.", "This is a container", "git push")
    output("claude", 'echo Remembered. >>"$CLAUDE_CONFIG_DIR/CLAUDE.md"')
    fs.write(world.home .. "/.claude/CLAUDE.md", "Be kind.\n")
    expect.contains(output("claude", 'cat "$CLAUDE_CONFIG_DIR/CLAUDE.md"'), "Be kind.", "Remembered.")
  end)

  it("has a network, which a shell has not and the user can take away", function()
    assert.equal(0, as("claude", HAS_NETWORK).code)
    assert.same({}, container.succeeding({ network = HAS_NETWORK }))
    container.configure(container.UNLIMITED, AGENTS, { policy = { network = false } })
    local result = as("claude", "echo ran", "--profile", "container")
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "no way to reach its model")
  end)

  it("has a network of its own although containers.conf asks for the host's", function()
    local settings = fs.read(vim.env.CONTAINERS_CONF):gsub("%[containers%]", '%0\nnetns = "host"')
    vim.env.CONTAINERS_CONF = fs.write(world.outside .. "/containers.conf", settings)
    local hosts = vim.uv.fs_readlink("/proc/self/ns/net")
    assert.equal(hosts, podman.output("run", "--rm", podman.BASE, "readlink", "/proc/self/ns/net"))
    assert.not_equal(hosts, output("claude", "readlink /proc/self/ns/net"))
  end)

  it("is told that the host's loopback is not its own", function()
    vim.env.ANTHROPIC_BASE_URL = "http://127.0.0.1:9"
    expect.contains(as("claude", "true").stderr, "a container has a loopback of its own")
  end)

  it("has one temporary directory for programs only if it needs that", function()
    local script = 'cp /bin/true "$TMPDIR/it" && "$TMPDIR/it"'
    assert.equal(0, as("opencode", script .. " && cp /bin/true /tmp/it && ! /tmp/it").code)
    assert.equal(126, as("claude", script).code)
  end)

  it("exits 127 when the image does not have it", function()
    container.configure(container.UNLIMITED)
    local result = process.program({ "agent", "claude" })
    assert.equal(127, result.code)
    expect.contains(result.stderr, "claude: command not found")
  end)
end)

describe("on macOS", function()
  --- The host's enter would not run in a container there. Here it does, which spares compiling another.
  local function provide_enter()
    local problem = vim.json.decode(process.program({ "status", "--json", "--profile", "container" }).stdout).error
    local path = assert(problem:match("(/%S+) has not been built"), problem)
    fs.write(path, fs.read(process.PROGRAM .. "-enter"), "755")
  end

  local function configure(settings)
    podman.use()
    settings = vim.tbl_deep_extend("error", { backends = { podman = { image = podman.BASE } } }, AGENTS, settings)
    fs.write(world.config .. "/flemma-sandbox/config.json", vim.json.encode(settings))
  end

  before_each(function()
    configure(container.UNLIMITED)
  end)

  it("an agent's profile is container, and a Linux twin covers .venv", function()
    local script = "cat .venv/python; echo linux >.venv/python"
    fs.write(world.project .. "/.venv/python", "host\n")
    assert.equal("host", output("claude", "cat .venv/python", "--profile", "container"))
    container.pretend_macos()
    provide_enter()
    assert.equal("", output("claude", script))
    assert.equal("linux", output("pi", script))
    assert.equal("host\n", fs.read(".venv/python"))
  end)

  it("a limit that podman has not set refuses the launch", function()
    configure({})
    container.pretend_macos()
    provide_enter()
    local result = as("claude", "cat /sys/fs/cgroup/memory.max")
    if result.code == 0 then -- where cgroups are delegated
      return assert.equal("4294967296\n", result.stdout)
    end
    assert.equal(125, result.code)
    expect.contains(result.stderr, "no cgroup holds its memory", "policy.limits")
  end)

  it("doctor checks podman's virtual machine", function()
    container.pretend_macos()
    for answer, finding in pairs({ [""] = "podman machine init", ["false"] = "is stopped", ["true"] = "is running" }) do
      local stand_in =
        fs.script(world.outside .. "/podman", ('test "$2 $3" = "machine list" && echo %s'):format(answer))
      local report = process.program({ "doctor", "--json", "--set", "backends.podman.path=" .. stand_in })
      expect.contains(report.stdout, finding)
    end
  end)
end)
