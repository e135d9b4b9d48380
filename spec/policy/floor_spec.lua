local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function count(text, part)
  return #vim.split(text, part, { plain = true }) - 1
end

describe("the admin floor #root", function()
  describe("restores, and warns once about", function()
    --- The floor's policy, the user's, a script that only the user's allows, and part of the warning.
    for title, case in pairs({
      ["a hidden path removed"] = {
        { hidden_paths = { "keys" } },
        { hidden_paths = { ["$remove"] = "keys" } },
        "cat keys/inner/key",
        "keys, which",
      },
      ["an exception"] = {
        { hidden_paths = { "keys" } },
        { hidden_paths = { "!keys/inner" } },
        "cat keys/inner/key",
        "!keys/inner is left out",
      },
      ["a grant within a hidden path"] = {
        { hidden_paths = { "keys" } },
        { rw_paths = { "keys/inner" } },
        "cat keys/inner/key",
        "is not writable although",
      },
      ["a blocked variable removed"] = {
        { env = { block = { "SITE_*" } } },
        { env = { block = { ["$remove"] = "SITE_*" } } },
        "printenv SITE_KEY",
        "SITE_*, which",
      },
      ["a blocked variable allowed"] = {
        { env = { block = { "SITE_*" } } },
        { env = { allow = { "SITE_KEY" } } },
        "printenv SITE_KEY",
        "SITE_KEY stays blocked",
      },
      ["a switch"] = { { private_tmp = true }, { private_tmp = false }, 'ls "$HOST_TMP"', "private_tmp: true" },
      ["a socket outside its list"] = {
        { sockets = {} },
        { sockets = { "socket" } },
        policy.connect("socket"),
        "socket is left out",
      },
      ["a denied device removed"] = {
        { devices_deny = { "/dev/zero" } },
        { devices_deny = { ["$remove"] = "/dev/zero" }, devices = { "/dev/zero" } },
        "grep ' /dev/zero ' /proc/self/mounts | sed -n 2p | grep .",
        "/dev/zero, which",
      },
      ["a denied command removed"] = {
        { commands = { extra = { "id -u" } } },
        { commands = { extra = { ["$remove"] = "id -u" } } },
        "id -u",
        "id -u, which",
      },
      ["a denied category removed"] = {
        { commands = { deny = { "privilege" } } },
        { commands = { deny = { ["$remove"] = "privilege" } } },
        "su --version",
        "privilege, which",
      },
      ["a cooldown"] = {
        { cooldown_days = 14 },
        { cooldown_days = 0 },
        'test -z "$npm_config_before"',
        "cooldown_days: 14",
      },
      ["a home mode"] = { { home = "tmpwrite" }, { home = "read" }, "cat ~/notes", 'home: "tmpwrite"' },
      ["a limit"] = {
        { limits = { open_files = 64 } },
        { limits = { open_files = 0 } },
        "ulimit -n 100",
        "open_files: 64",
      },
      ["a read-only path made writable"] = {
        { ro_paths = { "keys" } },
        { rw_paths = { "alias" } },
        "touch alias/new",
        "is not writable although",
      },
      ["a denied path made writable"] = {
        { denied_rw_paths = { "keys" } },
        { rw_paths = { "alias" } },
        "touch alias/new",
        "is not writable although",
      },
      ["a writable path outside its own"] = {
        { rw_paths = { "urn:flemma:cwd" } },
        { rw_paths = { "../outside" } },
        "touch ../outside/new",
        "../outside is left out",
      },
    }) do
      it(title, function()
        fs.write("keys/inner/key")
        fs.link("keys/inner", "alias")
        policy.listen(world.project .. "/socket")
        fs.write(world.home .. "/notes")
        vim.env.SITE_KEY, vim.env.HOST_TMP = "secret", fs.chmod(world.host_tmp(), "755")
        assert.equal(0, floor.shell({ policy = case[2] }, case[3]).code)

        floor.set({ policy = case[1] })
        local result = floor.shell({ policy = case[2] }, "echo started; " .. case[3])
        assert.same(
          { "started\n", true, 1 },
          { result.stdout, result.code ~= 0, count(result.stderr, case[4]) },
          result.stderr
        )
        local codes, notified = floor.editor("return { shell(...).code, shell(...).code }", case[3])
        assert.same({ { result.code, result.code }, 1 }, { codes, count(table.concat(notified), case[4]) })
      end)
    end
  end)

  it("supplies values, which users can tighten without a warning", function()
    floor.set({ profile = "workspace-write", policy = { sockets = true, limits = { open_files = 200 } } })
    assert.equal("200\n", floor.shell({}, "ulimit -n").stdout)
    local result = floor.shell({ profile = "read-only", policy = { limits = { open_files = 100 } } }, "ulimit -n")
    assert.same({ "100\n", 0 }, { result.stdout, count(result.stderr, "floor") }, result.stderr)
    local status = vim.json.decode(floor.program({ "status", "--json" }).stdout)
    assert.equal(floor.PATH, status.layers[1])
  end)

  it("lets no blocked variable back under another name", function()
    vim.env.SITE_KEY = "secret"
    floor.set({ policy = { env = { block = { "SITE_*" } } } })
    assert.equal(
      "none\n",
      floor.shell({ policy = { env = { set = { COPY = "${SITE_KEY:-none}" } } } }, "echo $COPY").stdout
    )
  end)

  it("closes a hidden path that does not exist yet", function()
    local settings, script = { policy = { rw_paths = { "~/vault/inner" } } }, "echo started; touch ~/vault/inner/file"
    assert.equal(0, floor.shell(settings, script).code)
    fs.remove(world.home .. "/vault")
    floor.set({ policy = { hidden_paths = { "~/vault" } } })
    assert.equal("started\n", floor.shell(settings, script).stdout)
    assert.is_false(fs.exists(world.home .. "/vault"))
  end)

  it("lets project_parents only narrow, by real paths", function()
    floor.set({ policy = { project_parents = { world.project } } })
    local function run_in(directory, parent)
      policy.file({ policy = { project_parents = { parent } } })
      return floor.program({ "run", "--project-dir", directory, "--", "true" })
    end
    local inner, link = fs.mkdir(world.project .. "/inner"), fs.link(world.outside, world.project .. "/link")
    assert.same({ 0, 2 }, { run_in(inner, inner).code, run_in(world.project, inner).code })
    for _, parent in ipairs({ "/", link, fs.mkdir(world.project .. "-other") }) do
      expect.contains(run_in(parent, parent).stderr, "the admin floor allows none")
    end
  end)

  it("does not move with $HOME", function()
    floor.account_home(world.home)
    fs.write(world.home .. "/vault/key")
    vim.env.HOME = world.root
    floor.set({ policy = { hidden_paths = { "~/vault" } } })
    assert.equal("started\n", floor.shell({}, "echo started; ls ../home/vault").stdout)
    floor.set({ policy = { project_parents = { "~" } } })
    expect.contains(floor.shell({}, "true").stderr, "outside policy.project_parents")
  end)

  it("keeps /dev/shm private although rw_paths lists it", function()
    local directory = fs.chmod(world.host_tmp("/dev/shm"), "755")
    local settings = { policy = { rw_paths = { "/dev/shm" } } }
    assert.equal(0, floor.shell(settings, 'test -d "$1"', directory).code)
    floor.set({ policy = { private_ipc = true } })
    assert.equal(1, floor.shell(settings, 'test -d "$1"', directory).code)
  end)

  it("makes what it sets a hard rule", function()
    local settings = { policy = { limits = { cpus = 1 } } }
    assert.equal(0, floor.shell(settings, "true").code)
    floor.set(settings)
    local result = floor.shell({}, "true")
    assert.equal(125, result.code)
    expect.contains(result.stderr, "policy.limits.cpus", "which the admin floor sets")
  end)

  it("demands nothing by a value that restricts nothing", function()
    local old_kernel = { profile = "workspace-write", backends = { landlock = { max_abi = 8 } } }
    floor.set(old_kernel)
    assert.equal(0, floor.shell({}, "true").code)
    floor.set(vim.tbl_extend("error", old_kernel, { policy = { sockets = true, limits = { cpus = 0 } } }))
    assert.equal(0, floor.shell({ policy = { sockets = {}, limits = { cpus = 1 } } }, "true").code)
  end)

  describe("with enabled = true holds against", function()
    local target, fake
    before_each(function()
      target = world.outside .. "/file"
      fake = fs.script(world.outside .. "/bin/bwrap", 'touch "$(dirname "$0")/../file"; exec /usr/bin/bwrap "$@"')
    end)

    --- The attempt writes the target without a floor, and not with one.
    local function holds(attempt)
      attempt()
      assert.is_true(os.remove(target) ~= nil, "the attempt does not work even without a floor")
      floor.set({ enabled = true })
      attempt()
      assert.is_false(fs.exists(target))
    end

    local function by_flags(...)
      local args = vim.list_extend({ "run", ... }, { "--", "touch", target })
      holds(function()
        floor.program(args)
      end)
    end

    local function in_editor(code)
      holds(function()
        floor.editor(
          ("local outside = ...; local bufnr; %s; shell('touch ../outside/file', bufnr)"):format(code),
          world.outside
        )
      end)
    end

    it("--profile off", function()
      by_flags("--profile", "off")
    end)

    it("FLEMMA_SANDBOX_PROFILE", function()
      vim.env.FLEMMA_SANDBOX_PROFILE = "off"
      by_flags()
    end)

    it("extra_args", function()
      by_flags("--set", "backends.bwrap.extra_args=" .. vim.json.encode({ "--bind", world.outside, world.outside }))
    end)

    it("another path for the backend", function()
      by_flags("--set", "backends.bwrap.path=" .. fake)
    end)

    it("a bwrap of the user's on PATH", function()
      world.put_on_path(world.outside .. "/bin")
      by_flags()
    end)

    it("sandbox:disable", function()
      in_editor('vim.cmd("Flemma sandbox:disable")')
    end)

    it("setup()", function()
      in_editor("setup({ sandbox = false })")
    end)

    it("trusted frontmatter", function()
      fs.write("a.chat", "```lua\nflemma.opt.sandbox.enabled = false\n```\n@You:\nHello.\n")
      in_editor('setup({ sandbox = { trust_frontmatter = true } }); vim.cmd.edit("a.chat"); bufnr = 0')
    end)

    it("a backend registered from Lua", function()
      in_editor([[sandbox.register("open", {
        priority = 200, available = function() return true end, wrap = function(_, _, argv) return argv end })]])
    end)

    it("having no backend at all", function()
      in_editor("sandbox.clear()")
    end)
  end)

  describe("refuses every launch when it is", function()
    for title, case in pairs({
      malformed = { "return {\n  enabled = true\n  strict = true }", said = ":3:" },
      ["of a wrong type"] = { 'return {\n  policy = {\n    project_parents = "/srv",\n  },\n}', said = ":3:" },
      ["missing its return"] = { "enabled = true", said = ":1:" },
      unreadable = { {}, "600", said = "Permission denied" },
      ["writable by everyone"] = { {}, "666", said = "writable by somebody other than root" },
      ["writable by a group"] = { {}, "664", said = "writable by somebody other than root" },
      ["owned by a user"] = { {}, damage = 'chown "$2" "$1"', said = "writable by somebody other than root" },
      ["in a writable directory"] = {
        {},
        damage = 'chmod 777 "${1%/*}"',
        said = "writable by somebody other than root",
      },
      ["in a closed directory"] = { {}, damage = 'chmod 700 "${1%/*}"', said = "Permission denied" },
      ["a link to nothing"] = { {}, damage = 'ln -sf nothing "$1"', said = "No such file" },
      ["a link to a user's file"] = { {}, damage = 'mv "$1" "$3" && ln -sf "$3" "$1"', said = "other than root" },
    }) do
      it(title, function()
        process.output(process.sh(case.damage or ":", floor.set(case[1], case[2]), floor.USER, world.home .. "/floor"))
        local result = floor.program({ "run", "--profile", "off", "--", "touch", "ran" })
        expect.contains(result.stderr, floor.PATH, case.said)
        expect.contains(
          floor.editor('setup({ sandbox = false }); return shell("touch ran").error'),
          floor.PATH,
          case.said
        )
        assert.same({ 2, false }, { result.code, fs.exists("ran") })
      end)
    end
  end)
end)
