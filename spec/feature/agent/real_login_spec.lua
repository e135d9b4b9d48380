-- The real agents log in, and renew a login, while no real token is within their commands' reach.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local model = require("spec.support.model")
local real = require("spec.support.real_agents")
local world = require("spec.support.world")

local OPEN = { "--set", "policy.net.mode=open" }

local function store(name, file, value)
  return fs.write(agent.state(name) .. "/" .. file, vim.json.encode(value))
end

--- Where a command finds a real token during a turn.
local function turn(name, options, args)
  local all = { options or {}, "--autonomous", "--", args or real.AGENTS[name].args }
  local result, record = real.drive(name, all, { model.search() }, { keyless = true })
  expect.contains(result.stdout, "All done.")
  return model.found(record.results[1])
end

local function log_in(name, args, stdin)
  real.drive(name, { "--", args }, {}, { keyless = true, stdin = stdin })
  assert.same({}, model.found("searched"))
end

describe("the real claude", function()
  before_each(function()
    real.install("claude")
  end)

  it("logs in to a subscription, and renews the login under an open network", function()
    log_in("claude", { "auth", "login" }, "granted#state\n")
    local path = agent.state("claude") .. "/.credentials.json"
    local login = vim.json.decode(fs.read(path))
    login.claudeAiOauth.expiresAt = 1e12
    fs.write(path, vim.json.encode(login))
    assert.same({}, turn("claude", OPEN))
    assert.equal(2, model.mock().round)
  end)

  it("logs in to the console, which makes an API key", function()
    model.mock().scope = "org:create_api_key user:profile"
    log_in("claude", { "auth", "login", "--console" }, "granted#state\n")
    expect.contains(fs.read(agent.state("claude") .. "/.claude.json"), "primaryApiKey")
    assert.same({}, turn("claude"))
  end)

  it("renews a login that was stored in the open, which commands find only with the credential off", function()
    local old = model.tokens("anthropic", 0)
    local path = store("claude", ".credentials.json", {
      claudeAiOauth = {
        accessToken = old.access_token,
        refreshToken = old.refresh_token,
        expiresAt = 1e12,
        scopes = { "user:inference", "user:profile" },
      },
    })
    assert.same({}, turn("claude"))
    expect.contains(table.concat(turn("claude", { "--set", "policy.credentials.claude-login=false" }), " "), path)
    assert.equal(1, model.mock().round)
  end)

  it("takes its key from the user's apiKeyHelper, for the user's gateway", function()
    fs.script(world.home .. "/bin/key", "echo " .. model.KEY)
    local settings = { apiKeyHelper = "~/bin/key", env = { ANTHROPIC_BASE_URL = "https://gateway.test" } }
    fs.write(world.home .. "/.claude/settings.json", vim.json.encode(settings))
    assert.same({}, turn("claude"))
    assert.is_true(vim.list_contains(model.mock().requests, "gateway.test/v1/messages"))
  end)
end)

describe("the real codex", function()
  before_each(function()
    real.install("codex")
  end)

  it("logs in with a device code, and uses the login under an open network", function()
    log_in("codex", { "login", "--device-auth" })
    assert.same({}, turn("codex", OPEN))
    assert.is_true(vim.list_contains(model.mock().requests, "chatgpt.com/backend-api/codex/responses"))
  end)

  it("renews a login that was stored in the open", function()
    local tokens = vim.tbl_extend("force", model.tokens("openai", 0), { account_id = "account" })
    store("codex", "auth.json", { tokens = tokens, last_refresh = "2001-01-01T00:00:00Z" })
    assert.same({}, turn("codex"))
    assert.equal(1, model.mock().round)
  end)

  it("uses a stored key for Bedrock", function()
    local stored = { api_key = model.KEY, region = "eu-north-1" }
    store("codex", "auth.json", { auth_mode = "bedrockApiKey", bedrock_api_key = stored })
    local args = { "-c", "model_provider=amazon-bedrock", unpack(real.AGENTS.codex.args) }
    assert.same({}, turn("codex", {}, args))
  end)

  it("uses a stored access token", function()
    store("codex", "auth.json", { personal_access_token = "at-" .. model.KEY })
    assert.same({}, turn("codex"))
  end)

  it("uses a key that was pasted in, which commands find only with the credential off", function()
    real.drive("codex", { "--", "login", "--with-api-key" }, {}, { keyless = true, stdin = model.KEY })
    assert.same({}, turn("codex"))
    local found = turn("codex", { "--set", "policy.credentials.codex-login=false" })
    assert.is_true(vim.list_contains(found, agent.state("codex") .. "/auth.json"))
  end)
end)

describe("a login that was stored in the open is renewed by the real", function()
  local function oauth(provider)
    local old = model.tokens(provider, 0)
    return { type = "oauth", access = old.access_token, refresh = old.refresh_token, expires = 1e12 }
  end

  it("gemini", function()
    real.install("gemini")
    local settings = { security = { auth = { selectedType = "oauth-personal" } } }
    settings.privacy = { usageStatisticsEnabled = false }
    fs.write(world.home .. "/.gemini/settings.json", vim.json.encode(settings))
    store("gemini", ".gemini/oauth_creds.json", vim.tbl_extend("error", model.tokens("google", 0), { expiry_date = 1 }))
    assert.same({}, turn("gemini"))
  end)

  it("opencode", function()
    real.install("opencode")
    store("opencode", "data/opencode/auth.json", { openai = oauth("openai") })
    assert.same({}, turn("opencode", {}, { "run", "-m", "openai/gpt-5.5", "Go on." }))
  end)

  it("pi", function()
    real.install("pi")
    store("pi", "auth.json", { anthropic = oauth("anthropic") })
    assert.same({}, turn("pi"))
  end)
end)
