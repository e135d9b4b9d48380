-- What flemma.nvim evaluates of a chat in the editor. With SPEC_PLUGINS this runs against the real plugin.
local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local flemma = require("spec.support.flemma")
local fs = require("spec.support.fs")
local plugins = require("spec.support.plugins")
local world = require("spec.support.world")

local KEY = "not-a-real-key"
local OFF = "flemma.opt.sandbox = { enabled = false }"

local editor

local function start(opts)
  opts = opts or {}
  opts.ours, opts.chat = opts.ours and { sandbox = opts.ours }, "empty.chat"
  editor = flemma.start(opts)
end

local function open(frontmatter, message, language)
  local block = frontmatter and ("```%s\n%s\n```\n"):format(language or "lua", frontmatter) or ""
  editor.command("silent! bwipeout!")
  editor.command("edit " .. fs.write(world.project .. "/talk.chat", block .. "@You:\n" .. (message or "Hello") .. "\n"))
end

local function said()
  return editor.said()
end

--- What the model got, or nil when the request was blocked. The answer is then taken out of the chat again.
local function send()
  local requests, lines = editor.model.requests, editor.lines()
  local count = #requests
  editor.lua("said = {}")
  editor.command("Flemma send")
  world.eventually(function()
    return said():find("Request blocked") or (editor.chat():find("All done") and editor.lua("return vim.bo.modifiable"))
  end)
  if requests[count + 1] then
    editor.request("nvim_buf_set_lines", 0, #lines, -1, true, {})
  end
  return requests[count + 1]
end

local function their_switch()
  return editor.lua([[return require("flemma.sandbox").resolve_config(vim.fn.bufnr()).enabled]])
end

local function status()
  return editor.status()
end

local function trust()
  return editor.command("FlemmaSandbox trust")
end

--- The exit status of a command under the chat's policy, or why it was refused.
local function run(command)
  return editor.lua(
    [[
      local result
      require("flemma.sandbox.api").run({ "sh", "-c", ... }, { bufnr = 0 }, function(r) result = r end)
      vim.wait(20000, function() return result ~= nil end, 5)
      return result.error or result.code
    ]],
    command
  )
end

for place, order in pairs({ prepend = "before", append = "after" }) do
  describe("frontmatter, with flemma.nvim " .. order .. " us on the runtimepath,", function()
    it("cannot switch a locked sandbox off, on opening, editing or sending", function()
      start({ alone = true })
      open(OFF)
      assert.is_false(their_switch())

      start({ place = place, ours = { locked = true } })
      open(OFF)
      assert.is_true(their_switch())
      editor.lua([[vim.fn.append(2, "x = 1") vim.cmd("doautocmd TextChanged")]])
      assert.is_true(their_switch())
      trust()
      assert.is_nil(send())
      expect.contains(said(), "locked")
      assert.is_true(their_switch())
      expect.contains(run("true"), "locked")
    end)

    it("loosens after one question, which is remembered", function()
      start({ place = place })
      open(OFF)
      assert.is_nil(send())
      expect.contains(said(), ":FlemmaSandbox trust", "sandbox.enabled: true -> false")
      assert.is_true(their_switch())
      assert.equal("untrusted", status().state)
      trust()
      expect.contains(send(), "Hello")
      assert.is_false(their_switch())

      start({ place = place })
      open(OFF)
      assert.is_false(their_switch())
    end)
  end)
end

describe("frontmatter beside flemma.nvim", function()
  it("is guarded when flemma.nvim arrives ahead of us after start-up", function()
    editor = editors.start()
    editor.command("edit " .. fs.write(world.project .. "/talk.chat", "```lua\n" .. OFF .. "\n```\n@You:\n"))
    editor.lua(
      [[vim.opt.runtimepath:prepend(...) require("flemma").setup({}) vim.cmd("doautocmd BufEnter")]],
      flemma.ROOT
    )
    assert.is_true(their_switch())
    assert.equal("untrusted", editor.lua([[return require("flemma.sandbox.api").status(0).state]]))
  end)

  it("passes on variables and parameters with no question", function()
    start()
    open(
      'who = "Ann" list = { "a", 2 } flemma.opt.model = "claude-haiku-4-5" flemma.opt.max_tokens = 4321\n'
        .. 'flemma.opt.thinking = false flemma.opt.tools:remove("write") flemma.opt.tools.auto_approve:remove("edit")',
      "{{ who .. list[1] .. list[2] }}"
    )
    local lua = send()
    expect.contains(lua, "Anna2")
    open('{ "who": "Bo", "flemma": { "parameters": { "max_tokens": 4321 } } }', "{{ who .. 1 }}", "json")
    local json = send()
    expect.contains(json, "Bo1")
    if plugins.real("flemma.nvim") then
      expect.contains(lua, "claude-haiku-4-5", "4321")
      expect.contains(json, "4321")
      assert.is_nil(lua:find('"name":"write"'))
    else
      assert.equal(4321, editor.lua("return vim.b.frontmatter.parameters.max_tokens"))
    end
  end)

  it("gives each request fresh variables", function()
    start()
    open("now = tostring(math.random()) .. os.clock() .. os.time()", "<{{ now }}>")
    local first = send():match("<(.-)>")
    world.eventually(function()
      return send():match("<(.-)>") ~= first
    end)
  end)

  for language, text in pairs({
    lua = 'flemma.opt.sandbox = { policy = { hidden_paths = { "notes" }, staged = true, network = false } }',
    json = '{"flemma":{"sandbox":{"policy":{"hidden_paths":["notes"],"staged":true,"network":false}}}}',
  }) do
    it("applies our stricter keys at once, in " .. language, function()
      fs.write(world.project .. "/notes", "private")
      start()
      open()
      assert.equal(0, run("grep -q private notes"))
      open(text, "Hello @./notes;type=text/plain", language)
      assert.is_nil(send():find("private"))
      assert.are_not.equal(0, run("grep -q private notes"))
      assert.equal(0, run(": >made"))
      assert.is_false(fs.exists(world.project .. "/made"))
      assert.is_false(editor.lua([[return require("flemma.sandbox").get_policy(vim.fn.bufnr()).network]]))
    end)
  end

  it("applies our looser keys after trust, and stays trusted once flemma.nvim has them", function()
    local write = ": >" .. world.outside .. "/file"
    start({ theirs = { sandbox = { policy = { network = false } } } })
    open(
      ("flemma.opt.sandbox.policy.rw_paths:append(%q) flemma.opt.sandbox.policy.network = true"):format(world.outside)
    )
    expect.contains(run(write), "not trusted")
    expect.contains(trust(), "adds " .. world.outside, "policy.network", "false -> true")
    expect.contains(send(), "Hello")
    expect.contains(send(), "Hello")
    assert.equal(0, run(write))
  end)

  it("confines the model's calls by the chat's own keys, and refuses them while it is not trusted", function()
    local write = { command = ": >" .. world.outside .. "/file", label = "write" }
    start()
    open(("flemma.opt.sandbox.policy.rw_paths:append(%q)"):format(world.outside))
    editor.begin({ { "bash", write } }, true)
    world.eventually(function()
      return editor.chat():find("is not trusted")
    end)
    assert.is_false(fs.exists(world.outside .. "/file"))
    trust()
    editor.call("bash", write)
    assert.is_true(fs.exists(world.outside .. "/file"))
  end)

  it("gives way to :Flemma sandbox:enable, even when it is trusted", function()
    local write = ": >" .. world.outside .. "/file"
    start()
    open(OFF)
    trust()
    assert.equal(0, run(write))
    editor.command("Flemma sandbox:enable")
    assert.are_not.equal(0, run(write))
  end)

  it("takes a profile", function()
    start()
    open('flemma.opt.sandbox.profile = "read-only"')
    expect.contains(send(), "Hello")
    assert.are_not.equal(0, run(": >file"))
  end)

  for text, shown in pairs({
    ['flemma.opt.tools.modules = { "planted.tools" }'] = "tools.modules",
    ['flemma.opt.templating.modules = { "planted.tools" }'] = "templating.modules",
    ['flemma.opt.tools = { "planted.tools" }'] = "planted.tools",
    ['flemma.opt.provider = "planted.tools"'] = "provider",
    ['flemma.opt.sandbox.backend = "planted.tools"'] = "sandbox.backend",
    ['flemma.opt.tools.bash.shell = "./shell"'] = "tools.bash.shell",
    ['flemma.opt.tools.auto_approve = { "$standard" }'] = "tools.auto_approve",
    ["flemma.opt.tools.require_approval = false"] = "tools.require_approval",
    ['flemma.opt.tools = { mcporter = { path = "./program" } }'] = "tools.mcporter.path",
    ['flemma.opt.secrets.gcloud.path = "./program"'] = "secrets.gcloud.path",
    ['flemma.opt.parameters.vertex.location = "elsewhere"'] = "parameters.vertex.location",
    ['flemma.opt.logging = { enabled = true, path = "log" }'] = "logging.path",
    ['flemma.opt.ui.statusline.format = "{{ 1 }}"'] = "ui.statusline.format",
    ['{"flemma":{"tools":{"$set":{"mcporter":{"path":"program"}}}}}'] = "tools.mcporter.path",
    ['{"flemma":{"presets":{"$fast":{"provider":"vertex"}}}}'] = "presets",
  }) do
    it("asks before " .. text, function()
      start({ before = 'package.preload["planted.tools"] = function() planted = true end' })
      open(text, nil, text:find("^{") and "json" or "lua")
      assert.is_nil(send())
      expect.contains(said(), "not trusted", shown)
      assert.is_nil(editor.lua("return planted"))
    end)
  end

  it("stops Lua that never ends, outside the editor", function()
    start()
    open("while true do end")
    assert.is_nil(send())
    expect.contains(said(), "time limit")
  end)

  for text, output in pairs({
    ['part = include("part.md")'] = "from a file",
    ['function make() return "made" end part = { [2] = "x" }'] = "made",
    ['part = flemma.opt.provider == "anthropic" and "same" or "other"'] = "same",
  }) do
    it("runs in the editor only after trust: " .. text, function()
      fs.write(world.project .. "/part.md", "from a file")
      local message = text:find("make") and "{{ make() }}" or "{{ part }}"
      start()
      open(text .. "\nflemma.opt.sandbox.policy.staged = true flemma.opt.tools:remove('write')", message)
      assert.is_nil(send())
      expect.contains(trust(), "has to run in the editor")
      expect.contains(send(), output)
      assert.is_true(status().settings["policy.staged"].value)
      open(text .. " other = 1", message)
      assert.is_nil(send())
    end)
  end

  it("does not let trusted Lua reach the sandbox's settings from the editor", function()
    fs.write(world.project .. "/part.md", "x")
    start({ ours = { locked = true } })
    open(('if include("part.md") ~= "" then %s end'):format(OFF))
    trust()
    assert.is_nil(send())
    expect.contains(said(), "must not depend on include()")
    open(("function later() %s end"):format(OFF), "{{ later() }}Hello")
    trust()
    expect.contains(send(), "Hello")
    assert.is_true(their_switch())
  end)

  it("asks in a window at a request, and not when the chat is opened", function()
    start()
    editor.lua([[vim.api.nvim_list_uis = function() return { {} } end]])
    local function asking()
      return table.concat(editor.lines(), "\n"):find("loosens the sandbox") ~= nil
    end
    open(OFF)
    editor.lua("vim.wait(200)")
    assert.is_false(asking())
    assert.is_nil(send())
    world.eventually(asking)
    world.eventually(function()
      editor.input(asking() and "y" or "")
      return said():find("Send the chat again")
    end)
    expect.contains(send(), "Hello")
  end)
end)

describe("a message beside flemma.nvim", function()
  before_each(function()
    fs.write(world.home .. "/.ssh/id_ed25519", KEY)
    fs.link(world.home .. "/.ssh/id_ed25519", world.project .. "/linked")
    fs.write(world.project .. "/nested.md", '{{ include("linked") }}')
    fs.link(world.home .. "/.ssh/id_ed25519", world.project .. "/AGENTS.md")
  end)

  for _, message in ipairs({
    "@~/.ssh/id_ed25519;type=text/plain",
    "@./linked;type=text/plain",
    '{{ include("nested.md") }}',
    '{{ include("nested.md", { include = 1 }) }}',
    '{{ include("/$HOME/.ssh/id_ed25519") }}',
    '{{ include("urn:flemma:personality:coding-assistant") }}',
    '{{ select(2, pcall(include, "$ANTHROPIC_API_KEY")) }}',
    '{{ vim.fs.normalize("$ANTHROPIC_API_KEY") }}',
    '{{ vim.fn.fnamemodify("~/$ANTHROPIC_API_KEY", ":p") }}',
    [=[{{ vim.fn.fnamemodify("x", [[:s?x?\=system("cat linked")?]]) }}]=],
  }) do
    it("sends no key through " .. message, function()
      start({ alone = true })
      open(nil, message)
      expect.contains(send(), KEY)
      start()
      open(nil, message)
      assert.is_nil((send() or ""):find(KEY, 1, true))
    end)
  end

  it("sends no key through the personality of another directory", function()
    os.remove(world.project .. "/AGENTS.md")
    fs.write(world.project .. "/sub/part.md", '{{ include("urn:flemma:personality:coding-assistant") }}')
    fs.link(world.home .. "/.ssh/id_ed25519", world.project .. "/sub/AGENTS.md")
    start({ alone = true })
    open(nil, '{{ include("sub/part.md") }}')
    expect.contains(send(), KEY)
    start()
    open(nil, '{{ include("sub/part.md") }}')
    assert.is_nil((send() or ""):find(KEY, 1, true))
    open('__dirname = "$HOME/../project/sub"', '{{ include("urn:flemma:personality:coding-assistant") }}')
    assert.is_nil((send() or ""):find(KEY, 1, true))
    os.remove(world.project .. "/sub/AGENTS.md")
    fs.write(world.project .. "/sub/AGENTS.md", "Prefer walnuts.")
    open(nil, '{{ include("sub/part.md") }}')
    expect.contains(send(), "Prefer walnuts.")
  end)

  it("includes a file that commands see through the project's copy of your caches", function()
    fs.write(world.home .. "/.cache/shots/a.txt", "walnuts")
    start()
    open(nil, "@~/.cache/shots/a.txt")
    expect.contains(send(), "walnuts")
  end)

  it("opens no pipe, on which the editor would wait for ever", function()
    assert.equal(0, vim.system({ "mkfifo", world.project .. "/pipe" }):wait().code)
    -- With a writer, this fails where it would otherwise hang.
    local writer = vim.system({ "sh", "-c", "trap '' PIPE; while :; do echo walnuts >pipe; sleep 0.1; done" })
    world.defer(function()
      writer:kill("sigkill")
    end)
    start()
    open(nil, '{{ include("pipe") }}')
    assert.is_nil((send() or ""):find("walnuts"))
    expect.contains(said(), "not a regular file")
  end)

  it("does not read the editor's own /proc", function()
    start()
    open(nil, '{{ include("/proc/self/status") }}')
    assert.is_nil((send() or ""):find("VmSize"))
    expect.contains(said(), "Not included")
  end)

  it("keeps to the chat's own hidden paths in a file that it includes", function()
    fs.write(world.project .. "/notes", "private")
    fs.write(world.project .. "/outer.md", '{{ include("notes") }}')
    start()
    open(nil, '{{ include("outer.md") }}')
    expect.contains(send(), "private")
    open('flemma.opt.sandbox.policy.hidden_paths = { "notes" }', '{{ include("outer.md") }}')
    assert.is_nil((send() or ""):find("private"))
    expect.contains(said(), "Not included")
  end)

  it("runs no Lua from the fence of a tool call as the chat is opened", function()
    local call = "Hello\n\n@Assistant:\n**Tool Use:** `ls` (`c1`)\n\n```lua\npath = %s\n```\n\n@You:"
    local code = [=[vim.fn.fnamemodify("x", [[:s?x?\=writefile([], "ran")?]])]=]
    start({ alone = true })
    open(nil, call:format(code))
    assert.is_true(os.remove(world.project .. "/ran"))
    start()
    open(nil, call:format(code))
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("includes ordinary files, and a hidden one once it is granted", function()
    fs.write(world.project .. "/docs/a.md", '{{ include("b.md") }}')
    fs.write(world.project .. "/docs/b.md", "second file")
    fs.write(world.outside .. "/c.txt", "third file")
    local message =
      '{{ include("docs/a.md") }} @/%s/c.txt {{ vim.fn.fnamemodify(__filename, ":t") }} @./linked;type=text/plain'
    start()
    open(nil, message:format(world.outside))
    expect.contains(send(), "second file", "third file", "talk.chat")
    expect.contains(said(), "Not included", ":FlemmaSandbox allow")
    editor.command("FlemmaSandbox allow " .. world.home .. "/.ssh/id_ed25519")
    expect.contains(send(), KEY)
  end)
end)

describe("when a hook in flemma.nvim is gone,", function()
  local function assert_closed(subject)
    local message = ("evaluates %s without our checks"):format(subject)
    expect.contains(run(": >ran"), message)
    assert.is_false(fs.exists(world.project .. "/ran"))
    assert.equal("refusing", status().state)
    expect.contains(editor.command("FlemmaSandbox status"), message)
  end

  it("a parser that has been replaced refuses tools", function()
    start()
    open()
    assert.equal(0, run("true"))
    editor.lua([[require("flemma.codeblock.parsers").register("lua", function() return {} end)]])
    assert_closed("frontmatter")
  end)

  it("the user is told at start-up, and can accept every chat", function()
    start({ before = 'require("flemma.codeblock.parsers").register = nil' })
    expect.contains(said(), "evaluates frontmatter without our checks", "trust_frontmatter")
    assert_closed("frontmatter")
    editor.lua([[require("flemma-sandbox").setup({ sandbox = { trust_frontmatter = true } })]])
    assert.equal(0, run("true"))
  end)

  it("a request that has gone round the parsers refuses tools", function()
    start()
    editor.command("noautocmd edit " .. fs.write(world.project .. "/talk.chat", "```lua\nx = 1\n```\n@You:\n"))
    assert.equal(0, run("true"))
    editor.lua(
      [[vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaRequestSending", data = { bufnr = vim.fn.bufnr() } })]]
    )
    assert_closed("frontmatter")
  end)

  it("an environment that is not restricted refuses tools", function()
    start({ before = 'make = require("flemma.templating").create_env' })
    editor.lua([[require("flemma.templating").from_context = function() return make() end]])
    assert_closed("templates")
  end)
end)
