local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local frontmatter = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

confined.describe("ro_paths", function()
  it("carves a hole that cannot be written, removed or moved aside", function()
    local settings = { policy = { ro_paths = { "deps/vendor" } } }
    for _, script in ipairs({ "echo >>deps/vendor/file", "rm deps/vendor/file", "mv deps moved" }) do
      fs.write("deps/vendor/file", "kept")
      assert.equal("kept", policy.output(settings, "touch deps/other && cat deps/vendor/file"))
      expect.contains(policy.stops(settings, script).said, "policy.ro_paths")
    end
  end)
end)

describe("denied_rw_paths", function()
  it("beats a writable path beneath it, by any name", function()
    local entries = { fs.link(fs.mkdir(world.outside .. "/data/raw"), world.outside .. "/link") }
    local settings = { policy = { rw_paths = entries, denied_rw_paths = { world.outside .. "/data" } } }
    policy.stops(settings, "touch ../outside/link/file", { policy = { rw_paths = entries } })
    assert.is_true(chat.notified("is not writable although it is listed"))
  end)

  for _, key in ipairs({ "denied_rw_paths", "ro_paths" }) do
    it("refuses a glob in " .. key .. ", which would protect nothing", function()
      confined.setup({ policy = { [key] = { "data/*/raw" } } })
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), key, "takes no globs")
    end)
  end
end)

confined.describe('root = "listed"', function()
  it("shows only the system and what is listed, and says what it left out", function()
    fs.write(world.outside .. "/listed/file", "shown")
    fs.write(world.outside .. "/other", "not shown")
    local settings = { policy = { root = "listed", ro_paths = { world.outside .. "/listed" } } }
    assert.equal("shown", policy.output(settings, "touch file && cat ../outside/listed/file"))
    local refused = policy.stops(settings, "cat ../outside/other")
    expect.contains(refused.said, "does not show the host's " .. world.outside .. "/other", "policy.root")
    expect.contains(policy.run(settings, "touch ../outside/new").said, "refused a write to " .. world.outside .. "/new")
  end)

  it("is not blamed for a file that does not exist", function()
    assert.equal("", policy.run({ policy = { root = "listed" } }, "cat ../outside/nothing").said)
  end)
end)

confined.describe("home", function()
  for mode, wanted in pairs({
    write = { reads = true, writes = true, lasts = true },
    read = { reads = true, writes = false, lasts = false },
    tmpwrite = { reads = false, writes = true, lasts = false },
    restricted = { reads = false, writes = false, lasts = false },
  }) do
    it(mode .. " shows and keeps what it should, and never credentials", function()
      fs.write(world.home .. "/notes")
      fs.write(world.home .. "/listed", "listed")
      fs.write(world.home .. "/.ssh/key", "secret")
      local settings = { profile = "workspace-write", policy = { home = mode, ro_paths = { "~/listed" } } }
      assert.same(wanted, {
        reads = policy.run(settings, "cat ~/notes").code == 0,
        writes = policy.run(settings, "touch ~/new").code == 0,
        lasts = fs.exists(world.home .. "/new"),
      })
      assert.equal(wanted.lasts, sandbox.is_path_writable(world.home .. "/new"))
      assert.equal("listed", policy.output(settings, "cat ~/listed"))
      policy.stops(settings, "cat ~/.ssh/key", { policy = { guards = { secrets = false } } })
    end)
  end

  it("warns when the workspace is a home that is thrown away", function()
    vim.api.nvim_set_current_dir(world.home)
    policy.output({ policy = { home = "tmpwrite", rw_paths = { "~" } } }, "touch file")
    assert.same({ false, true }, { fs.exists("file"), chat.notified("so no write there lasts") })
  end)
end)

