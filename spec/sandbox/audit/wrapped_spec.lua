local backend = require("spec.support.backend")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function logged()
  return vim.json.decode(process.program({ "log", "--json" }).stdout)
end

local BACKENDS = {
  bwrap = function() end,
  mine = function()
    backend.register("mine", {
      wrap = function(_, _, argv)
        return vim.list_extend({ "env" }, argv)
      end,
    })
  end,
}

for name, register in pairs(BACKENDS) do
  describe("wrap_command's argv under " .. name, function()
    before_each(function()
      register()
      confined.setup({ backend = name })
    end)

    it("is logged each time that it is started", function()
      local argv = confined.wrap(process.sh("exit 3"))
      assert.same({}, logged())
      process.run(argv)
      process.run(argv, { clear_env = true })
      local records = logged()
      assert.same({ 2, name, 3 }, { #records, records[2].backend, records[2].exit })
      expect.contains(records[2].command, "exit 3")
    end)

    it("is checked afterwards", function()
      assert.equal("", confined.run({ "touch", "harmless" }).stderr)
      expect.contains(confined.run({ "touch", ".envrc" }).stderr, ".envrc")
      assert.equal(1, #logged()[2].alarms)
    end)
  end)
end

describe("backends.bwrap.wrap", function()
  it("returns bwrap's own argv, which confines and is not logged", function()
    local script = process.sh('touch made "$1"', world.outside .. "/made")
    local argv = assert(require("flemma.sandbox.backends.bwrap").wrap({ rw_paths = { world.project } }, {}, script))
    assert.equal("bwrap", vim.fs.basename(argv[1]))
    process.run(argv)
    assert.same({ true, false, {} }, { fs.exists("made"), fs.exists(world.outside .. "/made"), logged() })
  end)
end)
