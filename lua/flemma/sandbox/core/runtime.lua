--- The places that this Neovim loads code from, for the editor guard.
local native = require("flemma.sandbox.core.native")

local M = {}

--- A rock's Lua is found through `package.path`, so a `require` in init.lua looks here before any code of ours runs.
local OUR_NAMES =
  { "flemma.lua", "flemma/init.lua", "flemma/sandbox.lua", "flemma/sandbox", "flemma/tools.lua", "flemma/tools" }

---@type string[], string[]
local sources, paths = {}, {}

--- The directory above the first wildcard.
---@param entry string
---@return string
local function fixed_part(entry)
  local wildcard = entry:find("[*?]")
  return wildcard and (entry:sub(1, wildcard):match("^(.*)/") or "") or entry
end

---@return string[]
local function gather()
  local found, seen = native.is_rock and vim.list_slice(OUR_NAMES) or {}, { [""] = true }
  local entries = vim.fn.split(vim.go.runtimepath .. "," .. vim.go.packpath, [[\\\@<!,]])
  for index, entry in ipairs(entries) do
    entries[index] = vim.fs.normalize((entry:gsub("\\,", ",")))
  end
  -- With the start packages, each of which may be a link.
  vim.list_extend(entries, vim.api.nvim_list_runtime_paths())
  for template in (package.path .. ";" .. package.cpath):gmatch("[^;]+") do
    table.insert(entries, template:find("^/") and template or "")
  end
  for _, entry in ipairs(entries) do
    local path = fixed_part(entry)
    found[#found + 1], seen[path] = not seen[path] and path or nil, true
  end
  return found
end

--- The same table for as long as the search paths stay the same. A relative path starts at the workspace.
---@return string[]
function M.paths()
  local runtimepath, packpath = vim.api.nvim_get_option_value("rtp", {}), vim.api.nvim_get_option_value("pp", {})
  if
    sources[1] ~= runtimepath
    or sources[2] ~= packpath
    or sources[3] ~= package.path
    or sources[4] ~= package.cpath
  then
    sources, paths = { runtimepath, packpath, package.path, package.cpath }, gather()
  end
  return paths
end

return M
