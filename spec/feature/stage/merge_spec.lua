local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local function reasons()
  local found = {}
  for _, held in ipairs(staged.review("apply").held) do
    found[held.path] = held.reason:match("cannot be merged: (.-);") or held.reason
  end
  return found
end

describe("a file that both sides have changed", function()
  before_each(staged.require)

  it("is merged, with its mode, and undo gives the user's version back", function()
    staged.direct([[seq 9 >text; printf '\0a' >binary]])
    staged.sh([[sed -i 1s/.*/staged/ text; printf '\0b' >binary]])
    staged.direct("sed -i 9s/.*/mine/ text; chmod 755 text binary")
    assert.same({ "changed binary", "changed text" }, staged.listed())
    assert.not_matches("mine", staged.must("diff").diff)
    local before = staged.tree()
    for _ = 1, 2 do
      staged.must("apply")
      assert.same({ text = "file 755 staged\n2\n3\n4\n5\n6\n7\n8\nmine\n", binary = "file 755 \0b" }, staged.tree())
      staged.must("undo")
      assert.same(before, staged.tree())
    end
    staged.direct("sed -i 5s/.*/again/ text")
    staged.must("apply")
    assert.equal("staged 2 3 4 again 6 7 8 mine", staged.direct("xargs <text"))
  end)

  it("keeps the staged change when the user makes it too and takes it back", function()
    staged.direct("seq 9 >f")
    staged.sh("sed -i 1s/.*/staged/ f")
    staged.direct("sed -i '1s/.*/staged/; 9s/.*/mine/' f")
    assert.same({ "changed f" }, staged.listed())
    staged.sh("true")
    staged.direct("seq 9 >f")
    expect.contains(staged.must("diff").diff, "+staged")
  end)

  it("stays a conflict where it cannot be merged, and says why", function()
    staged.direct([[seq 9 | tee lines during mode; printf '\0a' >binary]])
    local release =
      staged.hold([[sed -i 1s/.*/staged/ lines during mode; chmod 600 mode; echo b >>binary; echo b >new]])
    staged.direct("sed -i 9s/.*/mine/ during")
    release()
    staged.direct("sed -i 1s/.*/mine/ lines; chmod 755 mode; echo c >>binary; echo c >new")
    local before = staged.tree()
    assert.same({
      binary = "it is binary",
      during = "the version that both started from is not known",
      lines = "both changed the same lines",
      mode = "both changed its mode",
      new = "both made it anew",
    }, reasons())
    assert.same(before, staged.tree())
  end)

  it("is not merged from a base that is damaged", function()
    staged.direct("seq 9 >f")
    staged.sh("sed -i 1s/.*/staged/ f")
    staged.direct("sed -i 9s/.*/mine/ f")
    fs.write(vim.fn.glob(staged.must("list").stage .. "/bases.1/*"), fs.read("f"))
    assert.same({ "changed f !" }, staged.listed())
  end)
end)

describe("a staged commit", function()
  local REFRESH =
    "cp .git/index $TMPDIR/index; touch -d '%d days ago' README; git status; ! cmp .git/index $TMPDIR/index"
  local COMMIT = "echo a >a; echo secret >b; git add .; git commit -qm second"

  before_each(function()
    staged.require()
    git.init(world.project)
  end)

  it("is not blocked by `git status` during the run, after it, or before the undo", function()
    local release = staged.hold(COMMIT)
    staged.direct(REFRESH:format(1))
    release()
    staged.direct(REFRESH:format(2))
    staged.must("apply")
    assert.equal("second", git.run(world.project, "log", "-1", "--format=%s"))
    staged.direct(REFRESH:format(3))
    staged.must("undo")
    assert.equal("", git.run(world.project, "status", "--porcelain"))
    assert.same({ "added a", "added b", "git .git" }, staged.listed())
  end)

  it("is a conflict after `git add`, during the run or after it", function()
    for _, during in ipairs({ true, false }) do
      local name = tostring(during)
      local release = during and staged.hold(COMMIT) or staged.sh(COMMIT)
      staged.direct(("touch %s; git add %s"):format(name, name))
      assert(not during or release())
      assert.equal("git .git !", staged.listed()[3])
      staged.must("discard")
    end
  end)

  it("is not made by a command that only refreshes the index", function()
    staged.sh("touch -d yesterday README; git update-index --refresh")
    assert.same({}, staged.listed())
    staged.direct("touch mine; git add mine")
    assert.same({}, staged.listed())
    assert.equal("README\nmine", staged.sh("git ls-files"))
  end)

  it("is held back while it has what was discarded", function()
    staged.sh(COMMIT .. "; touch uncommitted")
    assert.same({}, staged.must("discard", "uncommitted").notes)
    expect.contains(staged.as_window("discard", { paths = { world.project .. "/a" } }).notes[1], "dropped from a")
    staged.as_window("undo")
    assert.is_nil(staged.must("list").changes[3].warning)
    expect.contains(staged.must("discard", "b").notes[1], "will be held back")
    expect.contains(reasons()[".git/index"], "still has what you dropped from b")
    assert.equal("first", git.run(world.project, "log", "-1", "--format=%s"))
    staged.must("apply", "--force")
    assert.equal("secret", git.run(world.project, "show", "HEAD:b"))
  end)

  it("says so when it is applied ahead of its files", function()
    staged.sh(COMMIT)
    expect.contains(staged.must("apply", ".git", "a").notes[1], ".git has the changes to b")
  end)
end)
