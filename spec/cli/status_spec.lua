local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function status(...)
  return process.program({ "status", ... }).stdout
end

describe("flemma-sandbox status", function()
  it("shows the state, the backend, the network and the paths", function()
    local text = status()
    for _, pattern in ipairs({ "State +enabled", "Backend +bwrap", "Network +allowed" }) do
      assert.matches(pattern, text)
    end
    assert.matches("writable +" .. vim.pesc(world.project) .. " +%(urn:flemma:cwd; default%)", text)
  end)

  it("--json says the same as data, with the layer of each value", function()
    local data = vim.json.decode(status("--json", "--set", "policy.network=false"))
    assert.same({ true, "bwrap", false, world.project }, { data.enabled, data.backend, data.network, data.workspace })
    assert.equal("default", data.settings.enabled.layer)
    assert.are_not.equal("default", data.settings["policy.network"].layer)
  end)

  it("agrees with the editor about what is writable", function()
    assert.same(sandbox.get_policy().rw_paths, vim.json.decode(status("--json")).rw_paths)
  end)

  it("says why a backend was passed over", function()
    expect.contains(status("--set", "backends.bwrap.path=/no/such/bwrap"), "/no/such/bwrap", "not found")
  end)

  it("sends no control character from a path to the terminal", function()
    local project = fs.mkdir(world.outside .. "/a\27[2Jb")
    assert.is_nil(status("--project-dir", project):find("\27", 1, true))
    assert.equal(project, vim.json.decode(status("--json", "--project-dir", project)).workspace)
  end)
end)
