local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function home(path, text)
  return fs.write(world.home .. "/" .. path, text)
end

describe("an agent's state", function()
  it("lasts between runs, until it is reset", function()
    local own = home(".claude/.credentials.json", "real")
    agent.output(
      "claude",
      'echo login > "$CLAUDE_CONFIG_DIR/.credentials.json"; chmod 0 "$CLAUDE_CONFIG_DIR/CLAUDE.md"'
    )
    agent.output("codex", "true")
    assert.equal("login", agent.output("claude", 'cat "$CLAUDE_CONFIG_DIR/.credentials.json"'))
    fs.link(world.home .. "/.claude", agent.state("claude") .. "/link")
    assert.equal(0, process.program({ "agent", "claude", "--reset" }).code)
    assert.is_false(fs.exists(agent.state("claude")))
    assert.is_true(fs.exists(agent.state("codex")))
    assert.equal("real", fs.read(own))
  end)

  for _, profile in ipairs({ "hardened", "workspace-write-network", "default" }) do
    it("and key are the only ones that enter under " .. profile, function()
      local env = { ANTHROPIC_API_KEY = "mine", OPENAI_API_KEY = "x", GITHUB_TOKEN = "x", SSH_AUTH_SOCK = "x" }
      local secrets = {
        fs.write(agent.state("codex") .. "/auth.json", "secret"),
        home(".claude/history.jsonl", "secret"),
        home(".codex/sessions/one", "secret"),
        home(".config/gh/hosts.yml", "secret"),
      }
      local body = 'echo "$ANTHROPIC_API_KEY$OPENAI_API_KEY$GITHUB_TOKEN$SSH_AUTH_SOCK"; cat "$@"; true'
      local said = agent.output("claude", body, { "--profile", profile, "--", unpack(secrets) }, env)
      assert.equal("PLACEHOLDER", agent.masked(said))
    end)
  end

  it("is hidden from other commands, and admitted by shell --agent", function()
    local login = fs.write(agent.state("codex") .. "/auth.json", "login")
    local opts = { stdin = ('cat %s; echo " $CODEX_API_KEY"'):format(login), env = { CODEX_API_KEY = "key" } }
    assert.equal(" \n", process.program({ "shell", "--profile", "workspace-write" }, opts).stdout)
    local admitted = process.program({ "shell", "--profile", "workspace-write-network", "--agent", "codex" }, opts)
    assert.equal("login PLACEHOLDER\n", agent.masked(admitted.stdout))
  end)

  it("takes the place of the one in home, where nothing can be planted even if home is writable", function()
    local targets = { home(".claude/settings.json", "{}"), home(".claude.json", "{}"), home(".codex/config.toml", "") }
    local body = 'for file; do echo planted > "$file"; done; echo yes > "$HOME/other"; mkdir "$HOME/.gemini"'
    local options = { "--profile", "default", "--set", "policy.home=write", "--", unpack(targets) }
    local result = agent.run("claude", body, options)
    assert.equal("yes\n", fs.read(world.home .. "/other"), result.stderr)
    assert.same({ "{}", "{}", "" }, vim.tbl_map(fs.read, targets))
    expect.contains(result.stderr, ".gemini was created")
  end)

  it("is all that its first launch sees of the agents' states, and stays writable", function()
    agent.install("codex", 'sleep 0.2; echo x >"$CODEX_HOME/mine" && ! ls "$CODEX_HOME/../.." 2>&-')
    local result = process.program({ "run", "--agent", "codex", "--profile", "workspace-write", "--", "codex" })
    assert.same({ 0, "" }, { result.code, result.stderr })
  end)

  it("is not a way to have the launcher write elsewhere", function()
    local victim = home(".bashrc", "mine")
    fs.mkdir(world.home .. "/elsewhere")
    fs.link(victim, agent.state("codex") .. "/AGENTS.md")
    agent.output("codex", "true")
    fs.remove(agent.state("codex") .. "/rules")
    fs.link(world.home .. "/elsewhere", agent.state("codex") .. "/rules")
    agent.run("codex", "true", { "--profile", "workspace-write-network" })
    assert.equal("mine", fs.read(victim))
    assert.same({}, vim.fn.readdir(world.home .. "/elsewhere"))
  end)

  it("shows the user's skills, read-only", function()
    local skill = home(".claude/skills/one/SKILL.md", "skill")
    local body = 'cd "$CLAUDE_CONFIG_DIR/skills/one"; cat SKILL.md; ! echo planted > SKILL.md'
    assert.equal("skill", agent.output("claude", body))
    assert.equal("skill", fs.read(skill))
  end)

  it("keeps the user's own closed under Landlock, where it cannot be mounted in its place", function()
    local options = { "--backend", "landlock", "--profile", "default", "--set", "policy.net.mode=open" }
    local result = agent.run("aider", "echo ran; cat " .. home(".aider/oauth-keys.env", "secret"), options)
    assert.equal("ran\n", result.stdout, result.stderr)
  end)

  it("works under Landlock too", function()
    agent.install("codex", 'head -n1 "$CODEX_HOME/AGENTS.md"; ! echo x > "$HOME/planted"')
    local result = process.program({
      "agent",
      "codex",
      "--backend",
      "landlock",
      "--set",
      "policy.net.mode=open",
      "--set",
      "policy.home=restricted",
    })
    assert.same({ 0, "# Sandbox\n" }, { result.code, result.stdout }, result.stderr)
  end)
end)

