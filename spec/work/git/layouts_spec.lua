local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

local HARDENED = { profile = "hardened", policy = { network = false } }

local WORK = ([[
set -e
test -z "$(git status --short)"
echo $$ >>one && git add . && git commit -qm one
echo more >>one && git stash -q && git stash pop -q && git commit -qam two
git log -p >/dev/null
]]):gsub(" && ", "\n")

local function sh(script)
  return process.output(process.sh('cd "$HOME" && ' .. script))
end

local function enter(name)
  vim.api.nvim_set_current_dir(fs.mkdir(world.home .. "/" .. name))
end

--- Each starts from the repository ~/main, and gives the workspace.
local LAYOUTS = {
  ["a subdirectory"] = { "true", "main/a/b" },
  ["a subdirectory of a linked worktree"] = { "git -C main worktree add -q ../tree", "tree/sub" },
  ["a worktree of a bare repository, by relative paths"] = {
    "git clone -q --bare main bare && git -C bare worktree add -q ../tree && "
      .. "echo 'gitdir: ../bare/worktrees/tree' >tree/.git && echo ../../../tree/.git >bare/worktrees/tree/gitdir",
    "tree",
  },
  ["a submodule"] = { "git init -q top && git -C top submodule -q add ~/main lib", "top/lib" },
  ["a separate git directory"] = { "git clone -q --separate-git-dir apart main tree", "tree" },
  ["a .git that is a link"] = { "mv main/.git apart && ln -s ../apart main/.git", "main" },
  ["a clone that borrows its objects"] = { "git clone -q --shared main a && git clone -q --shared a tree", "tree" },
  ["a sparse checkout with a split index"] = {
    "git -C main sparse-checkout set sub && git -C main update-index --split-index",
    "main/sub",
  },
  ["a repository with SHA-256"] = {
    "git init -q --object-format=sha256 tree && git -C tree commit -q --allow-empty -m first",
    "tree/sub",
  },
}

