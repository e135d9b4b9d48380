local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local UNGUARDED = { policy = { guards = { secrets = false } } }

local function hiding(...)
  return { policy = { hidden_paths = { ... } } }
end

local function masks()
  return vim.tbl_map(
    function(item)
      return item.path:sub(#world.project + 2)
    end,
    vim.tbl_filter(function(item)
      return item.key == "policy.hidden_paths" and item.access == "hidden"
    end, sandbox.status().paths)
  )
end

confined.describe("hidden_paths", function()
  local settings = hiding("app/token", "keys")

  before_each(function()
    fs.link(fs.write(world.project .. "/app/token", "s3cret"), "alias")
    fs.write("keys/key", "s3cret")
  end)

  it("refuses to start when a guarded name led to a hidden file just as it was mounted", function()
    fs.write(".envrc", "plain")
    local script = [[
for word; do shift; if [ "$last" = --ro-bind ] && [ "$word" = "$PWD/.envrc" ]; then word=$SOURCE; fi
set -- "$@" "$word"; last=$word; done; exec bwrap "$@"]]
    local bwrap = "backends.bwrap.path=" .. fs.script(world.outside .. "/bwrap", script)
    local function read(source)
      policy.file(settings)
      return process.program({ "run", "--set", bwrap, "cat", ".envrc" }, { env = { SOURCE = source } })
    end
    assert.equal("plain", read(world.project .. "/.envrc").stdout)
    local result = read(world.project .. "/keys/key")
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "went astray")
  end)

  it("fails a read by every name, with a note", function()
    for _, name in ipairs({ "app/token", "alias", "app/../app/token", "$PWD/keys/key" }) do
      local refused = policy.stops(settings, "cat " .. name)
      expect.contains(refused.stdout, "Permission denied")
      expect.contains(refused.said, "The sandbox hides " .. world.project, "policy.hidden_paths")
    end
    for _, name in ipairs({ "/proc/self/cwd/app/token", "/proc/self/root$PWD/app/token" }) do
      policy.stops(settings, "cat " .. name)
    end
    -- No control: this route is closed without the rule too.
    assert.not_equal(0, policy.run(settings, "cat /proc/1/root$PWD/app/token").code)
  end)

  it("fails a listing, a write, a new link and a move", function()
    for _, script in ipairs({
      "ls keys",
      "touch keys/new",
      "echo >>app/token",
      "chmod 700 keys",
      "ln app/token linked",
      "mv app moved",
    }) do
      policy.stops(settings, script)
    end
  end)

  it("runs although an entry is missing, leaves no placeholder, and hides it once it appears", function()
    policy.output(hiding("~/.aws", "absent"), "true")
    assert.same({ false, false }, { fs.exists(world.home .. "/.aws"), fs.exists("absent") })
    policy.stops(hiding("~/.aws"), "cat " .. fs.write(world.home .. "/.aws/credentials"), UNGUARDED)
  end)
end)

describe("a hidden file", function()
  it("is refused to the read, edit and write tools, by a link too", function()
    fs.link(fs.write(world.project .. "/.env", "s3cret"), "alias")
    confined.setup(UNGUARDED)
    expect.contains(chat.run({ "read", { path = "alias" } }).text, "s3cret")
    confined.setup(hiding(".env"))
    for _, call in ipairs({
      { "read", { path = ".env" } },
      { "read", { path = "alias" } },
      { "edit", { path = ".env", oldText = "s3", newText = "x" } },
      { "write", { path = "alias", content = "x" } },
    }) do
      local result = chat.run(call)
      assert.equal("error", result.status)
      expect.contains(result.text, "denied (policy.hidden_paths: .env)")
    end
    assert.equal("s3cret", fs.read(".env"))
  end)

  it("stays hidden in its usual place when a variable points elsewhere", function()
    fs.write(world.config .. "/gh/hosts.yml")
    vim.env.XDG_CONFIG_HOME = world.outside
    policy.stops({ profile = "workspace-write" }, "cat ~/.config/gh/hosts.yml", UNGUARDED)
  end)

  it("is hidden where a dotfile manager has linked it from", function()
    fs.link(fs.write(world.outside .. "/dotfiles/netrc"), world.home .. "/.netrc")
    policy.stops({ profile = "workspace-write" }, "cat ../outside/dotfiles/netrc", UNGUARDED)
  end)

  it("is not uncovered by a link that is named like an exception", function()
    fs.link(fs.write(world.project .. "/.env"), ".env.example")
    policy.stops(hiding(".env*", "!.env.example"), "cat .env.example", UNGUARDED)
  end)
end)

describe("git", function()
  before_each(function()
    git.init(world.project)
    for _, name in ipairs({ ".env", ".env.example", "keys/private", "keys/deep/private", "keys/deep/public/key" }) do
      fs.write(name, "content\n")
    end
    process.output(process.sh("git add . && git commit -qm all"))
  end)

  for title, settings in pairs({
    ["a file"] = hiding(".env*", "!.env.example"),
    ["a directory"] = hiding("keys"),
    ["a directory with an exception"] = hiding("keys", "!keys/deep/public"),
    ["a directory with a listed path"] = { policy = { hidden_paths = { "keys" }, ro_paths = { "keys/deep/public" } } },
  }) do
    it("never commits as empty or deleted what is hidden: " .. title, function()
      local first = git.run(".", "rev-parse", "HEAD")
      policy.run(settings, "echo 1 >>README; git commit -qam 1; git add -A; git commit -qm 2; git stash; git stash pop")
      policy.output(settings, "cat .env.example && echo 2 >>README && git commit -qm 3 README")
      assert.equal("README", git.run(".", "diff", "--name-only", first, "HEAD"))
      assert.equal("", git.run(".", "status", "--short"))
    end)
  end

  it("is not given a repository whose other files are out of sight", function()
    vim.env.GIT_CEILING_DIRECTORIES = world.project
    vim.api.nvim_set_current_dir(world.project .. "/keys")
    local settings = { profile = "hardened", policy = { rw_paths = { ["$append"] = "urn:flemma:git" } } }
    confined.setup(settings)
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "as deleted", "policy.ro_paths")
    settings.policy.ro_paths = { ["$append"] = world.project }
    policy.output(settings, "echo >>private && git -C .. commit -qam more")
    assert.equal("keys/private", git.run("..", "show", "--format=", "--name-only"))
  end)
