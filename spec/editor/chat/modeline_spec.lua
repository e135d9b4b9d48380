local buffer = require("flemma.sandbox.chat.buffer")
local chat = require("spec.support.chat")
local editor = require("spec.support.editor")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local function saved(body)
  local bufnr = chat.open({ chat.bash("a") })
  assert(buffer.write(bufnr, { { body = body } }))
  vim.cmd("silent write")
  local text = fs.read(vim.api.nvim_buf_get_name(bufnr))
  vim.cmd("bwipeout")
  return text
end

--- Whether a Neovim that does not know the file for a chat takes a 'textwidth' of 33 from it.
local function takes_effect(child, text)
  fs.write(world.project .. "/copy.txt", text)
  child.command("silent! bwipeout! | set modeline modelines=1000 | silent! edit copy.txt")
  return child.lua("return vim.bo.textwidth") == 33
end

describe("a tool's output in a chat", function()
  it("is no modeline in any form, however far from the end", function()
    local child = editor.start({ args = { "--cmd", "set noloadplugins" } })
    for _, line in ipairs({
      "vim: tw=33",
      "vi:tw=33",
      "# ex: tw=33",
      "/*\tVim: set tw=33: */",
      "x vi: se tw=33:",
      "vi:: noai tw=33",
      "vim700: tw=33",
      "vim>1: tw=33",
      "vim<9999: tw=33",
      "vim> +1: tw=33",
      "vim>-1: tw=33",
      "x\fvim: tw=33",
      "vim: vim: tw=33 vim: tw=33",
    }) do
      local body = line .. ("\ntext"):rep(9)
      assert.equal(not line:find("vim: vim:"), takes_effect(child, body), line)
      assert.is_false(takes_effect(child, saved(body)), line)
    end
  end)

  it("keeps prose and translations as they are, but for its last lines", function()
    local text = saved('  vi: "Xin chào"\nfor ex: this' .. ("\ntext"):rep(5) .. "\nfor ex: that")
    assert.matches('  vi: "Xin chào"\nfor ex: this\n', text, 1, true)
    assert.matches("for ex\\u003a that", text, 1, true)
  end)

  it("stays the same JSON", function()
    assert.same({ a = "x vim: tw=33" }, vim.json.decode(saved('{"a":"x vim: tw=33"}'):match('{"a".-}')))
  end)

  it("holds no control character but tab", function()
    local result = chat.run(chat.bash([[printf '\033]0;title\007\302\233m\b\177\tx']]))
    assert.equal("\\x1b]0;title\\x07\\u009bm\\x08\\x7f\tx", result.text)
  end)

  it("can be quoted to the edit tool as it was shown", function()
    local file = fs.write(world.project .. "/file", "# vim: tw=33\n")
    local shown = chat.run({ "bash", { command = "cat file" } }).text
    assert.equal("# vim\\u003a tw=33", shown)
    local call = { "edit", { path = "file", oldText = shown, newText = shown .. "0" }, status = "approved" }
    assert.equal("success", chat.run(call, { path = world.project .. "/second.chat" }).status)
    assert.equal("# vim: tw=330\n", fs.read(file))
  end)

  it("is no modeline when something else wrote it, while the user's own is", function()
    local function width(tail, ...)
      local path = fs.write(world.project .. "/old.chat", table.concat(chat.lines({ chat.bash("a") }), "\n") .. tail)
      local child = editor.start({ args = { "--cmd", "set modeline", path, ... } })
      world.eventually(function()
        return child.lua("return vim.v.vim_did_enter") == 1
      end)
      return child.lua("return vim.bo.textwidth"), child
    end
    assert.equal(33, (width("\n```\nvim: tw=33\n```\n", "--cmd", "set noloadplugins")))
    assert.equal(0, (width("\n```\nvim: tw=33\n```\n")))
    local own, child = width("\nvim: tw=44\n")
    assert.equal(44, own)
    child.lua('vim.fn.append("$", { "```", "vim: tw=33", "```" })')
    child.lua('vim.bo.textwidth = 55; vim.cmd("autocmd User X :"); vim.cmd("doautocmd User X")')
    assert.equal(55, child.lua("return vim.bo.textwidth"))
  end)
end)
