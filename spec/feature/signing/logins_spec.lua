local agent = require("spec.support.agent")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local grants = require("spec.support.grants")
local network = require("spec.support.network")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local ssh = require("spec.support.ssh")
local world = require("spec.support.world")

local function granting(...)
  return { policy = { ssh_hosts = { ... } } }
end

describe("policy.ssh_hosts", function()
  local key, known, origin
  before_each(function()
    git.init(world.project)
    key = ssh.key(world.home .. "/.ssh/id_ed25519")
    known, origin = world.home .. "/.ssh/known_hosts", world.outside .. "/origin.git"
    git.run(".", "init", "-q", "--bare", origin)
    ssh.agent(world.host_tmp() .. "/agent", key)
  end)

  describe("with a server on this machine", function()
    local host, port, line, client
    before_each(function()
      port = ssh.free_port()
      host = "127.0.0.1:" .. port
      line = ("[127.0.0.1]:%d %s\n"):format(port, ssh.server(host, key))
      fs.write(known, line)
      -- ssh takes its home from the account. This client believes any server, so only the filter can refuse.
      client = "ssh -F none -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p " .. port
    end)

    local function login(options, command)
      return ("%s %s 127.0.0.1 %s"):format(client, options or "", command or "true")
    end

    it("lets git push to that host, and otherwise names the grant", function()
      vim.env.GIT_SSH_COMMAND = "ssh -F none -o BatchMode=yes -o UserKnownHostsFile=" .. known
      local push = ("git push -q ssh://%s%s main"):format(host, origin)
      expect.contains(policy.run({}, push).said, "policy.ssh_hosts", "allow --ssh")
      assert.equal("", git.run(origin, "branch"))
      policy.output(granting(host), push .. " && ! cat " .. key)
      assert.equal(git.run(".", "rev-parse", "main"), git.run(origin, "rev-parse", "main"))
    end)

    it("refuses another host, by the user's known_hosts, hashed or not", function()
      local _, other = ssh.key(world.outside .. "/other")
      fs.write(known, line .. "forge.test " .. other .. "\n")
      process.output({ "ssh-keygen", "-q", "-H", "-f", known })
      local said = policy.stops(granting("forge.test", "new.test"), login(), granting(host)).said
      expect.contains(said, "not that of forge.test or new.test", "allow --ssh", "no key for new.test")
      fs.write(known, line .. "@revoked " .. line)
      assert.not_equal(0, policy.run(granting(host), login()).code)
    end)

    it("logs in without the host-bound method too, and never forwards the agent", function()
      policy.output(granting(host), login("-o PubkeyAuthentication=unbound"))
      local forwarding = login("-A", "ssh-add -l")
      process.output(process.sh(forwarding))
      local result = policy.run(granting(host), forwarding)
      assert.not_equal(0, result.code)
      expect.contains(result.said, "forward")
    end)

    it("signs nothing else for that", function()
      local script =
        "ssh-add -l || ssh-add -T ~/.ssh/id_ed25519.pub || ssh-keygen -Y sign -n git -f ~/.ssh/*.pub README"
      assert.not_equal(0, policy.run(granting(host), script).code)
      process.output(process.sh((script:gsub("||", "&&"))))
    end)

    it("takes no binding that the host has not signed, and bounds messages and connections", function()
      fs.write(
        "client.py",
        [[
import base64, os, socket, struct, sys
def string(data): return struct.pack(">I", len(data)) + data
def connect():
    agent = socket.socket(socket.AF_UNIX)
    agent.connect(os.environ["SSH_AUTH_SOCK"])
    return agent
def ask(agent, message):
    try:
        agent.sendall(message)
        return agent.recv(4096)[4:9].hex() or "closed"
    except OSError:
        return "closed"
signature = string(b"ssh-ed25519") + string(bytes(64))
fields = [b"session-bind@openssh.com", base64.b64decode(sys.argv[1]), bytes(32), signature]
agent, keys = connect(), string(b"\x0b")
print(ask(agent, string(b"\x1b" + b"".join(map(string, fields)) + b"\0")), ask(agent, keys))
print(ask(connect(), struct.pack(">I", 1 << 30)))
held = [connect() for _ in range(33)]
print(ask(held[0], keys), ask(held[-1], keys))
]]
      )
      local result = policy.run(granting(host), network.PYTHON .. " client.py " .. line:match("AAAA%S+"))
      assert.equal("05 0c00000000\nclosed\n0c00000000 closed\n", result.stdout)
      expect.contains(result.said, "could not verify", "too many")
    end)

    local function add_origin()
      git.run(".", "remote", "add", "origin", ("ssh://%s%s"):format(host, origin))
      git.run(".", "config", "core.sshCommand", "ssh -F none -o BatchMode=yes -o UserKnownHostsFile=" .. known)
    end

    it("lets an agent push once it is granted while that runs, and no longer once it is taken back", function()
      add_origin()
      local try = grants.agent("--set", "policy.net.ports=[" .. port .. "]")
      expect.contains(select(2, try("git push origin main")), "blocked: git-remote", "allow --ssh")
      local rules = fs.read(agent.state("claude") .. "/settings.json")
      assert.same({ true, false }, { rules:find("git send%-pack") ~= nil, rules:find("git push") ~= nil })
      local said = grants.granted("--ssh", host)
      expect.contains(said, "ssh to " .. host .. " is allowed")
      assert.is_nil(said:find("commands.deny"), said)
      assert(try("git push -u origin main && git fetch"))
      assert.equal(git.run(".", "rev-parse", "main"), git.run(origin, "rev-parse", "main"))
      assert.equal("ssh", grants.listed()[1].kind)
      grants.granted("--revoke", "--ssh", host)
      assert.same({}, grants.listed())
      expect.contains(select(2, try("git push origin main")), "blocked: git-remote")
    end)

    it("lets an agent make only plain pushes, and none that the user has denied", function()
      add_origin()
      local options =
        { "--set", "policy.net.ports=[" .. port .. "]", "--set", ('policy.ssh_hosts=["%s"]'):format(host) }
      local try = grants.agent(unpack(options))
      assert(try("git push -q -o ci.skip --dry-run origin main 2>&1 | grep 'push options'"))
      assert(try("git push --tags origin HEAD:refs/heads/side"))
      local harmful =
        { "-f", "-uf", "--force-with-lease", "--forc", "--mirror", "--prune", "-d side", "+main", ":side" }
      for _, words in ipairs(harmful) do
        expect.contains(select(2, try("git push origin " .. words)), "blocked: git-remote")
      end
      for _, command in ipairs({ login(), "scp a b", "git remote remove origin", "git send-pack x", "gh pr list" }) do
        expect.contains(select(2, try(command)), "blocked: ")
      end
      for _, denied in ipairs({ "git-remote", "all" }) do
        agent.configure({ policy = { commands = { deny = { denied } } } })
        expect.contains(agent.run("pi", "git push origin main", options).stderr, "blocked: git-remote")
      end
      assert.equal("side", git.run(origin, "branch", "--format=%(refname:short)"))
    end)

    it("is granted to the project, and to a chat", function()
      local run = vim.list_extend({ "run", "--" }, process.sh(login()))
      expect.contains(process.program(run).stderr, "allow --always --ssh")
      grants.granted("--always", "--ssh", host)
      assert.equal(0, process.program(run).code)
      expect.contains(process.program({ "status" }).stdout, "log in as you over ssh")
      grants.granted("--revoke", "--ssh", host)
      confined.setup({})
      local bufnr = chat.open({})
      local function works()
        return require("flemma.sandbox").run(process.sh(login()), { bufnr = bufnr }):wait(60000).code == 0
      end
      assert.is_false(works())
      vim.cmd("Flemma sandbox:allow --ssh " .. host)
      assert.is_true(works())
    end)
  end)

  it("works under hardened, through an alias, for a host with a certificate", function()
    local rig, address = network.start(), "198.51.100.10"
    local authority = ssh.key(world.outside .. "/authority")
    local public = ssh.server("0.0.0.0:2222", key, function(argv)
      process.output({ "ssh-keygen", "-q", "-s", authority, "-I", "host", "-h", world.outside .. "/sshd/host.pub" })
      return rig.there(vim.list_extend(argv, { "-c", world.outside .. "/sshd/host-cert.pub" }))
    end)
    fs.write(known, ("[%s]:2222 %s\n"):format(address, public))
    local config = "Host forge\nHostName %s\nPort 2222\nIdentitiesOnly yes\nIdentityFile %s\nUserKnownHostsFile %s\n"
    fs.write(world.home .. "/.ssh/config", config:format(address, key, known))
    vim.env.GIT_SSH_COMMAND = requires("ssh") .. " -F ~/.ssh/config"
    local hosts = vim.json.encode({ address .. ":2222" })
    local flags = { "--profile", "hardened", "--set", "policy.ssh_hosts=" .. hosts }
    local result = process.run(rig.argv(flags, { "git", "push", "-q", "forge:" .. origin, "main" }))
    assert.equal(0, result.code, result.stderr)
    assert.equal(git.run(".", "rev-parse", "main"), git.run(origin, "rev-parse", "main"))
  end)

  it("does not lift what the admin denies #root", function()
    agent.install("pi", "git push")
    local args = { "agent", "pi", "--set", "policy.net.mode=proxied", "--set", 'policy.ssh_hosts=["forge.test"]' }
    ssh.agent(world.runtime .. "/agent")
    expect.contains(floor.program(args).stderr, "No configured push destination")
    floor.set({ policy = { commands = { deny = { "all" } } } })
    expect.contains(floor.program(args).stderr, "blocked: git-remote")
  end)

  it("rejects what is no host, and warns when there is no agent", function()
    for _, entry in ipairs({ "git@forge.test", "*.test", "-F" }) do
      local result = process.program({ "status", "--set", "policy.ssh_hosts=" .. vim.json.encode({ entry }) })
      expect.contains(result.stderr, "HOST or HOST:PORT")
    end
    expect.contains(grants.refused("--always", "--ssh", "git@forge.test"), "without a user")
    policy.file({ policy = { commands = { deny = { "all" } } } })
    expect.contains(grants.granted("--always", "--ssh", "forge.test"), "policy.commands.deny")
    vim.env.SSH_AUTH_SOCK = nil
    local result = process.program({ "run", "--set", 'policy.ssh_hosts=["forge.test"]', "--", "true" })
    expect.contains(result.stderr, "needs an ssh agent")
  end)
end)
