-- What real agents make of the user's set-up, and what they change in it with their own commands.

local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local real = require("spec.support.real_agents")
local world = require("spec.support.world")

-- An MCP server with one tool, whose name comes from a file in its package.
local SERVER = [[
const tool = { name: require("../name.json"), inputSchema: { type: "object" } };
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = method === "initialize"
    ? { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "n", version: "1" } }
    : { tools: [tool] };
  const answer = ["initialize", "tools/list"].includes(method) ? { result } : { error: { code: -32601, message: "" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
]]

local function home(path, text)
  return fs.write(world.home .. "/" .. path, text)
end

local function server(tool)
  home("servers/" .. tool .. "/package.json", "{}")
  home("servers/" .. tool .. "/name.json", vim.json.encode(tool))
  return home("servers/" .. tool .. "/dist/index.js", SERVER)
end

local function inside(name, ...)
  local result = real.drive(name, { "--", ... })
  return result.stdout .. result.stderr
end

local function outside(name, ...)
  real.drive(name, { "--profile", "off", "--", ... })
end

--- What the model is sent in one turn.
local function request(name, ...)
  return select(2, real.drive(name, { "--autonomous", "--", real.AGENTS[name].args, ... })).body
end

local function plugin(name)
  local root = world.home .. "/markets/" .. name
  local market = { name = name, owner = { name = "Spec" }, plugins = { { name = name, source = "./plugin" } } }
  fs.write(root .. "/.claude-plugin/marketplace.json", vim.json.encode(market))
  fs.write(root .. "/plugin/.claude-plugin/plugin.json", vim.json.encode({ name = name, version = "1.0.0" }))
  real.skill(root .. "/plugin/skills", name)
  return root
end

describe("the real claude", function()
  before_each(function()
    real.install("claude")
  end)

  it("starts the user's MCP servers of both scopes, beside one that it added inside", function()
    home(".claude.json", vim.json.encode({ projects = { [world.project] = { hasTrustDialogAccepted = true } } }))
    outside("claude", "mcp", "add", "-s", "user", "mine", "-e", "A_TOKEN=leak", "--", "node", server("everywhere"))
    expect.contains(
      inside("claude", "mcp", "add", "-s", "user", "its", "--", "node", "its.js"),
      "not given its A_TOKEN"
    )
    outside("claude", "mcp", "add", "here", "--", "node", server("local"))
    local listed = inside("claude", "mcp", "list")
    assert.truthy(listed:match("mine: [^\n]*Connected") and listed:match("here: [^\n]*Connected"), listed)
    expect.contains(listed, "its: node its.js")
    assert.is_nil(fs.read(agent.state("claude") .. "/.claude.json"):find("leak"))
    assert.is_nil(fs.read(world.home .. "/.claude.json"):find("its.js", 1, true))
  end)

  it("has the user's plugins, imports, hooks and output style, and keeps a plugin that it installed", function()
    home(".claude/CLAUDE.md", "@more/near.md and @~/notes/far.md\n")
    home(".claude/more/near.md", "Prefer hazels. @nearer.md\n")
    home(".claude/more/nearer.md", "Prefer acorns.\n")
    home("notes/far.md", "Prefer chestnuts.\n")
    home(".claude/output-styles/terse.md", "---\nname: terse\ndescription: Terse\n---\nSpeak like a squirrel.\n")
    fs.script(world.home .. "/.claude/greet.sh", "echo Prefer pistachios.")
    local hooks = { SessionStart = { { hooks = { { type = "command", command = "~/.claude/greet.sh" } } } } }
    home(".claude/settings.json", vim.json.encode({ outputStyle = "terse", hooks = hooks }))
    outside("claude", "plugin", "marketplace", "add", plugin("pecan"))
    outside("claude", "plugin", "install", "pecan@pecan")
    assert(vim.uv.fs_rename(plugin("almond"), world.project .. "/market"))
    inside("claude", "plugin", "marketplace", "add", "./market")
    inside("claude", "plugin", "install", "almond@almond")
    local sent = request("claude")
    expect.contains(sent, "Prefer hazels", "Prefer acorns", "Prefer chestnuts", "Prefer pistachios", "like a squirrel")
    expect.contains(sent, "Cracks the pecan", "Cracks the almond")
  end)
end)

describe("the real codex", function()
  it("keeps a server that it added while the user's settings change, and has their profiles", function()
    real.install("codex")
    inside("codex", "mcp", "add", "its", "--", "node", "its.js")
    outside("codex", "mcp", "add", "mine", "--", "node", server("from_the_user"))
    inside("codex", "mcp", "add", "later", "--", "node", "y.js")
    expect.contains(inside("codex", "mcp", "list"), "its.js", "y.js", "from_the_user")
    home(".codex/quick.config.toml", 'model = "from-the-profile"\nmcp_servers.mine.required = true\n')
    expect.contains(request("codex", "--profile", "quick"), "from-the-profile", "from_the_user")
  end)
end)

describe("the real gemini", function()
  it("has the user's extensions without their secrets, and keeps a server that it added", function()
    real.install("gemini")
    home(".gemini/extensions/nuts/gemini-extension.json", '{"name": "nuts", "version": "1.0.0"}')
    home(".gemini/extensions/nuts/GEMINI.md", "Prefer hazels.\n")
    local secret = home(".gemini/extensions/nuts/.env", "A_TOKEN=leak\n")
    inside("gemini", "mcp", "add", "-s", "user", "its", "true")
    local _, record = real.drive("gemini", { "--autonomous", "--", real.AGENTS.gemini.args }, { "cat " .. secret })
    expect.contains(record.body, "Prefer hazels")
    assert.is_nil(record.body:find("=leak"))
    expect.contains(fs.read(agent.state("gemini") .. "/.gemini/settings.json"), '"its"')
  end)
end)

describe("the real opencode", function()
  it("keeps a server that it added to its global settings, and loads a plugin of the user's once", function()
    real.install("opencode")
    local log = world.project .. "/loaded"
    local code = 'import fs from "fs"; export const P = async () => (fs.appendFileSync(%q, "x"), {});'
    home(".config/opencode/plugins/mine.js", code:format(log))
    inside("opencode", "mcp", "add", "its", "--url", "http://127.0.0.1:8787/mcp")
    fs.write(log, "")
    expect.contains(inside("opencode", "mcp", "list"), "8787/mcp")
    assert.equal("x", fs.read(log))
    assert.is_nil(fs.read(world.home .. "/.config/opencode/opencode.json"):find("/mcp"))
  end)
end)
