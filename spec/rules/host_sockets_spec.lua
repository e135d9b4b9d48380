-- The host's sockets under the default policy, on each kind of kernel. ABI 1 stands for Linux before 5.19, where
-- nothing can mediate.

local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local verify = require("spec.support.verify")
local world = require("spec.support.world")

local function settings(backend, abi, own)
  return { backend = backend, backends = { landlock = { max_abi = abi } }, policy = own }
end

--- Binds a name from a directory, runs some Perl, and listens until the spec ends.
local function serve(directory, name, after)
  local program = [[chdir shift; socket(L, AF_UNIX, SOCK_STREAM, 0); $_ = shift; ]]
    .. [[bind(L, pack_sockaddr_un(s/^@/\0/r)) or die; listen(L, 8); %s; $| = 1; print "up"; sleep 60]]
  local server = process.start({ "perl", "-MSocket", "-e", program:format(after or ""), fs.mkdir(directory), name })
  world.eventually(function()
    return server.stdout() == "up"
  end)
end

local function start_tmux()
  process.output({ requires("tmux"), "-f", "/dev/null", "new-session", "-d", "sleep 60" })
  local socket = ("%s/tmux-%d/default"):format(world.tmp, vim.uv.getuid())
  world.defer(function()
    process.run({ "tmux", "-S", socket, "kill-server" })
  end)
  return socket
end

before_each(function()
  vim.env.TMUX_TMPDIR = world.tmp
end)

local function cases(backend, abi)
  local closed, open = settings(backend, abi), settings(backend, abi, { sockets = true })
  local masks, refuses_all = abi == 1 and backend == "bwrap", abi == 1 and backend ~= "bwrap"

  before_each(function()
    requires(backend == "landlock" and "sh" or backend)
  end)

  it("keep tmux from running a command outside", function()
    local mark = world.outside .. "/mark"
    local script = ("tmux -S %s run-shell 'touch %s'"):format(start_tmux(), mark)
    local refused = policy.run(closed, script)
    assert.same({ true, false }, { refused.code ~= 0, fs.exists(mark) })
    expect.contains(refused.said, "/default", "policy.sockets")
    assert.not_matches("Writable", refused.said)
    policy.output(open, script)
    assert.is_true(fs.exists(mark))
  end)

  it("are closed wherever and however they were bound", function()
    serve(world.outside .. "/a", "relative")
    serve(world.outside, fs.mkdir(world.outside .. "/b") .. "/first", 'rename "b/first", "b/renamed"')
    local paths = { world.outside .. "/a/relative", world.outside .. "/b/renamed" }
    for _, path in ipairs(vim.list_extend(paths, { policy.listen(world.project .. "/in project") })) do
      policy.stops(closed, policy.connect(path), open)
    end
  end)

  it("stay closed under another name", function()
    local path = policy.listen(world.project .. "/theirs")
    local script = "for how in ln 'ln -s' mv; do rm -f ours; $how %s ours && %s && exit; done; mv ours theirs; exit 1"
    policy.stops(closed, script:format(path, policy.connect("ours")), open)
  end)

  it("pass verify", function()
    local report = verify.run("--backend", backend, "--set", "backends.landlock.max_abi=" .. abi)
    assert.same({}, verify.with_result(report, "breach"))
    assert.same(
      { "refused", "refused", masks and "risk" or "refused" },
      vim.tbl_map(function(name)
        return verify.result(report, name)
      end, { "runtime-socket", "host-socket", "abstract-socket" })
    )
  end)

  it("are among status's risks only as far as they stay open", function()
    local function said(given)
      confined.setup(given)
      local status = sandbox.status()
      return table.concat(status.risks, "\n"):match("Host sockets[^\n]*") or "",
        table.concat(status.losses, "\n"):find("policy.sockets", 1, true) ~= nil
    end
    local risk, lost = said(closed)
    assert.same({ masks, masks, refuses_all }, { risk ~= "", risk:find("appears during a command") ~= nil, lost })
    expect.contains(said(open), "remain ways out")
  end)

  if backend ~= "firejail" then
    it("stay closed under an admin floor that sets them #root", function()
      local script = "echo started; " .. policy.connect(policy.listen(world.outside .. "/socket"))
      local base = { backends = { landlock = { max_abi = abi } } }
      floor.set(base)
      assert.equal(0, floor.shell(open, script).code)
      floor.set(vim.tbl_extend("error", base, { policy = { sockets = {} } }))
      local result = floor.shell(open, script)
      assert.same({ "started\n", true }, { result.stdout, result.code ~= 0 }, result.stderr)
    end)
  end

  if not masks then
    it("are closed when abstract", function()
      serve(world.outside, "@" .. world.root)
      policy.stops(closed, policy.connect("@" .. world.root), open)
    end)

    it("are closed when they appear during the command", function()
      for index, given in ipairs({ closed, open }) do
        local path, started = ("%s/late%d"):format(world.outside, index), world.project .. "/started" .. index
        local script = 'touch "$1"; until test -S "$2"; do sleep 0.02; done; sleep 0.1; ' .. policy.connect(path)
        local running = assert(sandbox.run(process.sh(script, started, path), { sandbox = given }))
        world.eventually(function()
          return fs.exists(started)
        end)
        policy.listen(path)
        assert.equal(given == open, running:wait(20000).code == 0)
      end
    end)
  end

  if refuses_all then
    return
  end

  it("are opened one at a time by listing them", function()
    local wanted, other = policy.listen(world.outside .. "/app/one"), policy.listen(world.outside .. "/two")
    for _, entry in ipairs({ wanted, world.outside .. "/app" }) do
      local listing = settings(backend, abi, { sockets = { ["$append"] = entry } })
      policy.output(listing, policy.connect(wanted))
      policy.stops(listing, policy.connect(other), open)
    end
  end)

  it("leave a command its own, with no warning", function()
    start_tmux()
    fs.write(
      "pool.py",
      'import multiprocessing as m\nif __name__ == "__main__":\n'
        .. '  with m.get_context("forkserver").Pool(2) as pool: print(sum(pool.map(abs, [-1, -2])))\n'
    )
    local tmux = "tmux -f /dev/null new-session -d -s own 'sleep 9' && tmux ls -F '#S' && tmux kill-server"
    assert.equal("3\nown", policy.output(closed, "/usr/bin/python3 pool.py && " .. tmux))
    assert.is_false(chat.notified("sockets"))
  end)
