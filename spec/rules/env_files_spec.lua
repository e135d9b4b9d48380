local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local grants = require("spec.support.grants")
local lasting = require("spec.support.lasting")
local mended = require("spec.support.mended")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local SECRET = "API_KEY=s3cret\n"
local UNGUARDED = "--set=policy.guards.secrets=false"

local function run(script, ...)
  return process.program(vim.list_extend({ "run", ... }, { "--", "sh", "-c", script }))
end

local function output(script, ...)
  local result = run(script, ...)
  assert.equal(0, result.code, script .. "\n" .. result.stderr)
  return vim.trim(result.stdout)
end

--- Those of the files that a command can read.
local function readable(names, ...)
  local script = 'for name; do if cat "$name" >/dev/null 2>&1; then printf "%s\\0" "$name"; fi; done'
  local result = process.program(vim.iter({ "run", { ... }, "--", process.sh(script), names }):flatten():totable())
  assert.equal(0, result.code, result.stderr)
  return vim.split(result.stdout, "\0", { trimempty = true })
end

local function write(names)
  for _, name in ipairs(names) do
    fs.write(name, SECRET)
  end
  return names
end

local function make_search_due()
  local record = vim.fn.glob(world.state .. "/flemma-sandbox/env-files/project-*")
  fs.write(record, (fs.read(record):gsub("%zS %d+", "\0S 1")))
end

