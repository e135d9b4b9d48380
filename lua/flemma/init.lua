local flemma = require("flemma.sandbox.handover")("flemma", "flemma.sandbox.setup")
-- Now, because flemma.nvim's setup() may be the very next call.
require("flemma.sandbox.adapters.flemma").attach()
return flemma
