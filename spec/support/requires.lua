-- requires(program), inside a spec, returns the program's path, or skips the spec when it is not installed.

local world = require("spec.support.world")

return function(program)
  local path = vim.fn.exepath(program)
  if path == "" then
    world.skip(program .. " is not installed")
  end
  return path
end
