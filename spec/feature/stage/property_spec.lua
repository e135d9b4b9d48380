local random_tree = require("spec.support.random_tree")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

-- SPEC_SEEDS=500 make test SPEC=spec/feature/stage/property_spec.lua tries more.
local SEEDS = tonumber(vim.env.SPEC_SEEDS) or 8

local DESCRIBE = "find . -mindepth 1 -printf '%p %y %m %l\\0' -type f -exec cksum {} + | tr '\\0' '\\n' | sort"

local function pick(random)
  local changes = staged.must("list").changes
  return changes[1] and changes[random(#changes)].id
end

describe("random operations", function()
  before_each(staged.require)

  for seed = 1, SEEDS do
    it("give the same tree staged and applied as done directly, with seed " .. seed, function()
      local random = random_tree.generator(seed)
      local start = random_tree.script(random, 40)
      staged.direct(start)
      staged.direct(start, world.outside)
      for _ = 1, 3 do
        local script = random_tree.script(random, 12)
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