end

for _, abi in ipairs({ 0, 8, 4, 1 }) do
  local title = "the host's sockets at ABI %d under %s"
  confined.describe(title:format(abi, "bwrap"), function()
    cases("bwrap", abi)
  end)
  describe(title:format(abi, "Landlock"), function()
    cases("landlock", abi)
  end)
end

for _, abi in ipairs({ 4, 1 }) do
  describe(("the host's sockets at ABI %d under firejail"):format(abi), function()
    cases("firejail", abi)
  end)
end

--- Runs a script in a sandbox, on a host where `mounts` are added as bwrap's arguments.
local function on_host_with(mounts, given, script)
  policy.file(given)
  local argv = vim.list_extend({ "bwrap", "--dev-bind", "/", "/" }, mounts)
  return process.run(vim.list_extend(vim.list_extend(argv, { process.PROGRAM, "run", "--" }), process.sh(script)))
end

describe("name lookup", function()
  for _, abi in ipairs({ 0, 4, 1 }) do
    it(("at ABI %d is open for accounts, and for hosts only with the network"):format(abi), function()
      local run, script = world.outside .. "/run", ""
      for _, name in ipairs({ "systemd/resolve/io.systemd.Resolve", "nslcd/socket", "WSL/1_interop" }) do
        policy.listen(run .. "/" .. name)
        script = ("%s%s && echo %s; "):format(script, policy.connect("/run/" .. name), vim.fs.dirname(name))
      end
      local function reached(own)
        return on_host_with({ "--bind", run, "/run" }, settings("bwrap", abi, own), script).stdout
      end
      assert.equal("systemd/resolve\nnslcd\nWSL\n", reached({ sockets = true }))
      assert.equal("systemd/resolve\nnslcd\n", reached())
      assert.equal("nslcd\n", reached({ network = false }))
      assert.equal("systemd/resolve\n", reached({ hidden_paths = { "/run/nslcd" } }))
    end)
  end
end)

