-- A config that the host, and other sandboxes, use at the same time.

local aside = require("spec.support.aside")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function setting(name)
  return vim.trim(process.run({ "git", "config", "--local", "--get-all", name }).stdout)
end

local function await(name, value)
  world.eventually(function()
    return setting(name) == value
  end)
end

local function launches()
  return vim.fn.glob(world.state .. "/flemma-sandbox/conversations/git-v1/*", true, true)
end

local function until_set(name)
  return ("until git config --local %s >/dev/null; do sleep 0.02; done\n"):format(name)
end

describe("a private copy of git's config", function()
  before_each(function()
    git.init(world.project)
  end)

  it("is carried back while the command runs, into the same file, and is gone afterwards", function()
    vim.uv.fs_chmod(".git/config", tonumber("640", 8))
    local before = vim.uv.fs_stat(".git/config")
    local running = aside.start("git config user.name Me")
    await("user.name", "Me")
    assert.equal("", running.finish().stderr)
    local after = vim.uv.fs_stat(".git/config")
    assert.same({ before.ino, before.mode, {} }, { after.ino, after.mode, launches() })
    assert.is_false(fs.exists(".git/config.lock"))
  end)

  it("gets the host's changes, and keeps what is held back", function()
    local running = aside.start(
      "git config core.pager inside",
      until_set("user.name") .. "git config user.email in@side; git config core.pager; readlink .git/config"
    )
    git.run(".", "config", "user.name", "Host")
    world.eventually(function() -- the host's git replaces the file, and so lifts the link for a moment
      return fs.read(vim.fn.glob(launches()[1] .. "/*/config")):find("Host")
    end)
    assert.equal("waiting\ninside\nbranches/config\n", running.finish().stdout)
    assert.same({ "Host", "in@side", "" }, { setting("user.name"), setting("user.email"), setting("core.pager") })
  end)

  it("undoes nothing of another sandbox's, and shares no held-back setting with it", function()
    local one = aside.start("git config user.name One; git config core.pager one", until_set("user.email"))
    local two = aside.start("git config user.email two@x", until_set("user.name") .. "git config core.pager")
    assert.same({ 1, "" }, { two.finish().code, two.wait().stderr })
    assert.equal(0, one.finish().code)
    assert.same({ "One", "two@x" }, { setting("user.name"), setting("user.email") })
  end)

  it("is out of every other sandbox's sight", function()
    local running = aside.start("")
    local copy = vim.fn.glob(launches()[1] .. "/*/config")
    assert.is_string(fs.read(copy))
    local hiding = { "--set", "policy.guards.secrets=false", "--set", 'policy.hidden_paths=[".git/config"]' }
    for _, options in ipairs({ {}, hiding }) do
      expect.contains(aside.run("cat " .. copy, unpack(options)).stderr, "ermission denied")
    end
    running.finish()
  end)

  it("waits for git's lock, and then merges with what the host has changed", function()
    git.run(".", "config", "remote.a.fetch", "old")
    fs.write(".git/config.lock")
    local script = "git config user.name In; git config user.email in@side; git config --add remote.a.fetch in"
    expect.contains(aside.run(script).stderr, "its lock file is in the way")
    os.remove(".git/config.lock")
    git.run(".", "config", "user.name", "Host")
    git.run(".", "config", "--add", "remote.a.fetch", "host")
    expect.contains(aside.run("true").stderr, "user.name", "changed outside meanwhile")
    assert.same(
      { "Host", "in@side", "old\nhost\nin", {} },
      { setting("user.name"), setting("user.email"), setting("remote.a.fetch"), launches() }
    )
  end)

  it("is carried back by the next launch if the supervisor is killed", function()
    fs.write(".git/config.lock") -- or it might be saved in time
    local running = aside.start("git config user.name Me; git config core.pager planted")
    running.kill("sigkill")
    running.wait()
    os.remove(".git/config.lock")
    assert.equal("", setting("user.name"))
    local next = world.eventually(function()
      local result = aside.run("git config user.name")
      return result.stdout == "Me\n" and result
    end)
    expect.contains(next.stderr, "core.pager")
    assert.same({ "Me", "", {} }, { setting("user.name"), setting("core.pager"), launches() })
  end)

  it("takes nothing from the real file when a power cut has left it empty", function()
    git.run(".", "sparse-checkout", "set", "one")
    local before = fs.read(".git/config.worktree")
    local running = aside.start("")
    running.kill("sigkill")
    running.wait()
    fs.write(vim.fn.glob(launches()[1] .. "/*/config.worktree"), "")
    world.eventually(function()
      return aside.run("true").code == 0 and #launches() == 0
    end)
    assert.equal(before, fs.read(".git/config.worktree"))
  end)

  it("is replaced as git does it while somebody holds the file open", function()
    local held = assert(io.open(".git/config"))
    local before = fs.read(".git/config")
    assert.equal(0, aside.run("git config user.name Me").code)
    assert.same({ "Me", before }, { setting("user.name"), held:read("*a") })
    held:close()
  end)

  it("is whole on the disk, under one name or the other, all the while that it is written", function()
    local trace = world.tmp .. "/trace"
    local argv =
      { requires("strace"), "-y", "-o", trace, "-etrace=write,fsync,unlinkat", "-EASAN_OPTIONS=detect_leaks=0" }
    process.output(vim.list_extend(argv, { process.PROGRAM, "run", "git", "config", "user.name", "Me" }))
    local steps = {}
    for call, rest in fs.read(trace):gmatch("(%w+)%(%d+<" .. vim.pesc(world.project) .. "/%.git([^\n]*)") do
      table.insert(steps, call .. " " .. rest:match("config[.%a]*"))
    end
    assert.same(
      { "write config.lock", "fsync config.lock", "write config", "fsync config", "unlinkat config.lock" },
      steps
    )
  end)

  it("takes nothing from the real file when there was room for only a part of it", function()
    local state = fs.mkdir(world.root .. "/small")
    git.run(".", "config", "user.name", "Me")
    fs.write("more", ("\n"):rep(60000) .. "[user]\nname = Me\n")
    local script = [[
      mount -t tmpfs -o size=1m tmpfs "$2" || exit; export XDG_STATE_HOME="$2"
      trap '"$1" stop one' EXIT
      "$1" run --name one sh -c 'touch started; until [ -e go ]; do sleep 0.02; done' &
      until [ -e started ]; do sleep 0.02; done
      cat /dev/zero >"$2/full"; git config --unset user.name; cat more >>.git/config; cp .git/config before
      touch go; wait; rm "$2/full"
      "$1" run --name one git config --local user.name
    ]]
    local argv = { requires("unshare"), "-Urm" }
    local result = process.run(vim.list_extend(argv, process.sh(script, process.PROGRAM, state)))
    assert.same({ "Me", #fs.read("before") }, { vim.trim(result.stdout), #fs.read(".git/config") }, result.stderr)
  end)

  it("starts each call of a lasting sandbox like the real file", function()
    world.defer(function()
      process.program({ "stop", "one" })
    end)
    local function run(script)
      return aside.run(script, "--name", "one")
    end
    for _ = 1, 2 do
      expect.contains(run("git config core.pager x").stderr, "core.pager")
    end
    run("touch .git/branches/config.lock")
    git.run(".", "config", "user.name", "Host")
    local result = run("git config core.pager; git config user.name; git config user.email in@side")
    assert.same({ "Host\n", "", "in@side" }, { result.stdout, result.stderr, setting("user.email") })
  end)

  it("is made for a new submodule, and outlives its mount point, while a job keeps the sandbox open", function()
    world.defer(function()
      process.program({ "stop", "one" })
    end)
    process.output({ process.PROGRAM, "run", "--name", "one", "--detach", "sleep", "60" })
    git.submodule(world.project, "lib")
    assert(os.remove(".git/branches"))
    local result = aside.run("git config user.name Top && git -C lib config user.name Sub", "--name", "one")
    assert.same({ 0, "" }, { result.code, result.stderr })
    assert.same({ "Top", "Sub" }, { setting("user.name"), git.run("lib", "config", "user.name") })
  end)
end)
