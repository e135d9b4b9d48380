local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local image = require("spec.support.image")
local podman = require("spec.support.podman")
local requires = require("spec.support.requires")
local services = require("spec.support.image_services")
local world = require("spec.support.world")

local with = image.with

local LIMITED = { '{"detail":"Rate limit exceeded"}', status = 429, headers = { "Retry-After: 3600" } }

--- What any service may do wrong, and what we then say.
local FAULTS = {
  { "is rate-limited for long", LIMITED, "HTTP 429, too many requests" },
  { "answers nothing", { "" }, "an empty reply" },
  { "is cut short", { '{"results":[{"na' }, "not a JSON object" },
}

--- `setting` holds the address of the service that `settings` ask at `path`.
local function refuses_faults(settings, setting, path)
  for _, fault in ipairs(FAULTS) do
    it("fails if the service " .. fault[1], function()
      services.overrides[path] = fault[2]
      expect.contains(image.refusal("lock", settings), services.url .. path:sub(2), fault[3], "image." .. setting)
    end)
  end

  it("fails if the service cannot be reached, and leaves the lock file as it was", function()
    local closed, file = services.closed(), fs.write(world.project .. "/flemma-sandbox.lock.json", "earlier")
    local said = image.refusal("lock", with(settings, { [setting] = closed }))
    expect.contains(said, closed, "cannot be asked", "image." .. setting)
    assert.equal("earlier", fs.read(file))
  end)
end

