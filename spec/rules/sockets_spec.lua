local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local examples = require("spec.support.examples")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local ssh = require("spec.support.ssh")
local world = require("spec.support.world")

for title, abi in pairs({ ["with Landlock ABI 9"] = 0, ["with the mediator"] = 8, ["with masks"] = 1 }) do
  local function allowing(...)
    return { policy = { sockets = { ... } }, backends = { landlock = { max_abi = abi } } }
  end

  confined.describe("sockets " .. title, function()
    local open = { policy = { sockets = true } }

    it("are refused with a note, unless they or their directory are listed", function()
      local wanted, other = policy.listen(world.runtime .. "/app/one"), policy.listen(world.runtime .. "/two")
      expect.contains(policy.stops(allowing(), policy.connect(wanted), open).said, wanted, "policy.sockets")
      for _, entry in ipairs({ wanted, "$XDG_RUNTIME_DIR/app" }) do
        policy.output(allowing(entry), policy.connect(wanted))
        policy.stops(allowing(entry), policy.connect(other), open)
      end
    end)

    it("in an unusual place are refused too, and no loss is reported", function()
      local strict = vim.tbl_extend("error", allowing(), { strict = true })
      policy.stops(strict, policy.connect(policy.listen(world.outside .. "/socket")), open)
      assert.is_false(chat.notified("policy.sockets"))
    end)

    it("work when the command made them itself, and so do moves between directories", function()
      local listen = [[socket(L, AF_UNIX, SOCK_STREAM, 0); bind(L, pack_sockaddr_un("own")); listen(L, 1);]]
      local script = "perl -MSocket -e '%s exit(system(@ARGV) != 0)' %s && mkdir to && ln own to/own"
      policy.output(allowing(), script:format(listen, policy.connect("own")))
    end)

    it("leave programs that PATH reaches through links in the runtime directory", function()
      fs.script(world.outside .. "/store/bin/tool", "echo ran")
      vim.env.PATH = fs.link(world.outside .. "/store", world.runtime .. "/system") .. "/bin:" .. vim.env.PATH
      assert.equal("ran", policy.output(allowing(), 'test -L "$XDG_RUNTIME_DIR/system" && tool'))
      policy.stops(allowing(), policy.connect(policy.listen(world.runtime .. "/bus")), open)
    end)

    it("are not granted through a link that a command could have made", function()
      local link = fs.link(policy.listen(world.runtime .. "/bus"), world.project .. "/app.sock")
      policy.stops(allowing(link), policy.connect(link), open)
    end)
  end)

  describe("the whole ssh agent " .. title, function()
    --- The grant in doc/policy.md, and the same profile without it.
    local function settings()
      local recipe = examples.containing('"$SSH_AUTH_SOCK"').text
      local base = { profile = "workspace-write-network", backends = { landlock = { max_abi = abi } } }
      return vim.tbl_extend("keep", base, assert(loadstring(recipe))()), base
    end

    local key, public
    before_each(function()
      git.init(world.project)
      key, public = ssh.key(world.home .. "/.ssh/id_ed25519")
      ssh.agent(world.host_tmp() .. "/agent", key)
    end)

    it("signs a commit with the grant, while the key stays hidden", function()
      local granted, plain = settings()
      git.run(".", "config", "gpg.format", "ssh")
      git.run(".", "config", "user.signingkey", key .. ".pub")
      policy.output(granted, "git commit -qS --allow-empty -m signed")
      git.run(
        ".",
        "-c",
        "gpg.ssh.allowedSignersFile=" .. fs.write(world.tmp .. "/signers", "* " .. public),
        "verify-commit",
        "HEAD"
      )
      policy.stops(granted, "cat " .. key, { policy = { guards = { secrets = false } } })
      local unnamed = ("git -c user.signingkey='key::%s' commit -S --allow-empty -m signed"):format(public)
      git.run(".", "config", "--unset", "user.signingkey")
      local refused = policy.stops(plain, unnamed, granted)
      assert.matches("policy.signing", refused.said, 1, true, refused.stdout)
    end)

    it("pushes over ssh with the grant", function()
      local granted, plain = settings()
      local port, origin = ssh.free_port(), world.outside .. "/origin.git"
      git.run(".", "init", "-q", "--bare", origin)
      local host_public = ssh.server("127.0.0.1:" .. port, key)
      local known = fs.write(world.home .. "/.ssh/known_hosts", ("[127.0.0.1]:%d %s\n"):format(port, host_public))
      local client = "ssh -F none -o BatchMode=yes -o IdentityFile=none -o UserKnownHostsFile="
      local push = ("git push -q ssh://127.0.0.1:%d%s main"):format(port, origin)

      vim.env.GIT_SSH_COMMAND = client .. fs.write(world.outside .. "/known", fs.read(known))
      expect.contains(policy.run(plain, push).said, "ssh agent", "policy.ssh_hosts")
      assert.equal("", git.run(origin, "branch"))
      vim.env.GIT_SSH_COMMAND = client .. known
      policy.output(granted, push)
      assert.equal(git.run(".", "rev-parse", "main"), git.run(origin, "rev-parse", "main"))
    end)
  end)
