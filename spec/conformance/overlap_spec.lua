-- A hard rule holds even where it lies within something that a fall-back backend enforces only in part.

local api = require("flemma.sandbox.api")
local expect = require("spec.support.expect")
local files = require("flemma.sandbox.run.files")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local CONNECT = "/usr/bin/python3 -c 'import socket,sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' \"$1\""

local function run(sandbox, script, ...)
  return assert(api.run(process.sh(script, ...), { sandbox = sandbox }):wait(60000))
end

--- The script fails under the first settings, and gets through under the second.
local function stopped(sandbox, control, script, ...)
  local result = run(sandbox, "echo started; " .. script, ...)
  assert.same({ "started\n", true }, { result.stdout, result.code ~= 0 }, result.error)
  assert.equal(0, run(control, script, ...).code)
end

for _, backend in ipairs({ "firejail", "landlock" }) do
  describe(backend, function()
    local function with(policy, abi)
      return { backend = backend, policy = policy, backends = { landlock = { max_abi = abi or 0 } } }
    end
    before_each(function()
      requires(backend == "landlock" and "sh" or backend)
    end)

    it("hides a file in a place for sockets, where that is masked", function()
      local secret = fs.write(world.runtime .. "/app/login.json", "secret")
      stopped(with({ sockets = {}, hidden_paths = { secret } }, 1), with({ sockets = {} }, 1), 'cat "$1"', secret)
    end)

    it("hides a directory in the host's /tmp under private_tmp", function()
      local secret = vim.fs.dirname(fs.write(world.host_tmp() .. "/keys/id", "secret"))
      stopped(with({ private_tmp = true, hidden_paths = { secret } }), false, 'cat "$1/id" || ls "$1"', secret)
    end)

    it("keeps Neovim's socket in the host's /tmp out of reach under private_tmp", function()
      stopped(with({ private_tmp = true }), false, CONNECT, world.editor_socket(world.host_tmp() .. "/socket"))
    end)

    for _, key in ipairs({ "ro_paths", "denied_rw_paths", "hidden_paths" }) do
      for _, private in ipairs({ false, true }) do
        it(("keeps %s in /dev/shm with private_ipc = %s"):format(key, private), function()
          local path = fs.write(world.host_tmp("/dev/shm") .. "/file")
          stopped(with({ private_ipc = private, [key] = { path } }), with({ private_ipc = false }), 'echo >>"$1"', path)
        end)
      end
    end

    it("keeps a project in /dev/shm read-only under the read-only preset", function()
      vim.api.nvim_set_current_dir(world.host_tmp("/dev/shm"))
      for _, case in ipairs({ { true, true }, { true, false }, { false, false } }) do
        local result = api.run({ "touch", "made" }, { sandbox = with({ private_ipc = case[2] }), read_only = case[1] })
        result = result:wait(60000)
        assert.equal(not case[1], fs.exists("made"), result.error)
      end
    end)

    it("keeps the host's devices from being read", function()
      local device = vim.iter({ "/dev/fuse", "/dev/net/tun", "/dev/kmsg" }):find(function(path)
        return process.run(process.sh('true <"$1"', path)).code == 0
      end)
      stopped(with({}), false, 'true <"$1"', device or world.skip("no device here can be opened"))
    end)

    it("names a long output so that a command can read it under private_tmp", function()
      require("flemma").setup({ sandbox = with({ private_tmp = true }) })
      local bufnr = world.edit("a.chat", {})
      local fd, name = files.create_readable("/tmp/output.txt", bufnr)
      vim.uv.fs_write(assert(fd, name), "long")
      vim.uv.fs_close(fd)
      assert.equal("long", api.run({ "cat", name }, { bufnr = bufnr }):wait(60000).stdout)
    end)
  end)
end

describe("firejail", function()
  it("pins the directories above a read-only path when / is writable", function()
    requires("firejail")
    local kept = fs.mkdir(world.outside .. "/vendor/lib")
    local function with(ro_paths)
      return { backend = "firejail", policy = { rw_paths = { "/" }, ro_paths = ro_paths } }
    end
    stopped(with({ kept }), with({}), 'mv "$1" "$1.old"', vim.fs.dirname(kept))
  end)

  it("refuses a read-only path beneath a directory that it cannot pin #root", function()
    requires("firejail")
    local account = assert(tonumber(process.output({ "id", "-u", "nobody" })))
    local project, programs = world.host_tmp(), fs.chmod(world.host_tmp(), "755")
    process.output(process.sh('cp "$1" "$1-enter" "$1-core.so" "$2"', process.PROGRAM, programs))
    fs.mkdir(project .. "/vendor/lib")
    local home = world.host_tmp()
    assert(vim.uv.fs_chown(project, account, account) and vim.uv.fs_chown(home, account, account))
    local script = '"$1" run --backend firejail --set \'policy.ro_paths=["vendor/lib"]\' mv vendor old'
    local argv = { "setpriv", "--reuid", account, "--regid", account, "--clear-groups" }
    argv = vim.list_extend(vim.tbl_map(tostring, argv), process.sh(script, programs .. "/flemma-sandbox"))
    local result = process.run(argv, { cwd = project, clear_env = true, env = { HOME = home, PATH = vim.env.PATH } })
    expect.contains(result.stderr, "cannot enforce policy.ro_paths", "vendor, which is not yours")
    assert.is_true(fs.exists(project .. "/vendor"))
  end)
end)

describe("Landlock", function()
  for key, path in pairs({ ro_paths = ".git/hooks", denied_rw_paths = ".git/hooks/pre-commit" }) do
    it(("refuses %s that a guard covers too"):format(key), function()
      process.output({ "git", "init", "-q" })
      fs.write(world.project .. "/.git/hooks/pre-commit")
      local result = run({ backend = "landlock", policy = { [key] = { path } } }, "echo x >.git/hooks/pre-commit")
      assert.equal("", fs.read(".git/hooks/pre-commit"))
      expect.contains(result.error, "cannot enforce policy." .. key)
    end)
  end

  it("refuses a prepared argv once there is something that it cannot hide", function()
    local sandbox = { backend = "landlock", policy = { hidden_paths = { "**/.env" } } }
    local argv = assert(api.wrap_command(process.sh("cat .env; true"), nil, { sandbox = sandbox }))
    assert.equal(0, process.run(argv).code)
    fs.write(world.project .. "/.env", "secret")
    local result = process.run(argv)
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "cannot enforce policy.hidden_paths")
  end)

  for how, script in pairs({ moved = 'mv "$1" "$1.moved"', linked = 'ln "$2" "$1/linked"' }) do
    it(("reports Neovim's socket in a writable path being %s, which the next command could use"):format(how), function()
      local directory = fs.mkdir(("%s/nvim.%s"):format(world.tmp, vim.uv.os_get_passwd().username))
      local socket = world.editor_socket(directory .. "/socket")
      assert.same({}, run({ backend = "landlock" }, "true").notes)
      expect.contains(table.concat(run({ backend = "landlock" }, script, directory, socket).notes), socket)
    end)
  end
end)
