local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local LUA = "lua/flemma/sandbox/"

local SOUND = {
  ["csrc/base/text.c"] = '#include "base/text.h"',
  ["csrc/plan/plan.c"] = '#include "base/text.h"',
  [LUA .. "core/host.lua"] = '-- require("flemma.sandbox.run.launch")',
  [LUA .. "run/files.lua"] = 'require("flemma.sandbox.run.launch")',
  [LUA .. "run/launch.lua"] = 'require("flemma.sandbox.core.host")',
  ["plugin/flemma.lua"] = 'require("flemma.sandbox.run.files")',
}

--- Runs the check on the sound tree with these files written over it.
local function check(changes)
  for file, text in pairs(vim.tbl_extend("force", SOUND, changes)) do
    fs.write(world.project .. "/" .. file, text .. "\n")
  end
  local script = world.checkout .. "/scripts/layers.lua"
  return process.run({ vim.v.progpath, "--clean", "-l", script }, { cwd = world.project })
end

describe("the check of the layers", function()
  it("passes a tree in which everything points down", function()
    local result = check({})
    assert.same({ 0, "" }, { result.code, result.stderr })
  end)

  for name, case in
    vim.spairs({
      ["an include that points up"] = { "csrc/base/text.c", '#include "plan/plan.h"', "base/ comes before plan/" },
      ["a require that points up"] = {
        LUA .. "ui/a.lua",
        'require("flemma.sandbox.run.files")',
        "ui comes before run",
      },
      ["a name that reaches require later"] = { LUA .. "ui/a.lua", 'x = "flemma.sandbox.run."', "ui comes before run" },
      ["a circle in one folder, through a function"] = {
        LUA .. "run/launch.lua",
        'return function() require("flemma.sandbox.run.files") end',
        ("a circle: %srun/files.lua -> %srun/launch.lua -> %srun/files.lua"):format(LUA, LUA, LUA),
      },
      ["a module that is gone"] = { "plugin/flemma.lua", 'require("flemma.sandbox.old")', "there is no module" },
      ["a folder with no place"] = { LUA .. "new/a.lua", "", "a new folder needs its place" },
    })
  do
    it("catches " .. name, function()
      local result = check({ [case[1]] = case[2] })
      assert.equal(1, result.code)
      expect.contains(result.stderr, ("%s:1: %s"):format(case[1], case[3]))
    end)
  end
end)
