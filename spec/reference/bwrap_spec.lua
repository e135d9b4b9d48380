local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local NO_CAPABILITIES = "0000000000000000"
local CAPABILITIES = "sed -n 's/^CapEff:\t//p' /proc/self/status"

local function shares_namespace(kind)
  return vim.uv.fs_readlink("/proc/self/ns/" .. kind) == confined.output('readlink "/proc/self/ns/$1"', kind)
end

local function has_flag(...)
  return expect.has_words(confined.backend_argv(), ...)
end

--- A script for `sh -c` that leaves a background job, and a check that such a job is running.
local function background_job(ending)
  local sleeper = fs.link(requires("sleep"), world.project .. "/sleep")
  local function is_running()
    return #process.matching(sleeper .. "\00060") > 0
  end
  local script = 'setsid "$1" 60 >/dev/null 2>&1 & until test -e go; do sleep 0.01; done; ' .. ending
  return confined.wrap(process.sh(script, sleeper)), is_running
end

local function wait_until_gone(is_running)
  world.eventually(function()
    return not is_running()
  end)
end

confined.describe("bwrap's", function()
  it("--ro-bind / / leaves everything readable and nothing writable", function()
    local file = fs.write(world.outside .. "/file", "content")
    assert.is_true(has_flag("--ro-bind", "/", "/"))
    assert.equal("content", confined.output('cat "$1"', file))
    assert.is_false(confined.can_write(file))
  end)

  it("--bind opens each writable path", function()
    confined.writable(world.project, world.outside)
    local argv = assert(require("flemma.sandbox.backends.bwrap").wrap(sandbox.get_policy(), {}, { "true" }))
    for _, directory in ipairs({ world.project, world.outside }) do
      assert.is_true(expect.has_words(argv, "--bind", directory, directory))
      assert.is_true(confined.can_write(directory .. "/file"))
    end
  end)

  it("--dev provides devices", function()
    assert.is_true(has_flag("--dev", "/dev"))
    assert.equal("4", confined.output("echo lost >/dev/null && head -c 4 /dev/urandom | wc -c"))
  end)

  it("--proc shows the sandbox's processes and not the host's", function()
    assert.is_true(has_flag("--proc", "/proc"))
    assert.equal("sh", confined.output('cat "/proc/$$/comm" && test ! -e "/proc/$1"', tostring(vim.fn.getpid())))
  end)

  it("/run is the host's, read-only", function()
    assert.is_false(has_flag("--tmpfs", "/run"))
    assert.equal(process.output({ "stat", "-c", "%d:%i", "/run" }), confined.output("stat -c %d:%i /run"))
    assert.is_false(sandbox.is_path_writable("/run/file"))
  end)

  for _, kind in ipairs({ "user", "pid", "uts", "ipc" }) do
    it(("--unshare-%s gives a namespace of its own"):format(kind), function()
      assert.is_true(has_flag("--unshare-" .. kind))
      assert.is_false(shares_namespace(kind))
    end)
  end

  it("--unshare-user is left out for allow_privileged, and writes stay confined", function()
    confined.setup({ policy = { allow_privileged = true } })
    assert.is_false(has_flag("--unshare-user"))
    assert.is_false(confined.can_write(world.outside .. "/file"))
  end)

  it("--share-net becomes --unshare-net without network", function()
    assert.same({ true, false, true }, { has_flag("--share-net"), has_flag("--unshare-net"), shares_namespace("net") })
    confined.setup({ policy = { network = false } })
    assert.same({ false, true, false }, { has_flag("--share-net"), has_flag("--unshare-net"), shares_namespace("net") })
  end)

  it("--die-with-parent ends the command when its parent is killed", function()
    assert.is_true(has_flag("--die-with-parent"))
    local argv, is_running = background_job("")
    local parent = process.start(process.sh('"$@"; exit', unpack(argv)))
    world.eventually(is_running)
    parent.kill("sigkill")
    wait_until_gone(is_running)
  end)

  it("--new-session takes the caller's controlling terminal away", function()
    assert.is_true(has_flag("--new-session"))
    local function on_a_terminal(argv)
      local piped = process.sh('"$@" </dev/null >/dev/null 2>&1', unpack(argv)) -- or it gets a terminal of its own
      return vim.fn.jobwait({ vim.fn.jobstart(piped, { pty = true }) }, 20000)[1]
    end
    local argv = process.sh("(: </dev/tty) || exit 7")
    assert.equal(0, on_a_terminal(argv))
    assert.equal(7, on_a_terminal(confined.wrap(argv)))
  end)
end)