end

describe("the ssh agent", function()
  local socket
  before_each(function()
    socket = world.runtime .. "/keyring/ssh"
    ssh.agent(socket)
  end)

  --- A command that has lost the variable can still find the socket. ssh-add exits 1 if it reaches an empty agent.
  local function reached(...)
    local argv = vim.list_extend({ "run", "--set", "policy.net.mode=open", ... }, { "--" })
    local script =
      'echo "${SSH_AUTH_SOCK:+variable}"; SSH_AUTH_SOCK=$1 ssh-add -l >/dev/null; test $? = 2 || echo socket'
    local result = process.program(vim.list_extend(argv, process.sh(script, socket)))
    assert.equal(0, result.code, result.stderr)
    return vim.split(result.stdout, "\n", { trimempty = true }), result.stderr
  end

  for _, backend in ipairs({ "bwrap", "firejail", "landlock" }) do
    it("is closed with its variable, though other sockets are open, under " .. backend, function()
      if backend == "firejail" then
        requires(backend)
      elseif backend == "landlock" then
        policy.needs_socket_rules()
      end
      local function under(profile, ...)
        return (reached("--backend", backend, "--profile", profile, ...))
      end
      local open = { "--set", "policy.sockets=true" }
      assert.same({ "variable", "socket" }, under("default", "--set", "policy.guards.secrets=false", unpack(open)))
      assert.same({ "variable" }, under("default", "--agent", "codex")) -- which names the filter
      assert.same({}, under("workspace-write"))
      assert.same({}, under("workspace-write", unpack(open)))
      assert.same({ "socket" }, under("workspace-write", "--set", "policy.sockets=" .. vim.json.encode({ socket })))
      assert.same(
        { "variable", "socket" },
        under("workspace-write", "--set", 'policy.env.allow=["SSH_AUTH_SOCK"]', unpack(open))
      )
    end)
  end

  it("is closed on an older kernel too, or else that loss is reported", function()
    requires("firejail")
    local old =
      { "--profile", "workspace-write", "--set", "policy.sockets=true", "--set", "backends.landlock.max_abi=8" }
    for backend, expected in pairs({ bwrap = {}, firejail = {}, landlock = { "socket" } }) do
      local found, said = reached("--backend", backend, unpack(old))
      assert.same({ expected, #expected > 0 }, { found, said:find("warning: [^\n]*policy%.sockets") ~= nil }, backend)
    end
  end)

  it("leaves /dev/null alone when the variable names that", function()
    vim.env.SSH_AUTH_SOCK = "/dev/null"
    for _, sockets in ipairs({ true, {} }) do
      local settings = { profile = "workspace-write", backends = { landlock = { max_abi = 1 } } }
      policy.output(vim.tbl_extend("error", settings, { policy = { sockets = sockets } }), "echo >/dev/null")
    end
  end)
end)

describe("a masked /run #root", function()
  it("keeps the resolver's file and NixOS's links, and nothing else", function()
    local run = world.root .. "/host-run"
    fs.write(run .. "/resolve/stub.conf", "nameserver 127.0.0.53\n")
    fs.write(run .. "/resolve/other")
    fs.link(vim.fs.dirname(fs.script(world.outside .. "/store/tool", "echo ran")), run .. "/current-system")
    fs.link("../run/resolve/stub.conf", world.root .. "/etc/resolv.conf")
    local script = "test -L /etc/resolv.conf && cat /etc/resolv.conf; /run/current-system/tool; cat /run/resolve/other"
    for _, profile in ipairs({ "workspace-write-network", "hardened" }) do
      policy.file({
        profile = profile,
        policy = { network = true, ro_paths = { world.outside } },
        backends = { landlock = { max_abi = 1 } },
      })
      local result = floor.run(
        vim.list_extend(
          { "bwrap", "--dev-bind", "/", "/", "--bind", run, "/run", process.PROGRAM, "run", "--" },
          process.sh(script)
        )
      )
      assert.same({ 1, "nameserver 127.0.0.53\nran\n" }, { result.code, result.stdout }, result.stderr)
    end
  end)
end)
