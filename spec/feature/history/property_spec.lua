local fs = require("spec.support.fs")
local history = require("spec.support.history")
local process = require("spec.support.process")
local random_tree = require("spec.support.random_tree")
local staged = require("spec.support.staged")

-- SPEC_SEEDS=500 make test SPEC=spec/feature/history/property_spec.lua tries more.
local SEEDS = tonumber(vim.env.SPEC_SEEDS) or 8

local function options_for(seed)
  return seed % 2 == 0 and { "--name", "x" } or {}
end

local function latest()
  return (history.show().entries[1] or {}).id
end

describe("random commands", function()
  for seed = 1, SEEDS do
    it("are undone one by one and all at once, to the same trees, with seed " .. seed, function()
      local random = random_tree.generator(seed)
      staged.direct(random_tree.script(random, 40))
      local trees, ids = { staged.tree() }, {}
      for _ = 1, 5 do
        history.run(random_tree.script(random, 10), options_for(seed))
        local tree, id = staged.tree(), latest()
        assert.equal(not vim.deep_equal(tree, trees[#trees]), id ~= ids[#ids])
        if id ~= ids[#ids] then
          table.insert(trees, tree)
          table.insert(ids, id)
        end
      end
      history.undo("--since", ids[1])
      assert.same(trees[1], staged.tree())
      history.undo()
      for at = #ids, 1, -1 do
        assert.same(trees[at + 1], staged.tree())
        history.undo(ids[at])
      end
      assert.same(trees[1], staged.tree())
    end)
  end
end)

--- Where each mark that the user has written is now.
local function marks_in_project()
  local found = {}
  for path, description in pairs(staged.tree()) do
    for mark in description:gmatch("<%d+>") do
      found[mark] = vim.tbl_extend("force", found[mark] or {}, { [path] = true })
    end
  end
  return found
end

local function user_writes(random, mark)
  local files = {}
  for path, description in vim.spairs(staged.tree()) do
    table.insert(files, vim.startswith(description, "file") and path or nil)
  end
  local path = random(4) > 1 and files[1] and files[random(#files)] or random_tree.plain_path(random)
  local lines = vim.split(fs.read(path) or "", "\n")
  table.insert(lines, random(#lines), mark)
  process.run(process.sh('mkdir -p -- "$(dirname -- "$1")" && [ ! -L "$1" ] && cat >"$1"', path), {
    stdin = table.concat(lines, "\n"),
  })
end

local EDITS = { "seq N 40 >P", "sed -i 'Ns/$/ theirs/' P", "sed -i 3Nd P", "echo theirs >>P" }

describe("random commands, user edits and undos", function()
  for seed = 1, SEEDS do
    it("never lose a byte that the user wrote, with seed " .. seed, function()
      local random = random_tree.generator(seed + 1000)
      staged.direct(random_tree.script(random, 40, EDITS))
      history.run("echo >first", options_for(seed))
      local handled = {} -- the marks that a command has removed, moved or copied, which an undo may therefore move too
      for turn = 1, 24 do
        local before, marks, kind = staged.tree(), marks_in_project(), random(3)
        if kind == 1 then
          user_writes(random, ("<%d>"):format(turn))
        elseif kind == 2 then
          history.run(random_tree.script(random, 4, EDITS), options_for(seed))
          local now = marks_in_project()
          for mark, places in pairs(marks) do
            handled[mark] = handled[mark] or not vim.deep_equal(places, now[mark])
          end
          if not vim.deep_equal(before, staged.tree()) and random(2) == 1 then
            history.undo()
            assert.same(before, staged.tree())
          end
        else
          local entries = history.show("--limit", "100").entries
          local id = entries[random(#entries)].id
          local request = ({ { id }, { id, "--", random_tree.plain_path(random) }, { "--since", id } })[random(3)]
          local report, now = history.try_undo(unpack(request)), marks_in_project()
          for mark, places in pairs(marks) do
            if not handled[mark] then
              assert.same(places, now[mark], ("undo %s took %s away"):format(table.concat(request, " "), mark))
            end
          end
          if report.entry then
            history.undo()
            assert.same(before, staged.tree())
            history.undo()
          end
        end
      end
    end)
  end
end)
