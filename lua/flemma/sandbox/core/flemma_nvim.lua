--- Whether flemma.nvim is installed and set up. Its adapter fills in `sandbox` and `adapter`.
local M = {}

local MARKER = "lua/flemma/config/schema.lua"

--- Our names in its registries.
M.BACKEND = "flemma-sandbox"
M.RESOLVER = "flemma-sandbox"

--- flemma.nvim's sandbox module, once attached.
---@type table?
M.sandbox = nil

--- What the folders below the adapter ask of it while flemma.nvim is in charge.
---@class flemma.sandbox.FlemmaAdapter
---@field settings fun(): { layer: function, switch: function }
---@field amend_status fun(status: table, bufnr: integer?)
---@field fingerprint fun(): string

---@type flemma.sandbox.FlemmaAdapter
M.adapter = nil

local is_set_up = false

--- flemma.nvim's directory, recognised by a file that only it has.
---@return string?
function M.root()
  local marker = vim.api.nvim_get_runtime_file(MARKER, false)[1]
  return marker and marker:sub(1, -#MARKER - 2)
end

--- Whether flemma.nvim is on 'runtimepath', or lazy.nvim is holding it back.
---@return boolean
function M.is_installed()
  local lazy = package.loaded["lazy.core.config"] and package.loaded.lazy
  for _, plugin in ipairs(lazy and lazy.plugins() or {}) do
    if vim.uv.fs_stat(plugin.dir .. "/" .. MARKER) then
      return true
    end
  end
  return M.root() ~= nil
end

--- Whether chats are flemma.nvim's: it is attached, and its setup() has run.
---@return boolean
function M.in_charge()
  is_set_up = is_set_up or (M.sandbox ~= nil and pcall(M.sandbox.resolve_config))
  return is_set_up
end

--- Five of our module names are also flemma.nvim's. Whichever plugin comes first on 'runtimepath', they have to
--- mean flemma.nvim's modules when it is installed.
---@param name string
---@return any module nil when it is not installed
function M.shared_module(name)
  require("flemma.sandbox.core.native") -- from here on, `require` keeps out of the current directory
  local root = M.root()
  if not root then
    return nil
  end
  local stem = root .. "/lua/" .. name:gsub("%.", "/")
  local file = vim.uv.fs_stat(stem .. ".lua") and stem .. ".lua" or stem .. "/init.lua"
  return assert(loadfile(file))(name) or true
end

return M
