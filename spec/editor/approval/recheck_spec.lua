local api = require("flemma.sandbox.api")
local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local function disable()
  api.set_enabled(false)
end

describe("a call that the sandbox approved", function()
  local target, bufnr, runs

  --- Queues a write outside the project behind a call that waits.
  before_each(function()
    config.setup({ tools = { max_concurrent = 1 } })
    target, runs = world.outside .. "/made", chat.gate("gate")
    bufnr = chat.open({ { "gate", status = "approved" }, chat.bash("touch " .. target) })
    chat.advance(bufnr)
    world.eventually(function()
      return runs[1]
    end)
  end)

  local function release()
    runs[1].done({ success = true })
    chat.wait(bufnr)
  end

  for name, change in pairs({ ["the sandbox is switched off"] = disable, ["its backend goes"] = api.clear }) do
    it("waits for the user if " .. name .. " before it starts", function()
      change()
      release()
      assert.same({ "success", "pending" }, chat.statuses(bufnr))
      assert.is_false(fs.exists(target))
      assert.is_true(chat.notified("call_2 now needs your approval"))

      vim.cmd("Flemma tool:approve call_2")
      assert.equal("success", chat.settle(bufnr)[2].status)
      assert.is_true(fs.exists(target))
    end)
  end

  it("does not start if frontmatter loosens the policy meanwhile", function()
    vim.api.nvim_buf_set_lines(bufnr, 0, 0, true, { "```lua", "flemma.opt.sandbox = false", "```" })
    release()
    assert.same({ "success", "approved" }, chat.statuses(bufnr))
    assert.is_false(fs.exists(target))
  end)

  it("keeps its condition in a file that was saved before it ran", function()
    local saved = vim.api.nvim_buf_get_lines(bufnr, 0, -1, true)
    release()
    disable()
    local reopened = world.edit("saved.chat", saved)
    chat.advance(reopened)
    assert.equal("pending", chat.statuses(reopened)[2])
    assert.is_false(fs.exists(target))
  end)

  it("does not run with a command that was changed in the queue", function()
    vim.cmd([[silent %s/"touch /"touch changed /]])
    release()
    assert.is_false(fs.exists(world.project .. "/changed"))
    assert.is_true(chat.notified("changed while it was queued"))
  end)

  it("cannot start an unconfined command later in its run", function()
    release()
    local later = chat.gate("later", { capabilities = { "can_auto_approve_if_sandboxed" } })
    chat.advance(chat.open({ { "later" } }))
    local sandbox = world.eventually(function()
      return later[1]
    end).ctx.sandbox
    assert.equal("bwrap", require("spec.support.confined").backend_of(sandbox.wrap_command({ "true" })))

    disable()
    local argv, err = sandbox.wrap_command({ "true" })
    assert.is_nil(argv)
    assert.matches("approved only to run confined", err)
    assert.is_false(sandbox.is_path_writable(target))
    assert.is_string(sandbox.run({ "touch", target }, {}, function() end):wait(20000).error)
    assert.is_false(fs.exists(target))
    later[1].done({ success = true })
  end)
end)
