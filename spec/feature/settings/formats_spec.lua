-- Each file holds "hunter2" wherever its format allows a secret, and settings that have to stay.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

local FILES = {
  [".npmrc"] = {
    [[
_authToken=hunter2
@token-corp:registry=https://me:hunter2/x@npm.test/@all/
; //npm.test/:_authToken=hunter2
"//npm.test/:_password" = "hunter2"
key="-----BEGIN RSA
hunter2
-----END"
@fury:registry=https://npm-proxy.fury.io/Xhunter2aEGk/acme/
//npm-proxy.fury.io/Xhunter2aEGk/acme/:always-auth=true
@azure:registry=https://pkgs.dev.azure.com/acme/0b1c2d3e-1111-2222-3333-444455556666/_packaging/feed/
always-auth=true
proxy=me:hunter2@proxy.test:3128
min-release-age=3 # _auth=hunter2
ignore-scripts=true]],
    "@token-corp:registry=https://npm.test/@all/",
    "@fury:registry=https://npm-proxy.fury.io/acme/",
    "acme/0b1c2d3e-1111-2222-3333-444455556666/_packaging",
    "always-auth=true",
    "proxy=proxy.test:3128",
    "min-release-age=3",
    "ignore-scripts=true",
  },
  [".config/pnpm/rc"] = { "# old: _authToken=hunter2\nminimum-release-age=60", "minimum-release-age=60" },
  [".yarnrc"] = {
    'registry "https://me:hunter2@npm.test"\n"//npm.test/:_authToken" hunter2\nignore-scripts true',
    'registry "https://npm.test"',
    "ignore-scripts true",
  },
  [".yarnrc.yml"] = {
    [[
npmAuthToken: >-
  hunter2

  hunter2
enableScripts: false # npmAuthIdent: hunter2
npmScopes:
  secret:
    npmAuthIdent: "me:
      hunter2"
    npmRegistryServer: https://hunter2@npm.test
  other: { "npmAuthToken":'hunter2, ''}', npmAlwaysAuth: true }
  third:
    'npmAuthToken' :
      hunter2
npmMinimalAgeGate: 3d]],
    "enableScripts: false",
    "npmRegistryServer: https://npm.test",
    "npmAlwaysAuth: true }",
    "npmMinimalAgeGate: 3d",
  },
  [".bunfig.toml"] = {
    [[
[install]
registry = { url = "https://npm.test", "t\u006fken" = """
hunter2""" } # password = "hunter2"
[install.scopes]
token = 'https://me:hunter2@scope.test']],
    "https://npm.test",
    "https://scope.test",
  },
  [".config/pip/pip.conf"] = {
    [[
[global]
index-url: https://hunter2@pypi.test/simple
extra-index-url =
    https://one.test/simple
# https://me:hunter2@old.test

    https://me:p@hunter2@two.test/simple?token=hunter2
    https://dl.cloudsmith.io/hunter2AbCdEfGhI/acme/own/
    https://acme.test/api/pypi/pypi-internal-releases-2024/simple
require-hashes = true]],
    "/pypi-internal-releases-2024/simple",
    "index-url: https://pypi.test/simple",
    "    https://two.test/simple",
    "require-hashes = true",
  },
  [".pip/pip.conf"] = { "[global]\nindex-url=https://a:hunter2@old.test", "index-url=https://old.test" },
  [".pypirc"] = { "[own]\npassword:\n  hunter2\nrepository = https://pypi.test", "repository = https://pypi.test" },
  [".config/uv/uv.toml"] = {
    'exclude-newer = "7 days"\n[[index]]\nurl = "https://me:hunter2@pypi.test/simple"\ndefault = true',
    "7 days",
    "https://pypi.test/simple",
  },
  [".config/pypoetry/auth.toml"] = { '[pypi-token]\nown = "hunter2"\n[certificates.own]\ncert = "/ca"', "/ca" },
  [".condarc"] = {
    "channels:\n- https://conda.test/t/ab-hunter2-cd/own\n- 'https://me:hunter2@two.test'\nssl_verify: true",
    "- https://conda.test/own",
    "'https://two.test'",
  },
  [".cargo/config"] = {
    'registries.own.token = "hunter2"\nregistries.own.index = "sparse+https://crates.test/"',
    "sparse+https://crates.test/",
  },
  [".cargo/config.toml"] = {
    "[env]\nMY_TOKEN = { value = 'hunter2', force = true }\n[registries.token]\nindex = 'https://own.test'",
    "https://own.test",
  },
  [".config/go/env"] = {
    "GOPROXY=https://one.test,https://me:hunter2@two.test|direct\nGOPRIVATE=*.test",
    "GOPROXY=https://one.test,https://two.test|direct",
    "GOPRIVATE=*.test",
  },
  [".m2/settings.xml"] = {
    [==[
<?xml version="1.0"?>
<settings a="b>c"><!-- <password>hunter2</password> -->
  <server><id>own</id><password
    ><![CDATA[</password>hunter2]]><!-- </password> -->hunter2</password>
    <httpHeaders><property><name>Job</name><value>hunter2</value></property></httpHeaders>
  </server>
  <url>https://me:<![CDATA[hunter2]]>&#64;maven.test/a&amp;b</url>
  <url>https://packagecloud.io/priv/hunter2abc/acme/own</url>
  <properties><sonar.login>hunter2</sonar.login><sonar.token>hunter2</sonar.token></properties>
</settings>]==],
    "<id>own</id>",
    "<url>https://maven.test/a&amp;b</url>",
    "<sonar.token></sonar.token>",
  },
  [".gradle/gradle.properties"] = {
    [[
org.gradle.jvmargs=-Xmx2g -Dhttp.proxyPassword=hunter2 -Dx=y
nexusP\u0061ssword : a\
   hunter2
gpr.key hunter2
! signing.password=hunter2
deploy=hunter2hunter2hunter2hunter2
nexusUrl=https\://me\:hunter2@maven.test/
org.gradle.caching=true]],
    "-Xmx2g -Dhttp.proxyPassword= -Dx=y",
    "nexusPassword=\n",
    "nexusUrl=https://maven.test/",
    "org.gradle.caching=true",
  },
  [".gradle/init.d/own.gradle"] = {
    [[
def token = "aws codeartifact get-authorization-token".execute().text
def word = 'hunter2' // password 'hunter2'
System.setProperty("http.proxyPassword", "hunter2")
allprojects { repositories { maven {
  url "https://maven.test/"
  credentials { username 'me'; password word }
  credentials(HttpHeaderCredentials) {
    value = System.getenv("JOB") ?:
      '''hunter2'''
  }
  name = "after"
} } }]],
    'url "https://maven.test/"',
    "username 'me'",
    "get-authorization-token",
    'getenv("JOB")',
    '"after"',
  },
  [".gradle/init.gradle"] = { "def pattern = ~/it's/", "~/it's/" },
  [".gemrc"] = {
    "---\n:sources:\n- https://hunter2@gems.test/\n:own: hunter2hunter2hunter2hunter2\n:github_key: hunter2",
    "- https://gems.test/",
  },
  [".bundle/config"] = {
    '---\nBUNDLE_GEMS__TEST: "me:hunter2"\nBUNDLE_NEXUS: "me:hunter2"\nBUNDLE_BUILD__PG: "--with"',
    "BUNDLE_BUILD__PG",
  },
  [".config/NuGet/NuGet.Config"] = { '<a><add key="http_proxy.password" value="hunter2"/><clear/></a>', "<clear/>" },
  [".docker/config.json"] = {
    [[
{ "auths": { "r.test": { "auth": "hunter2" } }, "credsStore": "hunter2", "credHelpers": { "r.test": "hunter2" },
  "proxies": { "default": { "httpProxy": "http:\/\/me:hunter2@proxy.test" } }, "detachKeys": "ctrl-e" }]],
    "http://proxy.test",
    "ctrl-e",
  },
}

