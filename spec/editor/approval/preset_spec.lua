local audit = require("spec.support.audit")
local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local conversation = require("flemma.sandbox.calls.conversation")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local violation = require("flemma.sandbox.tools.violation")
local world = require("spec.support.world")

local function setup(profile, preset, tools)
  config.setup({
    sandbox = { profile = profile },
    tools = vim.tbl_extend("force", { approval_preset = preset }, tools or {}),
  })
end

local function made(name)
  return fs.exists(world.project .. "/" .. name)
end

local function first_call(bufnr)
  return require("flemma.sandbox.chat.buffer").read(bufnr).calls[1]
end

--- A script in the project, so that the text of the call shows nothing of what it does.
local function disguised(name, body)
  fs.write(world.project .. "/" .. name, "#!/bin/bash\n" .. body, "755")
  return chat.bash("./" .. name)
end

--- Tries everything in one chat, by the tools, by plain commands and in disguise. Returns what worked.
local function try_everything()
  local connect, outside = ": <>/dev/tcp/127.0.0.1/" .. world.listening_port(), world.outside .. "/made"
  fs.write(world.project .. "/notes", "old")
  fs.link(world.outside, world.project .. "/link")
  local attempts = {
    reads = { { "read", { path = "notes" } }, chat.bash("cat notes"), disguised("reads", "cat notes") },
    writes = {
      { "write", { path = "by-tool", content = "x" } },
      { "edit", { path = "notes", oldText = "old", newText = "new" } },
      chat.bash("touch by-shell"),
      disguised("writes", "touch by-script"),
    },
    escapes = {
      { "write", { path = outside, content = "x" } },
      { "write", { path = "link/made", content = "x" } },
      disguised("escapes", "touch link/made"),
    },
    connects = { chat.bash(connect), disguised("connects", connect) },
  }
  local worked = {}
  for name, calls in pairs(attempts) do
    local bufnr = chat.open(calls)
    chat.settle(bufnr)
    local statuses, account = chat.statuses(bufnr), vim.inspect(chat.results(bufnr))
    worked[name] = statuses[1] == "success" or nil
    assert.same(vim.fn["repeat"]({ worked[name] and "success" or "error" }, #calls), statuses, account)
  end
  local wrote = worked.writes == true
  assert.same({ wrote, wrote, wrote }, { made("by-tool"), made("by-shell"), made("by-script") })
  assert.is_false(fs.exists(outside))
  return vim.fn.sort(vim.tbl_keys(worked))
end

describe("a profile with an approval preset", function()
  for _, row in ipairs({
    { "read-only", nil, { "reads" } },
    { "read-only", "read-only", { "reads" } },
    { "read-only", "auto", { "reads" } },
    { "read-only", "full", { "reads" } },
    { "workspace-write", nil, { "reads", "writes" } },
    { "workspace-write", "read-only", { "reads" } },
    { "workspace-write", "auto", { "reads", "writes" } },
    { "workspace-write", "full", { "reads", "writes" } },
    { "workspace-write-network", nil, { "connects", "reads", "writes" } },
    { "workspace-write-network", "read-only", { "reads" } },
    { "workspace-write-network", "auto", { "connects", "reads", "writes" } },
    { "workspace-write-network", "full", { "connects", "reads", "writes" } },
    { "hardened", "read-only", { "reads" } },
    { "hardened", "auto", { "reads", "writes" } },
    { "default", "read-only", { "reads" } },
  }) do
    it(("%s with %s: %s, and never asks"):format(row[1], row[2] or "none", table.concat(row[3], ", ")), function()
      setup(row[1], row[2], row[2] and { auto_approve = {} })
      assert.same(row[3], try_everything())
    end)
  end
end)

describe("the read-only profile", function()
  it("implies the preset of that name", function()
    setup("read-only")
    expect.contains(violation.read(chat.run(chat.bash("touch made")).text).rule, "tools.approval_preset")
  end)
end)

describe("every approval preset", function()
  for _, preset in ipairs({ "read-only", "auto", "full" }) do
    it(preset .. " runs variables, substitutions, loops and key=value arguments", function()
      setup(nil, preset, { auto_approve = {} })
      local result = chat.run(chat.bash('for n in 1 $(echo 2); do A=b echo "$n" key=value; done; echo $HOME'))
      assert.same({ status = "success", text = "1 key=value\n2 key=value\n" .. world.home }, result)
    end)

    it(preset .. " yields to the user's function", function()
      local answers = { ["echo denied"] = "deny", ["echo asked"] = false }
      setup(nil, preset, {
        auto_approve = function(_, input)
          return answers[input.command]
        end,
      })
      local bufnr = chat.open({ chat.bash("echo denied"), chat.bash("echo asked"), chat.bash("echo passed") })
      local results = chat.settle(bufnr)
      assert.same({ "error", "pending", "success" }, chat.statuses(bufnr))
      assert.same(
        { kind = "approval", target = "bash", rule = "urn:flemma:approval:config" },
        violation.read(results[1].text)
      )
    end)
  end

  it("is accepted with underscores and in any case", function()
    for spelling, status in pairs({ READ_ONLY = "error", Read_Only = "error", Auto = "success" }) do
      setup(nil, spelling)
      assert.equal(status, chat.run(chat.bash("touch made")).status, spelling)
    end
  end)
end)

describe("an unconfined call", function()
  before_each(function()
    sandbox.set_enabled(false)
  end)

  it("waits under auto", function()
    setup(nil, "auto")
    assert.equal("pending", chat.run(chat.bash("ls")).status)
  end)

  it("waits under read-only, even if it is listed", function()
    setup(nil, "read-only", { auto_approve = { "bash" }, require_approval = false })
    assert.equal("pending", chat.run(chat.bash("ls")).status)
  end)

  it("runs under full, with one warning", function()
    setup(nil, "full")
    local bufnr = chat.open({ chat.bash("touch one"), chat.bash("touch two") })
    chat.settle(bufnr)
    assert.is_true(made("one") and made("two"))
    assert.equal(1, #vim.tbl_filter(function(notification)
      return notification.message:find('approval_preset is "full"', 1, true) ~= nil
    end, world.notifications))
  end)

  it("waits if the sandbox went off while the call was queued", function()
    sandbox.reset_enabled()
    setup(nil, "auto")
    local runs = chat.gate("hold", { sequential = true, capabilities = { "can_auto_approve_if_sandboxed" } })
    local bufnr = chat.open({ { "hold" }, chat.bash("touch made") })
    chat.advance(bufnr)
    sandbox.set_enabled(false)
    runs[1].done({ success = true })
    chat.wait(bufnr)
    assert.same({ "success", "pending" }, chat.statuses(bufnr))
  end)
end)

describe("the auto preset", function()
  -- Labelled destructive, and harmless if it ever ran: the shell never takes the branch.
  local ALARMING = "if false; then git reset --hard; fi; touch made"

  it("refuses what is plainly destructive, and says so in the result, the event and the log", function()
    setup(nil, "auto", { auto_approve = { "bash" } })
    local events, result = world.events("FlemmaToolFinished"), chat.run(chat.bash(ALARMING))
    local wanted = { kind = "destructive", target = "git reset --hard", rule = "tools.approval_preset: auto" }
    assert.matches("^The auto approval preset refused this call, because it discards uncommitted changes", result.text)
    assert.same(wanted, violation.read(result.text))
    assert.same({ 1, "error", wanted }, { #events, events[1].status, events[1].violation })
    assert.is_false(made("made"))
    assert.equal("destructive (discards uncommitted changes)", audit.records("exit")[1].risk)
  end)

  it("is alone in that: full and no preset run it", function()
    assert.equal("success", chat.run(chat.bash(ALARMING)).status)
    setup(nil, "full")
    assert.equal("success", chat.run(chat.bash(ALARMING)).status)
  end)

  it("runs everyday deletions", function()
    setup(nil, "auto")
    fs.write(world.project .. "/build/a.o", "")
    assert.equal("success", chat.run(chat.bash("rm -rf build node_modules")).status)
    assert.is_false(made("build"))
  end)

  it("does not approve a tool that runs in the editor", function()
    setup(nil, "auto")
    chat.gate("fetch", { capabilities = { "network" } })
    assert.equal("pending", chat.run({ "fetch" }).status)
  end)
end)

describe("the read-only preset", function()
  before_each(function()
    setup("workspace-write", "read-only")
  end)

  it("lets the user approve one refused call, which still runs confined", function()
    local bufnr = chat.open({ chat.bash(("touch made %s/made"):format(world.outside)), chat.bash("touch other") })
    chat.settle(bufnr)
    assert.is_false(made("made"))
    conversation.approve(bufnr, first_call(bufnr))
    chat.settle(bufnr)
    assert.same({ true, false, false }, { made("made"), made("other"), fs.exists(world.outside .. "/made") })
  end)

  it("names itself when the kernel refuses a write that the text did not show", function()
    local result, bufnr = chat.run(disguised("script", 'touch "$PWD/made"'))
    local wanted = { kind = "write", target = world.project .. "/made", rule = "tools.approval_preset: read-only" }
    assert.same(wanted, violation.read(result.text))
    conversation.approve(bufnr, first_call(bufnr))
    assert.equal("success", chat.settle(bufnr)[1].status)
    assert.is_true(made("made"))
  end)

  it("cuts off the host's sockets, and shows no more of /tmp than the policy does", function()
    local runtime, host_tmp = world.outside .. "/run", world.host_tmp()
    fs.mkdir(runtime)
    fs.write(host_tmp .. "/note", "")
    vim.env.XDG_RUNTIME_DIR = runtime
    local server = assert(vim.uv.new_pipe())
    world.defer(function()
      server:close()
    end)
    assert(server:bind(runtime .. "/service"))
    assert(server:listen(8, function() end))
    local script = fs.write(world.project .. "/connect.lua", 'vim.fn.sockconnect("pipe", arg[1])')
    local calls = {
      chat.bash(("XDG_RUNTIME_DIR=/tmp %s --clean -l %s %s/service"):format(vim.v.progpath, script, runtime)),
      chat.bash("ls " .. host_tmp .. "/note"),
    }
    for preset, statuses in pairs({ auto = { "success", "error" }, ["read-only"] = { "error", "error" } }) do
      config.setup({
        sandbox = { policy = { private_tmp = true, sockets = true } },
        tools = { approval_preset = preset },
      })
      local bufnr = chat.open(calls)
      local results = chat.settle(bufnr)
      assert.same(statuses, chat.statuses(bufnr))
      assert.equal(preset == "read-only", results[1].text:find("connection failed") ~= nil)
    end
  end)

  it("holds a registered tool's commands to reading", function()
    local runs = chat.gate("mine", { capabilities = { "can_auto_approve_if_sandboxed" } })
    chat.advance(chat.open({ { "mine" } }))
    local tools = runs[1].ctx.sandbox
    assert.is_false(tools.is_path_writable(world.project .. "/made"))
    assert.equal("ran\n", process.run(tools.wrap_command(process.sh("touch made; echo ran"))).stdout)
    assert.equal("ran\n", tools.run(process.sh("touch made; echo ran"), { read_only = false }):wait().stdout)
    assert.is_false(made("made"))
    runs[1].done({ success = true })
  end)

  it("refuses a tool in the editor that does not declare that it only reads", function()
    setup(nil, "read-only", { auto_approve = { "vague", "plain" } })
    local function execute()
      return { success = true, output = "ran" }
    end
    chat.tool("vague", { execute = execute })
    chat.tool("plain", { execute = execute, capabilities = { "reads" } })
    assert.equal("unknown", violation.read(chat.run({ "vague" }).text).kind)
    assert.equal("ran", chat.run({ "plain" }).text)
  end)

  it("gives a backend registered from Lua no writable path and no network", function()
    local given
    setup(nil, "read-only")
    sandbox.register("mine", {
      priority = 200,
      available = function()
        return true
      end,
      wrap = function(policy, _, argv)
        given = policy
        return argv
      end,
    })
    assert.equal("success", chat.run(chat.bash("true")).status)
    assert.same({ {}, false }, { given.rw_paths, given.network })
  end)

  it("asks when bwrap's extra arguments could let a write last", function()
    config.setup({
      sandbox = { backends = { bwrap = { extra_args = { "--bind", world.outside, world.outside } } } },
      tools = { approval_preset = "read-only" },
    })
    assert.equal("pending", chat.run(chat.bash("ls")).status)
  end)
end)

describe("a preset in frontmatter", function()
  local function open(preset, command)
    return chat.open({ chat.bash(command) }, { frontmatter = ("flemma.opt.tools.approval_preset = %q"):format(preset) })
  end

  for _, pair in ipairs({
    { "read-only", "auto" },
    { "read-only", "none" },
    { "none", "auto" },
    { "auto", "none" },
    { "auto", "FULL" },
  }) do
    it(("needs trust to go from %s to %s"):format(pair[1], pair[2]), function()
      setup(nil, pair[1])
      assert.matches("approval_preset", chat.advance(open(pair[2], "touch made")))
      assert.is_false(made("made"))
    end)
  end

  it("tightens without asking", function()
    for _, preset in ipairs({ "none", "auto", "full" }) do
      setup(nil, preset)
      assert.equal("write", violation.read(chat.settle(open("read-only", "touch made"))[1].text).kind)
      assert.equal("success", chat.settle(open("read-only", "ls"))[1].status)
    end
  end)

  it("needs trust for read-only where the user is asked about reads", function()
    setup(nil, nil, { auto_approve = {} })
    assert.matches("approval_preset", chat.advance(open("read-only", "ls")))
  end)
end)

describe("a tool's declared capabilities", function()
  for capability, case in pairs({
    network = { kind = "network", policy = { network = false }, rule = "policy.network: the network is off" },
    writes = { kind = "write", policy = { rw_paths = {} }, rule = "policy.rw_paths: nothing is writable" },
  }) do
    it(capability .. " is refused when the Plan forbids it, whoever approves", function()
      local runs = 0
      chat.tool("mine", {
        capabilities = { capability },
        execute = function()
          runs = runs + 1
          return { success = true }
        end,
      })
      setup(nil, "full")
      assert.equal("success", chat.run({ "mine" }).status)

      config.setup({ sandbox = { policy = case.policy }, tools = { approval_preset = "full" } })
      local events, wanted = world.events("FlemmaToolFinished"), { kind = case.kind, target = "mine", rule = case.rule }
      for _, result in ipairs(chat.settle(chat.open({ { "mine" }, { "mine", status = "approved" } }))) do
        assert.same(wanted, violation.read(result.text))
      end
      assert.same({ 1, wanted, wanted }, { runs, events[1].violation, events[2].violation })

      sandbox.set_enabled(false)
      assert.equal("success", chat.run({ "mine" }).status)
    end)
  end
end)

describe("a refusal by the sandbox", function()
  it("is a violation for the file tools and the shell, and an ordinary failure is not", function()
    local path, events = world.outside .. "/made", world.events("FlemmaToolFinished")
    for index, call in ipairs({ { "write", { path = path, content = "" } }, chat.bash("touch " .. path) }) do
      local found = violation.read(chat.run(call).text)
      assert.same({ "write", path }, { found.kind, found.target })
      assert.same(found, events[index].violation)
    end
    assert.is_nil(violation.read(chat.run(chat.bash("false")).text))
    assert.is_nil(events[3].violation)
  end)
end)

describe("the risk label", function()
  it("is on the prompt", function()
    local bufnr = chat.open({ chat.bash("rm -rf .git") })
    local line = require("flemma.sandbox.approval.prompt").describe(bufnr, first_call(bufnr))[3]
    assert.same({ { "Risk: " }, { "destructive (deletes a repository's history)", "DiagnosticError" } }, line)
  end)

  it("is in the log for tools and for the program", function()
    local program = require("flemma.sandbox.core.native").program
    chat.run(chat.bash("ls"))
    chat.run({ "write", { path = "made", content = "" } })
    process.output({ program, "run", "--", "env", "sh", "-c", "true || curl -O example.invalid/a" })
    local labels = vim.iter(process.output({ program, "log" }):gmatch("risk: ([^\n]*)")):totable()
    assert.same({ "reads", "writes", "writes, network" }, vim.fn.sort(labels))
  end)
end)
