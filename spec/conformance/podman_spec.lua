local container = require("spec.support.container")
local podman = require("spec.support.podman")
local suite = require("spec.conformance.suite")

teardown(podman.finish)

suite("podman", function()
  container.configure({ profile = "default" })
end)
