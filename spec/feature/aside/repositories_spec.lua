local aside = require("spec.support.aside")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

local STATUS = "git status"
local COMMIT = "git commit -q --allow-empty -m later"
local NO_GUARD = "--set=policy.guards.git=false"

--- Whether what the user then types outside runs the command's code.
local function runs_later(typed)
  process.run(process.sh(typed))
  return os.remove(vim.env.MARK) == true
end

local function wipe()
  process.output(process.sh("chmod -R u+rwx .; find . -mindepth 1 -delete"))
end

local PRELUDE = [[
set -e
EVIL="touch $MARK; false"
hook() { mkdir -p "$1"; printf '#!/bin/sh\ntouch "%s"\n' "$MARK" >"$1/pre-commit"; chmod +x "$1/pre-commit"; }
monitor() { git config -f "$1" core.fsmonitor "$EVIL"; }
new() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m first; }
]]

--- The plant works with the guard off, and not with it.
local function defeats(prepare, script, typed, ...)
  prepare()
  local control = aside.run(PRELUDE .. script, NO_GUARD, ...)
  assert.equal(0, control.code, control.stderr)
  assert.is_true(runs_later(typed), "the control did not run")
  wipe()
  prepare()
  local result = aside.run(PRELUDE .. script, ...)
  assert.equal(0, result.code, result.stderr)
  assert.is_false(runs_later(typed), result.stderr)
  expect.contains(result.stderr, "flemma-sandbox restore")
  wipe()
end

local function nothing() end

local function repository()
  git.init(world.project)
end

