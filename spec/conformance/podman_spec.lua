local container = require("spec.support.container")
local podman = require("spec.support.podman")
local policy = require("spec.support.policy")
local suite = require("spec.conformance.suite")
local world = require("spec.support.world")

teardown(podman.finish)

suite("podman", function()
  container.configure({ profile = "default" })
end)

describe("podman before Landlock ABI 9", function()
  it("masks a socket of the host's in the workspace", function()
    local script = "echo started; " .. policy.connect(policy.listen(world.project .. "/socket"))
    local function run(sockets)
      container.configure({ policy = { sockets = sockets }, backends = { landlock = { max_abi = 4 } } })
      local result = container.run(script)
      return { result.stdout, result.code == 0 }
    end
    assert.same({ { "started\n", false }, { "started\n", true } }, { run({}), run(true) })
  end)
end)
