local agent = require("spec.support.agent")
local aside = require("spec.support.aside")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local HARDENED = { "--profile", "hardened", "--set", "policy.net.mode=isolated" }

local function options(...)
  local given = { ... }
  return function(script)
    return aside.run(script, unpack(given))
  end
end

local WAYS = {
  default = options(),
  hardened = options(unpack(HARDENED)),
  ["an agent"] = function(script)
    return agent.run("claude", script, nil, { ANTHROPIC_API_KEY = "none" })
  end,
}

local function project(path)
  local directory = git.init(world.home .. (path or "/src/app"))
  vim.api.nvim_set_current_dir(directory)
  return directory
end

local function succeeds(result)
  assert(result.code == 0, result.stderr)
  return result
end

describe("a new worktree", function()
  for name, run in pairs(WAYS) do
    it("is refused beside the project under " .. name .. ", with a command that lasts", function()
      local app = project()
      local refused = run("git worktree add -b topic ../feat")
      local cure = assert(refused.stderr:match(": (git worktree add [^\n]*)"), refused.stderr)
      assert.same({ true, false }, { refused.code ~= 0, fs.exists(world.home .. "/src/feat") })
      succeeds(run(cure .. " && echo one >.worktrees/feat/new"))
      succeeds(run("cd .worktrees/feat && git add new && git commit -qm new && echo two >new"))
      assert.equal("## topic\n M new", git.run(app .. "/.worktrees/feat", "status", "-sb"))
      assert.equal("", git.run(app, "status", "--porcelain"))
      succeeds(run("rm .worktrees/feat/new"))
      succeeds(process.program({ "undo" }))
      assert.equal("two\n", fs.read(".worktrees/feat/new"))
      succeeds(run("git worktree remove --force .worktrees/feat"))
    end)
  end

  it("is refused to an agent in its throwaway home, before a branch is made", function()
    local app = project("/app")
    expect.contains(WAYS["an agent"]("git worktree add ../feat").stderr, "git worktree add .worktrees/feat")
    assert.equal("* main", git.run(app, "branch"))
  end)

  it("is otherwise set aside from there, and is not pruned before it is restored", function()
    local app, feat = project("/app"), world.home .. "/feat"
    local result = WAYS.hardened("git worktree add -q ../feat && echo x >../feat/new && git -C ../feat add new")
    expect.contains(result.stderr, "set aside: ~/feat.", ".worktrees")
    git.run(app, "worktree", "prune")
    succeeds(process.program({ "restore", feat }))
    assert.equal("A  new", git.run(feat, "status", "--porcelain"))
    git.run(app, "worktree", "remove", "--force", feat)
  end)

  it("in a private /tmp is said not to last", function()
    project()
    expect.contains(WAYS.hardened("git worktree add -q /tmp/feat").stderr, "/tmp/feat is in the sandbox's own /tmp")
  end)

  it("has the files that editors obey guarded, and keeps those that the workspace has too", function()
    local app = project()
    fs.write(".vscode/tasks.json", "{}")
    fs.link(".vscode", ".claude")
    git.run(app, "add", ".")
    git.run(app, "commit", "-qm", "tasks")
    assert.equal("", WAYS.default("git worktree add -q .worktrees/a").stderr)
    local plant = [[git worktree add -q .worktrees/%s &&
      for w in a %s; do (cd .worktrees/$w && echo x | tee .envrc .vscode/tasks.json); done]]
    expect.contains(WAYS.default(plant:format("b", "b")).stderr, "b/.envrc was created", "Git tracks it")
    for _, name in ipairs({ "a", "b" }) do
      assert.equal("", git.run(app .. "/.worktrees/" .. name, "status", "--porcelain"))
    end
    aside.run(plant:format("c", "c"), "--set", "policy.guards.editor=false")
    assert.is_true(fs.exists(".worktrees/c/.envrc"))
  end)

  for name, words in pairs({ default = {}, hardened = HARDENED }) do
    it("can be a sibling that allow makes, under " .. name, function()
      project()
      local feat = world.home .. "/src/feat"
      lasting.detach("box", lasting.lingering(), words)
      expect.contains(lasting.run("box", "git worktree add ../feat", words).stderr, "allow --name box " .. feat .. " ")
      expect.contains(succeeds(process.program({ "allow", "--always", "../feat" })).stdout, "an empty directory now")
      succeeds(lasting.run("box", "git worktree add ../feat && echo x >../feat/.envrc", words))
      process.program({ "stop", "box" })
      succeeds(aside.run("cd ../feat && echo x | tee new .envrc && git add new", unpack(words)))
      assert.equal("A  new", git.run(feat, "status", "--porcelain"))
    end)
  end
end)

