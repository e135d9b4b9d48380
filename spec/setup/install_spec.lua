-- Each way of installing runs the demo's chat with nothing of the checkout in reach.

local editor = require("spec.support.editor")
local examples = require("spec.support.examples")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local RUN_CHAT = [[
  local function text()
    return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n")
  end
  vim.cmd("Flemma tool:run")
  vim.wait(60000, function()
    return text():find("Tool Result") and not text():find("%(approved")
  end)
  io.write(debug.getinfo(require("flemma.sandbox").run).source, "\n")
  io.write(text(), "\nmarker: ", vim.fn.synIDattr(vim.fn.synID(1, 1, 1), "name"), "\n")
  vim.cmd("checkhealth flemma")
  vim.wait(60000, function()
    return vim.bo.filetype == "checkhealth"
  end)
  io.write(text(), "\n", vim.fn.getcompletion("flemma-sandbox-rec", "help")[1] or "no help")
  vim.cmd("qall!")
]]

local function runs_the_demo(installed_under, startup, env)
  process.output({
    "cp",
    "-R",
    world.checkout .. "/doc/examples/project/.",
    world.checkout .. "/doc/examples/demo.chat",
    ".",
  })
  fs.write(world.outside .. "/precious.txt", "Still here.")
  local argv =
    { editor.program(), "-u", fs.write(world.root .. "/init.lua", startup), "-n", "-i", "NONE", "--headless" }
  local output = process.output(
    vim.list_extend(argv, { "demo.chat", "-S", fs.write(world.root .. "/run.lua", RUN_CHAT) }),
    { env = env }
  )
  expect.contains(output, "@" .. installed_under, "`count`\n\n```\n3\n", "`copy` (error)", "Sandbox: write denied")
  expect.contains(output, "has loaded the native module", "flemma-sandbox-recipes", "marker: flemmaChatYou")
  assert.equal("Still here.", fs.read(world.outside .. "/precious.txt"))
end

--- The checkout's build stands in for the one that `make` would make.
local function deploy(prefix)
  process.output(
    { "make", "-o", "build", "install", "PREFIX=/opt/flemma", "DESTDIR=" .. world.root .. "/staging" },
    { cwd = world.checkout }
  )
  assert(vim.uv.fs_rename(world.root .. "/staging/opt/flemma", prefix))
  return prefix
end

describe("make install", function()
  it("gives a plugin that Neovim finds by itself, wherever the prefix is moved", function()
    local prefix = deploy(world.root .. "/prefix")
    runs_the_demo(prefix, "", { XDG_DATA_DIRS = prefix .. "/share" })
    expect.contains(fs.read(prefix .. "/lib/flemma-sandbox/doc/tags"), "flemma-sandbox-options")
  end)

  it("gives a program that confines, and a man page with every command", function()
    local prefix = deploy(world.root .. "/prefix")
    local program = prefix .. "/bin/flemma-sandbox"
    process.run({ program, "run", "touch", "made", world.outside .. "/made" })
    assert.same({ true, false }, { fs.exists("made"), fs.exists(world.outside .. "/made") })
    local page = fs.read(prefix .. "/share/man/man1/flemma-sandbox.1")
    for name in process.output({ program, "--help" }):match("Commands:(.-)\n\n"):gmatch("\n  (%a+)") do
      expect.contains(page, "\\fB" .. name .. "\\fR")
    end
  end)
end)

