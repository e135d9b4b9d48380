return require("flemma.sandbox.core.flemma_nvim").shared_module("flemma.tools")
  or require("flemma.sandbox.tools.registry")
