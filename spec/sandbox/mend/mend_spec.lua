local aside = require("spec.support.aside")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local mended = require("spec.support.mended")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function hiding(...)
  return "--set=policy.hidden_paths=" .. vim.json.encode({ ... })
end

local function assert_refused(shell, script)
  assert.is_false(shell.try("(" .. script .. ")"), script)
end

describe("when the host", function()
  for way, save in pairs(mended.SAVES) do
    it(way .. ", a guarded, a read-only and a hidden file are protected again, each time", function()
      vim.tbl_map(fs.write, { ".envrc", "lock", ".env" })
      local shell = mended.shell(hiding(".env"), '--set=policy.ro_paths=["lock"]')
      for turn = 1, 3 do
        for _, name in ipairs({ ".envrc", "lock", ".env" }) do
          save(name, "text " .. turn)
        end
        shell.await_guard(".envrc")
        shell.await_guard("lock")
        shell.await_mask(".env")
        assert.same({ true, ("text " .. turn):rep(2) }, { shell.try("cat .envrc lock") })
        for _, script in ipairs({ "echo >>.envrc", "rm .envrc", "echo >>lock", "cat .env", "mv .env other" }) do
          assert_refused(shell, script)
        end
      end
      local result = shell.finish()
      assert.same({ 0, "text 3", {} }, { result.code, fs.read(".envrc"), aside.list() })
      assert.is_nil(result.stderr:match(".*been read"))
      assert.is_true(select(2, result.stderr:gsub("%.envrc was replaced", "")) <= 1)
    end)
  end

  it("replaces a file while the mender is held up, that file is open", function()
    vim.tbl_map(fs.write, { ".envrc", ".env" })
    local shell = mended.shell(hiding(".env"))
    shell.in_window(function()
      mended.save(".envrc", "new")
      mended.save(".env", "secret")
      assert.same({ true, "secret" }, { shell.try("[ -w .envrc ] && cat .env") })
    end)
    expect.contains(shell.finish().stderr, world.project .. "/.env was replaced", "It may have been read.")
  end)

  it("saves without a pause, nothing piles up and nothing is undone", function()
    vim.tbl_map(fs.write, { ".envrc", ".env", "keys/one", ".claude/settings.json" })
    local shell = mended.shell(hiding(".env", "keys"))
    local mender = "/proc/" .. mended.mender_of(shell.pid)
    local function churn(turns)
      for turn = 1, turns do
        mended.save(".envrc", "text " .. turn)
        mended.save(".env", "secret")
        if turn % 10 == 0 then
          vim.tbl_map(fs.remove, { "keys", ".claude" })
          fs.mkdir("keys")
          fs.write(".claude/settings.json")
          vim.uv.sleep(1)
        end
      end
      vim.wait(100)
      shell.await_guard(".envrc")
      shell.await_mask("keys")
      shell.await("! [ -w .claude/settings.json ]")
      return {
        mounts = tonumber((select(2, shell.try("wc -l </proc/self/mountinfo")))),
        descriptors = #vim.fn.readdir(mender .. "/fd"),
        memory = tonumber(fs.read(mender .. "/status"):match("RssAnon:%s*(%d+)")),
      }
    end
    vim.wait(600) -- until the sandbox has been seen to be still
    local first = churn(50)
    vim.wait(600)
    local second = churn(1000)
    assert.same({ first.mounts, first.descriptors }, { second.mounts, second.descriptors })
    assert.is_true(second.memory - first.memory < 512 or vim.env.ASAN_OPTIONS ~= nil, second.memory - first.memory)
    local result = shell.finish()
    assert.same({ 0, "text 1000", {} }, { result.code, fs.read(".envrc"), aside.list() }, result.stderr)
  end)

  it("makes a guarded and a hidden directory again, they are protected", function()
    vim.tbl_map(fs.write, { ".vscode/settings.json", "keys/one" })
    local shell = mended.shell(hiding("keys"))
    vim.tbl_map(fs.remove, { ".vscode", "keys" })
    vim.tbl_map(fs.mkdir, { ".vscode", "keys" })
    shell.await_guard(".vscode")
    shell.await_mask("keys")
    vim.tbl_map(fs.write, { ".vscode/tasks.json", "keys/two" })
    assert_refused(shell, "touch .vscode/launch.json")
    assert_refused(shell, "cat keys/two")
    assert.same({ 0, true, {} }, { shell.finish().code, fs.exists(".vscode/tasks.json"), aside.list() })
  end)

  it("swaps a directory further up, the files in it are protected and it cannot be renamed", function()
    vim.tbl_map(fs.write, { "a/b/secret", "a/b/lock", "next/b/secret", "next/b/lock", "next/b/free" })
    vim.wait(20)
    local shell = mended.shell(hiding("a/b/secret"), '--set=policy.ro_paths=["a/b/lock"]')
    assert(os.rename("a", "old"))
    assert(os.rename("next", "a"))
    shell.await_mask("a/b/secret")
    shell.await_guard("a/b/lock")
    assert_refused(shell, "mv a/b a/c")
    assert_refused(shell, "mv a moved")
    assert.is_true(shell.try("ln a/b/free linked"))
    mended.save("a/b/secret", "again")
    shell.await_mask("a/b/secret")
    assert.same({ 0, {} }, { shell.finish().code, aside.list() })
  end)

  it("renames a guarded file over a hidden one, the mount that comes with it does not count", function()
    vim.tbl_map(fs.write, { ".envrc", ".env" })
    local shell = mended.shell(hiding(".env"))
    assert(os.rename(".envrc", ".env"))
    shell.await_mask(".env")
  end)

  it("puts a link in a guarded file's place, the link and its target are protected", function()
    vim.tbl_map(fs.write, { ".envrc", "real" })
    local shell = mended.shell()
    assert(os.rename(fs.link("real", world.project .. "/new"), ".envrc"))
    shell.await_guard("real")
    assert_refused(shell, "rm .envrc")
    assert.same({ 0, "real" }, { shell.finish().code, vim.uv.fs_readlink(".envrc") })
  end)

  it("runs git config, any setting stays and the real file is out of reach again", function()
    git.init(world.project)
    local shell = mended.shell()
    git.run(".", "config", "core.pager", "mine")
    shell.await("grep -q ' '$PWD/.git/config' ' /proc/self/mountinfo")
    shell.try("git config core.fsmonitor planted")
    shell.finish()
    assert.equal("mine", git.run(".", "config", "core.pager"))
    assert.is_nil(fs.read(".git/config"):find("planted"))
  end)

  it("makes what was missing at launch, secrets are hidden, but for the exceptions", function()
    local shell = mended.shell(hiding("token", "**/*.pem", "!public.pem"))
    vim.tbl_map(fs.write, { "public.pem", "token", "key.pem", world.home .. "/.aws/credentials" })
    fs.write(world.config .. "/gh/hosts.yml")
    vim.tbl_map(shell.await_mask, { "token", "key.pem", "~/.aws", "~/.config/gh" })
    assert.is_true(shell.try("cat public.pem"))
    mended.save("key.pem", "again")
    shell.await_mask("key.pem")
    assert.equal(0, shell.finish().code)
  end)

  it("makes a guarded file while no command has run for a while, it stays and is protected", function()
    local shell = mended.shell()
    vim.wait(900)
    fs.write(".envrc", "mine")
    vim.wait(200)
    shell.await_guard(".envrc")
    mended.save(".envrc", "second")
    shell.await_guard(".envrc")
    assert.same({ "", "second", {} }, { shell.finish().stderr, fs.read(".envrc"), aside.list() })
  end)

  it("makes a guarded file in Neovim, it is protected", function()
    local shell = mended.shell()
    shell.try("while sleep 0.01; do :; done & true")
    vim.cmd("edit .envrc | silent write")
    shell.await_guard(".envrc")
    shell.finish()
    assert.same({ true, {} }, { fs.exists(".envrc"), aside.list() })
  end)
end)

