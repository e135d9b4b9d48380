-- Seeded scripts that change a tree. In an operation, P and P2 are paths and N is a small number.

local M = {}

local NAMES = { "a", "b", "c", "$'x\\ny'", "$'\\xff'" }
local OPERATIONS = {
  "echo N >P",
  "echo N >P",
  "echo N >>P",
  "printf '\\0N' >P",
  "mkdir -p P",
  "mkdir -p P; echo N >P/a",
  "rm -rf P",
  "rm -rf P; mkdir P",
  "rm -rf P; echo N >P",
  "cp -aT P P",
  "[ -e P2 ] || [ -L P2 ] || mv -T P P2",
  "ln -sfT nowhere/N P",
  "touch -c P",
  "[ -L P ] || chmod 750 P",
  "[ ! -f P ] || chmod 600 P",
}

--- Returns random(count), which gives 1 to count.
function M.generator(seed)
  local state = seed * 7919
  return function(count)
    state = state * 48271 % 2147483647
    return math.floor(state / 16) % count + 1
  end
end

local function random_path(random)
  local names = {}
  for depth = 1, ({ 1, 1, 2, 2, 3 })[random(5)] do
    names[depth] = NAMES[random(depth == 1 and #NAMES or 3)]
  end
  return table.concat(names, "/")
end

--- One that needs no quoting.
function M.plain_path(random)
  return (random_path(random):gsub("^%$'.-'", "a"))
end

--- A script for bash that always succeeds. `more` are operations that make up half of it.
function M.script(random, length, more)
  local lines = { "set +e; exec 2>/dev/null" }
  for _ = 1, length do
    local words = { P = random_path(random), P2 = random_path(random), N = tostring(random(3)) }
    local choices = more and random(2) == 1 and more or OPERATIONS
    local operation = choices[random(#choices)]:gsub("P P$", "P P2")
    if not operation:find("P2") or not vim.startswith(words.P2, words.P) then -- nothing goes into itself
      table.insert(lines, (operation:gsub("[PN]2?", words)))
    end
  end
  return table.concat(lines, "\n") .. "\ntrue"
end

return M
