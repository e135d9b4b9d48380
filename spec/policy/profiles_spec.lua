local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local frontmatter = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local ROWS = {
  default = { writes = true, others = true, network = true },
  ["read-only"] = { others = true },
  ["workspace-write"] = { writes = true, others = true },
  ["workspace-write-network"] = { writes = true, others = true, network = true },
  hardened = { writes = true },
}
local WRITING = { "workspace-write", "workspace-write-network", "hardened" }

local function works(script)
  return guard.run(script).code == 0 or nil
end

for name, row in pairs(ROWS) do
  describe("the profile " .. name, function()
    before_each(function()
      confined.setup({ profile = name })
    end)

    it("allows what its row says, and no more", function()
      fs.write(world.home .. "/.aws/credentials", "secret")
      fs.write(world.data .. "/containers/storage/volumes/agent/_data/login", "secret")
      fs.write(world.outside .. "/notes", "public")
      vim.env.FORGE_TOKEN = "secret"
      assert.same(row, {
        writes = confined.can_write(world.project .. "/file") or nil,
        outside = confined.can_write(world.outside .. "/file") or nil,
        home = confined.can_write(world.home .. "/.bashrc") or nil,
        credentials = works("cat ~/.aws/credentials || cat ~/.local/share/containers/storage/volumes/*/_data/login"),
        others = works("cat ../outside/notes"),
        network = confined.can_connect() or nil,
        variable = works("printenv FORGE_TOKEN"),
        socket = works(policy.connect(policy.listen(world.runtime .. "/bus"))),
      })
      assert.equal(name == "default", confined.can_write(world.host_tmp() .. "/file"))
      assert.equal(name == "default" or nil, works("touch " .. world.data .. "/file"))
    end)

    for title, limits in pairs({ [""] = {}, [", even with a sized /tmp"] = { tmp_size = "1m" } }) do
      it("saves a long output where the next command can read it" .. title, function()
        confined.setup({ profile = name, policy = { limits = limits } })
        local result, bufnr = chat.run(chat.bash("seq 5000"))
        local path = assert(result.text:match("Full output: (.-)%]"), result.text:sub(-300))
        assert.equal("5000\n", guard.run("wc -l <" .. path, { bufnr = bufnr }).stdout)
      end)
    end

    it("runs a quiet command without a word", function()
      local result = process.program({ "run", "--profile", name, "--", "true" })
      local said = result.stderr:gsub("[^\n]*Landlock ABI 9[^\n]*\n", "")
      assert.same({ 0, "" }, { result.code, said })
    end)
  end)
end

for _, name in ipairs(WRITING) do
  describe("under " .. name, function()
    local settings = { profile = name }

    it("make builds and git commits", function()
      requires("make")
      git.init(world.project)
      fs.write("hello.c", '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n')
      assert.equal("hello", policy.output(settings, "make -s hello && git add . && git commit -qm built && ./hello"))
      assert.equal("built", git.run(".", "log", "-1", "--format=%s"))
    end)

    it("a linked worktree commits", function()
      vim.api.nvim_set_current_dir(git.worktree(git.init(world.outside .. "/main"), world.project .. "/tree"))
      policy.output(settings, "echo more >>README && git commit -qam more")
      assert.equal("M\tREADME", git.run(".", "show", "--format=", "--name-status"))
    end)

    it("cargo builds again from a cache that lies outside the project", function()
      requires("cargo")
      local crate = git.crate(world.project .. "/answer")
      local manifest = '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nanswer = { git = "file://%s" }\n'
      fs.write("Cargo.toml", manifest:format(crate))
      fs.write("src/lib.rs", "pub const TWICE: u8 = 2 * answer::ANSWER;")
      policy.output(settings, "cargo fetch -q")
      fs.remove(crate)
      local cache = policy.output(settings, "cargo build -q --offline && printenv CARGO_HOME")
      assert.is_true(vim.startswith(cache, world.cache .. "/flemma-sandbox/") and fs.exists(cache .. "/git"))
    end)

    it("go finds its first build in the cache", function()
      requires("go")
      fs.write("go.mod", "module app\n")
      fs.write("lib.go", "package app\nconst Answer = 42\n")
      assert.same({ "app", "" }, { policy.output(settings, "go build -v"), policy.output(settings, "go build -v") })
      assert.same({ "go.mod", "lib.go" }, vim.fn.readdir("."))
    end)
  end)
end

describe("a confining profile", function()
  for _, file in ipairs({
    ".ssh/id",
    ".gnupg/key",
    ".config/gh/hosts.yml",
    ".docker/config.json",
    ".npmrc",
    ".mozilla/logins",
  }) do
    it("hides ~/" .. file, function()
      vim.env.XDG_CONFIG_HOME = world.home .. "/.config"
      fs.write(world.home .. "/" .. file, "secret")
      policy.stops({ profile = "workspace-write" }, "cat ~/" .. file, { policy = { guards = { secrets = false } } })
    end)
  end
end)

describe("choosing a profile", function()
  local function writes_outside(args, env)
    local path = world.outside .. "/file"
    os.remove(path)
    process.program(vim.list_extend(vim.list_extend({ "run" }, args), { "--", "touch", path }), { env = env })
    return fs.exists(path)
  end

  local function chosen(...)
    local result = process.program({ "status", "--json", ... }, { env = { FLEMMA_SANDBOX_PROFILE = "hardened" } })
    return vim.json.decode(result.stdout).settings.profile
  end

  it("--profile off runs unconfined", function()
    assert.same({ false, true }, { writes_outside({}), writes_outside({ "--profile", "off" }) })
  end)

  it("takes FLEMMA_SANDBOX_PROFILE only when no flag or file names one", function()
    assert.is_true(writes_outside({}, { FLEMMA_SANDBOX_PROFILE = "off" }))
    assert.same({ value = "hardened", layer = "FLEMMA_SANDBOX_PROFILE" }, chosen())
    policy.file({ profile = "read-only" })
    assert.equal("read-only", chosen().value)
    assert.same({ value = "workspace-write", layer = "command line" }, chosen("--profile", "workspace-write"))
  end)

  it("refuses an unknown name, and lists the real ones", function()
    local result = process.program({ "run", "--", "touch", "ran" }, { env = { FLEMMA_SANDBOX_PROFILE = "strict" } })
    assert.same({ 2, false }, { result.code, fs.exists("ran") })
    expect.contains(result.stderr, "FLEMMA_SANDBOX_PROFILE", "workspace-write-network")
  end)

  it("yields to the other keys of its layer", function()
    confined.setup({ profile = "workspace-write", policy = { network = true } })
    assert.is_true(confined.can_connect())
  end)

  it("confines although a weaker layer had switched the sandbox off", function()
    policy.file({ enabled = false })
    assert.same({ true, false }, { writes_outside({}), writes_outside({ "--profile", "read-only" }) })
  end)

  it("closes a home that a weaker layer had opened, and opens none", function()
    policy.file({ policy = { home = "write" } })
    confined.setup({ profile = "read-only" })
    assert.is_false(confined.can_write(world.home .. "/file"))
    policy.file({ policy = { home = "restricted" } })
    confined.setup({ profile = "hardened" })
    assert.equal("restricted", frontmatter.policy().home)
  end)

  it("keeps a weaker layer's ro_paths", function()
    policy.file({ policy = { ro_paths = { fs.mkdir("vendor") } } })
    policy.stops({ profile = "hardened" }, "touch vendor/file", { policy = { ro_paths = {} } })
  end)
end)
