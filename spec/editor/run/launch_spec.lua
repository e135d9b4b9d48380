local expect = require("spec.support.expect")
local front = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

describe("run", function()
  it("returns at once, and calls back with the command's streams and status", function()
    local result
    local opts = { stdin = "in", env = { WORD = "a b" }, cwd = world.outside }
    local handle = sandbox.run(process.sh('cat; echo " $WORD $PWD"; echo err >&2; exit 3'), opts, function(ended)
      result = ended
    end)
    assert.is_nil(result)
    assert.equal(handle:wait(), result)
    assert.same({ 3, "in a b " .. world.outside .. "\n", "err\n" }, { result.code, result.stdout, result.stderr })
    assert.same({ true, "bwrap" }, { result.confined, result.backend })
  end)

  it("follows the buffer's frontmatter, and its own settings above that", function()
    local bufnr = front.lua("flemma.opt.sandbox.policy.rw_paths = {}")
    local result = sandbox.run({ "touch", world.project .. "/file" }, { bufnr = bufnr }):wait()
    assert.equal(world.project .. "/file", result.refusals[1].target)
    local settings = { policy = { rw_paths = { world.outside } } }
    sandbox.run({ "touch", world.outside .. "/file" }, { bufnr = bufnr, sandbox = settings }):wait()
    assert.same({ false, true }, { fs.exists(world.project .. "/file"), fs.exists(world.outside .. "/file") })
  end)

  it("streams to a callback, and ends on cancel or timeout", function()
    local seen
    local handle = sandbox.run(process.sh("echo ready; sleep 600"), {
      on_stdout = function(chunk)
        seen = chunk
      end,
    })
    world.eventually(function()
      return seen
    end)
    handle:cancel()
    assert.is_true(handle:wait().cancelled)
    assert.is_true(sandbox.run({ "sleep", "600" }, { timeout = 0.05 }):wait().timed_out)
  end)

  it("says when it ran unconfined, and refuses to with require_confined", function()
    sandbox.clear()
    local result = sandbox.run({ "true" }):wait()
    assert.same({ 0, false }, { result.code, result.confined })
    expect.contains(result.notes[1], "unconfined")
    expect.contains(sandbox.run({ "touch", "ran" }, { require_confined = true }):wait().error, "only run confined")
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("ends with an error for bad arguments", function()
    for _, case in ipairs({
      { "true", {}, "list of strings" },
      { { "a\0b" }, {}, "NUL byte" },
      { { "true" }, { timout = 1 }, "unknown option timout" },
      { { "true" }, { timeout = 0 }, "above 0" },
      { { "true" }, { env = { ["A=B"] = "c" } }, "variable's name" },
      { { "true" }, { bufnr = 9999 }, "no buffer 9999" },
      { { "true" }, { sandbox = { polcy = {} } }, "unknown key" },
    }) do
      local result = sandbox.run(case[1], case[2]):wait()
      expect.contains(result.error, case[3])
      assert.equal(125, result.code)
    end
  end)
end)
