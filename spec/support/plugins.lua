-- Other plugins: the real checkout when $SPEC_PLUGINS holds one of that name, and otherwise a stand-in.

local fs = require("spec.support.fs")
local world = require("spec.support.world")

local M = {}

local NEEDS = { ["codecompanion.nvim"] = { "plenary.nvim" }, ["avante.nvim"] = { "plenary.nvim", "nui.nvim" } }

--- The real checkout of a plugin such as "avante.nvim", or nil.
function M.real(name)
  local directory = vim.env.SPEC_PLUGINS and vim.env.SPEC_PLUGINS .. "/" .. name
  return directory and fs.exists(directory) and directory or nil
end

--- The directories for 'runtimepath': the plugin's own, then those of the plugins that it needs.
--- `stand_in` is relative to the checkout, and spec/support/stand_ins/NAME by default.
function M.paths(name, stand_in)
  local paths = { M.real(name) }
  if not paths[1] then
    return { world.checkout .. "/" .. (stand_in or "spec/support/stand_ins/" .. name) }
  end
  for _, needed in ipairs(NEEDS[name] or {}) do
    paths[#paths + 1] = M.real(needed) or error(("%s needs %s in SPEC_PLUGINS too"):format(name, needed), 0)
  end
  return paths
end

return M