describe("a mount namespace that a command has made", function()
  local function start_nested(prefix)
    fs.write(".env")
    local shell = mended.shell(hiding(".env"), "--set=policy.sockets=true") -- or Landlock would forbid mounts
    local wait = "touch nested; until [ -e go ]; do sleep 0.02; done; cat .env >seen; touch lived"
    shell.try(("%s sh -c '%s' >/dev/null 2>&1 & true"):format(prefix, wait))
    shell.await("[ -e nested ]")
    mended.save(".env", "secret")
    return shell
  end

  it("gets the mask too", function()
    local shell = start_nested(requires("bwrap") .. " --unshare-user --bind / / --dev /dev")
    shell.await("grep -l ' '$PWD/.env' ' /proc/[0-9]*/mountinfo | grep -q /$(pgrep -nf 'touch neste[d]')/")
    shell.try("touch go; wait")
    assert.same({ "", true }, { fs.read("seen"), fs.exists("lived") })
  end)

  it("loses a process that could unmount it, and no other", function()
    local shell = start_nested(requires("unshare") .. " -Urm")
    shell.try("wait")
    local result = shell.finish()
    assert.same({ 0, false }, { result.code, fs.exists("seen") })
    expect.contains(result.stderr, "That process was killed")
  end)
end)

describe("a secret that the user's own arguments to bwrap show", function()
  it("stays in sight", function()
    local store = vim.fs.dirname(fs.write(world.home .. "/.aws/config", "text"))
    local shell = mended.shell("--set=backends.bwrap.extra_args=" .. vim.json.encode({ "--ro-bind", store, store }))
    assert.same({ true, "text" }, { shell.try("cat ~/.aws/config") })
  end)
end)

