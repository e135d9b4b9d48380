-- A credential with token_urls: its tokens are sealed on their way in, and opened on their way out.

local fs = require("spec.support.fs")
local keyed = require("spec.support.keyed")
local process = require("spec.support.process")
local world = require("spec.support.world")

local prints = keyed.prints
local HOSTS = { "api.test", "auth.test", "second.test", "plain.test" }
local LOG_IN = "curl -sS -d code=granted https://auth.test/oauth/token >login.json"

local function logins(mode)
  local credentials = {
    first = { hosts = "api.test", token_urls = "auth.test/oauth/token" },
    second = { hosts = "second.test", token_urls = "second.test/oauth/token" },
  }
  return { credentials = credentials, net = { mode = mode or "proxied" } }
end

--- Runs a script with the stored access token in $API_KEY and the refresh token in $REFRESH.
local function use(rig, script, mode)
  local tokens = vim.json.decode(fs.read("login.json"))
  local variables = ("API_KEY='%s' REFRESH='%s'\n"):format(tokens.access_token, tokens.refresh_token)
  return rig.script(variables .. script, logins(mode))
end

describe("a login", function()
  it("is stored sealed, keeps what is public, and works in a later sandbox and nowhere else", function()
    local rig = keyed.start({ hosts = HOSTS })
    prints("", rig.script(LOG_IN, logins()))
    local tokens = vim.json.decode(fs.read("login.json"))
    assert.matches("^sk%-ant%-oat01%-flemma_sealed_1_[%w_-]+$", tokens.access_token)
    assert.matches("^flemma_sealed_1_[%w_-]+$", tokens.refresh_token)
    assert.matches(
      "^eyJhbGciOiJub25lIn0%.eyJlbWFpbCI6Im1lQGV4YW1wbGUuY29tIn0%.flemma_sealed_1_[%w_-]+$",
      tokens.id_token
    )
    assert.matches("^flemma_sealed_1_", tokens.account.api_key)
    assert.same({ 60, "me" }, { tokens.expires_in, tokens.account.name })
    prints("welcome\n", use(rig, "ask https://api.test/"))
    assert.matches("^<Bearer sk%-ant%-oat01%-%*+>$", use(rig, "ask https://api.test/echo/split", "open").stdout)
    vim.env.API_KEY = tokens.access_token
    prints("stranger\n", rig.unconfined(keyed.FUNCTIONS .. "ask https://api.test/"))
    assert.equal("", keyed.leaks())
  end)

  it("is refreshed by a form and by JSON", function()
    local rig = keyed.start({ hosts = HOSTS })
    rig.script(LOG_IN, logins())
    for _, body in ipairs({
      [[-d grant_type=refresh_token --data-urlencode "refresh_token=$REFRESH"]],
      [[-H 'Content-Type: application/json' -d "{\"scope\": \"a/b\", \"refresh_token\": \"$REFRESH\"}"]],
    }) do
      local script = "curl -fsS " .. body .. " https://auth.test/oauth/token >login.json && ask https://api.test/"
      prints("stranger\n", use(rig, script))
      prints("welcome\n", use(rig, "ask https://api.test/"))
    end
    assert.same({ scope = "a/b", refresh_token = keyed.MARK .. "/Refresh+2" }, vim.json.decode(rig.requests()[5].body))
    assert.equal("", keyed.leaks())
  end)

  it("is not opened for another credential, host, path or field, nor once it has been changed", function()
    local rig = keyed.start({ hosts = HOSTS })
    rig.script(LOG_IN, logins())
    local script = [[
      ask https://second.test/; ask https://plain.test/
      for url in second.test/oauth/token auth.test/oauth/other api.test/oauth/token; do
        curl -sS -d "refresh_token=$REFRESH" "https://$url"
      done
      curl -sS -d "state=$REFRESH" https://auth.test/oauth/token
      API_KEY=${API_KEY%????????}AAAAAAAA; ask https://api.test/]]
    local result = use(rig, script)
    assert.same({ 0, nil }, { result.code, (result.stdout:find("welcome")) })
    assert.is_true(#rig.requests() > 2)
    assert.is_false(vim.list_contains(rig.keyed(), true))
  end)

  it("is sealed however the token URL is spelled", function()
    local rig = keyed.start({ hosts = HOSTS })
    local script = [[for url in 'AUTH.test:443/oauth/token?a=b' auth.test./oauth/token; do
      curl -sS -d code=granted "https://$url" | grep -c flemma_sealed_1_
    done]]
    prints("1\n1\n", rig.script(script, logins()))
  end)

  it("depends on a key that no sandbox can read", function()
    local rig = keyed.start({ hosts = HOSTS })
    rig.script(LOG_IN, logins())
    local file = process.output({ "find", world.state, "-name", "credentials-v1.key" })
    local script = ("grep -rlsF %s '%s' '%s'; echo searched"):format("-f key", world.home, world.runtime)
    fs.write("key", fs.read(file))
    prints(file .. "\nsearched\n", rig.unconfined(script))
    for _, flags in ipairs({ {}, { "--backend", "landlock" }, { "--set", "policy.guards.secrets=false" } }) do
      prints("searched\n", rig.script(script, logins("open"), flags))
    end
    fs.remove(file)
    assert.not_matches("welcome", use(rig, "ask https://api.test/").stdout)
  end)
end)
