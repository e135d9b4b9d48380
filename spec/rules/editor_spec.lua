local confined = require("spec.support.confined")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function with(...)
  return { rw_paths = { ["$append"] = { ... } } }
end

--- Commands then write to the real ~/.cache and ~/.local/share, so that the editor guard has to hold alone.
local REAL_HOME = { guards = { home = false } }

describe("the editor guard", function()
  describe("and sockets", function()
    local open = { sockets = true }

    local function drive(address)
      return { vim.v.progpath, "--clean", "--headless", "--server", address, "--remote-expr", "6 * 7" }
    end

    local function assert_hidden_from_own_commands(child, address)
      local function answer(guarded)
        return child.lua(
          [[local argv, guarded = ...
          require("flemma").setup({ sandbox = { policy = { sockets = true, guards = { editor = guarded } } } })
          return assert(require("flemma.sandbox").wrap_command(argv))]],
          drive(address),
          guarded
        )
      end
      expect.contains(process.run(answer(false)).stdout, "42")
      local refused = process.run(answer(true))
      expect.contains(refused.stderr, "E247")
      assert.not_matches("42", refused.stdout)
    end

    it("removes $NVIM, and hides the socket that it named", function()
      local address = world.outside .. "/parent"
      editor.start({ args = { "--listen", address } }).lua("return 1")
      vim.env.NVIM = address
      guard.without("editor", function()
        assert.not_equal("", confined.output('echo "$NVIM"'))
        expect.contains(confined.run(drive(address)).stdout, "42")
      end, open)
      assert.equal("", confined.output('echo "$NVIM"'))
      assert.equal("\n", guard.run('echo "$NVIM"').stdout)
      expect.contains(confined.run(drive(address)).stderr, "E247")
    end)

    for _, place in ipairs({ "project", "outside", "tmp", "runtime" }) do
      it("hides a socket that the editor was told to open in " .. place, function()
        local address = world[place] .. "/chosen"
        assert_hidden_from_own_commands(editor.start({ args = { "--listen", address } }), address)
      end)
    end

    it("hides a socket opened later", function()
      local child = editor.start()
      assert_hidden_from_own_commands(child, child.lua("return vim.fn.serverstart(...)", world.project .. "/later"))
    end)

    it("hides a socket with a relative name after :cd", function()
      local child = editor.start({ args = { "--listen", "./relative" }, env = { PWD = world.project } })
      child.command("cd " .. world.outside)
      assert_hidden_from_own_commands(child, world.project .. "/relative")
    end)

    for name, env in pairs({
      ["in the runtime directory"] = {},
      ["under another NVIM_APPNAME"] = { NVIM_APPNAME = "astro" },
      ["without a runtime directory"] = false,
    }) do
      it("hides another Neovim's socket " .. name, function()
        vim.env.XDG_RUNTIME_DIR = env and world.runtime or nil
        local address = editor.start({ env = env or nil }).lua("return vim.v.servername")
        guard.without("editor", function()
          expect.contains(confined.run(drive(address)).stdout, "42")
        end, open)
        expect.contains(confined.run(drive(address)).stderr, "E247")
      end)
    end

    it("warns of a TCP address, which no mount can hide", function()
      local child = editor.start({ args = { "--listen", "127.0.0.1:0" } })
      local warnings = child.lua("return require('flemma.sandbox').status().warnings")
      expect.contains(table.concat(warnings), "Neovim listens on 127.0.0.1:", "policy.network = false")
    end)
  end)

  it("closes Neovim's four directories, even before they exist", function()
    guard.protects("editor", {
      world.config .. "/nvim/init.lua",
      world.data .. "/nvim/site/plugin/planted.lua",
      world.cache .. "/nvim/luac/planted.luac",
      world.state .. "/nvim/trust",
    }, with(world.home))
    assert.is_true(guard.writable(world.config .. "/other/file"))
  end)

  it("closes them under NVIM_APPNAME too", function()
    vim.env.NVIM_APPNAME = "astro"
    guard.protects("editor", { world.data .. "/astro/planted.lua", world.data .. "/nvim/planted.lua" }, REAL_HOME)
  end)

  for title, file in pairs({
    ["its config"] = "/.config/astro/init.vim",
    ["its Lua config"] = "/.config/astro/lua/options.lua",
    ["its ShaDa file"] = "/.local/state/astro/shada/main.shada",
  }) do
    it("closes them for another NVIM_APPNAME, known by " .. title, function()
      fs.write(world.config .. "/astro/init.lua", "")
      confined.setup({ policy = with(world.home) })
      assert.is_true(guard.writable(world.config .. "/astro/init.lua"))
      fs.write(world.home .. file, "")
      guard.protects("editor", { world.data .. "/astro/site/plugin/planted.lua" }, with(world.home, world.data))
    end)
  end

  it("closes them for an NVIM_APPNAME that is a path", function()
    fs.mkdir(world.state .. "/editors/astro/shada")
    guard.protects("editor", { world.config .. "/editors/astro/init.lua" }, with(world.home))
  end)

  it("closes Neovim's part of each shared XDG directory", function()
    vim.env.XDG_DATA_DIRS = "/usr/share::" .. world.tmp .. "/exports/share/"
    vim.env.XDG_CONFIG_DIRS = world.tmp .. "/xdg:/etc/xdg"
    guard.protects("editor", {
      world.tmp .. "/exports/share/nvim/site/plugin/planted.lua",
      world.tmp .. "/xdg/nvim/sysinit.vim",
    })
    assert.is_true(guard.writable(world.tmp .. "/exports/share/icons/file"))
  end)

  it("closes direnv's list of allowed files, wherever the data directory is", function()
    vim.env.XDG_DATA_HOME = fs.mkdir(world.tmp .. "/data")
    guard.protects("editor", { world.tmp .. "/data/direnv/allow/0123" }, with(world.tmp .. "/data/direnv"))
  end)

  describe("and the editor's search paths", function()
    local function extend(option, entry)
      world.replace(vim.go, option, vim.go[option] .. "," .. entry)
    end

    it("closes each writable entry, as soon as it is added", function()
      local files = vim.tbl_map(function(name)
        return fs.write(world.tmp .. name, "")
      end, { "/a,b/lua/x.lua", "/packs/pack/p/opt/q/x.lua", "/rocks/x.lua", "/libs/x.txt" })
      assert.is_true(sandbox.is_path_writable(files[1]))
      extend("runtimepath", world.tmp .. "/a\\,b")
      extend("packpath", world.tmp .. "/packs")
      world.replace(package, "path", package.path .. ";" .. world.tmp .. "/rocks/?.lua")
      world.replace(package, "cpath", package.cpath .. ";" .. world.tmp .. "/libs/?.so")
      assert.is_false(sandbox.is_path_writable(files[1]))
      guard.protects("editor", files)
    end)

    it("closes a plugin within the workspace, but not the one that is the workspace", function()
      local file = fs.write(world.project .. "/after/plugin/x.lua", "")
      extend("runtimepath", world.project .. "/after")
      guard.protects("editor", { file })
      extend("runtimepath", world.project)
      assert.is_true(guard.writable(file))
    end)

    it("launches with hundreds of plugins", function()
      local plugins = {}
      for index = 1, 400 do
        plugins[index] = fs.mkdir(("%s/nvim/lazy/a-plugin-with-a-long-name-%d.nvim"):format(world.data, index))
      end
      extend("runtimepath", table.concat(plugins, ","))
      assert.is_true(guard.writable(world.project .. "/file"))
    end)

    it("leaves the temporary directory open", function()
      world.replace(package, "path", package.path .. ";" .. world.tmp .. "/?.lua")
      assert.is_true(guard.writable(world.tmp .. "/file"))
    end)
  end)

  describe("and a path from tempname()", function()
    local child, name

    before_each(function()
      vim.env.XDG_RUNTIME_DIR = nil
      child = editor.start()
      name = child.lua("return vim.fn.tempname()")
    end)

    local function reaches_editor()
      local address = child.lua("return vim.v.servername")
      local argv = { vim.v.progpath, "--clean", "--headless", "--server", address, "--remote-expr", "6 * 7" }
      expect.contains(process.run(argv).stdout, "42")
      return confined.run(argv).stdout:find("42") ~= nil
    end

    for kind, make in pairs({ directory = fs.mkdir, file = fs.write, ["name that is not there yet"] = tostring }) do
      it("opens a " .. kind .. " that rw_paths names, and nothing beside it", function()
        make(name)
        local target = kind == "file" and name or name .. "/file"
        assert.is_false(sandbox.is_path_writable(target))
        confined.setup({ policy = with(name) })
        assert.is_true(guard.writable(target))
        assert.is_false(guard.writable(name .. "-beside"))
        assert.is_false(reaches_editor())
      end)
    end

    it("shows one that ro_paths names", function()
      fs.write(name, "text")
      assert.not_equal(0, confined.run({ "cat", name }).code)
      confined.setup({ policy = { ro_paths = { name } } })
      assert.equal("text", confined.run({ "cat", name }).stdout)
    end)

    it("keeps the directory with the sockets closed, even when it is named", function()
      confined.setup({ policy = with(vim.fs.dirname(name)) })
      assert.is_false(guard.writable(name))
      assert.is_false(reaches_editor())
    end)

    it("opens none through a link that a command could have made", function()
      confined.setup({ policy = with(fs.link(fs.mkdir(name), world.project .. "/out")) })
      assert.is_false(guard.writable(name .. "/file"))
    end)
  end)

  it("closes a shell's start-up file that is a link into the workspace, until rw_paths names it", function()
    local file = fs.write(world.project .. "/bashrc", "")
    fs.link(file, world.home .. "/.bashrc")
    local settings = fs.write(world.project .. "/claude.json", "{}")
    fs.link(settings, world.home .. "/.claude/settings.json")
    guard.protects("editor", { file, settings })
    assert.is_true(guard.writable(fs.write(world.project .. "/.zshrc", "")))
    confined.setup({ policy = with("~/.bashrc") })
    assert.is_true(guard.writable(file))
  end)

  it("closes what a shell's start-up file sources from the workspace, until rw_paths names it", function()
    local file = fs.write(world.project .. "/aliases.sh", "")
    fs.write(world.project .. "/topics/git.zsh", "")
    fs.write(
      world.home .. "/.bashrc",
      ("work() {\n  . %s/other.sh\n}\n. $PWD/other.sh; . ~/.more"):format(world.project)
    )
    fs.write(
      world.home .. "/.more",
      ('top="%s"\n[ -f "$top/aliases.sh" ] && . "$top/aliases.sh"'):format(world.project)
    )
    fs.write(
      world.home .. "/.zshrc",
      ("for f in %s/{local.zsh,topics/*.zsh}; do source $f; done"):format(world.project)
    )
    guard.protects("editor", { file, world.project .. "/topics/git.zsh", world.project .. "/topics/new.zsh" })
    guard.run("echo planted >local.zsh")
    assert.is_false(fs.exists(world.project .. "/local.zsh"))
    assert.is_true(guard.writable(world.project .. "/other.sh"))
    confined.setup({ policy = with(file) })
    assert.is_true(guard.writable(file))
  end)

  it("closes podman's storage, which holds the image of the container profile", function()
    local layer = world.data .. "/containers/storage/overlay/layer"
    fs.write(layer, "")
    guard.protects("editor", { layer }, REAL_HOME)
  end)

  it("closes our own config, state and code", function()
    guard.protects("editor", {
      world.config .. "/flemma-sandbox/conf.d/notes",
      world.state .. "/flemma-sandbox/planted",
      world.checkout .. "/lua/planted.txt",
    }, with(world.home, world.checkout))
  end)

  it("beats an entry of rw_paths, and says so", function()
    local plugins = fs.mkdir(world.data .. "/nvim/lazy")
    guard.protects("editor", { plugins .. "/planted.lua" }, with(plugins))
    expect.contains(table.concat(sandbox.status().warnings), plugins .. " is not writable although it is listed")
  end)

  it("keeps a guarded directory and its parents from being moved aside", function()
    fs.mkdir(world.data .. "/nvim")
    vim.env.XDG_STATE_HOME = world.outside -- whatever holds the stages stays pinned without the guard
    guard.stops("editor", 'mv "$XDG_DATA_HOME/nvim" "$XDG_DATA_HOME/aside"')
    guard.stops("editor", "mv ~/.local ~/aside", with(world.home))
  end)

  it("holds after a command has made the parent unsearchable", function()
    local plugin = fs.write(world.data .. "/nvim/plugin.lua", "mine")
    confined.output('chmod 0 "$XDG_DATA_HOME"')
    confined.run(process.sh('chmod 700 "$XDG_DATA_HOME"; echo planted >"$1"', plugin))
    fs.chmod(world.data, "700")
    assert.equal("mine", fs.read(plugin))
  end)

  it("follows dotfile links into the workspace", function()
    fs.link(fs.mkdir(world.project .. "/nvim"), world.config .. "/nvim")
    fs.link(fs.write(world.project .. "/sandbox.lua", "return {}"), world.config .. "/flemma-sandbox/config.lua")
    guard.protects("editor", { world.project .. "/nvim/init.lua", world.project .. "/sandbox.lua" })
    assert.is_true(guard.writable(world.project .. "/zshrc"))
  end)

  it("closes the files that run when the project is opened", function()
    local files = vim.tbl_map(function(name)
      return fs.write(world.project .. "/" .. name)
    end, { ".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".envrc" })
    guard.protects("editor", files)
    guard.stops("editor", "rm .envrc")
  end)

  it("closes the image's lock file", function()
    local lock = fs.write(world.project .. "/image.lock.json", "{}")
    assert.equal(0, confined.run({ "tee", lock }).code)
    confined.setup({ image = { lock = "image.lock.json" } })
    expect.contains(confined.run({ "tee", lock }).stderr, "Read-only file system")
  end)

  it("yields the workspace, and nothing beside it", function()
    local plugin = fs.mkdir(world.data .. "/nvim/lazy/mine")
    vim.api.nvim_set_current_dir(plugin)
    guard.protects("editor", { world.data .. "/nvim/lazy/other/init.lua" }, REAL_HOME)
    assert.is_true(guard.writable(plugin .. "/init.lua"))
    expect.contains(table.concat(sandbox.status().notices), "that guard yields there")
  end)

  it("yields our code to someone who works on it, but not the built programs", function()
    vim.api.nvim_set_current_dir(world.checkout)
    assert.is_true(guard.writable(world.checkout .. "/lua/scratch.txt"))
    for name in vim.fs.dir(world.checkout .. "/build") do
      if name:find("^flemma%-sandbox") then
        local script = "test -w build/" .. name
        assert.is_false(sandbox.is_path_writable("build/" .. name), name)
        guard.stops("editor", script)
      end
    end
    expect.contains(confined.run({ "mv", "-T", "build", "lua" }).stderr, "busy")
  end)
end)

describe("a program that runs outside", function()
  local function plant(directory)
    fs.script(directory .. "/bwrap", ('touch "%s/ran"; exec "%s" "$@"'):format(world.outside, vim.fn.exepath("bwrap")))
  end

  local function planted_ran()
    assert.is_true(sandbox.validate_backend())
    confined.output("true")
    assert.equal(0, guard.run("true").code)
    assert.equal(0, process.program({ "run", "--", "true" }).code)
    return fs.exists(world.outside .. "/ran")
  end

  for _, case in ipairs({
    { "a read-only directory", "outside", "%s/bin", true },
    { "the workspace", "project", "%s/bin" },
    { "a relative entry", "project", "bin" },
    { "a writable directory", "cache", "%s/bin" },
  }) do
    it((case[4] and "is" or "is never") .. " taken from " .. case[1] .. " on PATH", function()
      plant(world[case[2]] .. "/bin")
      vim.env.PATH = case[3]:format(world[case[2]]) .. ":" .. vim.env.PATH
      assert.equal(case[4] or false, planted_ran())
    end)
  end

  for what, case in pairs({
    ["a workspace that is read-only for now"] = { "project", {} },
    ["a directory that rw_paths opens"] = { "outside", { "../outside" } },
  }) do
    it("is never taken from " .. what, function()
      plant(world[case[1]] .. "/bin")
      world.put_on_path(world[case[1]] .. "/bin")
      policy.file({ policy = { rw_paths = case[2] } })
      assert.is_false(planted_ran())
    end)
  end

  it("is never reached through a link that a command could have made", function()
    plant(world.outside .. "/bin")
    vim.env.PATH = fs.link(world.outside .. "/bin", world.cache .. "/bin") .. ":" .. vim.env.PATH
    assert.is_false(planted_ran())
  end)

  it("is guarded when the user names one in a writable place", function()
    plant(world.project)
    confined.setup({ backends = { bwrap = { path = world.project .. "/bwrap" } } })
    assert.is_false(guard.writable(world.project .. "/bwrap"))
  end)
end)

describe("an entry of rw_paths", function()
  it("is refused once a command has turned it into a link that leaves the writable paths", function()
    fs.mkdir(world.project .. "/out")
    confined.writable("urn:flemma:cwd", world.project .. "/out")
    confined.output('rmdir out && ln -s "$1" out', world.outside)
    assert.is_false(guard.writable(world.outside .. "/file"))
    expect.contains(table.concat(sandbox.status().warnings), "a link that a command could have made")
  end)

  it("may be a link that no command could have made", function()
    confined.writable("urn:flemma:cwd", fs.link(world.outside, world.home .. "/out"))
    assert.is_true(guard.writable(world.outside .. "/file"))
  end)
end)
