--- What `require("flemma")` is when flemma.nvim is not installed.
return {
  --- Optional. Each call replaces the settings of the one before.
  ---@param opts table?
  setup = function(opts)
    require("flemma.sandbox.settings.config").setup(opts)
  end,
}
