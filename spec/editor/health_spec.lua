local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

--- The report of a new editor, after it has run `code`.
local function report(code, checkout)
  local editor = editors.start({ checkout = checkout })
  editor.lua("vim.notify = function() end " .. code)
  editor.command("checkhealth flemma")
  return table.concat(editor.lines(), "\n")
end

local function report_for(settings)
  return report(('require("flemma").setup({ sandbox = %s })'):format(settings))
end

describe(":checkhealth flemma", function()
  it("finds nothing wrong with the defaults", function()
    local text = report("")
    expect.contains(text, "is built", "Backend bwrap works")
    assert.is_nil(text:match("ERROR") or text:match("WARNING"))
  end)

  it("says how to build", function()
    local copy = fs.mkdir(world.root .. "/unbuilt")
    process.output({ "cp", "-R", world.checkout .. "/lua", world.checkout .. "/plugin", copy })
    expect.contains(report("", copy), "ERROR", "Run `make` in " .. copy)
  end)

  it("says how to switch the sandbox on", function()
    expect.contains(report_for("false"), "WARNING", ":Flemma sandbox:enable")
  end)

  it("names the key to correct", function()
    expect.contains(report_for("{ policy = { netwrok = false } }"), "ERROR", "the nearest is sandbox.policy.network")
    expect.contains(report_for('{ backend = "bwarp" }'), "ERROR", "set sandbox.backend to one of")
  end)

  it("says what to install", function()
    local text = report('vim.env.PATH = "/nonexistent" require("flemma").setup({ sandbox = { backend = "bwrap" } })')
    expect.contains(text, "Commands are refused", "install", "bubblewrap")
  end)

  it("names the open chats whose tools are refused", function()
    fs.write(world.project .. "/broken.chat", "```lua\noops(\n```\n")
    fs.write(world.project .. "/loose.chat", "```lua\nflemma.opt.sandbox = false\n```\n")
    local text = report('vim.cmd("edit broken.chat | split loose.chat")')
    expect.contains(text, "broken.chat", "Correct the frontmatter, line 2", "loose.chat", ":Flemma sandbox:trust")
  end)
end)
