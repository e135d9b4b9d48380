local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")

local theirs = flemma_nvim.shared_module("flemma")
if theirs then -- now, because its setup() may be the very next call
  require("flemma.sandbox.adapters.flemma").attach()
end
return theirs or require("flemma.sandbox.setup")
