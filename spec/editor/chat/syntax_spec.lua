local editors = require("spec.support.editor")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local GROUP_AT = [[
  local wanted = ...
  for row, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local column = line:find(wanted, 1, true)
    if column then
      return vim.fn.synIDattr(vim.fn.synID(row, column, 1), "name")
    end
  end
  error("no line holds " .. wanted)
]]

local function open(lines, args)
  local editor = editors.start({ args = args })
  editor.lua("vim.cmd.edit(...)", fs.write(world.project .. "/a.chat", table.concat(lines, "\n") .. "\n"))
  return editor
end

--- `groups` maps a piece of text to the group at its first appearance, without the prefix.
local function assert_groups(editor, groups)
  local found = {}
  for text in pairs(groups) do
    found[text] = editor.lua(GROUP_AT, text):gsub("^flemmaChat", "")
  end
  assert.same(groups, found)
end

describe("a chat's colours", function()
  it("mark the frontmatter, the roles, thinking, calls and results", function()
    local editor = open({
      "```lua",
      "flemma.opt.sandbox.profile = 'default'",
      "```",
      "@System:",
      "Be brief.",
      "@Assistant:",
      "<thinking>",
      "I wonder",
      "</thinking>",
      "<thinking redacted/>",
      "**Tool Use:** `bash` (`call_1`)",
      "```json",
      '{"command": "echo \\"pending\\"", "timeout": 15}',
      "```",
      "@You: older form",
      "**Tool Result:** `first` (approved by=sandbox)",
      "````",
      "output",
      "````",
      "**Tool Result:** `second` (status=error)",
    })
    assert_groups(editor, {
      ["```lua"] = "Frontmatter",
      ["default'"] = "luaString",
      ["@System"] = "System",
      ["Be brief"] = "Message",
      ["@Assistant"] = "Assistant",
      ["I wonder"] = "Thinking",
      ["</thinking>"] = "Thinking",
      ["redacted"] = "Thinking",
      ["Tool Use"] = "ToolUse",
      ["bash"] = "ToolName",
      ["call_1"] = "ToolId",
      ["```json"] = "Fence",
      ["command"] = "Key",
      ["pending"] = "String",
      ["15"] = "Constant",
      ["@You"] = "You",
      ["older"] = "FromYou",
      ["Tool Result"] = "ToolResult",
      ["first"] = "ToolId",
      ["approved"] = "Approved",
      ["output"] = "Block",
      ["error"] = "Error",
    })
  end)

  it("mark Markdown, and a stray mark ends with its line", function()
    local lines =
      { "@You:", "# Top", "- **strong**, *slanted*, `code`, [a](b), snake_case_name", "> said", "`*_[", "plain" }
    assert_groups(open(lines), {
      ["Top"] = "Heading",
      ["- "] = "ListMarker",
      ["strong"] = "Bold",
      ["slanted"] = "Italic",
      ["code"] = "Code",
      ["[a]"] = "Link",
      ["case"] = "FromYou",
      ["said"] = "Quote",
      ["plain"] = "FromYou",
    })
  end)

  it("show no marker, call or result where the parser sees none", function()
    local editor = open({
      "@You:",
      "**Tool Use:** `mine` (`a`)",
      "````",
      "```",
      "@System:",
      "**Tool Result:** `quoted` (error)",
      "`````",
      "@Other: text",
      "```lua",
      "local unclosed = [[",
      "```",
      "@Assistant:",
      "<thinking>",
      "**Tool Use:** `thought` (`b`)",
      "@You:",
      "after",
    })
    assert_groups(editor, {
      ["mine"] = "Code",
      ["@System"] = "Block",
      ["error"] = "Block",
      ["@Other"] = "FromYou",
      ["@Assistant"] = "Assistant",
      ["thought"] = "Thinking",
      ["after"] = "FromYou",
    })
  end)

  it("outlast a very long line", function()
    local input = ('{"content": "%s", "last": 1}'):format(("x"):rep(20000))
    local editor = open({ "@Assistant:", "```json", input, "```", "after" })
    assert_groups(editor, { ["last"] = "Key", ["after"] = "FromAssistant" })
  end)

  it("are found at the end of a long chat without reading all of it", function()
    local lines = {}
    for _ = 1, 5000 do
      vim.list_extend(lines, { "@Assistant:", "text", "@You:", "**Tool Result:** `a`", "```", "output", "```" })
    end
    local editor = open(vim.list_extend(lines, { "**Tool Result:** `b` (pending)" }))
    editor.command("syntime on")
    assert_groups(editor, { ["pending"] = "Pending" })
    local tries = editor.command("syntime report"):match("(%d+)%s*$")
    assert.is_true(tonumber(tries) < #lines, tries)
  end)

  it("yield to the user's own", function()
    local editor = open({ "@You:" }, { "--cmd", "highlight link flemmaChatYou Todo" })
    assert.same({ link = "Todo" }, editor.request("nvim_get_hl", 0, { name = "flemmaChatYou" }))
  end)
end)

describe("beside flemma.nvim, a chat's colours", function()
  local STATE = "return { vim.fn.execute('syntax list'):match('%w*[cC]hat%w*'), vim.bo.synmaxcol }"

  local function original()
    local root = world.root .. "/flemma.nvim"
    fs.write(root .. "/lua/flemma/config/schema.lua", "return {}")
    fs.write(root .. "/syntax/chat.vim", "if !exists('b:current_syntax')\nsyntax match theirChat /@You:/\nendif")
    return root
  end

  for _, order in ipairs({ "prepend", "append" }) do
    it("are its own, in the order " .. order, function()
      local editor = open({ "@You:" }, { "--cmd", ("lua vim.opt.runtimepath:%s(%q)"):format(order, original()) })
      assert.same({ "theirChat", 3000 }, editor.lua(STATE))
      assert.equal(0, editor.request("nvim_call_function", "hlexists", { "flemmaChatYou" }))
    end)
  end

  it("are left to it while lazy.nvim holds it back", function()
    local lazy = "lua package.loaded['lazy.core.config'] = {}; "
      .. ("package.loaded.lazy = { plugins = function() return { { dir = %q, _ = {} } } end }"):format(original())
    assert_groups(open({ "@You:" }, { "--cmd", lazy }), { ["@You"] = "" })
  end)
end)
