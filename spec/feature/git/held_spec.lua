local aside = require("spec.support.aside")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local USERS = [[
[core]
	hooksPath = /dev/null
	fsmonitor = false
[commit]
	gpgSign = true
[include]
	path = more
[remote "origin"]
	url = https://example.invalid/it
	proxy = http://localhost:1
[branch "main"]
	remote = origin
]]

local function prepare()
  git.init(world.project)
  return fs.read(fs.write(".git/config", fs.read(".git/config") .. USERS))
end

describe("a change to git's config", function()
  it("is held back and named if it could run something, or removes a safeguard", function()
    local before = prepare()
    fs.link(world.outside, world.project .. "/link")
    local changes = {
      { "core.pager", "planted" },
      { "alias.st", "!planted" },
      { "includeIf.gitdir:/.path", "planted" },
      { "core.worktree", world.tmp },
      { "core.bare", "true" },
      { "submodule.a.update", "!planted" },
      { "submodule.a.url", "-uplanted" },
      { "remote.a.url", "ext::planted" },
      { "remote.b.url", "--upload-pack=planted" },
      { "remote.c.url", "ssh://-oProxyCommand=planted/x" },
      { "remote.d.pushurl", "planted://x" },
      { "remote.e.url", "https://example.invalid/\nhost=other" },
      { "remote.--upload-pack=planted.promisor", "true" },
      { "remote.f.url", world.tmp .. "/planted" },
      { "remote.g.url", "file://" .. world.tmp .. "/planted" },
      { "remote.h.url", "link/repository" },
      { "remote.i.url", "/proc/self/cwd/planted" },
      { "remote.origin.pushurl", "../project/planted" },
      { "remote.origin.uploadpack", "planted" },
      { "remote.pushDefault", "planted" },
      { "branch.main.remote", "ext::planted" },
      { "branch.main.pushRemote", "planted" },
      { "branch.main.mergeOptions", "--no-ff -s planted" },
      { "commit.gpgSign", "false" },
      { "--unset", "core.hooksPath" },
      { "--unset", "core.fsmonitor" },
      { "--unset", "include.path" },
      { "--unset", "remote.origin.proxy" },
    }
    local script = vim.tbl_map(function(change)
      return ("git config -f ../project/.git/config %s %s"):format(
        vim.fn.shellescape(change[1]),
        "'" .. change[2] .. "'"
      )
    end, changes)
    local result = guard.run("set -e; cd /; cd " .. world.outside .. "\n" .. table.concat(script, "\n"))
    assert.same({ 0, before }, { result.code, fs.read(".git/config") }, result.stdout)
    for _, change in ipairs(changes) do
      expect.contains(result.said:lower(), (change[1] == "--unset" and change[2] or change[1]):lower())
    end
  end)

  it("is read as git reads it, and written anew", function()
    local before = prepare()
    local text = [[
[CORE] PaGeR = plan\
ted
[user] name = "a\"\\ ;b" # [core] editor = planted
[branch.Old] description = "x\n[core]\n\teditor = planted"
[remote "origin"] fetch = one
fetch = two
]]
    fs.write("text", text)
    expect.contains(guard.run("cat text >>.git/config").said, "core.PaGeR")
    local added = '[user]\n\tname = "a\\"\\\\ ;b"\n[branch "old"]\n\tdescription = x\\n[core]\\n\\teditor = planted\n'
    local fetches = "localhost:1\n\tfetch = one\n\tfetch = two\n"
    assert.equal(before:gsub("localhost:1\n", fetches) .. added, fs.read(".git/config"))
    assert.equal(1, process.run({ "git", "config", "core.editor" }).code)
  end)

  it("cannot leave a branch with the name of a remote that is gone, which git would take for a path", function()
    prepare()
    for _, script in ipairs({ "--remove-section remote.origin", "--rename-section remote.origin remote.other" }) do
      expect.contains(guard.run("git config " .. script).said, "remote.origin.url")
      assert.equal("https://example.invalid/it", git.run(".", "config", "remote.origin.url"))
    end
  end)

  it("cannot take origin away, since git pushes to that name unasked", function()
    local before = prepare():gsub("\tremote = origin\n", "\tmerge = x\n")
    for _, script in ipairs({ "remove origin", "rename origin other" }) do
      fs.write(".git/config", before)
      git.run(".", "config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
      local origin = git.run(".", "config", "--get-regexp", "^remote.origin")
      expect.contains(guard.run("git remote " .. script).said, "remote.origin.url", "for a path")
      assert.equal(origin, git.run(".", "config", "--get-regexp", "^remote.origin"))
    end
    guard.run("git remote remove origin; git remote add origin https://example.invalid/new")
    assert.equal("https://example.invalid/new", git.run(".", "config", "remote.origin.url"))
  end)

  it("may name a repository on this machine that commands cannot write", function()
    prepare()
    assert.same({}, guard.run("git remote add near ../outside/repository").notes)
    assert.equal("../outside/repository", git.run(".", "config", "remote.near.url"))
  end)

  it("holds for the rest of the call, and comes with a command that does the same outside", function()
    vim.api.nvim_set_current_dir(git.init(world.project .. "/it's here"))
    local value = [[!echo "it's" $(touch ran) `touch ran`]]
    fs.write("value", value)
    local result = guard.run('git config alias.x "$(cat value)" && git config alias.x')
    assert.equal(value .. "\n", result.stdout)
    assert.equal(1, guard.run("git config alias.x").code)
    process.output(process.sh(result.said:match("run this outside: (.*)")))
    assert.same({ value, false }, { git.run(".", "config", "alias.x"), fs.exists("ran") })
  end)

  it("is named in words that cannot steer a terminal", function()
    git.init(world.project)
    local said = guard.run([[git config "$(printf 'alias.\033]0;x\007.a')" "$(printf 'b\033[2J')"]]).said
    expect.contains(said, "alias.\\x1b]0;x\\x07.a", "the user can edit")
    assert.is_nil(said:find("%c"))
  end)

  it("is not taken from a copy that is damaged, huge, or no file", function()
    local before = prepare()
    local secret = fs.write(world.outside .. "/other", before .. "[user]\n\tname = Secret\n")
    for _, script in ipairs({
      ': >"$copy"',
      'git config user.name Me; echo "[" >>"$copy"',
      'yes "[user] name = Me" | head -c 2000000 >>"$copy"',
      'seq 5000 | sed "s/.*/[color] a& = red/" >>"$copy"',
      ('ln -sf %s "$copy"'):format(secret),
      'rm "$copy"; mkfifo "$copy"',
    }) do
      local result = guard.run("copy=$(readlink -f .git/config); " .. script)
      expect.contains(result.said, ".git/config were not saved")
      assert.equal(before, fs.read(".git/config"))
    end
    expect.contains(guard.run("echo '# why' >>.git/config").said, "comments")
    assert.same({}, guard.run("git config user.name Me; chmod 0 .git/config .git/branches").notes)
    assert.equal("Me", git.run(".", "config", "user.name"))
  end)

  it("is refused where the user has closed the file, or the workspace is staged", function()
    local before = prepare()
    for _, policy in ipairs({
      { ro_paths = { ".git/config" } },
      { denied_rw_paths = { ".git/config" } },
      { ro_paths = { ".git" } },
      { staged = true },
    }) do
      confined.setup({ policy = policy })
      local result = guard.run("git config user.name Me")
      assert.not_equal(0, result.code)
      expect.contains(result.said, "refused a write to " .. world.project .. "/.git/config")
      assert.equal(before, fs.read(".git/config"))
    end
  end)

  it("is said to be lost where there can be no copy, although git exits 0 unheard", function()
    git.run(git.init(world.project), "branch", "other")
    fs.write(".git/branches/in-use", "https://example.invalid/it\n")
    local result = guard.run("git branch -u other >/dev/null 2>&1")
    assert.equal(0, result.code)
    expect.contains(result.said, "nothing was saved")
    assert.same({}, guard.run("git commit -q --allow-empty -m quiet").notes)
  end)

  it("lasts under Landlock if it is harmless", function()
    git.init(world.project)
    local result = aside.run("git config user.name Me; git config core.pager planted", "--backend", "landlock")
    expect.contains(result.stderr, "core.pager")
    assert.equal("Me", git.run(".", "config", "user.name"))
    assert.is_nil(fs.read(".git/config"):find("planted"))
  end)
end)

describe("a program that installs hooks", function()
  -- What husky 9 does.
  local HUSKY = [[git config core.hooksPath .husky/_ || exit 0
    set -e; rm -f .husky/_/husky.sh; mkdir -p .husky/_; echo '*' >.husky/_/.gitignore; echo "$1" >.husky/_/husky.sh]]

  before_each(function()
    git.init(world.project)
  end)

  it("is named for the user to run, if it is pre-commit", function()
    requires("pre-commit")
    fs.write(".pre-commit-config.yaml", "repos: []\n")
    fs.script("setup", "pre-commit install")
    for _, script in ipairs({ "pre-commit install", "./setup" }) do
      expect.contains(guard.run(script).said, "run this outside: pre-commit install")
    end
    assert.is_false(fs.exists(".git/hooks/pre-commit"))
  end)

  it("is named if it is lefthook or git-lfs", function()
    local bin = world.put_on_path(fs.mkdir(world.outside .. "/bin"))
    for program, command in pairs({ lefthook = "lefthook install", ["git-lfs"] = "git lfs install" }) do
      fs.script(bin .. "/" .. program, [[echo "open $PWD/.git/hooks/pre-push: read-only file system"; exit 1]])
      expect.contains(guard.run(command).said, "run this outside: " .. command)
      assert.same({}, guard.run("echo " .. command).notes)
    end
  end)

  it("is named if it is husky, which goes on working once the user has run it", function()
    fs.script("prepare", HUSKY)
    local first = guard.run("./prepare one")
    assert.same({ 0, 1 }, { first.code, #first.notes })
    expect.contains(first.said, "core.hooksPath", "run this outside: npx husky")
    assert.equal(1, process.run({ "git", "config", "core.hooksPath" }).code)

    process.output({ "./prepare", "one" })
    local again = guard.run("./prepare one")
    assert.same({ 0, {} }, { again.code, again.notes })
    expect.contains(guard.run("./prepare two").said, ".husky/_ were not saved", "npx husky")
    assert.same({ "one\n", "one\n" }, { fs.read(".husky/_/husky.sh"), guard.run("cat .husky/_/husky.sh").stdout })
  end)
end)