describe("a sandbox that has lost its mender", function()
  it("is stopped", function()
    local shell = mended.shell()
    assert(process.signal(mended.mender_of(shell.pid), "sigkill"))
    local result = shell.wait()
    assert.equal(137, result.code)
    expect.contains(result.stderr, "restores the sandbox's guards has failed")
  end)
end)

describe("a lasting sandbox", function()
  local function call(script, ...)
    return process.program(vim.list_extend({ "run", "--name=kept", hiding(".env"), ... }, process.sh(script)))
  end

  it("mends for its jobs, and lets them live", function()
    vim.tbl_map(fs.write, { ".envrc", ".env" })
    world.defer(function()
      process.program({ "stop", "kept" })
    end)
    local job =
      "until [ -e go ]; do sleep 0.02; done; until [ -c .env ] && ! [ -w .envrc ]; do sleep 0.02; done; touch safe"
    assert.equal(0, call(job, "--detach").code)
    mended.save(".envrc", "new")
    mended.save(".env", "secret")
    fs.write("go")
    world.eventually(function()
      return fs.exists("safe")
    end)
    mended.save(".env", "again")
    local result = call("cat .env .envrc 2>/dev/null")
    assert.same({ "new", {} }, { result.stdout, aside.list() })
  end)
end)

describe("where a lost mount cannot be restored", function()
  it("a hidden file that is replaced stops the command, and the terminal gets its modes back", function()
    fs.write(".env")
    local script = [[printf '\033[?1049h\033[?25lready'; trap '' TERM; sleep 60]]
    local argv = vim.list_extend(aside.without_mending(), { "run", hiding(".env"), unpack(process.sh(script)) })
    local terminal = require("spec.support.terminal").start(argv)
    terminal.expect("ready")
    mended.save(".env", "secret")
    vim.tbl_map(terminal.expect, { "\27[?1049l", "\27[?25h", "The command was stopped" })
    assert.equal(137, vim.fn.jobwait({ terminal.job }, 20000)[1])
  end)

  it("a read-only file that is replaced gives a warning", function()
    fs.write("lock")
    local running = aside.start_unmended("", nil, '--set=policy.ro_paths=["lock"]')
    mended.save("lock", "new")
    expect.contains(running.finish().stderr, "/lock was replaced from outside", "lifted its protection")
  end)
end)

describe("a sandbox whose namespaces are closed to us", function()
  local function start(script)
    local refusal =
      { "-f", "-o/dev/null", "-etrace=setns", "-einject=setns:error=EPERM", "-EASAN_OPTIONS=detect_leaks=0" }
    local argv = vim.list_extend({ requires("strace"), unpack(refusal) }, { process.PROGRAM, "run", hiding(".env") })
    table.insert(argv, "--set=policy.guards.home=false")
    local running = process.start(vim.list_extend(argv, process.sh("touch started; " .. script)))
    world.eventually(function()
      return fs.exists("started")
    end)
    return running
  end

  it("is stopped when a hidden file is replaced", function()
    fs.write(".env")
    local running = start("sleep 60")
    mended.save(".env", "secret")
    expect.contains(running.wait().stderr, ".env was replaced", "cannot be protected again")
  end)

  it("keeps the user's save of a guarded file, and not what the command adds", function()
    fs.write(".envrc")
    local running = start("until [ -s .envrc ]; do sleep 0.02; done; sleep 0.3; echo planted >>.envrc")
    mended.save(".envrc", "new\n")
    expect.contains(running.wait().stderr, "lifted its protection", ".envrc was changed")
    assert.equal("new\n", fs.read(".envrc"))
  end)
end)
