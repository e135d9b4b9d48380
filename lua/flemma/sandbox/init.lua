return require("flemma.sandbox.handover")("flemma.sandbox", "flemma.sandbox.api")
