local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local image = require("spec.support.image")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local services = require("spec.support.image_services")
local world = require("spec.support.world")

local EVERYTHING = { packages = { "greeter" }, agents = { "codex" }, uv = true }
local VERSIONS = "greeter; greeting; codex; uv"

local with = image.with

local function lines(text)
  return vim.split(text, "\n")
end

describe("image build", function()
  local helper, locked

  before_each(function()
    image.use(true)
    if not helper then
      helper = services.npm("helper", { bin = { helper = "index.js" } }, { ["index.js"] = "exports.v = '$VERSION'" })
      local manifest = { bin = { codex = "cli" }, dependencies = { helper = "*" } }
      services.npm("foreign", { os = { "darwin" } }, {})
      services.npm("brittle", { scripts = { install = "false" } }, {})
      manifest.optionalDependencies = { foreign = "*", absent = "*", brittle = "*" }
      manifest.scripts = { postinstall = "grep -o '[a-z0-9]*:' /proc/net/dev >interfaces" }
      services.npm(
        "@openai/codex",
        manifest,
        { cli = "#!/usr/bin/env node\nconsole.log('$VERSION', require('helper').v)" }
      )
    end
  end)
  teardown(image.finish)

  --- The lock of EVERYTHING, in a file of this spec's.
  local function lock_file(change)
    locked = locked or image.lock(EVERYTHING)
    local lock = vim.deepcopy(locked)
    if change then
      change(lock)
    end
    return fs.write(world.project .. "/pinned.json", vim.json.encode(lock))
  end

  it("holds Debian's packages, the agents, what they need and uv to the cutoff, and hardens the result", function()
    local report, progress = image.build(EVERYTHING)
    assert.same({ true, services.ago(14, "!%Y-%m-%d"), {} }, { report.built, report.cutoff, report.floating })
    expect.contains(
      progress,
      "building " .. report.image,
      "the snapshot of " .. services.stamp(100),
      "fetching uv 1.0.0",
      "brittle is optional and its script has failed"
    )
    assert.equal(0, services.count("^/mirror"))
    local said = image.inside(report.image, VERSIONS .. [[;
      git config --system core.hooksPath; git config --system safe.directory
      cat /usr/local/lib/agents/npm/node_modules/@openai/codex/interfaces
      find /usr /tmp/recipe* -type f \( -perm /6000 -o -path '/tmp/*' -o -path /usr/local/bin/helper \) 2>/dev/null || :
      ls /usr/local/bin/helper 2>/dev/null || echo "no helper"
      cat /usr/local/share/flemma-sandbox/lock.json]])
    assert.same(
      { "1.0", "1.1", "1.0.0 1.0.0", "1.0.0", "/dev/null", "*", "lo:", "no helper" },
      { unpack(lines(said), 1, 8) }
    )
    locked = vim.json.decode(said:match("{.*"))
    assert.same({ "1.0", "1.1" }, { locked.debian.greeter, locked.debian.greeting })
    assert.same({}, podman.containers())
    assert.is_false(fs.exists(world.state .. "/flemma-sandbox/image/work"))
  end)

  it("happens on first use, and the command then runs on the image", function()
    local argv =
      vim.list_extend({ process.PROGRAM, "run", "--profile", "container" }, image.flags({ packages = { "greeter" } }))
    vim.list_extend(argv, { "--", "greeter" })
    local first, second = process.run(argv), process.run(argv)
    assert.same({ "1.0\n", "1.0\n" }, { first.stdout, second.stdout }, first.stderr)
    expect.contains(first.stderr, "building localhost/flemma-sandbox:")
    assert.not_matches("building", second.stderr)
  end)

  it("runs in a terminal window on :Flemma sandbox:image", function()
    local child = editor.start()
    child.lua('require("flemma").setup({ sandbox = ... })', image.config({ packages = { "greeting" } }))
    child.command("Flemma sandbox:image")
    assert.same({ 0 }, child.lua("return vim.fn.jobwait({ vim.bo.channel }, 120000)"))
    local report = image.build({ packages = { "greeting" } })
    assert.is_false(report.built)
    expect.contains(table.concat(child.lines()), "building " .. report.image)
  end)

  it("takes the young releases, and apt's own sources, with no cooldown", function()
    local lock = image.lock(with(EVERYTHING, { days = 0 }))
    local versions = { lock.debian.greeting, lock.npm["node_modules/helper"].version, lock.uv.version }
    assert.same({ { "2.0", "2.0.0", "2.0.0" }, {} }, { versions, lock.floating, lock.cutoff })
    assert.equal(0, services.count("^/snapshot"))
  end)

  it("installs exactly a lock's versions, and asks no service which to take", function()
    local path = lock_file()
    local resolvers = { "^/hub", "^/snapshot/mr", "^/simple", "^/npm/helper$", "^/npm/@openai/codex$", "^/mirror" }
    for _, pattern in ipairs(resolvers) do
      services.overrides[pattern] = { "", status = 410 }
    end
    local report = image.build(with(EVERYTHING, { days = 0, lock = path }))
    assert.same({ true, locked.cutoff:sub(1, 10) }, { report.locked, report.cutoff })
    assert.same({ "1.0", "1.1", "1.0.0 1.0.0", "1.0.0" }, lines(image.inside(report.image, VERSIONS)))
    for _, pattern in ipairs(resolvers) do
      assert.equal(0, services.count(pattern), pattern)
    end
  end)

  it("refuses a tarball that does not have its checksum", function()
    local path = lock_file(function(lock)
      lock.debian.greeter, lock.debian.greeting, lock.uv = nil, nil, nil
      lock.asked = with(lock.asked, { packages = {}, uv = false })
      lock.npm["node_modules/helper"].integrity = helper.versions["2.0.0"].dist.integrity
    end)
    local said = image.refusal("build", { lock = path, agents = { "codex" } })
    expect.contains(said, "EINTEGRITY", "could not fetch the npm packages")
  end)

  it("does not take npm's word for a release that the registry gives no date", function()
    world.replace(helper.time, "2.0.0", nil)
    local settings = { npm = { "helper" } }
    expect.contains(image.refusal("lock", settings), "no date before the cutoff for helper@2.0.0", "allow_floating")
    local lock, progress = image.lock(with(settings, { allow_floating = true }))
    assert.same({ "npm" }, lock.floating)
    expect.contains(progress, "npm floats", "helper@2.0.0")
  end)

  it("fails, floating or not, when npm's registry gives no listing", function()
    for words, reply in pairs({
      ["E429"] = { '{"error":"Too Many Requests"}', status = 429 },
      ["No versions available"] = services.json({ name = "helper", versions = vim.empty_dict() }),
      ["invalid json"] = { "<html>Sign in</html>" },
      ["ECONNREFUSED"] = { "", status = 302, headers = { "Location: " .. services.closed() } },
    }) do
      services.overrides["^/npm/helper$"] = reply
      local said = image.refusal("lock", { npm = { "helper" }, allow_floating = true })
      expect.contains(said, words, "could not resolve the npm packages")
    end
  end)

  it("does not let npm drop the optional package that holds a program for this machine", function()
    services.npm("native", { os = { "linux" } }, {})
    services.npm("wrapper", { optionalDependencies = { native = "*" } }, {})
    local settings, limited = { npm = { "wrapper" } }, { "{}", status = 429 }
    services.overrides = { ["^/npm/native$"] = limited }
    expect.contains(image.refusal("lock", settings), "native: 429")
    services.overrides = { ["^/npm/native/"] = limited }
    expect.contains(image.refusal("build", settings), "native could not be downloaded")
  end)

  it("takes npm's registry from the user's .npmrc, not the project's, and never shows a password", function()
    local settings = { npm = { "helper" } }
    vim.env.npm_config_registry = nil
    fs.write(world.project .. "/.npmrc", "registry=" .. services.url .. "/lure/\n")
    fs.write(world.home .. "/.npmrc", "; mine\r\nregistry = " .. services.url .. "/npm/\r\n")
    assert.equal("1.0.0", image.lock(settings).npm["node_modules/helper"].version)
    assert.equal(0, services.count("^/lure"))
    fs.write(world.home .. "/.npmrc", "registry=http://me:secret@" .. services.host .. "/npm/\n")
    local said = image.refusal("lock", settings)
    expect.contains(said, "no password")
    assert.not_matches("secret", said)
  end)

  it("refuses a dependency from outside the registry", function()
    local address = services.url .. "/elsewhere/helper.tgz"
    services.overrides["^/elsewhere"] = { process.run({ "curl", "-s", helper.versions["2.0.0"].dist.tarball }).stdout }
    services.npm("stray", { dependencies = { helper = address } }, {})
    expect.contains(image.refusal("lock", { npm = { "stray" } }), "node_modules/helper comes from outside")
  end)
end)
