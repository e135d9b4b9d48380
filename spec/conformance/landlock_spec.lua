local api = require("flemma.sandbox.api")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function settings(abi, policy)
  return { backend = "landlock", backends = { landlock = { max_abi = abi } }, policy = policy }
end

local function run(sandbox, argv)
  local result = assert(api.run(argv, { sandbox = sandbox }):wait(60000))
  assert.is_nil(result.error)
  return result
end

local function python(code, ...)
  return { "/usr/bin/python3", "-c", "import ctypes, os, socket, sys\n" .. code, ... }
end

--- The program gets through without the restriction, and fails with it.
local function stopped_by(sandbox, argv)
  assert.is_not.equal(0, run(sandbox, argv).code)
  local control = run(false, argv)
  assert.equal(0, control.code, control.stderr)
end

local function losses(sandbox)
  require("flemma").setup({ sandbox = sandbox })
  local status = api.status()
  return table.concat(status.losses, "\n"), table.concat(status.risks, "\n")
end

local function listen(path)
  world.listen(assert(vim.uv.new_pipe()), path)
  return python("socket.socket(socket.AF_UNIX).connect(sys.argv[1])", path)
end

describe("Landlock with no network", function()
  local offline = settings(0, { network = false })
  for name, arguments in pairs({ TCP = "2, 1, 0", UDP = "2, 2, 0", ["IPv6 TCP"] = "10, 1, 0", MPTCP = "2, 1, 262" }) do
    it("refuses a socket for " .. name, function()
      local result = run(offline, python("socket.socket(" .. arguments .. ")"))
      expect.contains(result.stderr, "Network is unreachable")
      assert.equal("network", result.refusals[1].kind)
      assert.is_nil(run(settings(0), python("socket.socket(" .. arguments .. ")")).stderr:find("unreachable"))
    end)
  end

  it("refuses raw and packet sockets to root, capabilities and all #root", function()
    local privileged = settings(0, { network = false, allow_privileged = true })
    stopped_by(privileged, python("socket.socket(2, 3, 1)"))
    stopped_by(privileged, python("socket.socket(17, 3, 0)"))
  end)

  it("refuses io_uring", function()
    local setup = "sys.exit(ctypes.CDLL(None).syscall(425, 4, ctypes.create_string_buffer(120)) < 0)"
    stopped_by(offline, python(setup))
  end)

  if vim.uv.os_uname().machine == "x86_64" then
    it("refuses a socket asked for through the 32-bit ABI", function()
      local source = 'int main(void) { int fd; __asm__ volatile("int $0x80" : "=a"(fd) '
        .. ': "a"(359), "b"(2), "c"(1), "d"(0)); return fd < 0; }'
      process.output({ requires("cc"), "-o", "foreign", fs.write(world.project .. "/foreign.c", source) })
      stopped_by(offline, { "./foreign" })
    end)
  end

  it("refuses the host's abstract sockets", function()
    local name = "spec-" .. vim.uv.hrtime()
    local server = process.start(
      python(
        "s = socket.socket(socket.AF_UNIX); s.bind('\\0' + sys.argv[1]); s.listen(); "
          .. "print('up', flush=True); os.read(os.pipe()[0], 1)",
        name
      )
    )
    world.eventually(function()
      return server.stdout() ~= ""
    end)
    local connect = python("socket.socket(socket.AF_UNIX).connect('\\0' + sys.argv[1])", name)
    stopped_by(offline, connect)
    stopped_by(settings(0, { network = false, sockets = true }), connect)
  end)
end)

