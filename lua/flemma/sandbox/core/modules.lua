--- Loads the Lua modules that the configuration names.
local M = {}

---@param search_path string
---@return string
local function absolute_only(search_path)
  local entries = vim.tbl_filter(function(entry)
    return vim.startswith(entry, "/")
  end, vim.split(search_path, ";", { plain = true }))
  return table.concat(entries, ";")
end

--- Like `require`, but never looks in the current directory, where a confined command could plant a file.
---@param name string
---@return table? module
---@return string? err
function M.load(name)
  local path, cpath = package.path, package.cpath
  local safe_path, safe_cpath = absolute_only(path), absolute_only(cpath)
  package.path, package.cpath = safe_path, safe_cpath
  local ok, module = pcall(require, name)
  -- A module that extends the search paths keeps its change.
  package.path = package.path == safe_path and path or package.path
  package.cpath = package.cpath == safe_cpath and cpath or package.cpath
  if ok and type(module) == "table" then
    return module
  end
  local why = ok and "it does not return a table" or tostring(module):match("[^\n]*"):gsub(":$", "")
  return nil, ("cannot load module '%s': %s"):format(name, why)
end

return M
