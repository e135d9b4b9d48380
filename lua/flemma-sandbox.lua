--- `require("flemma-sandbox").setup(opts)`, under a name that stays ours beside flemma.nvim.
return require("flemma.sandbox.setup")
