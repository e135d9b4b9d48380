local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local history = require("spec.support.history")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local staged = require("spec.support.staged")
local terminal = require("spec.support.terminal")
local world = require("spec.support.world")

describe("an entry", function()
  it("says when, by which command and to which paths, with no setting and no git", function()
    fs.write("kept", "1\n")
    fs.write("gone")
    assert.same({ code = 0, stdout = "", stderr = "" }, history.run("echo 2 >kept; rm gone; echo 3 >new"))
    local entry = history.show().entries[1]
    assert.equal("1", entry.id)
    assert.equal("bash -c 'echo 2 >kept; rm gone; echo 3 >new'", entry.command)
    assert.equal("deleted gone; changed kept; added new", entry.summary)
    assert.matches("^%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%dZ$", entry.time)
    expect.contains(process.program({ "history" }).stdout, entry.command, entry.summary)
    expect.contains(process.program({ "history", "1" }).stdout, "D gone", "M kept", "A new", "\n-1\n+2\n")
    assert.equal("1\n", process.program({ "history", "1", "--before", "--", "kept" }).stdout)
    assert.equal("2\n", process.program({ "history", "1", "--after", "--", "kept" }).stdout)
  end)

  it("is not made by a call that changes nothing, whatever it touches", function()
    git.init(world.project)
    history.run("cat README; touch README; cp README a; mv a README; git status; mkfifo pipe")
    assert.same({}, history.summaries())
  end)

  it("is not made without policy.history, and nothing is kept", function()
    history.run("echo 1 >a", { "--set", "policy.history.enabled=false" })
    assert.is_false(fs.exists(history.store()))
    expect.contains(history.try_undo().error, "nothing to undo")
  end)

  for _, backend in ipairs({ "bwrap", "firejail", "landlock" }) do
    it("is made under " .. backend .. ", in a single run and in a lasting sandbox", function()
      requires(backend == "landlock" and "sh" or backend)
      history.run("echo 1 >a", { "--backend", backend })
      lasting.run("x", "echo 2 >b", { "--backend", backend })
      lasting.run("x", "mv a c", { "--backend", backend })
      assert.same({ "added a", "added b", "deleted a; added c" }, history.summaries())
      history.undo("--since", "2")
      assert.same({ a = "file 644 1\n" }, staged.tree())
    end)
  end

  it("has none of what the user changed between calls, which --all lists apart", function()
    lasting.run("x", "echo 1 >a")
    fs.write("mine", "mine\n")
    lasting.run("x", "echo 2 >b")
    assert.same({ "added a", "added b" }, history.summaries())
    assert.same({ "added a", "added mine", "added b" }, history.summaries("--all"))
    assert.same({ "added b" }, history.summaries("--", "b"))
  end)

  it("has none of what the user saves in Neovim during the call", function()
    local finish = history.pause("echo 1 >first", "echo 2 >second")
    world.edit("mine", { "old" })
    vim.api.nvim_buf_set_lines(0, 0, -1, true, { "saved" })
    vim.cmd("silent write")
    world.eventually(function()
      return vim.list_contains(history.summaries("--all"), "added mine")
    end)
    finish()
    assert.same({ "added first and second" }, history.summaries())
    history.undo()
    assert.same({ mine = "file 644 saved\n" }, staged.tree())
  end)

  it("notices a write that keeps the size and the time, and one through another name", function()
    fs.write("a", "1")
    fs.write("deep/b", "1")
    lasting.run("x", "ln deep/b link")
    lasting.run("x", "touch -r a /tmp/t.$$; printf 2 >a; touch -r /tmp/t.$$ a; rm /tmp/t.$$; printf 2 >link")
    assert.equal("changed a, deep/b and link", history.summaries()[2])
  end)

  it("follows directories that are moved, swapped and made again while a sandbox lasts", function()
    fs.write("one/in/a", "a")
    fs.write("two/b", "b")
    local before = staged.tree()
    lasting.run("x", "mv one t; mv two one; mv t two")
    lasting.run("x", "echo >>two/in/a; rm -r one; mkdir one")
    lasting.run("x", "echo c >one/c")
    assert.same({ "deleted one/b; changed two/in/a", "added one/c" }, vim.list_slice(history.summaries(), 2))
    history.undo("--since", "1")
    assert.same(before, staged.tree())
  end)

  it("misses nothing when there are more changes than the kernel will queue", function()
    fs.write("early", "1")
    fs.write("late", "1")
    local count = tonumber(fs.read("/proc/sys/fs/inotify/max_queued_events")) / 2 + 1
    lasting.run("x", "true")
    for _ = 1, count do
      fs.chmod("early", "644")
      fs.chmod("late", "644")
    end
    fs.write("mine")
    lasting.run("x", "echo 2 >late")
    assert.same({ "added mine", "changed late" }, history.summaries("--all"))
  end)

  it("stays one while other calls begin and end, and says that they ran", function()
    local finish = history.pause("echo 1 >first", "echo 2 >second")
    history.run("echo 3 >other")
    finish()
    assert.same({ "added other", "added first and second" }, history.summaries())
    assert.equal("another command was running too", history.show().entries[2].remark)
  end)

  it("is one step of a terminal agent's run", function()
    local gates = fs.mkdir(world.outside .. "/gates")
    local step = ("echo $1 >$1; until [ -e %q/$1 ]; do sleep 0.02; done"):format(gates)
    agent.install("claude", ("step() { %s; }; step one; step two"):format(step))
    local run = process.start({
      process.PROGRAM,
      "agent",
      "claude",
      "--set",
      "policy.net.mode=proxied",
      "--set",
      "policy.ro_paths=" .. vim.json.encode({ gates }),
    })
    for count, name in ipairs({ "one", "two" }) do
      world.eventually(function() -- `history` would have the recorder catch up, so it is not asked
        return select(2, (fs.read(history.store() .. "/1.log") or ""):gsub('"agent":"claude"', "")) == count
      end)
      fs.write(gates .. "/" .. name)
    end
    assert.equal(0, run.wait().code)
    assert.same({ "added one", "added two" }, history.summaries())
    assert.equal("agent claude", history.show().entries[1].label)
    history.undo()
    assert.same({ one = "file 644 one\n" }, staged.tree())
  end)

  it("of a call leaves out what a job did before", function()
    lasting.detach("x", "echo 1 >job; sleep 600")
    world.eventually(function()
      return fs.exists("job")
    end)
    lasting.run("x", "echo 2 >call")
    assert.same({ "added job", "added call" }, history.summaries())
  end)

  it("is made by an apply of staged changes, and by review undo", function()
    staged.require()
    staged.sh("echo 1 >a")
    assert.same({}, history.summaries())
    staged.must("apply")
    staged.must("undo")
    assert.same({ "added a" }, staged.listed())
    assert.same({ "added a", "deleted a" }, history.summaries())
    assert.same({ "review", "review apply" }, { history.show().entries[2].by, history.show().entries[2].command })
  end)
end)

