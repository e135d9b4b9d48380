local chat = require("spec.support.chat")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function assert_reported(script, name, change)
  local result, sentence = guard.run(script), ("%s/%s was %s"):format(world.project, name, change)
  assert.equal(0, result.code, result.stdout)
  expect.contains(result.said, sentence)
  assert.is_true(chat.notified(sentence))
end

describe("the check after a run", function()
  for _, name in ipairs({ ".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".envrc" }) do
    it("reports a new " .. name .. ", sets it aside, and closes it once it is restored", function()
      assert_reported("echo text >" .. name, name, "created")
      assert.is_false(fs.exists(name))
      process.output({ process.PROGRAM, "restore", name })
      assert.equal("text\n", fs.read(name))
      assert.is_false(guard.writable(world.project .. "/" .. name))
    end)
  end

  it("says nothing with the guard off", function()
    guard.without("editor", function()
      assert.same({}, guard.run("touch .envrc").notes)
    end)
  end)

  it("covers the write tool, a cancelled command, and the program", function()
    expect.contains(chat.run({ "write", { path = ".exrc", content = "" } }).text, ".exrc was created")
    local late = sandbox.run(process.sh("touch .envrc; sleep 60"))
    world.eventually(function()
      return fs.exists(".envrc")
    end)
    late:cancel()
    expect.contains(table.concat(late:wait().notes), ".envrc was created")
    expect.contains(process.program({ "run", "--", "touch", ".nvim.lua" }).stderr, "warning: ", ".nvim.lua was created")
  end)

  it("reports a link to Neovim's cache that was replaced", function()
    require("spec.support.confined").setup({ policy = { guards = { home = false } } })
    fs.link(world.outside, world.cache .. "/nvim")
    expect.contains(guard.run("rm ~/.cache/nvim; mkdir ~/.cache/nvim").said, world.cache .. "/nvim was changed")
    assert.equal(world.outside, vim.uv.fs_readlink(world.cache .. "/nvim"))
  end)

  describe("in a repository", function()
    before_each(function()
      git.init(world.project)
    end)

    for name, script in pairs({
      [".git/commondir"] = "echo . >.git/commondir",
      [".git/config.worktree"] = "git config -f .git/config.worktree core.pager x",
      [".git/modules/m/config"] = "mkdir .git/modules; git clone -qc a.b=c --bare . .git/modules/m",
      ["HEAD"] = "cp .git/HEAD HEAD",
    }) do
      it("reports a new " .. name, function()
        assert_reported(script, name, "created")
      end)
    end

    it("reports hooks and includes that were not there to protect", function()
      fs.remove(".git/hooks")
      git.run(".", "config", "include.path", "../local.inc")
      assert_reported("mkdir .git/hooks; touch .git/hooks/pre-push", ".git/hooks/pre-push", "created")
      assert_reported("git config -f local.inc core.pager x", "local.inc", "created")
    end)

    it("reports a .git link that was pointed elsewhere", function()
      assert(os.rename(".git", "store"))
      fs.link("store", world.project .. "/.git")
      assert_reported("cp -R store copy && ln -sfn copy .git", ".git", "changed")
    end)

    it("reports a config that the next launch could not read", function()
      local result = guard.run("chmod 0 .git")
      fs.chmod(".git", "755")
      assert.equal(1, #result.notes)
      expect.contains(result.said, world.project .. "/.git/", "was put out of reach")
    end)

    it("reports the .git file of one worktree among too many to mount", function()
      git.many_worktrees(world.project, world.project .. "/trees", 20)
      assert_reported("echo 'gitdir: elsewhere' >trees/20/.git", "trees/20/.git", "changed")
    end)

    for _, version in ipairs({ "2", "4" }) do
      it("reports a nested repository that git status would enter, with index version " .. version, function()
        git.run(".", "update-index", "--index-version", version)
        git.init(world.project .. "/vendor/old")
        git.run(".", "add", "vendor/old")
        assert.same({}, guard.run("touch vendor/file && git add -N vendor/file").notes)
        assert_reported("git clone -qc a.b=c . vendor/one && git add vendor/one", "vendor/one/.git/config", "created")
        assert_reported("git -C vendor/old config core.fsmonitor true", "vendor/old/.git/config", "changed")
        assert.same({}, guard.run("git -C vendor/old commit -q --allow-empty -m more").notes)
      end)
    end

    it("reports a repository planted in a submodule that was never checked out", function()
      git.submodule(world.project, "lib")
      git.run(".", "submodule", "-q", "deinit", "lib")
      assert_reported("git init -q lib; git -C lib config a.b c", "lib/.git/config", "created")
    end)

    it("reads an index of SHA-256 names, and survives a damaged one", function()
      fs.remove(".git")
      vim.env.GIT_DEFAULT_HASH = "sha256"
      git.init(world.project)
      assert_reported("git clone -qc a.b=c . nested && git add nested", "nested/.git/config", "created")
      local index = fs.read(".git/index")
      for _, damaged in ipairs({ "", index:sub(1, 90), "DIRC\0\0\0\4" .. ("\255"):rep(300) }) do
        fs.write(".git/index", damaged)
        assert.equal("ran\n", guard.run("echo ran").stdout)
      end
    end)

    it("is silent about ordinary work, and leaves no placeholders", function()
      git.submodule(world.project, "lib")
      local listing = process.output({ "ls", "-A" })
      local result = guard.run("ls -A && git commit -q --allow-empty -m a && git -C lib commit -q --allow-empty -m b")
      assert.same({ 0, listing .. "\n", {} }, { result.code, result.stdout, result.notes })
      assert.equal(listing, process.output({ "ls", "-A" }))
    end)
  end)
end)

describe("a workspace too wide for the sandbox to vouch for", function()
  for name, reason in pairs({ home = "your home directory", root = "above your home directory", ["/"] = "is /" }) do
    it("leaves bash to the user: " .. name, function()
      local bufnr = chat.open({ chat.bash("true") })
      vim.api.nvim_set_current_dir(world[name] or name)
      assert.equal("pending", chat.settle(bufnr)[1].status)
      expect.contains(sandbox.status(bufnr).too_wide, reason)
    end)
  end

  it("does not include a project", function()
    assert.equal("success", chat.run(chat.bash("true")).status)
  end)
end)
