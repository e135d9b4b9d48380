return require("flemma.sandbox.core.flemma_nvim").shared_module("flemma.sandbox.backends.bwrap")
  or require("flemma.sandbox.backends.direct")("bwrap")
