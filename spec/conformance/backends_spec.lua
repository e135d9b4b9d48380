local requires = require("spec.support.requires")
local suite = require("spec.conformance.suite")

for backend, program in vim.spairs({ bwrap = "bwrap", firejail = "firejail", landlock = "sh" }) do
  suite(backend, function()
    requires(program)
  end)
end
