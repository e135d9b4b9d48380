local adapted = require("spec.support.adapted")
local audit = require("spec.support.audit")
local expect = require("spec.support.expect")
local flemma = require("spec.support.flemma")
local fs = require("spec.support.fs")
local recorded = require("spec.support.recorded")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function last_approver()
  local records = audit.records("exit")
  return records[#records].approved_by
end

describe("beside flemma.nvim,", function()
  before_each(function()
    requires("curl")
  end)

  it("the key undoes a call, and its result then says so", function()
    local editor = flemma.start()
    expect.contains(editor.call("bash", { command = "touch a" }).text, "History, entry 1: added a.")
    editor.input("\\u")
    world.eventually(function()
      return editor.chat():find("The user has undone this call.\nUndid entry 1", 1, true)
    end)
    assert.is_false(fs.exists("a"))
  end)

  it("a call that cannot be recorded runs only on the user's word", function()
    recorded.obstruct()
    local editor = flemma.start()
    local refused = editor.call("bash", { command = "touch a" }) -- with no screen to ask on
    expect.contains(refused.text, "The user has not approved this call, and its changes could not be undone")
    assert.same({ true, false }, { refused.failed, fs.exists("a") })

    editor.lua("vim.api.nvim_list_uis = function() return { {} } end")
    local calls = { { "write", { path = "a", content = "new" } } }
    editor.begin(calls)
    world.eventually(function()
      return editor.chat():find("This call needs your approval: its changes could not be undone", 1, true)
    end)
    vim.wait(450)
    assert.is_false(fs.exists("a"))
    editor.input("y")
    assert.same({ { text = "Successfully wrote 3 bytes to a" } }, editor.finish(calls))
    assert.same({ "new", "user" }, { fs.read("a"), last_approver() })
  end)
end)

for plugin, case in pairs({
  codecompanion = { "create_file", { filepath = "made", content = "x" }, "file_search", { query = "n*.txt" } },
  avante = { "write_to_file", { path = "made", the_content = "x" }, "glob", { path = ".", pattern = "n*.txt" } },
}) do
  describe(plugin, function()
    local child

    before_each(function()
      child = adapted.open(plugin)
      child.adapt()
    end)

    it("tells the model what a call changed, and the history names the tool and its file", function()
      expect.contains(child.call(case[1], case[2]).result, "History, entry 1: added made.")
      assert.same({ ("%s.%s: made"):format(plugin, case[1]) }, recorded.labels())
      assert.equal(plugin, last_approver())
    end)

    it("asks before a change that cannot be recorded, and not before a search", function()
      recorded.obstruct()
      expect.contains(child.call(case[3], case[4]).result, "notes.txt")
      child.begin(case[1], case[2])
      expect.contains(child.answer("n"), "could not be undone", "/made")
      expect.contains(child.heard().result, "The user has not approved this call")
      assert.is_false(fs.exists("made"))
      child.begin(case[1], case[2])
      child.answer("y")
      child.heard()
      assert.same({ true, "user" }, { fs.exists("made"), last_approver() })
    end)
  end)
end