describe("home_seeded", function()
  local function seeding(home, ...)
    return { policy = { home = home, home_seeded = { ... }, hidden_paths = { "~/.netrc" } } }
  end

  it("gives a copy that can be changed without touching the original", function()
    local original = fs.write(world.home .. "/.tool/rc", "one\n")
    policy.stops(seeding("tmpwrite"), "cat ~/.tool/rc", seeding("tmpwrite", ".tool/rc"))
    assert.equal("one\ntwo", policy.output(seeding("tmpwrite", ".tool/rc"), "echo two >>~/.tool/rc; cat ~/.tool/rc"))
    assert.equal(
      "one",
      policy.output(seeding("restricted", ".tool/rc"), "! chmod +w ~/.tool/rc 2>&- && cat ~/.tool/rc")
    )
    assert.equal("one\n", fs.read(original))
  end)

  it("takes the credentials out of .gitconfig", function()
    local secrets = '[http]\n  extraHeader = secret\n[url "https://me:secret@host/"]\n  insteadOf = a\n[credential]\n'
    fs.write(world.home .. "/.gitconfig", "[user]\n  name = Me\n" .. secrets .. "  helper = secret\n")
    local rest = '[user]\n\tname = Me\n[url "https://host/"]\n\tinsteadof = a\n'
    assert.equal(rest, policy.run({ profile = "hardened" }, "cat ~/.gitconfig").stdout)
  end)

  it("takes them out of one that starts with a byte-order mark", function()
    fs.write(world.home .. "/.gitconfig", "\239\187\191[credential]\r\n  helper = secret\r\n[user]\r\nname=Me")
    assert.equal("[user]\n\tname = Me\n", policy.run({ profile = "hardened" }, "cat ~/.gitconfig").stdout)
  end)

  it("never copies a hidden file, or one outside home", function()
    fs.link(fs.write(world.home .. "/.netrc", "secret"), world.home .. "/alias")
    fs.write(world.outside .. "/file", "secret")
    local settings = seeding("tmpwrite", ".netrc", "alias")
    assert.equal("", policy.output(settings, "cat ~/.netrc ~/alias 2>&-; true"))
    assert.is_true(chat.notified("policy.home_seeded: alias is left out"))
    policy.stops({ profile = "hardened", policy = { home_seeded = { "../outside/file" } } }, "cat ../outside/file")
  end)
end)

confined.describe("private_tmp", function()
  local private = { policy = { private_tmp = true } }

  local function kept_files()
    return vim.fs.find("kept", { path = world.state, limit = math.huge })
  end

  it("hides the host's /tmp", function()
    local refused = policy.stops(private, "cat " .. fs.write(world.host_tmp() .. "/file"))
    expect.contains(refused.said, "policy.private_tmp")
  end)

  it("lasts for a buffer, is closed to the others, and goes with it", function()
    local first, second = frontmatter.lua(""), frontmatter.lua("")
    policy.output(private, "echo mine >/tmp/kept && mktemp | grep ^/tmp/", { bufnr = first })
    assert.equal("mine", policy.output(private, "cat /tmp/kept", { bufnr = first }))
    for _, path in ipairs({ "/tmp/kept", kept_files()[1] }) do
      assert.equal(1, guard.run("cat " .. path, { bufnr = second }).code)
    end
    guard.run("mkdir /tmp/closed && touch /tmp/closed/kept && chmod 0 /tmp/closed /tmp", { bufnr = first })
    assert.equal("mine", policy.output(private, "cat /tmp/kept", { bufnr = first }))
    vim.api.nvim_buf_delete(first, { force = true })
    assert.same({}, kept_files())
  end)

  it("goes when the editor exits", function()
    local editor = require("spec.support.editor").start()
    editor.lua([[require("flemma.sandbox").run({ "touch", "/tmp/kept" }, { sandbox = ... }):wait(20000)]], private)
    assert.equal(1, #kept_files())
    editor.stop()
    assert.same({}, kept_files())
  end)

  it("lasts for one run of the program", function()
    local args = { "run", "--set", "policy.private_tmp=true", "--", "sh", "-c", "ls /tmp; touch /tmp/kept" }
    assert.same(
      { process.program(args), process.program(args) },
      { { code = 0, stdout = "", stderr = "" }, { code = 0, stdout = "", stderr = "" } }
    )
  end)

  it("keeps a workspace that lies in /tmp, whatever a command leaves on the way to it", function()
    local top = assert(vim.uv.fs_mkdtemp("/tmp/.spec.XXXXXX")) -- Without the dot, it could not be moved at all.
    world.defer(function()
      fs.remove(top)
    end)
    vim.api.nvim_set_current_dir(fs.mkdir(top .. "/project"))
    policy.output(private, ("touch first && mv %s /tmp/moved && ln -s /oldroot%s %s"):format(top, world.outside, top))
    policy.output(private, "touch second")
    assert.same({ { "first", "second" }, {} }, { vim.fn.readdir("."), vim.fn.readdir(world.outside) })
  end)
end)

describe("private_ipc", function()
  local shared = { policy = { private_ipc = false } }

  it("hides the host's System V objects", function()
    local id = process.output({ requires("ipcmk"), "-M", "4096" }):match("%d+$")
    world.defer(function()
      process.output({ "ipcrm", "-m", id })
    end)
    policy.stops({}, ("ipcs -m -i %s | grep bytes=4096"):format(id), shared)
  end)

  it("hides the host's /dev/shm", function()
    local directory = world.host_tmp("/dev/shm")
    policy.stops({}, "touch " .. directory .. "/file", shared)
  end)
end)

describe("project_parents", function()
  it("refuses a workspace elsewhere, judged by whole names and real paths", function()
    policy.output({ policy = { project_parents = { fs.link(world.root, world.outside .. "/link") } } }, "true")
    confined.setup({ policy = { project_parents = { fs.mkdir(world.root .. "/proj") } } })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "outside policy.project_parents", "/proj")
    local link = fs.link(world.project, world.root .. "/proj/link")
    policy.file({ policy = { project_parents = { world.root .. "/proj" } } })
    assert.equal(2, process.program({ "run", "--project-dir", link, "--", "true" }).code)
  end)
end)

