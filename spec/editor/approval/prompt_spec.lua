local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local function press(keys)
  vim.api.nvim_feedkeys(keys, "x", false)
end

--- Waits for a prompt that shows `text`, and returns its lines.
local function prompt_for(text)
  return world.eventually(function()
    local lines = vim.api.nvim_buf_get_lines(0, 0, -1, true)
    local floats = vim.api.nvim_win_get_config(0).relative ~= ""
    return floats and table.concat(lines, "\n"):find(text, 1, true) and lines
  end)
end

describe("the approval prompt", function()
  before_each(function()
    config.setup({ tools = { auto_approve = {} } })
  end)

  it("leaves the call pending when there is no UI", function()
    assert.equal("pending", chat.run(chat.bash("touch made")).status)
    assert.is_false(fs.exists(world.project .. "/made"))
    assert.is_true(chat.notified("1 call waits"))
  end)

  describe("with a UI", function()
    before_each(function()
      world.replace(vim.api, "nvim_list_uis", function()
        return { {} }
      end)
    end)

    it("runs on y, rejects on n, and leaves the rest on q", function()
      local bufnr = chat.open({ chat.bash("echo one"), chat.bash("echo two"), chat.bash("echo three") })
      chat.advance(bufnr)
      for _, step in ipairs({ { "one", "y" }, { "two", "n" }, { "three", "q" } }) do
        prompt_for("echo " .. step[1])
        press(step[2])
      end
      world.eventually(function()
        return chat.notified("1 call waits")
      end)
      chat.wait(bufnr)
      assert.same({
        { status = "success", text = "one" },
        { status = "error", text = "The user rejected this tool call." },
        { status = "pending", text = "" },
      }, chat.results(bufnr))
    end)

    it("shows the whole command, with nothing in it that acts or hides", function()
      chat.advance(chat.open({ chat.bash("echo \27[2J\r\226\128\174" .. ("\n"):rep(300) .. "touch last") }))
      local lines = prompt_for("301 lines")
      assert.equal("│ touch last", lines[#lines])
      assert.is_nil(table.concat(lines):find("[%c]"))
      assert.is_nil(table.concat(lines):find("\226\128\174", 1, true))
      press("q")
    end)

    it("warns when the call would not be confined", function()
      require("flemma.sandbox.api").set_enabled(false)
      chat.advance(chat.open({ chat.bash("ls") }))
      assert.matches("Do not count on the sandbox", prompt_for("ls")[2])
      press("q")
    end)

    it("does not run a command other than the one that it showed", function()
      local bufnr = chat.open({ chat.bash("touch shown") })
      chat.advance(bufnr)
      prompt_for("touch shown")
      vim.api.nvim_buf_set_lines(bufnr, 7, 8, true, { '{"command": "touch swapped"}' })
      press("y")
      world.eventually(function()
        return chat.notified("changed before it could run")
      end)
      assert.same({ "pending" }, chat.statuses(bufnr))
    end)
  end)
end)