describe("the secrets guard, in a project,", function()
  it("hides env files at any depth, with or without a repository, and leaves the examples", function()
    local hidden = write({ ".env", ".env.local", ".env.production", "prod.env", ".env~", "a/b c/d\ne/.env" })
    vim.list_extend(hidden, write({ ".prod.env.swp", "prod.env.bak" }))
    local open = write({
      ".env.example",
      ".env.local.sample",
      ".env.template",
      ".env.dist",
      "example.env",
      ".environment",
      "app.env.ts",
      "py/.env/bin/python",
      "node_modules/x/.env",
    })
    local all = vim.list_extend(vim.list_slice(hidden), open)
    assert.same(all, readable(all, UNGUARDED))
    assert.same(open, readable(all))
    assert.equal("", output("grep -rl s3cret . | grep -x -e ./.env -e ./prod.env; true"))
  end)

  it("leaves what git tracks, in a nested repository too, until git stops tracking it", function()
    git.init(world.project)
    git.init(fs.mkdir("inner"))
    local all = write({ ".env", ".env.test", "inner/.env", "inner/.env.test" })
    git.run(".", "add", ".env.test")
    git.run("inner", "add", ".env.test")
    fs.write(".env.test", "changed")
    assert.same({ ".env.test", "inner/.env.test" }, readable(all))
    git.run(".", "rm", "-qf", "--cached", ".env.test")
    assert.same({ "inner/.env.test" }, readable(all))
  end)

  it("hides those of the whole worktree from a subdirectory", function()
    git.init(world.project)
    write({ ".env" })
    local from = "--project-dir=" .. fs.mkdir(world.project .. "/web")
    assert.same({}, readable({ world.project .. "/.env" }, from))
    assert.equal(1, #readable({ world.project .. "/.env" }, from, UNGUARDED))
  end)

  it("is not lifted by a repository that a command puts in front of the real one", function()
    git.init(world.project)
    local all = write({ world.project .. "/.env", world.project .. "/web/.env" })
    local from = "--project-dir=" .. world.project .. "/web"
    output(
      [[git init -q && git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.env"]],
      from
    )
    assert.same({}, readable(all, from))
  end)

  it("hides those of the main worktree from a linked one", function()
    local main = git.init(world.outside .. "/main")
    local all = write({ main .. "/.env", main .. "/web/.env" })
    local from = "--project-dir=" .. git.worktree(main, world.outside .. "/linked")
    assert.same(all, readable(all, from, UNGUARDED))
    assert.same({}, readable(all, from))
    assert.same({}, readable(all, from, "--profile=workspace-write"))
  end)

  for _, format in ipairs({ "sha1", "sha256" }) do
    it("opens one that the user goes on to commit, with " .. format, function()
      git.run(".", "init", "-qb", "main", "--object-format=" .. format)
      git.init(world.project)
      fs.write(".env.test", SECRET:rep(9))
      assert.same({}, readable({ ".env.test" }))
      git.run(".", "checkout", "-qb", "tests")
      git.run(".", "add", ".env.test")
      git.run(".", "commit", "-qm", "fixture")
      output("git checkout -q main && ! [ -e .env.test ] && git checkout -q tests && git rm -q --cached .env.test")
      git.run(".", "reset", "-q")
      fs.write(".env.test", SECRET:rep(9))
      output("echo A=1 >>.env.test")
    end)
  end

  it("stays on one whose contents a command could guess, since the user has yet to fill it in", function()
    git.init(world.project)
    fs.write(".env", fs.read(fs.write(".env.example", "API_KEY=\n")))
    output([[git update-index --add --cacheinfo "100644,$(git hash-object -w .env.example),.env"]])
    output("true")
    assert.same({}, readable(write({ ".env" })))
  end)

  it("does not take a credential for an env file because a link leads there", function()
    local key = fs.write(world.home .. "/.aws/credentials", SECRET)
    fs.link(key, "z.env")
    assert.is_nil(sandbox.explain(key).text:match("env file"))
    assert.same({}, readable({ "z.env", key }))
  end)

  it("keeps looking in a package after a command has marked its parent as a cache", function()
    for index = 1, 70 do
      fs.mkdir("wide/" .. index)
    end
    fs.write("apps/web/package.json")
    output("touch apps/CACHEDIR.TAG")
    make_search_due()
    assert.same({}, readable(write({ "apps/web/.env" })))
  end)

  it("leaves the user's edit during a command out of that command's undo", function()
    write({ ".env" })
    local shell = mended.shell()
    assert.is_true(shell.try("touch made"))
    fs.write(".env", "API_KEY=newer\n")
    shell.finish()
    process.output({ process.PROGRAM, "undo" })
    assert.same({ false, "API_KEY=newer\n" }, { fs.exists("made"), fs.read(".env") })
  end)

  it("keeps a Plan while other files come and go, but not past a new env file", function()
    write({ ".env", "web/package.json" })
    local states = require("flemma.sandbox.settings.state")
    local function request()
      return states.with(nil, nil, function(state)
        return state.request
      end)
    end
    world.eventually(function()
      return request() == request()
    end)
    local kept = request()
    write({ "new", "web/new" })
    assert.equal(kept, request())
    fs.link("web/.env", "alias")
    assert.is_true(sandbox.is_path_writable("alias"))
    write({ "web/.env" })
    assert.is_false(sandbox.is_path_writable("alias"))
    write({ "web/.env.local" })
    assert.is_false(sandbox.is_path_writable("web/.env.local"))
  end)

  it("hides where a link leads, even once a command has removed the link", function()
    local target = fs.write(world.outside .. "/settings", SECRET)
    fs.link(target, ".env")
    fs.link(fs.write(world.project .. "/.env.example"), ".env.test")
    assert.same({ ".env.test" }, readable({ ".env", target, ".env.test" }))
    output("rm .env; echo text >README; ln -s README .env.local")
    assert.same({ "README" }, readable({ target, "README" }))
  end)

  it("is not lifted by what a command does to the index, the ignore rules or the directories", function()
    git.init(world.project)
    write({ "app/.env" })
    output([[
      ! mv app other && ! mv app/.env app/plain && ! ln app/.env linked || exit
      echo '!.env' >.gitignore; touch app/CACHEDIR.TAG
      mkdir -p "$TMPDIR/twin/app" && echo x >"$TMPDIR/twin/app/.env"
      git --work-tree="$TMPDIR/twin" add -f app/.env && git ls-files | grep app/.env && chmod 311 app]])
    assert.same({}, readable({ "app/.env" }))
    output("chmod 0 app")
    assert.equal("", output("chmod 755 app; cat app/.env; true"))
    fs.chmod("app", "755")
    assert.same({}, readable({ "app/.env" }))
  end)

  it("lets git work beside one, ignored or not, and never lose or take it", function()
    git.init(world.project)
    write({ ".env" })
    local work =
      "echo 1 >>new && git stash -qu && git stash pop -q && git add -A && git commit -qm new && git clean -fd"
    output(work)
    fs.write(".gitignore", ".env\n")
    output(work)
    run("git clean -fdx; git stash -qa; git add -f .env")
    assert.same({ SECRET, "" }, { fs.read(".env"), git.run(".", "log", "--all", "--format=%s", "-Ss3cret") })
  end)

  it("keeps the copies in the history, a stage and Neovim's state out of reach", function()
    staged.require()
    write({ ".env" })
    fs.write(world.state .. "/nvim/undo/%project%.env", SECRET)
    output("touch file", UNGUARDED)
    staged.sh("echo more >>.env", { UNGUARDED })
    local search = ("grep -rl 's3cre[t]' '%s' 2>/dev/null || true"):format(world.state)
    expect.contains(process.output(process.sh(search)), "/history/", "/stages/", "/undo/")
    assert.equal("", output(search))
    assert.equal("", staged.sh(search))
  end)

  it("fails a write, and says what the file is and how to open it", function()
    write({ ".env", ".env.example" })
    local result = run("cp .env.example .env")
    assert.not_equal(0, result.code)
    expect.contains(result.stderr, "an env file", "flemma-sandbox allow --always " .. world.project .. "/.env")
    write({ "app/.env" })
    expect.contains(run("mv app web").stderr, "allow --always " .. world.project .. "/app/.env")
  end)

  it("says so when a program passes over the file and then misses a variable", function()
    fs.write(".env", "\239\187\191export DATABASE_URL=postgres://me:s3cret@db\r\nNODE_ENV=test\r\n")
    local script = 'if [ -f .env ]; then . ./.env; fi; : "${DATABASE_URL:?}"'
    expect.contains(run(script).stderr, "The sandbox hides " .. world.project .. "/.env")
    expect.contains(run('cp -r . "$TMPDIR/copy"').stderr, "The sandbox hides " .. world.project .. "/.env")
    assert.is_nil(run("echo NODE_ENV process.env failed >&2; cat .env.example").stderr:match("sandbox"))
  end)

  it("warns under Landlock, which cannot hide it, and undo brings it back", function()
    write({ ".env" })
    local result = run("rm .env", "--backend=landlock")
    assert.equal(0, result.code, result.stderr)
    expect.contains(result.stderr, "cannot keep exactly to", "policy.guards.secrets", "/.env was removed")
    process.output({ process.PROGRAM, "undo" })
    local status = process.output({ process.PROGRAM, "status", "--backend=landlock" }):gsub("%s+", " ")
    expect.contains(status, "Landlock cannot close " .. world.project .. "/.env", "such as this project's .env")
    assert.equal(SECRET, fs.read(".env"))
    grants.granted("--always", ".env")
    assert.equal(vim.trim(SECRET), output("cat .env", "--backend=landlock"))
  end)

  it("finds a new one at the next call, in a tree that is too large to list each time", function()
    for index = 1, 100 do
      fs.mkdir(("wide/%d/deep"):format(index))
    end
    fs.write("wide/99/deep/package.json")
    local function is_hidden(path)
      return sandbox.explain(world.project .. "/" .. path).access == "hidden"
    end
    vim.wait(60)
    assert.is_false(is_hidden(".env"))
    fs.write(world.outside .. "/moved/a/b/.env")
    assert(os.rename(world.outside .. "/moved", "wide/moved"))
    for _, name in ipairs({ "wide/moved/a/b/.env", unpack(write({ ".env", "wide/99/deep/.env", "new/a/.env" })) }) do
      assert.is_true(is_hidden(name), name)
    end
    -- Nothing marks this directory, so it waits for the next whole search, or for a save in Neovim.
    write({ "wide/98/deep/.env", "wide/97/deep/.env" })
    assert.is_false(is_hidden("wide/98/deep/.env"))
    require("flemma.sandbox.core.saves")(0, world.project .. "/wide/98/deep/.env")
    assert.same({ true, false }, { is_hidden("wide/98/deep/.env"), is_hidden("wide/97/deep/.env") })
    make_search_due()
    assert.is_true(is_hidden("wide/97/deep/.env"))
  end)

  it("searches again when its record is damaged", function()
    write({ "app/.env" })
    output("true")
    local record = vim.fn.glob(world.state .. "/flemma-sandbox/env-files/project-*")
    for _, text in ipairs({ "", "flemma-sandbox env-files 1\0\0D\0F 1 x\0N 0 0 0 ", "flemma-sandbox env-files 2\0" }) do
      fs.write(record, text)
      assert.same({}, readable({ "app/.env" }))
    end
  end)
end)

describe("an env file that a command makes", function()
  it("is the next command's too, until the user changes it", function()
    fs.write("app/.env.example", "API_KEY=\n")
    for _, script in ipairs({
      "cp app/.env.example app/.env",
      "sed -i s/=/=generated/ app/.env",
      "mv app web",
      "grep generated web/.env",
    }) do
      assert.equal(0, lasting.run("work", script).code, script)
    end
    fs.write("web/.env", SECRET)
    assert.not_equal(0, lasting.run("work", "cat web/.env").code)
  end)

  it("stays with a command that goes on, but is hidden once the user saves it", function()
    write({ ".env.local" })
    local shell = mended.shell()
    vim.wait(200)
    assert.is_true(shell.try("{ sleep 0.2; echo PORT=1; } >.env; sleep 0.2; echo A=2 >>.env; cat .env"))
    vim.wait(1100)
    assert.is_true(shell.try("cat .env"))
    assert.is_true(shell.try("{ while :; do echo >/dev/null; sleep 0.01; done & }"))
    fs.write(".env", SECRET)
    require("flemma.sandbox.core.saves")(0, world.project .. "/.env")
    shell.await_mask(".env")
    mended.save(".env", SECRET)
    shell.await_mask(".env")
    shell.finish()
    assert.same({}, readable({ ".env" }))
  end)

  it("is hidden after an agent's run if it looks secret, since the user may have made it", function()
    fs.write(".env.example", "API_KEY=yours\n")
    local try, handle = grants.agent()
    assert.is_true(try("cp .env.example .env; echo PORT=1 >>.env; echo API_KEY=s3cret >.env.local; cat .env*"))
    handle.stdin:close()
    handle.wait()
    assert.same({ ".env" }, readable({ ".env", ".env.local" }))
  end)
end)

describe("an env file that the user makes while a command runs", function()
  it("is hidden after a busy one, if it has a token that no command could have made up", function()
    local shell = mended.shell()
    assert.is_true(shell.try("{ while :; do echo >/dev/null; sleep 0.01; done & }; echo APP_SECRET=made-up >.env.test"))
    fs.write("deep/.env", "GH=ghp_" .. ("aB3x"):rep(9) .. "\n")
    vim.wait(2100)
    shell.finish()
    assert.same({ ".env.test" }, readable({ "deep/.env", ".env.test" }))
  end)

  it("is hidden at once, and can be granted at once", function()
    fs.write("web/package.json")
    local try = grants.named("work")
    vim.wait(200)
    write({ "web/.env" })
    vim.wait(200)
    assert.is_false(try("cat web/.env"))
    grants.granted("--always", "web/.env")
    assert.is_true(try("cat web/.env"))
  end)
end)

describe("allow --always .env", function()
  it("makes it an ordinary file for the project, until it is taken back", function()
    write({ ".env", ".env.local" })
    expect.contains(grants.granted("--always", ".env"), ".env is writable for the project")
    output("sed -i s/s3cret/changed/ .env")
    assert.same({ ".env" }, readable({ ".env", ".env.local" }))
    assert.same({ ".env" }, readable({ ".env" }, "--profile=read-only"))
    assert.same({}, readable({ ".env" }, '--set=policy.hidden_paths=[".env"]'))
    grants.granted("--revoke", ".env")
    assert.same({}, readable({ ".env" }))
  end)

  it("has an exception in hidden_paths for its like in every project", function()
    assert.same({ ".env" }, readable(write({ ".env", ".env.local" }), '--set=policy.hidden_paths=["!.env"]'))
  end)

  it("gives only reading with --read", function()
    write({ ".env" })
    grants.granted("--always", "--read", ".env")
    output("cat .env && ! (echo >>.env)")
  end)

  it("is refused under an admin floor that sets the guard #root", function()
    write({ ".env" })
    floor.set({ policy = { guards = { secrets = true } } })
    assert.equal(1, floor.program({ "allow", "--always", ".env" }).code)
    expect.contains(floor.program({ "run", "cat", ".env" }).stderr, "Permission denied")
  end)
end)
