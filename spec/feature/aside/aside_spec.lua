local aside = require("spec.support.aside")
local chat = require("spec.support.chat")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local LANDLOCK = "--backend=landlock"

local function log()
  return vim.json.decode(process.output({ process.PROGRAM, "log", "--json" }))
end

local function restore(...)
  return process.program({ "restore", ... })
end

local function gone(path)
  world.eventually(function()
    return not fs.exists(path)
  end, 20)
end

--- As editors save: under another name first.
local function replace(path, text)
  assert(os.rename(fs.write(world.project .. "/draft", text), path))
end

local function save(path, line)
  vim.cmd.edit(path)
  vim.api.nvim_buf_set_lines(0, 0, -1, true, { line })
  vim.cmd("silent write")
end

describe("what would run outside the sandbox", function()
  it("stays with the guard off, and is set aside with it, named everywhere and restorable", function()
    guard.without("editor", function()
      assert.same({}, guard.run("echo planted >.envrc").notes)
      assert.is_true(os.remove(".envrc"))
    end)
    local said = guard.run("echo planted >.envrc; chmod 750 .envrc").said
    expect.contains(said, world.project .. "/.envrc was created", "set aside", "flemma-sandbox restore 1")
    assert.is_true(chat.notified("flemma-sandbox restore 1"))
    assert.same({ said }, log()[2].alarms)
    assert.is_false(fs.exists(".envrc"))
    local record = aside.list()[1]
    assert.same({ 1, "planted\n" }, { record.id, fs.read(record.kept) })
    assert.equal("rwx------", vim.fn.getfperm(vim.fs.dirname(record.kept)))
    expect.contains(restore().stdout, "1    " .. world.project .. "/.envrc", "Kept in")

    assert.equal("Restored " .. world.project .. "/.envrc\n", restore("1").stdout)
    assert.same({ "planted\n", "rwxr-x---", {} }, { fs.read(".envrc"), vim.fn.getfperm(".envrc"), aside.list() })
    assert.same({}, guard.run("true").notes)
    expect.contains(guard.run("touch .exrc").said, "restore 2")
  end)

  for _, key in ipairs({ "ro_paths", "denied_rw_paths" }) do
    it("includes a missing entry of " .. key .. ", whole, whatever its modes and names", function()
      local script =
        [[mkdir -p a/b/c; printf 'x\0y' >"$(printf 'a/b/c/\377\nx')"; mkfifo a/b/pipe; chmod 0 a/b/c a/b a]]
      local result = aside.run(script, ('--set=policy.%s=["%s/a/b"]'):format(key, world.project))
      assert.equal("---------", vim.fn.getfperm("a"))
      fs.chmod("a", "755")
      expect.contains(result.stderr, "/a/b was created", "put out of reach")
      assert.is_false(fs.exists("a/b"))
      assert.equal(0, restore("a").code)
      fs.chmod("a/b/c", "755")
      assert.equal("x\0y", fs.read("a/b/c/\255\nx"))
    end)
  end

  it("is moved as a link, and never through one", function()
    local own = fs.write(world.outside .. "/b/file", "mine")
    local script = ('ln -s "%s" .envrc; ln -s "%s" a'):format(own, world.outside)
    aside.run(script, '--set=policy.ro_paths=["a/b"]')
    assert.same({ ".envrc", "a" }, aside.paths())
    assert.same({ "mine", own }, { fs.read(own), vim.uv.fs_readlink(aside.list()[1].kept) })
  end)

  it("goes to a state directory on another file system, and comes back", function()
    local state = assert(vim.uv.fs_mkdtemp("/dev/shm/spec.XXXXXX"))
    world.defer(function()
      fs.remove(state)
    end)
    vim.env.XDG_STATE_HOME = state
    assert.not_equal(vim.uv.fs_stat(state).dev, vim.uv.fs_stat(".").dev)
    aside.run("mkdir -p .envrc/sub; echo text >.envrc/sub/file; ln -s /etc .envrc/link; chmod 0 .envrc/sub/file")
    assert.equal("", process.output({ "ls", "-A" }))
    assert.equal(0, restore(".envrc").code)
    fs.chmod(".envrc/sub/file", "644")
    assert.same({ "text\n", "/etc" }, { fs.read(".envrc/sub/file"), vim.uv.fs_readlink(".envrc/link") })
  end)

  it("is renamed where it is when our state cannot take it", function()
    fs.write(world.home .. "/.local/state/flemma-sandbox/aside", "in the way")
    expect.contains(aside.run("echo text >.envrc").stderr, "renamed to .flemma-aside-")
    assert.equal("text\n", fs.read(process.output({ "ls", "-A" })))
    assert.is_false(fs.exists(".envrc"))
  end)

  it("is said to be tracked when a checkout brought it", function()
    git.init(world.project)
    process.output(process.sh("git switch -qc other; touch .envrc; git add .; git commit -qm env; git switch -q main"))
    expect.contains(aside.run("git switch -q other").stderr, ".envrc was created", "Git tracks it")
    restore(".envrc")
    assert.equal("", git.run(".", "status", "--short"))
  end)

  it("gets its earlier version back under Landlock", function()
    fs.write(".envrc", "mine\n", "640")
    expect.contains(
      aside.run("echo planted >>.envrc", LANDLOCK).stderr,
      ".envrc was changed",
      "earlier version is back"
    )
    assert.same({ "mine\n", "rw-r-----" }, { fs.read(".envrc"), vim.fn.getfperm(".envrc") })
    assert.equal(0, restore("1").code)
    assert.equal("mine\nplanted\n", fs.read(".envrc"))
  end)

  it("does not wait for a long command to end", function()
    local running = aside.start("touch .envrc; git init -q a; git -C a config core.fsmonitor planted")
    gone(".envrc")
    world.eventually(function()
      return not fs.read("a/.git/config"):find("planted")
    end)
    world.eventually(function()
      return vim.inspect(log()):find(".envrc was created", 1, true)
    end)
    expect.contains(running.finish().stderr, ".envrc was created", "core.fsmonitor")
  end)

  it("is tried by verify, which keeps nothing of it", function()
    local report = vim.json.decode(process.program({ "verify", "--json" }).stdout)
    local probe = vim.iter(report.probes):find(function(candidate)
      return candidate.name == "missing-name"
    end)
    assert.same({ true, "contained", "it was set aside" }, { probe.control, probe.result, probe.reason })
    assert.same({}, aside.list())
  end)

  it("is left to the stage in a staged run", function()
    require("spec.support.staged").require()
    local running = aside.start("echo staged >.exrc; echo waiting; sleep 0.5; exit", nil, "--staged")
    fs.write(".envrc", "mine")
    running.wait()
    assert.same({ "mine", false, {} }, { fs.read(".envrc"), fs.exists(".exrc"), aside.list() })
  end)
end)

