local backend = require("spec.support.backend")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local front = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function command(text)
  return vim.api.nvim_exec2(text, { output = true }).output
end

local function without_backends()
  sandbox.clear()
  backend.register_unavailable("absent", "install absent-tool")
end

--- The line of `text` that holds `part`.
local function row(text, part)
  return text:match("[^\n]*" .. vim.pesc(part) .. "[^\n]*")
end

describe("the switch", function()
  it("beats the settings of every buffer until it is reset", function()
    local bufnr = front.lua("flemma.opt.sandbox = true")
    command("Flemma sandbox:disable")
    assert.is_true(confined.can_write(world.outside .. "/file", bufnr))
    assert.is_true(chat.notified("commands run unconfined"))
    command("Flemma sandbox:reset")
    assert.is_false(confined.can_write(world.outside .. "/file", bufnr))

    confined.setup({ enabled = false })
    bufnr = front.lua("flemma.opt.sandbox = false")
    command("FlemmaSandbox enable")
    assert.is_false(confined.can_write(world.outside .. "/file", bufnr))
    assert.is_true(chat.notified("backend: bwrap"))
    command("FlemmaSandbox reset")
    assert.is_nil(sandbox.get_override())
    assert.is_true(chat.notified("the sandbox is disabled"))
  end)

  it("is not set when no backend works", function()
    confined.setup({ enabled = false })
    without_backends()
    command("Flemma sandbox:enable")
    assert.is_true(chat.notified("install absent-tool"))
    assert.is_false(sandbox.is_enabled())
  end)

  it("can be set again after it was switched off", function()
    command("Flemma sandbox:disable")
    command("Flemma sandbox:enable")
    assert.is_true(sandbox.get_override())
  end)

  it("announces each change", function()
    local reasons = world.events("FlemmaSandboxChanged", function(event)
      return event.data.reason
    end)
    for _, name in ipairs({ "disable", "enable", "reset" }) do
      command("FlemmaSandbox " .. name)
    end
    assert.same({ "disable", "enable", "reset" }, reasons)
  end)
end)

describe(":Flemma", function()
  local function complete(line)
    return vim.fn.getcompletion(line, "cmdline")
  end

  it("completes its commands, and their paths", function()
    assert.same({ "sandbox:enable" }, complete("Flemma sandbox:en"))
    assert.same({ "tool:cancel", "tool:cancel-all" }, complete("Flemma tool:can"))
    assert.same({ "trust" }, complete("silent FlemmaSandbox tr"))
    fs.write(world.project .. "/notes.txt")
    assert.same({ "notes.txt" }, complete("Flemma sandbox:why no"))
    assert.same({}, complete("Flemma sandbox:status "))
  end)

  it("lists its commands when given none, or an unknown one", function()
    expect.contains(command("Flemma"), "sandbox:status", "tool:run")
    command("FlemmaSandbox stats")
    assert.is_true(chat.notified("Unknown command stats"))
  end)

  it("is defined without loading any module", function()
    local loaded = editors.start().lua([[
      assert(vim.fn.exists(":Flemma") == 2 and vim.fn.exists(":FlemmaSandbox") == 2)
      return vim.tbl_filter(function(name) return vim.startswith(name, "flemma") end, vim.tbl_keys(package.loaded))
    ]])
    assert.same({}, loaded)
  end)
end)

