-- lazy.nvim reads this file, and builds the plugin on install and update.
return { "flemma-sandbox", build = "make" }
