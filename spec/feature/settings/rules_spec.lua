local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

local PIP = "[global]\nindex-url = https://me:hunter2@pypi.test/"
local CERTIFICATE, KEY = "-----BEGIN CERTIFICATE-----\n", "-----BEGIN PRIVATE KEY-----\n"

for _, profile in ipairs({ "default", "hardened" }) do
  local function with(settings)
    return { profile = profile, policy = vim.tbl_extend("error", { network = false }, settings or {}) }
  end

  describe("a tool's config under " .. profile, function()
    it("is shown as it is if it holds no secret, and cannot be changed", function()
      local text = "# no login\n[global]\nindex-url = https://pypi.test/"
      local path = fs.write(world.config .. "/pip/pip.conf", text)
      assert.equal(text, policy.output(with(), "cat " .. path))
      assert.not_equal(0, policy.run(with(), "echo >>" .. path).code)
    end)

    it("is found through its variable", function()
      vim.env.PIP_CONFIG_FILE = fs.write(world.outside .. "/any name", PIP)
      assert.equal("[global]\nindex-url = https://pypi.test/", policy.output(with(), 'cat "$PIP_CONFIG_FILE"'))
    end)

    it("is whole once it is named, and gone once the user hides it", function()
      for name, text in pairs({ [".condarc"] = "token: hunter2", [".docker/config.json"] = '{"auths":"hunter2"}' }) do
        local path = fs.write(world.home .. "/" .. name, text)
        policy.stops(with(), "grep hunter2 " .. path, with({ ro_paths = { path } }))
        policy.stops(with({ hidden_paths = { path } }), "cat " .. path, with())
      end
    end)

    it("leaves Docker its plugins, unless the user hides that store", function()
      local plugin = fs.write(world.home .. "/.docker/cli-plugins/docker-x", "")
      local config, key = fs.write(world.home .. "/.docker/config.json", "{}"), world.home .. "/.docker/key.pem"
      policy.stops(with(), "cat " .. fs.write(key, KEY), with({ ro_paths = { key } }))
      for _, path in ipairs({ plugin, config }) do
        policy.stops(with({ hidden_paths = { "~/.docker" } }), "cat " .. path, with())
      end
    end)

    it("has the certificates that it names, and not the client's key", function()
      local bundle, key = fs.write(world.home .. "/my ca.pem", CERTIFICATE), fs.write(world.home .. "/me.pem", KEY)
      fs.write(world.home .. "/.npmrc", "cafile=~/my ca.pem\n//npm.test/:keyfile=" .. key)
      assert.equal(
        "cafile=~/my ca.pem\n" .. vim.trim(CERTIFICATE),
        policy.output(with(), ("cat ~/.npmrc '%s'"):format(bundle))
      )
      policy.stops(with(), "cat " .. key, with({ ro_paths = { key } }))
    end)

    it("loses the login in a variable, and keeps harmless variables", function()
      vim.env.PIP_INDEX_URL, vim.env.https_proxy = "https://me:hunter2@pypi.test/", "http://me:pw@proxy.test"
      vim.env.DOCKER_BUILDKIT, vim.env.AWS_REGION = "1", "north"
      local script = "echo $PIP_INDEX_URL $https_proxy $DOCKER_BUILDKIT $AWS_REGION"
      assert.equal("https://pypi.test/ http://proxy.test 1 north", policy.output(with(), script))
      policy.stops(with(), "grep -sq hunter2 /proc/[0-9]*/environ", with({ env = { allow = { "PIP_INDEX_URL" } } }))
      policy.stops(with({ env = { block = { "AWS_*" } } }), "printenv AWS_REGION", with())
    end)
  end)
end

describe("what a command can write", function()
  local HARDENED = { profile = "hardened", policy = { network = false } }

  it("does not get a file shown by naming it", function()
    local bundle, path = fs.write(world.outside .. "/ca.pem", CERTIFICATE), world.home .. "/.npmrc"
    fs.link(fs.write(world.project .. "/npmrc", "cafile=" .. bundle), path)
    assert.not_equal(0, policy.run(HARDENED, "cat " .. bundle).code)
    os.remove(path)
    fs.write(path, "cafile=" .. bundle)
    policy.output(HARDENED, "cat " .. bundle)
  end)

  it("does not get a file shown or copied by linking to it", function()
    fs.link(world.project .. "/npmrc", world.home .. "/.npmrc")
    for _, text in ipairs({ "diary", "diary\n_auth=x" }) do
      os.remove("npmrc")
      fs.link(fs.write(world.outside .. "/private", text), world.project .. "/npmrc")
      assert.not_equal(0, policy.run(HARDENED, "grep diary npmrc").code)
    end
  end)
end)

it("a profile that is chosen later does not make the user's own entry its own", function()
  local path = fs.write(world.home .. "/.docker/config.json", "{}")
  local argv = { "run", "--profile", "workspace-write", "--", "cat", path }
  assert.equal("{}", process.program(argv).stdout)
  policy.file({ policy = { hidden_paths = { "~/.docker" } } })
  assert.equal("", process.program(argv).stdout)
end)

it("a lasting sandbox follows a change to a config", function()
  local bufnr = world.edit("a.chat", { "@You:" })
  for _, index in ipairs({ "one", "other" }) do
    fs.write(world.home .. "/.cargo/config.toml", ("token = 'hunter2'\nindex = '%s'"):format(index))
    expect.contains(policy.output({}, "cat ~/.cargo/config.toml", { bufnr = bufnr }), index)
  end
end)

