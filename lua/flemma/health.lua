--- `:checkhealth flemma` looks for exactly this file.
return { check = require("flemma.sandbox.checkup") }
