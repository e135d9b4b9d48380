-- Lua's `require` looks in the current directory, which a confined command can write. There a file could stand in for
-- any module that some plugin only tries. This file stands alone, so that it can run before any `require` of ours.
if vim.g.loaded_flemma_require then
  return
end
vim.g.loaded_flemma_require = true

--- The relative templates that were taken out of each search path.
---@type table<string, string[]>
local taken = { path = {}, cpath = {} }
---@type table<string, string>
local checked = {}

--- A relative template that is added later is somebody's choice, and stays unless it only brings one of ours back.
local function take_relative_templates()
  for field, templates in pairs(taken) do
    if package[field] ~= checked[field] then
      local kept = {}
      for template in package[field]:gmatch("[^;]+") do
        if not checked[field] and not template:find("^/") and not template:find("^%a:") then
          table.insert(templates, template)
        elseif not vim.list_contains(templates, template) then
          table.insert(kept, template)
        end
      end
      package[field] = table.concat(kept, ";")
      checked[field] = package[field]
    end
  end
end

--- Whether the user typed this `require`, or ran the file of this directory that holds it. Through `pcall`, it is only
--- a try, and the caller is no file.
---@param source string of the function that called `require`
---@return boolean
local function is_deliberate(source)
  if source == ":lua" then
    return not vim.in_fast_event() and vim.list_contains({ "", "command line" }, vim.fn.expand("<stack>"))
  end
  local file, directory = source:find("^@") and vim.uv.fs_realpath(source:sub(2)), vim.uv.cwd()
  return file and directory and vim.startswith(file, directory .. "/") or false
end

--- The last of the loaders, so that the current directory can never replace a module that is installed.
---@param name string
---@return function|string|nil
local function load_from_current_directory(name)
  for _, field in ipairs({ "path", "cpath" }) do
    for _, template in ipairs(taken[field]) do
      local file = template:gsub("%?", { ["?"] = (name:gsub("%.", "/")) })
      if vim.uv.fs_stat(file) then
        local caller = debug.getinfo(3, "S")
        if not caller or name:find("^flemma%f[^%w_-]") or not is_deliberate(caller.source) then
          local refusal = "\n\t%s is not loaded, since a sandboxed command could have written it. "
          return refusal:format(file) .. "To allow it, add its directory to package." .. field .. " as an absolute path"
        elseif field == "path" then
          return assert(loadfile(file))
        end
        return assert(package.loadlib(file, "luaopen_" .. name:gsub("^.-%-", ""):gsub("%.", "_")))
      end
    end
  end
end

take_relative_templates()
-- Just ahead of Lua's own loaders, so that Neovim's and the plugin manager's keep their places.
for index = 2, #package.loaders do
  if debug.getinfo(package.loaders[index], "S").what == "C" then
    table.insert(package.loaders, index, take_relative_templates)
    break
  end
end
table.insert(package.loaders, load_from_current_directory)
