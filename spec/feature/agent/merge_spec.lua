-- What an agent changes in its own files lasts. Scripts play the agent here, to leave what no real one would.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function home(path, text)
  return fs.write(world.home .. "/" .. path, type(text) == "table" and vim.json.encode(text) or text)
end

--- Returns the warnings.
local function launch(name, ...)
  local result = agent.run(name, "true", { "--set", "agents.all.quiet=true", ... })
  assert.equal(0, result.code, result.stderr)
  return result.stderr
end

local function read(name, file)
  return fs.read(agent.state(name) .. "/" .. file)
end

local function write(name, file, text)
  return fs.write(agent.state(name) .. "/" .. file, text)
end

local function json(name, file)
  return vim.json.decode(read(name, file))
end

local function edit(name, file, change)
  local settings = json(name, file)
  change(settings)
  write(name, file, vim.json.encode(settings))
end

describe("an agent's own changes", function()
  it("last beside the user's later ones, removals included", function()
    local env = { A = "1", B = "1", C = "1" }
    home(".claude/settings.json", { model = "a", env = env, permissions = { ask = { "One", "Two" } } })
    launch("claude")
    edit("claude", "settings.json", function(settings)
      settings.model, settings.env.A, settings.permissions.ask = "its", nil, { "Its", "Two" }
    end)
    assert.equal("", launch("claude"))
    env = { A = "1", B = "2" }
    home(".claude/settings.json", { model = "a", env = env, permissions = { ask = { "One", "Mine" } } })
    for _ = 1, 2 do
      assert.equal("", launch("claude"))
      local settings = json("claude", "settings.json")
      assert.same({ "its", { B = "2" }, { "Mine", "Its" } }, { settings.model, settings.env, settings.permissions.ask })
    end
  end)

  it("never include the loss of a deny rule, and those follow the policy", function()
    home(".claude/settings.json", { permissions = { deny = { "Read(./x)" } } })
    launch("claude", "--set", 'policy.commands.extra=["make deploy"]')
    edit("claude", "settings.json", function(settings)
      table.insert(settings.permissions.deny, "Its")
    end)
    launch("claude")
    assert.is_nil(read("claude", "settings.json"):find("make deploy"))
    expect.contains(read("claude", "settings.json"), '"Its"')
    write("claude", "settings.json", '{"permissions": 1, "model": "its"}')
    launch("claude")
    expect.contains(read("claude", "settings.json"), "Bash(git push *)", "Read(./x)", '"its"')

    launch("opencode")
    write("opencode", "opencode.json", '{"permission": {"bash": {"git push *": "allow", "git *": "allow"}}}')
    launch("opencode")
    expect.contains(read("opencode", "opencode.json"), '"git *":"allow","git push *":"deny"')

    launch("gemini")
    write("gemini", ".gemini/settings.json", '{"general": {"enableAutoUpdate": true, "vimMode": true}}')
    write("gemini", ".gemini/policies/flemma-sandbox.toml", "# emptied")
    expect.contains(launch("gemini"), "is the sandbox's own")
    expect.contains(read("gemini", ".gemini/settings.json"), '"enableAutoUpdate":false', '"vimMode":true')
    expect.contains(read("gemini", ".gemini/policies/flemma-sandbox.toml"), "git push")
  end)

  it("in TOML keep their text, or else their values", function()
    local mine = 'model = "a"\nbig = 9007199254740993\nday = 1979-05-27\n[[hooks.Stop]]\nx = [1.5, { y = "\\t" }]\n'
    local trust = '\n# its own\n[projects."/a b.c"]\ntrust_level = "trusted"\n'
    home(".codex/config.toml", mine)
    launch("codex")
    write("codex", "config.toml", mine .. trust)
    launch("codex")
    assert.equal(mine .. trust, read("codex", "config.toml"))
    home(".codex/config.toml", "\239\187\191" .. mine:gsub('"a"', '"b"'):gsub("\n", "\r\n"))
    assert.equal("", launch("codex"))
    local text = read("codex", "config.toml")
    expect.contains(text, 'model = "b"', "9007199254740993", "1979-05-27", "[[hooks.Stop]]", '[1.5, { y = "\\u0009" }]')
    expect.contains(text, '[projects."/a b.c"]\ntrust_level = "trusted"')
  end)

  it("in text are merged by line, and the description of the sandbox stays whole", function()
    home(".claude/CLAUDE.md", "One.\nTwo.\nThree.")
    launch("claude")
    local text = read("claude", "CLAUDE.md"):gsub("Two.\n", ""):gsub("- The user's credentials are absent.\n", "")
    write("claude", "CLAUDE.md", text .. "- Remember this.")
    home(".claude/CLAUDE.md", "One.\nTwo.\nThree.\nFour.\n")
    assert.equal("", launch("claude", "--set", "policy.cooldown_days=3"))
    text = read("claude", "CLAUDE.md")
    expect.contains(text, "One.\nThree.\nFour.\n", "- Remember this.\n", "credentials are absent", "than 3 days")
    assert.same({ 1 }, { select(2, text:gsub("# Sandbox", "")), text:match("14 days") })
  end)

  it("stay when the user gets such a file too, and when that goes again", function()
    write("codex", "rules/default.rules", "both\nits\n")
    local mine = home(".codex/rules/default.rules", "both\nmine\n")
    assert.equal("", launch("codex"))
    assert.equal("both\nmine\nits\n", read("codex", "rules/default.rules"))
    fs.remove(mine)
    assert.equal("", launch("codex"))
    assert.equal("its\n", read("codex", "rules/default.rules"))
  end)

  it("give way to the user's in a conflict, which is said once and loses nothing", function()
    local function settings(model, server)
      return ('model = "%s"\n%s'):format(model, server and ('[mcp_servers.s]\ncommand = "c"\n' .. server) or "")
    end
    home(".codex/config.toml", settings("a", ""))
    home(".codex/AGENTS.md", "Old.\n")
    launch("codex")
    local its = "other = 1\n" .. settings("its", "enabled = false\n")
    write("codex", "config.toml", its)
    write("codex", "AGENTS.md", (read("codex", "AGENTS.md"):gsub("Old", "Its")))
    home(".codex/config.toml", settings("mine"))
    home(".codex/AGENTS.md", "Mine.\n")
    expect.contains(launch("codex"), "(model, mcp_servers.s)", agent.state("codex") .. "/config.toml.kept-1")
    assert.equal('model = "mine"\nother = 1\n', read("codex", "config.toml"))
    assert.equal(its, read("codex", "config.toml.kept-1"))
    assert.same(
      { "Mine.", "Its.\n" },
      { read("codex", "AGENTS.md"):sub(1, 5), read("codex", "AGENTS.md.kept-1"):sub(1, 5) }
    )
    assert.equal("", launch("codex"))
  end)

  it("are kept and named when they cannot be read", function()
    home(".codex/config.toml", 'model = "m"\n')
    for n, text in ipairs({ "model = ", "a = " .. ("["):rep(100000), ("a."):rep(100000) .. "b = 1", "a\0b" }) do
      write("codex", "config.toml", text)
      expect.contains(launch("codex"), "made afresh", "config.toml.kept-" .. n)
      assert.same({ text, 'model = "m"\n' }, { read("codex", "config.toml.kept-" .. n), read("codex", "config.toml") })
    end
  end)

  it("lead the launcher nowhere through a link or a FIFO", function()
    local diary = home("diary.json", '{"private": true}')
    launch("claude")
    agent.output(
      "claude",
      ('cd "$CLAUDE_CONFIG_DIR"; ln -sf %s settings.json; rm CLAUDE.md; mkfifo CLAUDE.md'):format(diary)
    )
    fs.link(diary, agent.state("claude") .. "/.flemma-sandbox-draft")
    expect.contains(launch("claude"), "settings.json was not a readable text", "CLAUDE.md was not")
    assert.is_nil(read("claude", "settings.json"):find("private"))
    assert.equal('{"private": true}', fs.read(diary))
  end)

  it("bring nothing into sight", function()
    local script = fs.script(world.home .. "/private/run.sh", "echo seen")
    write("pi", "settings.json", vim.json.encode({ command = script }))
    assert.equal("", agent.output("pi", script .. "; true"))
    home(".pi/agent/settings.json", { command = script })
    assert.equal("seen", agent.output("pi", script))
  end)

  it("survive launches at the same time", function()
    home(".claude/CLAUDE.md", "Mine.\n")
    launch("claude")
    write("claude", "CLAUDE.md", read("claude", "CLAUDE.md") .. "Its.\n")
    local one =
      '"$0" agent claude --set policy.net.mode=proxied --set agents.all.quiet=true --set policy.cooldown_days=$n'
    local result =
      process.run({ "sh", "-c", ("for n in 1 2 3 4 5 6; do %s & done; wait"):format(one), process.PROGRAM })
    assert.equal("", result.stderr)
    local text = read("claude", "CLAUDE.md")
    assert.same({ 1, "Its.\n" }, { select(2, text:gsub("younger than", "")), text:sub(-5) })
  end)

  it("from release 0.1.0, which kept no record, last too", function()
    home(".claude/CLAUDE.md", "New.\n")
    home(".claude/skills/mine/SKILL.md", "mine")
    local note = "# Sandbox\n\nYou are running inside flemma-sandbox, under its old profile.\n\n"
      .. "A refusal is the user's policy, not a fault: do not work around it. Say so.\n"
    write("claude", "CLAUDE.md", "Old.\n\n" .. note .. "Its.\n")
    write("claude", "settings.json", '{"model":"its","permissions":{"deny":["Bash(git push *)"]}}')
    fs.link(world.home .. "/.claude/skills", agent.state("claude") .. "/skills")
    assert.equal("", launch("claude"))
    local text = read("claude", "CLAUDE.md")
    assert.same({ "New.\n", "Its.\n" }, { text:sub(1, 5), text:sub(-5), text:match("old profile") })
    assert.equal("its", json("claude", "settings.json").model)
    assert.equal("mine", agent.output("claude", 'cd "$CLAUDE_CONFIG_DIR/skills" && mkdir its && cat mine/SKILL.md'))
  end)

  it("include new skills, beside the user's, which come and go", function()
    home(".claude/skills/old/SKILL.md", "old")
    home(".claude/commands/both.md", "mine")
    agent.output(
      "claude",
      'cd "$CLAUDE_CONFIG_DIR"; mkdir skills/its; rm commands/both.md; echo its > commands/both.md'
    )
    fs.remove(world.home .. "/.claude/skills/old")
    home(".claude/skills/new/SKILL.md", "new")
    assert.equal("its\nnew\nits", agent.output("claude", 'cd "$CLAUDE_CONFIG_DIR"; ls skills; cat commands/both.md'))
    assert.same({ "new" }, vim.fn.readdir(world.home .. "/.claude/skills"))
  end)

  it("to a project's local settings count for its later runs there, and for nothing else", function()
    local function save(name, rule)
      local body = 'mkdir -p .claude; echo \'{"permissions": {"allow": ["%s"]}}\' > .claude/settings.local.json'
      return agent.run(name, body:format(rule)).stderr
    end
    local function given()
      return agent.output("claude", '[ "$1" != --settings ] || cat "$2"')
    end
    expect.contains(save("claude", "One"), "later confined runs")
    save("claude", "Two")
    save("pi", "Planted")
    agent.output("claude", "ln -s " .. home("diary.json", { private = true }) .. " .claude/settings.local.json")
    assert.same({}, vim.fn.readdir(".claude"))
    assert.same({ permissions = { allow = { "Two", "One" } } }, vim.json.decode(given()))
    process.output({ process.PROGRAM, "restore", "1" })
    assert.same({ permissions = { allow = { "Two" } } }, vim.json.decode(given()))
    vim.api.nvim_set_current_dir(fs.mkdir(world.root .. "/another"))
    assert.equal("", given())
  end)

  for _, profile in ipairs({ "hardened", "default", "workspace-write-network" }) do
    it("in ~/.aider last under " .. profile .. ", and never reach the user's", function()
      agent.output("aider", "mkdir -p ~/.aider/caches && echo its > ~/.aider/caches/x", { "--profile", profile })
      home(".aider/oauth-keys.env", "secret")
      home(".aider/analytics.json", { permanently_disable = true })
      home(".aider.model.settings.yml", "models")
      local seen =
        agent.output("aider", "cd ~/.aider; cat caches/x *.env *.json ~/.aider.model*; true", { "--profile", profile })
      assert.equal('its\n{"permanently_disable":true}models', seen)
      assert.is_false(fs.exists(world.home .. "/.aider/caches"))
    end)
  end
end)
