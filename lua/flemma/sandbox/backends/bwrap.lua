return require("flemma.sandbox.handover")("flemma.sandbox.backends.bwrap", "flemma.sandbox.backends.direct_bwrap")