describe("filter_passwd #root", function()
  it("lists no other person, and still knows the user", function()
    floor.etc("passwd", fs.read("/etc/passwd") .. "me:x:4001:4001::/me:/bin/sh\nother:x:4002:4002::/o:/bin/sh\n")
    floor.etc("group", fs.read("/etc/group") .. "me:x:4001:\nteam:x:4100:other\nold:x:901:other\n")
    local function seen(filter)
      local script = "id -un; id -gn; getent passwd root | cut -c-4; (getent passwd; getent group) | grep -c other"
      local args = { "run", "--set", "policy.filter_passwd=" .. filter, "--", "sh", "-c", script }
      return floor.program(args, "4001").stdout
    end
    assert.same({ "me\nme\nroot\n3\n", "me\nme\nroot\n0\n" }, { seen("false"), seen("true") })
  end)

  it("hides the copies of the list too", function()
    floor.etc("passwd-", "other:x:4002:4002::/o:/bin/sh\n")
    local function seen(filter)
      return floor.shell({ policy = { filter_passwd = filter } }, "echo started; cut -c-5 /etc/passwd-").stdout
    end
    assert.same({ "started\nother\n", "started\n" }, { seen(false), seen(true) })
  end)
end)

describe("devices #root", function()
  -- In a /dev of the spec's own, with two more names for the zero device.
  local SETUP = [[
    mount -t tmpfs -o mode=755 tmpfs /dev && cd /dev && mkdir pts shm &&
    for node in "null 1 3" "zero 1 5" "full 1 7" "random 1 8" "urandom 1 9" "tty 5 0" "accel0 1 5" "sdz 1 5"; do
      mknod -m 666 ${node%% *} c ${node#* } || exit
    done && ln -s sdz disk && cd "$OLDPWD" && exec setpriv --reuid="$0" --clear-groups "$@"]]

  local function reads(device, settings)
    policy.file({ policy = settings })
    floor.hand_over()
    local argv =
      { "unshare", "--mount", "sh", "-c", SETUP, floor.USER, process.PROGRAM, "run", "--", "head", "-c1", device }
    local result = process.run(argv)
    return result.stdout == "\0", result.stderr
  end

  it("passes in what a glob matches, and minds no absent device", function()
    assert.is_false((reads("/dev/accel0", {})))
    assert.same({ true, "" }, { reads("/dev/accel0", { devices = { "/dev/accel*", "/dev/nvidia0" } }) })
  end)

  it("never passes in what devices_deny matches, by any name", function()
    local read, said = reads("/dev/disk", { devices = { "/dev/disk" } })
    assert.is_false(read)
    expect.contains(said, "policy.devices_deny has /dev/sd*")
    assert.is_true((reads("/dev/disk", { devices = { "/dev/disk" }, devices_deny = { ["$remove"] = "/dev/sd*" } })))
    assert.is_false((reads("/dev/accel0", { devices = { "/dev/accel0" }, devices_deny = { "/dev/acc*" } })))
  end)
end)
