-- The real tools, with a private registry and its token in the user's config.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local http = require("spec.support.http")
local maven = require("spec.support.maven")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local registry = require("spec.support.registry")
local requires = require("spec.support.requires")
local world = require("spec.support.world")
local yarn = require("spec.support.yarn")

local HARDENED = { profile = "hardened", policy = { net = { mode = "open" } } }
local LANDLOCK = { backend = "landlock" }
local SERVER = "<servers><server><id>private</id><username>me</username><password>hunter2</password></server></servers>"

--- A registry that refuses everybody. Returns its address, and whether it has been sent a login.
local function closed_registry()
  local seen = false
  local server, host = http.serve(function(_, _, head)
    seen = seen or head:lower():find("authorization:") ~= nil
    return { "", status = 401 }
  end)
  world.defer(function()
    server:close()
  end)
  return "http://" .. host, function()
    return seen
  end
end

it("Maven uses the mirror, and downloads once", function()
  local url, requests = maven.serve()
  maven.project(url, SERVER)
  policy.output(HARDENED, maven.BUILD)
  local count = #requests
  policy.output(LANDLOCK, maven.BUILD)
  assert.same({ true, count, false }, { count > 0, #requests, fs.exists(world.home .. "/.m2/repository") })
end)

it("Yarn 4 uses the registry, keeps its downloads, and obeys the cooldown", function()
  yarn.project(registry.npm(), "npmAuthToken: hunter2\nnpmMinimalAgeGate: 0\n")
  assert.matches("1.0.0$", policy.output({ policy = { cooldown_days = 14 } }, "yarn install && yarn sample"))
  assert.equal("1.0.0", policy.output({ profile = "workspace-write" }, "yarn sample"))
  assert.matches("2.0.0$", policy.output({}, "yarn up sample && yarn sample"))
end)

it("Yarn 1 uses the registry, and is not upset by the cooldown", function()
  yarn.install(1)
  fs.write("package.json", "{}")
  fs.write(world.home .. "/.yarnrc", ('registry "%s"\n_authToken hunter2\n'):format(registry.npm()))
  assert.matches("2.0.0$", policy.output({ policy = { cooldown_days = 1 } }, "yarn add sample && yarn -s sample"))
end)

for name, settings in vim.spairs({ bwrap = {}, landlock = LANDLOCK }) do
  it("Yarn has its settings beside a registry's token, beneath home and under " .. name, function()
    vim.api.nvim_set_current_dir(fs.mkdir(world.home .. "/project"))
    local url = registry.npm()
    yarn.project(url, 'npmRegistries:\n  "https://npm.test":\n    npmAuthToken: "hunter2"\n')
    fs.write(world.home .. "/.npmrc", "ignore-scripts=true\n_authToken=hunter2\n")
    assert.equal(url, policy.output(settings, "yarn config get npmRegistryServer"))
    yarn.install(1, "classic")
    expect.contains(policy.output(settings, "yarn config list"), "'ignore-scripts': true")
  end)
end

it("cargo reads its config once in a project beneath home, whichever backend came before", function()
  requires("cargo")
  vim.api.nvim_set_current_dir(fs.mkdir(world.home .. "/work/project"))
  fs.write(world.home .. "/.cargo/config.toml", "[alias]\nmine = ['version']\n[registry]\ntoken = 'hunter2'")
  fs.mkdir(world.home .. "/.cargo/registry") -- which keeps it in its own home while the network is off
  for _, settings in ipairs({ LANDLOCK, {}, { backend = "landlock", policy = { network = false } } }) do
    expect.contains(policy.output(settings, "cargo mine"), "cargo 1.")
  end
end)

it("Gradle's home is the project's own, and has the user's settings", function()
  fs.write(world.home .. "/.gradle/gradle.properties", "a=b\nmyToken=hunter2\n")
  fs.write(world.home .. "/.gradle/init.d/own.gradle", "url 'c'; password 'hunter2'\n")
  for _, settings in ipairs({ LANDLOCK, HARDENED, LANDLOCK }) do
    local script = 'cd "$GRADLE_USER_HOME" && touch kept && cat gradle.properties init.d/*'
    assert.equal("a=b\nmyToken=\nurl 'c'; password ''", policy.output(settings, script))
  end
end)

for name, settings in vim.spairs({ hardened = HARDENED, landlock = LANDLOCK }) do
  it("pip, Go and cargo find their settings under " .. name, function()
    requires("go")
    requires("cargo")
    fs.write(world.config .. "/pip/pip.conf", "[global]\nindex-url = https://me:hunter2@pypi.test")
    fs.write(world.config .. "/go/env", "GOPROXY=https://me:hunter2@go.test")
    fs.write(world.home .. "/.cargo/config.toml", "[alias]\nmine = 'version'\n[registry]\ntoken = 'hunter2'")
    local script = "/usr/bin/python3 -m pip config list; go env GOPROXY; cargo mine"
    expect.contains(policy.output(settings, script), "'https://pypi.test'", "https://go.test", "cargo 1.")
  end)
end

it("bun and pnpm ask the private registry under Landlock, and other tools find their config", function()
  requires("bun")
  requires("pnpm")
  local url = registry.npm()
  fs.write(world.home .. "/.npmrc", "_authToken=hunter2")
  fs.write(world.config .. "/.bunfig.toml", ('install.registry = { url = "%s", token = "hunter2" }'):format(url))
  fs.write(world.config .. "/pnpm/rc", "_authToken=hunter2\nregistry=" .. url)
  fs.write(world.config .. "/other/file", "other")
  fs.write("package.json", "{}")
  vim.env.no_proxy, vim.env.https_proxy = "127.0.0.1", closed_registry() -- in place of the public one
  local script = 'cat "$XDG_CONFIG_HOME/other/file"; bun info sample version; pnpm -s add sample@1; pnpm -s sample'
  assert.equal("other2.0.0\n1.0.0", policy.output(LANDLOCK, script))
end)

it("pnpm keeps its downloads, and the node_modules that was made outside", function()
  local program = requires("pnpm")
  local shown = { vim.fs.dirname(program), vim.uv.fs_realpath(program):match("^(.*)/node_modules/") }
  fs.write(world.home .. "/.npmrc", "update-notifier=false\nregistry=" .. registry.npm())
  fs.write("package.json", "{}")
  process.output({ "pnpm", "add", "sample@1" })
  policy.output(vim.tbl_deep_extend("error", HARDENED, { policy = { ro_paths = shown } }), "pnpm add sample@2")
  policy.output({ profile = "workspace-write" }, "rm -r node_modules && pnpm install --offline")
end)

it("Go has the user's modules with the network off, and runs what it installs", function()
  requires("go")
  local versions, module = world.home .. "/go/pkg/mod/cache/download/a.invalid/a/@v", "a.invalid/a@v1.0.0"
  fs.write(world.tmp .. "/" .. module .. "/a.go", "package a\nconst A = 42\n")
  fs.write(versions .. "/v1.0.0.mod", "module a.invalid/a\n")
  local zip = "import sys, zipfile; zipfile.ZipFile(sys.argv[1], 'w').write(sys.argv[2])"
  process.output({ "python3", "-c", zip, versions .. "/v1.0.0.zip", module .. "/a.go" }, { cwd = world.tmp })
  fs.write("go.mod", "module app\nrequire a.invalid/a v1.0.0\n")
  fs.write("main.go", 'package main\nimport "a.invalid/a"\nfunc main() { println(a.A) }\n')
  fs.script(world.home .. "/go/bin/mine", "echo mine")
  vim.env.PATH, vim.env.GOSUMDB = vim.env.PATH .. ":" .. world.home .. "/go/bin", "off"
  local script = 'go install -mod=mod . 2>/dev/null && app && "$(go env GOPATH)/bin/mine"'
  assert.equal("42\nmine", policy.output({ profile = "workspace-write" }, script))
end)

it("a 401 gets a note, whose cure sends the token", function()
  requires("npm")
  local url, logged_in = closed_registry()
  local path = fs.write(world.home .. "/.npmrc", ("registry=%s\n%s/:_authToken=hunter2"):format(url, url:sub(6)))
  local script = "npm view --no-update-notifier sample"
  expect.contains(policy.run({}, script).said, "shows " .. path .. " without its credentials", "policy.ro_paths")
  assert.is_false(logged_in())
  assert.same({ "", true }, { policy.run({ policy = { ro_paths = { path } } }, script).said, logged_in() })
  assert.equal("", policy.run({}, "echo 'expected 200, got 401 Unauthorized'; false").said)
end)

it("a 401 gets a note if the login was in a variable", function()
  requires("go")
  vim.env.GOPROXY, vim.env.GOSUMDB = closed_registry():gsub("//", "//me:hunter2@"), "off"
  expect.contains(
    policy.run({}, "go mod download example.invalid/a@v1.0.0").said,
    "variable GOPROXY",
    "policy.env.allow"
  )
end)