describe("agents' settings in the project", function()
  it("are read-only, and new ones are reported, whichever agent obeys them", function()
    local settings = fs.write(world.project .. "/.claude/settings.json", "{}")
    local body = "echo planted > .claude/settings.json; echo {} > .mcp.json; mkdir .codex; echo fine > CLAUDE.md"
    local result = agent.run("pi", body)
    assert.equal("{}", fs.read(settings))
    expect.contains(result.stderr, ".mcp.json was created")
    expect.contains(result.stderr, ".codex was created")
    assert.is_nil(result.stderr:find("CLAUDE.md", 1, true))
  end)

  it("are marked in the review when they were staged", function()
    agent.output("pi", "echo {} > opencode.json", { "--staged" })
    expect.contains(process.output({ process.PROGRAM, "review", "list", "--json" }), "an agent's settings")
  end)
end)

describe("an agent under the admin floor #root", function()
  local floor = require("spec.support.floor")

  local function run(settings, body)
    floor.set(settings)
    agent.install("claude", body)
    return floor.program({ "agent", "claude", "--set", "policy.net.mode=proxied" })
  end

  it("does not get a key that the admin blocks", function()
    vim.env.ANTHROPIC_API_KEY = "key"
    assert.equal("PLACEHOLDER\n", agent.masked(run({ quiet = true }, 'echo "$ANTHROPIC_API_KEY"').stdout))
    local result = run({ policy = { env = { block = { "ANTHROPIC_*" } } } }, 'echo "$ANTHROPIC_API_KEY"')
    assert.equal("\n", result.stdout)
    expect.contains(result.stderr, "has no key or login")
  end)

  it("starts only if the admin's rw_paths hold its state", function()
    local result = run({ policy = { rw_paths = { world.project } } }, "echo ran")
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "needs to write its state")
    local states = world.state .. "/flemma-sandbox/agents"
    assert.equal("ran\n", run({ policy = { rw_paths = { world.project, states } } }, "echo ran").stdout)
  end)
end)

