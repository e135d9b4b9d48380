-- flemma.nvim evaluates a chat as soon as it is set up, and that can be long after start-up, or before a plugin manager
-- has loaded us. So the first `require("flemma")` attaches us. This file stands alone, and loads nothing until then.
if vim.g.loaded_flemma_watch then
  return
end
vim.g.loaded_flemma_watch = true

--- Has lazy.nvim load flemma.nvim, if it is holding it back: the name would otherwise stay ours.
local function load_held_back()
  local lazy = package.loaded["lazy.core.config"] and package.loaded.lazy
  for _, plugin in ipairs(lazy and lazy.plugins() or {}) do
    if not plugin._.loaded and vim.uv.fs_stat(plugin.dir .. "/lua/flemma/config/schema.lua") then
      lazy.load({ plugins = { plugin.name } })
    end
  end
end

package.preload.flemma = function()
  package.loaded.flemma = nil
  load_held_back()
  package.preload.flemma = nil
  require("flemma.sandbox.adapters.flemma").attach()
  return require("flemma")
end
