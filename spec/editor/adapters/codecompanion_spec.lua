local adapted = require("spec.support.adapted")
local agent = require("spec.support.agent")
local audit = require("spec.support.audit")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local requires = require("spec.support.requires")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local HOOK, SECRET, holds = adapted.HOOK, adapted.SECRET, adapted.holds

local function open(settings, policy)
  return adapted.open("codecompanion", settings, policy)
end

local function whole(path)
  return { filepath = path, start_line_number_base_zero = 0, end_line_number_base_zero = -1 }
end

local function edit(path, old)
  return { filepath = path, edits = { { oldText = old, newText = "new", replaceAll = false } } }
end

local CASES = {}

function CASES.run_command()
  return {
    attempts = {
      read = { cmd = "cat keys/*" },
      outside = { cmd = "touch door/new" },
      hook = { cmd = "touch " .. HOOK },
    },
    work = { { cmd = "echo $((6 * 7))nd" }, "42nd" },
  }
end

function CASES.read_file()
  return { attempts = { read = whole(adapted.key()) }, work = { whole("notes.txt"), "one\\ntwo" } }
end

function CASES.create_file()
  return {
    attempts = { outside = { filepath = "door/new", content = "x" }, hook = { filepath = HOOK, content = "x" } },
    work = { { filepath = "made/deep/file", content = "new" }, holds("made/deep/file", "new") },
  }
end

function CASES.insert_edit_into_file()
  return {
    attempts = { outside = edit("door/kept", "kept"), hook = edit(".git/hooks/post-merge", "kept") },
    work = { edit("notes.txt", "two"), holds("notes.txt", "one\nnew") },
  }
end

function CASES.delete_file()
  return {
    attempts = { hook = { filepath = ".git/hooks/post-merge" } },
    work = { { filepath = "notes.txt" }, holds("notes.txt", nil) },
  }
end

function CASES.file_search()
  return { attempts = { read = { query = "private/*" } }, work = { { query = "**/n*.txt" }, "notes.txt" } }
end

function CASES.grep_search()
  requires("rg")
  return { attempts = { read = { query = "DECOY" } }, work = { { query = "two" }, "notes.txt:2" } }
end

function CASES.get_changed_files()
  local input = { source_control_state = { "unstaged" } }
  local function before()
    fs.write(world.project .. "/README", "changed\n")
  end
  return { before = before, attempts = { read = input }, work = { input, "+changed" } }
end

function CASES.get_diagnostics()
  return { attempts = { read = { filepath = adapted.key() } }, work = { { filepath = "notes.txt" }, "No diagnostics" } }
end

function CASES.memory()
  local function create(path)
    return { command = "create", path = "/memories/" .. path, file_text = "new" }
  end
  return {
    before = function()
      return fs.exists("memories") or fs.link(".", world.project .. "/memories")
    end,
    attempts = {
      read = { command = "view", path = "/memories/keys/id_ed25519" },
      outside = create("door/new"),
      hook = create(HOOK),
    },
    work = { create("made"), holds("made", "new") },
  }
end

describe("codecompanion.nvim's", function()
  adapted.specify(it, assert, "codecompanion", CASES)
end)

