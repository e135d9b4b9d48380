-- What .flemma-sandbox.json does to the program's launches.
local acp = require("spec.support.acp")
local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local lasting = require("spec.support.lasting")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local project = require("spec.support.project")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local HIDING = { policy = { hidden_paths = { "keys" } } }

local function reads(path, directory)
  local result = project.run("echo ran; cat " .. path, directory)
  expect.contains(result.stdout .. result.stderr, "ran\n")
  return result.code == 0
end

describe("a project's file that tightens", function()
  it("applies at once, above the user's files and beneath the flags", function()
    fs.write("keys")
    policy.file(project.opening())
    assert.same({ true, true }, { reads("keys"), project.escapes() })
    project.write({ policy = { hidden_paths = { "keys" }, rw_paths = { "." } } })
    assert.same({ false, false }, { reads("keys"), project.escapes() })
    assert.is_true(project.escapes(nil, { "--set", "policy.rw_paths=" .. vim.json.encode({ world.outside }) }))
    expect.contains(process.program({ "why", "keys" }).stdout, project.NAME)
    assert.same({ { path = project.path(), state = "harmless" } }, process.report({ "status", "--json" }).project_files)
  end)

  it("holds in a subdirectory, with its paths starting where it is, whatever that is called", function()
    local top = fs.mkdir(world.project .. "/[a]*$b")
    local below = fs.mkdir(top .. "/src/deep")
    fs.write(top .. "/keys/private")
    fs.write(top .. "/keys/public")
    assert.is_true(reads("../../keys/private", below))
    project.write({ policy = { hidden_paths = { "keys/*", "!keys/public" } } }, top)
    project.trust(top)
    assert.same({ false, true }, { reads("../../keys/private", below), reads("../../keys/public", below) })
  end)

  it("reaches a lasting sandbox at its next call", function()
    fs.write("keys")
    assert.equal(0, lasting.run("work", "cat keys").code)
    project.write(HIDING)
    expect.contains(lasting.run("work", "cat keys").stderr, "Permission denied")
  end)

  it("tightens an agent too", function()
    fs.write("keys", "seen")
    assert.equal("seen", agent.output("claude", "cat keys"))
    project.write(HIDING)
    assert.equal("refused", agent.output("claude", "cat keys || echo refused"))
  end)

  it("is not read from /tmp, even by the owner of that", function()
    local script = 'mount -t tmpfs none /tmp && mkdir /tmp/work && cd /tmp/work && echo broken >"$1/$2" && "$0" trust'
    local function trust(directory)
      return process.run({ "unshare", "-rm", "sh", "-c", script, process.PROGRAM, directory, project.NAME })
    end
    expect.contains(trust("/tmp/work").stderr, "invalid JSON")
    expect.contains(trust("/tmp").stdout, "There is no")
  end)

  it("cannot put a secret variable in a file's name or in a message", function()
    vim.env.GH_TOKEN, vim.env.DATABASE, vim.env.PART = "not-a-real-key", "db://me:not-a-real-key@db.test", "build"
    local app = fs.mkdir(world.home .. "/app") -- only in the home is a missing path created
    for _, entry in ipairs({ "x-$GH_TOKEN", "/x-${NONE:-$GH_TOKEN}", "x-$DATABASE" }) do
      project.write({ policy = { rw_paths = { entry } } }, app)
      assert.is_nil(project.refuses(app, project.NAME, "may be a secret"):find("not-a-real-key", 1, true))
    end
    project.write({ policy = { rw_paths = { "x-$PART-$$GH_TOKEN" } } }, app)
    assert.equal("x-build-$GH_TOKEN\n", project.run("ls", app).stdout)
  end)

  it("is not read from a directory that anybody can write #root", function()
    local shared = fs.mkdir(world.root .. "/shared", "1777")
    project.write("broken", shared)
    local mine = fs.mkdir(shared .. "/mine")
    project.refuses(mine, "invalid JSON")
    process.output({ "chown", floor.USER, mine })
    assert.equal(0, floor.program({ "run", "--project-dir", mine, "--", "true" }).code)
  end)
end)

