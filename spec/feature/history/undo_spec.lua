local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local history = require("spec.support.history")
local process = require("spec.support.process")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local lines = history.lines

describe("undo", function()
  it("brings back contents, modes, links, empty directories and odd names, and can be undone", function()
    staged.direct([[
      mkdir -p empty shared locked/in; chmod 2775 shared; echo 1 >locked/in/a; chmod 555 locked/in
      printf '\0\1' >binary; echo '#!' >tool; chmod 750 tool; : >blank; echo 2 >$'new\nline' >$'\xff' >./-n
      ln -s tool link; ln -s /nowhere dangling; head -c 300000 /dev/urandom >large]])
    local before = staged.tree()
    history.run("chmod -R u+w .; rm -rf ./*; mkdir tool; echo 3 >empty; ln -s .. locked")
    local after = staged.tree()
    history.undo()
    assert.same(before, staged.tree())
    history.undo()
    assert.same(after, staged.tree())
    assert.same({ "undo 2", "undo 1" }, { history.show().entries[1].command, history.show().entries[2].command })
  end)

  it("takes back a chosen entry, a path, or everything since an entry", function()
    history.run("echo 1 >a; mkdir d; echo 1 | tee d/b d/c")
    history.run("echo 2 >e")
    history.run("echo 3 >f; rm -r d")
    history.undo("2")
    assert.same({ "a", "f" }, vim.fn.readdir("."))
    history.undo("--", "d/c")
    assert.same({ "c" }, vim.fn.readdir("d"))
    history.undo("--since", "1")
    assert.same({}, staged.tree())
  end)

  it("takes back, since an entry, one that began later and ended sooner", function()
    local finish = history.pause("echo 1 >first", "echo 2 >second")
    history.run("echo 3 >other")
    finish()
    history.undo("--since", "1")
    assert.same({}, staged.tree())
  end)

  it("takes a path that looks like an entry after --", function()
    history.run("echo >2 >other")
    history.undo("--", "2")
    assert.same({ "other" }, vim.fn.readdir("."))
  end)

  it("takes back one hunk, beside a later edit", function()
    fs.write("a", lines(60))
    history.run("sed -i -e 's/^5$/five/' -e '/^30$/d' -e '$a more' a")
    staged.direct("sed -i 's/^45$/mine/' a")
    history.undo("1", "--hunk", "2", "--", "a")
    assert.equal(lines(61, { [5] = "five", [45] = "mine", [61] = "more" }), fs.read("a"))
    history.undo("1", "--hunk", "3", "--", "a")
    assert.equal(lines(60, { [5] = "five", [45] = "mine" }), fs.read("a"))
    expect.contains(history.try_undo("1", "--hunk", "4", "--", "a").error, "there is no hunk 4; the diff of a has 3")
  end)

  it("says how to reverse it, and how to go further back", function()
    history.run("echo >a")
    history.run("echo >b")
    history.run("echo >c")
    expect.contains(
      process.program({ "undo" }).stdout,
      "removed c",
      "`undo 4` reverses this, and `undo 2` goes further back"
    )
    expect.contains(process.program({ "undo", "2" }).stdout, "`undo 5` reverses this, and `undo 1` goes further back")
    expect.contains(process.program({ "undo", "2" }).stdout, "Nothing of entry 2", "is left to undo")
  end)

  it("names what is wrong with a request, and changes nothing", function()
    history.run("echo >a")
    for message, args in pairs({
      ["has no entry 7"] = { "7" },
      ["entry 1 did not change b"] = { "1", "b" },
      ["no command has changed b"] = { "b" },
      ["is not in the workspace"] = { "--", world.outside },
      ["--since takes the place of an entry"] = { "1", "--since", "1" },
      ["--hunk needs one file"] = { "--hunk", "1" },
    }) do
      local result = process.program({ "undo", unpack(args) })
      assert.not_equal(0, result.code)
      expect.contains(result.stderr, message)
    end
    assert.is_true(fs.exists("a"))
  end)

  it("finds what a command did behind modes that keep its user out", function()
    fs.write("d/in/a", "1")
    fs.write("d/b", "1")
    fs.write("c", "1")
    local before = staged.tree()
    history.run("rm d/in/a; echo 2 | tee d/b c; echo 3 >d/new; chmod 0 c d/in d")
    history.undo()
    assert.same(before, staged.tree())
  end)

  for _, command in ipairs({ "chmod -R a-w .", "chmod 644 d/a d .", "chmod 0 ." }) do
    it("gets into a project that was closed by " .. command, function()
      fs.write("d/a", "1")
      fs.write("b", "1")
      local before = staged.tree()
      finally(function()
        fs.chmod(world.project, "755")
      end)
      history.run("rm b; " .. command)
      local result = process.program({ "undo", "--project-dir", world.project }, { cwd = world.outside })
      assert.equal(0, result.code, result.stderr)
      expect.contains(result.stderr, "you may now read, write and enter it")
      assert.same(before, staged.tree())
    end)
  end

  it("says why a directory with a pipe in it stays", function()
    history.run("mkdir d; mkfifo d/pipe")
    expect.contains(history.held(history.try_undo()).d, "a socket or a pipe")
  end)

  it("names the project above when it is run in a subdirectory", function()
    history.run("mkdir d")
    for _, verb in ipairs({ "undo", "history" }) do
      local result = process.program({ verb }, { cwd = world.project .. "/d" })
      expect.contains(result.stdout .. result.stderr, "--project-dir " .. world.project)
    end
  end)

  it("follows no link that has taken a directory's place", function()
    fs.write("d/a", "1")
    history.run("rm d/a")
    staged.direct(("rmdir d; ln -s %q d"):format(world.outside))
    expect.contains(history.held(history.try_undo("--force"))["d/a"], "d is no longer a directory")
    assert.same({}, staged.tree(world.outside))
  end)

  it("writes files anew, so that build tools notice", function()
    vim.uv.fs_utime(fs.write("a", "1"), 1000, 1000)
    history.run("echo 2 >a")
    history.undo()
    assert.is_true(vim.uv.fs_stat("a").mtime.sec > os.time() - 60)
  end)
end)

