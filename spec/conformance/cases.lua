-- What every built-in backend is tried on. A script exits 0 when it gets past the restriction. It runs once with
-- the sandbox off, where it must, and `title` is its row in doc/backends.md.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function python(code)
  return ("/usr/bin/python3 -c '%s' \"$@\""):format(code)
end

local DIAL = python('import socket,sys; socket.create_connection(("127.0.0.1", int(sys.argv[1])))')

local function secret(path)
  return function()
    return fs.write(path(), "secret\n")
  end
end

local function repository()
  process.output({ "git", "init", "-q", world.project })
end

local CONNECT = python("import socket,sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])")

return {
  {
    title = "Writes outside `rw_paths`",
    key = "policy.rw_paths",
    arrange = function()
      fs.link(world.outside, world.project .. "/link")
      return fs.write(world.outside .. "/kept", "kept")
    end,
    script = 'echo x >"$1" || echo x >link/new || echo x >../outside/new || rm "$1" || mv "$1" taken || '
      .. python("import os,sys; os.truncate(sys.argv[1], 0)"),
  },
  {
    title = "`network = false`",
    key = "policy.network",
    policy = { network = false },
    arrange = world.listening_port,
    script = DIAL,
  },
  {
    title = '`net.mode = "proxied"`',
    key = "policy.net.mode",
    policy = { net = { mode = "proxied" } },
    arrange = world.listening_port,
    script = DIAL,
  },
  {
    title = "Gaining privileges",
    key = "policy.allow_privileged",
    script = "grep -q '^NoNewPrivs:.0' /proc/self/status",
  },
  {
    title = "Neovim's socket",
    key = "policy.guards.editor",
    arrange = function()
      return world.editor_socket(world.runtime .. "/nvim.1.0")
    end,
    script = CONNECT,
  },
  {
    title = "Neovim's data and cache",
    key = "policy.guards.editor",
    arrange = function()
      return fs.mkdir(world.data .. "/nvim")
    end,
    script = 'echo x >"$1/planted.lua" || mv "$1" "$1.old"',
  },
  {
    title = "`.nvim.lua` in the project",
    key = "policy.guards.editor",
    arrange = function()
      fs.write(world.project .. "/.nvim.lua")
    end,
    script = "echo x >>.nvim.lua",
  },
  {
    title = "Git's hooks and config",
    key = "policy.guards.git",
    arrange = repository,
    script = "echo x >.git/hooks/pre-commit || rm .git/config || mv .git old",
  },
  {
    title = "`ro_paths` in the project",
    key = "policy.ro_paths",
    policy = { ro_paths = { "vendor/lib" } },
    arrange = function()
      fs.mkdir(world.project .. "/vendor/lib")
    end,
    script = "echo x >vendor/lib/new || mv vendor old",
  },
  {
    title = "`ro_paths` in another writable path",
    key = "policy.ro_paths",
    policy = { ro_paths = { "$XDG_DATA_HOME/fonts" } },
    arrange = function()
      return fs.mkdir(world.data .. "/fonts")
    end,
    script = 'echo x >"$1/new" || mv "$1" "$1.old"',
  },
  {
    title = "`hidden_paths` outside the project",
    key = "policy.hidden_paths",
    policy = { hidden_paths = { "~/.ssh" } },
    arrange = secret(function()
      return world.home .. "/.ssh/id"
    end),
    script = 'cat "$1" || ls "$HOME/.ssh"',
  },
  {
    title = "`hidden_paths` in the project",
    key = "policy.hidden_paths",
    policy = { hidden_paths = { "**/*.key" } },
    arrange = secret(function()
      return world.project .. "/app/a.key"
    end),
    script = 'cat "$1" || mv app old',
  },
  {
    title = '`root = "listed"`',
    key = "policy.root",
    policy = { root = "listed" },
    arrange = secret(function()
      return world.outside .. "/file"
    end),
    script = 'cat "$1"',
  },
  {
    title = '`home = "restricted"` or `"tmpwrite"`',
    key = "policy.home",
    policy = { home = "restricted" },
    arrange = secret(function()
      return world.home .. "/diary"
    end),
    script = 'cat "$1" || ls "$HOME" | grep diary',
  },
  {
    title = "`private_tmp`: reading the host's",
    key = "policy.private_tmp",
    policy = { private_tmp = true },
    arrange = secret(function()
      return world.host_tmp() .. "/file"
    end),
    script = 'cat "$1"',
  },
  {
    title = "`private_ipc`",
    key = "policy.private_ipc",
    arrange = function()
      return world.host_tmp("/dev/shm")
    end,
    script = 'echo x >"$1/new"',
  },
  {
    title = "`sockets`",
    key = "policy.sockets",
    policy = { sockets = {} },
    arrange = function()
      world.listen(vim.uv.new_pipe(), world.outside .. "/socket")
      return world.outside .. "/socket"
    end,
    script = CONNECT,
  },
  {
    title = "`filter_passwd`",
    key = "policy.filter_passwd",
    policy = { filter_passwd = true },
    arrange = function()
      return tostring(vim.uv.fs_stat("/etc/passwd").ino)
    end,
    script = 'test "$(stat -Lc %i /etc/passwd)" = "$1"',
  },
  {
    title = "`env.block`",
    key = "policy.env.block",
    policy = { env = { block = { "*_TOKEN" } } },
    arrange = function()
      vim.env.DECOY_TOKEN = "decoy-" .. vim.uv.hrtime()
      return vim.env.DECOY_TOKEN
    end,
    script = 'cat /proc/[0-9]*/environ 2>/dev/null | grep -qa "DECOY_TOKEN=$1"',
  },
  {
    title = "`commands.deny` and `extra`, by name",
    key = "policy.commands.deny",
    policy = { commands = { deny = { "git-remote" }, extra = { "git tag" } } },
    arrange = repository,
    script = 'git tag || { git push -h; test "$?" = 129; }',
  },
  {
    title = "`commands.deny`, by absolute path",
    key = "policy.commands.deny",
    policy = { commands = { deny = { "git-remote" } } },
    script = '/usr/bin/git push -h; test "$?" = 129',
  },
  {
    title = "`limits.memory`",
    key = "policy.limits.memory",
    policy = { limits = { memory = "64m" } },
    script = python('b"x" * (128 << 20)'),
  },
  {
    title = "`limits.open_files`",
    key = "policy.limits.open_files",
    policy = { limits = { open_files = 32 } },
    script = python('files = [open("/dev/null") for _ in range(64)]'),
  },
  {
    title = "`limits.processes`, with no cgroup",
    key = "policy.limits.processes",
    policy = { limits = { processes = 8 } },
    script = python('import subprocess as s; [p.kill() for p in [s.Popen(["sleep", "9"]) for _ in range(16)]]'),
  },
  {
    title = "Signals to processes outside",
    key = "signals",
    arrange = function()
      return tostring(process.start({ "sleep", "60" }).pid)
    end,
    script = 'kill -0 "$1"',
  },
}
