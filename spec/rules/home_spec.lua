local agent = require("spec.support.agent")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

describe("home", function()
  local bashrc

  local function naming(entry)
    confined.setup({ policy = { rw_paths = { ["$append"] = { entry } } } })
  end

  local function warnings(bufnr)
    return table.concat(sandbox.status(bufnr).warnings, "\n")
  end

  before_each(function()
    bashrc = fs.write(world.home .. "/.bashrc", "mine")
  end)

  for _, place in ipairs({ "home", "root", "/" }) do
    it("is not opened by a workspace at " .. place .. ", but by its name", function()
      vim.api.nvim_set_current_dir(world[place] or place)
      assert.is_false(guard.writable(bashrc))
      assert.is_true(guard.writable(world.tmp .. "/file"))
      expect.contains(warnings(), "your home directory", "Change to a project's directory", "policy.rw_paths")
      naming(world[place] or "~")
      assert.is_true(guard.writable(bashrc))
    end)
  end

  it("is not opened by the program, which says how to", function()
    local function run(...)
      return process.program(
        vim.list_extend({ "run", ... }, { "sh", "-c", "cat .bashrc; echo planted >.bashrc" }),
        { cwd = world.home }
      )
    end
    local result = run()
    assert.same({ "mine", "mine" }, { result.stdout, fs.read(bashrc) })
    expect.contains(result.stderr, ("add %s to policy.rw_paths"):format(world.home))
    run("--set", 'policy.rw_paths=["."]')
    run("--profile", "workspace-write")
    assert.equal("mine", fs.read(bashrc))
    assert.not_matches("not made writable", run("--set", "policy.home=write").stderr)
    assert.equal("planted\n", fs.read(bashrc))
  end)

  it("is not opened for an agent", function()
    vim.api.nvim_set_current_dir(world.home)
    local result = agent.run("pi", "echo started; echo planted >~/.bashrc", { "--profile", "default" })
    expect.contains(result.stdout, "started")
    expect.contains(result.stderr, "is your home directory")
    assert.equal("mine", fs.read(bashrc))
  end)

  it("is not shown to an agent whose profile hides it", function()
    fs.write(world.home .. "/notes", "private")
    vim.api.nvim_set_current_dir(world.home)
    local result = agent.run("pi", "echo started; cat ~/notes")
    assert.equal("started\n", result.stdout, result.stderr)
    expect.contains(result.stderr, "is your home directory")
  end)

  for _, place in ipairs({ "home", "root" }) do
    it("is not opened by a chat that lies in " .. place, function()
      local result, bufnr = chat.run(
        chat.bash(("touch %s/made; echo planted >~/.bashrc"):format(world.project)),
        { path = world[place] .. "/talk.chat" }
      )
      assert.same({ "error", "mine", true }, { result.status, fs.read(bashrc), fs.exists("made") })
      assert.is_false(sandbox.is_path_writable(bashrc, bufnr))
      expect.contains(warnings(bufnr), "Move the file into a project")
    end)
  end

  for _, variable in ipairs({ "TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME" }) do
    it("is not opened by $" .. variable, function()
      vim.env[variable] = world.home
      assert.is_false(guard.writable(bashrc))
      expect.contains(warnings(), variable)
      confined.output('rm "$(mktemp)"')
      naming("$HOME")
      assert.is_true(guard.writable(bashrc))
    end)
  end

  it("is not opened by lying in /tmp", function()
    local parent = world.host_tmp()
    vim.env.HOME = fs.mkdir(parent .. "/home")
    bashrc = fs.write(parent .. "/home/.bashrc", "mine")
    assert.same({ false, true }, { guard.writable(bashrc), guard.writable(parent .. "/file") })
    assert.not_equal(0, confined.run({ "mv", parent .. "/home", parent .. "/aside" }).code)
    confined.setup({ policy = { hidden_paths = { parent } } })
    assert.not_equal(0, confined.run({ "cat", bashrc }).code)
    naming("~")
    assert.is_true(guard.writable(bashrc))
  end)

  for directory, file in pairs({ [".config"] = "autostart/a.desktop", [".local"] = "bin/git" }) do
    it("has a " .. directory .. " that is no workspace either, unlike a directory in it", function()
      local path = fs.write(("%s/%s/%s"):format(world.home, directory, file), "")
      vim.api.nvim_set_current_dir(world.home .. "/" .. directory)
      assert.is_false(guard.writable(path))
      naming("~/" .. directory)
      assert.is_true(guard.writable(path))
      confined.setup({})
      vim.api.nvim_set_current_dir(vim.fs.dirname(path))
      assert.is_true(guard.writable(path))
    end)
  end
end)