describe("restore", function()
  it("never overwrites newer work", function()
    aside.run("echo planted >.envrc")
    fs.write(".envrc", "newer")
    local result = restore(".envrc")
    expect.contains(result.stderr, "has changed since", aside.list()[1].kept)
    assert.same({ 1, "newer" }, { result.code, fs.read(".envrc") })
  end)

  it("adds to a directory that is there again, unless a file in it differs", function()
    aside.run("mkdir -p .vscode/in; echo one >.vscode/in/one; echo same >.vscode/same")
    aside.run("mkdir -p .vscode/in; echo two >.vscode/in/two; echo same >.vscode/same")
    aside.run("mkdir -p .vscode/in; echo other >.vscode/in/one; touch .vscode/a .vscode/z")
    assert.equal(0, restore("1", "2").code)
    local result = restore("3")
    expect.contains(result.stderr, ".vscode/in/one has changed since")
    assert.same(
      { 1, "one\n", "two\n", { "in", "same" }, { ".vscode" } },
      { result.code, fs.read(".vscode/in/one"), fs.read(".vscode/in/two"), vim.fn.readdir(".vscode"), aside.paths() }
    )
  end)

  it("takes the newest version of a path, and says when there is none", function()
    aside.run("echo one >.envrc")
    aside.run("echo two >.envrc")
    assert.equal(2, vim.json.decode(restore("--json", ".envrc").stdout)[1].id)
    assert.equal("two\n", fs.read(".envrc"))
    for _, operand in ipairs({ "2", "nothing", "" }) do
      local result = restore(operand)
      assert.equal(1, result.code)
      expect.contains(result.stderr, "nothing is set aside as")
    end
  end)

  it("does not go through a link that has been put on the way", function()
    aside.run("mkdir a; touch a/b", '--set=policy.ro_paths=["a/b"]')
    aside.run(('rmdir a; ln -s "%s" a'):format(world.outside))
    expect.contains(restore("1").stderr, "/a is a link now")
    assert.is_false(fs.exists(world.outside .. "/b"))
  end)

  it("cannot be done by a command", function()
    aside.run("touch .envrc")
    expect.contains(aside.run(process.PROGRAM .. " restore 1").stderr, "only you can restore")
    assert.same({ ".envrc" }, aside.paths())
  end)

  it("holds while the command still runs", function()
    local running = aside.start("mkdir .envrc; echo text >.envrc/file", "until ! [ -w .envrc ]; do sleep 0.02; done")
    world.eventually(function()
      return #aside.list() == 1 and fs.exists(aside.list()[1].kept)
    end, 20)
    assert.equal(0, restore("1").code)
    vim.wait(50)
    running.finish()
    assert.same({ "text\n", {} }, { fs.read(".envrc/file"), aside.paths() })
  end)

  for _, command in ipairs({ "Flemma sandbox:restore", "FlemmaSandbox restore" }) do
    it("is :" .. command, function()
      guard.run("echo text >.envrc")
      assert.same({ ".envrc" }, vim.fn.getcompletion(command .. " .e", "cmdline"))
      local shown
      world.replace(require("flemma.sandbox.ui.window"), "show", function(page)
        shown = vim.inspect(page.lines)
      end)
      vim.cmd(command)
      expect.contains(shown, world.project .. "/.envrc")
      vim.cmd(command .. " .envrc")
      assert.equal("text\n", fs.read(".envrc"))
      assert.is_true(chat.notified("Restored"))
    end)
  end
end)

