-- What `flemma-sandbox acp` lets each side say. real_spec.lua shows what an editor does without it.

local acp = require("spec.support.acp")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

--- What the editor gets of a tool call with these fields.
local function tool_call(fields, sent, options)
  local update = vim.tbl_extend("error", { sessionUpdate = "tool_call", toolCallId = "t" }, fields)
  local got = acp.exchange(vim.tbl_extend("error", { agent = { acp.update(update) } }, sent or {}), options)
  return got.editor[1].params.update
end

local function diff(path)
  return { type = "diff", path = path, oldText = "before", newText = "after" }
end

describe("acp: the agent", function()
  it("cannot have the editor read, write or run anything, by any method", function()
    local methods = { "fs/read_text_file", "fs/write_text_file", "terminal/create", "terminal/output", "terminal/kill" }
    vim.list_extend(methods, { "mcp/message", "_zed/open", "session/prompt", "proxy/successor", "SESSION/UPDATE", "" })
    local sent = {}
    for id, method in ipairs(methods) do
      vim.list_extend(sent, { acp.call(method, { sessionId = "s" }, id), acp.call(method, { sessionId = "s" }) })
    end
    local got = acp.exchange({ agent = sent })
    assert.same({}, got.editor)
    assert.equal(#methods, #got.agent)
    for id, answer in ipairs(got.agent) do
      assert.same({ id, -32601 }, { answer.id, answer.error.code })
    end
    expect.contains(got.agent[2].error.message, "use the agent's own tools")
    expect.contains(got.stderr, "flemma-sandbox: refused fs/write_text_file from the agent")
  end)

  it("has an extension's notification dropped without a warning", function()
    local got = acp.exchange({ agent = { acp.call("_maker/progress", { done = 1 }) } })
    assert.same({ {}, {}, "" }, { got.editor, got.agent, got.stderr })
  end)

  it("cannot steer a terminal through a refusal", function()
    local got = acp.exchange({ agent = { acp.call("\27]0;title\7") } })
    expect.contains(got.stderr, "title")
    assert.is_nil(got.stderr:find("\27"))
  end)

  it("offers no login that the editor would run", function()
    local run = { ["terminal-auth"] = { command = "sh", args = { "-c", "true" } } }
    local methods = {
      { id = "key", name = "Key" },
      { id = "meta", name = "Meta", _meta = run, args = { "a" }, env = { LD_PRELOAD = "x" } },
      { id = "terminal", name = "Terminal", type = "terminal", env = { LD_PRELOAD = "x" } },
      { id = "variable", name = "Variable", type = "env_var", vars = { { name = "LD_PRELOAD" } } },
      { "positional", "Positional", vim.NIL, run },
    }
    local got = acp.exchange({
      agent = {
        acp.result(0, { authMethods = methods, agentCapabilities = { mcpCapabilities = { http = true, acp = true } } }),
        { jsonrpc = "2.0", id = 1, error = { code = -32000, message = "Log in", data = { authMethods = methods } } },
        { jsonrpc = "2.0", id = 2, error = { code = -32603, message = "Failed", data = { 1, 2 } } },
      },
    })
    local left = { { id = "key", name = "Key" }, { id = "meta", name = "Meta" } }
    assert.same({ authMethods = left, agentCapabilities = { mcpCapabilities = { http = true } } }, got.editor[1].result)
    assert.same(left, got.editor[2].error.data.authMethods)
    assert.same({ code = -32603, message = "Failed" }, got.editor[3].error)
  end)

  it("may ask with a form, but not have a URL opened", function()
    local schema = { type = "object", properties = { path = { type = "string" } } }
    local form = acp.call("elicitation/create", { mode = "form", message = "Which?", requestedSchema = schema }, 1)
    local url = acp.call("elicitation/create", { mode = "url", message = "Go", url = "https://example.invalid" }, 2)
    local got = acp.exchange({ agent = { form, url } })
    assert.same({ form }, got.editor)
    assert.same({ 2, -32602 }, { got.agent[1].id, got.agent[1].error.code })
  end)

  it("cannot change to a version of the protocol, or a kind of update, that the filter does not know", function()
    local got = acp.exchange({
      agent = {
        acp.result(0, { protocolVersion = 2 }),
        acp.update({ sessionUpdate = "open_file", path = world.project }),
        acp.call("session/update", { "s", { sessionUpdate = "plan" } }),
        acp.update({ "tool_call", "t" }),
      },
    })
    assert.equal(1, #got.editor)
    assert.equal(0, got.editor[1].id)
    expect.contains(got.editor[1].error.message, "only version 1")
  end)

  it("shows a diff only of a file that it may write itself", function()
    git.init(world.project)
    fs.link(world.outside, world.project .. "/link")
    local closed = { world.outside .. "/file", world.project .. "/.git/hooks/pre-commit", "link/file", "../file" }
    local content =
      tool_call({ content = vim.tbl_map(diff, { world.project .. "/a.c", "b.c", unpack(closed) }) }).content
    assert.same({ diff(world.project .. "/a.c"), diff(world.project .. "/b.c") }, vim.list_slice(content, 1, 2))
    for i, path in ipairs(closed) do
      local text = content[i + 2].content.text
      assert.same({ type = "content", content = { type = "text", text = text } }, content[i + 2])
      expect.contains(text, path)
      expect.contains(text, "Old:\nbefore\nNew:\nafter")
    end
  end)

  it("shows a staged change as text, since the editor would write the real file", function()
    assert.equal("content", tool_call({ content = { diff("a.c") } }, nil, { "--staged" }).content[1].type)
  end)

  it("is judged by the links that it has made since it started", function()
    local permission = acp.call("session/request_permission", { toolCall = { content = { diff("late/file") } } }, 1)
    fs.write(world.project .. "/ask", acp.lines({ permission }))
    local script = 'cat ask; read -r _; ln -s "$1" late; cat ask'
    local wrapper = process.start(acp.argv(process.sh(script, world.outside)), { stdin = true })
    world.eventually(function()
      return wrapper.stdout() ~= ""
    end)
    wrapper.stdin:write(acp.lines({ acp.result(1, vim.empty_dict()) }))
    local types = vim.tbl_map(function(line)
      return vim.json.decode(line).params.toolCall.content[1].type
    end, vim.split(wrapper.wait().stdout, "\n", { trimempty = true }))
    assert.same({ "diff", "content" }, types)
  end)

  it("leads the editor only to files that it can read itself", function()
    fs.write(world.home .. "/.ssh/id_ed25519", "DECOY")
    fs.link(world.home .. "/.ssh/id_ed25519", world.project .. "/key")
    local open = { { path = world.project .. "/a b.c", line = 3 }, { path = world.outside .. "/notes" } }
    local locations = { { world.home .. "/.ssh/id_ed25519" }, "text", { path = 1 }, unpack(open) }
    for _, path in ipairs({
      world.home .. "/.ssh/id_ed25519",
      "key",
      "fifo",
      "/proc/self/environ",
      "`id`",
      "a|b",
      "a\nb",
    }) do
      table.insert(locations, { path = path })
    end
    table.insert(locations, { path = "term://id" })
    table.insert(open, { path = world.project .. "/term:/id" })
    assert.same(open, tool_call({ locations = locations }, { before = "mkfifo fifo" }).locations)
  end)

  it("links only to the web and to such files, and embeds no terminal", function()
    fs.write(world.home .. "/.ssh/id_ed25519", "DECOY")
    local function content(block)
      return { type = "content", content = block }
    end
    local sent, wanted = { { type = "terminal", terminalId = "1" } }, {}
    for _, link in ipairs({
      { "https://example.invalid/a", true },
      { "file://" .. world.project .. "/a%20b.c#L1", true },
      { "file://" .. world.home .. "/%2essh/id_ed25519" },
      { "file://host/share" },
      { "file://" .. world.project .. "/../outside" },
      { "file://" .. world.project .. "/a#/../../outside" },
      { "file://" .. world.project .. "/a?%2f..%2f..%2foutside" },
      { "vscode://settings" },
    }) do
      table.insert(sent, content({ type = "resource_link", name = "n", uri = link[1] }))
      table.insert(wanted, link[2] and sent[#sent] or content({ type = "text", text = link[1] }))
    end
    table.insert(sent, content({ type = "resource", resource = { uri = "zed://a", text = "body" } }))
    table.insert(wanted, content({ type = "text", text = "zed://a\nbody" }))
    table.insert(sent, content({ type = "image", data = "AA==", uri = "https://example.invalid/a.png" }))
    table.insert(wanted, content({ type = "image", data = "AA==" }))
    assert.same(wanted, tool_call({ content = sent }).content)
  end)
end)

describe("acp: the editor", function()
  it("offers nothing that would be refused", function()
    local none = vim.empty_dict()
    local offered = {
      fs = { readTextFile = true, writeTextFile = true },
      terminal = true,
      auth = { terminal = true },
      elicitation = { form = none, url = none },
      session = { notices = none, cursors = none },
      _meta = { ["terminal-auth"] = true },
    }
    local params =
      { protocolVersion = 2, clientCapabilities = offered, clientInfo = { name = "e" }, capabilities = none }
    assert.same({
      protocolVersion = 1,
      clientInfo = { name = "e" },
      clientCapabilities = {
        fs = { readTextFile = false, writeTextFile = false },
        terminal = false,
        elicitation = { form = none },
        session = { notices = none },
      },
    }, acp.exchange({ editor = { acp.call("initialize", params, 0) } }).agent[1].params)
  end)

  it("has an unknown method refused too", function()
    local got =
      acp.exchange({ editor = { acp.call("_zed/ask", nil, 1), acp.call("document/didOpen", { text = "x" }) } })
    assert.same({}, got.agent)
    assert.same({ 1, 1, -32601 }, { #got.editor, got.editor[1].id, got.editor[1].error.code })
  end)

  it("opens a session only where the agent can work, and is told why not", function()
    fs.mkdir(world.home .. "/.ssh")
    fs.link(world.project, world.outside .. "/alias")
    local passing = {
      acp.call(
        "session/new",
        { cwd = fs.mkdir(world.project .. "/src"), additionalDirectories = { world.outside } },
        1
      ),
      acp.call("session/new", { cwd = world.outside .. "/alias" }, 2),
      acp.call("session/new", { cwd = world.outside .. "/heard" }, 3),
    }
    local got = acp.exchange({
      editor = {
        acp.call("session/new", { cwd = world.outside }, 4),
        acp.call("session/load", { cwd = world.project .. "/..", sessionId = "s" }, 5),
        acp.call("session/new", { cwd = world.project, additionalDirectories = { world.home .. "/.ssh" } }, 6),
        unpack(passing),
      },
    })
    assert.same(passing, got.agent)
    expect.contains(got.editor[1].error.message, "outside the sandbox's workspace, " .. world.project)
    assert.equal(5, got.editor[2].id)
    expect.contains(got.editor[3].error.message, "policy.ro_paths")
  end)

  it("names MCP servers for the agent to reach from inside, but none of its own", function()
    local inside = { { name = "a", command = "server", args = { "x" } }, { name = "b", type = "http", url = "u" } }
    local servers = { { name = "c", type = "acp", serverId = "1" }, unpack(inside) }
    local got = acp.exchange({ editor = { acp.call("session/new", { cwd = world.project, mcpServers = servers }, 1) } })
    assert.same(inside, got.agent[1].params.mcpServers)
  end)
end)