local SAVED = {
  plainly = function(text)
    return text .. "\n"
  end,
  ["with a BOM and CRLF, behind links"] = function(text)
    return "\239\187\191" .. text:gsub("\n", "\r\n")
  end,
}

for _, profile in ipairs({ "default", "workspace-write", "hardened" }) do
  for how, save in vim.spairs(SAVED) do
    it(("under %s, a config saved %s has its settings and no secret"):format(profile, how), function()
      vim.env.XDG_CONFIG_HOME = nil
      local script = {}
      for name, file in vim.spairs(FILES) do
        local path = world.home .. "/" .. name
        local real = fs.write(how == "plainly" and path or world.home .. "/dotfiles/" .. name, save(file[1]))
        if real ~= path then
          fs.link(real, path)
        end
        table.insert(script, ("cat %s %s; printf '\\0'"):format(path, real))
      end
      local argv = { "run", "--profile", profile, "--set", "policy.network=false", "--" }
      local result = process.program(vim.list_extend(argv, process.sh(table.concat(script, "\n"))))
      assert.equal("", result.stderr)
      local seen = vim.gsplit(result.stdout:gsub("\r", ""), "%z")
      for name, file in vim.spairs(FILES) do
        local text = seen()
        assert.is_nil(text:find("hunter2"), name .. "\n" .. text)
        expect.contains(text, unpack(file, 2))
      end
    end)
  end
end

for name, case in
  vim.spairs({
    [".cargo/config.toml"] = { '[a]\ntoken = "hunter2', "it is not valid TOML near line 2" },
    [".bunfig.toml"] = { "name = 'Ren\233e'\ntoken = 'hunter2'", "it is not UTF-8" },
    [".docker/config.json"] = { '{ "auths": "hunter2"', "it is not a JSON object" },
    [".m2/settings.xml"] = { "<a>\n<password>hunter2</a>", "line 2 has a closing tag" },
    [".m2/toolchains.xml"] = { '<!DOCTYPE a [<!ENTITY b "hunter2">]><a/>', "line 1 has a declaration" },
    [".yarnrc.yml"] = { "a: &b hunter2\nnpmAuthToken: *b", "line 2 has a secret that is an alias" },
    [".npmrc"] = { ("_auth=hunter2"):gsub(".", "%0\0"), "it has NUL bytes" },
  })
do
  it(("a ~/%s that cannot be understood is hidden, with the cause"):format(name), function()
    local path = fs.write(world.home .. "/" .. name, case[1])
    local result = process.program({ "run", "--", "cat", path })
    assert.same({ 1, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, path .. " is hidden with its settings", case[2])
    assert.is_nil(result.stderr:find("hunter2"))
    policy.output({ policy = { ro_paths = { path } } }, "cat " .. path)
  end)
end

it("XML that is saved as UTF-16 has its settings and no secret", function()
  local text = '<?xml version="1.0" encoding="utf-16"?><a><b>é😀</b><password>hunter2</password></a>'
  for encoding, mark in pairs({ ["utf-16le"] = "\255\254", ["utf-16be"] = "\254\255" }) do
    local bytes = vim.system({ "iconv", "-f", "utf-8", "-t", encoding }, { stdin = text }):wait().stdout
    local path = fs.write(world.home .. "/.m2/settings.xml", mark .. bytes)
    assert.equal("<a><b>é😀</b><password></password></a>", policy.output({}, "cat " .. path))
  end
end)
