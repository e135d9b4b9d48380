local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local settings

local function call(script, opts)
  local result = sandbox.run(process.sh(script), opts):wait(20000)
  assert(not result.error, result.error)
  return result
end

--- Opens the sandbox with a job that keeps it open.
local function open(policy, script)
  vim.env.OUTSIDE = world.outside
  settings = { policy = policy or {} }
  confined.setup(settings)
  call("touch /dev/same; " .. (script or "exec sleep 600"), { background = true })
  world.eventually(function()
    return call("test -e /dev/same").code == 0
  end)
end

local function add(key, path)
  settings.policy[key] = settings.policy[key] or { ["$append"] = {} }
  table.insert(settings.policy[key]["$append"] or settings.policy[key], path)
  confined.setup(settings)
end

--- Whether a script succeeds in the sandbox that was opened.
local function works(script)
  local result = call("test -e /dev/same || exit 99; " .. script)
  assert(result.code ~= 99, "it ran in another sandbox: " .. vim.inspect(result))
  return result.code == 0
end

local function repository(path)
  process.output({ "git", "init", "--quiet", path })
  return path
end

confined.describe("a running sandbox", function()
  it("takes a grant, with the guards and masks beneath it", function()
    repository(world.outside)
    fs.write(world.outside .. "/a/b/key", "secret")
    open({ hidden_paths = { world.outside .. "/a/b/key" } })
    assert.is_false(works("touch $OUTSIDE/new"))
    add("rw_paths", world.outside)
    assert.is_true(works("cd $OUTSIDE && touch new && ln new a/b/linked"))
    for _, script in ipairs({ "touch .git/hooks/x", "mv .git x", "cat a/b/key", "mv a/b x", "mv a x" }) do
      assert.is_false(works("cd $OUTSIDE && " .. script), script)
    end
  end)
end)

describe("a running sandbox", function()
  it("never shows a granted repository without its guards", function()
    repository(world.outside)
    open({}, "until true >$OUTSIDE/new; do true >$OUTSIDE/.git/hooks/x && touch got; done 2>&-; touch over; sleep 600")
    add("rw_paths", world.outside)
    assert.is_true(works("true"))
    world.eventually(function()
      return fs.exists("over")
    end)
    assert.is_false(fs.exists("got"))
  end)

  it("guards a repository that is new, also for the job", function()
    open({}, "until [ -e go ]; do sleep 0.02; done; touch .git/hooks/x; mv .git x; touch over; sleep 600")
    repository(world.project)
    assert.is_false(works("touch .git/hooks/x"))
    fs.write("go")
    world.eventually(function()
      return fs.exists("over")
    end)
    assert.same({ false, true }, { fs.exists(".git/hooks/x"), fs.exists(".git") })
  end)

  it("keeps a job's directory guarded beneath a wider grant", function()
    local inner = fs.mkdir(world.outside .. "/inner")
    local job = "cd $OUTSIDE/inner; until [ -e go ]; do sleep 0.02; done; cat key >seen; touch over; sleep 600"
    open({ rw_paths = { "urn:flemma:cwd", inner }, hidden_paths = { inner .. "/key" } }, job)
    add("rw_paths", world.outside)
    assert.is_true(works("touch $OUTSIDE/new"))
    fs.write(inner .. "/key", "secret")
    assert.is_true(works("touch $OUTSIDE/inner/go"))
    world.eventually(function()
      return fs.exists(inner .. "/over")
    end)
    assert.equal("", fs.read(inner .. "/seen"))
  end)

  it("shows a path that was out of sight, and nothing beside it", function()
    local wanted = fs.write(world.home .. "/docs/a/file", "text")
    fs.write(world.home .. "/docs/other", "text")
    fs.write(world.outside .. "/file", "text")
    open({ root = "listed", home = "restricted" })
    assert.is_false(works("cat ~/docs/a/file"))
    add("ro_paths", wanted)
    add("rw_paths", world.outside)
    assert.is_true(works("cat ~/docs/a/file && touch $OUTSIDE/file"))
    for _, script in ipairs({ "cat ~/docs/other", "touch ~/docs/a/file", "touch ~/docs/new", "touch $OUTSIDE/../x" }) do
      assert.is_false(works(script), script)
    end
    assert(os.rename(fs.write(wanted .. ".new", "saved"), wanted))
    assert.is_true(works("grep saved ~/docs/a/file"))
  end)

  it("uncovers what was hidden", function()
    fs.write(".env", "secret")
    fs.write(world.outside .. "/keys/public/a", "text")
    fs.write(world.outside .. "/keys/private", "secret")
    open({ hidden_paths = { ".env", world.outside .. "/keys" } })
    assert.is_false(works("cat .env || cat $OUTSIDE/keys/public/a"))
    add("hidden_paths", "!.env")
    add("rw_paths", world.outside .. "/keys/public")
    assert.is_true(works("sed -i s/secret/changed/ .env && touch $OUTSIDE/keys/public/a"))
    assert.is_false(works("cat $OUTSIDE/keys/private || ls $OUTSIDE/keys"))
    assert.equal("changed", fs.read(".env"))
  end)

  it("opens a directory beneath the home overlay", function()
    local models = fs.mkdir(world.cache .. "/models")
    open()
    assert.is_true(works("touch ~/.cache/models/copy"))
    add("rw_paths", models)
    assert.is_true(works("touch ~/.cache/models/real ~/.cache/beside"))
    assert.same({ "real" }, vim.fn.readdir(models))
    assert.is_false(fs.exists(world.cache .. "/beside"))
  end)

  it("follows a writable directory that the host has replaced", function()
    local build = fs.mkdir(world.outside .. "/build")
    open({ rw_paths = { "urn:flemma:cwd", build } })
    assert(os.rename(build, build .. ".old"))
    fs.mkdir(build)
    assert.is_true(works("touch $OUTSIDE/build/new"))
    assert.is_false(works("touch $OUTSIDE/build.old/new"))
  end)

  it("takes a grant while it is staged", function()
    repository(world.project)
    open({ staged = true })
    add("rw_paths", world.outside)
    assert.is_true(works("touch staged $OUTSIDE/real"))
    assert.is_false(works("touch .git/hooks/x"))
    assert.same({ false, true }, { fs.exists("staged"), fs.exists(world.outside .. "/real") })
  end)

  it("says why a path that bwrap's own arguments name cannot change", function()
    settings = { policy = {}, backends = { bwrap = { extra_args = { "--ro-bind", world.outside, world.outside } } } }
    confined.setup(settings)
    call("exec sleep 600", { background = true })
    add("rw_paths", fs.mkdir(world.outside .. "/sub"))
    expect.contains(table.concat(call("true").notes), world.outside .. "/sub cannot change", "extra_args")
  end)

  it("adds no mount for a grant within a writable tree", function()
    open()
    local before = call("cat /proc/self/mountinfo").stdout
    add("rw_paths", fs.mkdir(world.project .. "/sub"))
    assert.is_true(works("true"))
    assert.equal(before, call("cat /proc/self/mountinfo").stdout)
  end)

  it("sees what the user has installed beneath an overlay since", function()
    local old = fs.write(world.data .. "/tool/old", "one")
    open()
    assert.is_false(works("grep one ~/.local/share/tool/old && test -e ~/.local/share/tool/new"))
    fs.write(world.data .. "/tool/new", "two")
    assert(os.rename(fs.write(old .. ".new", "three"), old))
    assert.is_true(works("grep two ~/.local/share/tool/new && grep three ~/.local/share/tool/old"))
  end)
end)

