local api = require("flemma.sandbox.api")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function deny(extra, settings)
  confined.setup(
    vim.tbl_extend("keep", { policy = { commands = { deny = { "all" }, extra = extra } } }, settings or {})
  )
end

local function run(script, ...)
  return confined.run(process.sh(script, ...))
end

local function assert_blocked(line, script, ...)
  local result = run(script, ...)
  local said, note = result.stderr:match("^(.-)\n(.*)$")
  assert.same({ 126, "", "flemma-sandbox: blocked: " .. line }, { result.code, result.stdout, said }, script)
  assert.matches("^flemma%-sandbox: The user can run that outside[^\n]* policy%.commands%.%a+%.\n$", note)
end

--- A harmless program of that name, first on PATH.
local function stand_in(name, body)
  return fs.script(world.put_on_path(world.outside .. "/bin") .. "/" .. name, body or 'echo "ran $*"')
end

local function repository_with_remote()
  git.init(world.project)
  git.run(world.project, "init", "-q", "--bare", world.tmp .. "/remote.git")
  git.run(world.project, "remote", "add", "origin", world.tmp .. "/remote.git")
  return function()
    return git.run(world.tmp .. "/remote.git", "branch", "--format=%(refname:short)")
  end
end

confined.describe("the git shim", function()
  it("stops a push however git is called", function()
    local branches = repository_with_remote()
    fs.link(requires("git"), world.project .. "/other-name")
    local ways = {
      "git push",
      '"$1" push',
      "env git push",
      'env -i "$1" push',
      "./other-name push",
      "git -C . -c a.b=c --git-dir .git --work-tree=. push",
      '"$(git --exec-path)/git-push"',
      "git -c alias.one=two -c 'alias.two=-c a.b=c push' one",
    }
    for index, way in ipairs(ways) do
      process.output(process.sh(way .. " -q origin main:b" .. index, requires("git")))
    end
    local before = branches()
    assert.equal(#ways, #vim.split(before, "\n"))
    deny()
    for _, way in ipairs(ways) do
      assert_blocked("git-remote: git push origin main", way .. " origin main", requires("git"))
    end
    assert.equal(before, branches())
  end)
end)

describe("the git shim", function()
  it("follows aliases from config files, shell aliases and a misspelling", function()
    local branches = repository_with_remote()
    git.run(world.project, "config", "--global", "alias.up", "push origin")
    git.run(world.project, "config", "--global", "help.autocorrect", "immediate")
    git.run(world.project, "config", "alias.ship", "!touch started && git push origin main")
    git.run(world.project, "config", "alias.via", "!f() { git $1 origin main; }; f")
    git.run(world.project, "config", "alias.loop", "loop")
    deny()
    assert_blocked("git-remote: git push origin main", "GIT_TRACE=1 git UP main")
    assert_blocked("git-remote: git push origin main", "git ship")
    assert_blocked("git-remote: git push origin main", "git via push")
    assert_blocked("git-remote: git, through an alias that does not end", "git loop")
    expect.contains(run("git psuh origin main").stderr, "not a git command")
    assert.same({ "", false }, { branches(), fs.exists("started") })
  end)

  for _, profile in ipairs({ "default", "hardened" }) do
    it("leaves local work, aliases and fetching alone under the profile " .. profile, function()
      git.init(world.project)
      git.run(world.project, "config", "alias.subject", "log -1 --format=%s")
      deny(nil, { profile = profile })
      local script = [[
        set -e
        git switch -qc topic && echo more >>README && git stash push -q && git stash pop -q
        echo push | git commit -qaF - && git rebase -q main && git gc -q
        git clone -q "file://$PWD" copy && git -C copy pull -q && git subject && rm -rf copy
      ]]
      assert.equal("push", confined.output(script))
      assert_blocked("git-remote: git push", "/usr/bin/git push")
    end)
  end
end)

describe("a shim", function()
  it("refuses a program by name, by path and through env, installed or not", function()
    local gh = stand_in("gh")
    assert.equal("ran repo list", confined.output("gh repo list"))
    deny()
    for _, way in ipairs({ "gh", '"$1"', "env gh", 'env -i "$1"' }) do
      assert_blocked("forge: gh repo list", way .. " repo list", gh)
    end
    assert_blocked("cloud: doctl --help", "doctl --help")
    local result = process.program({ "run", "--set", 'policy.commands.deny=["forge"]', "--", gh })
    local cure = 'flemma-sandbox: The user can run that outside, or remove "forge" from policy.commands.deny.\n'
    assert.same({ 126, "flemma-sandbox: blocked: forge: gh\n" .. cure }, { result.code, result.stderr })
  end)

  for category, command in pairs({
    ["api-calls"] = "wget https://api.openai.com/v1",
    ["remote-shell"] = "sftp host",
    publish = "gem push x",
    containers = "helm list",
    filesystem = "wipefs x",
  }) do
    it("refuses the category " .. category, function()
      local name, arguments = command:match("^(%S+) (.*)")
      local script = '"$1" ' .. arguments
      local program = stand_in(name)
      assert.equal("ran " .. arguments, confined.output(script, program))
      deny()
      assert_blocked(category .. ": " .. command, script, program)
    end)
  end

  it("says one short line, without control characters", function()
    stand_in("gh")
    deny()
    assert_blocked("forge: gh a b[2J é", 'gh "$@"', "a\nb\27[2J\r\u{9b}\255", "é")
    assert_blocked("forge: gh " .. ("x"):rep(117) .. "...", 'gh "$1"', ("x"):rep(5000))
  end)

  it("passes on arguments, input, status and the script's own path", function()
    local tool = stand_in("tool", 'printf "<%s>" "$0" "$@" "$(cat)"; exit 7')
    deny({ "tool deploy" })
    local result = run('echo in | tool "" "a b" deploy')
    assert.same({ 7, ("<%s><><a b><deploy><in>"):format(tool) }, { result.code, result.stdout })
    assert_blocked("extra: tool deploy now", '"$1" deploy now', tool)
  end)

  it("keeps a script's interpreter and its options", function()
    local directory = world.put_on_path(world.outside .. "/bin")
    fs.write(directory .. "/tool", "#!" .. requires("perl") .. ' -l\nprint "perl @ARGV";\n', "755")
    deny({ "tool deploy" })
    assert.equal("perl a\nperl b", confined.output('tool a; perl "$1" b', directory .. "/tool"))
  end)

  it("lets a binary find its libraries from where it was installed", function()
    local prefix = fs.mkdir(world.outside .. "/prefix")
    fs.write(prefix .. "/lib/answer.c", "int answer(void) { return 42; }")
    fs.write(prefix .. "/bin/tool.c", "int answer(void); int main(void) { return answer(); }")
    local build = [[cc -shared -fPIC -o lib/libanswer.so lib/answer.c &&
      cc -o bin/tool bin/tool.c -Llib -lanswer '-Wl,-rpath,$ORIGIN/../lib']]
    process.output(process.sh(build), { cwd = prefix })
    deny({ prefix .. "/bin/tool deploy" })
    assert.equal(42, run('"$1"', prefix .. "/bin/tool").code)
    assert_blocked("extra: tool deploy", '"$1" deploy', prefix .. "/bin/tool")
  end)

  it("stops pip behind python, and leaves python and its environments working", function()
    requires("/usr/bin/python3")
    confined.setup({ policy = { commands = { deny = { "pip-install" } }, history = { enabled = false } } })
    local script = [[/usr/bin/python3 -m venv --without-pip env && . env/bin/activate &&
      python -c 'import sys; print(sys.prefix)']]
    assert.equal(world.project .. "/env", confined.output(script))
    assert_blocked("pip-install: pip install --help", "env/bin/python -m pip install --help")
  end)

  it("does not cover a program in the project, which stays editable", function()
    local tool = fs.script(world.put_on_path(world.project .. "/bin") .. "/tool", "echo old")
    deny({ "tool deploy" })
    assert.equal("old\nnew", confined.output('echo "echo new" >>"$1"; tool', tool))
    assert_blocked("extra: tool deploy", "tool deploy")
  end)

  it("does not go round in circles with a version manager's shim", function()
    stand_in("tool")
    fs.script(world.put_on_path(world.project .. "/bin") .. "/tool", 'exec tool "$@"')
    deny({ "tool deploy" })
    assert.equal("ran x", confined.output("timeout 20 tool x"))
  end)

  it("cannot be changed from inside, even where the state directory is writable", function()
    local policy = { commands = { deny = { "forge" } }, guards = { editor = false }, rw_paths = { world.state } }
    confined.setup({ policy = policy })
    expect.contains(run('rm "$(command -v gh)"').stderr, "Read-only file system")
  end)

  it("works by name from a state directory with a space, and declares the rest lost", function()
    vim.env.XDG_STATE_HOME = fs.mkdir(world.home .. "/my state")
    stand_in("tool")
    deny({ "tool deploy" })
    expect.contains(table.concat(api.status().losses), "policy.commands.extra: only programs found through PATH")
    assert.equal("ran x", confined.output("tool x"))
    assert_blocked("extra: tool deploy", "tool deploy")
  end)

  for _, backend in ipairs({ "landlock", "firejail" }) do
    it("lets the rest through under " .. backend, function()
      requires(backend == "landlock" and "sh" or backend)
      git.init(world.project)
      deny(nil, { backend = backend, profile = "workspace-write" })
      local result = run("git -c 'alias.s=log --format=%s' s; git -c alias.p=push p")
      assert.same({ 126, "first\n" }, { result.code, result.stdout }, result.stderr)
    end)
  end
end)