describe("masks", function()
  it("cover a socket under each of its mounts", function()
    local socket = policy.listen(world.outside .. "/real/socket")
    local tree, file = fs.mkdir(world.outside .. "/tree"), fs.write(world.outside .. "/file")
    local mounts = { "--bind", world.outside .. "/real", tree, "--bind", socket, file }
    for _, path in ipairs({ tree .. "/socket", file }) do
      local script = "echo started; " .. policy.connect(path)
      local result = on_host_with(mounts, settings("bwrap", 1), script)
      assert.same({ "started\n", true }, { result.stdout, result.code ~= 0 }, result.stderr)
      assert.equal(0, on_host_with(mounts, settings("bwrap", 1, { sockets = true }), script).code)
    end
  end)

  it("cover one of another network namespace that a variable names", function()
    vim.env.APP_HOST = "unix://" .. policy.listen(world.outside .. "/socket")
    local script = "echo started; " .. policy.connect(world.outside .. "/socket")
    local result = on_host_with({ "--unshare-net" }, settings("bwrap", 1), script)
    assert.same({ "started\n", true }, { result.stdout, result.code ~= 0 }, result.stderr)
    assert.equal(0, on_host_with({ "--unshare-net" }, settings("bwrap", 1, { sockets = true }), script).code)
  end)

  it("cover a socket that appears in the runtime directory during the command", function()
    for index, sockets in ipairs({ {}, true }) do
      local path, mark = ("%s/late%d"):format(world.runtime, index), world.project .. "/mark" .. index
      local script = 'touch "$1"; while test -e "$1"; do sleep 0.02; done; ' .. policy.connect(path)
      local given = settings("bwrap", 1, { sockets = sockets })
      local running = assert(sandbox.run(process.sh(script, mark), { sandbox = given }))
      world.eventually(function()
        return fs.exists(mark)
      end)
      policy.listen(path)
      fs.remove(mark)
      assert.equal(sockets == true, running:wait(20000).code == 0)
    end
  end)

  it("fail no launch while the host's sockets come and go", function()
    local churn = [[while (1) { socket(L, AF_UNIX, SOCK_STREAM, 0); $p = "$ARGV[0]/s" . $n++; ]]
      .. [[bind(L, pack_sockaddr_un($p)); select(undef, undef, undef, 0.2); unlink $p }]]
    process.start({ "perl", "-MSocket", "-e", churn, world.outside })
    for _ = 1, 30 do
      policy.output(settings("bwrap", 1), "true")
    end
  end)

  it("take over inside a sandbox whose mediator leaves room for no other", function()
    fs.write(
      "inner.pl",
      [[socket(L, AF_UNIX, SOCK_STREAM, 0); unlink "s"; bind(L, pack_sockaddr_un("$ENV{PWD}/s")); ]]
        .. [[listen(L, 8); exit(system(@ARGV) != 0)]]
    )
    local inner =
      "XDG_STATE_HOME=$TMPDIR/state perl -MSocket inner.pl %s run --set backends.landlock.max_abi=4 %s -- %s"
    local function reached(flag)
      local connect = policy.connect("s"):gsub("^perl", "sh -c 'echo started; \"$@\"' sh perl")
      local result = policy.run(settings("bwrap", 4), inner:format(process.PROGRAM, flag, connect))
      expect.contains(result.stdout, "started")
      return result.code == 0
    end
    assert.same({ false, true }, { reached(""), reached("--set policy.sockets=true") })
  end)
end)

describe("policy.slurm.direct", function()
  it("says that munge's socket has to be listed too", function()
    local function warns(own)
      policy.file({ policy = own })
      return process.program({ "run", "--", "true" }).stderr:find("munge") ~= nil
    end
    local direct = { direct = true }
    assert.same(
      { true, false, false },
      { warns({ slurm = direct }), warns({ slurm = direct, sockets = true }), warns({ network = true }) }
    )
  end)
end)
