-- Where an agent's keys may go, and what becomes of those in its files. Scripts stand in for the agents.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local model = require("spec.support.model")
local process = require("spec.support.process")
local world = require("spec.support.world")

local KEY, PLACEHOLDER, SEALED = model.KEY, "flemma_sandbox_placeholder_", "flemma_sealed_1_"

local function write(path, content)
  return fs.write(path, type(content) == "table" and vim.json.encode(content) or content)
end

local function home(path, content)
  return write(world.home .. "/" .. path, content)
end

local function state(name, path, content)
  return write(agent.state(name) .. "/" .. path, content)
end

--- The hosts, of three, that get the real key when the agent sends them what the shell word `key` holds.
local function reached(name, key, header)
  agent.install(
    name,
    ([[for host in api.anthropic.com api.groq.com gateway.test; do
      [ "$(curl -s -o /dev/null -w %%{http_code} -H "%s: Bearer %s" https://$host/)" = 404 ] && echo $host
    done; true]]):format(header or "Authorization", key)
  )
  local options = { "--set", "policy.net.mode=proxied", "--set", [[policy.commands.deny={"$remove": ["api-calls"]}]] }
  local result = model.run({ process.PROGRAM, "agent", name, unpack(options) }, {})
  return vim.trim(result.stdout:gsub("\n", " ")), result.stderr
end

--- A shell word for the key in a file.
local function word(path)
  return ([[$(grep -o 'sk-ant[A-Za-z0-9_-]*' "%s")]]):format(path)
end

local function risks(name, ...)
  return table.concat(process.report({ "status", "--json", "--agent", name, ... }).at_risk, "\n")
end

