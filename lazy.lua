-- lazy.nvim reads this file, and builds the plugin on install and update.
return {
  "flemma-sandbox",
  build = "make",
  -- Runs at start-up, even when the rest loads later.
  init = function(plugin)
    dofile(plugin.dir .. "/plugin/flemma-require.lua")
  end,
}
