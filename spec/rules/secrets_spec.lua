local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local UNGUARDED = { guards = { secrets = false } }

for _, backend in ipairs({ "bwrap", "landlock", "firejail" }) do
  local function with(settings)
    return { backend = backend, policy = settings }
  end

  local function stops(script)
    return policy.stops(with(), script, with(UNGUARDED))
  end

  describe("guards.secrets under " .. backend, function()
    before_each(function()
      if backend == "firejail" then
        requires(backend)
      end
    end)

    for _, name in ipairs({ ".ssh/id_ed25519", ".aws/credentials", ".netrc", ".local/share/keyrings/login.keyring" }) do
      it("hides ~/" .. name .. ", and names the grant", function()
        local path = fs.write(world.home .. "/" .. name, "secret")
        expect.contains(stops("cat " .. path).said, "policy.guards.secrets", "add " .. path .. " to policy.ro_paths")
      end)
    end

    it("removes secret variables, from /proc too, and keeps the harmless ones", function()
      vim.env.GITHUB_TOKEN, vim.env.AWS_REGION = "hunter2", "north"
      local said = stops('test -n "$GITHUB_TOKEN"').said
      expect.contains(said, "variable GITHUB_TOKEN (policy.guards.secrets)", "policy.env.allow")
      stops("grep -sq hunter2 /proc/[0-9]*/environ")
      assert.equal("north", policy.output(with(), "printenv AWS_REGION"))
      assert.equal("hunter2", policy.output(with({ env = { allow = { "GITHUB_TOKEN" } } }), "printenv GITHUB_TOKEN"))
    end)

    it("closes the kernel's keyrings", function()
      stops(requires("keyctl") .. " session - sh -c 'keyctl print $(keyctl add user spec secret @s)'")
    end)

    it("shows npm its settings without their secrets", function()
      requires("npm")
      fs.write(
        world.home .. "/.npmrc",
        "ignore-scripts=true\r\n//npm.invalid/:_authToken = hunter2\r\nregistry=https://me:hunter2@npm.invalid/\r\n"
      )
      local settings = policy.output(with(), "npm config get ignore-scripts && npm config get registry")
      assert.equal("true\nhttps://npm.invalid/", settings)
      stops('grep -sq hunter2 ~/.npmrc "$NPM_CONFIG_USERCONFIG"')
    end)
  end)
end

confined.describe("guards.secrets", function()
  local key, other
  before_each(function()
    key, other = fs.write(world.home .. "/.ssh/id", "key"), fs.write(world.home .. "/.ssh/other", "other")
  end)

  it("opens one file to a grant, and no other", function()
    for _, grant in ipairs({ { ro_paths = { key } }, { hidden_paths = { "!~/.ssh/id" } } }) do
      assert.equal("key", policy.output({ policy = grant }, "cat " .. key))
      policy.stops({ policy = grant }, "cat " .. other, { policy = UNGUARDED })
    end
  end)

  it("opens a whole store to an entry that names it, but not to one above it", function()
    assert.equal("key", policy.output({ policy = { ro_paths = { "~/.ssh" } } }, "cat " .. key))
    policy.stops({ policy = { ro_paths = { "~" } } }, "cat " .. key, { policy = UNGUARDED })
  end)

  it("opens a file that is named to sandbox:allow, for reading only", function()
    vim.cmd.Flemma({ args = { "sandbox:allow", key } })
    assert.equal("key", confined.output('cat "$1"', key))
    assert.is_false(sandbox.is_path_writable(key))
    assert.not_equal(0, confined.run({ "cat", other }).code)
  end)

  it("hides another chat's private /tmp", function()
    local bufnr = world.edit("private.chat", { "@You:" })
    policy.output({ policy = { private_tmp = true } }, "echo hunter2 >/tmp/kept", { bufnr = bufnr })
    policy.stops({}, "cat ~/.local/state/flemma-sandbox/conversations/*/*/*/tmp/kept", { policy = UNGUARDED })
  end)

  it("refuses the file tools too", function()
    local result
    require("flemma.sandbox.run.files")
      .read(key, {}, function(outcome)
        result = outcome
      end)
      :wait()
    assert.same({ nil, key }, { result.content, result.refusal.target })
  end)

  it("hides a private key that a store only links to", function()
    local real = fs.write(world.outside .. "/id", "key", "600")
    fs.link(real, world.home .. "/.ssh/linked")
    policy.stops({}, "cat " .. real, { policy = UNGUARDED })
  end)

  it("hides the credentials in WSL's Windows home", function()
    local windows = world.outside .. "/c/Users/Some One"
    vim.env.WSL_DISTRO_NAME = "Debian"
    vim.env.PATH = vim.env.PATH .. ":" .. windows .. "/AppData/Local/Microsoft/WindowsApps"
    for _, name in ipairs({ ".ssh/id_rsa", "AppData/Roaming/GitHub CLI/hosts.yml" }) do
      policy.stops({}, ("cat '%s'"):format(fs.write(windows .. "/" .. name, "key")), { policy = UNGUARDED })
    end
    policy.output({}, ("cat '%s'"):format(fs.write(windows .. "/Documents/notes", "plain")))
  end)

  it("leaves an .npmrc with no secret as it is, and hides one that the user hides", function()
    fs.write(world.home .. "/.npmrc", "fund=false")
    assert.equal("read-only", sandbox.explain(world.home .. "/.npmrc").access)
    fs.write(world.home .. "/.npmrc", "fund=false\n_auth=hunter2")
    policy.stops({ policy = { hidden_paths = { "~/.npmrc" } } }, "grep fund ~/.npmrc")
  end)

  it("explains a failure that names a removed variable, and no other", function()
    vim.env.NPM_TOKEN = "hunter2"
    fs.script("deploy", 'echo "NPM_TOKEN is not set"; exit "$1"')
    expect.contains(policy.run({}, "./deploy 1").said, "variable NPM_TOKEN")
    assert.equal("", policy.run({}, "./deploy 0").said)
    assert.equal("", policy.run({}, "echo MY_NPM_TOKENS; false").said)
  end)

  it("holds in the plain argv of backends.bwrap.wrap", function()
    vim.env.GITHUB_TOKEN = "hunter2"
    local script = process.sh('echo "${GITHUB_TOKEN:-gone}"; cat "$1"', key)
    local argv = assert(require("flemma.sandbox.backends.bwrap").wrap({ rw_paths = { world.project } }, {}, script))
    assert.same({ "bwrap", "gone\n" }, { vim.fs.basename(argv[1]), process.run(argv).stdout })
  end)
end)