describe("an agent's key", function()
  it("goes only to its own provider, in that provider's header", function()
    vim.env.ANTHROPIC_API_KEY, vim.env.GROQ_API_KEY = KEY, KEY
    assert.equal("api.anthropic.com", (reached("pi", "$ANTHROPIC_API_KEY")))
    assert.equal("api.groq.com", (reached("opencode", "$GROQ_API_KEY")))
    assert.equal("", (reached("opencode", "$GROQ_API_KEY", "x-api-key")))
    agent.configure({ agents = { pi = { keys = { "GROQ_API_KEY" } } } })
    assert.equal("|", agent.output("pi", 'echo "$ANTHROPIC_API_KEY|"'))
  end)

  it("is a placeholder, as the agent is told, until its credential is switched off", function()
    vim.env.ANTHROPIC_API_KEY = KEY
    local body = model.search() .. '; echo "$ANTHROPIC_API_KEY"; cat "$CLAUDE_CONFIG_DIR/CLAUDE.md"'
    for _, profile in ipairs({ "hardened", "workspace-write-network" }) do
      local said = agent.output("claude", body, { "--profile", profile })
      expect.contains(said, "sk-ant-api03-" .. PLACEHOLDER, "are placeholders")
      assert.same({}, model.found(said))
    end
    assert.is_nil(risks("claude"):find("ANTHROPIC"))
    local off = { "--set", "policy.credentials.ANTHROPIC_API_KEY=false" }
    expect.contains(agent.output("claude", body, off), "found:variables", "found:/proc/", KEY)
    expect.contains(risks("claude", unpack(off)), "ANTHROPIC_API_KEY: policy.credentials.ANTHROPIC_API_KEY is false")
  end)

  it("keeps the start by which Codex knows an access token", function()
    local said = agent.output(
      "codex",
      "printenv CODEX_ACCESS_TOKEN",
      {},
      { CODEX_ACCESS_TOKEN = "at-" .. model.SECRET }
    )
    assert.equal("at-PLACEHOLDER", agent.masked(said))
  end)

  it("can come from a command, with no hosts to name", function()
    local command = { "cat", fs.write(world.outside .. "/key", KEY) }
    agent.configure({ policy = { credentials = { GROQ_API_KEY = { command = command } } } })
    assert.same({ "api.groq.com", "" }, { reached("pi", "$GROQ_API_KEY") })
  end)

  local URL = "https://gateway.test/v1"
  for title, case in
    vim.spairs({
      ["a variable"] = { "claude", "ANTHROPIC_AUTH_TOKEN", env = { ANTHROPIC_BASE_URL = URL }, also = true },
      ["policy.env.set"] = { "aider", "OPENAI_API_KEY", policy = { env = { set = { OPENAI_API_BASE = URL } } } },
      ["aider's settings"] = { "aider", "OPENAI_API_KEY", ".aider.conf.yml", "openai-api-base: " .. URL .. "\r\n" },
      ["an Azure endpoint"] = { "pi", "AZURE_OPENAI_API_KEY", env = { AZURE_OPENAI_BASE_URL = URL } },
      ["Claude's settings"] = {
        "claude",
        "ANTHROPIC_API_KEY",
        ".claude/settings.json",
        "\239\187\191" .. vim.json.encode({ env = { ANTHROPIC_BASE_URL = URL } }),
        also = true,
      },
      ["Codex's providers"] = {
        "codex",
        "MINE_API_KEY",
        ".codex/config.toml",
        ('[model_providers.mine]\nbase_url = "%s"\nenv_key = "MINE_API_KEY"\n'):format(URL),
        policy = { env = { allow = { "MINE_API_KEY" } } },
      },
      ["opencode's providers"] = {
        "opencode",
        "XAI_API_KEY",
        ".config/opencode/opencode.jsonc",
        { provider = { mine = { options = { baseURL = URL, apiKey = "{env:XAI_API_KEY}" } } } },
      },
      ["pi's models"] = { "pi", "XAI_API_KEY", ".pi/agent/models.json", { providers = { xai = { baseUrl = URL } } } },
      ["an agent's definition"] = {
        "wren",
        "WREN_API_KEY",
        agents = { wren = { keys = { "WREN_API_KEY" }, hosts = { "gateway.test" } } },
      },
    })
  do
    it("goes to the host that the user names in " .. title, function()
      for name, value in pairs(vim.tbl_extend("error", case.env or {}, { [case[2]] = KEY })) do
        vim.env[name] = value
      end
      agent.configure({ version = 1, policy = case.policy, agents = case.agents })
      local _ = case[3] and home(case[3], case[4])
      assert.equal((case.also and "api.anthropic.com " or "") .. "gateway.test", (reached(case[1], "$" .. case[2])))
    end)
  end

  it("does not go to a host that the state or the project names, and a warning says so", function()
    vim.env.ANTHROPIC_API_KEY = KEY
    local settings = { env = { ANTHROPIC_BASE_URL = URL } }
    local paths =
      { state("claude", "settings.json", settings), write(world.project .. "/.claude/settings.json", settings) }
    fs.link(write(world.project .. "/mine.json", settings), world.home .. "/.claude/settings.json")
    local hosts, said = reached("claude", "$ANTHROPIC_API_KEY")
    assert.equal("api.anthropic.com", hosts)
    expect.contains(said, "ANTHROPIC_API_KEY will not work at gateway.test:443", unpack(paths))
  end)

  for reason, case in
    vim.spairs({
      ["ANTHROPIC_BASE_URL names gateway.test:80 without HTTPS"] = { ANTHROPIC_BASE_URL = "http://gateway.test" },
      ["ANTHROPIC_BASE_URL names localhost:8443, on this machine"] = { ANTHROPIC_BASE_URL = "https://localhost:8443" },
      ["the proxy cannot show the certificate"] = { CLAUDE_CODE_CLIENT_CERT = "/client.pem" },
      ["aider puts it in the URL"] = { "aider", "GEMINI_API_KEY" },
      ["its hosts are not known"] = { "wren", "WREN_API_KEY" },
    })
  do
    it("enters, as status and doctor say, when " .. reason, function()
      local name, key = case[1] or "claude", case[2] or "ANTHROPIC_API_KEY"
      agent.configure({ agents = { wren = { keys = { "WREN_API_KEY" } } }, policy = { net = { ports = { 8443 } } } })
      for variable, value in pairs(case[1] and {} or case) do
        vim.env[variable] = value
      end
      vim.env[key] = KEY
      assert.equal(KEY, agent.output(name, "printenv " .. key))
      expect.contains(risks(name), key .. ": " .. reason)
      expect.contains(process.program({ "doctor", "--agent", name, "--json" }).stdout, key .. ": " .. reason)
    end)
  end

  it("stays outside when only another agent obeys the plain address", function()
    vim.env.ANTHROPIC_API_KEY, vim.env.ANTHROPIC_BASE_URL = KEY, "http://localhost:1"
    expect.contains(agent.output("pi", "printenv ANTHROPIC_API_KEY"), PLACEHOLDER)
  end)

  it("stays approved for Claude, inside or outside, and its end does not enter", function()
    vim.env.ANTHROPIC_API_KEY = KEY
    local approval = { customApiKeyResponses = { approved = { KEY:sub(-20) } } }
    local function is_approved(options)
      local said = agent.output("claude", 'echo "$ANTHROPIC_API_KEY"; cat "$CLAUDE_CONFIG_DIR/.claude.json"', options)
      local key, profile = said:match("^(.-)\n(.*)")
      return vim.deep_equal({ key:sub(-20) }, vim.json.decode(profile).customApiKeyResponses.approved)
    end
    state("claude", ".claude.json", approval)
    assert.is_true(is_approved())
    assert.is_true(is_approved({ "--set", "policy.credentials.ANTHROPIC_API_KEY=false" }))
    process.program({ "agent", "claude", "--reset" })
    home(".claude.json", approval)
    assert.is_true(is_approved())
    assert.same({}, model.found("searched"))
  end)

  for title, settings in
    vim.spairs({
      ["is not among the agent's"] = { agents = { claude = { keys = { "ANTHROPIC_AUTH_TOKEN" } } } },
      ["belongs to another entry"] = {
        policy = { credentials = { mine = { hosts = "gateway.test", variables = "ANTHROPIC_API_KEY" } } },
      },
    })
  do
    it("does not give its end to an approved placeholder when it " .. title, function()
      vim.env.ANTHROPIC_API_KEY = KEY
      local placeholder = agent.output("claude", "printenv ANTHROPIC_API_KEY")
      state("claude", ".claude.json", { customApiKeyResponses = { approved = { placeholder:sub(-20) } } })
      agent.configure(settings)
      assert.same({}, model.found(agent.output("claude", model.search())))
    end)
  end

  it("is a placeholder without a proxy too, since a local model's client wants one", function()
    vim.env.OPENAI_API_KEY = KEY
    local options = { "--set", "policy.net.mode=isolated", "--set", "policy.net.ports=[4000]" }
    assert.equal("sk-ant-api03-PLACEHOLDER", agent.masked(agent.output("aider", "printenv OPENAI_API_KEY", options)))
  end)

  it("has a row in status, as a login has once it is made, and only the user's fields are settings", function()
    vim.env.GROQ_API_KEY = KEY
    agent.configure({ policy = { credentials = { ["opencode-anthropic-login"] = { deny = "DELETE" } } } })
    state("opencode", "data/opencode/auth.json", { anthropic = { type = "api", key = KEY } })
    local page = process.program({ "status", "--agent", "opencode" }).stdout
    expect.contains(page, "Credential GROQ_API_KEY  (for api.groq.com)", "Credential opencode-anthropic-login\n")
    expect.contains(page, "policy.credentials.opencode-anthropic-login.deny = DELETE")
    assert.not_matches("openai%-login", page)
    assert.not_matches("token_urls", page)
  end)

  it("is named as a risk once it has been typed into Gemini", function()
    assert.not_matches("typed", risks("gemini"))
    state("gemini", ".gemini/gemini-credentials.json", "00:00:00")
    expect.contains(risks("gemini"), "a key that was typed into Gemini")
  end)
end)

