local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local conversation = require("flemma.sandbox.calls.conversation")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

local function started(runs, count)
  return world.eventually(function()
    return runs[count]
  end)
end

local function result_of(execute)
  chat.tool("mine", { execute = execute })
  return chat.run({ "mine" })
end

--- The text of the buffer that holds a result which lost its place.
local function set_aside()
  local bufnr = world.eventually(function()
    return vim.iter(vim.api.nvim_list_bufs()):find(function(each)
      return vim.startswith(vim.api.nvim_buf_get_name(each), "flemma-result://")
    end)
  end)
  assert.is_true(chat.notified("is in buffer " .. bufnr))
  return table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), "\n")
end

describe("the executor", function()
  local runs

  before_each(function()
    config.setup({ tools = { require_approval = false } })
    runs = chat.gate("gate")
  end)

  local function start(calls)
    local bufnr = chat.open(calls or { { "gate" } })
    chat.advance(bufnr)
    started(runs, 1)
    return bufnr
  end

  local function finish(bufnr)
    runs[1].done({ success = true, output = "out" })
    chat.wait(bufnr)
  end

  it("runs two calls at once, in order, and each only once", function()
    local bufnr = start({ { "gate", { n = 1 } }, { "gate", { n = 2 } }, { "gate", { n = 3 } } })
    chat.advance(bufnr)
    assert.equal(2, #runs)
    runs[2].done({ success = true, output = "second" })
    assert.equal(3, started(runs, 3).input.n)
    runs[3].done({ success = false, error = "third" })
    finish(bufnr)
    assert.same({
      { status = "success", text = "out" },
      { status = "success", text = "second" },
      { status = "error", text = "third" },
    }, chat.results(bufnr))
    assert.equal(3, #runs)
  end)

  it("has no limit when max_concurrent is 0", function()
    config.setup({ tools = { require_approval = false, max_concurrent = 0 } })
    start({ { "gate" }, { "gate" }, { "gate" }, { "gate" } })
    assert.equal(4, #runs)
  end)

  it("cancels running and queued calls, and ignores a late answer", function()
    local bufnr = start({ { "gate" }, { "gate" }, { "gate" } })
    vim.cmd("Flemma tool:cancel-all")
    finish(bufnr)
    local aborted = { status = "error", text = "User aborted tool execution." }
    assert.same({ aborted, aborted, aborted }, chat.results(bufnr))
    assert.same({ true, true, 2 }, { runs[1].cancelled, runs[2].cancelled, #runs })
  end)

  it("times out a tool that never answers", function()
    assert.equal("Tool timed out after 0.05 seconds.", chat.run({ "gate", { timeout = 0.05 } }).text)
    assert.is_true(runs[1].cancelled)
  end)

  it("announces the start and the end, by when the result is there", function()
    local seen = world.events("FlemmaTool*", function(event)
      return { event.match, event.data, chat.statuses(event.data.bufnr)[1] }
    end)
    local bufnr = start()
    finish(bufnr)
    assert.same({
      { "FlemmaToolExecuting", { bufnr = bufnr, tool_name = "gate", tool_id = "call_1" }, "approved" },
      {
        "FlemmaToolFinished",
        { bufnr = bufnr, tool_name = "gate", tool_id = "call_1", status = "success" },
        "success",
      },
    }, seen)
  end)

  it("runs a finished call again by its id", function()
    local _, bufnr = chat.run(chat.bash("echo x >> log; wc -l < log"))
    local queued
    assert.is_false(conversation.rerun(bufnr, "absent"))
    conversation.rerun(bufnr, "call_1", function()
      queued = true
    end)
    world.eventually(function()
      return queued
    end)
    chat.wait(bufnr)
    assert.same({ { status = "success", text = "2\n\nHistory, entry 2: changed log." } }, chat.results(bufnr))
  end)

  it("records who approved each call", function()
    config.setup({ tools = { auto_approve = { "gate" }, max_concurrent = 0 } })
    local bufnr = chat.open({ { "gate", { command = "c" } }, { "gate", status = "approved" }, { "gate" } })
    vim.cmd("Flemma tool:approve call_3")
    chat.advance(bufnr)
    started(runs, 3)
    assert.same(
      {
        { tool = "gate", id = "call_1", command = "c", approved_by = "urn:flemma:approval:config" },
        { tool = "gate", id = "call_2", approved_by = "file" },
        { tool = "gate", id = "call_3", approved_by = "user" },
      },
      vim.tbl_map(function(run)
        return run.ctx.sandbox.options().audit
      end, runs)
    )
  end)

  describe("with ids that repeat", function()
    it("runs none of those in one message, approved or not", function()
      local bufnr = chat.open({ { "gate", id = "a", status = "approved" }, { "gate", id = "a" } })
      for _, result in ipairs(chat.settle(bufnr)) do
        assert.matches("^Several calls in this message have the id a", result.text)
      end
      assert.same({ { "error", "error" }, 0 }, { chat.statuses(bufnr), #runs })
    end)

    it("answers each turn by itself", function()
      local bufnr = start()
      finish(bufnr)
      vim.api.nvim_buf_set_lines(bufnr, -1, -1, true, chat.lines({ { "gate" } }))
      chat.advance(bufnr)
      started(runs, 2).done({ success = true, output = "again" })
      chat.wait(bufnr)
      assert.same({ "out", "again" }, { chat.results(bufnr)[1].text, chat.results(bufnr)[2].text })
    end)
  end)

  describe("while the chat changes", function()
    for name, command in pairs({
      ["lines are added above"] = "call append(0, ['@System:', 'Be brief.'])",
      ["everything is cut and pasted"] = "silent %delete | silent put",
      ["the placeholder is deleted"] = "silent $-5,$delete",
      ["the file is read again"] = "silent edit!",
      ["another buffer is current"] = "enew",
    }) do
      it("lands the result when " .. name, function()
        local bufnr = start()
        vim.cmd(command)
        finish(bufnr)
        assert.same({ { status = "success", text = "out" } }, chat.results(bufnr))
      end)
    end

    for name, command in pairs({
      ["the call is deleted"] = "silent %delete",
      ["the call's input is changed"] = [[silent %s/{}/{"n": 1}/]],
      ["the user types a result"] = "call append(search('Tool Result') + 2, 'mine')",
    }) do
      it("sets the result aside when " .. name, function()
        local bufnr = start()
        vim.cmd(command)
        local before = vim.api.nvim_buf_get_lines(bufnr, 0, -1, true)
        finish(bufnr)
        assert.same(before, vim.api.nvim_buf_get_lines(bufnr, 0, -1, true))
        assert.matches("`call_1`\n\n```\nout\n```", set_aside())
      end)
    end

    for _, command in ipairs({ "bwipeout!", "bdelete!" }) do
      it("stops a command on :" .. command .. " and keeps its output", function()
        local bufnr = chat.open({ chat.bash("echo so far; touch ready; sleep 60") })
        chat.advance(bufnr)
        world.eventually(function()
          return fs.exists("ready")
        end)
        vim.cmd(command)
        local other = chat.open({ chat.bash("echo so far; touch ready; sleep 60") })
        assert.matches("so far\n\nUser aborted", set_aside())
        assert.same({ "none" }, chat.statuses(other))
      end)
    end
  end)

  describe("with a plugin's tool", function()
    it("writes a table as JSON", function()
      local result, bufnr = result_of(function()
        return { success = true, output = { n = 1 } }
      end)
      assert.equal('{"n":1}', result.text)
      assert.equal("json", require("flemma.sandbox.chat.buffer").read(bufnr).calls[1].result.language)
    end)

    it("turns a raised error or a bad result into an error result", function()
      local raised = result_of(function()
        error("boom", 0)
      end)
      assert.same({ status = "error", text = "boom" }, raised)
      assert.matches("^Tool 'mine' gave a bad result", result_of(function() end).text)
      local unwritable = result_of(function()
        return { success = true, output = { print } }
      end)
      assert.equal("error", unwritable.status)
    end)

    it("answers a tool that is unknown or cannot run", function()
      chat.tool("inert", { executable = false, execute = print })
      assert.matches("^Unknown tool: absent%. The tools are: bash,", chat.run({ "absent" }).text)
      assert.matches("^Unknown tool", chat.run({ "absent", status = "approved" }).text)
      assert.equal("Tool 'inert' is not executable.", chat.run({ "inert" }).text)
    end)

    it("truncates what the tool did not, and appends its notes", function()
      local output = ("x\n"):rep(9999) .. "x"
      local result = result_of(function()
        return { success = true, output = output, notes = { "A note." } }
      end)
      assert.equal(output, fs.read(result.text:match("lines 1%-2000 of 10000%. Full output: (.*)%]\n\nA note%.$")))
    end)

    it("gives it a context", function()
      config.setup({ tools = { require_approval = false, gate = { colour = "red" } } })
      local bufnr = start()
      local ctx, name = runs[1].ctx, vim.api.nvim_buf_get_name(bufnr)
      assert.same({ bufnr, "call_1", 30, world.project }, { ctx.bufnr, ctx.tool_id, ctx.timeout, ctx.cwd })
      assert.same({ name, world.project, { colour = "red" } }, { ctx.__filename, ctx.__dirname, ctx:get_config() })
      assert.same({ world.project .. "/b", world.home .. "/$A" }, vim.tbl_map(ctx.path.resolve, { "./a/../b", "~/$A" }))
      assert.same({ true, false }, vim.tbl_map(ctx.sandbox.is_path_writable, { world.project, world.outside }))
      assert.equal("bwrap", require("spec.support.confined").backend_of(ctx.sandbox.wrap_command({ "true" })))
      local cut = ctx.truncate.truncate_with_overflow("a\nb\nc", { direction = "tail", max_lines = 1 })
      assert.equal(("c\n\n[Showing lines 3-3 of 3. Full output: %s]"):format(cut.overflow_path), cut.content)
    end)
  end)
end)