describe("a run", function()
  it("says on a terminal what it changed", function()
    terminal.start(history.argv("echo 1 >a")).expect("History, entry 1: added a.")
  end)

  it("says loudly that it deleted much, but not that it moved much", function()
    for number = 1, 30 do
      fs.write("src/" .. number, tostring(number))
    end
    assert.equal("", history.run("rm src/1 src/2 src/3; mv src lib").stderr)
    expect.contains(
      history.run("rm -r lib").stderr,
      "warning: Much is gone",
      "deleted 27 files",
      "flemma-sandbox undo 2"
    )
  end)

  it("says so of a worktree's files, unless git has removed the worktree", function()
    for number = 1, 30 do
      fs.write("src/" .. number, tostring(number))
    end
    git.init(world.project)
    history.run("git add . && git commit -qm all && git worktree add .worktrees/a && git worktree add .worktrees/b")
    expect.contains(history.run("rm -r .worktrees/a/src").stderr, "Much is gone", "deleted 30 files in worktrees")
    assert.equal("", history.run("echo >>README && git worktree remove .worktrees/b").stderr)
    expect.contains(process.program({ "history" }).stdout, "changed README; deleted a worktree")
  end)

  it("shows no control character of a name or a command", function()
    history.run("echo >$'a\\033[2Jb' # \027[2J")
    for _, args in ipairs({ { "history" }, { "history", "1", "--list" }, { "undo" } }) do
      local printed = process.program(args).stdout
      expect.contains(printed, "[2Jb")
      assert.is_nil(printed:find("\027", 1, true))
    end
  end)

  it("leaves no recorder behind, and a lasting sandbox's ends with it", function()
    history.run("true")
    world.eventually(function()
      return not history.recorder()
    end)
    lasting.run("x", "true")
    local pid = history.recorder()
    lasting.run("x", "true")
    assert.equal(assert(pid), history.recorder())
    process.program({ "stop", "x" })
    world.eventually(function()
      return not history.recorder()
    end)
  end)

  it("shows progress while the first copy takes long", function()
    for number = 1, 4 do
      fs.write(tostring(number), "x")
    end
    local slow =
      { requires("strace"), "-f", "-o", "/dev/null", "-P", world.project .. "/2", "-P", world.project .. "/3" }
    vim.list_extend(slow, { "-e", "inject=read:delay_exit=700000" })
    local result = process.run(
      vim.list_extend(slow, history.argv("true", { "--backend", "landlock" })),
      { env = { ASAN_OPTIONS = "detect_leaks=0" } }
    )
    expect.contains(result.stderr, "keeping files for undo: 4 of 4")
  end)
end)