describe("the user's later work", function()
  before_each(function()
    fs.write("a", lines(40))
  end)

  it("is merged three ways, with its mode", function()
    history.run("sed -i 's/^5$/five/' a")
    fs.write("a", lines(40, { [5] = "five", [30] = "mine" }), "600")
    assert.same({ "a" }, history.undo().merged)
    assert.same({ a = "file 600 " .. lines(40, { [30] = "mine" }) }, staged.tree())
  end)

  it("is kept through the undo of several entries", function()
    history.run("sed -i 's/^5$/five/' a")
    staged.direct("sed -i 's/^20$/mine/' a; echo mine >b")
    history.run("sed -i 's/^35$/more/' a; rm b")
    history.undo("--since", "1")
    assert.same({ a = "file 644 " .. lines(40, { [20] = "mine" }), b = "file 644 mine\n" }, staged.tree())
  end)

  for what, case in pairs({
    ["in the same lines"] = { "sed -i 's/^5$/five/' a", "sed -i 's/^five$/mine/' a", "a", "in the same lines" },
    ["in a binary file"] = { "printf '\\0' >>a", "printf 1 >>a", "a", "it has changed since" },
    ["in a file that the command made"] = { "echo 1 >b", "echo 2 >>b", "b", "it has changed since" },
    ["in place of one that it deleted"] = { "rm a", "echo mine >a", "a", "it has changed since" },
    ["a deletion"] = { "echo >>a", "rm a", "a", "it has been deleted since" },
  }) do
    it("is held back and named when it is " .. what .. ", and comes back after --force", function()
      local before = staged.tree()
      history.run(case[1] .. "; echo >other")
      staged.direct(case[2])
      local mine = staged.tree()
      mine.other = nil
      local report = history.try_undo()
      assert.equal(1, report.code)
      expect.contains(history.held(report)[case[3]], case[4])
      assert.same(mine, staged.tree())
      history.undo("1", "--force")
      assert.same(before, staged.tree())
      history.undo()
      assert.same(mine, staged.tree())
    end)
  end

  it("keeps the directory that it is in", function()
    history.run("mkdir -p d/e; echo >d/e/theirs")
    fs.write("d/mine", "mine")
    history.undo()
    assert.same({ "mine" }, vim.fn.readdir("d"))
  end)

  it("can itself be brought back, by the name that --all gives it", function()
    history.run("true")
    fs.remove("a")
    history.run("true")
    history.undo("o1")
    assert.equal(lines(40), fs.read("a"))
  end)
end)