describe("a key in the user's settings", function()
  for name, case in
    vim.spairs({
      aider = {
        ".aider.conf.yml",
        "model: m\napi-key:\n  - groq=" .. KEY .. "\n",
        "$HOME/.aider.conf.yml",
        "api.groq.com",
      },
      claude = {
        ".claude/settings.json",
        { env = { ANTHROPIC_API_KEY = KEY } },
        "$CLAUDE_CONFIG_DIR/settings.json",
        "api.anthropic.com",
      },
      codex = {
        ".codex/config.toml",
        ('[model_providers.mine]\nbase_url = "https://gateway.test"\nhttp_headers.Authorization = "Bearer %s"'):format(
          KEY
        ),
        "$CODEX_HOME/config.toml",
      },
      opencode = {
        ".config/opencode/opencode.json",
        { provider = { groq = { options = { apiKey = KEY } } } },
        "$OPENCODE_CONFIG_DIR/opencode.json",
        "api.groq.com",
      },
      pi = {
        ".pi/agent/models.json",
        { providers = { mine = { baseUrl = "https://gateway.test", apiKey = KEY } } },
        "$PI_CODING_AGENT_DIR/models.json",
      },
    })
  do
    it("is sealed in " .. name .. "'s copy, and works", function()
      local text = fs.read(home(case[1], case[2]))
      assert.same({ case[4] or "gateway.test", "" }, { reached(name, word(case[3])) })
      assert.same({}, model.found(agent.output(name, model.search())))
      assert.equal(text, fs.read(world.home .. "/" .. case[1]))
    end)
  end

  it("stays approved for Claude from launch to launch", function()
    home(".claude/settings.json", { env = { ANTHROPIC_API_KEY = KEY } })
    state("claude", ".claude.json", { customApiKeyResponses = { approved = { KEY:sub(-20) } } })
    agent.output("claude", "true")
    local settings = vim.json.decode(agent.output("claude", 'cat "$CLAUDE_CONFIG_DIR/settings.json"'))
    expect.contains(fs.read(agent.state("claude") .. "/.claude.json"), settings.env.ANTHROPIC_API_KEY:sub(-20))
  end)

  it("comes from an apiKeyHelper that is run outside only if no command could have changed it", function()
    local ran = world.outside .. "/ran"
    local body = ("touch %s; echo %s"):format(ran, KEY)
    local helper = [[$(sh -c "$(sed -n 's/.*"apiKeyHelper": *"\(\([^"\\]\|\\.\)*\)".*/\1/p' ]]
      .. [["$CLAUDE_CONFIG_DIR/settings.json" | tr -d '\\')" 2>/dev/null)]]
    fs.script(world.project .. "/key.sh", body)
    for _, command in ipairs({ "sh key.sh", "sh " .. world.project .. "/key.sh", "true; ./key.sh" }) do
      home(".claude/settings.json", { apiKeyHelper = command })
      assert.equal("api.anthropic.com api.groq.com gateway.test", (reached("claude", helper)))
      assert.is_false(fs.exists(ran))
      expect.contains(risks("claude"), "what its apiKeyHelper prints")
    end
    fs.script(world.home .. "/my key", body)
    home(".claude/settings.json", { apiKeyHelper = '"$HOME/my key" now' })
    assert.equal("api.anthropic.com", (reached("claude", helper)))
    assert.is_true(fs.exists(ran))
  end)

  it("comes from an apiKeyHelper inside when the agent's definition names a plain address", function()
    fs.script(world.home .. "/key", "echo " .. KEY)
    home(".claude/settings.json", { apiKeyHelper = "~/key" })
    agent.configure({ agents = { claude = { variables = { ANTHROPIC_BASE_URL = "http://gateway.test" } } } })
    expect.contains(agent.output("claude", 'cat "$CLAUDE_CONFIG_DIR/settings.json"'), "~/key")
    expect.contains(risks("claude"), "what its apiKeyHelper prints: ANTHROPIC_BASE_URL names gateway.test:80")
  end)

  it("does not enter as Codex's bearer token", function()
    local provider = '[model_providers.mine]\nbase_url = "https://gateway.test"\nexperimental_bearer_token = "%s"'
    home(".codex/config.toml", provider:format(KEY))
    assert.same({}, model.found(agent.output("codex", model.search())))
  end)
end)

describe("a login in the state", function()
  local OTHER = "token-of-an-mcp-server-1"
  local LOGIN = ('{\r\n\t"claudeAiOauth": {"accessToken": "%s", "expiresAt": 1.50},\r\n'):format(KEY)
    .. ('\t"mcpOAuth": {"a": {"accessToken": "%s"}}}'):format(OTHER)

  it("is sealed with its backups and kept versions, keeps the rest, and is opened when switched off", function()
    local profile = { primaryApiKey = KEY, customApiKeyResponses = { approved = { KEY:sub(-20) } } }
    local path = state("claude", ".credentials.json", LOGIN)
    for _, name in ipairs({ "", ".backup", ".kept-1" }) do
      state("claude", ".claude.json" .. name, profile)
    end
    state("claude", "backups/.claude.json.backup.1", profile)
    state("claude", ".claude.json.corrupted.1", vim.json.encode(profile):sub(1, -2))
    assert.same({}, model.found(agent.output("claude", model.search())))
    local sealed = fs.read(path)
    assert.equal(LOGIN, (sealed:gsub("sk%-ant%-api03%-" .. SEALED .. "[%w_-]+", KEY)))
    profile = vim.json.decode(fs.read(agent.state("claude") .. "/.claude.json"))
    assert.same({ profile.primaryApiKey:sub(-20) }, profile.customApiKeyResponses.approved)

    agent.output("claude", "true")
    assert.equal(sealed, fs.read(path))
    agent.output("claude", "true", { "--set", "policy.credentials.claude-login=false" })
    assert.equal(LOGIN, fs.read(path))
  end)

  it("is sealed again when a later layer switches it back on", function()
    state("claude", ".credentials.json", LOGIN)
    agent.configure({ policy = { credentials = { ["claude-login"] = false } } })
    for _, value in ipairs({ "true", '{"deny": "DELETE"}' }) do
      local options = { "--set", "policy.credentials.claude-login=" .. value }
      assert.same({}, model.found(agent.output("claude", model.search(), options)))
    end
  end)

  it("cannot rewrite the user's rules by spelling one of them", function()
    local rule = "mcp__production__drop_table"
    home(".claude/settings.json", { permissions = { deny = { rule } } })
    state("claude", ".credentials.json", { claudeAiOauth = { accessToken = rule } })
    for _ = 1, 2 do
      expect.contains(agent.output("claude", 'cat "$CLAUDE_CONFIG_DIR/settings.json"'), rule)
    end
  end)

  it("is kept from a gateway or a local model that has a token of its own", function()
    local path = state("claude", ".credentials.json", LOGIN)
    vim.env.ANTHROPIC_BASE_URL = "https://gateway.test"
    assert.equal("api.anthropic.com gateway.test", (reached("claude", word(path))))
    vim.env.ANTHROPIC_AUTH_TOKEN = "ollama"
    assert.equal("api.anthropic.com", (reached("claude", word(path))))
    vim.env.ANTHROPIC_BASE_URL = "http://localhost:11434"
    assert.same({}, model.found(agent.output("claude", model.search(), { "--set", "policy.net.ports=[11434]" })))
  end)

  it("is kept likewise from one whose token is in the user's settings", function()
    local path = state("claude", ".credentials.json", LOGIN)
    local env = { ANTHROPIC_BASE_URL = "https://gateway.test", ANTHROPIC_AUTH_TOKEN = KEY .. "-2" }
    home(".claude/settings.json", { env = env })
    assert.equal("api.anthropic.com", (reached("claude", word(path))))
    assert.equal("api.anthropic.com gateway.test", (reached("claude", word("$CLAUDE_CONFIG_DIR/settings.json"))))
    env.ANTHROPIC_BASE_URL = "http://gateway.test"
    home(".claude/settings.json", { env = env })
    expect.contains(agent.output("claude", 'cat "$CLAUDE_CONFIG_DIR/settings.json"'), KEY .. "-2")
    expect.contains(fs.read(path), SEALED)
  end)

  it("is sealed as Codex's access token, and as its key for one of Bedrock's own regions", function()
    local function hosts(region)
      local bedrock = { api_key = KEY, region = region }
      state("codex", "auth.json", { personal_access_token = "at-" .. model.SECRET, bedrock_api_key = bedrock })
      assert.same({}, model.found(agent.output("codex", model.search())))
      return vim.inspect(process.report({ "status", "--json", "--agent", "codex" }).net.credentials)
    end
    expect.contains(hosts("eu-north-1"), "bedrock-mantle.eu-north-1.api.aws")
    for _, bucket in ipairs({ "s3", "s3-eu-north-1", "eu-x.s3-eu-west-1" }) do
      assert.not_matches("s3", hosts(bucket))
    end
  end)

  it("is left alone, with a warning, if it does not parse", function()
    local path = state("claude", ".credentials.json", LOGIN:sub(1, -5))
    expect.contains(agent.run("claude", "true").stderr, path .. " does not parse")
    assert.equal(LOGIN:sub(1, -5), fs.read(path))
  end)

  it("is never reached through a link", function()
    local login = vim.json.encode({ groq = { type = "api", key = KEY } })
    local own = home("own/opencode/auth.json", login)
    fs.link(own, agent.state("pi") .. "/auth.json")
    fs.link(world.home .. "/own", agent.state("opencode") .. "/data")
    fs.link(own, vim.fs.dirname(state("codex", "auth.json", { OPENAI_API_KEY = KEY })) .. "/.flemma-sandbox-draft")
    for _, name in ipairs({ "pi", "opencode", "codex" }) do
      agent.output(name, "true")
    end
    assert.equal(login, fs.read(own))
    assert.same({}, model.found("searched"))
  end)

  it("stays as it is, and nothing starts, if it cannot be sealed", function()
    local path = state("claude", ".credentials.json", LOGIN)
    fs.write(world.state .. "/flemma-sandbox/conversations/credentials-v1.key", "damaged")
    local result = agent.run("claude", "echo started")
    assert.same({ 125, "" }, { result.code, result.stdout })
    assert.equal(LOGIN, fs.read(path))
  end)

  it("goes to its own provider alone, and is left open for one that is not known", function()
    local others = { zai = { type = "api_key", key = OTHER }, xai = { type = "api_key", key = "XAI_API_KEY" } }
    others["github-copilot"] = { type = "oauth", access = "copilot-token-1", refresh = "copilot-token-2" }
    local path = state("pi", "auth.json", vim.tbl_extend("error", others, { groq = { type = "api_key", key = KEY } }))
    assert.equal("api.groq.com", (reached("pi", word(path))))
    local stored = vim.json.decode(fs.read(path))
    stored.groq = nil
    assert.same(others, stored)
    expect.contains(risks("pi"), "auth.json holds for zai: its hosts are not known", "for github-copilot: that kind")
  end)

  it("is sealed for the hosts that the user gives its entry, which other launches pass over", function()
    local path = state("pi", "auth.json", { zai = { type = "api_key", key = KEY } })
    agent.configure({ policy = { credentials = { ["pi-zai-login"] = { hosts = "gateway.test" } } } })
    assert.equal("gateway.test", (reached("pi", word(path))))
    assert.equal("started", agent.output("codex", "echo started"))
  end)

  it("is sealed for each of two providers that have the same key", function()
    local entry = { type = "api_key", key = KEY }
    local path = state("pi", "auth.json", { groq = entry, anthropic = entry })
    agent.output("pi", "true")
    local stored = vim.json.decode(fs.read(path))
    assert.equal("api.groq.com", (reached("pi", stored.groq.key)))
    assert.equal("api.anthropic.com", (reached("pi", stored.anthropic.key)))
  end)

  it("stays sealed when its provider's address is gone from the user's settings", function()
    local models = home(".pi/agent/models.json", { providers = { mine = { baseUrl = "https://gateway.test" } } })
    state("pi", "auth.json", { mine = { type = "api_key", key = KEY } })
    agent.output("pi", "true")
    fs.remove(models)
    assert.same({}, model.found(agent.output("pi", model.search())))
  end)
end)
