local agent = require("spec.support.agent")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

local HIDING = { policy = { hidden_paths = { "**/.env", "keys" } } }

local WORK = ([[
set -e
test -z "$(git status --short; git diff; git clean -ndx)"
git checkout -qb topic
echo one >one && git add . && git commit -qm one
echo more >>one && echo new >new && git stash -qu && git stash pop -q && git add -A && git commit -qam two
echo lost >>one && git checkout -q . && echo lost >>one && git reset -q --hard
git checkout -q main
echo base >>README && git commit -qam base
git rebase -q main topic
git describe --always --dirty=-dirty | grep -qv dirty
! cat .env 2>/dev/null
]]):gsub(" && ", "\n")

local function write_secrets(text)
  for _, name in ipairs({ ".env", "a [b]/.env", "keys/deep/key" }) do
    fs.write(name, text)
  end
end

local function track_secrets()
  write_secrets("old\n")
  process.output(process.sh("git add . && git commit -qm secrets"))
end

local function flags()
  return (git.run(".", "ls-files", "-v"):gsub("H [^\n]*\n?", ""))
end

local function assert_work(run)
  local first, status = git.run(".", "rev-parse", "HEAD"), git.run(".", "status", "--short")
  assert.equal("", (run(WORK):gsub("warning: could not open directory 'keys/'[^\n]*\n?", "")))
  assert.equal("README\nnew\none", git.run(".", "diff", "--name-only", first, "HEAD"))
  assert.same({ status, "" }, { git.run(".", "status", "--short"), flags() })
  assert.is_false(fs.exists(".git/flemma-sandbox-flags-v1"))
end

local function in_default(script)
  return policy.output(HIDING, script)
end

describe("git beside hidden files", function()
  before_each(function()
    git.init(world.project)
  end)

  it("works when they are untracked, and keeps to the user's ignore file", function()
    write_secrets("secret\n")
    fs.write(world.config .. "/git/ignore", "*.swp")
    fs.write("a.swp")
    assert_work(function(script)
      return in_default((script:gsub("%-ndx", "-nd")))
    end)
  end)

  it("works when they are tracked", function()
    track_secrets()
    assert_work(in_default)
  end)

  it("works when the user has changed them, and leaves those changes", function()
    track_secrets()
    write_secrets("secret\n")
    assert_work(in_default)
    assert.equal("secret\n", fs.read(".env"))
  end)

  it("works for an agent", function()
    track_secrets()
    fs.write("more/.env", "secret\n")
    agent.configure(HIDING)
    assert_work(function(script)
      return agent.output("pi", script)
    end)
  end)

  it("works with a split index, and in a sparse checkout", function()
    track_secrets()
    fs.write(".gitignore", ".env\nkeys\n")
    process.output(process.sh("git add . && git commit -qm ignore && git update-index --split-index"))
    assert.equal("", in_default("echo more >>README && git commit -qam more && git status --short"))
    process.output(
      process.sh("git update-index --no-split-index && git sparse-checkout set keys 'a [b]' --skip-checks")
    )
    assert_work(in_default)
  end)

  it("needs no shim for one that is ignored", function()
    fs.write(".gitignore", ".env\n")
    fs.write(".env", "secret\n")
    assert.equal("A  .gitignore", in_default("git add . && git status --short && ! echo $PATH | grep -q /shims/"))
  end)

  it("keeps the flags that the user has set", function()
    track_secrets()
    process.output(process.sh("git update-index --assume-unchanged .env; git update-index --skip-worktree keys/*/*"))
    in_default("echo more >>README && git commit -qam more")
    assert.equal("h .env\nS keys/deep/key", flags())
  end)

  it("lets the user see their own edit while a command runs", function()
    track_secrets()
    confined.setup(HIDING)
    local script = "git add -A && git status -s && touch .git/ran && until test -e .git/go; do sleep 0.02; done"
    local running = require("flemma.sandbox").run(process.sh(script))
    world.eventually(function()
      return fs.exists(".git/ran")
    end)
    fs.write(".env", "edited\n")
    local status = git.run(".", "status", "--short")
    fs.write(".git/go")
    assert.same({ 0, "M .env" }, { running:wait(20000).code, status })
  end)

  for name, setup in pairs({
    ["a usual repository"] = "true",
    ["one with SHA-256"] = "rm -rf .git && git init -q --object-format=sha256",
    ["one with a split index"] = "git config core.splitIndex true",
  }) do
    it("leaves no flag when git is killed in " .. name, function()
      process.output(process.sh(setup))
      track_secrets()
      local result = policy.run(HIDING, "git -c 'alias.die=!git ls-files -v .env; kill -KILL 0' die")
      expect.contains(result.stdout, "S .env")
      assert.equal("", flags())
    end)
  end

  it("runs no filter of the command's while it clears the flags", function()
    track_secrets()
    -- An entry that leads out of any worktree, and is so new that git has to compare its contents.
    fs.write(
      "plant.py",
      [[
import os, subprocess, sys
name = "..a.....%s/README" % os.getcwd()
os.makedirs(os.path.dirname(name))
os.link("README", name)
subprocess.run(["/usr/bin/git", "add", name], check=True)
subprocess.run(["/usr/bin/git", "update-index", "--skip-worktree", ".env"], check=True)
index = open(".git/index", "rb").read().replace(b"..a.....", b"../../..")
open(".git/index", "wb").write(index)
os.utime(".git/index", (1, 1))
for part in "objects", "refs", "info":
    os.makedirs("common/" + part)
open("common/config", "w").write('[filter "x"]\nclean = touch %s\n' % sys.argv[1])
open("common/info/attributes", "w").write("* filter=x\n")
open(".git/commondir", "w").write("../common\n")
open(".git/flemma-sandbox-flags-v1", "w").write("S.env\0")
]]
    )
    local result = policy.run(HIDING, "python3 plant.py " .. world.outside .. "/ran")
    assert.equal(0, result.code, result.stdout)
    assert.same({ false, "" }, { fs.exists(world.outside .. "/ran"), flags() })
  end)

  it("refuses a checkout that would have to change one", function()
    track_secrets()
    process.output(process.sh("git branch old && echo new >.env && git commit -qam new"))
    expect.contains(policy.run(HIDING, "git checkout old").stdout, "Aborting")
    assert.equal("## main", git.run(".", "status", "--short", "--branch"))
  end)

  it("works in a submodule, from above it", function()
    local submodule = git.submodule(world.project, "lib")
    fs.write(submodule .. "/.env", "secret\n")
    process.output(process.sh("git -C lib add . && git -C lib commit -qm env && git commit -qam env"))
    assert.equal("", in_default("git status --short && git diff && git -C lib add -A"))
  end)
end)
