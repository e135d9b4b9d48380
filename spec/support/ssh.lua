-- Keys, agents and servers for ssh, which end with the spec.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

--- Returns the path, and the public key.
function M.key(path)
  fs.mkdir(vim.fs.dirname(path))
  process.output({ requires("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path })
  return path, vim.trim(fs.read(path .. ".pub"))
end

--- Starts an agent, with the key if one is given, and names it in SSH_AUTH_SOCK.
function M.agent(socket, key)
  fs.mkdir(vim.fs.dirname(socket))
  vim.env.SSH_AUTH_SOCK = socket
  process.start({ requires("ssh-agent"), "-D", "-a", socket })
  world.eventually(function()
    return process.run({ "ssh-add", "-l" }).code == 1 -- reached, and empty
  end)
  if key then
    process.output({ "ssh-add", key })
  end
end

function M.free_port()
  local probe = assert(vim.uv.new_tcp())
  assert(probe:bind("127.0.0.1", 0))
  local port = probe:getsockname().port
  probe:close()
  return port
end

--- Starts a server at ADDRESS:PORT that admits `key`, and returns its public key. `place` wraps its argv.
function M.server(address, key, place)
  local host_key, public = M.key(world.outside .. "/sshd/host")
  -- The account's own shell may be nologin, so the server is shown another.
  local user = vim.uv.os_get_passwd()
  local account = ("%s:x:%d:%d::%s:/bin/sh\n"):format(user.username, user.uid, user.gid, world.outside)
  local settings = "ListenAddress %s\nHostKey %s\nAuthorizedKeysFile %s.pub\nStrictModes no\nPidFile none\n"
  local config = fs.write(world.outside .. "/sshd/config", settings:format(address, host_key, key))
  local log = fs.write(world.outside .. "/sshd/log", "")
  local argv = { "bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--unshare-pid" }
  vim.list_extend(argv, { "--ro-bind", fs.write(world.outside .. "/sshd/passwd", account), "/etc/passwd" })
  vim.list_extend(argv, { requires("/usr/sbin/sshd"), "-D", "-E", log, "-f", config })
  process.start(place and place(argv) or argv)
  world.eventually(function()
    return fs.read(log):find("listening")
  end)
  return public
end

return M
