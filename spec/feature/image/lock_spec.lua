local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local image = require("spec.support.image")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local services = require("spec.support.image_services")
local world = require("spec.support.world")

local with = image.with

local UV = { uv = true }

local function named(settings)
  local config = with(image.config(settings), { profile = "container" })
  local file = fs.write(world.config .. "/flemma-sandbox/conf.d/image.json", vim.json.encode(config))
  local said = process.output({ process.PROGRAM, "--version" })
  fs.remove(file)
  return said:match("\nimage ([^\n]+)")
end

describe("an image's", function()
  before_each(image.use)
  teardown(image.finish)

  describe("lock file", function()
    local good

    local function changed(change)
      good = good or image.lock(UV)
      local lock = vim.deepcopy(good)
      change(lock)
      return fs.write(world.project .. "/pinned.json", vim.json.encode(lock))
    end

    --- The lock has to be refused before anything is asked or run, so a podman that can only list nothing will do.
    local function refusal(path, settings)
      local config = { backends = { podman = { path = fs.script(world.outside .. "/podman", '[ "$2" = images ]') } } }
      fs.write(world.config .. "/flemma-sandbox/config.json", vim.json.encode(config))
      services.asked = {}
      local said = image.refusal("build", with(with(UV, { lock = path }), settings or {}))
      assert.same({}, services.asked)
      expect.contains(said, path, "image lock")
      return said
    end

    it("is versioned JSON, the same each time, and builds no image", function()
      local before = image.all()
      local lock, progress, path = image.lock(UV)
      assert.equal(world.project .. "/flemma-sandbox.lock.json", path)
      expect.contains(progress, "name it in sandbox.image.lock")
      assert.same(
        { 1, services.ago(14, "!%Y-%m-%dT00:00:00Z"), "1.0.0" },
        { lock.format, lock.cutoff, lock.uv.version }
      )
      assert.equal("sha256:" .. podman.output("image", "inspect", "--format={{.Id}}", image.BASE), lock.base.digest)
      assert.equal(image.inside(image.BASE, "dpkg-query -Wf '${Version}' git"), lock.debian.git)
      expect.contains(process.output(image.argv("lock again.json", UV)), "Wrote " .. world.project .. "/again.json")
      assert.equal(fs.read(path), fs.read("again.json"))
      assert.equal(before, image.all())
    end)

    it("goes where image.lock names, over a broken one, and not through a link", function()
      local target = fs.write(world.outside .. "/target", "broken")
      local lock, _, path = image.lock({ lock = fs.link(target, world.project .. "/pinned.json") })
      assert.same({ 1, world.project .. "/pinned.json", "broken" }, { lock.format, path, fs.read(target) })
    end)

    it("is not resolved if it cannot be written", function()
      expect.contains(image.refusal("lock missing/lock.json", UV), "cannot write", "missing/lock.json")
      assert.same({}, services.asked)
    end)

    it("is refused when it is missing, or is not one", function()
      expect.contains(refusal(world.project .. "/none.json"), "cannot read")
      for text, words in pairs({
        ['{"format": 1,\n<<<<<<< HEAD\n'] = "line 2",
        [""] = "cannot be used",
        ["null"] = "not a lock file of ours",
        ['{"lockfileVersion": 3}'] = "not a lock file of ours",
        ['{"format": 1}'] = "asked is missing",
        ["{\0}"] = "not text",
      }) do
        expect.contains(refusal(fs.write(world.project .. "/pinned.json", text)), words)
      end
    end)

    it("asks for an upgrade when its format is a later one", function()
      local path = fs.write(world.project .. "/pinned.json", '{"format": 2, "novelty": true}')
      expect.contains(refusal(path), "has format 2", "reads format 1", "upgrade")
    end)

    it("is refused, by the field's name, when a field is wrong", function()
      local package = { version = "1.0.0", integrity = "sha512-AA==" }
      for _, case in ipairs({
        { "extra", true, "extra is not a known field" },
        { "base", { digest = "latest" }, "base.digest" },
        { "debian", { git = "1; touch /x" }, "debian.git" },
        { "debian", { ["-oA=b"] = "1" }, "not a Debian package's name" },
        { "npm", { ["node_modules/../x"] = package }, "not a place in node_modules" },
        { "npm", { ["node_modules/x"] = with(package, { resolved = services.url }) }, "resolved is not a known field" },
        { "npm", { ["node_modules/x"] = with(package, { bin = { x = "../../x" } }) }, "not a file within the package" },
        { "npm", { ["node_modules/x"] = { version = "1.0.0" } }, "integrity is missing" },
        { "npm", { ["node_modules/x"] = package }, "npm is there, though not asked for" },
        { "python", { x = { version = "1", sha256 = {} } }, "python.x.sha256 is empty" },
        { "uv", nil, "uv is missing" },
        { "cutoff", nil, "its cutoff is none" },
        { "floating", { "uv" }, "does not hold uv to the cutoff" },
        {
          "snapshots",
          { debian = services.stamp(3), ["debian-security"] = services.stamp(99) },
          "later than the cutoff",
        },
      }) do
        local path = changed(function(lock)
          lock[case[1]] = case[2]
        end)
        expect.contains(refusal(path), case[3])
      end
    end)

    it("is refused when the settings have moved on", function()
      local path = changed(function() end)
      expect.contains(
        refusal(path, { packages = { "greeter" } }),
        'packages = [], and the settings ask for ["greeter"]'
      )
      expect.contains(refusal(path, { days = 30 }), services.ago(30, "!%Y-%m-%d") .. " or earlier")
      expect.contains(refusal(path, { pypi_files = services.url .. "/other" }), "not beneath image.pypi_files")
    end)

    it("holds a wheel to its checksum, and the failed build leaves nothing behind", function()
      local path = changed(function(lock)
        lock.uv.sha256 = ("1"):rep(64)
      end)
      local before, said = image.all(), image.refusal("build", with(UV, { lock = path }))
      expect.contains(said, "uv does not have the checksum", "could not assemble the image")
      assert.same({ before, "" }, { image.all(), podman.output("ps", "--all", "--external", "--quiet") })
    end)

    it("lets apt install no package that it leaves out", function()
      local path = changed(function(lock)
        lock.debian.greeter = "1.0"
        lock.snapshots = { debian = services.stamp(100), ["debian-security"] = services.stamp(101) }
      end)
      local before = image.all()
      expect.contains(image.refusal("build", with(UV, { lock = path })), "greeting=1.1 is extra", "image lock")
      assert.equal(before, image.all())
    end)

    it("is refused on another architecture", function()
      local path = changed(function(lock)
        lock.architecture = "vax"
      end)
      expect.contains(image.refusal("build", with(UV, { lock = path })), "the lock is for vax", "a lock for each")
    end)

    it("cannot put another of this machine's images in the place of a local base", function()
      local path = changed(function(lock)
        lock.base.digest = "sha256:" .. podman.output("image", "inspect", "--format={{.Id}}", podman.BASE)
      end)
      expect.contains(image.refusal("build", with(UV, { lock = path })), "the base " .. image.BASE, "restore it")
    end)
  end)

  describe("name", function()
    it("changes with each input, but not with other settings or the lock's place", function()
      local one, two = fs.write(world.project .. "/one", "1"), fs.write(world.project .. "/two", "2")
      local seen = {}
      for _, settings in ipairs({
        {},
        { days = 7 },
        { base = podman.BASE },
        { packages = { "greeter" } },
        { agents = { "codex" } },
        { allow_floating = true },
        { lock = one },
        { lock = two },
      }) do
        local name = named(settings)
        assert.matches("^localhost/flemma%-sandbox:%x+$", name)
        assert.is_nil(seen[name], vim.inspect(settings))
        seen[name] = true
      end
      assert.equal(named({ lock = one }), named({ lock = fs.write(two, "1") }))
      local plain = named()
      fs.write(world.config .. "/flemma-sandbox/config.json", '{"policy": {"network": false}}')
      assert.equal(plain, named())
    end)

    it("is the user's own image if one is set, and is explained when it cannot be known", function()
      expect.contains(named({ lock = world.project .. "/none.json" }), "unknown: cannot read the lock file")
      fs.write(world.config .. "/flemma-sandbox/config.json", '{"backends": {"podman": {"image": "localhost/mine"}}}')
      assert.equal("localhost/mine", named())
    end)
  end)

  describe("build", function()
    it("happens once, and again when the local base changes, a day has passed, or it is asked for", function()
      local settings = { base = "localhost/changing" }
      podman.output("tag", podman.BASE, settings.base)
      local first, progress = image.build(settings)
      assert.same({ true, named(settings) }, { first.built, first.image })
      expect.contains(progress, "building " .. first.image, "assembling the image", "STEP 1/")
      assert.same({ with(first, { built = false }), "" }, { image.build(settings) })

      podman.output("tag", image.BASE, settings.base)
      local rebased = image.build(settings)
      assert.same({ true, first.image }, { rebased.built, rebased.image })
      expect.contains(image.inside(rebased.image, "cat /etc/apt/sources.list"), services.url)
      assert.not_matches(first.id:sub(1, 12), image.all())

      local yesterday = "--change=LABEL=flemma-sandbox.built=" .. services.ago(1, "!%Y-%m-%dT00:00:00Z")
      local container = podman.output("create", "--rm", first.image)
      podman.output("commit", "--quiet", yesterday, container, first.image)
      podman.output("rm", container)
      assert.is_true(image.build(settings).built)
      assert.is_true(image.build(settings, "--rebuild").built)
      assert.same({}, services.asked)
    end)

    it("waits for another, and leaves nothing behind when it is interrupted", function()
      local release = "^/snapshot/archive/.*InRelease"
      services.overrides[release] = { held = true }
      local before, first = image.all(), process.start(image.argv("build", { packages = { "greeter" } }))
      world.eventually(function()
        return services.count(release) > 0
      end)
      local second = process.start(process.sh('exec "$@" 2>&1', unpack(image.argv("lock"))))
      world.eventually(function()
        return second.stdout():find("waiting for another build")
      end)
      first.kill("sigint")
      assert.same({ 130, 0 }, { first.wait().code, second.wait().code })
      assert.same({ before, "" }, { image.all(), podman.output("ps", "--all", "--external", "--quiet") })
      services.hang_up() -- podman leaves its step to end by itself
      world.eventually(function()
        return #process.matching("/tmp/recipe/given/sources.list") == 0
      end)
      assert.is_false(fs.exists(world.state .. "/flemma-sandbox/image/work"))
    end)

    it("names a local base that is missing, and pulls nothing", function()
      expect.contains(image.refusal("build", { base = "localhost/absent" }), "localhost/absent:latest", "image.base")
      assert.same({}, services.asked)
    end)

    it("takes bad settings and words as bad usage", function()
      for _, case in ipairs({
        { "build", { packages = { "git; true" } }, "image.packages" },
        { "build", { npm = { "x@file:../x" } }, "image.npm" },
        { "build", { agents = { "nobody" } }, 'no package is known for "nobody"' },
        { "build", { agents = { "aider" } }, "image.uv = true" },
        { "lock", { base = "localhost/base:*" }, "only in a tag of Docker Hub" },
        { "lock", { hub = "file:///etc" }, "image.hub" },
        { "lock --rebuild", {}, "image build [--rebuild]" },
        { "push", {}, "image lock [FILE]" },
      }) do
        local result = process.run(image.argv(case[1], case[2]))
        assert.equal(2, result.code, result.stderr)
        expect.contains(result.stderr, case[3])
      end
    end)
  end)
end)
