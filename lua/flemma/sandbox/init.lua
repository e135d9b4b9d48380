return require("flemma.sandbox.core.flemma_nvim").shared_module("flemma.sandbox") or require("flemma.sandbox.api")
