local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local function setup(sandbox)
  require("flemma").setup({
    sandbox = vim.tbl_deep_extend("keep", sandbox, { policy = { net = { mode = "proxied" } } }),
  })
end

--- The terminal's text, once the agent has ended.
local function in_terminal(words)
  vim.cmd("Flemma sandbox:agent " .. words)
  assert.equal("terminal", vim.bo.buftype)
  local code = vim.fn.jobwait({ vim.bo.channel }, 30000)[1]
  return world.eventually(function()
    local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true))
    return text ~= "" and text
  end),
    code
end

local function last_message()
  return world.notifications[#world.notifications].message
end

describe("sandbox:agent", function()
  it("runs an agent from setup() on a terminal, hardened, with words as they were typed", function()
    agent.install("wren", [[test -t 0 && printf '%s|' "$WREN" "$NVIM" "$@" > seen; ! test -e "$HOME/file"]])
    fs.write(world.home .. "/file")
    setup({ agents = { wren = { variables = { WREN = "set" }, autonomous = { "--yes" } } } })
    local text, code = in_terminal([[wren --autonomous -- "two words" $HOME % '']])
    assert.equal(0, code, text)
    assert.equal("set||two words|$HOME|%||--yes|", fs.read(world.project .. "/seen"))
    expect.contains(vim.api.nvim_buf_get_name(0), "sandbox://wren")
  end)

  it("takes nothing from the frontmatter of the chat that it is started from", function()
    agent.install("pi", 'ls "$HOME/file" > seen 2>&1')
    fs.write(world.home .. "/file")
    setup({})
    world.edit("a.chat", { "```lua", 'flemma.opt.sandbox = { profile = "default" }', "```", "@You:", "Hello" })
    in_terminal("pi")
    expect.contains(fs.read(world.project .. "/seen"), "No such file")
  end)

  it("warns of settings that the agent left in the project", function()
    agent.install("pi", "echo {} > .mcp.json")
    setup({})
    in_terminal("pi")
    world.eventually(function()
      return #world.notifications > 0 and last_message():find(".mcp.json was created", 1, true)
    end)
  end)

  it("lets no option get round a lock", function()
    agent.install("pi", "touch ran")
    local editor = require("spec.support.editor").start()
    editor.lua([[require("flemma").setup({ sandbox = { locked = true } })]])
    editor.command("Flemma sandbox:agent pi --profile off")
    world.eventually(function()
      return table.concat(editor.lines()):find("locked", 1, true)
    end)
    editor.lua("vim.fn.jobwait({ vim.bo.channel }, 30000)")
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("resets without a window", function()
    fs.write(agent.state("pi") .. "/auth.json")
    vim.cmd("Flemma sandbox:agent pi --reset")
    assert.is_false(fs.exists(agent.state("pi")))
    assert.equal("", vim.bo.buftype)
    expect.contains(last_message(), "has no state")
  end)

  it("explains what it will not start", function()
    for line, words in pairs({ [""] = "aider, claude", clod = "aider, claude", ['pi -- "x'] = "quote" }) do
      vim.cmd("Flemma sandbox:agent " .. line)
      expect.contains(last_message(), words)
    end
    setup({ enabled = false })
    vim.cmd("Flemma sandbox:agent pi")
    expect.contains(last_message(), "disabled")
    assert.equal("", vim.bo.buftype)
  end)

  it("completes names and options", function()
    setup({ agents = { crow = { quiet = true } } })
    assert.same({ "claude", "codex", "crow" }, vim.fn.getcompletion("Flemma sandbox:agent c", "cmdline"))
    assert.same({ "--autonomous" }, vim.fn.getcompletion("Flemma sandbox:agent pi --a", "cmdline"))
  end)
end)
