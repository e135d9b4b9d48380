local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local ssh = require("spec.support.ssh")
local world = require("spec.support.world")

local DAILY_WORK = [[
set -e
git checkout -qb base
git checkout -qb topic
echo one >one && git add . && git commit -qm one
echo more >>one && git stash -q && git stash pop -q && git commit -qam two
git checkout -q base
echo base >base && git add . && git commit -qm base
git rebase -q base topic
git mv one moved && git commit -qm three && git tag done && git gc -q
]]

local function assert_daily_work(directory)
  vim.api.nvim_set_current_dir(directory)
  local result = guard.run(DAILY_WORK)
  assert.same({ 0, "", {} }, { result.code, result.stdout, result.notes })
  assert.equal("three\ntwo\none\nbase\nfirst", git.run(directory, "log", "--format=%s"))
  assert.equal("", git.run(directory, "status", "--porcelain"))
end

describe("git in the sandbox", function()
  it("works in a plain repository", function()
    assert_daily_work(git.init(world.project))
  end)

  it("works in a linked worktree", function()
    assert_daily_work(git.worktree(git.init(world.outside .. "/main"), world.outside .. "/linked"))
  end)

  it("works in a worktree of a bare repository", function()
    git.run(git.init(world.outside .. "/main"), "clone", "-q", "--bare", ".", "../bare")
    assert_daily_work(git.worktree(world.outside .. "/bare", world.outside .. "/linked"))
  end)

  it("works in a submodule", function()
    assert_daily_work(git.submodule(git.init(world.project), "lib"))
  end)

  it("needs urn:flemma:git in a subdirectory once the user has replaced rw_paths, and points to it", function()
    local directory = fs.mkdir(git.init(world.project) .. "/sub")
    vim.api.nvim_set_current_dir(directory)
    confined.writable("urn:flemma:cwd")
    expect.contains(guard.run("git commit --allow-empty -m no").said, "/.git/index.lock", "urn:flemma:git")
    confined.writable("urn:flemma:cwd", "urn:flemma:git")
    fs.write("kept")
    assert_daily_work(directory)
    assert.is_false(guard.writable(world.project .. "/.git/config"))
    assert.is_false(guard.writable(world.project .. "/README"))
  end)

  it("gets no git directory once the user has replaced rw_paths", function()
    local main = git.init(world.outside .. "/main")
    vim.api.nvim_set_current_dir(git.worktree(main, world.outside .. "/linked"))
    confined.writable("urn:flemma:cwd")
    assert.is_false(guard.writable(main .. "/.git/description"))
  end)

  it("adds and removes a worktree, and runs the user's hooks", function()
    git.init(world.project)
    fs.script(".git/hooks/post-commit", "echo hooked")
    local result = guard.run("git worktree add -q tree && git worktree remove tree && git commit -q --allow-empty -m x")
    assert.same({ 0, "hooked\n" }, { result.code, result.stdout })
  end)

  it("says why push -u recorded no upstream in a config that the user has closed, although git exits 0", function()
    git.run(git.init(world.project), "init", "-q", "--bare", world.tmp .. "/remote")
    git.run(".", "remote", "add", "origin", world.tmp .. "/remote")
    vim.api.nvim_set_current_dir(world.project)
    confined.setup({ policy = { ro_paths = { ".git/config" } } })
    for _, directory in ipairs({ world.project, fs.mkdir(world.project .. "/sub") }) do
      local result = guard.run("git push -u origin main", { cwd = directory })
      assert.equal(0, result.code)
      expect.contains(result.said, "refused a write to " .. world.project .. "/.git/config", "ro_paths")
    end
    assert.equal("first", git.run(world.tmp .. "/remote", "log", "--format=%s"))
  end)

  it("says that a switch of branch left a protected file behind", function()
    git.init(world.project)
    process.output(process.sh([[
      echo one >.envrc && git add . && git commit -qm one && git branch other &&
      echo two >.envrc && git commit -qam two]]))
    expect.contains(guard.run("git checkout other").said, "refused a write to " .. world.project .. "/.envrc")
    assert.equal("two\n", fs.read(".envrc"))
  end)

  it("signs a commit through an ssh agent that is granted", function()
    local key = ssh.key(world.outside .. "/key")
    git.init(world.project)
    ssh.agent(world.runtime .. "/agent", key)
    os.remove(key)
    confined.setup({ policy = { sockets = { "$SSH_AUTH_SOCK" }, env = { allow = { "SSH_AUTH_SOCK" } } } })
    confined.output('git -c gpg.format=ssh -c user.signingKey="$1" commit -qS --allow-empty -m signed', key .. ".pub")
    expect.contains(git.run(".", "cat-file", "commit", "HEAD"), "BEGIN SSH SIGNATURE")
  end)
end)
