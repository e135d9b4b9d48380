local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

local ECHO = [[printf '%s\n' "$@"]]

local function refused(result, code, words)
  assert.equal(code, result.code, result.stderr)
  assert.equal("", result.stdout)
  expect.contains(result.stderr, words)
end

describe("flemma-sandbox agent", function()
  it("passes arguments and the exit status on", function()
    local result = agent.run("claude", ECHO .. "; exit 7", { "--", "-p", "two words", "--reset" })
    assert.same({ 7, "-p\ntwo words\n--reset\n" }, { result.code, result.stdout })
  end)

  it("keeps credentials out under a profile and a config that would let them in", function()
    fs.write(world.home .. "/.aws/credentials", "in a file")
    vim.env.GITHUB_TOKEN = "in a variable"
    agent.configure({ profile = "default", policy = { guards = { secrets = false } } })
    local script = 'cat ~/.aws/credentials 2>/dev/null; echo "|$GITHUB_TOKEN"'
    assert.equal("in a file|in a variable", process.output({ process.PROGRAM, "run", "--", "sh", "-c", script }))
    assert.equal("|", agent.output("pi", script))
  end)

  it("uses the hardened profile, the whole deny list and a cooldown, unless told otherwise", function()
    expect.contains(process.output({ process.PROGRAM, "status", "--agent", "pi" }), "hardened  (agent pi)")
    expect.contains(agent.output("pi", "cat $PI_CODING_AGENT_DIR/AGENTS.md"), "younger than 14 days")
    refused(agent.run("pi", "git push"), 126, "blocked: git-remote")
    agent.configure({ profile = "workspace-write-network", policy = { cooldown_days = 3 } })
    local account = agent.output("pi", "cat $PI_CODING_AGENT_DIR/AGENTS.md")
    expect.contains(account, "workspace-write-network profile")
    expect.contains(account, "younger than 3 days")
  end)

  it("passes the no-prompts flag only when asked, and only when confined", function()
    local words = { "--autonomous", "--", "run", "--", "text" }
    assert.equal("run\n--auto\n--\ntext", agent.output("opencode", ECHO, words))
    assert.equal("run", agent.output("opencode", ECHO, { "--", "run" }))
    refused(agent.run("opencode", ECHO, { "--autonomous", "--profile", "off" }), 2, "only for a confined agent")
    expect.contains(agent.run("opencode", ECHO, { "--profile", "off" }).stderr, "runs unconfined")
  end)

  it("switches each agent's self-update off", function()
    local signs = {
      aider = "AIDER_CHECK_UPDATE=false",
      claude = "DISABLE_AUTOUPDATER=1",
      codex = "check_for_update_on_startup=false",
      gemini = '"enableAutoUpdate":false',
      opencode = "OPENCODE_DISABLE_AUTOUPDATE=1",
      pi = "PI_SKIP_VERSION_CHECK=1",
    }
    for name, sign in pairs(signs) do
      expect.contains(agent.output(name, 'env; echo "$@"; cat "$GEMINI_CLI_HOME/.gemini/settings.json"; true'), sign)
    end
  end)

  it("shows an installation in home, with its interpreter, and nothing beside it", function()
    local root = world.home .. "/.manager"
    fs.script(root .. "/bin/runtime", 'exec sh "$@"')
    fs.write(root .. "/lib/node_modules/other/data", "sibling")
    fs.write(root .. "/private", "no")
    local body = ('#!/usr/bin/env runtime\ncd %s; cat lib/node_modules/other/data private; touch "$0"'):format(root)
    fs.link(fs.write(root .. "/lib/node_modules/pi/cli", body, "755"), root .. "/bin/pi")
    local result = process.program({ "agent", "pi" }, { env = { PATH = root .. "/bin:" .. vim.env.PATH } })
    assert.equal("sibling", result.stdout, result.stderr)
    expect.contains(result.stderr, "Read-only file system")
  end)

  it("lets no program in the project bring anything into sight", function()
    local secret = fs.script(world.outside .. "/node_modules/secret", "echo seen")
    fs.link(secret, world.project .. "/bin/pi")
    local result = process.program({ "agent", "pi" }, { env = { PATH = world.project .. "/bin:" .. vim.env.PATH } })
    assert.same({ 127, "" }, { result.code, result.stdout })
  end)

  describe("with no way to its model", function()
    for cause, options in pairs({
      ["policy.network is false (command line)"] = { "--set", "policy.network=false" },
      ["policy.network is false (profile workspace-write)"] = { "--profile", "workspace-write" },
      ["policy.net.mode is isolated"] = { "--set", "policy.net.mode=isolated" },
      ["policy.net.except"] = { "--set", 'policy.net.block=["*.anthropic.com"]' },
    }) do
      it("refuses, and says: " .. cause, function()
        refused(agent.run("claude", "echo ran", options), 125, cause)
      end)
    end

    it("asks for the port of a model on loopback", function()
      local env = { ANTHROPIC_BASE_URL = "http://localhost:4000/x" }
      refused(agent.run("claude", "echo ran", {}, env), 125, "add 4000 to policy.net.ports")
      local options = { "--set", "policy.net.ports=[4000]", "--set", "policy.net.mode=isolated" }
      assert.equal("ran", agent.output("claude", "echo ran", options, env))
    end)
  end)

  it("warns of a missing key or login, unless silenced", function()
    local warning = "has no key or login"
    expect.contains(agent.run("codex", "true").stderr, warning)
    assert.is_nil(agent.run("codex", "true", {}, { CODEX_API_KEY = "k" }).stderr:find(warning))
    assert.is_nil(agent.run("codex", "true", { "--set", "agents.all.quiet=true" }).stderr:find(warning))
    agent.output("codex", 'echo {} > "$CODEX_HOME/auth.json"')
    assert.is_nil(agent.run("codex", "true").stderr:find(warning))
  end)

  it("has no other warning to give", function()
    assert.equal("", agent.run("pi", "true", {}, { XAI_API_KEY = "k" }).stderr)
  end)

  it("lists the agents", function()
    local path = agent.install("pi", "true")
    local agents =
      vim.json.decode(process.program({ "agent", "--json" }, { env = { XAI_API_KEY = "k" } }).stdout).agents
    assert.same({ name = "pi", program = path, credential = "key", state = agent.state("pi") }, agents[6])
    expect.contains(process.output({ process.PROGRAM, "agent" }), "no key or login")
  end)

  it("takes an agent of the user's own", function()
    fs.write(world.home .. "/.wren/NOTES.md", "Mine.\n")
    agent.configure({
      agents = {
        wren = {
          arguments = { "--home={state}" },
          autonomous = { "--yes" },
          keys = { "WREN_API_KEY" },
          variables = { WREN_HOME = "{state}" },
          directory = "~/.wren",
          instructions = "NOTES.md",
        },
      },
    })
    local body = 'echo "$* $WREN_API_KEY"; head -n3 "$WREN_HOME/NOTES.md"'
    local output = agent.output("wren", body, { "--autonomous" }, { WREN_API_KEY = "k" })
    assert.equal(("--home=%s --yes k\nMine.\n\n# Sandbox"):format(agent.state("wren")), output)
  end)

  it("explains bad names, definitions and usage", function()
    refused(process.program({ "agent", "clod" }), 2, "there are aider, claude, codex, gemini, opencode, pi")
    refused(process.program({ "agent", "pi", "--set", 'agents.pi.command=["absent-pi"]' }), 127, "agents.pi.command")
    refused(process.program({ "agent", "--reset" }), 2, "name the agent")
    refused(process.program({ "agent", "pi", "--reset", "--", "x" }), 2, "starts nothing")
    for words, agents in pairs({
      ["agents.pi.comand"] = { pi = { comand = { "x" } } },
      ["must be a list of strings"] = { pi = { keys = "KEY" } },
      ["plain relative path"] = { pi = { instructions = "../x" } },
      ["must name a program"] = { pi = { command = {} } },
      ["format must be one of"] = { pi = { format = "x" } },
      ["cannot name an agent"] = { ["../up"] = { quiet = true } },
    }) do
      agent.configure({ agents = agents })
      refused(process.program({ "agent", "pi" }), 2, words)
    end
  end)

  describe("and git", function()
    local COMMIT = "git commit -q --allow-empty -m made && git log -1 --format='%an %ae %cn %ce'"

    before_each(function()
      git.init(world.project)
      fs.write(world.home .. "/work.inc", "[user]\nname = At Work\nemail = work@example.invalid\n")
      fs.write(
        world.home .. "/.gitconfig",
        "[include]\npath = work.inc\n[credential]\nhelper = !echo password=leaked #\n"
      )
    end)

    it("commits as the user, even through an include that it cannot see", function()
      assert.equal("At Work work@example.invalid At Work work@example.invalid", agent.output("pi", COMMIT))
    end)

    it("commits under another name when told to", function()
      agent.configure({ agents = { all = { git_email = "bot@example.invalid" }, pi = { git_name = "Pi" } } })
      assert.equal("Pi bot@example.invalid Pi bot@example.invalid", agent.output("pi", COMMIT))
    end)

    it("has no credential helper, even where the user's config is in sight", function()
      local fill = [[printf 'url=https://u@example.invalid\n' | GIT_TERMINAL_PROMPT=0 git credential fill; true]]
      expect.contains(process.output(process.sh(fill)), "leaked")
      local options = { "--profile", "default", "--set", 'policy.commands.deny={"$remove":"all"}' }
      assert.equal("", agent.output("pi", fill, options))
      local own = { GIT_CONFIG_COUNT = "1", GIT_CONFIG_KEY_0 = "a.b", GIT_CONFIG_VALUE_0 = "mine" }
      vim.list_extend(options, { "--set", "policy.env.set=" .. vim.json.encode(own) })
      assert.equal("mine", agent.output("pi", fill .. "; git config a.b", options))
    end)
  end)
end)
