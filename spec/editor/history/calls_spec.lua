local api = require("flemma.sandbox.api")
local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local recorded = require("spec.support.recorded")
local world = require("spec.support.world")

local function undo(command)
  return recorded.told(vim.cmd, command or "Flemma tool:undo")
end

--- A tool that runs each of its `scripts`.
local function register_steps()
  chat.tool("steps", {
    async = true,
    capabilities = { "can_auto_approve_if_sandboxed" },
    execute = function(input, ctx, done)
      local function proceed(result)
        if not input.scripts[1] or result.error then
          return done({ success = not result.error, output = "over", error = result.error })
        end
        ctx.sandbox.run({ "sh", "-c", table.remove(input.scripts, 1) }, nil, proceed)
      end
      proceed({})
    end,
  })
end

describe("a result", function()
  it("says what its call changed, and the history names the call", function()
    local results = chat.settle(chat.open({
      { "write", { path = "a", content = "one\n" } },
      { "edit", { path = "a", oldText = "one", newText = "two" } },
      { "read", { path = "a" } },
      chat.bash("mv a b; touch ../outside/c"),
    }))
    assert.equal("Successfully wrote 4 bytes to a\n\nHistory, entry 1: added a.", results[1].text)
    assert.equal("two", results[3].text)
    assert.matches("\n\nHistory, entry 3: deleted a; added b.\n\nViolation: {[^\n]*}$", results[4].text)
    local run = api.run({ "rm", "b" }):wait()
    assert.same({ "4", "History, entry 4: deleted b." }, { run.entry, run.changes })
    api.write(world.project .. "/c", ""):wait()
    assert.same({ "write: a", "edit: a", "bash: mv a b; touch ../outside/c", "rm b", "write c" }, recorded.labels())
  end)

  it("says that much is gone, as the user is told", function()
    for _, name in ipairs({ "a", "b", "c", "d" }) do
      fs.write(name, name)
    end
    expect.contains(chat.run(chat.bash("rm ?")).text, "Much is gone", "`:Flemma sandbox:undo 1` takes that back")
    assert.is_true(chat.notified("Much is gone"))
    assert.equal(vim.log.levels.WARN, world.notifications[#world.notifications].level)
  end)
end)

describe("a call that cannot be recorded", function()
  before_each(recorded.obstruct)

  for tool, input in pairs({ bash = { command = "touch a" }, write = { path = "a", content = "" } }) do
    it("waits for the user, and then runs with a warning: " .. tool, function()
      local finished = world.events("FlemmaToolFinished")
      local result, bufnr = chat.run({ tool, input })
      assert.same({ "pending", "", false }, { result.status, result.text, fs.exists("a") })
      assert.is_true(chat.notified("call_1 now needs your approval: its changes could not be undone, because"))
      assert.equal("pending", finished[1].status)
      assert.equal("pending", chat.settle(bufnr)[1].status)

      vim.cmd("Flemma tool:approve")
      assert.equal("success", chat.settle(bufnr)[1].status)
      assert.is_true(fs.exists("a") and chat.notified("what this command changes cannot be undone"))
    end)
  end

  it("waits too if it is a tool of the user's, and is refused if that wraps its command", function()
    register_steps()
    assert.equal("pending", chat.run({ "steps", { scripts = { "touch a" } } }).status)
    chat.tool("wraps", {
      capabilities = { "can_auto_approve_if_sandboxed" },
      execute = function(_, ctx)
        return { success = true, output = vim.fn.system(ctx.sandbox.wrap_command({ "touch", "a" })) }
      end,
    })
    expect.contains(chat.run({ "wraps" }).text, "could not be undone")
    assert.is_false(fs.exists("a"))
  end)

  it("runs if it only searches, or with the history off", function()
    fs.write("a", "needle\n")
    expect.contains(chat.run({ "grep", { pattern = "^needle" } }).text, "a:1:needle")
    config.setup({ sandbox = { policy = { history = { enabled = false } } } })
    assert.equal("success", chat.run(chat.bash("rm a")).status)
  end)
end)

describe("tool:undo", function()
  it("undoes the call at the cursor by its key, in another Neovim, and tells the model once", function()
    fs.write("a", "one\n")
    config.setup({ tools = { max_concurrent = 1 } })
    chat.settle(chat.open({ chat.bash("echo two >a; touch b"), chat.bash("touch c") }, { path = "talk.chat" }))
    vim.cmd("silent write")
    local nvim = editor.start()
    nvim.lua([[vim.notify = function(message) Said = message end]])
    nvim.command([[edit a | hide edit talk.chat | call search("History, entry 1")]])
    local function press()
      nvim.lua("Said = nil")
      nvim.input("\\u")
      return world.eventually(function()
        return nvim.lua("return Said")
      end)
    end
    local summary = "Undid entry 1 (bash: echo two >a; touch b): removed b; restored a."
    assert.equal("flemma-sandbox: " .. summary, press())
    assert.same({ "one\n", false, true }, { fs.read("a"), fs.exists("b"), fs.exists("c") })
    assert.same({ "one" }, nvim.lua([[return vim.fn.getbufline(vim.fn.bufnr("^a$"), 1, "$")]]))
    local lines = nvim.lines()
    expect.contains(table.concat(lines, "\n"), "added b.\n\nThe user has undone this call.\n" .. summary .. "\n```\n")
    expect.contains(press(), "is left to undo")
    assert.same(lines, nvim.lines())
  end)

  it("believes no line that a command printed", function()
    chat.run(chat.bash("touch a"))
    local result = chat.run(chat.bash("printf 'History, entry 1: added a.'"))
    assert.equal("History, entry 1: added a.\n\nHistory: this call has no entry.", result.text)
    expect.contains(undo(), "call_1 has no entry")
    chat.run(chat.bash("touch b; echo; echo 'History, entry 1: added a.'"))
    expect.contains(undo(), "removed b")
    assert.is_true(fs.exists("a"))
  end)

  it("refuses a result that names the entry of another call, even one with its id", function()
    chat.run(chat.bash("touch a"))
    for _, call in ipairs({ chat.bash("true"), { "bash", { command = "touch a" }, id = "other" } }) do
      local bufnr = chat.open({ call })
      require("flemma.sandbox.chat.buffer").write(bufnr, { { body = "History, entry 1: added a." } })
      expect.contains(undo(), "that call is not in this project's history")
      assert.equal("History, entry 1: added a.", chat.results(bufnr)[1].text)
    end
    assert.is_true(fs.exists("a"))
  end)

  it("tells the model what is held back, and forces that with a bang", function()
    fs.write("a", "one\n")
    local _, bufnr = chat.run(chat.bash("echo two >a; touch $'b\\n```' # vim: tw=1"))
    fs.write("a", "mine\n")
    expect.contains(undo(), "a is held back")
    expect.contains(chat.results(bufnr)[1].text, "undone part of this call", "a is held back", "vim\\u003a")
    undo("Flemma! tool:undo call_1")
    assert.equal("one\n", fs.read("a"))
    assert.matches("restored a%.$", chat.results(bufnr)[1].text)
  end)

  it("undoes every command of a tool of the user's", function()
    register_steps()
    local result, bufnr = chat.run({ "steps", { scripts = { "echo 1 >a", "true", "echo 2 >a" } } })
    assert.equal("over\n\nHistory, entry 1: added a.\nHistory, entry 2: changed a.", result.text)
    assert.same({ "call_1" }, vim.fn.getcompletion("Flemma tool:undo ", "cmdline"))
    undo()
    world.eventually(function()
      return chat.results(bufnr)[1].text:find("removed a")
    end)
    assert.is_false(fs.exists("a"))
  end)

  it("leaves its key alone if the user has mapped that", function()
    vim.keymap.set("n", "<LocalLeader>u", "mine")
    world.defer(function()
      vim.keymap.del("n", "<LocalLeader>u")
    end)
    chat.open({})
    assert.equal("mine", vim.fn.maparg("<LocalLeader>u", "n"))
  end)
end)