describe("what the host mounts while a command runs", function()
  it("is read-only beneath a read-only path, and writable beneath a writable one", function()
    local inside = [[touch started; until [ -e mounted ]; do sleep 0.02; done; ls "$0/disk" && touch disk/new &&
      for i in $(seq 250); do test -w "$0/disk" || exit 0; sleep 0.02; done; exit 1]]
    local script = [[mount --make-rshared /; mkdir disk "$2/disk"
      "$1" run --quiet -- sh -c "$3" "$2" & until [ -e started ]; do sleep 0.02; done
      for d in disk "$2/disk"; do mount -t tmpfs none "$d" && touch "$d/there"; done; touch mounted; wait $!]]
    local argv = process.sh(script, process.PROGRAM, world.outside, inside)
    local result = process.run({ requires("unshare"), "-Urm", unpack(argv) })
    assert.same({ 0, "there\n" }, { result.code, result.stdout }, result.stderr)
  end)
end)

describe("a part of an overlay that an exception brings back", function()
  it("shows itself and no more", function()
    fs.write(world.cache .. "/app/token", "secret")
    fs.write(world.cache .. "/app/public/file", "text")
    for _, bwrap in ipairs({ {}, { extra_args = { "--hostname", "box" } } }) do
      confined.setup({
        policy = { hidden_paths = { "~/.cache/app", "!~/.cache/app/public" } },
        backends = { bwrap = bwrap },
      })
      assert.equal("file", confined.output("ls ~/.cache/app/public"))
    end
  end)
end)

describe("a hidden file that a command has deleted from an overlay", function()
  it("keeps no sandbox from opening", function()
    fs.write(world.cache .. "/app/token", "secret")
    confined.output("rm -r ~/.cache/app")
    confined.setup({ policy = { hidden_paths = { "~/.cache/app/token" } } })
    assert.equal("ran", confined.output("cat ~/.cache/app/token || echo ran"))
  end)
end)

describe("a large Plan", function()
  it("starts with more hidden files than bwrap takes, unless bwrap has to mount them", function()
    for index = 1, 3500 do
      fs.write(index .. ".pem")
    end
    confined.setup({ policy = { hidden_paths = { "*.pem" } } })
    assert.equal("0", confined.output("n=0; for f in *.pem; do true <$f && n=$((n + 1)); done 2>&-; echo $n"))
    confined.setup({
      policy = { hidden_paths = { "*.pem" } },
      backends = { bwrap = { extra_args = { "--die-with-parent" } } },
    })
    expect.contains(sandbox.run({ "true" }):wait(20000).error, "hidden_paths needs 3500 mounts")
  end)
end)
