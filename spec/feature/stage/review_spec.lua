local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local function row(path)
  return vim.iter(staged.must("list").changes):find(function(item)
    return item.path == path
  end)
end

describe("review list", function()
  before_each(staged.require)

  it("shows each kind of change with its lines, and not what was only touched", function()
    staged.direct("seq 5 >changed; seq 7 9 >deleted; echo x >mode; echo x >touched; echo x >swapped")
    staged.sh([[sed -i 's/2/two/; 4d' changed; rm deleted swapped; chmod 755 mode; touch touched; seq 4 >added
      printf '\0' >binary; mkdir empty swapped; ln -s added link]])
    assert.equal(
      table.concat({
        "A added     +4",
        "A binary    binary",
        "M changed   +1 -2",
        "D deleted   -3",
        "A empty/",
        "A link      +1 link",
        "m mode      644 -> 755",
        "M swapped/  -1 file -> directory",
        "",
      }, "\n"),
      process.program({ "review", "list" }).stdout
    )
  end)

  it("folds .git and ignored files, by the real project's rules", function()
    git.init(world.project)
    staged.direct("printf 'build/\n*.log\n' >.gitignore; echo x >kept.log; git add -f .; git commit -qm more")
    staged.sh("git status >/dev/null")
    assert.same({}, staged.listed())
    staged.sh([[mkdir build; touch build/Makefile a.log ':(x)sly'; echo y >kept.log; echo '*sly' >>.gitignore
      git commit -qam x]])
    assert.same({ "changed .gitignore", "added :(x)sly", "changed kept.log", "git .git", "ignored" }, staged.listed())
    assert.equal("a build script", row(nil).runs_later)
    assert.is_true(vim.list_contains(staged.listed("--unfold"), "added build/Makefile"))
  end)

  it("does without a git that hangs, and ends it", function()
    git.init(world.project)
    staged.direct("echo '*.log' >.gitignore; mkdir sub")
    staged.sh("touch sub/a.log")
    assert.same({ "ignored" }, staged.listed())
    staged.direct("mkfifo sub/.gitignore") -- git waits for a writer
    assert.same({ "added sub/a.log" }, staged.listed())
    local flags = vim.uv.constants.O_WRONLY + vim.uv.constants.O_NONBLOCK
    local _, _, no_reader = vim.uv.fs_open(world.project .. "/sub/.gitignore", flags, 0)
    assert.equal("ENXIO", no_reader)
  end)

  it("flags what runs later", function()
    staged.sh("mkdir -p .github/workflows .husky; touch .github/workflows/ci.yml .husky/pre-push .nvim.lua Makefile a")
    local flags = vim.tbl_map(function(item)
      return item.runs_later or "-"
    end, staged.must("list").changes)
    assert.same({ "CI", "a git hook", "editor or shell setup", "a build script", "-" }, flags)
  end)

  it("spells out names that could steer a terminal", function()
    staged.sh([[touch $'a\e[2Jb\nc']])
    local listing = process.program({ "review", "list" }).stdout
    expect.contains(listing, "[2Jb")
    assert.not_matches("\27", listing)
  end)

  it("runs nothing that the project or the stage configures", function()
    git.init(world.project)
    local trap = fs.script(world.outside .. "/trap", "touch " .. world.outside .. "/sprung; cat")
    for _, key in ipairs({ "core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean" }) do
      git.run(world.project, "config", key, trap)
    end
    staged.direct("echo '* diff=x filter=x' >.gitattributes; echo log >.gitignore; echo x >log")
    fs.script(world.project .. "/bin/git", "touch " .. world.outside .. "/sprung")
    staged.sh("echo more | tee -a README log; echo '* diff=x' >.gitattributes")
    local path = vim.env.PATH
    vim.env.PATH = world.project .. "/bin:" .. path
    assert.equal(1, row("README").added)
    expect.contains(staged.must("diff").diff, "+more")
    assert.is_false(fs.exists(world.outside .. "/sprung"))
    vim.env.PATH = path
    process.run({ "git", "status" })
    assert.is_true(fs.exists(world.outside .. "/sprung"))
  end)

  it("refuses what it does not understand", function()
    assert.equal(2, process.program({ "review", "publish" }).code)
    assert.equal(2, process.program({ "review", "apply", world.outside }).code)
    assert.equal(2, process.program({ "review", "undo", "a" }).code)
    expect.contains(staged.review("apply", "a").error, "nothing is staged at a")
    expect.contains(staged.review("undo").error, "no apply to undo")
  end)
end)