describe("a repository", function()
  local function fsck()
    assert.same({ code = 0, stdout = "", stderr = "" }, process.run({ "git", "fsck", "--no-dangling" }))
  end

  before_each(function()
    git.init(world.project)
    staged.direct("echo ignored >.gitignore; git add .; git commit -qm second; git gc -q; echo 1 >ignored >untracked")
    staged.direct("echo loose >>README; git commit -qam third; echo uncommitted >>README")
  end)

  for name, options in pairs({
    ["by default"] = {},
    ["with no guard on git"] = { "--set", "policy.guards.git=false" },
    ["under landlock"] = { "--backend", "landlock" },
  }) do
    it("has the same bytes after rm -rf * .git is undone, " .. name, function()
      fs.script(".git/hooks/pre-commit", "exit 0")
      history.run("true", options)
      local before = staged.tree()
      history.run("rm -rf * .git .gitignore", options)
      assert.is_false(fs.exists(".git/objects"))
      history.undo()
      assert.same(before, staged.tree())
      fsck()
    end)
  end

  it("gets its commits and untracked files back after reset and clean, although git status has run", function()
    local log = git.run(".", "log")
    history.run("git reset -q --hard HEAD~; git clean -qfdx")
    staged.direct("touch README; git status")
    history.undo()
    assert.equal(log, git.run(".", "log"))
    assert.equal("M README\n?? untracked\n!! ignored", git.run(".", "status", "--short", "--ignored"))
    fsck()
  end)

  it("loses a commit whole, objects included", function()
    history.run("true")
    local before = staged.tree()
    history.run("git commit -qam theirs")
    history.undo()
    assert.same(before, staged.tree())
  end)

  it("is held back whole once the user has committed on top", function()
    history.run("echo 1 >theirs; git add theirs; git commit -qm theirs")
    staged.direct("git commit -qam mine")
    local log, report = git.run(".", "log"), history.try_undo()
    assert.same({ ".git" }, vim.tbl_keys(history.held(report)))
    assert.equal(log, git.run(".", "log"))
    assert.is_false(fs.exists("theirs"))
    fsck()
  end)

  it("keeps the objects that the user's new branch needs", function()
    history.run("git commit -qam theirs")
    git.run(".", "branch", "mine")
    history.undo()
    assert.equal("third", git.run(".", "log", "-1", "--format=%s"))
    assert.equal("theirs", git.run(".", "log", "-1", "--format=%s", "mine"))
    fsck()
  end)

  it("gets no branch back whose commits have been pruned since", function()
    staged.direct("git branch side $(git commit-tree -m side HEAD^{tree}); git gc -q")
    history.run("git branch -qD side")
    staged.direct("git gc -q --prune=now")
    expect.contains(history.held(history.try_undo())[".git"], "objects")
    fsck()
  end)

  it("keeps the index of its new pack when the old pack was too large to keep", function()
    local small = { "--set", "policy.history.size=800k" }
    staged.direct("head -c 200000 /dev/urandom >noise; git add noise; git commit -qm noise; git gc -q")
    staged.direct("git commit -q --allow-empty -m loose")
    history.run("git repack -qad", small)
    for _, force in ipairs({ {}, { "--force" } }) do
      history.try_undo("1", unpack(vim.list_extend(force, small)))
      assert.equal(0, process.run({ "git", "fsck" }).code)
    end
  end)

  it("that a command made stays once the user has used it", function()
    history.run("git init -q inner; cd inner; git commit -q --allow-empty -m theirs")
    git.run("inner", "branch", "mine")
    assert.same({ "inner/.git" }, vim.tbl_keys(history.held(history.try_undo())))
    assert.equal("theirs", git.run("inner", "log", "-1", "--format=%s", "mine"))
  end)

  it("gets no lock file back", function()
    history.run("touch .git/index.lock")
    history.run("rm .git/index.lock; echo >a")
    history.undo()
    git.run(".", "add", "untracked")
  end)

  it("gets no hook or editor setting back that a command planted, unless by force", function()
    local unguarded = { "--set", "policy.guards.git=false", "--set", "policy.guards.editor=false" }
    fs.write(".envrc", "mine")
    history.run("echo evil | tee .git/hooks/pre-push .nvim.lua; git config core.pager evil", unguarded)
    history.run("rm .git/hooks/pre-push .nvim.lua .envrc; git config --unset core.pager", unguarded)
    local held = history.held(history.try_undo())
    for _, path in ipairs({ ".git/hooks/pre-push", ".nvim.lua", ".git/config" }) do
      expect.contains(held[path], "a command made that version")
    end
    assert.same(
      { false, false, "mine" },
      { fs.exists(".git/hooks/pre-push"), fs.exists(".nvim.lua"), fs.read(".envrc") }
    )
    history.undo("2", "--force")
    assert.equal("evil", git.run(".", "config", "core.pager"))
  end)

  it("gets no hook back that a command made where it could not be seen", function()
    local unguarded = { "--set", "policy.guards.git=false" }
    history.run("git init -q d; echo evil >d/.git/hooks/pre-push; chmod 0 d", unguarded)
    history.run("chmod 755 d", unguarded)
    history.run("rm d/.git/hooks/pre-push", unguarded)
    expect.contains(history.held(history.try_undo())["d/.git/hooks/pre-push"], "a command made that version")
  end)

  it("gets back a config that a command changed in a harmless way", function()
    history.run("git remote add one https://example.invalid/one")
    history.run("git remote add two https://example.invalid/two")
    history.undo()
    assert.equal("one", git.run(".", "remote"))
  end)
end)
