-- flemma.nvim evaluates a chat as soon as it is set up, and that can be long after start-up, or before a plugin manager
-- has loaded us. So the first `require("flemma")` attaches us. This file stands alone, and loads nothing until then.
if vim.g.loaded_flemma_watch then
  return
end
vim.g.loaded_flemma_watch = true

--- Has lazy.nvim load flemma.nvim, if it is holding it back: a name that we share would otherwise stay ours.
local function load_held_back()
  local lazy = package.loaded["lazy.core.config"] and package.loaded.lazy
  for _, plugin in ipairs(lazy and lazy.plugins() or {}) do
    if not plugin._.loaded and vim.uv.fs_stat(plugin.dir .. "/lua/flemma/config/schema.lua") then
      lazy.load({ plugins = { plugin.name } })
    end
  end
end

for _, name in ipairs({ "flemma", "flemma.sandbox", "flemma.tools", "flemma.tools.approval" }) do
  package.preload[name] = function()
    package.loaded[name] = nil -- flemma.nvim asks for it again while it is being set up
    load_held_back()
    package.preload[name] = nil
    if name == "flemma" and require("flemma.sandbox.core.flemma_nvim").root() then
      require("flemma.sandbox.adapters.flemma").attach()
    end
    return require(name)
  end
end