local BEFORE = [[seq 9 >text; printf '\0\1' >binary; echo x >gone; echo x >file; mkdir dir; echo x >dir/a
  echo x >mode; ln -s text link]]
local AWKWARD = [[sed -i s/5/five/ text; printf '\0\2\377' >binary; rm -r gone file dir link; mkdir file
  echo y >file/a; echo y >dir; chmod 755 mode; ln -s /nowhere link; printf x >$'new\nline'; echo x >$'\xff\xfe "q"']]

describe("review diff", function()
  before_each(staged.require)

  it("shows a rename as one, as the list does, unless its old file has changed", function()
    staged.direct("seq 20 >a; seq 100 120 >b; touch empty")
    staged.sh("mkdir d; mv a d/c; echo more >>d/c; mv b e; mv empty void")
    fs.write("b", fs.read("b") .. "mine\n")
    assert.same({ "deleted b !", "renamed d/c", "added e", "deleted empty", "added void" }, staged.listed())
    assert.same({ "a", 1, 0 }, { row("d/c").from, row("d/c").added, row("d/c").removed })
    local patch = staged.must("diff", "--id", row("d/c").id).diff
    expect.contains(patch, "rename from a\nrename to d/c")
    process.output({ "git", "apply" }, { stdin = patch })
    assert.is_nil(row("d/c"))
  end)

  it("is accepted by git apply", function()
    staged.direct(BEFORE)
    staged.sh(AWKWARD)
    process.output({ "git", "apply" }, { stdin = process.program({ "review", "diff" }).stdout })
    assert.same({}, staged.listed())
  end)
end)

describe("review apply", function()
  before_each(staged.require)

  it("carries over awkward files, and undo stages them again", function()
    local script = AWKWARD
      .. "; mkdir -p empty locked/in; echo x >locked/in/a; chmod 0 locked/in/a; chmod 500 locked/in"
    staged.direct(BEFORE)
    staged.direct(BEFORE .. ";" .. script, world.outside)
    local before = staged.tree()
    staged.sh(script)
    local listed = staged.listed()
    for _ = 1, 2 do
      staged.must("apply")
      assert.same(staged.tree(world.outside), staged.tree())
      assert.same({}, staged.listed())
      staged.must("undo")
      assert.same(before, staged.tree())
      assert.same(listed, staged.listed())
    end
  end)

  it("takes single paths, and so does discard, within a deleted directory too", function()
    staged.direct("mkdir -p d/e; touch d/a d/b d/e/c d/e/f")
    staged.sh("rm -r d; mkdir -p n/m; touch n/m/a n/b")
    staged.must("apply", "d/a", "n/m/a")
    staged.must("discard", "d/e/c")
    assert.same({ "deleted d/b", "deleted d/e/f", "added n/b" }, staged.listed())
    assert.equal("d/e/c\nn/b\nn/m/a", staged.sh("find * -type f | sort"))
    assert.equal("d/b\nd/e/c\nd/e/f\nn/m/a", staged.direct("find * -type f | sort"))
  end)

  it("takes .git whole or not at all", function()
    git.init(world.project)
    staged.sh("echo more >>README; git commit -qam second")
    expect.contains(staged.review("apply", ".git/index").error, "whole or not at all")
    expect.contains(staged.review("discard", ".git/index").error, "whole or not at all")
    staged.must("apply")
    assert.equal("second", git.run(world.project, "log", "-1", "--format=%s"))
    git.run(world.project, "fsck")
    staged.sh("git commit -q --allow-empty -m third")
    git.run(world.project, "commit", "-q", "--allow-empty", "-m", "mine")
    local before = staged.tree()
    assert.equal(1, staged.review("apply").code)
    assert.same(before, staged.tree())
  end)

  it("does nothing once what was listed is out of date", function()
    staged.sh("echo seen >a")
    local list = staged.must("list")
    staged.sh("echo unseen >a")
    expect.contains(staged.review("apply", "--id", list.id).error, "has changed since it was listed")
    expect.contains(staged.review("apply", "--id", list.changes[1].id).error, "has changed since it was listed")
    staged.must("apply", "--id", row("a").id)
    assert.equal("unseen\n", fs.read("a"))
  end)

  it("follows no link out of the project", function()
    staged.direct(("mkdir later; ln -s %q out; ln -s %q/file leaf"):format(world.outside, world.outside))
    staged.sh("rm out leaf; mkdir out; echo x | tee out/a leaf later/a")
    staged.direct(("rmdir later; ln -s %q later"):format(world.outside))
    staged.must("apply", "--force")
    assert.same({}, staged.tree(world.outside))
    assert.equal("x\nx\nx", staged.direct("cat out/a leaf later/a"))
  end)

  it("makes no setuid file and no pipe", function()
    staged.sh("echo x >a; chmod 6755 a; mkfifo pipe")
    assert.equal("pipe", staged.review("apply", "--force").held[1].path)
    assert.same({ a = "file 755 x\n" }, staged.tree())
  end)

  it("keeps a directory's setgid bit, and so does undo", function()
    staged.direct("mkdir -m 2755 kept gone; mkdir -m 2750 cleared; mkdir plain")
    local before = staged.tree()
    staged.sh("touch kept/a; rmdir gone; mkdir -m 2700 new; chmod g-s cleared; chmod g+s plain")
    assert.same({ "mode cleared", "deleted gone", "added kept/a", "added new", "mode plain" }, staged.listed())
    staged.must("apply")
    assert.equal("750 2755 2700 2755", staged.direct("stat -c %a cleared kept new plain | xargs"))
    staged.must("undo")
    assert.same(before, staged.tree())
    assert.equal("2755", staged.sh("stat -c %a kept"))
  end)

  it("honours the guards", function()
    git.init(world.project)
    staged.sh("touch .git/hooks/pre-commit .nvim.lua kept", { "--set", "policy.guards.git=false" })
    local closed = { "--set", 'policy.ro_paths=["kept"]' }
    assert.same({}, staged.review("apply", unpack(closed)).applied)
    assert.same({ ".nvim.lua" }, staged.review("apply", "--force", unpack(closed)).applied)
  end)

  it("does not undo over later edits unless forced", function()
    fs.write("a", "old")
    staged.sh("echo new >a")
    staged.must("apply")
    fs.write("a", "mine")
    expect.contains(staged.review("undo").error, "a has changed since the apply")
    assert.equal("mine", fs.read("a"))
    staged.must("undo", "--force")
    assert.equal("old", fs.read("a"))
  end)
end)

