-- `true` in a container, beside podman by itself.

local compare = require("spec.bench.compare")
local container = require("spec.support.container")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local world = require("spec.support.world")

return function()
  world.defer(podman.finish)
  container.configure(container.UNLIMITED)
  process.output({ "git", "init", "--quiet" })
  local bare = { "podman", "run", "--rm", "--network=none", "--read-only", podman.BASE, "true" }
  compare.run({
    { "bare podman", compare.launcher(bare) },
    { "run --profile container", compare.launcher({ process.PROGRAM, "run", "true" }) },
  }, 30)
end
