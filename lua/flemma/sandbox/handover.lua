require("flemma.sandbox.native") -- from here on, `require` keeps out of the current directory

--- Five of our module names are also flemma.nvim's. Whichever plugin comes first on 'runtimepath', they have to
--- mean flemma.nvim's modules when it is installed.
---@param name string
---@param ours string
---@return any
return function(name, ours)
  local root = require("flemma.sandbox.adapters.flemma").root()
  if not root then
    return require(ours)
  end
  local stem = root .. "/lua/" .. name:gsub("%.", "/")
  local file = vim.uv.fs_stat(stem .. ".lua") and stem .. ".lua" or stem .. "/init.lua"
  return assert(loadfile(file))(name)
end
