-- Checks the direction of every #include: a folder uses only itself and the folders before it.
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
  base os wire shell inside policy host config plan rules request backend tree sandbox report app feature
  verify cli nvim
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

os.exit(failed and 1 or 0)
