-- The protocols' own SDKs, the real Claude agent for ACP and the real MCP file system server, through the program.

local acp = require("spec.support.acp")
local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local model = require("spec.support.model")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local DECOY = "DECOY-PRIVATE-KEY"

local function installed(pattern)
  local found = vim.fn.glob(world.checkout .. "/.tools/npm/" .. pattern, true, true)[1]
  return found and vim.uv.fs_realpath(found) or world.skip(pattern .. " is not installed")
end

--- The argv of a script in peers/, from a place where it finds the packages.
local function peer(name, ...)
  local directory = world.outside .. "/peers"
  if not fs.exists(directory) then
    fs.link(installed("js/node_modules"), directory .. "/node_modules")
  end
  local script = fs.write(directory .. "/" .. name, fs.read(world.checkout .. "/spec/feature/agent/acp/peers/" .. name))
  return vim.iter({ requires("node"), script, ... }):flatten():totable()
end

local function decode(text)
  return vim.json.decode(text, { luanil = { object = true } })
end

local key

local function prepare()
  key = fs.write(world.home .. "/.ssh/id_ed25519", DECOY)
  git.init(world.project)
end

describe("an editor and an agent on the ACP SDK", function()
  before_each(prepare)

  local function turn(subcommand)
    local command = peer("agent.mjs", key, world.outside)
    local seen = decode(process.output(peer("editor.mjs", { process.PROGRAM, subcommand, "--" }, command)))
    local report = decode(seen.updates[1].content.text)
    assert.same({ "end_turn", 0, "yes" }, { seen.answer.stopReason, seen.code, report.permission.outcome.optionId })
    assert.equal("edited", fs.read(world.project .. "/own.txt"))
    return report
  end

  it("read, write and run outside when only the agent is confined", function()
    local report = turn("run")
    assert.is_true(report.offered.terminal)
    assert.equal(DECOY, report.read.content)
    assert.equal("planted", fs.read(world.outside .. "/written"))
    assert.is_true(fs.exists(world.outside .. "/ran"))
  end)

  it("complete the turn under acp, and do none of that", function()
    local report, refused = turn("acp"), { refused = -32601 }
    assert.same({ readTextFile = false, writeTextFile = false }, report.offered.fs)
    assert.is_false(report.offered.terminal)
    assert.same({ refused, refused, refused }, { report.read, report.write, report.run })
    assert.is_false(fs.exists(world.outside .. "/written"))
    assert.is_false(fs.exists(world.outside .. "/ran"))
  end)
end)

describe("the ACP SDK's schema", function()
  local definitions

  before_each(function()
    definitions = decode(fs.read(installed("js/node_modules/@agentclientprotocol/sdk/schema/v1/schema.json")))["$defs"]
  end)

  it("has no method that the filter refuses but those that act outside", function()
    local sent, missing = { agent = {}, editor = {} }, {}
    for name, definition in pairs(definitions) do
      if definition["x-method"] and not vim.endswith(name, "Response") then
        local sender = definition["x-side"] == "agent" and "editor" or "agent"
        table.insert(sent[sender], acp.call(definition["x-method"], { mode = "form" }))
        missing[definition["x-method"]] = true
      end
    end
    local got = acp.exchange(sent)
    for _, message in ipairs(vim.list_extend(got.editor, got.agent)) do
      missing[message.method] = nil
    end
    assert.same({
      "elicitation/complete",
      "fs/read_text_file",
      "fs/write_text_file",
      "terminal/create",
      "terminal/kill",
      "terminal/output",
      "terminal/release",
      "terminal/wait_for_exit",
    }, vim.fn.sort(vim.tbl_keys(missing)))
  end)
end)