confined.describe("a confined command", function()
  it("keeps its arguments, environment, directory, input and exit status", function()
    local argv =
      confined.wrap(process.sh('printf "%s|" "$@" "$GREETING" "$PWD"; cat; exit 42', "a b", "", "$(x)", "--"))
    local result = process.run(argv, { env = { GREETING = "hello" }, cwd = world.outside, stdin = "input" })
    assert.same({ code = 42, stdout = "a b||$(x)|--|hello|" .. world.outside .. "|input", stderr = "" }, result)
  end)

  it("is never read as an option of bwrap", function()
    local result = confined.run({ "--bind", world.outside, world.outside, "touch", world.outside .. "/file" })
    assert.equal(127, result.code)
    assert.is_false(fs.exists(world.outside .. "/file"))
  end)

  it("ends with all its children on jobstop()", function()
    local argv, is_running = background_job("")
    local job = vim.fn.jobstart(argv)
    world.eventually(is_running)
    vim.fn.jobstop(job)
    wait_until_gone(is_running)
  end)

  it("loses its background jobs when it exits", function()
    local argv, is_running = background_job("exit 0")
    local shell = process.start(argv)
    world.eventually(is_running)
    fs.write(world.project .. "/go")
    assert.equal(0, shell.wait().code)
    wait_until_gone(is_running)
  end)

  it("cannot delete or overwrite outside the writable paths", function()
    local kept, bashrc = fs.write(world.outside .. "/kept", "kept"), fs.write(world.home .. "/.bashrc", "mine")
    local argv = process.sh('rm -rf "$1"; echo theirs >"$2"', world.outside, bashrc)
    expect.contains(confined.run(argv).stderr, "Read-only file system")
    assert.same({ "kept", "mine" }, { fs.read(kept), fs.read(bashrc) })
    process.output(argv)
    assert.same({ false, "theirs\n" }, { fs.exists(kept), fs.read(bashrc) })
  end)

  it("cannot signal the host's processes", function()
    local argv = process.sh('kill -0 "$1"', tostring(vim.fn.getpid()))
    assert.equal(0, process.run(argv).code)
    expect.contains(confined.run(argv).stderr, "No such process")
  end)

  it("cannot gain privileges", function()
    assert.equal("1", confined.output("sed -n 's/^NoNewPrivs:\t//p' /proc/self/status"))
    assert.equal(NO_CAPABILITIES, confined.output(CAPABILITIES))
  end)

  it("can still read the user's private files with the secrets guard off", function()
    confined.setup({ policy = { guards = { secrets = false } } })
    assert.equal("decoy", confined.output('cat "$1"', fs.write(world.home .. "/.ssh/id_rsa", "decoy", "600")))
  end)

  it("can still do damage inside the writable paths", function()
    local file = fs.write(world.project .. "/src/main.c", "int main;")
    confined.output("rm -r src")
    assert.is_false(fs.exists(file))
  end)

  it("finds programs through links in read-only places, as NixOS needs", function()
    fs.script(world.outside .. "/store/tool/bin/tool", "echo found")
    fs.link(world.outside .. "/store/tool", world.outside .. "/current-system")
    world.put_on_path(world.outside .. "/current-system/bin")
    assert.equal("found\n", confined.run({ "tool" }).stdout)
  end)
end)

confined.describe("#root", function()
  it("keeps no capabilities", function()
    assert.are_not.equal(NO_CAPABILITIES, process.output(process.sh(CAPABILITIES)))
    assert.equal(NO_CAPABILITIES, confined.output(CAPABILITIES))
  end)

  it("keeps them with allow_privileged", function()
    confined.setup({ policy = { allow_privileged = true } })
    assert.equal(process.output(process.sh(CAPABILITIES)), confined.output(CAPABILITIES))
  end)

  it("gives a file away only with allow_privileged", function()
    local file = fs.write(world.project .. "/file")
    assert.equal(1, confined.run({ "chown", "1", file }).code)
    confined.setup({ policy = { allow_privileged = true } })
    assert.equal(0, confined.run({ "chown", "1", file }).code)
    assert.equal(1, vim.uv.fs_stat(file).uid)
  end)

  it("writes only to the writable paths", function()
    assert.is_true(confined.can_write(world.project .. "/file"))
    assert.is_false(confined.can_write(world.outside .. "/file"))
  end)

  it("sees the kernel's settings read-only", function()
    assert.equal("read-only", confined.output("test -w /proc/sys/kernel/core_pattern || echo read-only"))
  end)
end)