describe("status", function()
  it("names the layer of each value, as data and as plain text", function()
    confined.setup({ policy = { rw_paths = { ["$append"] = world.outside } } })
    local bufnr = front.lua("flemma.opt.sandbox.policy.network = false")
    local status = sandbox.status(bufnr)
    assert.same({ "confined", "bwrap", false }, { status.state, status.backend, status.network })
    assert.same({ value = false, layer = "frontmatter" }, status.settings["policy.network"])
    assert.same(status, vim.json.decode(vim.json.encode(status)))

    local text = command("Flemma sandbox:status")
    expect.contains(row(text, "Network"), "blocked", "frontmatter")
    expect.contains(row(text, world.outside .. "  ("), "writable", "setup()")
    expect.contains(row(text, "  bash "), "auto-approved")
    assert.equal(bufnr, vim.api.nvim_get_current_buf())
  end)

  it("says which tools ask first", function()
    front.lua("flemma.opt.tools.auto_approve:remove({ 'bash', 'write' })")
    local text = command("Flemma sandbox:status")
    expect.contains(row(text, "  bash "), "asks first", "frontmatter")
    expect.contains(row(text, "  read "), "auto-approved", "default")
  end)

  it("describes the backend, and why others were passed over", function()
    backend.register_unavailable("better", "install better-tool", 300)
    backend.register("mine", { priority = 200, description = "My Backend" })
    local text = command("Flemma sandbox:status")
    expect.contains(row(text, "Backend  "), "mine: My Backend")
    expect.contains(row(text, "Not used"), "install better-tool")
  end)

  it("tells each state in which commands are not confined", function()
    front.lua("oops(")
    expect.contains(command("Flemma sandbox:status"), "commands are refused", "frontmatter, line 2")
    front.lua("flemma.opt.sandbox = false")
    expect.contains(command("Flemma sandbox:status"), "until the frontmatter is trusted", "true -> false")
    expect.contains(row(command("Flemma sandbox:status"), "  read "), "refused")
    vim.cmd.enew()
    without_backends()
    expect.contains(command("Flemma sandbox:status"), "with no backend", "install absent-tool")
    sandbox.set_enabled(false)
    expect.contains(row(command("Flemma sandbox:status"), "State"), "disabled", "sandbox:disable")
  end)

  it("promises no guard that the backend lacks", function()
    fs.write(world.home .. "/.ssh/id_ed25519")
    backend.register("mine", { priority = 200 })
    local status = sandbox.status()
    expect.contains(table.concat(status.at_risk), "cannot keep exactly to", "policy.guards.secrets", "Host sockets")
    for _, promise in ipairs({ "Credentials", "editor", "sockets", "own copy" }) do
      assert.is_nil(table.concat(status.protected):find(promise), promise)
    end
  end)

  it("opens with what untrusted frontmatter would loosen, in words", function()
    front.lua([[flemma.opt.sandbox.backends.bwrap.extra_args = { "--tmpfs", "/mnt" }
      flemma.opt.tools.mine = { program = "x", flags = { "-a" } }]])
    local text = command("Flemma sandbox:status")
    assert.matches("^No tool runs until you trust[^\n]*\n\nFrontmatter would loosen\n", text)
    expect.contains(text, 'extra_args: none -> "--tmpfs", "/mnt"', "mine has ", 'flags = ("-a")')
    assert.is_nil(text:find('[[{]"'), text)
  end)

  it("answers for a buffer that does not exist", function()
    expect.contains(sandbox.status(9999).error, "no buffer 9999")
  end)
end)

describe("with a screen", function()
  local function is_floating()
    return vim.api.nvim_win_get_config(0).relative ~= ""
  end

  local function shown()
    world.eventually(is_floating)
    return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n")
  end

  local function press(keys)
    vim.api.nvim_feedkeys(keys, "x", false)
  end

  before_each(function()
    world.replace(vim.api, "nvim_list_uis", function()
      return { {} }
    end)
  end)

  it("status is a highlighted window that q closes", function()
    local buffers = #vim.api.nvim_list_bufs()
    command("Flemma sandbox:status")
    expect.contains(shown(), "commands are confined")
    assert.is_false(vim.bo.modifiable)
    local groups = vim.tbl_map(function(mark)
      return mark[4].hl_group
    end, vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true }))
    assert.is_true(vim.list_contains(groups, "Title") and vim.list_contains(groups, "DiagnosticOk"))
    press("q")
    assert.is_false(is_floating())
    assert.equal(buffers, #vim.api.nvim_list_bufs())
  end)

  it("status asked for again replaces its window, and is still about the chat", function()
    front.lua("flemma.opt.sandbox.policy.network = false")
    command("Flemma sandbox:status")
    command("Flemma sandbox:status")
    expect.contains(row(shown(), "Network"), "blocked")
    press("q")
    assert.equal(1, #vim.api.nvim_list_wins())
  end)

  describe("a looser file", function()
    local bufnr, result

    before_each(function()
      bufnr, result = front.lua("flemma.opt.sandbox.policy.rw_paths:append('../outside')"), nil
      sandbox.run({ "touch", world.outside .. "/ran" }, { bufnr = bufnr }, function(ended)
        result = ended
      end)
      expect.contains(shown(), "adds " .. world.outside)
    end)

    local function outcome()
      return world.eventually(function()
        return result
      end)
    end

    it("runs after y", function()
      press("y")
      assert.equal(0, outcome().code)
      assert.is_true(fs.exists(world.outside .. "/ran"))
    end)

    it("is refused after q", function()
      press("q")
      expect.contains(outcome().error, "not trusted")
      assert.is_false(fs.exists(world.outside .. "/ran"))
    end)

    it("is refused when the user leaves the question", function()
      vim.cmd.wincmd("p")
      expect.contains(outcome().error, "not trusted")
      assert.equal(1, #vim.api.nvim_list_wins())
    end)

    it("is refused if it changed while the question was open", function()
      vim.api.nvim_buf_set_lines(bufnr, 1, 1, true, { "flemma.opt.sandbox = false" })
      press("y")
      expect.contains(outcome().error, "sandbox.enabled")
      assert.is_false(fs.exists(world.outside .. "/ran"))
    end)
  end)
end)
