local api = require("flemma.sandbox.api")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local NO_USER_NAMESPACES = { "bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/", "--" }

local function write_both(prefix, options)
  local argv = vim.list_extend(vim.list_extend({}, prefix), { process.PROGRAM, "run", unpack(options or {}) })
  local script = process.sh('echo x >>made; echo x >"$1"; exit 0', world.outside .. "/file")
  return process.run(vim.list_extend(argv, script))
end

local function last_backend()
  local records = vim.json.decode(process.program({ "log", "--json" }).stdout)
  return records[#records].backend
end

describe("auto", function()
  it("tries bwrap, then firejail, then Landlock", function()
    requires("firejail")
    local function detect(backends)
      return api.detect_available_backend({ sandbox = { backends = backends } })
    end
    local missing = { path = "/nonexistent" }
    assert.equal("bwrap", detect({}))
    assert.equal("firejail", detect({ bwrap = missing }))
    assert.equal("landlock", detect({ bwrap = missing, firejail = missing }))
  end)

  it("passes over a backend that would lose a hard rule, and says why", function()
    requires("firejail")
    require("flemma").setup({
      sandbox = { backends = { bwrap = { path = "/nonexistent" } }, policy = { root = "listed" } },
    })
    local status = api.status()
    assert.equal("landlock", status.backend)
    expect.contains(status.passed_over[2], "firejail", "policy.root")
  end)

  it(
    "confines on Landlock where user namespaces are forbidden, runs the command once, and says what was lost",
    function()
      local result = write_both(NO_USER_NAMESPACES)
      assert.same({ 0, "x\n", false }, { result.code, fs.read("made"), fs.exists(world.outside .. "/file") })
      assert.equal("landlock", last_backend())
      expect.contains(result.stderr, "backend landlock", "policy.private_ipc")
    end
  )

  it("does not move on because of a mistake in extra_args", function()
    local result = write_both({}, { "--set", 'backends.bwrap.extra_args=["--no-such-option"]' })
    assert.same({ 125, false }, { result.code, fs.exists("made") })
  end)
end)

describe("a bwrap that leaves the host open", function()
  for _, case in ipairs({
    { "by a write, in mounts of its own", '"$bwrap" --dev-bind / / --', {}, "was not refused" },
    { "by its mounts", "", {}, "it has the host's mounts" },
    { "by its mounts, under extra_args", "", { "--unshare-uts" }, "it has the host's mounts" },
  }) do
    local name, prefix, extra_args, complaint = unpack(case)
    it("is found out " .. name, function()
      local lazy =
        'bwrap=%s; [ -e "$0.lazy" ] || exec "$bwrap" "$@"; while [ "$1" != -- ]; do shift; done; shift; exec %s "$@"'
      local program = fs.script(world.outside .. "/bwrap", lazy:format(requires("bwrap"), prefix))
      local opts =
        { sandbox = { backend = "bwrap", backends = { bwrap = { path = program, extra_args = extra_args } } } }
      assert.equal(0, api.run({ "true" }, opts):wait().code)
      fs.write(program .. ".lazy")
      expect.contains(api.run({ "touch", "made" }, opts):wait().error, complaint)
      assert.is_false(fs.exists("made"))
    end)
  end
end)

describe("firejail", function()
  it("is not believed inside another sandbox, where it would run the command as it is", function()
    local nested = { "bwrap", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc", "--" }
    local result = write_both(nested, { "--backend", requires("firejail") and "firejail" })
    assert.same({ 125, false, false }, { result.code, fs.exists("made"), fs.exists(world.outside .. "/file") })
  end)

  it("is checked in every launch, not only when it is first proved", function()
    local program = fs.script(
      world.outside .. "/firejail",
      ('[ -e "$0.lazy" ] || exec %s "$@"; while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"'):format(
        requires("firejail")
      )
    )
    local opts = { sandbox = { backend = "firejail", backends = { firejail = { path = program } } } }
    assert.equal(0, api.run({ "true" }, opts):wait().code)
    fs.write(program .. ".lazy")
    expect.contains(api.run({ "touch", "made" }, opts):wait().error, "did not confine")
    assert.is_false(fs.exists("made"))
  end)

  it("runs nothing when it cannot learn which mounts to close", function()
    local options = { "--backend", requires("firejail") and "firejail" }
    vim.env.ASAN_OPTIONS = "detect_leaks=0" -- the leak checker cannot work under a tracer
    local traced = { requires("strace"), "-o", "/dev/null", "-P", "/proc/self/mountinfo" }
    assert.equal(0, write_both(traced, options).code)
    assert(os.remove("made"))
    local result = write_both(vim.list_extend(traced, { "-einject=openat:error=ENFILE" }), options)
    assert.same({ 125, false }, { result.code, fs.exists("made") })
    expect.contains(result.stderr, "cannot read the table of mounts")
  end)

  it("refuses a project whose name it would misread", function()
    requires("firejail")
    local result = process.program({ "run", "--backend", "firejail", "true" }, { cwd = fs.mkdir(world.root .. "/a,b") })
    assert.equal(125, result.code)
    expect.contains(result.stderr, "cannot take the name")
  end)
end)

describe("the check for a network of its own", function()
  it("fails when /proc cannot tell", function()
    local outside = ("%d"):format(vim.uv.fs_stat("/proc/self/ns/net").ino)
    local function enter(...)
      local argv = { "bwrap", "--ro-bind", "/", "/", ... }
      return process.run(
        vim.list_extend(argv, { process.PROGRAM .. "-enter", "--outside-network", outside, "--", "echo", "ran" })
      )
    end
    assert.equal("ran\n", enter("--unshare-net").stdout)
    for _, result in ipairs({ enter(), enter("--tmpfs", "/proc") }) do
      assert.equal("", result.stdout)
      expect.contains(result.stderr, "did not confine")
    end
  end)
end)
