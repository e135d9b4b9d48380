local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local history = require("spec.support.history")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local function configure(settings)
  agent.configure({ policy = { history = settings } })
end

local function store_holds(text)
  return process.run({ "grep", "-rqF", text, history.store() }).code == 0
end

local function uncovered()
  return vim.tbl_map(function(item)
    return item.path
  end, history.show().uncovered)
end

describe("what can be rebuilt", function()
  it("is left out, named once, and never deleted", function()
    for _, path in ipairs({ "node_modules/a", "sub/target/a", "env/pyvenv.cfg", "cache/CACHEDIR.TAG" }) do
      fs.write(path, "rebuildable")
    end
    fs.write("target", "a file")
    expect.contains(history.run("true").stderr, "undo does not cover 4 paths (cache/, env/, node_modules/, ...)")
    assert.same({ "cache", "env", "node_modules", "sub/target" }, uncovered())
    assert.same({ false, true }, { store_holds("rebuildable"), store_holds("a file") })
    assert.equal("", history.run("mkdir -p new/node_modules; echo 1 | tee new/a new/node_modules/b; rm -r env").stderr)
    expect.contains(history.undo().summary, "can be rebuilt", "env and new/node_modules")
    assert.same({ "new/node_modules", "new/node_modules/b" }, vim.fn.globpath("new", "**", true, true))
  end)

  it("is not deleted under the name that a command has moved it to", function()
    fs.write("node_modules/in/patched", "the only copy")
    fs.write("src/a", "1")
    vim.uv.sleep(50)
    history.run("mv node_modules moved; mv src lib; echo 2 >new")
    history.undo()
    assert.same({ "moved", "src" }, vim.fn.readdir("."))
    assert.equal("the only copy", fs.read("moved/in/patched"))
  end)

  it("is covered if git tracks anything in it, or it is git's own", function()
    git.init(world.project)
    fs.write("src/target/main.c", "source")
    staged.direct("git add .; git commit -qm source; git branch target/x")
    history.run("git rm -qr --cached src; rm -r src; git branch -qD target/x")
    history.undo()
    assert.equal("source", fs.read("src/target/main.c"))
    git.run(".", "rev-parse", "target/x")
  end)

  it("is covered from the first call after the user has added it to git", function()
    git.init(world.project)
    fs.write("target/a", "1")
    lasting.run("x", "true")
    git.run(".", "add", "target")
    lasting.run("x", "rm -r target")
    history.undo()
    assert.equal("1", fs.read("target/a"))
  end)

  it("does not come to include a directory in which a command puts a cache tag", function()
    fs.write("src/a", "1")
    history.run("touch src/CACHEDIR.TAG")
    history.run("rm src/a")
    history.undo()
    assert.equal("1", fs.read("src/a"))
  end)

  it("follows policy.history.exclude as it changes, and takes nothing that was there for new", function()
    for _, path in ipairs({ "node_modules/a", "build/a", "sub/build/a", "sub/x.log" }) do
      fs.write(path, "1")
    end
    history.run("true")
    configure({ exclude = { "/build", "*.log" } })
    history.run("echo 2 >node_modules/a")
    assert.same({ "build", "sub/x.log" }, uncovered())
    assert.same({ "changed node_modules/a" }, history.summaries())
    history.undo()
    assert.equal("1", fs.read("node_modules/a"))
  end)
end)

describe("the repository of a linked worktree", function()
  it("is named once as not covered", function()
    git.init(world.outside)
    git.run(world.outside, "worktree", "add", "-q", world.project)
    expect.contains(history.run("true").stderr, "undo does not cover git's branches, commits and index")
    assert.equal("", history.run("true").stderr)
  end)
end)

