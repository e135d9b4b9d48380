-- Running a script outside, and in sandboxes that have no sight of home.

local process = require("spec.support.process")

local M = {}

--- Without pasta, whose warnings would be in every comparison.
M.HARDENED = { "--profile", "hardened", "--set", "policy.network=false" }
M.POLICIES = {
  default = {},
  hardened = M.HARDENED,
  restricted = { "--set", "policy.home=restricted" },
  listed = { "--set", "policy.root=listed" },
}

--- The result of a shell script, under `hardened` unless `flags` say otherwise.
function M.run(script, env, flags)
  local argv = vim.iter({ "run", flags or M.HARDENED, "--", "sh", "-c", script }):flatten(2):totable()
  return process.program(argv, { env = env })
end

--- Requires the same status and output outside and under each named policy, or all four. Returns the output.
function M.alike(script, env, names)
  local outside = process.run(process.sh(script), { env = env })
  for _, name in ipairs(names or vim.tbl_keys(M.POLICIES)) do
    require("luassert").same(outside, M.run(script, env, M.POLICIES[name]), name)
  end
  return outside.stdout
end

return M
