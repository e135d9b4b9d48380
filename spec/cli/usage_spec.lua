local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

describe("flemma-sandbox", function()
  it("--help lists the subcommands and options", function()
    local result = process.program({ "--help" })
    assert.same({ 0, "" }, { result.code, result.stderr })
    expect.contains(result.stdout, "run", "status", "--project-dir", "--backend", "--set", "--json", "--version")
  end)

  it("--version prints the version, then the image", function()
    local result = process.program({ "--version" })
    assert.equal(0, result.code)
    assert.matches("^flemma%-sandbox %d+%.%d+%.%d+%S*\nimage %S+\n$", result.stdout)
  end)

  it("works through a link from another directory", function()
    local link = fs.link(process.PROGRAM, world.home .. "/bin/sandbox")
    assert.equal("hello", process.output({ link, "run", "--", "echo", "hello" }))
  end)

  -- The arguments, and what the complaint must mention.
  local MISTAKES = {
    { "", "--help" },
    { "frobnicate", "frobnicate" },
    { "run", "command" },
    { "run --", "command" },
    { "run --frobnicate -- touch ran", "--frobnicate" },
    { "run --backend", "--backend" },
    { "run --project-dir /no/such/project -- touch ran", "/no/such/project" },
    { "run --set policy.network -- touch ran", "policy.network" },
    { "run --set policy.network=maybe -- touch ran", "policy.network" },
    { "run --set policy.network=null -- touch ran", "policy.network" },
    { "run --set policy.netwrok=false -- touch ran", "netwrok", "network" },
    { 'run --set policy.rw_paths=["/\\u0000"] -- touch ran', "policy.rw_paths" },
    { 'run --set policy.rw_paths=["/tmp" -- touch ran', "policy.rw_paths" },
    { "status extra", "extra" },
  }
  for _, mistake in ipairs(MISTAKES) do
    it(("exits 2 for `%s`"):format(mistake[1]), function()
      local result = process.program(vim.split(mistake[1], " ", { trimempty = true }))
      assert.same({ 2, "" }, { result.code, result.stdout })
      expect.contains(result.stderr, unpack(mistake, 2))
      assert.is_false(fs.exists(world.project .. "/ran"))
    end)
  end
end)
