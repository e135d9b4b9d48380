local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local function go_to(text)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(text) > 0)
end

local function fill(id, text)
  go_to("Result:.*" .. id)
  vim.fn.append(vim.fn.line(".") + 2, text)
end

local function reaches(bufnr, statuses)
  world.eventually(function()
    return vim.deep_equal(statuses, chat.statuses(bufnr))
  end)
end

describe(":Flemma tool:", function()
  before_each(function()
    config.setup({ tools = { auto_approve = {} } })
  end)

  describe("run", function()
    local function touch(status)
      return { "bash", { command = "touch made" }, status = status }
    end

    after_each(function()
      assert.is_false(fs.exists(world.project .. "/made"))
    end)

    it("turns refusals into errors", function()
      assert.same({
        { status = "error", text = "The tool was denied by a policy." },
        { status = "error", text = "The user rejected this tool call." },
        { status = "error", text = "The reply was interrupted, so this tool call did not run." },
      }, chat.settle(chat.open({ touch("denied"), touch("rejected"), touch("aborted") })))
    end)

    it("takes what the user typed into a pending result, and skips a filled approved one", function()
      local bufnr = chat.open({ touch("pending"), touch("approved") })
      fill("call_1", "by hand")
      fill("call_2", "kept")
      assert.same(
        { { status = "success", text = "by hand" }, { status = "approved", text = "kept" } },
        chat.settle(bufnr)
      )
      assert.is_true(chat.notified("empty the fence"))
    end)

    it("reports what a resolver denies", function()
      config.setup({
        tools = {
          auto_approve = function()
            return "deny"
          end,
        },
      })
      assert.matches("^The tool was denied by a policy.\n\nViolation: ", chat.run(touch()).text)
    end)

    it("does not run the calls of an interrupted reply, or those before an open fence", function()
      config.setup({})
      for ending, status in pairs({ ["<!-- flemma:aborted: stopped -->"] = "error", ["```"] = "none" }) do
        local bufnr = world.edit(status .. ".chat", vim.list_extend(chat.lines({ touch() }), { ending }))
        assert.equal(status, chat.settle(bufnr)[1].status)
      end
      assert.is_true(chat.notified("Line 11: this fence is never closed"))
    end)
  end)

  it("approve and reject only mark the call at the cursor, for the next run", function()
    local bufnr = chat.open({ chat.bash("echo one"), chat.bash("echo two"), chat.bash("echo three") })
    go_to("echo two")
    vim.cmd("Flemma tool:approve")
    go_to("echo one")
    vim.cmd('Flemma tool:reject not  "this" | way')
    vim.cmd("Flemma tool:reject call_3 nor that")
    assert.same({ "rejected", "approved", "rejected" }, chat.statuses(bufnr))
    assert.same({
      { status = "error", text = 'not  "this" | way' },
      { status = "success", text = "two" },
      { status = "error", text = "nor that" },
    }, chat.settle(bufnr))
  end)

  it("approve and reject leave a finished result, and the user's own text, alone", function()
    local bufnr = chat.open({ { "bash", { command = "echo one" }, status = "approved" }, chat.bash("true") })
    chat.settle(bufnr)
    fill("call_2", "mine")
    for _, command in ipairs({ "approve call_1", "reject call_1", "approve call_2", "reject call_2 no" }) do
      vim.cmd("Flemma tool:" .. command)
    end
    assert.same({ { status = "success", text = "one" }, { status = "pending", text = "mine" } }, chat.results(bufnr))
  end)

  it("execute runs one call without asking, but not a rejected one", function()
    local bufnr =
      chat.open({ chat.bash("true"), chat.bash("true"), { "bash", { command = "true" }, status = "rejected" } })
    go_to("call_2")
    vim.api.nvim_feedkeys(vim.keycode("<Plug>(flemma-tool-execute)"), "x", false)
    reaches(bufnr, { "none", "success", "rejected" })
    vim.cmd("Flemma tool:execute call_3")
    reaches(bufnr, { "none", "success", "error" })
  end)

  it("cancel stops only the call that it is given, and completes its id", function()
    local runs = chat.gate("gate")
    local bufnr = chat.open({ { "gate", status = "approved" }, { "gate", status = "approved" }, chat.bash("true") })
    chat.advance(bufnr)
    world.eventually(function()
      return runs[2]
    end)
    assert.same({ "call_1", "call_2" }, vim.fn.getcompletion("Flemma tool:cancel ", "cmdline"))
    assert.same({ "call_3" }, vim.fn.getcompletion("Flemma tool:approve call_3", "cmdline"))
    vim.cmd("Flemma tool:cancel call_2")
    reaches(bufnr, { "approved", "error", "pending" })
  end)

  it("says what is wrong when there is nothing to act on", function()
    vim.cmd("Flemma tool:run")
    assert.is_true(chat.notified("works in a .chat buffer"))
    chat.open({})
    vim.cmd("Flemma tool:execute absent")
    assert.is_true(chat.notified("no tool call with the id absent"))
    vim.cmd("Flemma tool:cancel")
    assert.is_true(chat.notified("no running call"))
  end)

  it("list shows the calls and the tools", function()
    local lines = chat.lines({ { "bash", { command = "echo one" }, status = "pending" } })
    fs.write(world.project .. "/talk.chat", table.concat(lines, "\n"))
    local script = { "--cmd", "set rtp^=" .. world.checkout, "talk.chat", "+Flemma tool:list", "+qall!" }
    local result = require("spec.support.process").run(
      vim.list_extend({ require("spec.support.editor").program(), "--clean", "--headless" }, script)
    )
    assert.matches("pending +call_1 +bash +echo one.*edit +Replace one", result.stdout .. result.stderr)
  end)
end)