describe("an agent's generated settings", function()
  local EXTRA = { "--set", 'policy.commands.extra=["make deploy"]' }

  local function generated(name, file, options)
    agent.output(name, "true", options or EXTRA)
    return fs.read(agent.state(name) .. "/" .. file)
  end

  it("for Claude Code keep the user's, without secrets", function()
    home(
      ".claude/settings.json",
      '{"permissions": {"deny": ["Read(./x)"], "ask": []}, "hooks": { }, '
        .. '"env": {"GITHUB_TOKEN": "t", "A": "// {}", "PIP_INDEX_URL": "https://me:t@pypi.test"}}'
    )
    local text = generated("claude", "settings.json")
    local settings = vim.json.decode(text)
    assert.equal("Read(./x)", settings.permissions.deny[1])
    assert.is_true(vim.list_contains(settings.permissions.deny, "Bash(git push *)"))
    assert.is_true(vim.list_contains(settings.permissions.deny, "Bash(make deploy *)"))
    assert.is_true(vim.list_contains(settings.permissions.allow, "Edit"))
    assert.equal("acceptEdits", settings.permissions.defaultMode)
    assert.same({ A = "// {}", PIP_INDEX_URL = "https://pypi.test" }, settings.env)
    expect.contains(text, '"hooks":{}')
    expect.contains(text, '"ask":[]')
  end)

  it("for Codex lie beside the user's, without secrets", function()
    home(".codex/config.toml", 'model = "m"\n[mcp_servers.forge]\nenv = { "GITHUB_TOKEN" = "t" }\n')
    home(".codex/rules/default.rules", "# mine\n")
    local rules = generated("codex", "rules/flemma-sandbox.rules")
    expect.contains(rules, 'prefix_rule(pattern=["make","deploy"], decision="forbidden"')
    assert.equal("# mine\n", fs.read(agent.state("codex") .. "/rules/default.rules"))
    local config = fs.read(agent.state("codex") .. "/config.toml")
    expect.contains(config, 'model = "m"', "forge")
    assert.is_nil(config:find("GITHUB_TOKEN") or config:find('"t"'))
  end)

  it("for Codex lose a secret however TOML spells it, and nothing else", function()
    home(".codex/config.toml", [=[
# OLD_TOKEN = "leak"
large = 9007199254740993
note = """
kept
"""
long = "]=] .. (" a"):rep(80) .. [=["
[mcp_servers.secret.env]
A_TOKEN = """
leak
"""
B_TOKEN = '''
leak'''
C_TOKEN = [
  "leak",
]
"D_T\u004fKEN" = "leak"
E_TOKEN = { value = "leak" }
PLAIN = "stays"
[projects."/password-app"]
trust_level = "trusted"
[[hooks]]
args = ["-e", "F_TOKEN=leak"] # G_TOKEN=leak
env = { H_TOKEN = "leak", BESIDE = "too" }
]=])
    local text = generated("codex", "config.toml")
    assert.is_nil(text:find("leak"), text)
    expect.contains(text, "9007199254740993", "kept", (" a"):rep(80), '"stays"', '"too"', "/password-app")
  end)

  it("for Codex are not made from TOML whose secrets cannot be told from the rest", function()
    local path = home(".codex/config.toml", 'model = "m"\nA_TOKEN = """leak\n')
    local result = agent.run("codex", "echo ran")
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, path .. " is not valid TOML", "line 2")
    assert.is_nil(result.stderr:find("leak"))
  end)

  it("keep the order, the digits and the empty values of the user's JSON", function()
    local own = '"z":9007199254740993,"y":[123456789012345678901234567890,1.10,-0,1e400],"x":{},"w":[],"v":null,'
      .. '"u":"a\\u0000b","t":"flemma-sandbox: empty"'
    home(".claude/settings.json", "{" .. own .. "}")
    expect.contains(generated("claude", "settings.json"), "{" .. own .. ",")
  end)

  it("for Gemini lie beside the user's", function()
    home(".gemini/settings.json", '{ // mine\n"general": {"vimMode": true,}, }')
    home(".gemini/policies/mine.toml", "# mine\n")
    local policy = generated("gemini", ".gemini/policies/flemma-sandbox.toml")
    expect.contains(policy, 'commandPrefix = "make deploy"\ndecision = "deny"')
    assert.equal("# mine\n", fs.read(agent.state("gemini") .. "/.gemini/policies/mine.toml"))
    assert.is_true(vim.json.decode(fs.read(agent.state("gemini") .. "/.gemini/settings.json")).general.vimMode)
  end)

  it("for OpenCode come after the user's, which they do not loosen", function()
    home(".config/opencode/opencode.jsonc", '/* mine */ {"permission": {"bash": "ask", "edit": "deny"}}')
    local text = generated("opencode", "opencode.json")
    expect.contains(text, '"bash":{"*":"ask",')
    expect.contains(text, '"make deploy *":"deny"')
    expect.contains(text, '"edit":"deny"')
  end)

  it("for OpenCode keep the user's rules from both files, in the order that decides between them", function()
    local read = '"read":{"src/*":"allow","*.env":"deny","*password*":"deny"}'
    local bash = '"bash":{"git push *":"ask","git *":"allow"}'
    home(".config/opencode/opencode.json", ('{"permission":{%s,%s},"gaps":[null]}'):format(read, bash))
    home(".config/opencode/opencode.jsonc", '{"permission": {"edit": "deny"}}')
    local rules = '"bash":{"*":"allow","git *":"allow","git push *":"deny",'
    expect.contains(generated("opencode", "opencode.json"), read, rules, '"edit":"deny"', '"gaps":[null]')
  end)

  it("keep a rule of the user's that mentions a secret", function()
    local rule = 'prefix_rule(pattern=["mysql", "--password="], decision="forbidden")\n'
    home(".codex/rules/default.rules", rule)
    assert.equal(rule, generated("codex", "rules/default.rules"))
  end)

  it("are not made from what is out of sight, through a link that a command could have made", function()
    local diary, link = home("diary", "Private.\n"), world.home .. "/.claude/CLAUDE.md"
    fs.link(diary, link)
    expect.contains(generated("claude", "CLAUDE.md"), "Private.")
    fs.remove(link)
    fs.link(world.project .. "/notes", link)
    fs.link(fs.write(world.project .. "/public", "Public.\n"), world.project .. "/notes")
    assert.equal("Public.", agent.output("claude", 'head -n1 "$CLAUDE_CONFIG_DIR/CLAUDE.md"; ln -sf ~/diary notes'))
    local result = agent.run("claude", 'cat "$CLAUDE_CONFIG_DIR/CLAUDE.md"')
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, world.project .. "/notes", diary)
  end)

  it("lose the earlier copy of a file once the user hides it", function()
    home(".codex/config.toml", "# private\n")
    assert.equal("# private\n", generated("codex", "config.toml"))
    assert.equal("", generated("codex", "config.toml", { "--set", 'policy.hidden_paths=["~/.codex/config.toml"]' }))
  end)

  it("are not made from a file that cannot be read", function()
    local path = home(".claude/settings.json", '{"permissions": ')
    local result = agent.run("claude", "echo ran")
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, path .. " is not a JSON object")
  end)

  it("leave out a file that the user has hidden", function()
    home(".claude/CLAUDE.md", "Private.\n")
    expect.contains(generated("claude", "CLAUDE.md"), "Private.")
    local text = generated("claude", "CLAUDE.md", { "--set", 'policy.hidden_paths=["~/.claude/CLAUDE.md"]' })
    assert.is_true(vim.startswith(text, "# Sandbox"))
  end)
end)