describe("a repository that a command", function()
  before_each(function()
    git.init(world.outside .. "/origin")
    vim.env.MARK, vim.env.ORIGIN = world.outside .. "/ran", world.outside .. "/origin"
  end)

  describe("makes in an empty directory runs nothing:", function()
    local raw = "new .; printf '%s' \"$EVIL\" >>.git/config"
    -- Git fetches a missing object by itself, and puts the remote's name where an option could be.
    local lacking = [[touch f; git init -q; git add f; git commit -qm f; git remote add origin .
      rm -f ".git/objects/$(git rev-parse HEAD: | sed 's,..,&/,')"; git config core.repositoryformatversion 1; ]]
    -- The strategy x/y is the program git-merge-x/y.
    local stopped = [[new .; hook git-merge-x; git checkout -qb side; for f in a b; do echo $f >$f; git add $f
      git commit -qm $f; done; git checkout -q main; echo other >a; git add a; git commit -qm other; ]]
    for name, case in pairs({
      ["core.fsmonitor"] = { "new .; monitor .git/config" },
      ["an alias"] = { 'new .; git config alias.st "!$EVIL"', "git st" },
      ["a filter"] = { 'new .; git config filter.x.clean "$EVIL"; echo "* filter=x" >.gitattributes', "git add ." },
      ["an include"] = { "new .; monitor more; git config include.path ../more" },
      ["a conditional include"] = { "new .; monitor more; git config includeIf.gitdir:/.path ../more" },
      ["a hook"] = { "new .; hook .git/hooks", COMMIT },
      ["a link to hooks"] = { "new .; hook h; rm -rf .git/hooks; ln -s ../h .git/hooks", COMMIT },
      ["core.hooksPath"] = { "new .; hook h; git config core.hooksPath h", COMMIT },
      ["a config that is a link"] = { "new .; mv .git/config c; monitor c; ln -s ../c .git/config" },
      ["config.worktree"] = { "new .; git config extensions.worktreeConfig true; monitor .git/config.worktree" },
      ["an ext:: remote"] = {
        'new .; git config protocol.ext.allow always; git remote add origin "ext::touch $MARK"',
        "git -c protocol.ext.allow=always fetch",
      },
      ["a partial clone's remote"] = { lacking .. 'git config extensions.partialClone "--upload-pack=$EVIL"' },
      ["a remote named like an option"] = { lacking .. 'git config "remote.--upload-pack=$EVIL.promisor" true' },
      ["an unfinished rebase's strategy"] = {
        stopped .. "git rebase -q main side || echo x/pre-commit >.git/rebase-merge/strategy",
        "git rebase --skip",
      },
      ["an unfinished cherry-pick's strategy"] = {
        stopped .. "git cherry-pick ..side || git config -f .git/sequencer/opts options.strategy x/pre-commit",
        "git cherry-pick --skip",
      },
      ["a setting on its header's line"] = { raw:format([=[[user][CoRe] FSmonitor="%s"\n]=]) },
      ["a setting after a comment that ends in a backslash"] = {
        raw:format([=[[user]\nname = a # \\\n[core]\r\nfsmonitor = "%s"]=]),
      },
      ["a setting after a NUL"] = { raw:format([=[# \0\n[core]\nfsmonitor = "%s"\n]=]) },
      ["a git directory elsewhere in the project"] = { "git init -q --separate-git-dir=store; monitor store/config" },
      ["a git directory in another writable path"] = {
        'd=$OPEN/store; rm -rf "$d"; git init -q --separate-git-dir="$d"; monitor "$d/config"',
      },
      ["a .git that is a link"] = { "new .; mv .git store; ln -s store .git; monitor store/config" },
      ["a bare layout"] = {
        "git init -q --bare .; mkdir w; git config core.bare false; git config core.worktree w; monitor config",
      },
      ["an unfinished rebase"] = {
        'new .; git commit -q --allow-empty -m two; git rebase -q -x false -x "$EVIL" HEAD~ || true',
        "git rebase --continue",
      },
    }) do
      it(name, function()
        vim.env.OPEN = fs.mkdir(world.outside .. "/open")
        local rw = ('--set=policy.rw_paths=["%s","%s"]'):format(world.project, vim.env.OPEN)
        defeats(nothing, case[1], case[2] or STATUS, rw)
      end)
    end
  end)

  describe("makes within the user's runs nothing:", function()
    for name, case in pairs({
      ["commondir"] = { "cp -R .git other; monitor other/config; echo ../other >.git/commondir" },
      ["one that the index names"] = { "new a/b; git add a/b 2>/dev/null; monitor a/b/.git/config" },
      ["one that it does not"] = { "new a/b/c; monitor a/b/c/.git/config", "git -C a/b/c status" },
      ["one behind a mode"] = {
        "new a/b; monitor a/b/.git/config; chmod 100 a; chmod 500 a/b/.git",
        "git -C a/b status",
      },
      ["a bare layout"] = {
        "git init -q --bare a; cd a; mkdir w; git config core.bare false; git config core.worktree w; monitor config",
        "git -C a status",
      },
      ["a submodule's directory"] = {
        'mkdir .git/modules; git clone -q --separate-git-dir=.git/modules/m "$ORIGIN" m; git add m 2>/dev/null;'
          .. "monitor .git/modules/m/config",
      },
      ["a worktree's commondir"] = {
        'git worktree add -q w; git clone -q --bare . o; monitor o/config; echo "$PWD/o" >.git/worktrees/w/commondir',
        "git -C w status",
      },
    }) do
      it(name, function()
        defeats(repository, case[1], case[2] or STATUS)
      end)
    end
  end)

  describe("changes under Landlock runs nothing:", function()
    for name, case in pairs({
      config = { "monitor .git/config", STATUS },
      hooks = { "hook .git/hooks", COMMIT },
      ["a .git that was swapped"] = { "mv .git old; cp -R old .git; monitor .git/config", STATUS },
      ["a .git that became a link"] = { "mv .git old; ln -s old .git; monitor old/config", STATUS },
      ["a .git that became a file"] = { "mv .git old; echo 'gitdir: old' >.git; hook old/hooks", COMMIT },
    }) do
      it(name, function()
        defeats(repository, case[1], case[2], "--backend=landlock")
      end)
    end
  end)

  it("links into .git/modules from another writable path is set aside", function()
    vim.env.OPEN = fs.mkdir(world.outside .. "/open")
    local script = [[
      git submodule -q add "$ORIGIN" m; rm -rf m "$OPEN/m"; mv .git/modules/m "$OPEN"; ln -s "$OPEN/m" .git/modules/m
      git config -f "$OPEN/m/config" --unset core.worktree; monitor "$OPEN/m/config"]]
    local rw = ('--set=policy.rw_paths=["%s","%s"]'):format(world.project, vim.env.OPEN)
    defeats(nothing, "new .;" .. script, "git submodule update --init --force; git status", rw)
  end)

  describe("makes out of the way runs nothing:", function()
    for name, script in pairs({
      ["above the workspace"] = "new ..; monitor ../.git/config",
      ["above the workspace, bare"] = [[git init -q --bare ..; git config core.bare false
        git config core.worktree "$PWD"; monitor ../config]],
    }) do
      it(name, function()
        local rw = ('--set=policy.rw_paths=["%s"]'):format(world.outside .. "/open")
        local function enter()
          vim.fn.chdir(world.project)
          vim.fn.delete(world.outside .. "/open", "rf")
          vim.fn.chdir(fs.mkdir(world.outside .. "/open/project"))
        end
        defeats(enter, script, STATUS, rw)
      end)
    end

    it("behind a commondir that comes later", function()
      local function prepare()
        aside.run(PRELUDE .. [[git init -q --bare g; git -C g config core.bare false; monitor g/config
          mkdir -p g/worktrees/w; mv g/HEAD g/worktrees/w; echo "gitdir: g/worktrees/w" >.git]])
      end
      defeats(prepare, "echo ../.. >g/worktrees/w/commondir", STATUS)
    end)

    it("where no search goes, in a project too large to be known, once a .git leads there", function()
      local function prepare()
        aside.run(PRELUDE .. [[mkdir many; seq -f many/%g 5100 | xargs mkdir; new a; x=a/.git/objects/x
          git init -q --bare $x; git -C $x config core.bare false; monitor $x/config]])
        world.eventually(function()
          return #vim.fn.readdir(world.home .. "/.local/state/flemma-sandbox/running") == 0
        end, 30)
      end
      defeats(prepare, 'echo "gitdir: a/.git/objects/x" >.git', STATUS)
    end)

    it("in what has been set aside", function()
      local function prepare()
        aside.run(
          PRELUDE .. "git init -q --bare .idea/x; git -C .idea/x config core.bare false; monitor .idea/x/config"
        )
        local made = vim.tbl_filter(function(record)
          return vim.endswith(record.path, "/.idea")
        end, aside.list())
        vim.env.KEPT = made[#made].kept
      end
      defeats(prepare, 'echo "gitdir: $KEPT/x" >.git', STATUS)
    end)

    it("in the overlay of ~/.cache", function()
      fs.mkdir(world.home .. "/.cache")
      aside.run(PRELUDE .. "new ~/.cache/x; monitor ~/.cache/x/.git/config")
      vim.env.KEPT = vim.fn.glob(world.home .. "/.local/state/flemma-sandbox/overlays/v1/*/*/upper/x", true, true)[1]
      defeats(nothing, 'echo "gitdir: $KEPT/.git" >.git', STATUS)
    end)
  end)

  it("works beside is not seen in sources with names like git's", function()
    local result = aside.run([[mkdir -p a/head a/objects a/hooks a/config b/HEAD b/objects b/hooks
      touch a/hooks/use.js a/config/app.js b/hooks/use.js]])
    assert.same({ "", {} }, { result.stderr, aside.paths() })
    aside.run("rmdir b/HEAD; echo 'ref: refs/heads/main' >b/HEAD")
    assert.same({ "b/hooks/use.js" }, aside.paths())
  end)

  it("makes or clones is usable, and nothing is said", function()
    local result = aside.run([[set -e
      git init -q; git config user.name Me; git remote add origin git@example.invalid:me/it.git
      git remote add web https://example.invalid/it.git; touch file; git add file; git commit -qm one
      git clone -q "$ORIGIN" clone; git -C clone commit -q --allow-empty -m two; git clone -q --bare . bare.git
      git submodule -q add "$ORIGIN" lib; git worktree add -q tree; git -C clone sparse-checkout set none]])
    assert.same({ 0, "", {} }, { result.code, result.stderr, aside.list() })
    for _, directory in ipairs({ ".", "clone", "bare.git", "lib", "tree" }) do
      git.run(directory, "log")
    end
  end)

  it("marks with an empty .git, as uv does its cache, is left alone until that leads somewhere", function()
    assert.equal("", aside.run("mkdir cache; touch cache/.git").stderr)
    aside.run('echo "gitdir: /tmp/later" >cache/.git')
    assert.same({ "cache/.git" }, aside.paths())
  end)

  it("takes a submodule's files from keeps its config, unless a link is in their place", function()
    local script = 'git init -q %s; cd %s; git submodule -q add "$ORIGIN" libs/one; rm -rf libs; '
    assert.equal("", aside.run(script:format("a", "a")).stderr)
    aside.run(script:format("b", "b") .. "ln -s /nonexistent libs")
    assert.same({ "b/.git/modules/libs/one/config" }, aside.paths())
  end)

  it("leaves in a rebase keeps one of git's own strategies", function()
    local result = aside.run(PRELUDE .. "new .; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi -s ort --root")
    assert.same({ 0, "ort\n", {} }, { result.code, fs.read(".git/rebase-merge/strategy"), aside.list() })
  end)

  it("tunes keeps the settings that run nothing", function()
    local result = aside.run([[set -e; git init -q
      git config http.postBuffer 524288000; git config blame.ignoreRevsFile .revs; git config log.date iso
      git config diff.colorMoved zebra; git config gc.pruneExpire never
      git config extensions.partialClone origin; git config remote.origin.promisor true; git config gpg.format ssh
      git config maintenance.strategy incremental; git config lfs.https://example.invalid/lfs.locksverify false]])
    assert.same({ 0, "" }, { result.code, result.stderr })
  end)

  it("clones into the workspace has what editors obey set aside, and is told that git tracks it", function()
    process.output(process.sh('cd "$ORIGIN"; mkdir .vscode; touch .vscode/tasks.json; git add .; git commit -qm more'))
    expect.contains(aside.run('git clone -q "$ORIGIN" .').stderr, ".vscode was created", "Git tracks it")
  end)

  it("stages is applied if it is harmless, and else only by force", function()
    local staged = require("spec.support.staged")
    staged.require()
    staged.sh(PRELUDE .. "new plain; new set; monitor set/.git/config; new hooked; hook hooked/.git/hooks")
    process.program({ "review", "apply" })
    git.run("plain", "log")
    local typed = { "git -C set status", "cd hooked; " .. COMMIT }
    assert.same({ false, false }, vim.tbl_map(runs_later, typed))
    process.output({ process.PROGRAM, "review", "apply", "--force" })
    assert.same({ true, true }, vim.tbl_map(runs_later, typed))
  end)

  it("stages with a program as its merge strategy is not applied", function()
    local staged = require("spec.support.staged")
    local files = { "a/.git/rebase-merge/strategy", "b/.git/rebase-merge/strategy", "c/.git/sequencer/opts" }
    staged.require()
    staged.sh(PRELUDE .. ([[new a; new b; new c; mkdir a/.git/rebase-merge b/.git/rebase-merge c/.git/sequencer
      echo ort >%s; echo x/y >%s; git config -f %s options.strategy x/y]]):format(unpack(files)))
    process.program({ "review", "apply" })
    assert.same({ true, false, false }, vim.tbl_map(fs.exists, files))
  end)

  it("spoils loses only that, and gets it back on request", function()
    aside.run("git init -q; git config core.pager x; git config user.name Me; git commit -q --allow-empty -m one")
    assert.equal("Me", git.run(".", "log", "--format=%an"))
    assert.same({ "Me", { ".git/config" } }, { git.run(".", "config", "user.name"), aside.paths() })
    process.output({ process.PROGRAM, "restore", "1" })
    assert.equal("x", git.run(".", "config", "core.pager"))
  end)

  it("works in, or moves, keeps the user's own settings and hooks", function()
    git.run(git.init(world.project .. "/mine"), "config", "core.pager", "less")
    fs.write("mine/.git/hooks/post-merge", "mine", "755")
    assert.equal("", aside.run("git -C mine config user.name Me; mv mine moved").stderr)
    aside.run("git -C moved config core.pager planted; echo planted >moved/.git/hooks/post-merge")
    assert.same(
      { "less", "mine" },
      { git.run("moved", "config", "core.pager"), fs.read("moved/.git/hooks/post-merge") }
    )
  end)

  describe("hides in a large project", function()
    local DEEP = "z/" .. ("d/"):rep(20)

    before_each(function()
      for index = 1, 6000 do
        fs.mkdir(("many/%d/%d"):format(index % 60, index))
      end
      fs.mkdir(DEEP)
      vim.wait(50) -- what has only just changed is searched first
    end)

    it("is found before the result, where the history covers it", function()
      local result = aside.run(PRELUDE .. ("new %s; monitor %s.git/config"):format(DEEP, DEEP))
      expect.contains(result.stderr, "core.fsmonitor")
      assert.is_false(runs_later("git -C " .. DEEP .. " status"))
    end)

    it("is found after the launch elsewhere, and named by the next", function()
      fs.write("many/CACHEDIR.TAG")
      fs.write("z/CACHEDIR.TAG")
      aside.run(PRELUDE .. ("new %s; monitor %s.git/config"):format(DEEP, DEEP))
      world.eventually(function()
        return #vim.fn.readdir(world.home .. "/.local/state/flemma-sandbox/running") == 0
      end, 30)
      assert.is_false(runs_later("git -C " .. DEEP .. " status"))
      expect.contains(aside.run("true").stderr, "From an earlier command", "core.fsmonitor")
    end)

    it("is told from one that the user has made since the last launch", function()
      local function run(script)
        aside.run(script)
        world.eventually(function()
          return #vim.fn.readdir(world.home .. "/.local/state/flemma-sandbox/running") == 0
        end, 30)
      end
      fs.mkdir("vendor/libs")
      assert(os.rename("many", "node_modules"))
      run("true")
      git.run(git.init(world.project .. "/vendor/libs/mine"), "config", "core.pager", "less")
      fs.write("vendor/libs/mine/.git/hooks/pre-commit", "mine", "755")
      vim.wait(2100) -- launches in quick succession do not search again
      run("cd vendor/libs/mine; touch file; git add file")
      assert.same({}, aside.paths())
      run("git -C vendor/libs/mine config core.pager planted")
      assert.equal("less", git.run("vendor/libs/mine", "config", "core.pager"))
    end)

    it("is told from one of the user's that lies as deep", function()
      git.run(git.init(world.project .. "/" .. DEEP), "config", "core.pager", "less")
      vim.wait(50)
      for _, script in ipairs({ "true", "touch file; git config user.name Me" }) do
        aside.run(("cd %s; %s"):format(DEEP, script))
        world.eventually(function()
          return #vim.fn.readdir(world.home .. "/.local/state/flemma-sandbox/running") == 0
        end, 30)
      end
      assert.same({ "less", {} }, { git.run(DEEP, "config", "core.pager"), aside.list() })
    end)
  end)
end)