describe("the user's other worktrees", function()
  --- One with a staged file, on a commit that only its HEAD holds.
  local function busy_worktree(app, directory)
    git.run(app, "worktree", "add", "-q", "--detach", directory)
    git.run(directory, "commit", "-q", "--allow-empty", "-m", "only here")
    git.run(directory, "add", fs.write(directory .. "/staged", directory))
    return function()
      assert.equal("A  staged", git.run(directory, "status", "--porcelain"))
      assert.equal("only here", git.run(directory, "log", "-1", "--format=%s"))
      git.run(directory, "fsck")
    end
  end

  local CLEAN_UP = "git worktree prune && git -c gc.worktreePruneExpire=now gc -q --prune=now && git gc -q --prune=now"
  local ways = vim.tbl_extend("error", WAYS, {
    hidden_paths = options("--set", 'policy.hidden_paths=["~/src/other","~/top"]'),
  })
  for name, run in pairs(ways) do
    it("survive git's cleaning up under " .. name, function()
      local app = project()
      local checks = { busy_worktree(app, world.home .. "/src/other"), busy_worktree(app, world.home .. "/top") }
      git.worktree(app, world.outside .. "/feat")
      fs.remove(git.worktree(app, world.outside .. "/gone"))
      assert.equal("", succeeds(run(CLEAN_UP)).stderr)
      run("git worktree repair; git branch -D feat; git -C ../other add -A; git worktree remove -f -f ../other")
      run("git worktree remove -f ~/top; git worktree move " .. world.outside .. "/feat moved")
      for _, check in ipairs(checks) do
        check()
      end
      assert.equal("## feat", git.run(world.outside .. "/feat", "status", "-sb"))
      assert.is_false(fs.exists(".git/worktrees/gone"))
    end)
  end

  it("are put back if one that the user makes during a run is pruned", function()
    local app = project()
    local running = aside.start("", "git worktree prune", unpack(HARDENED))
    local check = busy_worktree(app, world.home .. "/src/other")
    local index = vim.uv.fs_realpath(".git/worktrees/other/index")
    world.eventually(function()
      return vim.iter(vim.fn.glob("/proc/" .. running.pid .. "/fd/*", false, true)):any(function(link)
        return vim.uv.fs_readlink(link) == index
      end)
    end)
    expect.contains(running.finish().stderr, "The record has been put back.")
    check()
  end)

  it("can be removed by the user during a run", function()
    local app = project()
    local other = git.worktree(app, world.home .. "/src/other")
    local running = aside.start("", "", unpack(HARDENED))
    git.run(app, "worktree", "remove", other)
    running.finish()
    assert.is_false(fs.exists(".git/worktrees/other"))
  end)
end)

describe("a virtualenv", function()
  it("is not replaced by uv while its interpreter is out of sight", function()
    requires("uv")
    project()
    local python = fs.mkdir(world.home .. "/secret") .. "/python"
    fs.link(requires("python3"), python)
    process.output({ python, "-m", "venv", "--without-pip", ".venv" })
    fs.write("pyproject.toml", '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n')
    fs.write(".venv/installed")
    local hiding = { "--set", 'policy.hidden_paths=["~/secret"]' }
    expect.contains(aside.run("uv venv --clear --offline", unpack(hiding)).stderr, "its interpreter " .. python)
    assert.is_true(fs.exists(".venv/installed"))
    succeeds(aside.run("uv venv --clear --offline"))
    assert.is_false(fs.exists(".venv/installed"))
  end)
end)