describe("a huge file", function()
  before_each(function()
    configure({ size = "800k" })
    fs.write("huge", ("x"):rep(200000))
  end)

  it("is named before the command runs, and after one that changed it", function()
    local result = history.run("echo running >&2")
    assert.matches("undo does not cover huge %(too large for policy.history.size%)\nrunning\n$", result.stderr)
    expect.contains(history.run("echo >>huge").stderr, "changed or deleted huge, which undo does not cover")
    expect.contains(history.held(history.try_undo()).huge, "too large")
    assert.equal(200001, #fs.read("huge"))
  end)

  it("is never deleted by an undo, even by force", function()
    fs.write("small", "1")
    history.run("mv huge moved; cp moved small")
    local held = history.held(history.try_undo("--force"))
    expect.contains(held.moved, "never deletes")
    expect.contains(held.small, "never deletes")
    assert.same({ 200000, 200000 }, { #fs.read("moved"), #fs.read("small") })
    fs.remove("small")
    history.try_undo("1", "--force")
    assert.equal("1", fs.read("small"))
  end)

  it("leaves room for small ones, however many there are of its kind", function()
    configure({ size = "4m" })
    for number = 1, 8 do
      fs.write("data/" .. number, tostring(number):rep(400000))
    end
    history.run("echo 1 >source")
    history.run("rm source")
    history.undo()
    assert.equal("1\n", fs.read("source"))
    assert.equal(5, #uncovered())
  end)
end)

describe("the store", function()
  it("is private, versioned, and leaves nothing in the project", function()
    history.run("echo 1 >a")
    assert.same({ "a" }, vim.fn.readdir("."))
    assert.equal("1 1\n", fs.read(history.store() .. "/format"))
    assert.equal("", process.output({ "find", vim.fs.dirname(history.store()), "-perm", "/077" }))
  end)

  for _, backend in ipairs({ "bwrap", "firejail", "landlock" }) do
    it("cannot be read or written under " .. backend .. ", whatever is granted or switched off", function()
      requires(backend == "landlock" and "sh" or backend)
      fs.write("a", "1")
      history.run("true")
      local script = ("cat %q/format || echo >%q/planted"):format(history.store(), history.store())
      assert.equal("1 1\n", process.run({ "sh", "-c", script }).stdout)
      for _, setting in ipairs({
        "policy.rw_paths=" .. vim.json.encode({ world.project, world.state, history.store() }),
        'policy={"history":{"enabled":false},"guards":{"editor":false}}',
      }) do
        local result = history.run(script, { "--backend", backend, "--set", setting })
        assert.same({ "", false }, { result.stdout, fs.exists(history.store() .. "/planted") })
        assert.equal(1, result.code, result.stderr)
      end
    end)
  end

  it("has no copy of a hidden file, nor of what a link leads to", function()
    fs.write(".env", "first secret")
    fs.write("keys/a", "second secret")
    fs.link(fs.write(world.outside .. "/a", "third secret"), "link")
    fs.link(world.outside, "directory")
    history.run("true", { "--set", 'policy.hidden_paths=[".env","keys"]' })
    assert.is_false(store_holds(" secret"))
    history.run("rm .env", { "--set", "policy.guards.secrets=false" })
    assert.is_true(store_holds("first secret"))
    assert.same({ "deleted .env" }, history.summaries())
  end)

  it("grows by about what was written, not by the size of the files", function()
    fs.write("a", history.lines(50000))
    lasting.run("x", "true")
    local size = history.store_size()
    for number = 1, 20 do
      lasting.run("x", ("sed -i '%ds/$/ edited/' a"):format(number * 997))
    end
    lasting.run("x", "mkdir d; mv a d/b")
    assert.is_true(history.store_size() - size < 21 * 400)
    history.undo("--since", "1")
    assert.equal(history.lines(50000), fs.read("a"))
  end)

  it("keeps within its size by dropping the oldest entries, and the rest still undo", function()
    configure({ size = "1m" })
    fs.write("log", history.lines(5000))
    local trees = {}
    for number = 1, 25 do
      trees[number] = staged.tree()
      lasting.run("x", ("head -c 100000 /dev/urandom >noise; echo %d >>log"):format(number))
      assert.is_true(history.store_size() <= 1024 * 1024)
    end
    local entries = history.show().entries
    local oldest = entries[#entries].id
    assert.is_true(#entries >= 5 and entries[1].id == "25")
    expect.contains(history.try_undo("1").error, "entry 1 has been dropped")
    history.undo("--since", oldest)
    assert.same(trees[tonumber(oldest)], staged.tree())
  end)

  it("keeps the latest entry past its size, although the user has changed something since", function()
    configure({ size = "1m" })
    staged.direct("mkdir old; for n in 1 2 3 4; do head -c 120000 /dev/urandom >old/$n; done")
    history.run("for n in 1 2 3 4; do head -c 120000 /dev/urandom >old/$n; done; echo >new")
    staged.direct("for n in 1 2 3; do head -c 120000 /dev/urandom >old/$n; done")
    history.run("true")
    assert.equal(1, #history.summaries())
  end)

  it("keeps within its size while one long job runs", function()
    configure({ size = "400k" })
    local step = "head -c 45000 /dev/urandom | tee a b >c; sleep 0.7"
    lasting.detach("x", ("for i in 1 2 3 4; do %s; done; sleep 600"):format(step))
    world.eventually(function()
      return fs.read(history.store() .. "/format") == "1 2\n"
    end)
  end)

  it("drops entries past their age with what they kept, and the stores of projects that are not used", function()
    local function as_stored(number)
      return number < 128 and string.char(number)
        or string.char(number % 128 + 128) .. as_stored(math.floor(number / 128))
    end
    fs.write("a", "long ago")
    local began, log = os.time(), history.store() .. "/1.log"
    history.run("rm a")
    for second = began - 1, os.time() do
      fs.write(
        log,
        table.concat(vim.split(fs.read(log), as_stored(second), { plain = true }), as_stored(began - 9 * 86400))
      )
    end
    assert.is_true(store_holds("long ago"))
    history.run("echo >b")
    assert.same({ "added b" }, history.summaries())
    assert.is_false(store_holds("long ago"))

    history.run("true", { "--project-dir", world.outside })
    assert.is_true(fs.exists(history.store()))
    world.eventually(function()
      return not history.recorder()
    end)
    vim.uv.fs_utime(history.store() .. "/running", 1000, 1000)
    history.run("true", { "--project-dir", world.outside })
    world.eventually(function()
      return not fs.exists(history.store())
    end)
  end)

  it("is started again if it is deleted while a sandbox lasts", function()
    lasting.run("x", "echo 1 >a")
    fs.remove(history.store())
    lasting.run("x", "rm a")
    history.undo()
    assert.equal("1\n", fs.read("a"))
  end)

  it("of a later version is left alone", function()
    history.run("echo 1 >a")
    fs.write(history.store() .. "/format", "2 1\n")
    local before = staged.tree(history.store())
    expect.contains(history.run("true").stderr, "cannot be undone", "a later version wrote it")
    expect.contains(history.try_undo().error, "a later version wrote it")
    assert.same(before["1.log"], staged.tree(history.store())["1.log"])
  end)

  it("is never inside the workspace, and a run there says so first", function()
    local result = history.run("echo running >&2", { "--project-dir", world.root })
    assert.matches("cannot be undone: the history of .* would be kept inside it.*\nrunning\n", result.stderr)
    assert.same({}, vim.fn.readdir(vim.fs.dirname(history.store())))
  end)
end)

describe("on a full disk", function()
  --- Runs a script whose state directory is on a disk of 2.5 MB. `fill` and `free` are its functions.
  local function on_small_disk(script)
    local prelude = [[F=$1; fill() { head -c 9M /dev/zero >"$XDG_STATE_HOME/filler" 2>/dev/null; }
      free() { rm "$XDG_STATE_HOME/filler"; }; ]]
    local argv = { requires("bwrap"), "--dev-bind", "/", "/", "--size", "2621440", "--tmpfs", world.state }
    return process.run(vim.list_extend(argv, process.sh(prelude .. script, process.PROGRAM)))
  end

  it("an agent does not start, and a run says that it cannot be undone", function()
    agent.install("claude", "touch by-agent")
    local start = "$F agent claude --set policy.net.mode=proxied; "
    local nearly_fill = 'fill; truncate -s -600k "$XDG_STATE_HOME/filler"; ' -- which leaves room for a launch's files
    local result = on_small_disk(start .. "rm by-agent || exit 9; " .. nearly_fill .. start .. "$F run -- touch by-run")
    assert.equal(0, result.code, result.stderr)
    expect.contains(
      result.stderr,
      "its changes could not be undone",
      "policy.history.enabled = false",
      "cannot be undone"
    )
    assert.same({ "by-run" }, vim.fn.readdir("."))
  end)

  it("what a command did is recorded once there is room", function()
    fs.write("a", "1")
    local result = on_small_disk([[
      $F run -- sh -c 'rm a; head -c 600000 /dev/urandom >b; touch "$1/ready"
        until [ -e "$1/full" ]; do sleep 0.01; done' sh "$TMPDIR" &
      until [ -e "$TMPDIR/ready" ]; do sleep 0.01; done; fill; touch "$TMPDIR/full"; wait
      $F undo && exit 9; free; $F undo]])
    assert.equal(0, result.code, result.stderr)
    expect.contains(result.stderr, "is not in the history yet", "No space left")
    assert.same({ a = "file 644 1" }, staged.tree())
  end)
end)