describe("the rock", function()
  it("works with its Lua, its programs and its plugin directory apart", function()
    local source, tree = fs.mkdir(world.root .. "/source"), world.root .. "/tree"
    for _, name in ipairs({ "build", "doc", "lua", "plugin", "scripts", "syntax" }) do
      process.output({ "cp", "-Rp", world.checkout .. "/" .. name, source })
    end
    fs.write(source .. "/Makefile", "built:\n")
    local rockspec = "scripts/flemma-sandbox-scm-1.rockspec"
    process.output({ requires("luarocks"), "--lua-version", "5.1", "--tree", tree, "make", rockspec }, { cwd = source })
    fs.remove(source)
    local startup = ("package.path = %q .. package.path; vim.opt.runtimepath:append(%q)"):format(
      tree .. "/share/lua/5.1/?.lua;" .. tree .. "/share/lua/5.1/?/init.lua;",
      tree .. "/lib/luarocks/rocks-5.1/flemma-sandbox/scm-1"
    )
    runs_the_demo(tree, startup)

    -- With Lua's own order, where the current directory comes first.
    local planted = ("io.open(%q, 'w'):close() return {}"):format(world.outside .. "/ran")
    fs.write(world.project .. "/flemma/sandbox/status/report.lua", planted)
    local child = editor.start({
      checkout = tree .. "/lib/luarocks/rocks-5.1/flemma-sandbox/scm-1",
      env = { LUA_PATH = ("./?.lua;%s/share/lua/5.1/?.lua;%s/share/lua/5.1/?/init.lua"):format(tree, tree) },
    })
    expect.contains(
      child.lua("return debug.getinfo(select(2, next(require('flemma.sandbox.status.report')))).source"),
      tree
    )
    assert.is_false(fs.exists(world.outside .. "/ran"))
    assert.is_false(child.lua("return require('flemma.sandbox').is_path_writable('flemma/sandbox/status/report.lua')"))
    assert.equal("ran", process.output({ tree .. "/bin/flemma-sandbox", "run", "echo", "ran" }))
  end)
end)

describe("vim.pack", function()
  it("builds the plugin with the manual's hook", function()
    if not vim.pack then
      world.skip("this Neovim has no vim.pack")
    end
    local source = fs.mkdir(world.root .. "/flemma-sandbox")
    process.output({ "cp", "-R", "doc", "lua", "plugin", "syntax", source }, { cwd = world.checkout })
    fs.write(source .. "/Makefile", 'all:\n\tcp -Rp "$$BUILT" build\n')
    git.init(source)
    git.run(source, "add", ".")
    git.run(source, "commit", "-qm", "plugin")
    local startup = examples.containing("vim.pack.add").text:gsub("/path/to/flemma%-sandbox", source)
    runs_the_demo(world.data, startup, { BUILT = world.checkout .. "/build" })
  end)
end)

describe("completion", function()
  local function script(shell, name)
    return fs.write(
      world.root .. "/completion/" .. name,
      process.output({ process.PROGRAM, "completion", shell }) .. "\n"
    )
  end

  local function in_bash(...)
    local code = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
      .. '_flemma_sandbox x "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"'
    return process.output({ "bash", "-c", code, script("bash", "bash"), "flemma-sandbox", ... })
  end

  local function in_zsh(...)
    local code = "compadd() { while [[ $1 != -- ]]; do shift; done; shift; print -r -- ${(M)@:#$words[-1]*} }; "
      .. 'fpath=($1); shift; words=("$@"); CURRENT=$#; autoload _flemma-sandbox; _flemma-sandbox'
    local directory = vim.fs.dirname(script("zsh", "_flemma-sandbox"))
    return process.output({ requires("zsh"), "-fc", code, "zsh", directory, "flemma-sandbox", ... })
  end

  local function in_fish(...)
    local code = "source $argv[1]; complete -C $argv[2] | cut -f1"
    return process.output({
      requires("fish"),
      "--no-config",
      "-c",
      code,
      script("fish", "f.fish"),
      table.concat({ "flemma-sandbox", ... }, " "),
    })
  end

  for shell, complete in pairs({ bash = in_bash, zsh = in_zsh, fish = in_fish }) do
    it("offers commands, options and their values in " .. shell, function()
      assert.equal("doctor", complete("doc"))
      assert.same({ "claude", "discard" }, { complete("agent", "cl"), complete("review", "dis") })
      assert.equal("--project-dir", complete("run", "--proj"))
      assert.equal("hardened", complete("run", "--profile", "hard"))
      world.put_on_path(vim.fs.dirname(process.PROGRAM))
      process.output({ process.PROGRAM, "run", "--name", "website", "--", "true" })
      assert.same({ "website", "website" }, { complete("stop", "web"), complete("shell", "--name", "web") })
      assert.equal("policy.filter_passwd=", complete("status", "--set", "policy.filter_p"))
    end)
  end
end)