describe("a conflict", function()
  before_each(staged.require)

  it("is shown, and overwritten only by force, which undo reverses", function()
    staged.direct("echo 1 | tee edited deleted removed fine")
    staged.sh("echo 2 | tee edited removed both fine; rm deleted")
    staged.direct("touch -r edited stamp; echo 3 | tee edited deleted both; touch -r stamp edited; rm removed stamp")
    staged.sh("true")
    local conflicts = { "changed both !", "deleted deleted !", "changed edited !", "added removed !" }
    local report = staged.review("apply")
    assert.same({ 1, { "fine" }, 4 }, { report.code, report.applied, #report.held })
    assert.same(conflicts, staged.listed())
    local before = staged.tree()
    staged.must("apply", "--force")
    assert.equal("2\n", fs.read("edited"))
    staged.must("undo")
    assert.same(before, staged.tree())
    assert.same(conflicts, staged.listed())
  end)

  it("is not made by an edit before the file was staged, or by a mere touch", function()
    fs.write("a", "1")
    staged.sh("touch other")
    fs.write("a", "2")
    staged.sh("echo 3 >>a")
    staged.direct("touch a")
    assert.same({ "changed a", "added other" }, staged.listed())
  end)

  for _, ending in ipairs({ "ends", "is killed" }) do
    it("is made by an edit during a run that " .. ending, function()
      staged.direct("echo 1 | tee a b")
      local release, run = staged.hold("echo 2 | tee a b >/dev/null")
      fs.write("a", "mine")
      run.kill(ending == "ends" and 0 or "sigkill")
      release()
      assert.same({ "changed a !", "changed b" }, staged.listed())
    end)
  end

  it("keeps a deleted directory that has gained a file", function()
    fs.write("d/old", "x")
    staged.sh("rm -r d")
    fs.write("d/mine", "x")
    staged.sh("true")
    assert.same({ "deleted d/mine !", "deleted d/old" }, staged.listed())
    assert.same({ "d/old" }, staged.review("apply").applied)
    assert.equal("x", fs.read("d/mine"))
  end)

  it("is not made by a directory that both sides have added", function()
    staged.sh("mkdir d; touch d/staged")
    fs.write("d/mine", "x")
    assert.same({ "added d/staged" }, staged.listed())
    staged.must("apply")
    assert.equal("mine\nstaged", staged.sh("ls d"))
  end)

  it("is assumed when the baseline is lost", function()
    fs.write("a", "1")
    staged.sh("echo 2 >a")
    fs.write(staged.must("list").stage .. "/baseline", "damaged")
    assert.same({ "changed a !" }, staged.listed())
  end)
end)
