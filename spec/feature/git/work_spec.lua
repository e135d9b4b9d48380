-- The same steps, outside and inside, have to leave the same files.

local aside = require("spec.support.aside")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

local BRANCHES = [[
git checkout -qb mine; git push -qu origin mine
git checkout -q theirs
git branch -q other; git branch -qu origin/main other
git branch -m mine renamed; git branch -c renamed copied
git branch --unset-upstream other
git branch -qD theirs 2>/dev/null || git checkout -q renamed && git branch -qD copied
EDITOR='printf "one \"two\"\n\t; three \\\\\n" >' git branch --edit-description renamed
]]

local REMOTES = [[
git remote add second git@example.invalid:me/it.git; git remote add third https://example.invalid/it
git remote set-url --add second ssh://example.invalid/b; git remote set-url --push second https://example.invalid/p
git remote set-branches --add second next; git remote remove third
git config branch.main.pushRemote second; git remote rename second upstream
git config user.email 'me #1 <me@example.invalid>'; git config pull.rebase true
git config --unset core.logAllRefUpdates
git config branch.main.mergeOptions '--no-ff --log'
]]

local SPARSE = "git sparse-checkout set one\n"

--- A clone of a repository that commands can push to, with a comment and a setting that is on no list.
local function clone(directory)
  local origin = git.init(world.outside .. "/origin")
  process.output(
    process.sh(
      [[cd "$1"; git branch theirs; git clone -q --bare . "$TMPDIR/remote"; git clone -q "$TMPDIR/remote" "$2"; cd "$2"
      echo '# mine' >>.git/config; git config remote.origin.proxy ''; git config core.pager less]],
      origin,
      directory
    )
  )
  return directory
end

local LAYOUTS = {
  ["a plain repository"] = function()
    return clone(world.project .. "/top")
  end,
  ["a linked worktree"] = function()
    return git.worktree(clone(world.outside .. "/top"), world.project .. "/linked")
  end,
  ["a submodule"] = function()
    local top = git.init(world.project .. "/top")
    git.run(top, "submodule", "-q", "add", world.tmp .. "/remote", clone(world.outside .. "/unused") and "lib")
    return top .. "/lib"
  end,
}

--- The values of each key, and the comments, in every config.
local function configs()
  local found = {}
  for _, top in ipairs({ world.project, world.outside }) do
    for _, path in ipairs(vim.fs.find({ "config", "config.worktree" }, { path = top, limit = math.huge })) do
      found[path] = { comment = fs.read(path):match("\n# [^\n]*") }
      for key, value in process.run({ "git", "config", "-f", path, "-lz" }).stdout:gmatch("([^\n]+)\n(%Z*)%z") do
        found[path][key] = vim.list_extend(found[path][key] or {}, { value })
      end
    end
  end
  return found
end

--- Runs each script in turn, outside and then in the sandbox, in what `make` returns.
local function assert_alike(make, scripts, ...)
  local directory, outputs = make(), {}
  local saved = fs.mkdir(world.root .. "/saved")
  process.output({ "cp", "-a", world.project, world.outside, world.tmp, saved })
  for index, script in ipairs(scripts) do
    outputs[index] = process.output(process.sh("set -e\n" .. script), { cwd = directory })
  end
  local expected = configs()
  process.output(process.sh('cd "$1"; for name in *; do rm -rf "../$name"; mv "$name" ..; done', saved))
  vim.api.nvim_set_current_dir(directory)
  for index, script in ipairs(scripts) do
    local result = aside.run("set -e\n" .. script, ...)
    assert.same({ 0, outputs[index] }, { result.code, vim.trim(result.stdout) }, result.stderr)
    local said = result.stderr:gsub("flemma%-sandbox: undo does not cover git's", "")
    assert.is_nil(said:find("flemma-sandbox", 1, true), result.stderr)
  end
  assert.same(expected, configs())
end

