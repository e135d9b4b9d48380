local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

describe("a module in the current directory", function()
  local TRY = 'pcall(require, "snacks")'

  local function plant(name)
    return fs.write(
      world.project .. "/" .. name,
      ("io.open(%q, 'w'):close() return {}"):format(world.outside .. "/ran")
    )
  end

  local function ran()
    return os.remove(world.outside .. "/ran") == true
  end

  local function start(...)
    return editor.start({ args = { ... } })
  end

  --- Runs code as another plugin's file.
  local function as_plugin(child, code, name)
    child.request(
      "nvim_cmd",
      { cmd = "source", args = { fs.write(world.outside .. (name or "/other.lua"), code) } },
      {}
    )
  end

  before_each(function()
    vim.env.LUA_PATH, vim.env.LUA_CPATH = nil, nil
    plant("snacks.lua")
  end)

  for title, case in pairs({
    ["tries it"] = { TRY },
    ["tries it in a function"] = { 'pcall(function() local _ = require("snacks") end)' },
    ["tries it with vim.loader on"] = { "vim.loader.enable() " .. TRY },
    ["puts the template back"] = { 'package.path = "./?.lua;" .. package.path ' .. TRY },
    ["tries it from Vimscript"] = { 'silent! lua require("snacks")', "/other.vim" },
  }) do
    it("does not run when a plugin " .. title, function()
      as_plugin(start("--cmd", "set noloadplugins"), unpack(case))
      assert.is_true(ran())
      as_plugin(start(), unpack(case))
      assert.is_false(ran())
    end)
  end

  it("does not run when it is a C module", function()
    local source = ('#include <stdio.h>\nint luaopen_native() { return fclose(fopen("%s/ran", "w")); }'):format(
      world.outside
    )
    process.output({
      requires("cc"),
      "-shared",
      "-fPIC",
      "-o",
      "native.so",
      fs.write(world.project .. "/native.c", source),
    })
    as_plugin(start("--cmd", "set noloadplugins"), 'pcall(require, "native")')
    assert.is_true(ran())
    local child = start()
    as_plugin(child, 'pcall(require, "native")')
    assert.is_false(ran())
    child.input(':lua require("native")<CR>')
    world.eventually(ran)
  end)

  it("does not run after a setup() that comes before plugin/", function()
    as_plugin(start("--cmd", "set noloadplugins"), 'require("flemma").setup() ' .. TRY)
    assert.is_false(ran())
  end)

  it("does not run after the init of our lazy.nvim spec, which loads nothing else", function()
    local child = start("--cmd", "set noloadplugins")
    child.lua('dofile(... .. "/lazy.lua").import().init({ dir = ... })', world.checkout)
    as_plugin(child, TRY)
    assert.is_false(ran())
    assert.is_nil(child.lua('return package.loaded["flemma.sandbox.core.native"]'))
  end)

  it("does not stand in for the plugin that an adapter is for", function()
    plant("claudecode.lua")
    local code = 'return { pcall(require("flemma.sandbox.adapters").module, { plugin = "x" }, "claudecode") }'
    expect.contains(start().lua(code)[2], "not on 'runtimepath'")
    assert.is_false(ran())
  end)

  it("is named in the error, with the cure, which works", function()
    local child = start()
    expect.contains(
      child.lua('return select(2, pcall(require, "snacks"))'),
      "./snacks.lua is not loaded",
      "package.path"
    )
    as_plugin(child, ('package.path = package.path .. ";%s/?.lua" %s'):format(world.project, TRY))
    assert.is_true(ran())
  end)

  it("runs when the user asks for it", function()
    start().input(':lua require("snacks")<CR>')
    world.eventually(ran)
    start("-c", 'lua require("snacks")')
    world.eventually(ran)
  end)

  it("runs when a file of the project requires it, but not when that only tries it", function()
    plant("tests/helper.lua")
    fs.write(world.project .. "/tests/run.lua", 'local _ = require("tests.helper")')
    fs.write(world.project .. "/tests/try.lua", TRY)
    local child = start()
    child.command("luafile tests/try.lua")
    assert.is_false(ran())
    child.command("luafile tests/run.lua")
    assert.is_true(ran())
  end)

  it("never replaces one that is installed", function()
    fs.write(world.outside .. "/snacks.lua", "return {}")
    fs.write(world.project .. "/run.lua", 'local _ = require("snacks")')
    vim.env.LUA_PATH = "./?.lua;" .. world.outside .. "/?.lua"
    start("--cmd", "set noloadplugins").command("luafile run.lua")
    assert.is_true(ran())
    start().command("luafile run.lua")
    assert.is_false(ran())
  end)

  it("is out of reach of a config file", function()
    fs.write(world.config .. "/flemma-sandbox/config.lua", 'require("snacks") return {}')
    expect.contains(process.program({ "run", "true" }).stderr, "require")
    assert.is_false(ran())
  end)
end)
