local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

--- A shell in bare bwrap, where the project is writable. Returns a function that runs a script in it, and one that
--- gives it orders; see driver.c.
local function open(...)
  local argv = process.sh('exec "$@" 3>"$TMPDIR/info"', requires("bwrap"), "--ro-bind", "/", "/")
  vim.list_extend(argv, { "--dev", "/dev", "--proc", "/proc", "--unshare-user" })
  vim.list_extend(argv, { "--unshare-pid", "--die-with-parent", "--bind", world.project, world.project, ... })
  local shell = process.start(vim.list_extend(argv, { "--info-fd", "3", "sh" }), { stdin = true })
  local function run(script)
    local from = #shell.stdout() + 1
    shell.stdin:write(("{ %s\n} 2>&1; echo END\n"):format(script))
    return vim.trim(world.eventually(function()
      return shell.stdout():match("(.*)END\n", from)
    end, 5))
  end
  run("true")
  local pid = vim.json.decode(fs.read(world.tmp .. "/info"))["child-pid"]
  return run,
    function(...)
      local driver = vim.fs.dirname(process.PROGRAM) .. "/spec-remount"
      return vim.trim(process.run({ driver, ("/proc/%s/ns/mnt"):format(pid), ... }).stdout)
    end
end

local function at(name)
  return world.project .. "/" .. name
end

describe("a mount made from outside", function()
  before_each(function()
    vim.env.OUTSIDE = world.outside
    fs.write("dir/file", "real\n")
    fs.write("file", "real\n")
  end)

  it("closes, hides and replaces", function()
    fs.write("linked", "real\n")
    fs.write("replaced", "real\n")
    fs.write("secrets/key", "real\n")
    fs.write(world.outside .. "/ours", "ours\n")
    local run, order = open()
    assert.equal("real\nreal", run("touch dir/new && cat file secrets/key"))
    local ours = "source=" .. world.outside .. "/ours"
    assert.equal("", order("read=" .. at("dir"), "in_place", "mask=" .. at("file"), "mask=" .. at("secrets")))
    assert.equal("", order("read=" .. at("replaced"), ours, "link=" .. at("linked"), ours))
    expect.contains(run("touch dir/new"), "Read-only file system")
    expect.contains(run("cat file"), "Permission denied")
    expect.contains(run("ls secrets"), "Permission denied")
    assert.equal("ours\nours\n" .. world.outside .. "/ours", run("cat replaced linked; readlink linked"))
    assert.equal("real\n", fs.read("linked"))
  end)

  it("opens a tree with what closes parts of it, or not at all", function()
    fs.write(world.outside .. "/hooks/a", "")
    local run, order = open()
    local top, hooks = "write=" .. world.outside, "read=" .. world.outside .. "/hooks"
    expect.contains(order(top, "inner=2", hooks, "mask=" .. world.outside .. "/gone"), "2: cannot mount")
    expect.contains(run("touch $OUTSIDE/new"), "Read-only file system")
    assert.equal("", order(top, "inner=1", hooks))
    assert.equal("", run("touch $OUTSIDE/new"))
    expect.contains(run("touch $OUTSIDE/hooks/new"), "Read-only file system")
  end)

  it("makes its way in a read-only tmpfs, which stays read-only", function()
    fs.write(world.outside .. "/a/b/file", "seen\n")
    local run, order = open("--perms", "0000", "--tmpfs", world.outside, "--remount-ro", world.outside)
    local target = "write=" .. world.outside .. "/a/b"
    expect.contains(order(target), "No such file")
    assert.equal("", order(target, "within=" .. world.outside))
    assert.equal("seen", run("touch $OUTSIDE/a/b/new; cat $OUTSIDE/a/b/file"))
    expect.contains(run("touch $OUTSIDE/a/new"), "Read-only file system")
    expect.contains(run("ls $OUTSIDE"), "Permission denied")
  end)

  it("pins a directory, and leaves renames into it working", function()
    local run, order = open()
    assert.equal("", run("mv dir other && mv other dir"))
    assert.equal("", order("pin=" .. at("dir")))
    expect.contains(run("mv dir other"), "busy")
    assert.equal("", run("ln file dir/linked; ls -A /proc/fs/nfsd"))
  end)

  it("reaches a process that stayed in a mount that was kept", function()
    local run, order = open()
    assert.equal("", order("write=" .. world.root, "inner=1", "keep=" .. world.project))
    assert.equal("real", run("cat file"))
    assert.equal("", order("mask=" .. at("file")))
    expect.contains(run("cat file"), "Permission denied")
  end)

  it("follows no link, and takes only the file that is expected", function()
    assert(vim.uv.fs_symlink("dir", "link"))
    local _, order = open()
    for _, name in ipairs({ "link", "link/file" }) do
      expect.contains(order("mask=" .. at(name)), "symbolic link")
      expect.contains(order("read=" .. at("file"), "source=" .. at(name)), "symbolic link")
    end
    expect.contains(order("read=" .. at("file"), "expect=" .. at("dir/file")), "replaced")
    expect.contains(order("read=" .. at("file"), "source=" .. at("dir/file"), "in_place"), "replaced")
    assert.equal("", order("read=" .. at("file"), "expect=" .. at("file")))
  end)

  it("cannot be undone from a nested user namespace", function()
    requires("unshare")
    fs.mkdir("own")
    local run, order = open()
    assert.equal("", order("pin=" .. at("own"), "read=" .. at("dir"), "mask=" .. at("file")))
    local function nested(script)
      return run(("unshare -Urm sh -c '%s' 2>/dev/null && echo done"):format(script))
    end
    assert.equal("done", nested("mount -t tmpfs none own && mount -o remount,bind,ro own && umount own"))
    for _, script in ipairs({
      "umount dir",
      "umount -l file",
      "umount -l /proc/fs/nfsd",
      "mount -o remount,bind,rw dir",
      "mount -o remount,bind,ro,dev file",
      "mount --move dir own",
      "mount --bind . own",
      "mv own other",
    }) do
      assert.equal("", nested(script), script)
    end
  end)
end)
