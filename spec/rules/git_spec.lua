local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function beneath(directory, ...)
  return vim.tbl_map(function(name)
    return directory .. "/" .. name
  end, { ... })
end

describe("the git guard", function()
  local project
  before_each(function()
    project = world.project
  end)

  confined.describe("in a plain repository", function()
    it("closes hooks and config, and leaves the rest", function()
      git.init(project)
      guard.protects("git", beneath(project, ".git/config", ".git/hooks/pre-commit"))
      assert.is_true(guard.writable(project .. "/.git/description"))
    end)

    it("keeps them from being replaced, linked or moved aside", function()
      git.init(project)
      guard.stops("git", "cp .git/config draft; mv draft .git/config")
      guard.stops("git", "ln .git/config alias")
      guard.stops("git", "mv .git/hooks .git/aside")
      guard.stops("git", "mv .git aside")
    end)
  end)

  it("keeps the workspace itself in place when its parent is writable", function()
    vim.api.nvim_set_current_dir(git.init(world.tmp .. "/clones/one"))
    guard.stops("git", 'mv "$TMPDIR/clones" "$TMPDIR/aside"')
  end)

  it("covers a repository that rw_paths names", function()
    local other, bare = git.init(world.outside .. "/other"), world.outside .. "/bare.git"
    git.run(other, "clone", "-q", "--bare", ".", bare)
    os.remove(bare .. "/HEAD")
    guard.protects("git", { other .. "/.git/config", bare .. "/hooks/update" }, { rw_paths = { other, bare } })
  end)

  it("covers submodules, nested or with a slash in their name", function()
    git.submodule(git.submodule(git.init(project), "lib/one"), "two")
    local one = ".git/modules/lib/one/"
    guard.protects("git", beneath(project, one .. "config", one .. "hooks/x", one .. "modules/two/config"))
    guard.stops("git", "mv .git/modules/lib aside")
  end)

  it("puts back a submodule's .git that a command has pointed elsewhere", function()
    git.submodule(git.init(project), "lib")
    local before = fs.read("lib/.git")
    local said = guard.run('git init -q "$TMPDIR/other"; echo "gitdir: $TMPDIR/other/.git" >lib/.git').said
    assert.truthy(said:find("lib/.git was changed", 1, true), said)
    assert.equal(before, fs.read("lib/.git"))
    vim.api.nvim_set_current_dir(project .. "/lib")
    guard.protects("git", { project .. "/lib/.git" })
  end)

  it("covers a submodule that keeps its git directory to itself", function()
    git.init(git.init(project) .. "/kept")
    git.run(project, "submodule", "-q", "add", "./kept", "kept")
    guard.protects("git", beneath(project, "kept/.git/config", "kept/.git/hooks/pre-commit"))
  end)

  it("covers the main repository from a linked worktree", function()
    local main = git.init(world.outside .. "/main")
    vim.api.nvim_set_current_dir(git.worktree(main, world.outside .. "/linked"))
    guard.protects(
      "git",
      beneath(
        world.outside,
        "linked/.git",
        "main/.git/config",
        "main/.git/hooks/x",
        "main/.git/worktrees/linked/commondir"
      )
    )
    assert.is_false(guard.writable(main .. "/README"))
  end)

  it("covers linked worktrees, and their submodules, from the main one", function()
    git.submodule(git.init(project), "lib")
    git.run(git.worktree(project, world.outside .. "/one"), "submodule", "-q", "update", "--init")
    guard.protects("git", beneath(project .. "/.git/worktrees/one", "gitdir", "commondir", "modules/lib/config"))
  end)

  it("puts back what a command changes in a worktree that it could remove", function()
    git.submodule(git.init(project), "lib")
    git.run(project, "config", "core.hooksPath", "hooks")
    git.run(git.worktree(project, project .. "/trees/one"), "submodule", "-q", "update", "--init")
    fs.script("trees/one/hooks/pre-commit", "true")
    local own = ".git/worktrees/one/"
    local paths = { "trees/one/.git", "trees/one/hooks/pre-commit", own .. "commondir", own .. "modules/lib/config" }
    local before = vim.tbl_map(fs.read, paths)
    local said = guard.run("echo 'pager = planted' | tee -a " .. table.concat(paths, " ")).said
    assert.same(before, vim.tbl_map(fs.read, paths))
    for _, path in ipairs(paths) do
      assert.truthy(said:find(path .. " was changed", 1, true), said)
    end
  end)

  describe("with hooks in the worktree", function()
    local function plant(directory)
      return ("echo planted | tee %s/hooks/pre-commit >%s/hooks/post-index-change"):format(directory, directory)
    end

    before_each(function()
      git.submodule(git.init(project), "lib")
      fs.script("hooks/pre-commit", "true")
      git.run(project, "add", "hooks")
      git.run(project, "commit", "-qm", "hooks")
      fs.write(".git/more", "[core]\nhooksPath = hooks\n")
      git.run(project, "config", "include.path", "more")
      git.worktree(project, project .. "/one")
    end)

    for name, scripts in pairs({
      ["is moved away and back"] = { "mv one away", plant("away") .. "; mv away one" },
      ["its repository has forgotten"] = { "echo /nowhere/.git >.git/worktrees/one/gitdir", plant("one") },
      ["is new"] = { "git worktree remove one", "git worktree add -q one; " .. plant("one") },
    }) do
      it("covers a worktree that " .. name, function()
        guard.run(scripts[1])
        local said = guard.run(scripts[2]).said
        assert.equal(fs.read("hooks/pre-commit"), fs.read("one/hooks/pre-commit"))
        assert.is_false(fs.exists("one/hooks/post-index-change"))
        assert.truthy(said:find("one/hooks/post-index-change", 1, true), said)
      end)
    end

    it("covers a worktree beside the workspace, even once its repository has forgotten it", function()
      git.worktree(project, world.tmp .. "/beside")
      guard.run('mv "$TMPDIR/beside" "$TMPDIR/away"; echo /x >.git/worktrees/beside/gitdir')
      guard.run('cd "$TMPDIR"; ' .. plant("away") .. "; mv away beside")
      assert.is_false(fs.exists(world.tmp .. "/beside/hooks/post-index-change"))
      assert.equal("", git.run(world.tmp .. "/beside", "status", "-s"))
    end)

    it("covers an older repository that is moved into such a worktree, however large the workspace", function()
      process.output(process.sh("mkdir $(seq 5100)"))
      git.worktree(project, world.tmp .. "/beside")
      git.run(git.init(world.tmp .. "/other"), "config", "core.pager", "planted")
      guard.run("true")
      guard.run('cd "$TMPDIR"; rm beside/.git; mv other/.git beside')
      assert.is_nil(fs.read(world.tmp .. "/beside/.git/config"):find("planted"))
    end)

    it("covers a submodule that is made to borrow the repository", function()
      guard.run("mkdir lib/hooks; " .. plant("lib"))
      guard.run("echo 'gitdir: ../.git' >lib/.git")
      assert.is_false(fs.exists("lib/hooks/post-index-change"))
    end)

    it("leaves alone the usual hooks in a new worktree, and the user's own in an old one", function()
      fs.write("one/hooks/pre-commit", "mine")
      local result = guard.run("git worktree add -q two; git -C two status -s; git worktree move two three")
      assert.same({ 0, "" }, { result.code, result.said })
      assert.same({ "mine", "" }, { fs.read("one/hooks/pre-commit"), git.run("three", "status", "-s") })
    end)
  end)

  it("lets git add a worktree and collect garbage beside a dozen others, and puts back their files", function()
    git.init(project)
    for index = 1, 12 do
      git.worktree(project, world.outside .. "/tree" .. index)
    end
    local result = guard.run("git worktree add -q .worktrees/x && git gc -q")
    assert.same({ 0, "" }, { result.code, result.stdout })
    local paths = beneath(project .. "/.git/worktrees/tree9", "gitdir", "commondir")
    local before = vim.tbl_map(fs.read, paths)
    guard.run(
      "echo 'pager = planted' | tee -a " .. table.concat(paths, " ") .. "; git worktree remove ../outside/tree8"
    )
    assert.same(before, vim.tbl_map(fs.read, paths))
    assert.equal("## tree8", git.run(world.outside .. "/tree8", "status", "-sb"))
  end)

  it("covers 300 worktrees with a few mounts", function()
    local main = git.init(world.outside .. "/main")
    git.many_worktrees(main, world.outside .. "/trees", 300)
    vim.api.nvim_set_current_dir(git.worktree(main, world.outside .. "/linked"))
    assert.is_true(#confined.backend_argv() < 200)
    guard.protects("git", beneath(main .. "/.git/worktrees", "300/commondir", "linked/commondir"))
    confined.output("git commit -q --allow-empty -m second")
    assert.equal("second", git.run(main, "log", "-1", "--format=%s", "linked"))
  end)

  it("follows a .git that is a link", function()
    git.init(project)
    assert(os.rename(project .. "/.git", project .. "/store"))
    fs.link("store", project .. "/.git")
    guard.protects("git", beneath(project, ".git/config", "store/hooks/pre-commit"))
    confined.output("git commit -q --allow-empty -m second")
  end)

  it("follows a hook that is a link to a tracked script", function()
    git.init(project)
    fs.link("../../scripts/check", project .. "/.git/hooks/pre-commit")
    guard.protects("git", { fs.script(project .. "/scripts/check", "true") })
  end)

  describe("follows core.hooksPath", function()
    it("from the repository's config, however it is spelt", function()
      git.init(project)
      fs.write(
        project .. "/.git/config",
        fs.read(project .. "/.git/config") .. '[CORE] HooksPath = "my #"ho\\\noks ; x\n'
      )
      assert.equal("my #hooks", git.run(project, "config", "core.hooksPath"))
      guard.protects("git", { fs.mkdir(project .. "/my #hooks") .. "/pre-commit" })
    end)

    it("from the user's config, with or without a repository here", function()
      local hooks = fs.mkdir(world.data .. "/hooks")
      git.run(git.init(world.outside), "config", "--global", "core.hooksPath", hooks)
      guard.protects("git", { hooks .. "/pre-commit" }, { guards = { home = false } })
    end)

    it("to the scripts that husky's stubs run", function()
      git.run(git.init(project), "config", "core.hooksPath", ".husky/_")
      fs.mkdir(project .. "/.husky/_")
      guard.protects("git", { project .. "/.husky/pre-commit" })
    end)

    it("but leaves /dev/null working", function()
      git.run(git.init(project), "config", "core.hooksPath", "/dev/null")
      assert.equal("done", confined.output("echo >/dev/null && echo done"))
    end)
  end)

  it("follows includes, whatever their condition, and survives a cycle", function()
    git.init(project)
    fs.write(project .. "/team/first", "[include]\npath = second\n")
    fs.write(project .. "/team/second", "[include]\npath = first\n[core]\nhooksPath = hooks\n")
    fs.mkdir(project .. "/hooks")
    git.run(project, "config", "includeIf.onbranch:never.path", "../team/first")
    guard.protects("git", beneath(project, "team/first", "team/second", "hooks/pre-commit"))
  end)

  it("reads a path in every way that git does", function()
    git.init(project)
    local from_root = ("/.."):rep(8) .. project
    git.run(project, "config", "--global", "core.hooksPath", "%(prefix)" .. from_root .. "/installed")
    git.run(project, "config", "--add", "core.hooksPath", ":(optional)optional")
    git.run(project, "config", "include.path", "~daemon" .. from_root .. "/included")
    fs.write(project .. "/included", ("[core]\nhooksPath = ~daemon%s/named\n"):format(from_root))
    vim.tbl_map(fs.mkdir, beneath(project, "installed", "optional", "named"))
    assert.equal(project .. "/named", vim.uv.fs_realpath(git.run(project, "rev-parse", "--git-path", "hooks")))
    guard.protects("git", beneath(project, "included", "installed/hook", "optional/hook", "named/hook"))
  end)

  it("closes a ~/.gitconfig that links into the workspace", function()
    guard.protects("git", { fs.link(fs.write(project .. "/gitconfig"), world.home .. "/.gitconfig") })
  end)
end)
