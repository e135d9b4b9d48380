return require("flemma.sandbox.backends.direct").of("bwrap")