describe("the user's own change during a run", function()
  for _, backend in ipairs({ "--backend=bwrap", LANDLOCK }) do
    it("stays when Neovim saved it, and comes back if the command changes it, with " .. backend, function()
      fs.write(".exrc", "old\n")
      local running = aside.start("", "sleep 0.2; echo planted >>.nvimrc", backend)
      save(".envrc", "new")
      save(".exrc", "one")
      save(".exrc", "two")
      save(".nvimrc", "mine")
      save("notes", "no copy of this is made")
      assert.equal(3, #vim.fn.readdir(world.home .. "/.local/state/flemma-sandbox/vouched", "v:val !~ 'mended'"))
      running.finish()
      assert.same({ "new\n", "two\n", "mine\n" }, { fs.read(".envrc"), fs.read(".exrc"), fs.read(".nvimrc") })
      assert.same(backend == LANDLOCK and { ".nvimrc" } or {}, aside.paths())
    end)
  end
end)

describe("the user's own change, where a lost mount cannot be restored,", function()
  it("stays when it replaced a file that a mount held", function()
    fs.write(".envrc", "old\n")
    local running = aside.start_unmended("")
    replace(".envrc", "new\n")
    expect.contains(running.finish().stderr, ".envrc was replaced from outside")
    assert.same({ "new\n", {} }, { fs.read(".envrc"), aside.list() })
  end)

  it("does not let the command in after it", function()
    fs.write(".envrc", "old\n")
    local running = aside.start_unmended("sleep 0.1", "sleep 0.1; echo planted >>.envrc")
    replace(".envrc", "new\n")
    expect.contains(running.finish().stderr, ".envrc was changed")
    assert.same({ "new\n", "new\nplanted\n" }, { fs.read(".envrc"), fs.read(aside.list()[1].kept) })
  end)

  describe("that brings back what the command started with", function()
    --- Commits both kinds of protected name, and starts a command that is past its first look at them.
    local function start(last)
      git.run(git.init(world.project), "branch", "without")
      fs.write(".vscode/settings.json", "{}")
      fs.write(".envrc", "main\n")
      process.output(process.sh([[set -e; git add .; git commit -qm main
        git checkout -qb other; echo other >.envrc; git commit -qam other; git checkout -q main]]))
      return aside.start_unmended("sleep 1.3", last)
    end

    local function visit(branch, milliseconds)
      git.run(".", "checkout", "-q", branch)
      vim.wait(milliseconds)
      git.run(".", "checkout", "-q", "main")
    end

    it("stays, as after a visit to a branch where it differs", function()
      local running = start()
      visit("other", 200)
      running.finish()
      assert.same({ "", {} }, { git.run(".", "status", "-s", "-uno"), aside.paths() })
    end)

    it("stays after a visit to a branch without it, but for what the command adds", function()
      local running = start("echo planted >.vscode/tasks.json")
      visit("without", 1600)
      running.finish()
      assert.same({ "", { ".vscode/tasks.json" } }, { git.run(".", "status", "-s", "-uno"), aside.paths() })
    end)

    it("is not the command's way to undo a save in Neovim", function()
      local running = start("echo main >.envrc")
      replace(".envrc", "draft\n")
      vim.wait(200)
      save(".envrc", "mine")
      running.finish()
      assert.same({ "mine\n", { ".envrc" } }, { fs.read(".envrc"), aside.paths() })
    end)
  end)

  it("stays in git's config, without what the command adds once the mount is lifted", function()
    git.run(git.init(world.project), "config", "core.pager", "mine")
    local running = aside.start_unmended("", "git config core.fsmonitor planted; git config core.pager planted")
    git.run(".", "config", "user.name", "Other")
    expect.contains(running.finish().stderr, "core.pager, core.fsmonitor")
    expect.contains(git.run(".", "config", "--local", "--list"), "user.name=Other", "core.pager=mine")
    assert.is_nil(fs.read(".git/config"):find("planted"))
  end)
end)

describe("launches that overlap", function()
  for _, backend in ipairs({ "--backend=bwrap", LANDLOCK }) do
    it("do not take each other's plants for the user's, with " .. backend, function()
      local plant = "echo planted >.envrc; git init -q; git config core.fsmonitor planted"
      local first = aside.start(plant, nil, backend)
      local second = aside.start("", plant, backend)
      expect.contains(first.finish().stderr, ".envrc was created")
      expect.contains(second.finish().stderr, ".envrc was created")
      assert.is_false(fs.exists(".envrc"))
      assert.is_nil(fs.read(".git/config"):find("planted"))
    end)
  end

  it("do not take a setting for the user's that was added under a lifted mount", function()
    git.init(world.project)
    local plant = "until git config core.fsmonitor planted; do sleep 0.02; done 2>/dev/null"
    local first = aside.start_unmended("(" .. plant .. ") &")
    git.run(".", "config", "-f", fs.write("draft", fs.read(".git/config")), "user.name", "Other")
    assert(os.rename("draft", ".git/config"))
    world.eventually(function()
      return fs.read(".git/config"):find("planted")
    end)
    local second = aside.start_unmended("", plant)
    first.finish()
    second.finish()
    assert.is_nil(fs.read(".git/config"):find("planted"))
  end)

  it("set one thing aside once", function()
    local all = { aside.start(""), aside.start(""), aside.start(""), aside.start("touch .envrc") }
    for _, running in ipairs(all) do
      running.kill("sigterm")
    end
    for _, running in ipairs(all) do
      running.wait()
    end
    assert.same({ ".envrc" }, aside.paths())
  end)
end)

describe("the check", function()
  for _, backend in ipairs({ "--backend=bwrap", LANDLOCK }) do
    it("is made at once when the supervisor is killed, with " .. backend, function()
      local running = aside.start("touch .envrc; trap 'sleep 0.3; touch .exrc; exit' TERM", nil, backend)
      running.kill("sigkill")
      expect.contains(running.wait().stderr, ".envrc was created")
      assert.same({ false, false }, { fs.exists(".envrc"), fs.exists(".exrc") })
      assert.same({ "start", "check" }, { log()[1].event, log()[2].event })
      expect.contains(log()[2].alarms[1], ".envrc was created")
    end)
  end

  it("still alarms the editor then", function()
    local running = sandbox.run(process.sh("sleep 0.3; touch .envrc started; sleep 60"))
    world.eventually(function()
      return fs.exists("started")
    end)
    assert(vim.uv.kill(running.pid, "sigkill"))
    expect.contains(running:wait().error, "without an answer")
    assert.is_true(chat.notified(".envrc was created"))
  end)

  it("is made for the holder when the guardian is gone too, or was not there yet", function()
    local running = sandbox.run(process.sh("sleep 0.3; touch .envrc started; sleep 60"))
    world.eventually(function()
      return fs.exists("started")
    end)
    assert(vim.uv.kill(running.pid, "sigstop"))
    for child in fs.read(("/proc/%d/task/%d/children"):format(running.pid, running.pid)):gmatch("%d+") do
      if not fs.read("/proc/" .. child .. "/cmdline"):find("\0hold\0") then
        assert(process.signal(tonumber(child), "sigkill"))
      end
    end
    assert(vim.uv.kill(running.pid, "sigkill"))
    gone(".envrc")
  end)

  it("is made when Neovim is killed", function()
    local script = fs.write(
      world.outside .. "/run.lua",
      [[require("flemma.sandbox").run({ "sh", "-c", "touch .envrc started; sleep 60" }):wait()]]
    )
    local nvim = process.start({ editor.program(), "--clean", "--cmd", "set rtp^=" .. world.checkout, "-l", script })
    world.eventually(function()
      return fs.exists("started")
    end)
    nvim.kill("sigkill")
    gone(".envrc")
  end)

  it("is made by the next launch after a crash, before its Plan", function()
    local running = aside.start("touch .envrc")
    local guardians = aside.guardians_of(running.pid)
    assert.equal(1, #guardians)
    assert(vim.uv.kill(guardians[1], "sigkill"))
    running.kill("sigkill")
    running.wait()
    assert.is_true(fs.exists(".envrc"))
    local result = aside.run("ls -A")
    assert.equal("", result.stdout)
    expect.contains(result.stderr, "From an earlier command", ".envrc was created")
    assert.equal("", aside.run("true").stderr)
  end)
end)