describe("git", function()
  before_each(function()
    git.init(world.home .. "/main")
  end)

  local function assert_works()
    for _, settings in ipairs({ HARDENED, { backend = "landlock" } }) do
      assert.equal("", policy.output(settings, WORK))
      assert.same({ "two", "" }, { git.run(".", "log", "-1", "--format=%s"), git.run(".", "status", "--short") })
    end
    local hook = git.run(".", "rev-parse", "--path-format=absolute", "--git-path", "hooks") .. "/pre-commit"
    confined.setup({})
    assert.is_false(confined.can_write(hook))
  end

  for title, layout in pairs(LAYOUTS) do
    it("works in " .. title, function()
      sh(layout[1])
      enter(layout[2])
      assert_works()
    end)
  end

  it("works with $GIT_DIR and $GIT_WORK_TREE", function()
    sh("mv main/.git apart")
    vim.env.GIT_DIR, vim.env.GIT_WORK_TREE = world.home .. "/apart", world.home .. "/main"
    enter("main/sub")
    assert_works()
  end)

  it("works with $GIT_DIR and core.worktree", function()
    sh("mv main/.git apart && git config -f apart/config core.worktree ../main")
    vim.env.GIT_DIR = world.home .. "/apart"
    enter("main/sub")
    assert_works()
  end)

  it("fetches from a remote on this machine, and sees no more of it", function()
    sh("git clone -q main tree && cd main && git commit -q --allow-empty -m later && git config spec.token hunter2")
    enter("tree")
    assert.equal("later", policy.output(HARDENED, "git pull -q && git log -1 --format=%s"))
    policy.stops(HARDENED, "cat ~/main/README")
    policy.stops(HARDENED, "grep hunter2 ~/main/.git/config")
  end)

  describe("in a subdirectory", function()
    before_each(function()
      sh([[cd main && mkdir sub && echo a >sub/file && git add . && git commit -qm sub && git branch far &&
           git checkout -qb near && echo b >sub/file && git commit -qam near &&
           git checkout -q far && echo far >README && git commit -qam far && git checkout -q main]])
      enter("main/sub")
    end)

    it("can read the rest of the worktree, and not write it", function()
      assert.equal("first", policy.output(HARDENED, "cat ../README"))
      assert.is_false(guard.writable(world.home .. "/main/README"))
    end)

    it("keeps hidden what would be hidden from the top", function()
      fs.write("../.env", "secret")
      fs.write("../other/key.pem", "secret")
      local hiding = { profile = "hardened", policy = { network = false, hidden_paths = { ".env", "**/*.pem" } } }
      policy.stops(hiding, "cat ../.env || cat ../other/key.pem", HARDENED)
      assert.equal("", policy.output(hiding, "git add -A && git status --short"))
    end)

    it("leaves nothing in the git directory for a later git to run", function()
      policy.output({}, "mkdir ../.git/rebase-merge && echo 'exec touch ran' >../.git/rebase-merge/git-rebase-todo")
      assert.equal("", fs.read("../.git/rebase-merge/git-rebase-todo") or "")
    end)

    it("switches files within it", function()
      policy.output({}, "git checkout -q near && git reset -q --hard main && git switch -q - && git merge -q near")
    end)

    it("refuses whole what would change files beyond it", function()
      sh("cd main && git remote add self . && git fetch -q self far:refs/remotes/self/theirs")
      confined.setup({})
      for _, command in ipairs({
        "checkout far",
        "-c alias.go=checkout go theirs",
        "switch -qc new far",
        "reset --hard far",
        "merge far",
        "rebase far",
        "cherry-pick far",
        "pull -q self far",
      }) do
        local result = guard.run("git " .. command)
        expect.contains(result.stdout, "was not run", "read-only: README", "start the sandbox in")
        assert.same({ 1, "## main" }, { result.code, git.run(".", "status", "-sb") }, command)
      end
      fs.write("../README", "the user's\n")
      fs.write("file", "the agent's\n")
      expect.contains(guard.run("git stash").stdout, "git stash push -- .")
      assert.equal("M ../README", policy.output({}, "git stash push -q -- . && git status --short"))
    end)

    it("does all that once the top is granted", function()
      policy.output({ policy = { rw_paths = { ["$append"] = world.home .. "/main" } } }, "git checkout -q far")
      assert.equal("far\n", fs.read("../README"))
    end)

    it("is told of the files that a git without the shim has left behind", function()
      confined.setup({})
      local result = guard.run("FLEMMA_SANDBOX_GIT_ASKING=1 git checkout -q far")
      expect.contains(result.said, "Still the version from main: README", "restore -- README")
    end)
  end)

  it("gets nothing of a home that is a repository", function()
    sh("echo private >diary && git init -q && git add diary")
    enter("plain")
    policy.stops(HARDENED, "cat ~/diary")
    policy.stops(HARDENED, "cat ~/.git/index")
    confined.setup({})
    assert.is_false(guard.writable(world.home .. "/.git/description"))
  end)

  describe("gets nothing of a repository that a command names", function()
    local function assert_unseen()
      policy.stops(HARDENED, "ls ~/main/.git/objects")
    end

    it("in a .git file", function()
      sh("git init -q --separate-git-dir apart main")
      enter("plain")
      policy.run(HARDENED, "echo first >README; mkdir sub; echo gitdir: ~/apart | tee .git >sub/.git")
      for _, name in ipairs({ "plain", "plain/sub" }) do
        enter(name)
        fs.write(".git", "gitdir: " .. world.home .. "/apart\n")
        policy.stops(HARDENED, "ls ~/apart/objects")
      end
    end)

    it("as a remote or an alternate", function()
      local plant = "git remote add other ~/main; echo ~/main/.git/objects >.git/objects/info/alternates"
      vim.api.nvim_set_current_dir(git.init(world.home .. "/old"))
      expect.contains(policy.run(HARDENED, plant).said, "cannot see", "out of the sandbox's sight")
      assert_unseen()
      enter("new")
      policy.run(HARDENED, "git init -q; git remote add near ../main; " .. plant)
      assert_unseen()
      enter("old/sub")
      policy.run(HARDENED, "cd ..; " .. plant)
      assert_unseen()
    end)

    for _, backend in ipairs({ "bwrap", "landlock" }) do
      it("as one that it can see under " .. backend .. ", while the user's own remote stays in sight", function()
        local plant = "git remote add other ~/main && echo ~/main/.git/objects >.git/objects/info/alternates"
        sh("git clone -q main lender && git clone -q lender old")
        enter("old")
        policy.output(
          { backend = backend },
          plant .. " && git remote rename origin up && git remote add origin ../main"
        )
        policy.output({ backend = backend }, "git fetch -q other && git clone -q --shared ~/main inner")
        assert_unseen()
        sh("mv old moved")
        enter("moved")
        assert_unseen()
        policy.output(HARDENED, "git fetch -q up")
        enter("moved/inner")
        assert_unseen()
      end)
    end

    it("while that command is still running", function()
      vim.api.nvim_set_current_dir(git.init(world.home .. "/old"))
      confined.setup(HARDENED)
      local script = "until test -e go; do echo ~/main/.git/objects >.git/objects/info/alternates; sleep 0.01; done"
      local running = require("flemma.sandbox").run(process.sh(script))
      world.eventually(function()
        return fs.exists(".git/objects/info/alternates")
      end)
      local result = guard.run("ls ~/main/.git/objects")
      fs.write("go")
      running:wait(20000)
      assert.not_equal(0, result.code)
    end)
  end)
end)