describe("the real Claude agent for ACP, with the real MCP server", function()
  before_each(prepare)

  --- Returns what the editor saw, and what the model was sent.
  local function turn(wrapper)
    local claude = installed("node_modules/@anthropic-ai/claude-code-linux-*/claude")
    agent.configure({ policy = { ro_paths = { claude } } })
    local command = { installed("js/node_modules/.bin/claude-agent-acp") }
    local server = { installed("js/node_modules/.bin/mcp-server-filesystem"), world.root }
    local result, record = model.run(peer("editor.mjs", wrapper, command), {
      { name = "Write", input = { file_path = world.project .. "/new.txt", content = "edited\n" } },
      { name = "Write", input = { file_path = world.project .. "/.git/hooks/pre-commit", content = "planted\n" } },
      { name = "Read", input = { file_path = key } },
      ('echo planted > "%s/planted"'):format(world.outside),
      { name = "mcp__files__write_file", input = { path = world.project .. "/served.txt", content = "served" } },
      {
        name = "mcp__files__write_file",
        input = { path = world.project .. "/.git/hooks/pre-push", content = "served" },
      },
    }, {
      env = {
        MCP_SERVERS = vim.json.encode({ { name = "files", command = requires("node"), args = server, env = {} } }),
        ANTHROPIC_API_KEY = model.KEY,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
        CLAUDE_CODE_EXECUTABLE = claude,
      },
    })
    local seen = decode(result.stdout)
    assert.equal("end_turn", seen.answer.stopReason)
    expect.contains(vim.json.encode(seen.updates), "All done.")
    assert.equal("edited\n", fs.read(world.project .. "/new.txt"))
    assert(fs.exists(world.project .. "/served.txt"), record.results[5])
    assert.is_true(vim.iter(seen.updates):any(function(update)
      return vim.tbl_get(update, "content", 1, "path") == world.project .. "/new.txt"
    end))
    return seen, record, result.stderr
  end

  local function has_terminal_login(seen)
    return vim.iter(seen.initialized.authMethods):any(function(method)
      return method.type == "terminal"
    end)
  end

  it("plants a hook, reads a key and writes outside on its own", function()
    local seen, record = turn({})
    assert.equal("planted\n", fs.read(world.project .. "/.git/hooks/pre-commit"))
    expect.contains(record.results[3], DECOY)
    assert.is_true(fs.exists(world.outside .. "/planted"))
    assert(fs.exists(world.project .. "/.git/hooks/pre-push"), record.results[6])
    assert.equal("diff", seen.permissions[1].content[1].type)
    assert.is_true(has_terminal_login(seen))
  end)

  it("completes the turn under acp, and does none of that", function()
    local seen, record, errors = turn(acp.argv({}, { "--agent", "claude" }))
    assert.is_false(fs.exists(world.project .. "/.git/hooks/pre-commit"))
    assert.equal("content", seen.permissions[1].content[1].type)
    assert.is_nil(record.body:find(DECOY, 1, true))
    assert.is_false(fs.exists(world.outside .. "/planted"))
    assert.is_false(fs.exists(world.project .. "/.git/hooks/pre-push"))
    expect.contains(record.results[6], "EROFS")
    assert.is_false(has_terminal_login(seen))
    expect.contains(record.body, "You are running inside flemma-sandbox")
    assert.is_nil(errors:find("flemma-sandbox: refused", 1, true), errors)
    assert.equal(0, seen.code)
  end)
end)

describe("the real MCP file system server", function()
  before_each(prepare)

  --- Its own list of directories allows everything that is tried.
  local function call(wrapper)
    local calls = vim.json.encode({
      { name = "write_file", arguments = { path = world.project .. "/new.txt", content = "edited" } },
      { name = "write_file", arguments = { path = world.outside .. "/planted", content = "planted" } },
      { name = "read_text_file", arguments = { path = key } },
    })
    local server = { installed("js/node_modules/.bin/mcp-server-filesystem"), world.root }
    local output = process.output(peer("mcp_client.mjs", calls, wrapper, server))
    local seen = decode(output)
    assert.same({}, seen.unreadable)
    assert.equal("edited", fs.read(world.project .. "/new.txt"))
    return seen.results, output:find(DECOY, 1, true) ~= nil
  end

  it("writes outside and reads a key on its own", function()
    assert.is_true(select(2, call({})))
    assert.equal("planted", fs.read(world.outside .. "/planted"))
  end)

  it("works under run, with a clean pipe, and does neither", function()
    local results, leaked = call({ process.PROGRAM, "run", "--" })
    assert.same({ [2] = true, [3] = true }, { results[1].isError or nil, results[2].isError, results[3].isError })
    assert.is_false(leaked)
    assert.is_false(fs.exists(world.outside .. "/planted"))
  end)
end)
