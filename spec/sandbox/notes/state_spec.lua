local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local git = require("spec.support.git")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

describe("why", function()
  it("names the rule and its layer, alike in explain, the command and the program", function()
    git.init(world.project)
    for path, words in pairs({
      ["README"] = { "is writable", "urn:flemma:cwd", "layer: default" },
      [".git/hooks/x"] = { "is read-only", "policy.guards.git: git's hooks" },
      [world.home] = { "is read-only", "outside the writable paths" },
      ["README/x"] = { "cannot be reached", "Not a directory" },
      [world.tmp .. "/nvim." .. vim.env.USER] = { "is hidden", "policy.guards.editor" },
    }) do
      local answer, program = sandbox.explain(path), process.program({ "why", path })
      expect.contains(answer.text, unpack(words))
      expect.contains(program.stdout, unpack(words))
      assert.equal(answer.writable and 0 or 1, program.code)
      vim.cmd.Flemma("sandbox:why " .. path)
      assert.is_true(chat.notified(answer.text))
    end
  end)

  it("names other layers, and answers in JSON", function()
    confined.setup({ policy = { rw_paths = { ["$append"] = world.outside } } })
    assert.equal("setup()", sandbox.explain(world.outside).layer)
    local bufnr = chat.open({}, { frontmatter = "flemma.opt.sandbox = { policy = { rw_paths = {} } }" })
    expect.contains(sandbox.explain("file", bufnr).layer, "frontmatter")
    assert.same(sandbox.explain("file"), vim.json.decode(process.program({ "why", "--json", "file" }).stdout))
  end)

  it("needs a path", function()
    assert.equal(2, process.program({ "why" }).code)
    assert.equal(2, process.program({ "why", "" }).code)
    expect.contains(expect.refusal(sandbox.explain, ""), "not empty")
  end)
end)

describe("statusline()", function()
  local function assert_settles(text, bufnr)
    world.eventually(function()
      return sandbox.statusline(bufnr) == text
    end, 5)
  end

  it("follows each change at once", function()
    assert.equal("sandbox: bwrap", sandbox.statusline())
    confined.setup({ policy = { network = false } })
    assert.equal("sandbox: bwrap, no network", sandbox.statusline())
    sandbox.set_enabled(false)
    assert.equal("sandbox: off", sandbox.statusline())
    confined.setup({ no_such_key = true })
    assert.equal("sandbox: error", sandbox.statusline())
  end)

  it("shouts when commands would run unconfined", function()
    sandbox.clear()
    assert.equal("sandbox: UNCONFINED", sandbox.statusline())
  end)

  it("does not wait for frontmatter, and then follows it", function()
    local bufnr = chat.open({}, { frontmatter = "flemma.opt.sandbox = false" })
    assert.equal("sandbox: ...", sandbox.statusline())
    assert_settles("sandbox: untrusted", bufnr)
    vim.api.nvim_buf_set_lines(bufnr, 1, 2, true, { "flemma.opt.sandbox = { policy = { network = false } }" })
    assert_settles("sandbox: bwrap, no network", bufnr)
  end)

  it("works inside 'statusline', and does not raise for a buffer that is gone", function()
    local drawn = vim.api.nvim_eval_statusline("%{v:lua.require'flemma.sandbox'.statusline()}", {})
    assert.equal("sandbox: bwrap", drawn.str)
    assert.equal("sandbox: error", sandbox.statusline(99999))
  end)
end)

describe("the User event", function()
  it("FlemmaSandboxRefused comes once for each refused call, and for no other", function()
    local events, target = world.events("FlemmaSandboxRefused"), world.outside .. "/file"
    local bufnr =
      chat.open({ chat.bash("true"), chat.bash("touch " .. target), { "write", { path = target, content = "" } } })
    chat.settle(bufnr)
    table.sort(events, function(a, b)
      return a.tool_id < b.tool_id
    end)
    local refusals = {
      { kind = "write", target = target, rule = "policy.rw_paths: outside the writable paths", grantable = true },
    }
    assert.same({
      { bufnr = bufnr, tool_id = "call_2", refusals = refusals },
      { bufnr = bufnr, tool_id = "call_3", refusals = refusals },
    }, events)
  end)

  it("FlemmaSandboxChanged gives the reason", function()
    local bufnr, events = chat.open({}), world.events("FlemmaSandboxChanged")
    for _, command in ipairs({ "disable", "enable", "allow " .. world.outside, "reset" }) do
      vim.cmd.Flemma("sandbox:" .. command)
    end
    confined.setup({})
    assert.same({
      { reason = "disable" },
      { reason = "enable" },
      { reason = "allow", bufnr = bufnr },
      { reason = "reset" },
      { reason = "setup" },
    }, events)
  end)
end)
