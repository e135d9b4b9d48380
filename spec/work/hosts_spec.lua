local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

describe("a new home", function()
  before_each(function()
    vim.env.HOME = fs.mkdir(world.root .. "/new")
    for _, name in ipairs({ "CONFIG", "CACHE", "DATA", "STATE" }) do
      vim.env["XDG_" .. name .. "_HOME"] = nil
    end
  end)

  it("gets a cache, with Neovim's part of it closed from the first command on", function()
    assert.equal("closed", confined.output("touch ~/.cache/file && { mkdir ~/.cache/nvim/luac || echo closed; }"))
    assert.equal("kept", confined.output("test -e ~/.cache/file && echo kept"))
  end)

  it("that cannot be written still runs commands", function()
    fs.chmod(vim.env.HOME, "500")
    assert.equal("ran", confined.output("echo ran"))
    local result = guard.run("echo ran")
    assert.equal("ran\n", result.stdout)
    expect.contains(result.said, "missing from the audit log")
  end)

  it("that does not exist still runs commands", function()
    vim.env.HOME = fs.mkdir(world.root .. "/closed", "500") .. "/nobody"
    assert.equal("ran", confined.output("echo ran"))
  end)
end)

confined.describe("symlinked dotfiles", function()
  it("work with home, its cache and Neovim's directories all being links", function()
    local store = world.outside
    vim.tbl_map(fs.remove, { world.cache, world.data .. "/nvim" })
    fs.link(fs.mkdir(store .. "/cache"), world.cache)
    fs.link(fs.mkdir(store .. "/plugins"), world.data .. "/nvim")
    fs.link("../../dotfiles/nvim", world.config .. "/nvim")
    fs.link(fs.write(store .. "/gitconfig", "settings"), world.home .. "/.gitconfig")
    vim.env.HOME = fs.link(world.home, world.root .. "/linked-home")
    assert.equal("settings", confined.output("cat ~/.gitconfig"))
    confined.output("touch ~/.cache/file")
    assert.same(
      { "file\nnvim", false },
      { confined.output("ls ~/.cache/ | grep -v flemma"), fs.exists(store .. "/cache/file") }
    )
    guard.protects("editor", { vim.env.HOME .. "/.cache/nvim/planted" }, { guards = { home = false } })
    assert.is_false(guard.writable(world.data .. "/nvim/planted"))
  end)
end)

describe("a host where /proc cannot be mounted", function()
  it("runs confined, and says what was lost", function()
    local container = { "bwrap", "--unshare-user", "--dev-bind", "/", "/", "--ro-bind", "/dev/null", "/proc/uptime" }
    local function inside(...)
      return process.run(vim.list_extend(vim.deepcopy(container), { ... }))
    end
    expect.contains(
      inside("bwrap", "--unshare-pid", "--bind", "/", "/", "--proc", "/proc", "true").stderr,
      "mount proc"
    )
    local script = 'touch made "$0/made" "/proc/$1/root$0/made"'
    local result = inside(process.PROGRAM, "run", "--", "sh", "-c", script, world.outside, tostring(vim.uv.os_getpid()))
    expect.contains(result.stderr, "a fresh /proc cannot be mounted here", "refused a write to " .. world.outside)
    assert.same({ true, false }, { fs.exists("made"), fs.exists(world.outside .. "/made") })
  end)
end)

describe("ssh #root", function()
  --- Runs a command as a normal user, in a mount namespace where `etc` stands in for /etc/ssh.
  local function as_user(etc, ...)
    local script = 'mount --bind "$0" /etc/ssh && exec setpriv --reuid=bin --regid=bin --clear-groups "$@"'
    return process.run({ "unshare", "--mount", "sh", "-c", script, etc, ... })
  end

  it("reads a system configuration that includes files of root's", function()
    local etc = world.root .. "/etc"
    fs.write(etc .. "/ssh_config", "Include /etc/ssh/conf.d/*.conf\n", "644")
    fs.write(etc .. "/conf.d/site.conf", 'Port 2201\n  include = "deeper"\n', "644")
    fs.link(fs.write(world.root .. "/policy", "User deep\n", "644"), etc .. "/deeper")
    process.output({ "chown", "-R", "bin:", world.home, world.project, world.tmp, world.runtime })
    local ssh = requires("ssh")

    local bare = as_user(etc, "bwrap", "--unshare-user", "--dev-bind", "/", "/", ssh, "-G", "example.invalid")
    expect.contains(bare.stderr, "Bad owner or permissions")
    local result = as_user(etc, process.PROGRAM, "run", "--", ssh, "-G", "example.invalid")
    assert.equal(0, result.code, result.stderr)
    expect.contains(result.stdout, "port 2201\n", "user deep\n")
  end)

  it("does not bring back a file that is filtered by including it", function()
    local etc = world.root .. "/etc"
    fs.write(etc .. "/ssh_config", "Include /etc/passwd\n", "644")
    process.output({ "chown", "-R", "bin:", world.home, world.project, world.tmp, world.runtime })
    local function accounts(filtered)
      local setting = "policy.filter_passwd=" .. tostring(filtered)
      local result = as_user(etc, process.PROGRAM, "run", "--set", setting, "--", "cat", "/etc/passwd")
      assert.equal(0, result.code, result.stderr)
      return result.stdout
    end
    local included = accounts(true)
    assert.are_not.equal(accounts(false), included)
    fs.write(etc .. "/ssh_config", "", "644")
    assert.equal(accounts(true), included)
  end)
end)
