local editor = require("spec.support.editor")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

describe("a spec's world", function()
  it("belongs to a normal user with a passwd entry", function()
    assert.are_not.equal(0, vim.uv.getuid())
    assert.equal(vim.env.USER, process.output({ "id", "-un" }))
  end)

  it("belongs to root for a spec tagged #root", function()
    assert.equal(0, vim.uv.getuid())
  end)

  it("lies outside /tmp and any git repository", function()
    assert.is_false(vim.startswith(world.root, "/tmp/"))
    assert.equal(128, process.run({ requires("git"), "rev-parse" }).code)
  end)

  for round = 1, 2 do
    it("keeps nothing from another spec, round " .. round, function()
      assert.is_nil(vim.env.LEFT_BEHIND)
      assert.is_false(fs.exists(world.project .. "/left.txt"))
      assert.equal(1, #vim.api.nvim_list_bufs())
      vim.env.LEFT_BEHIND = "yes"
      world.edit("left.txt", { "text" })
    end)
  end

  it("is shared with a child editor", function()
    assert.same({ world.project, world.home }, editor.start().lua("return { vim.uv.cwd(), vim.env.HOME }"))
  end)
end)
