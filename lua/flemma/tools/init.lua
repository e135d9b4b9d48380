return require("flemma.sandbox.handover")("flemma.tools", "flemma.sandbox.tools.registry")