it("a variable is judged by its value too", function()
  local token = ("hunter2"):rep(4)
  local cut = {
    ANY = { "ghp_" .. token, "" },
    STRIPE_KEY = { token, "" },
    ORG_GRADLE_PROJECT_githubToken = { "hunter2", "" },
    SBT_OPTS = { "-Da.password=hunter2 -Xmx1g", "-Da.password= -Xmx1g" },
    MONGODB_URI = { "mongodb://me:hunter2@db.test/a", "mongodb://db.test/a" },
    UV_INDEX = { "https://pypi.fury.io/Xhunter2aEGk/acme", "https://pypi.fury.io/acme" },
  }
  local kept = {
    ftp_proxy = "http://me:pw@proxy.test", -- which our own proxy does not stand in for
    TEST_DB = "postgres://me:pw@localhost/a",
    IMAGE = "docker://alpine:3@sha256:00",
    SORT_KEY = "name",
    COMMIT = token,
  }
  for name, value in pairs(kept) do
    cut[name] = { value, value }
  end
  for name, values in pairs(cut) do
    vim.env[name] = values[1]
  end
  local seen = policy.output({ policy = { rw_paths = { "urn:flemma:cwd" } } }, "env")
  local allowed = policy.output({ policy = { env = { allow = vim.tbl_keys(cut) } } }, "env")
  for name, values in pairs(cut) do
    assert.equal(values[2], ("\n" .. seen):match("\n" .. name .. "=([^\n]*)") or "", name)
    expect.contains(allowed, values[1])
  end
end)

it("a reference goes with its variable, also one that is removed for its value", function()
  local path = fs.write(world.home .. "/.npmrc", "a=b\n_authToken=${FORGE}\n")
  vim.env.FORGE = "ghp_" .. ("hunter2"):rep(4)
  assert.equal("a=b", policy.output({}, "cat " .. path))
  assert.equal(
    "a=b\n_authToken=${FORGE}",
    policy.output({ policy = { env = { allow = { "FORGE" } } } }, "cat " .. path)
  )
end)

it("npm's global config is found beside any directory on PATH", function()
  local path = fs.write(world.home .. "/prefix/etc/npmrc", "a=b\n_authToken=hunter2\n")
  vim.env.PATH = vim.env.PATH .. ":" .. fs.mkdir(world.home .. "/prefix/bin")
  assert.equal("a=b", policy.output({}, "cat " .. path))
end)

it("one project cannot read the copy of a file that it hides", function()
  local path = fs.write(world.home .. "/.gradle/gradle.properties", "token=a\nodd=hunter2\n")
  policy.output({}, "grep 'hunte[r]2' " .. path)
  policy.stops({ policy = { hidden_paths = { path } } }, "grep -rqs 'hunte[r]2' ~ " .. world.state)
end)

it("a config that the project holds is not committed without its secret", function()
  git.init(world.project)
  fs.link(fs.write(world.project .. "/npmrc", "a=b\n_authToken=hunter2\n"), world.home .. "/.npmrc")
  git.run(".", "add", "npmrc")
  git.run(".", "commit", "-m", "npm")
  local script = "cat npmrc && touch new && git add -A && git commit -qam new && git show --format= --name-only"
  assert.equal("a=b\nnew", policy.output({}, script))
end)

it("a sandbox that is busy follows each change to a config, and shows no token", function()
  local npmrc, cargo = fs.write(world.home .. "/.npmrc", "a=0\n"), world.home .. "/.cargo/config.toml"
  local function run(...)
    return process.program({ "run", "--name", "busy", ... }).stdout
  end
  world.defer(function()
    process.program({ "stop", "busy" })
  end)
  fs.write(cargo, "token = 'hunter2'\na = 0\n")
  run("--detach", "--", "sh", "-c", "until [ -e go ]; do sleep 0.02; done; cat ~/.npmrc >a; mv a seen; sleep 60")
  fs.write(npmrc, "a=0\n_auth=hunter2\n") -- in place, as npm login does
  fs.write("go", "")
  world.eventually(function()
    return fs.exists("seen")
  end)
  assert.equal("a=0\n", fs.read("seen"))
  for number, secret in ipairs({ "_auth=hunter2\n", "_auth=hunter2\n", "", "", "_auth=hunter2\n" }) do
    fs.write(npmrc, ("a=%d\n%s"):format(number, secret))
    fs.write(cargo .. ".new", ("token = 'hunter2'\na = %d\n"):format(number))
    assert(os.rename(cargo .. ".new", cargo))
    assert.equal(("a=%d\na = %d"):format(number, number), vim.trim(run("--", "cat", npmrc, cargo)))
  end
  process.program({ "allow", "--name", "busy", npmrc })
  expect.contains(run("--", "cat", npmrc), "hunter2")
end)

it("doctor names a config whose secret is readable", function()
  fs.write(world.home .. "/.pip/pip.conf", PIP)
  assert.is_nil(process.program({ "doctor" }).stdout:find("pip.conf", 1, true))
  expect.contains(process.program({ "doctor", "--set", "policy.guards.secrets=false" }).stdout, "~/.pip/pip.conf")
end)

it("an admin's secrets guard yields to no grant of a config #root", function()
  floor.set({ policy = { guards = { secrets = true } } })
  local path = fs.write(world.home .. "/.pip/pip.conf", PIP)
  policy.file({ policy = { ro_paths = { path } } })
  assert.equal(PIP:gsub("me:hunter2@", ""), floor.run({ process.PROGRAM, "run", "--", "cat", path }).stdout)
end)
