-- Checks the direction of every #include and require: a folder uses only itself and the folders before it, and no
-- Lua modules require each other in a circle. It reads the tree in the current directory.
--
--   nvim -l scripts/layers.lua

local function ranks(names)
  local rank = {}
  for place, name in ipairs(vim.split(names, "%s+", { trimempty = true })) do
    rank[name] = place
  end
  return rank
end

local C = ranks([[
  base os wire shell inside redact policy host config plan rules request backend tree sandbox report review app feature
  verify cli nvim
]])

-- The folders and files of lua/flemma/sandbox/. "entry" is whatever lies outside it, in lua/ or plugin/.
local LUA = ranks([[
  core ui chat backends settings run tools approval calls review status api setup init adapters commands ftplugin entry
]])

local failed = false

local function complain(file, line, problem)
  io.stderr:write(("%s:%d: %s\n"):format(file, line, problem))
  failed = true
end

--- What is wrong with one file of csrc/ including another, or nil.
local function c_problem(from, to)
  local own, other = from:match("^[^/]+"), to:match("^[^/]+")
  local feature = to:match("^feature/[^/]+/")
  local is_enter = from:find("inside/", 1, true)
  if not C[own] or not C[other] then
    return "a new folder needs its place in scripts/layers.lua"
  elseif C[other] > C[own] then
    return ("%s/ comes before %s/"):format(own, other)
  elseif own == "feature" and feature and not vim.startswith(from, feature) then
    return "no feature includes another"
  elseif is_enter and C[other] > C.inside and not to:find("inside/", 1, true) then
    return ("enter has no %s"):format(to)
  elseif other == "inside" and not is_enter then
    return "only enter has inside/"
  end
end

for _, file in ipairs(vim.fn.glob("csrc/**/*.[ch]", true, true)) do
  for number, line in ipairs(vim.fn.readfile(file)) do
    local included = line:match('^#include "(.*%.[ch])"')
    local problem = included and c_problem(file:sub(#"csrc/" + 1), included)
    if problem then
      complain(file, number, problem)
    end
  end
end

--- The files that each Lua file names, and where.
---@type table<string, { file: string, line: integer }[]>
local required = {}
local lua_files = vim.fn.glob("{lua,plugin}/**/*.lua", true, true)

--- lua/flemma/tools/ holds the public names of the tool registry and the approval chain.
local function lua_layer(file)
  return file:match("^lua/flemma/sandbox/([^/.]+)") or file:find("^lua/flemma/tools/") and "init" or "entry"
end

--- The files that a module name can mean. One that ends in a dot is completed at run time.
local function files_named(name)
  local stem = "lua/" .. name:gsub("%.", "/")
  return vim.tbl_filter(function(file)
    return file == stem .. ".lua" or file == stem .. "/init.lua" or stem:find("/$") and vim.startswith(file, stem)
  end, lua_files)
end

--- What is wrong with one Lua file requiring another, or nil.
local function lua_problem(from, to)
  local own, other = lua_layer(from), lua_layer(to)
  if LUA[own] and LUA[other] and LUA[other] > LUA[own] then
    return ("%s comes before %s"):format(own, other)
  end
end

--- The module names in a line. Any string that spells one of our inner modules counts, since it may reach `require`
--- through a variable. The other names are flemma.nvim's as well, and count only where they are required.
local function names_in(line)
  local names = {}
  for before, name in line:gsub("^%s*%-%-.*", ""):gmatch("([^\"']*)[\"'](flemma[%w_.-]*)[\"']") do
    local is_inner = name:find("^flemma%.sandbox%.") and not before:find("shared_module%($")
    names[#names + 1] = (is_inner or before:find("require[%s(,]*$")) and name or nil
  end
  return names
end

for _, file in ipairs(lua_files) do
  required[file] = {}
  if not LUA[lua_layer(file)] then
    complain(file, 1, "a new folder needs its place in scripts/layers.lua")
  end
  for number, line in ipairs(vim.fn.readfile(file)) do
    for _, name in ipairs(names_in(line)) do
      local targets = files_named(name)
      if #targets == 0 and name:find("^flemma%.sandbox%.") then
        complain(file, number, "there is no module " .. name)
      end
      for _, target in ipairs(targets) do
        table.insert(required[file], { file = target, line = number })
        local problem = lua_problem(file, target)
        if problem then
          complain(file, number, problem)
        end
      end
    end
  end
end

local path, place_in_path, visited = {}, {}, {}

local function find_circles(file)
  if visited[file] then
    return
  end
  table.insert(path, file)
  visited[file], place_in_path[file] = true, #path
  for _, edge in ipairs(required[file]) do
    local start = place_in_path[edge.file]
    if start then
      complain(file, edge.line, ("a circle: %s -> %s"):format(table.concat(path, " -> ", start), edge.file))
    end
    find_circles(edge.file)
  end
  place_in_path[table.remove(path)] = nil
end

for _, file in ipairs(lua_files) do
  find_circles(file)
end

os.exit(failed and 1 or 0)