describe("Landlock", function()
  for abi = 1, 9 do
    it(("under ABI %d confines writes, truncation and the network, and lets pairs work"):format(abi), function()
      local kept, sandbox = fs.write(world.outside .. "/kept", "kept"), settings(abi, { network = false })
      local attempts = [[
for attempt in (lambda: open(sys.argv[1], "a"), lambda: os.truncate(sys.argv[1], 0), lambda: socket.socket(),
                lambda: os.open(sys.argv[1], os.O_RDONLY | os.O_TRUNC), lambda: os.open(sys.argv[1], 3 | os.O_TRUNC)):
    try: attempt(); print("allowed")
    except OSError: print("refused")
socket.socketpair(); open("made", "w").write("x"); open("made", "w")]]
      local result = run(sandbox, python(attempts, kept))
      assert.same({ 0, ("refused\n"):rep(5), "kept" }, { result.code, result.stdout, fs.read(kept) })
      assert.equal(("allowed\n"):rep(5), run(false, python(attempts, kept)).stdout)
    end)
  end

  it("refuses the calls that type into a terminal", function()
    for _, request in ipairs({ "TIOCSTI", "TIOCLINUX" }) do
      local argv = python("import fcntl, termios; fcntl.ioctl(os.pipe()[0], termios." .. request .. ", b'x')")
      expect.contains(run(false, argv).stderr, "Inappropriate ioctl")
      expect.contains(run(settings(0), argv).stderr, "Operation not permitted")
    end
  end)

  it("refuses a signal to every process, under an ABI that cannot confine signals", function()
    local function signal(...)
      local argv = { "bwrap", "--unshare-pid", "--dev-bind", "/", "/", "--proc", "/proc", "--" }
      vim.list_extend(argv, process.sh('sleep 60 & "$@"; status=$?; kill $!; exit $status', ...))
      return process.run(vim.list_extend(argv, python("os.kill(-1, 0)")))
    end
    assert.equal(0, signal().code)
    local result = signal(process.PROGRAM, "run", "--backend", "landlock", "--set", "backends.landlock.max_abi=5", "--")
    expect.contains(result.stderr, "PermissionError")
  end)

  it("says what each older ABI lacks", function()
    expect.contains(losses(settings(8, { sockets = true })), "Neovim's socket can be reached")
    expect.contains(select(2, losses(settings(5))), "can signal your other processes")
    expect.contains(losses(settings(1)), "cannot be renamed")
    expect.contains(select(2, losses(settings(0))), "chmod")
  end)

  it("with no mediator refuses every Unix socket, and says so", function()
    stopped_by(settings(1), python("socket.socket(socket.AF_UNIX)"))
    stopped_by(settings(1), python("socket.socketpair(type=socket.SOCK_DGRAM)"))
    expect.contains(losses(settings(1)), "refuse every Unix socket but pairs")
  end)

  it("keeps Neovim's socket in a writable /tmp out of reach, by any other name too", function()
    local directory = fs.mkdir(("%s/nvim.%s"):format(world.tmp, vim.uv.os_get_passwd().username))
    local connect = listen(directory .. "/socket")
    fs.mkdir(world.tmp .. "/other")
    local script = 'for to in "$2/other/s" s "$2/s"; do ln "$1" "$to" || /usr/bin/python3 -c "$3" "$1" "$to"; '
      .. '/usr/bin/python3 -c "$4" "$to" && exit; done; exit 1'
    local rename = "import os, sys; os.rename(*sys.argv[1:])"
    local open = settings(0, { sockets = true })
    stopped_by(open, connect)
    assert.equal(0, run(open, listen(world.outside .. "/another")).code)
    assert.is_not.equal(0, run(open, process.sh(script, connect[4], world.tmp, rename, connect[3])).code)
  end)

  it("sets a new hook or setting aside, and minds no copy of what was there", function()
    process.output({ "git", "init", "-q" })
    local result = run(settings(0), process.sh("echo x >.git/hooks/pre-commit; git config core.pager x"))
    expect.contains(table.concat(result.notes, "\n"), ".git/hooks/pre-commit was created", ".git/config was changed")
    assert.same({}, run(settings(0), process.sh("mv .git old; cp -r old .git")).notes)
    assert.same({}, run(settings(0), process.sh("git status; touch file; git add file")).notes)
  end)

  it("refuses in one short message to hide a file when home is the project", function()
    fs.write(world.home .. "/.ssh/id")
    local result = process.program(
      { "run", "--backend", "landlock", "--profile", "workspace-write", "--set", 'policy.rw_paths=["~"]', "true" },
      { cwd = world.home }
    )
    assert.equal(125, result.code)
    assert.matches("^[^\n]*cannot enforce policy.hidden_paths[^\n]*/.ssh[^\n]*\n$", result.stderr)
  end)

  it("refuses a command that was wrapped before there was a file to hide", function()
    local argv = assert(api.wrap_command({ "cat", "key" }, nil, { sandbox = settings(0, { hidden_paths = { "k*" } }) }))
    expect.contains(process.run(argv).stderr, "No such file")
    fs.write("key", "secret")
    local result = process.run(argv)
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "cannot enforce policy.hidden_paths")
  end)

  it("refuses under strict what it would otherwise warn about", function()
    local result = process.program({ "run", "--backend", "landlock", "--set", "strict=true", "touch", "made" })
    assert.same({ 125, false }, { result.code, fs.exists("made") })
    expect.contains(result.stderr, "sandbox.strict")
  end)
end)
