-- What of the user's own set-up an agent gets, and what it does not.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function home(path, text)
  return fs.write(world.home .. "/" .. path, type(text) == "table" and vim.json.encode(text) or text)
end

describe("the user's set-up", function()
  it("for Claude Code comes with its settings, and not the account or other projects", function()
    home(".claude.json", {
      hasCompletedOnboarding = true,
      theme = "light",
      primaryApiKey = "leak",
      oauthAccount = { emailAddress = "leak" },
      customApiKeyResponses = { approved = { "leak", "ending" } },
      projects = {
        [world.project] = { hasTrustDialogAccepted = true, history = { "leak" } },
        ["/leak"] = { hasTrustDialogAccepted = true },
      },
    })
    local text = agent.output(
      "claude",
      'cat "$CLAUDE_CONFIG_DIR/.claude.json"',
      {},
      { ANTHROPIC_API_KEY = "an-ending" }
    )
    assert.same({
      hasCompletedOnboarding = true,
      theme = "light",
      customApiKeyResponses = { approved = { "ending" } },
      projects = { [world.project] = { hasTrustDialogAccepted = true } },
    }, vim.json.decode(text))
    vim.api.nvim_set_current_dir(fs.mkdir(world.root .. "/another"))
    expect.contains(agent.output("claude", 'cat "$CLAUDE_CONFIG_DIR/.claude.json"'), "hasTrustDialogAccepted")
  end)

  it("comes without MCP servers' credentials, which is said once, until they are allowed", function()
    home(".claude.json", {
      mcpServers = {
        header = { url = "https://a.invalid", headers = { Authorization = "Bearer leak", Accept = "kept" } },
        variable = { command = "a", env = { BRAVE_KEY = "leak", DB = "pg://u:leak@h/d", MAX_TOKENS = "9" } },
        reference = { url = "https://a.invalid", headers = { Authorization = "Bearer ${MINE}" } },
        flag = { command = "a", args = { "--api-key", "leak" } },
        unnamed = { command = "a", args = { "ghp_leakleakleakleakleak" } },
        counted = { command = "a", args = { "--max-tokens", "4096", "--token-file", "/run/mine" } },
        address = { url = "https://a.invalid/?apiKey=leak" },
      },
    })
    home(".codex/config.toml", '[mcp_servers.s]\nurl = "u"\nhttp_headers = { "X-Api-Key" = "leak" }\n')
    local show = 'cat "$CLAUDE_CONFIG_DIR/.claude.json"'
    local result = agent.run("claude", show)
    assert.is_nil(
      (result.stdout .. result.stderr .. agent.output("codex", 'cat "$CODEX_HOME/config.toml"')):find("leak")
    )
    expect.contains(result.stdout, '"kept"', "MAX_TOKENS", "${MINE}", "--max-tokens")
    expect.contains(result.stderr, "header is not given its Authorization", "flag is left out", "policy.env.allow")
    assert.is_nil(agent.run("claude", show).stderr:find("MCP"))
    local allowed = agent.output("claude", show, { "--set", 'policy.env.allow=["Authorization","api-key"]' })
    expect.contains(allowed, "Bearer leak", "--api-key")
  end)

  it("shows the programs that it names, and not their data, their secrets or what the user hides", function()
    local shown =
      { home("server/main.py", "main "), home("server/pyproject.toml", "package "), home("my bin/line.sh", "line") }
    local unseen = {
      home("server/.env", "leak"),
      home("documents/diary", "leak"),
      home("data.sqlite", "leak"),
      home(".ssh/run.sh", "leak"),
      home("private/run.sh", "leak"),
      home("planted.sh", "leak"),
      home("server/.env.local", "leak"),
      home("server/token.json", "leak"),
    }
    fs.link(unseen[6], world.project .. "/link.sh")
    local args = { shown[1], world.home .. "/documents", unseen[3], unseen[4], unseen[5], world.project .. "/link.sh" }
    home(".claude.json", { mcpServers = { s = { command = "python3", args = args } } })
    home(".claude/settings.json", { statusLine = { command = 'sh "$HOME/my bin/line.sh" | cat' } })
    local options = vim.iter({ "--set", 'policy.hidden_paths=["~/private"]', "--", shown, unseen }):flatten():totable()
    assert.equal("main package line", agent.output("claude", 'cat "$@"; true', options))
  end)

  it("lets no other project, which it links to or imports from, choose what comes into sight", function()
    local other, diary = world.home .. "/other", home("documents/diary.md", "leak")
    home(".claude/CLAUDE.md", "@~/other/notes.md @~/other/linked.md")
    home("other/notes.md", "@beside.md @~/documents/diary.md @../documents/diary.md")
    fs.link(diary, other .. "/linked.md")
    fs.link(world.home .. "/documents", other .. "/skill")
    fs.link(other .. "/skill", world.home .. "/.claude/skills/one")
    assert.equal("beside", agent.output("claude", 'cat "$@"; true', { "--", home("other/beside.md", "beside"), diary }))
  end)

  it("leaves out skills beneath what the user hides", function()
    local skill = home(".claude/skills/one/SKILL.md", "skill")
    for _, name in ipairs({ "claude", "opencode" }) do
      assert.equal("skill", agent.output(name, "cat " .. skill))
      assert.equal(
        "",
        agent.output(name, "cat " .. skill .. "; true", { "--set", 'policy.hidden_paths=["~/.claude"]' })
      )
    end
  end)

  it("includes where a cloud's model is, and not the cloud's credentials", function()
    local env = { GOOGLE_CLOUD_LOCATION = "here", AWS_REGION_NAME = "there", AWS_SECRET_ACCESS_KEY = "leak" }
    local show = 'echo "$GOOGLE_CLOUD_LOCATION $AWS_REGION_NAME$AWS_SECRET_ACCESS_KEY"'
    assert.equal("here", agent.output("gemini", show, {}, env))
    assert.equal("here there", agent.output("claude", show, {}, env))
    assert.equal("here", agent.output("claude", show, { "--set", 'policy.env.block=["AWS_*"]' }, env))
  end)
end)

describe("an agent under an allow list", function()
  local function run(name, hosts, env)
    local except = "policy.net.except=" .. vim.json.encode(hosts)
    return agent.run(name, "true", { "--set", 'policy.net.block=["*"]', "--set", except }, env)
  end

  it("is told every host that it lacks", function()
    expect.contains(run("claude", {}).stderr, "api.anthropic.com", "platform.claude.com")
    expect.contains(run("claude", { "example.invalid" }).stderr, "add api.anthropic.com, platform.claude.com")
    expect.contains(run("codex", { "api.openai.com" }).stderr, "renews a login: add auth.openai.com, chatgpt.com to")
    assert.equal("", run("codex", { "api.openai.com" }, { CODEX_API_KEY = "k" }).stderr)
    assert.is_nil(run("codex", { "auth.openai.com", "chatgpt.com" }).stderr:find("cannot reach"))
  end)
end)

describe("a launch that is tried again", function()
  it("warns of a missing key once", function()
    agent.install("codex", "true")
    local bwrap = fs.script(world.outside .. "/bwrap", "exit 1")
    local result =
      process.program({ "agent", "codex", "--profile", "default", "--set", "backends.bwrap.path=" .. bwrap })
    assert.equal(1, select(2, result.stderr:gsub("has no key or login", "")), result.stderr)
  end)
end)
