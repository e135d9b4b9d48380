local staged = require("spec.support.staged")
local world = require("spec.support.world")

-- STAGE_SEEDS=500 make test SPEC=spec/feature/stage/property_spec.lua tries more.
local SEEDS = tonumber(vim.env.STAGE_SEEDS) or 8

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

local function generator(seed)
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

local function random_script(random, length)
  local lines = { "set +e; exec 2>/dev/null" }
  for _ = 1, length do
    local words = { P = random_path(random), P2 = random_path(random), N = tostring(random(3)) }
    local operation = OPERATIONS[random(#OPERATIONS)]:gsub("P P$", "P P2")
    if not operation:find("P2") or not vim.startswith(words.P2, words.P) then -- nothing goes into itself
      table.insert(lines, (operation:gsub("[PN]2?", words)))
    end
  end
  return table.concat(lines, "\n") .. "\ntrue"
end

local DESCRIBE = "find . -mindepth 1 -printf '%p %y %m %l\\0' -type f -exec cksum {} + | tr '\\0' '\\n' | sort"

local function pick(random)
  local changes = staged.must("list").changes
  return changes[1] and changes[random(#changes)].id
end

describe("random operations", function()
  before_each(staged.require)

  for seed = 1, SEEDS do
    it("give the same tree staged and applied as done directly, with seed " .. seed, function()
      local random = generator(seed)
      local start = random_script(random, 40)
      staged.direct(start)
      staged.direct(start, world.outside)
      for _ = 1, 3 do
        local script = random_script(random, 12)
        staged.sh(script)
        staged.direct(script, world.outside)
        local id = pick(random)
        if id then -- applying a part, and undoing that, must not show in the view
          staged.must("apply", "--id", id)
          assert.equal(staged.direct(DESCRIBE, world.outside), staged.sh(DESCRIBE))
          if random(2) == 1 then
            staged.must("undo")
          end
        end
      end
      local before, listed = staged.tree(), staged.listed()
      staged.must("apply")
      assert.same(staged.tree(world.outside), staged.tree())
      assert.same({}, staged.listed())
      if listed[1] then
        staged.must("undo")
        assert.same(before, staged.tree())
        assert.same(listed, staged.listed())
      end
      local view, kept = staged.sh(DESCRIBE), 0
      for round = 1, 4 do -- the window's decisions, undone in order, leave both as they were
        local id = round < 4 and pick(random) or staged.must("list").id
        local report = staged.as_window(random(4) == 1 and "apply" or "discard", { ids = { id } })
        kept = kept + (#(report.applied or report.discarded or {}) > 0 and 1 or 0)
      end
      for _ = 1, kept do
        assert.is_nil(staged.as_window("undo").error)
      end
      assert.same({ before, listed, view }, { staged.tree(), staged.listed(), staged.sh(DESCRIBE) })
      for _ = 1, 3 do
        local id = pick(random)
        local report = id and staged.review("discard", "--id", id) or {}
        assert.matches("in place of its directory", report.error or "in place of its directory")
      end
      staged.must("apply")
      assert.equal(staged.direct(DESCRIBE), staged.sh(DESCRIBE))
    end)
  end
end)