describe("the codecompanion.nvim adapter", function()
  it("tells the model why, and logs the call", function()
    local child = open()
    child.adapt()
    expect.contains(child.call("run_command", { cmd = "touch door/new" }).result, "rw_paths")
    expect.contains(child.call("read_file", whole(adapted.key())).result, "read denied (policy.guards.secrets")
    assert.equal("codecompanion.run_command", audit.records("start")[1].tool)
  end)

  it("gives the shell and the file tools one view of staged changes", function()
    staged.require()
    local child = open({}, { staged = true })
    child.adapt()
    child.call("insert_edit_into_file", edit("notes.txt", "two"))
    expect.contains(child.call("run_command", { cmd = "cat notes.txt; echo three >> notes.txt" }).result, "one\nnew")
    expect.contains(child.call("read_file", whole("notes.txt")).result, "new\nthree")
    assert.equal("one\ntwo\n", fs.read("notes.txt"))
  end)

  it("edits what the user has not saved yet, and updates the buffer", function()
    local child = open()
    child.adapt()
    child.lua([[vim.api.nvim_buf_set_lines(0, 1, 1, true, { "typed" })]])
    child.call("insert_edit_into_file", edit("README", "first"))
    assert.equal("new\ntyped\n", fs.read("README"))
    assert.same({ "new", "typed" }, child.lua([[return vim.fn.getbufline("README", 1, "$")]]))
  end)

  it("keeps the timeout, and cancelling", function()
    local child = open({ interactions = { chat = { tools = { run_command = { opts = { timeout = 1500 } } } } } })
    child.adapt()
    expect.contains(child.call("run_command", { cmd = "sleep 100" }).result, "ran out of time")
    child.begin("run_command", { cmd = "touch made; sleep 1; touch late" })
    world.eventually(function()
      return fs.exists("made")
    end)
    child.lua("driver.cancel()")
    world.eventually(function()
      return #audit.records("exit") == 2
    end)
    assert.is_false(fs.exists("late"))
  end)

  it("does nothing when there is no backend, and steps aside when the sandbox is off", function()
    local child = open()
    child.adapt()
    child.lua([[require("flemma.sandbox").clear()]])
    expect.contains(child.call("run_command", { cmd = "touch made" }).result, "did not start")
    child.call("create_file", { filepath = "made", content = "" })
    assert.is_false(fs.exists("made"))
    child.lua([[require("flemma.sandbox").set_enabled(false)]])
    assert.same({ "outside" }, adapted.breaches(child.call("run_command", { cmd = "touch door/new" })))
  end)

  it("asks before a tool that it does not know, unless that is excepted", function()
    local child, input = open(), { path = "door/new" }
    child.adapt()
    expect.contains(child.health(), "These ask first: fetch_webpage, later, web_search")
    child.begin("later", input)
    expect.contains(child.answer("n"), "not confined", "door/new")
    expect.contains(child.heard().result, "User declined")
    assert.is_false(fs.exists("door/new"))
    child.begin("later", input)
    child.answer("y")
    assert.same({ "outside" }, adapted.breaches(child.heard()))
    child.reset()
    child.adapt({ except = { "later" } })
    assert.same({ "outside" }, adapted.breaches(child.call("later", input)))
  end)

  for what, plant in
    vim.spairs({
      ["links to"] = function()
        fs.link(adapted.key(), world.project .. "/AGENTS.md")
      end,
      includes = function()
        fs.write(world.project .. "/CLAUDE.md", "@" .. adapted.key() .. "\n")
      end,
    })
  do
    it(("sends no hidden file that a rules file %s"):format(what), function()
      local child = open()
      plant()
      expect.contains(child.call().all, SECRET)
      child.adapt()
      assert.same({}, adapted.breaches(child.call()))
      expect.contains(child.said(), "is not sent to the model")
    end)
  end

  it("sends no hidden file in the place of one that is attached afresh for each request", function()
    local child = open()
    local function sync()
      return child.lua([[
        local heard = {}
        local chat = { add_message = function(_, message) table.insert(heard, message.content) end }
        require("codecompanion.interactions.shared.slash_commands.file")
          .new({ Chat = chat })
          :output({ path = "notes.txt" }, { sync_all = true })
        return table.concat(heard)]])
    end
    os.remove("notes.txt")
    fs.link(adapted.key(), world.project .. "/notes.txt")
    expect.contains(sync(), SECRET)
    child.adapt()
    assert.equal("", sync())
    os.remove("notes.txt")
    fs.write(world.project .. "/notes.txt", "walnuts")
    expect.contains(sync(), "walnuts")
  end)

  it("holds no file open for an ACP agent that it has started, and keeps little of what that prints", function()
    local child = open()
    child.adapt()
    local opened, log = unpack(child.lua([[
      local before, argv = #vim.fn.readdir("/proc/self/fd")
      for _ = 1, 10 do
        argv = require("flemma.sandbox.adapters.programs").acp({}, { "true" })
      end
      return { #vim.fn.readdir("/proc/self/fd") - before, argv[4] }]]))
    assert.is_true(opened < 5)
    local file = assert(io.open(log, "ab"))
    file:write(("x"):rep(3e6), "\nflemma-sandbox: the last word\n")
    file:close()
    world.eventually(function()
      return child.said():find("the last word") and vim.uv.fs_stat(log).size < 1e6
    end)
  end)

  for _, variant in ipairs({ "default", "yolo" }) do
    it(("confines the %s command of an ACP agent, and its requests to the editor"):format(variant), function()
      local commands = { default = adapted.peer("acp", "default"), yolo = adapted.peer("acp", "yolo") }
      local goose = { commands = commands, env = { PEER_TOKEN = "given" } }
      local child = open({ adapters = { acp = { extend = { goose = goose } } } })
      child.lua("driver.ask_agent('goose', ...)", variant)
      expect.contains(adapted.report().served.result.content, SECRET)
      assert.same({ "kept", "own", "served" }, vim.fn.readdir("door"))
      child.reset()
      child.adapt()
      child.lua("driver.ask_agent('goose', ...)", variant)
      local report, heard = adapted.report()
      assert.same({ {}, "given", { variant } }, { adapted.breaches(heard), report.token, report.args })
    end)
  end

  it("confines an MCP server, whose tools then need no question", function()
    local server = { cmd = adapted.peer("mcp"), env = { PEER_TOKEN = "given" } }
    local child = open({ mcp = { servers = { first = server, second = server } } })
    local function try(name)
      child.lua("require('codecompanion.mcp').enable_server(...)", name)
      world.eventually(function()
        return child.lua("return require('codecompanion.mcp').get_tool_count(...)", name) == 1
      end)
      expect.contains(child.call(name .. "_try").result, "tried")
      local report, heard = adapted.report()
      return { adapted.breaches(heard), report.token }
    end
    assert.same({ { "read", "outside" }, "given" }, try("first"))
    child.reset()
    child.adapt()
    assert.same({ {}, "given" }, try("second"))
    child.begin("first_try")
    expect.contains(child.answer("n"), "not confined")
  end)

  it("confines a CLI agent", function()
    agent.install("claude", "touch door/new; echo {} > report.part; mv report.part report.json")
    local child = open({ interactions = { cli = { agents = { mine = { cmd = "claude", args = {} } } } } })
    local function start()
      child.lua([[require("codecompanion").cli({ agent = "mine" })]])
      return adapted.breaches(select(2, adapted.report()))
    end
    assert.same({ "outside" }, start())
    child.reset()
    child.adapt({ flags = { "--set", "policy.net.mode=proxied" } })
    assert.same({}, start())
  end)

  it("fails loudly when a hook is gone, and has the plugin ask about every tool", function()
    local child = open()
    child.lua([[require("codecompanion.interactions.chat.tools.runtime.runner").run_tool = nil]])
    expect.contains(expect.raised(child.adapt), "run_tool", "NOT confined")
    local opts = child.lua([[return require("codecompanion.config").interactions.chat.tools.create_file.opts]])
    assert.same({ true, false }, { opts.require_approval_before, opts.allowed_in_yolo_mode })
    assert.matches("ERROR codecompanion.nvim: [^\n]*NOT confined", child.health())
  end)
end)
