-- Before Landlock ABI 9, enter makes each connection for the command.

local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local PROGRAM = world.checkout .. "/spec/support/sockets.py"

local function start(argv)
  local server = process.start(argv)
  world.eventually(function()
    return server.stdout() == "up\n"
  end)
  return server
end

for _, backend in ipairs({ "bwrap", "landlock" }) do
  local mediated = { backend = backend, backends = { landlock = { max_abi = 4 } } }
  local open = vim.tbl_extend("error", mediated, { policy = { sockets = true } })

  local function output(settings, name, argument)
    local script = 'cd "$(mktemp -d -p .)" && /usr/bin/python3 %s %s %s </dev/null'
    return policy.output(settings, script:format(PROGRAM, name, argument or ""))
  end

  describe("the mediator under " .. backend, function()
    for name, expected in pairs({
      names = "ECONNREFUSED EAGAIN relative\nok ok ok ok ENOENT ECONNREFUSED\nTrue True relative\n"
        .. "ECONNREFUSED\nok ok 2",
      guarded = "0 EACCES ok",
      many = "ok",
      internet = "ok\nok\nok 1\nECONNREFUSED\n-1 EBADF\n-1 ENOTSOCK\n-1 EFAULT",
      blocking = "ETIME\nEAGAIN\nok\n0",
      pairs = "b'one' b'two' False",
    }) do
      it("answers as the kernel does: " .. name, function()
        assert.same({ expected, expected }, { output(open, name), output(mediated, name) })
      end)
    end

    it("serves a process whose main thread has exited, from Linux 6.9", function()
      local possible = not vim.version.lt(vim.uv.os_uname().release:match("^%d+%.%d+"), "6.9")
      assert.same({ "ok ok", possible }, { output(open, "orphaned"), output(mediated, "orphaned") == "ok ok" })
    end)

    it("is not misled by a thread that swaps the socket and the address", function()
      local path = policy.listen(world.outside .. "/socket")
      assert.same({ "True", "False" }, { output(open, "race", path), output(mediated, "race", path) })
    end)

    it("does not take the host's socket for the command's own", function()
      local path = policy.listen(world.project .. "/socket")
      assert.same({ "ok", "EACCES" }, { output(open, "adopt", path), output(mediated, "adopt", path) })
    end)

    it("does not take the host's abstract name for the command's own", function()
      local listen = "import socket, sys, time; s = socket.socket(socket.AF_UNIX); s.bind('\\0' + sys.argv[1]); "
      start({ "/usr/bin/python3", "-uc", listen .. "s.listen(); print('up', end='\\n'); time.sleep(60)", world.root })
      assert.equal("ok\nok ok", output(open, "namesake", world.root))
      assert.equal("ECONNREFUSED\nECONNREFUSED ok", output(mediated, "namesake", world.root))
    end)

    it("lets no datagram out", function()
      local path = world.outside .. "/datagrams"
      local receiver = start({ "/usr/bin/python3", PROGRAM, "datagram", path })
      assert.equal("sent", output(mediated, "send", path))
      process.output({ "socat", "-u", "SYSTEM:printf marker", "UNIX-SENDTO:" .. path })
      output(open, "send", path)
      world.eventually(function()
        return receiver.stdout() == "up\nmarker\nalone\npair\nalone\npair\n"
      end)
    end)

    it("leaves neither io_uring nor another listener", function()
      assert.equal("ENOSYS\nEBUSY", output(mediated, "ways_round"))
      assert.equal("EFAULT\nEFAULT", vim.trim(process.output({ "/usr/bin/python3", PROGRAM, "ways_round" })))
    end)

    it("keeps Neovim's socket closed within a listed directory", function()
      local editor, other = world.editor_socket(world.runtime .. "/editor"), policy.listen(world.runtime .. "/other")
      local listing = vim.tbl_extend("error", mediated, { policy = { sockets = { world.runtime } } })
      policy.output(listing, policy.connect(other))
      local unguarded = vim.tbl_deep_extend("force", listing, { policy = { guards = { editor = false } } })
      policy.stops(listing, policy.connect(editor), unguarded)
    end)
  end)
end

describe("the mediator", function()
  local mediated = { backends = { landlock = { max_abi = 4 } } }

  it("serves bwrap's plain argv too, which keeps the command's status", function()
    require("flemma").setup({ sandbox = mediated })
    local function run(script)
      local wrap = require("flemma.sandbox.backends.bwrap").wrap
      return process.run(assert(wrap(sandbox.get_policy(), {}, process.sh(script))))
    end
    assert.equal("ok\n", run(("/usr/bin/python3 %s many"):format(PROGRAM)).stdout)
    assert.equal(13, run(policy.connect(policy.listen(world.outside .. "/socket"))).code)
  end)

  it("works where bwrap cannot mount a fresh /proc", function()
    policy.file(mediated)
    local script = "/usr/bin/python3 %s internet </dev/null | head -2; %s"
    local result = process.run(
      vim.list_extend(
        { "bwrap", "--dev-bind", "/", "/", "--ro-bind", "/dev/null", "/proc/version", process.PROGRAM, "run", "--" },
        process.sh(script:format(PROGRAM, policy.connect(policy.listen(world.outside .. "/socket"))))
      )
    )
    assert.same({ "ok\nok\n", 13 }, { result.stdout, result.code }, result.stderr)
    assert.matches("a fresh /proc cannot be mounted", result.stderr, 1, true)
  end)

  if vim.uv.os_uname().machine == "x86_64" then
    it("lets 32-bit calls through, but for those about sockets", function()
      local source = [[
static int call(int n, int a, int b) { __asm__ volatile("int $0x80" : "+a"(n) : "b"(a), "c"(b), "d"(0)); return n; }
int main(void) { return (call(20, 0, 0) < 0) + 2 * (call(359, 1, 1) == -13) + 4 * (call(362, -1, 0) == -13)
  + 8 * (call(102, 3, 0) == -13); }]]
      process.output({ requires("cc"), "-o", "foreign", fs.write(world.project .. "/foreign.c", source) })
      assert.same({ 0, 14 }, { process.run({ "./foreign" }).code, policy.run(mediated, "./foreign").code })
    end)
  end
end)