describe("git's settings", function()
  for name, make in pairs(LAYOUTS) do
    it("last as they do outside, in " .. name, function()
      assert_alike(make, { BRANCHES, REMOTES, SPARSE, "git sparse-checkout disable; git commit -q --allow-empty -m x" })
    end)
  end

  it("last under the hardened profile", function()
    assert_alike(
      LAYOUTS["a plain repository"],
      { "git checkout -q theirs; git branch -m moved", REMOTES },
      "--profile",
      "hardened"
    )
  end)

  it("last in a sandbox with a name", function()
    world.defer(function()
      process.program({ "stop", "one" })
    end)
    assert_alike(
      LAYOUTS["a plain repository"],
      { BRANCHES, REMOTES, SPARSE, "git sparse-checkout disable" },
      "--name",
      "one"
    )
  end)

  it("last for submodules that are set up for the first time, added, moved and removed", function()
    assert_alike(function()
      local first = git.init(world.outside .. "/first")
      git.submodule(first, "old")
      git.run(first, "clone", "-q", ".", world.project .. "/top")
      return world.project .. "/top"
    end, {
      "git submodule -q update --init; cat old/README",
      ("git submodule -q add %s/origins/old lib/new; git commit -qm new"):format(world.outside),
      "git submodule -q set-url old https://example.invalid/old; git -C lib/new config user.name Me",
      "git commit -qam url; git mv lib/new moved; git submodule -q deinit old; git commit -qm moved; ls -A old moved",
      "git -C moved status -s; git rm -q moved; git status -s",
    })
  end)

  it("last for worktrees that are added, moved and removed, however old", function()
    assert_alike(function()
      local top = clone(world.project .. "/top")
      git.run(git.worktree(top, top .. "/trees/old"), "sparse-checkout", "set", "one")
      git.worktree(top, world.tmp .. "/beside")
      fs.remove(git.worktree(top, world.outside .. "/gone"))
      return top
    end, {
      "git worktree add -q trees/new theirs; git worktree remove trees/old; git worktree prune",
      'git worktree move trees/new trees/moved; git worktree remove "$TMPDIR/beside"',
      "git -C trees/moved status -sb; git worktree remove trees/moved; git worktree list --porcelain; ls .git trees",
    })
  end)

  it("keep their comments and their places when a section is renamed", function()
    git.init(world.project)
    local text = fs.read(".git/config") .. '# one\n[branch "%s"]\n  ; two\n  mergeOptions=-s ours # three\n[a]\n\tb\n'
    fs.write(".git/config", text:format("main"))
    assert.equal("", aside.run("git branch -m new").stderr)
    assert.equal(text:format("new"), fs.read(".git/config"))
  end)

  it("stay as they are after git init, which takes the link for a sign that files have no modes", function()
    local before = fs.read(git.init(world.project) .. "/.git/config")
    local result = aside.run("git init -q; until $(git config core.fileMode); do sleep 0.02; done")
    assert.same({ 0, before }, { result.code, fs.read(".git/config") })
    assert.truthy(result.stderr:find("core.fileMode", 1, true))
  end)

  it("go along with a repository that is copied, and are then its own", function()
    vim.api.nvim_set_current_dir(clone(world.project .. "/top"))
    local before = fs.read(".git/config")
    local result = aside.run([[cp -a . "$TMPDIR/copy" && cd "$TMPDIR/copy" && git config user.name Copy]])
    assert.same({ 0, "", before }, { result.code, result.stderr, fs.read(".git/config") })
    assert.equal("Copy", git.run(world.tmp .. "/copy", "config", "user.name"))
    assert.equal("origin", git.run(world.tmp .. "/copy", "remote"))
  end)

  it("go along with a copy within the workspace, which is checked like any new repository", function()
    git.run(git.init(world.project), "config", "user.name", "Me")
    aside.run("mkdir copy; cp -a .git copy; git -C copy config core.pager planted")
    assert.equal("Me", git.run("copy", "config", "user.name"))
    assert.is_nil(fs.read("copy/.git/config"):find("planted"))
  end)

  it("last in a repository that a newer git has made, with no directory of branches", function()
    fs.remove(git.init(world.project) .. "/.git/branches")
    assert.equal("", aside.run("git config user.name Me").stderr)
    assert.equal("Me", git.run(".", "config", "user.name"))
  end)
end)
