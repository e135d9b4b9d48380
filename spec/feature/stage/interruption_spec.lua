local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local BEFORE = "echo old | tee changed swapped; mkdir gone; echo old >gone/a"
local CHANGE = "echo new >changed; rm -r gone swapped; mkdir swapped; ln -s new swapped/link; chmod 500 swapped"
local STAGED = { "changed changed", "deleted gone/a", "changed swapped", "added swapped/link" }

-- Every call that changes a disk. Creating a file is always followed by one of them.
local CALLS = "write,pwrite64,fsync,syncfs,?mkdir,mkdirat,?rename,?renameat,renameat2,unlinkat,linkat,symlinkat,"
  .. "mknodat,fchmod,fchmodat,?chmod,fsetxattr,fremovexattr"

local function traced(verb, injection)
  local log = world.tmp .. "/trace"
  local argv = { "strace", "-o", log, "-e", "trace=" .. CALLS, injection and "-einject=" .. injection or "-q" }
  vim.list_extend(argv, { process.PROGRAM, "review", verb })
  -- The leak checker cannot work under a tracer.
  return process.run(argv, { env = { ASAN_OPTIONS = "detect_leaks=0" } }), assert(fs.read(log))
end

--- Interrupts `verb` at each of its calls in turn. What one interruption leaves is where the next one starts.
local function at_every_step(verb, fault, check)
  staged.direct(BEFORE)
  staged.direct(BEFORE .. "; " .. CHANGE, world.outside)
  local old, new = staged.tree(), staged.tree(world.outside)
  local function prepare()
    if vim.deep_equal(new, staged.tree()) ~= (verb == "undo") then
      staged.must(verb == "undo" and "apply" or "undo")
    end
  end
  staged.sh(CHANGE)
  staged.must("apply")
  prepare()
  local seen, outcomes = {}, {}
  for call in ("\n" .. select(2, traced(verb))):gmatch("\n(%w+)%(") do
    seen[call] = (seen[call] or 0) + 1
    local step = ("%s:%s:when=%d"):format(call, fault, seen[call])
    prepare()
    local result = traced(verb, step)
    for path, found in pairs(staged.tree()) do
      local whole = found == old[path] or found == new[path] or vim.startswith(found, "directory")
      assert(whole or vim.startswith(path, ".flemma-apply-"), ("%s left %s as %s"):format(step, path, found))
    end
    local listed, tree = staged.listed(), staged.tree()
    local applied = vim.deep_equal(new, tree)
    assert.same(applied and new or old, tree, step)
    assert.same(applied and {} or STAGED, listed, step)
    check(result, applied, step)
    outcomes[applied] = true
  end
  assert.same({ [true] = true, [false] = true }, outcomes)
end

describe("the next command finishes or rolls back", function()
  before_each(function()
    staged.require()
    requires("strace")
  end)

  local function was_killed(result, _, step)
    assert.equal(137, result.code, step)
  end

  it("an apply that is killed at any step", function()
    at_every_step("apply", "signal=KILL", was_killed)
  end)

  it("an undo that is killed at any step", function()
    at_every_step("undo", "signal=KILL", was_killed)
  end)

  it("an apply that finds the disk full at any step, and says which", function()
    at_every_step("apply", "error=ENOSPC", function(result, applied, step)
      assert.equal(
        not applied,
        result.stderr:find("nothing was applied") ~= nil or result.stderr:find("cannot open") ~= nil,
        step .. result.stderr
      )
    end)
  end)
end)

describe("a project on another file system than the stage", function()
  it("is left whole when that fills up", function()
    staged.require()
    local script = [[
      cd "$1"; echo old >a; "$2" run --staged -- sh -c 'echo new >a; head -c 200000 /dev/zero >big'
      "$2" review apply 2>&1; ls -A; cat a
      "$2" review apply a; cat a; "$2" review undo >/dev/null; cat a]]
    local small = { "bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", world.project }
    assert.equal(
      "flemma-sandbox: nothing was applied: cannot write big: No space left on device\n"
        .. "a\nold\nApplied 1 change\nnew\nold",
      process.output(vim.list_extend(small, process.sh(script, world.project, process.PROGRAM)))
    )
  end)
end)