describe("an image's sources:", function()
  before_each(image.use)
  teardown(image.finish)

  describe("Docker Hub", function()
    local NODE = { base = "node:24.*.*-slim" }

    local function published(tag)
      local layers = podman.output("image", "inspect", "--format={{json .RootFS.Layers}}", image.BASE)
      return services.registry(tag, vim.json.decode(layers), image.architecture)
    end

    it("gives the highest version that is old enough, from a later page, and it is pulled by digest", function()
      local tags, digest = {}, published("24.10.0-slim")
      for patch = 1, 120 do
        table.insert(tags, services.tag(("24.11.%d-slim"):format(patch), 3))
      end
      services.hub(vim.list_extend(tags, {
        with(services.tag("24.12.0-slim", 20), { tag_last_pushed = services.ago(3) }),
        with(services.tag("24.13.0-slim", 20), { digest = vim.NIL }),
        with(services.tag("24.14.0-slim", 20), { last_updated = vim.NIL }),
        services.tag("25.0.0-slim", 20),
        services.tag("24.15.0-rc-slim", 20),
        services.tag("24.9.0-slim", 20),
        services.tag("24.10.0-slim", 30, digest),
      }))
      local lock, progress = image.lock(NODE)
      assert.same({ { tag = "24.10.0-slim", digest = digest }, {} }, { lock.base, lock.floating })
      expect.contains(progress, ("the base is %s/library/node@%s"):format(services.host, digest))
      assert.same({ 2, 0 }, { services.count("^/hub"), services.count("/manifests/24") })
    end)

    it("is asked again after a short rate limit, and not at all for a build from a lock", function()
      services.hub({ services.tag("24.1.0-slim", 30, published("24.1.0-slim")) })
      services.overrides["^/hub"] = function()
        return services.count("^/hub") == 1 and with(LIMITED, { headers = { "Retry-After: 1" } })
      end
      local _, _, path = image.lock({ base = "node:24.1.0-slim" })
      assert.equal(2, services.count("^/hub"))
      local report = image.build({ base = "node:24.1.0-slim", lock = path })
      assert.same({ "24.1.0-slim", 2 }, { image.inside(report.image, "echo $BASE_TAG"), services.count("^/hub") })
    end)

    it("is not asked about a base with a digest", function()
      local digest = published("given")
      assert.same({ digest = digest }, image.lock({ base = "node@" .. digest }).base)
      assert.equal(0, services.count("^/hub"))
    end)

    it("may be done without when floating is allowed, and today's tag is then pinned", function()
      local digest = published("24-slim")
      local lock, progress = image.lock(with(NODE, { hub = services.closed(), allow_floating = true }))
      assert.same({ digest, { "base" } }, { lock.base.digest, lock.floating })
      expect.contains(progress, "warning: base floats", "node:24-slim is taken as it is today")
    end)

    it("fails when no tag is listed, or none is old enough", function()
      for _, tags in ipairs({ {}, { services.tag("24.1.0-slim", 3) } }) do
        services.hub(tags)
        expect.contains(image.refusal("lock", NODE), "no tag of library/node like 24.*.*-slim", "allow_floating")
      end
      expect.contains(image.refusal("lock", { base = "node:24.1.0-slim" }), "keeps only a tag's latest")
      expect.contains(image.refusal("build", { base = "node:absent" }), "HTTP 404, not found")
      assert.equal(0, services.count("^/v2"))
    end)

    it("gives up on endless pages, and goes nowhere that they point", function()
      services.overrides["^/hub"] = services.json({ count = 1, next = services.url .. "/lure", results = {} })
      expect.contains(image.refusal("lock", NODE), "no tag of library/node")
      assert.same({ 20, 0 }, { services.count("^/hub"), services.count("^/lure") })
    end)

    it("fails on a reply of another form", function()
      local other = "not a JSON object"
      for reply, words in pairs({ ["<html>"] = other, ["null"] = other, ['{"results":7}'] = 'no list of "results"' }) do
        services.overrides["^/hub"] = { reply }
        expect.contains(image.refusal("lock", NODE), words)
      end
    end)

    it("cannot date an image of another registry", function()
      expect.contains(image.refusal("lock", { base = services.host .. "/library/node:24" }), "add its digest")
      assert.same({}, services.asked)
    end)

    refuses_faults(NODE, "hub", "^/hub")
  end)

  describe("Debian's snapshots", function()
    local GREETER = { packages = { "greeter" } }

    it("fail when none is listed that is old enough, in either archive", function()
      local old = { services.stamp(100) }
      for _, security in ipairs({ {}, { services.stamp(3), "1999", 7 } }) do
        services.overrides["^/snapshot/mr"] =
          services.json({ result = { debian = old, ["debian-security"] = security } })
        expect.contains(image.refusal("lock", GREETER), "archive=debian-security lists no snapshot from before")
      end
    end)

    it("give way to apt's own sources when their list fails and floating is allowed", function()
      services.overrides["^/snapshot/mr"] = LIMITED
      local lock, progress = image.lock(with(GREETER, { allow_floating = true }))
      assert.same({ { "debian" }, "2.0" }, { lock.floating, lock.debian.greeter, lock.snapshots })
      expect.contains(progress, "warning: debian floats", "HTTP 429")
    end)

    it("fail when an archive is not signed, unless floating is allowed", function()
      services.overrides["^/snapshot/archive/debian%-security.*Release$"] = { "Codename: forged\n" }
      expect.contains(image.refusal("lock", GREETER), "could not install the Debian packages", "image.allow_floating")
      assert.equal(0, services.count("^/mirror"))
      local lock = image.lock(with(GREETER, { allow_floating = true }))
      assert.same({ { "debian" }, "2.0" }, { lock.floating, lock.debian.greeter, lock.snapshots })
    end)

    refuses_faults(GREETER, "snapshot", "^/snapshot/mr")
  end)

  describe("the Python index", function()
    local UV = { uv = true }

    local function wheel(version, days, more)
      return with(services.file(services.uv_wheel(version), days), more or {})
    end

    local function list(files)
      services.overrides["^/simple/uv/"] = services.index("uv", files)
    end

    it("gives the highest final release of uv that is old enough and whole, out of very many", function()
      local files = {
        wheel("0.9.0", 20),
        wheel("0.10.0", 30, { url = "../../files/" .. services.uv_wheel("0.10.0") .. "#sha256=0" }),
        wheel("0.11.0", 20, { yanked = true }),
        wheel("0.12.0", 20, { yanked = "it was broken" }),
        wheel("0.13.0rc1", 20),
        wheel("0.14.0", 20, { hashes = vim.empty_dict() }),
        wheel("0.15.0", 20, { ["upload-time"] = "long ago" }),
        wheel("0.16.0", 3),
        services.file("uv-0.17.0.tar.gz", 20),
        services.file("uv-0.17.0-py3-none-manylinux_2_31_riscv64.whl", 20),
        services.file((services.uv_wheel("0.17.0"):gsub("manylinux", "musllinux")), 20),
      }
      local other = services.file("uv-0.1.0-py3-none-win32.whl", 400)
      for _ = 1, 20000 do
        table.insert(files, other)
      end
      list(files)
      local url = services.url .. "/files/" .. services.uv_wheel("0.10.0")
      assert.same({ version = "0.10.0", url = url, sha256 = ("0"):rep(64) }, image.lock(UV).uv)
    end)

    it("fails when it has only a young uv, unless floating is allowed", function()
      list({ wheel("0.16.0", 3) })
      expect.contains(image.refusal("lock", UV), "no wheel of uv", "from before", "allow_floating")
      local lock = image.lock(with(UV, { allow_floating = true }))
      assert.same({ "0.16.0", { "uv" } }, { lock.uv.version, lock.floating })
    end)

    it("fails when it has no uv, floating or not", function()
      list({})
      expect.contains(image.refusal("lock", with(UV, { allow_floating = true })), "no wheel of uv", "image.uv = false")
    end)

    it("cannot send the download elsewhere", function()
      list({ wheel("0.9.0", 20, { url = services.url .. "/lure/" .. services.uv_wheel("0.9.0") }) })
      expect.contains(image.refusal("build", UV), "image.pypi_files")
      assert.equal(0, services.count("^/lure"))
    end)

    it("fails when the wheel cannot be downloaded", function()
      services.overrides["^/files"] = LIMITED
      expect.contains(image.refusal("build", UV), services.uv_wheel("1.0.0"), "HTTP 429", "image.pypi_files")
    end)

    it("installs aider and what it needs with uv, under the cutoff", function()
      services.uv(fs.read(requires("uv")))
      world.defer(services.uv)
      services.python("aider-chat", "aider", "needed")
      services.python("needed", "needed")
      local report = image.build({ agents = { "aider" }, uv = true })
      local said = image.inside(report.image, "aider; ls /usr/local/bin/needed 2>/dev/null || :")
      assert.equal("1.0.0\n1.0.0", said)
    end)

    refuses_faults(UV, "pypi", "^/simple")
  end)
end)