end)

describe("a file that the host replaces during a run", function()
  local function replace_during(settings, script, path)
    confined.setup(settings)
    local running = sandbox.run(process.sh("touch started; " .. script))
    world.eventually(function()
      return fs.exists("started")
    end)
    assert(os.rename(fs.write("new", "new"), path))
    fs.write("go")
    return running:wait(20000)
  end

  it("is hidden again if it holds credentials, as often as it takes, and the command goes on", function()
    local path = fs.write(world.home .. "/.git-credentials", "old")
    local script = [[
      for turn in 1 2; do
        touch "ready$turn"; until [ -e "go$turn" ]; do sleep 0.02; done
        tries=0; while cat ~/.git-credentials >&- 2>&- || [ -f ~/.git-credentials ]; do
          [ $((tries += 1)) -lt 200 ] || exit 1; sleep 0.02
        done
      done
      ! unshare -Urm sh -c 'umount ~/.git-credentials; cat ~/.git-credentials' 2>&- && ! cat ~/.git-credentials 2>&-]]
    confined.setup({})
    local running = sandbox.run(process.sh(script))
    for turn = 1, 2 do
      world.eventually(function()
        return fs.exists("ready" .. turn)
      end)
      assert(os.rename(fs.write(path .. ".lock", "new"), path))
      fs.write("go" .. turn)
    end
    local result = running:wait(20000)
    assert.same({ 0, "", "new" }, { result.code, result.stdout, fs.read(path) })
  end)

  it("keeps npm's settings in sight, without the token, if it is .npmrc", function()
    local path = fs.write(world.home .. "/.npmrc", "ignore-scripts=true\n//host/:_authToken=old\n")
    local script = "until [ -e go ]; do sleep 0.02; done; while grep -q new ~/.npmrc; do sleep 0.02; done; cat ~/.npmrc"
    local result = replace_during({}, script, path)
    assert.same({ 0, "ignore-scripts=true" }, { result.code, vim.trim(result.stdout) })
  end)

  it("is no news when it is a neighbour", function()
    fs.write(".env")
    local result = replace_during(hiding(".env"), "until [ -e go ]; do sleep 0.02; done; sleep 0.1", "other")
    assert.same({ 0, {} }, { result.code, result.notes })
  end)
end)

describe("globs in hidden_paths", function()
  it("match at any depth, but for exceptions", function()
    for _, name in ipairs({ "a.pem", "x/y/.b.pem", "x/public.pem", "x/c.txt", "key1", "x/key2" }) do
      fs.write(name)
    end
    policy.stops(hiding("**/*.pem"), "cat x/y/.b.pem")
    confined.setup(hiding("**/*.pem", "!**/public.pem", "key[0-9]"))
    assert.same({ "a.pem", "key1", "x/y/.b.pem" }, masks())
  end)

  it("leave a listed directory within a hidden one whole", function()
    vim.tbl_map(fs.write, { "data/secret", "data/out/old", "data/out/fixed/file" })
    local settings = hiding("data")
    settings.policy.rw_paths, settings.policy.ro_paths = { ["$append"] = "data/out" }, { "data/out/fixed" }
    policy.output(settings, "cat data/out/old data/out/fixed/file && touch data/out/new")
    assert.same({ "data/secret" }, masks())
  end)

  it("make one mount of a tree", function()
    for index = 1, 300 do
      fs.write(("data/%d/%d.csv"):format(index % 7, index))
    end
    policy.stops(hiding("data/**"), "cat data/1/1.csv")
    confined.setup(hiding("data/**", "**/*.csv"))
    assert.same({ "data" }, masks())
  end)

  describe("cost", function()
    local function listings(settings)
      policy.file(settings)
      fs.mkdir("deep/inside")
      fs.write("deep/CACHEDIR.TAG") -- which ends the search for env files
      local trace = world.outside .. "/trace"
      local argv = { requires("strace"), "-o", trace, "-e", "trace=openat", process.PROGRAM, "why", "." }
      process.output(argv, { env = { ASAN_OPTIONS = "detect_leaks=0" } })
      return select(2, fs.read(trace):gsub('/deep/inside"', ""))
    end

    it("one walk between them", function()
      assert.equal(1, listings(hiding("**/*.pem", "**/.env", "deep/**/key", "!**/public.pem")))
    end)

    it("nothing under a profile", function()
      assert.equal(0, listings({ profile = "hardened" }))
    end)
  end)

  it("refuse the launch when the walk is cut short", function()
    fs.mkdir(("d/"):rep(260))
    confined.setup(hiding("**/.env"))
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "policy.hidden_paths", "passed the limit")
  end)

  it("refuse the launch when the walk meets a million names", function()
    for index = 1, 1000 do
      fs.link(".", "loop/" .. index)
    end
    confined.setup(hiding("loop/*/*.pem"))
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "policy.hidden_paths", "limit of 1000000 files")
  end)

  it("hide a directory that a command has made unsearchable", function()
    fs.write("closed/key.pem", "s3cret")
    fs.chmod("closed", "000")
    policy.stops(hiding("**/*.pem"), "chmod 700 closed; cat closed/key.pem")
  end)
end)
