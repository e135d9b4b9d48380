return require("flemma.sandbox.core.flemma_nvim").shared_module("flemma.tools.approval")
  or require("flemma.sandbox.approval")
