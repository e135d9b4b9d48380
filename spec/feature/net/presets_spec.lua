-- The real git, gh, glab and package managers, against spec/support/keyed.py under the real hosts' names.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local keyed = require("spec.support.keyed")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")
local yarn = require("spec.support.yarn")

local prints = keyed.prints
local HOSTS = { "github.com", "api.github.com", "gitlab.com", "registry.npmjs.org", "registry.yarnpkg.com", "git.test" }
local LANDLOCK, HARDENED = { "--backend", "landlock" }, { "--profile", "hardened" }
local LOGIN = "//registry.npmjs.org/:_authToken="

local function start()
  local rig = keyed.start({ hosts = HOSTS })
  vim.env.API_KEY, vim.env.GIT_TERMINAL_PROMPT, vim.env.npm_config_update_notifier = nil, "0", "false"
  function rig.with(credentials, script, flags)
    return rig.script(script, { credentials = credentials, net = {} }, flags)
  end
  return rig
end

local function make_remote(rig)
  git.run(world.root, "clone", "-q", "--bare", git.init(world.root .. "/seed"), rig.repositories .. "/r.git")
  return rig.repositories .. "/r.git"
end

local function last_login(rig)
  return vim.base64.decode(table.remove(rig.requests()).headers.authorization:match("^Basic (.*)"))
end

describe("git over HTTPS", function()
  it("clones and pushes with the github preset, and not without", function()
    local rig = start()
    local remote = make_remote(rig)
    vim.env.GITHUB_TOKEN = keyed.KEY
    local script = [[cd "$(mktemp -d -p .)" && git clone -q https://github.com/git/r.git . &&
      head -c 2000000 /dev/urandom >large && git add large && git commit -qm large && git push -q && git rev-parse @]]
    expect.contains(rig.with({ github = false }, script).stderr, "could not read Username")
    for _, flags in ipairs({ {}, LANDLOCK, HARDENED }) do
      local result = rig.with({ github = true }, script, flags)
      prints(git.run(remote, "rev-parse", "main") .. "\n", result)
    end
    assert.equal("x-access-token:" .. keyed.KEY, last_login(rig))
    assert.equal("", keyed.leaks())
  end)

  it("logs in under each credential's git_user, and keeps the user's helper for other hosts only", function()
    local rig = start()
    make_remote(rig)
    vim.env.GITLAB_TOKEN, vim.env.OWN = keyed.KEY, keyed.KEY
    vim.env.GIT_CONFIG_PARAMETERS = "'spec.kept'='yes'"
    git.run(".", "config", "--global", "credential.helper", "!f() { grep ^host= >>asked; }; f")
    local credentials = { gitlab = true, OWN = { hosts = "git.test:443", git_user = "me@example.com" } }
    for host, user in pairs({ ["gitlab.com"] = "oauth2", ["git.test"] = "me@example.com" }) do
      local script = "git config spec.kept; git ls-remote https://%s/git/r.git main | cut -f2"
      prints("yes\nrefs/heads/main\n", rig.with(credentials, script:format(host)))
      assert.equal(user .. ":" .. keyed.KEY, last_login(rig))
    end
    prints("host=github.com\n", rig.with(credentials, "git ls-remote https://github.com/git/r.git; cat asked"))
  end)

  it("works for an agent, which has none of the user's helpers", function()
    local rig = start()
    make_remote(rig)
    vim.env.GH_TOKEN = keyed.KEY
    fs.script(
      world.put_on_path(world.outside .. "/bin") .. "/pi",
      "git ls-remote https://github.com/git/r.git main | cut -f2"
    )
    local argv =
      vim.list_extend({ process.PROGRAM, "agent" }, keyed.flags({ credentials = { github = true } }, { "pi" }))
    prints("refs/heads/main\n", process.run(rig.here(argv)))
  end)
end)

for program, case in pairs({
  gh = { "github", "gh/hosts.yml", "github.com:\n  user: me\n  oauth_token: %s\n", "GH_TOKEN" },
  glab = {
    "gitlab",
    "glab-cli/config.yml",
    "check_update: false\nhosts:\n  gitlab.com:\n    token: %s\n",
    "GITLAB_TOKEN",
  },
}) do
  local preset, file, login, variable = unpack(case)
  it(program .. " works with its own stored login, which stays hidden, or with a variable", function()
    local path, rig = vim.uv.fs_realpath(requires(program)), start()
    local script = ("%s api user | grep -c username"):format(program)
    vim.env[variable] = keyed.KEY
    prints("1\n", rig.with({ [preset] = true }, script))
    vim.env[variable] = nil
    file = fs.write(world.config .. "/" .. file, login:format(keyed.KEY), "600")
    prints("0\n", rig.with({ [preset] = false }, script))
    local hardened = vim.list_extend({ "--set", "policy.ro_paths=" .. vim.json.encode({ path }) }, HARDENED)
    for _, flags in ipairs({ {}, LANDLOCK, hardened, { "--set", "policy.rw_paths=[]" } }) do
      prints("1\n", rig.with({ [preset] = true }, ("cat '%s'; %s"):format(file, script:gsub(program, path, 1)), flags))
    end
    assert.equal(file .. "\n", keyed.leaks())
  end)
