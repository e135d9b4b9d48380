local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

describe("apply", function()
  before_each(staged.require)

  it("counts through many changes on a terminal, and clears the count before it reports", function()
    local function shown(verb)
      local terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
      return process.output({ requires("/usr/bin/python3"), "-c", terminal, process.PROGRAM, "review", verb })
    end
    staged.sh("seq 500 | xargs touch")
    assert.matches("^0 of 500\r[%d of\r]*\27%[KApplied 500 changes$", shown("apply"))
    assert.matches("^0 of 500\r[%d of\r]*\27%[KUndid ", shown("undo"))
    staged.must("discard")
    staged.sh("touch one")
    assert.equal("Applied 1 change", shown("apply"))
  end)

  it("holds back a link that would bring a guarded or closed path into being", function()
    git.init(world.project)
    staged.direct("git config core.hooksPath tools/hooks")
    staged.sh("mkdir -p x/hooks; touch x/hooks/pre-commit x/key; ln -s x tools; ln -s x conf; ln -s x plain")
    local closed = { "--set", 'policy.ro_paths=["conf/key"]' }
    assert.same(
      { "plain", "x", "x/hooks", "x/hooks/pre-commit", "x/key" },
      staged.review("apply", unpack(closed)).applied
    )
    assert.same({ "tools" }, staged.review("apply", "--force", unpack(closed)).applied)
  end)

  it("changes no content where the list shows a change of mode alone", function()
    fs.write("script", "echo hello, you\n")
    assert(vim.uv.fs_link("script", world.outside .. "/script")) -- so that apply copies it, and need not read it again
    staged.sh("echo 'echo not the same' | head -c 16 >script; chmod 755 script")
    assert.same({ "changed script" }, staged.listed())
    -- No collision is known, so the baseline is given the checksum of the staged content.
    local baseline = vim.fn.glob(world.state .. "/flemma-sandbox/stages/*/baseline")
    local checksum = vim.fn.sha256("echo not the sam"):sub(1, 16)
    fs.write(baseline, (fs.read(baseline):gsub("%x+( %S+ script)", checksum .. "%1")))
    assert.same({ "mode script" }, staged.listed())
    staged.must("apply")
    assert.same({ script = "file 755 echo hello, you\n" }, staged.tree())
  end)

  it("is rolled back around an edit, when it was killed before it had kept that file", function()
    requires("strace")
    staged.direct("echo old | tee a b")
    staged.sh("echo new | tee a b")
    local killed = { "strace", "-o", "/dev/null", "-einject=linkat:signal=KILL", process.PROGRAM, "review", "apply" }
    assert.equal(137, process.run(killed).code)
    fs.write("b", "mine\n")
    assert.same({ "changed a", "changed b !" }, staged.listed())
    assert.equal("old\nmine", staged.direct("cat a b"))
  end)

  it("keeps a directory that the user moved into a deleted one during the run", function()
    staged.direct("mkdir -p build src notes/deep; echo x | tee build/a src/a notes/deep/mine")
    local finish = staged.hold("rm -r build; echo y >src/a")
    staged.direct("mv notes build/; touch src/other")
    finish()
    assert.same({ "build/a", "src/a" }, staged.review("apply").applied)
    assert.equal("x\n", fs.read("build/notes/deep/mine"))
  end)
end)

describe("review list", function()
  before_each(staged.require)

  it("flags a file that points git at another directory", function()
    staged.sh("mkdir sub; echo 'gitdir: ../elsewhere' >sub/.git")
    assert.equal("git's config", staged.must("list").changes[1].runs_later)
  end)
end)
