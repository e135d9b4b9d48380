return require("flemma.sandbox.handover")("flemma.tools.approval", "flemma.sandbox.approval")