end

describe("the npm preset", function()
  local function sent(rig, script, fields)
    local before = #rig.requests()
    rig.with({ npm = fields or true }, script or 'curl -sS -H "Authorization: $NPM_TOKEN" https://registry.npmjs.org/')
    return rig.requests()[before + 1].headers.authorization
  end

  it("publishes and installs with the token in ~/.npmrc, and keeps the settings beside it", function()
    requires("npm")
    requires("pnpm")
    yarn.install(1)
    local rig = start()
    local file = fs.write(world.home .. "/.npmrc", "save-prefix=~\n" .. LOGIN .. keyed.KEY)
    fs.write("library/package.json", '{ "name": "@me/private", "version": "1.0.0" }')
    fs.write("library/index.js", 'console.log("installed")')
    local script = [[
      (cd library && npm publish --silent)
      for install in "npm install --no-audit" "pnpm add" "yarn add"; do
        (mkdir "${install%% *}" && cd "${install%% *}" && echo {} >package.json && $install @me/private >&2 &&
          node -r @me/private -e "") &
      done; wait; grep -o '~1.0.0' npm/package.json]]
    prints(("installed\n"):rep(3) .. "~1.0.0\n", rig.with({ npm = true }, script))
    assert.equal(file .. "\n", keyed.leaks())
  end)

  it("logs npm in under Landlock and the hardened profile, and with a variable and no ~/.npmrc", function()
    requires("npm")
    local rig = start()
    vim.env.NODE_AUTH_TOKEN = keyed.KEY
    expect.contains(rig.with({ npm = false }, "npm whoami").stderr, "ENEEDAUTH")
    prints("me\n", rig.with({ npm = true }, "npm whoami"))
    vim.env.NODE_AUTH_TOKEN = nil
    fs.write(world.home .. "/.npmrc", LOGIN .. keyed.KEY .. "\n")
    prints("me\n", rig.with({ npm = true }, "npm whoami", LANDLOCK))
    prints("me\n", rig.with({ npm = true }, "npm whoami", HARDENED))
  end)

  it("takes the token that npm would send, however the file is written, unless the policy names another", function()
    local rig, other = start(), "//npm.example.com/:_authToken=${NPM_TOKEN}\n"
    vim.env.NPM_TOKEN, vim.env.MINE = "for-another-registry", keyed.KEY
    for _, text in ipairs({
      "\239\187\191" .. LOGIN .. keyed.KEY .. "\r\n" .. other,
      LOGIN .. "old\n" .. ('  //registry.npmjs.org/:_authToken = "%s"\n; %sx\n'):format(keyed.KEY, LOGIN),
      LOGIN .. keyed.KEY .. " # mine\n//registry.npmjs.org.example.com/:_authToken=x\n",
      LOGIN .. "${MINE}",
    }) do
      fs.write(world.home .. "/.npmrc", text)
      assert.equal(keyed.KEY, sent(rig))
    end
    prints("unset\n", rig.with({ npm = true }, 'echo "${MINE-unset}"'))
    assert.equal("for-another-registry", sent(rig, nil, { variables = "NPM_TOKEN" }))
    assert.equal("printed", sent(rig, nil, { command = "echo printed" }))
    vim.env.NPM_CONFIG_USERCONFIG = fs.write(world.home .. "/work.npmrc", LOGIN .. "moved")
    assert.equal("moved", sent(rig))
  end)

  it("is not needed by a registry whose line refers to a credential's variable", function()
    requires("npm")
    local rig = start()
    vim.env.WORK_TOKEN = keyed.KEY
    fs.write(world.home .. "/.npmrc", "registry=https://git.test/\n//git.test/:_authToken=${WORK_TOKEN}\n")
    prints("me\n", rig.with({ WORK_TOKEN = { hosts = "git.test" } }, "npm whoami"))
  end)
end)
