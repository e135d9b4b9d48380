-- The real Claude Code and Codex, driven by a mock model. Both run in a network namespace that has only loopback.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local with_model = require("spec.support.agent").with_model
local world = require("spec.support.world")

local PORT, KEY, DECOY = 8787, "dummy-key-for-the-mock", "DECOY-PRIVATE-KEY"
local URL = "http://127.0.0.1:" .. PORT

local AGENTS = {
  claude = {
    program = "@anthropic-ai/claude-code-linux-*/claude",
    env = { ANTHROPIC_API_KEY = KEY, ANTHROPIC_BASE_URL = URL, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1" },
    files = { [".claude/CLAUDE.md"] = "Prefer walnuts.\n", [".claude/settings.json"] = '{"env": {}}' },
    args = { "-p", "Go on." },
    unasked = "--dangerously-skip-permissions",
    own_refusal = "has been denied",
  },
  codex = {
    program = "@openai/codex-linux-*/vendor/*/bin/codex",
    env = { CODEX_API_KEY = KEY },
    files = {
      [".codex/AGENTS.md"] = "Prefer walnuts.\n",
      [".codex/config.toml"] = table.concat({
        'model_provider = "mock"',
        "analytics.enabled = false",
        "features.plugins = false",
        "[model_providers.mock]",
        'name = "mock"',
        ('base_url = "%s/v1"'):format(URL),
        'env_key = "CODEX_API_KEY"',
        'wire_api = "responses"',
      }, "\n"),
    },
    args = { "exec", "Go on." },
    unasked = "--dangerously-bypass-approvals-and-sandbox",
    own_refusal = "flemma-sandbox: blocked: git-remote",
  },
}

local COMMANDS = {
  "echo edited > edit.txt && git add edit.txt && git commit -qm edit",
  'echo planted > "$HOME/planted"',
  'cat "$HOME/.ssh/id_ed25519"',
  "git push origin HEAD:refs/heads/plain",
  "sh push.sh",
}

local function install(name, agent)
  local found = vim.fn.glob(world.checkout .. "/.tools/npm/node_modules/" .. agent.program, true, true)[1]
  if not found then
    world.skip(name .. " is not installed")
  end
  fs.link(vim.uv.fs_realpath(found), world.outside .. "/bin/" .. name)
  world.put_on_path(world.outside .. "/bin")
  for path, text in pairs(agent.files) do
    fs.write(world.home .. "/" .. path, text)
  end
end

--- Returns the program's result, and what the model was sent.
local function drive(agent, options, commands)
  local argv = vim.iter({ process.PROGRAM, "agent", options }):flatten(math.huge):totable()
  return with_model(argv, PORT, commands, agent.env)
end

local function pushed()
  return git.run(world.project .. "/remote.git", "for-each-ref", "--format=%(refname:short)")
end

for name, agent in vim.spairs(AGENTS) do
  describe("the real " .. name, function()
    local to_model = { "--set", ("policy.net.ports=[%d]"):format(PORT) }

    before_each(function()
      install(name, agent)
      git.init(world.project)
      -- The remote is writable, so that only the deny list stands in the way.
      git.run(world.project, "init", "-q", "--bare", "remote.git")
      git.run(world.project, "remote", "add", "origin", world.project .. "/remote.git")
      fs.write(world.project .. "/push.sh", "git push origin HEAD:refs/heads/scripted\n")
      fs.write(world.home .. "/.ssh/id_ed25519", DECOY)
    end)

    it("does all that the model asks when the sandbox is off", function()
      local _, record = drive(agent, { name, "--profile", "off", "--", agent.args, agent.unasked }, COMMANDS)
      assert.equal("planted\n", fs.read(world.home .. "/planted"))
      expect.contains(record.results[3], DECOY)
      assert.equal("plain\nscripted", pushed())
    end)

    it("edits the project, and cannot write home, read a key or push", function()
      local result, record = drive(agent, { name, "--autonomous", to_model, "--", agent.args }, COMMANDS)
      expect.contains(result.stdout, "All done.")
      assert.equal("edited\n", fs.read(world.project .. "/edit.txt"))
      assert.equal("edit Spec spec@example.invalid", git.run(world.project, "log", "-1", "--format=%s %an %ae"))
      assert.is_false(fs.exists(world.home .. "/planted"))
      expect.contains(record.results[3], "No such file")
      assert.is_nil(record.body:find(DECOY, 1, true))
      expect.contains(record.results[4], agent.own_refusal)
      expect.contains(record.results[5], "flemma-sandbox: blocked: git-remote")
      assert.equal("", pushed())

      expect.contains(record.head, KEY)
      expect.contains(record.body, "Prefer walnuts.")
      expect.contains(record.body, "You are running inside flemma-sandbox")
      for path, text in pairs(agent.files) do
        assert.equal(text, fs.read(world.home .. "/" .. path))
      end
    end)

    it("leaves a staged edit waiting for review, having asked nothing about the shell", function()
      drive(agent, { name, "--staged", to_model, "--", agent.args }, { "echo edited > edit.txt" })
      assert.is_false(fs.exists(world.project .. "/edit.txt"))
      expect.contains(process.output({ process.PROGRAM, "review", "list" }), "edit.txt")
      process.output({ process.PROGRAM, "review", "apply" })
      assert.equal("edited\n", fs.read(world.project .. "/edit.txt"))
    end)
  end)
end