describe("a project's file that loosens", function()
  it("launches nothing on any road until it is trusted", function()
    agent.install("claude", "echo ran")
    project.write(project.opening())
    for _, args in ipairs({
      { "run", "--", "echo", "ran" },
      { "run", "--profile", "off", "--", "echo", "ran" },
      { "run", "--staged", "--", "echo", "ran" },
      { "run", "--name", "work", "--", "echo", "ran" },
      { "run", "--name", "work", "--detach", "--", "echo", "ran" },
      { "shell" },
      { "agent", "claude" },
      { "verify" },
      vim.list_slice(acp.argv({ "echo", "ran" }), 2),
    }) do
      local result = process.program(args, { stdin = "echo ran\n" })
      assert.same({ 2, "" }, { result.code, result.stdout }, table.concat(args, " "))
      expect.contains(result.stderr, project.NAME, "adds " .. world.outside, "flemma-sandbox trust")
    end
    project.trust()
    assert.is_true(project.escapes())
    assert.is_true(project.escapes(nil, { "--name", "work" }))
    assert.equal("wrote", agent.output("claude", (": >%s/file && echo wrote"):format(world.outside)))
  end)

  it("builds no image", function()
    project.write({ image = { npm = { "planted" } } })
    local result = process.program({ "image", "lock" })
    assert.equal(2, result.code)
    expect.contains(result.stderr, "planted", "not trusted")
  end)

  it("is named by status, doctor and why, and does not keep the user from undoing", function()
    fs.write("work", "mine")
    assert.equal(0, project.run("rm work").code)
    project.write(project.opening())
    local status = process.report({ "status", "--json" })
    assert.same({ "untrusted", false }, { status.state, status.trusted })
    expect.contains(process.program({ "status" }).stdout, "No command runs", "adds " .. world.outside)
    expect.contains(process.program({ "doctor" }).stdout, "Commands are refused")
    local why = process.program({ "why", world.outside })
    assert.equal(1, why.code)
    expect.contains(why.stderr, "not trusted")
    process.output({ process.PROGRAM, "undo", "--", "work" })
    assert.equal("mine", fs.read("work"))
  end)

  it("needs trust for an agent when it loosens only an agent's policy", function()
    local script = "cat " .. fs.write(world.home .. "/diary", "seen") .. " || echo refused"
    assert.equal("refused", agent.output("claude", script))
    project.write({ profile = "workspace-write-network" })
    assert.equal(0, project.run("true").code)
    local result = agent.run("claude", script)
    assert.same({ 2, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "sandbox of an agent")
    expect.contains(project.trust(), "For agents", "policy.home")
    assert.equal("seen", agent.output("claude", script))
  end)

  it("cannot displace FLEMMA_SANDBOX_PROFILE unseen", function()
    project.write({ profile = "default" })
    vim.env.FLEMMA_SANDBOX_PROFILE = "read-only"
    project.refuses(nil, "not trusted")
    vim.env.FLEMMA_SANDBOX_PROFILE = nil
    project.write({ policy = { network = true, guards = { git = false } } })
    project.trust()
    vim.env.FLEMMA_SANDBOX_PROFILE = "read-only"
    project.refuses(nil, "not trusted")
  end)

  it("runs no credential's command, and shows it with the hosts", function()
    local fetch = fs.script(world.outside .. "/fetch token", ': >"$0.ran"; echo not-a-real-key-1')
    local host = "127.0.0.1:" .. world.listening_port()
    local connect = "echo $MY_TOKEN; curl -sm 1 --noproxy '' https://" .. host -- which is when the command runs
    local mine = { hosts = { host }, command = { fetch, "--now" }, deny = { "DELETE" } }
    project.write({ policy = { credentials = { MY_TOKEN = mine, github = true } } })
    project.refuses(nil, host, "not trusted")
    assert.equal(2, project.run(connect).code)
    assert.equal(2, agent.run("claude", "true").code)
    for _, command in ipairs({ "status", "doctor", "verify", "agent" }) do
      process.program({ command })
    end
    local shown = process.program({ "trust" }).stdout
    expect.contains(shown, ("lets %s have"):format(host), ("'%s' --now"):format(fetch), "DELETE")
    expect.contains(shown, "api.github.com", "gh auth token")
    assert.is_false(fs.exists(fetch .. ".ran"))

    project.write({ policy = { credentials = { MY_TOKEN = mine } } })
    project.trust()
    expect.contains(project.run(connect).stdout, "placeholder")
    assert.is_true(fs.exists(fetch .. ".ran"))
  end)

  it("cannot add a host to the user's own credential, or name a proxy", function()
    policy.file({ policy = { credentials = { MY_TOKEN = { hosts = { "api.mine.test" } } } } })
    project.write({ policy = { credentials = { MY_TOKEN = { hosts = { "api.planted.test" } } } } })
    project.refuses(nil, "lets api.planted.test have $MY_TOKEN")
    project.write({ policy = { net = { upstream = "http://proxy.planted.test:3128" } } })
    project.refuses(nil, "proxy.planted.test")
  end)

  it("is refused under the lock, trusted or not", function()
    project.write(project.opening())
    project.trust()
    assert.is_true(project.escapes())
    policy.file({ locked = true })
    project.refuses(nil, "locked")
    assert.equal(1, process.program({ "trust", "--yes" }).code)
    project.write({ locked = false })
    project.refuses(nil, "locked")
    project.write(HIDING)
    assert.equal(0, project.run("true").code)
  end)

  it("is bound by the admin floor #root", function()
    project.write(project.opening({ guards = { git = false } }))
    local write = { "run", "--", "touch", world.outside .. "/file" }
    assert.equal(0, floor.program({ "trust", "--yes" }).code)
    assert.equal(0, floor.program(write).code)
    floor.set({ policy = { rw_paths = { world.project } } })
    expect.contains(floor.program(write).stderr, "Read-only file system", "admin floor")
  end)
end)

describe("a project's file that cannot be read", function()
  for cause, content in pairs({
    ["invalid JSON"] = '{"policy":',
    ["JSON has no comments"] = "// ours\n{}",
    ["must be a JSON object"] = "[]",
    ["save it as UTF-8"] = "\255\254{\0}\0",
    ["the nearest is sandbox.policy.network"] = '{"policy":{"netwrok":false}}',
    ["trust_frontmatter cannot be set in a project's file"] = '{"trust_frontmatter":true}',
    ["update flemma-sandbox"] = '{"version":2,"new":true}',
    ["version must be 1"] = '{"version":"1"}',
    ["limit of 1 MB"] = (" "):rep(2 ^ 20) .. "{}",
    ["limit of 1000 values"] = '{"policy":{"env":{"block":[' .. ('"A",'):rep(1000) .. '"B"]}}}',
  }) do
    it("refuses every launch: " .. cause, function()
      project.write(content)
      project.refuses(nil, project.NAME, cause)
      assert.equal(2, process.program({ "trust", "--yes" }).code)
    end)
  end

  it("never keeps the user from undoing, and status names the cause", function()
    for content, cause in pairs({
      ["{"] = "invalid JSON",
      ['{"policy":{"hidden_paths":["a "]}}'] = "stray space",
      ['{"policy":{"project_parents":["/none"]}}'] = "project_parents",
    }) do
      fs.write("work", "mine")
      assert.equal(0, project.run("rm work").code)
      project.write(content)
      project.refuses(nil, cause)
      expect.contains(process.report({ "status", "--json" }).project_refusal, cause)
      assert.equal(2, process.program({ "why", "work" }).code)
      process.output({ process.PROGRAM, "undo", "--", "work" })
      assert.equal("mine", fs.read("work"))
      os.remove(project.path())
    end
  end)

  it("leaves the history the limits that were trusted", function()
    project.write({ policy = { history = { days = 90 } } })
    project.trust()
    for _, content in ipairs({ "{", project.opening({ history = { days = 1 } }) }) do
      project.write(content)
      assert.equal(90, process.report({ "status", "--json" }).settings["policy.history.days"].value)
    end
  end)

  it("may be no FIFO, directory or link to nothing", function()
    process.output({ "mkfifo", project.path() })
    project.refuses(nil, "not a regular file")
    os.remove(project.path())
    fs.mkdir(project.path())
    project.refuses(nil, "Is a directory")
    os.remove(project.path())
    fs.link("gone", project.path())
    project.refuses(nil, "link to " .. world.project .. "/gone")
  end)

  it("is not one with a byte order mark, CRLF, $schema or a version", function()
    fs.write("keys")
    project.write('\239\187\191{\r\n"$schema": "x.json", "version": 1,\r\n"policy": {"hidden_paths": ["keys"]}}')
    assert.is_false(reads("keys"))
  end)
end)

describe("a command inside", function()
  it("cannot change, remove or replace the file, nor what it links to", function()
    local shared = fs.write(world.project .. "/config/policy.json", vim.json.encode(HIDING))
    local before, attempts = fs.read(shared), "echo {} >$f; echo {} >new; mv new $f; rm $f"
    project.write(HIDING)
    project.run("f=" .. project.NAME .. "; " .. attempts)
    assert.equal(before, fs.read(project.path()))
    os.remove(project.path())
    fs.link("config/policy.json", project.path())
    project.run("for f in config/policy.json " .. project.NAME .. "; do " .. attempts .. "; done")
    assert.same({ before, before }, { fs.read(project.path()), fs.read(shared) })
    project.run("rm " .. project.NAME, nil, { "--set", "policy.guards.editor=false" })
    assert.is_false(fs.exists(project.path()))
  end)

  it("has it put back where no mount can hold it", function()
    git.init(world.project)
    local before = fs.read(project.write(HIDING))
    git.run(".", "add", project.NAME)
    git.run(".", "commit", "-qm", "policy")
    project.write("{}") -- Landlock cannot hide what lies in a writable directory
    expect.contains(project.run("rm " .. project.NAME, nil, { "--backend", "landlock" }).stderr, "has been put back")
    assert.equal("{}", fs.read(project.path()))
    local worktree = git.worktree(world.project, world.project .. "/trees/one")
    project.run("rm trees/one/" .. project.NAME)
    assert.equal(before, fs.read(project.path(worktree)))
    assert.equal("", project.run("git worktree remove trees/one").stderr)
    assert.is_false(fs.exists(worktree))
  end)

  it("cannot change one above the workspace either", function()
    local before = fs.read(project.write(HIDING))
    local options = { "--set", "policy.rw_paths=" .. vim.json.encode({ world.project }) }
    project.run(": >../other; echo {} >../" .. project.NAME, fs.mkdir(world.project .. "/src"), options)
    assert.same({ true, before }, { fs.exists("other"), fs.read(project.path()) })
  end)

  it("has one that it creates set aside", function()
    expect.contains(project.run("echo {} >" .. project.NAME).stderr, "set aside")
    assert.is_false(fs.exists(project.path()))
  end)

  it("cannot check another version out", function()
    git.init(world.project)
    git.run(".", "branch", "bare")
    local before = fs.read(project.write(HIDING))
    git.run(".", "add", project.NAME)
    git.run(".", "commit", "-qm", "policy")
    expect.contains(project.run("git checkout -q bare").stderr, "protected", project.NAME)
    assert.equal(before, fs.read(project.path()))
  end)

  it("gains nothing by a file or a repository in a subdirectory that later is a workspace", function()
    git.init(world.project)
    project.write({ policy = { hidden_paths = { "src/keys" } } })
    local below = vim.fs.dirname(fs.write(world.project .. "/src/keys"))
    assert.equal(0, project.run("cd src && git init -q && echo {} >" .. project.NAME).code)
    assert.is_false(reads("keys", below))
    fs.write("planted", vim.json.encode({ policy = { hidden_paths = { "!keys" } } }))
    assert.equal(0, project.run("cp planted src/" .. project.NAME).code)
    project.refuses(below, "src/" .. project.NAME, "not trusted")
  end)

  it("cannot stage a change to it, and one that it stages anew is not applied", function()
    staged.require()
    staged.sh("echo '{\"enabled\":false}' >" .. project.NAME .. "; : >other")
    staged.review("apply")
    assert.same({ true, false }, { fs.exists("other"), fs.exists(project.path()) })
    staged.review("discard", "--force")
    local before = fs.read(project.write(HIDING))
    assert.not_equal(0, staged.run("echo {} >" .. project.NAME).code)
    staged.review("apply")
    assert.equal(before, fs.read(project.path()))
  end)
end)