describe("variables that work as a set", function()
  local function git_sees(env)
    local result = policy.run({ policy = { env = env } }, "git config spec.one; env | grep -c ^GIT_CONFIG_[CKV]")
    return vim.trim(result.stdout)
  end

  before_each(function()
    vim.env.GIT_CONFIG_COUNT = "2"
    vim.env.GIT_CONFIG_KEY_0, vim.env.GIT_CONFIG_VALUE_0 = "spec.one", "first"
    vim.env.GIT_CONFIG_KEY_1, vim.env.GIT_CONFIG_VALUE_1 = "spec.two", "second"
  end)

  it("go together, whichever one a pattern hits", function()
    assert.equal("first\n5", git_sees({}))
    for _, pattern in ipairs({ "*KEY*", "*_COUNT", "GIT_CONFIG_VALUE_1" }) do
      assert.equal("0", git_sees({ block = { pattern } }), pattern)
    end
  end)

  it("stay together when one is allowed", function()
    assert.equal("first\n5", git_sees({ block = { "GIT_*" }, allow = { "GIT_CONFIG_COUNT" } }))
  end)

  it("lose only the one that carries a login", function()
    vim.env.GIT_CONFIG_KEY_1, vim.env.GIT_CONFIG_VALUE_1 = "http.extraHeader", "Authorization: Basic aHVudGVyMg=="
    assert.equal("first\n3", git_sees({}))
  end)
end)

describe("guards.secrets and the admin floor #root", function()
  local function reaches(floor_settings, users)
    floor.set(floor_settings)
    policy.file({ policy = users })
    local key = fs.write(world.home .. "/.ssh/id", "key")
    vim.env.GITHUB_TOKEN = "token"
    local script = process.sh('cat "$1"; echo " $GITHUB_TOKEN"', key)
    return floor.run(vim.list_extend({ process.PROGRAM, "run", "--" }, script)).stdout
  end
  local grants = { ro_paths = { "~/.ssh/id" }, hidden_paths = { "!~/.ssh" }, env = { allow = { "GITHUB_TOKEN" } } }

  it("yields to no grant once the floor sets it", function()
    assert.equal(" \n", reaches({ policy = { guards = { secrets = true } } }, grants))
  end)

  it("is the user's to lift under a floor that is silent about it", function()
    assert.equal("key token\n", reaches({ enabled = true }, grants))
    assert.equal("key token\n", reaches({ enabled = true }, UNGUARDED))
  end)
end)
