local chat = require("spec.support.chat")
local expect = require("spec.support.expect")
local front = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local OFFLINE = "flemma.opt.sandbox.policy.network = false"
local OFFLINE_JSON = '{ "flemma": { "sandbox": { "policy": { "network": false } } } }'

--- Each case is { text, the line of the diagnostic, part of its message }.
local function reports(open, cases)
  for _, case in ipairs(cases) do
    it("reports " .. vim.inspect(case[1]:sub(1, 90)), function()
      local message, line = front.problem(open(case[1]))
      expect.contains(message, case[3])
      assert.equal(case[2], line)
    end)
  end
end

describe("fences", function()
  for name, text in pairs({
    ["CRLF"] = "```lua\r\n" .. OFFLINE .. "\r\n```\r\n@You:\r\n",
    ["mixed line ends"] = "```lua\r\n" .. OFFLINE .. "\r\n```\r\n@You:\n",
    ["a byte-order mark"] = "\239\187\191```json\n" .. OFFLINE_JSON .. "\n```\n",
    ["a byte-order mark in a file that is not UTF-8"] = "\239\187\191```lua\n" .. OFFLINE .. "\n```\n@You:\n\233\n",
    ["trailing blanks"] = "```lua \t\n" .. OFFLINE .. "\n```  \n",
    ["a capital language"] = "```JSON\n" .. OFFLINE_JSON .. "\n```\n",
    ["blank lines above"] = "\n \n```lua\n" .. OFFLINE .. "\n```\n",
    ["tildes"] = "~~~lua\n" .. OFFLINE .. "\n~~~\n",
    ["four backticks"] = "````lua\nsample = [[\n```\n]]\n" .. OFFLINE .. "\n````\n",
    ["a space before the language"] = "``` lua\n" .. OFFLINE .. "\n```\n",
    ["an indent"] = "  ```lua\n  " .. OFFLINE .. "\n  ```\n",
    ["last commas in JSON"] = '```json\n{ "a": [",]",], ' .. OFFLINE_JSON:sub(2):gsub(" }", ",\n}") .. "\n```\n",
    ["no last newline"] = "```lua\n" .. OFFLINE .. "\n```",
    ["UTF-16"] = "\255\254" .. ("```lua\n" .. OFFLINE .. "\n```\n"):gsub(".", "%0\0"),
  }) do
    it("are read with " .. name, function()
      assert.is_false(front.policy(front.raw(text)).network)
    end)
  end

  it("count for nothing inside a message, and nor does a title", function()
    local bufnr = front.raw("About flemma.opt.sandbox\n\n@You:\n```lua\n" .. OFFLINE .. "\n```\n")
    assert.is_true(front.policy(bufnr).network)
  end)

  reports(front.raw, {
    { "```lua\n" .. OFFLINE .. "\n@You:\nHello.\n", 1, "never closed" },
    { "```lua\n" .. OFFLINE .. "\n@You:\n```sh\nls\n```\n", 1, "not closed before the first message" },
    { "```lua\n" .. OFFLINE .. "\n ```\n@You:\n", 1, "never closed" },
    { "# Title\n```json\n" .. OFFLINE_JSON .. "\n```\n", 3, "at the top of the file" },
    { "\n\n~~~lua\n\noops(\n~~~\n", 5, "near" },
    { "~~~lua\n" .. OFFLINE .. "\n```\n", 1, "a line of just ~~~" },
    { "```lua\n```\n\n```lua\n" .. OFFLINE .. "\n```\n", 5, "move them into the first block" },
    { "```lua\r" .. OFFLINE .. "\r```\r", 1, "end in CR alone" },
    { "@You:\rGo on.\r@Assistant:\r", 1, "end in CR alone" },
    { "```lua\n\194\160" .. OFFLINE .. "\n```\n", 2, "no-break space" },
    { "```json\n" .. OFFLINE_JSON:gsub("sandbox", "%0\226\128\139") .. "\n```\n", 2, "character of no width" },
    { "```yaml\nsandbox: false\n```\n", 1, 'unknown language "yaml"' },
    { "```\n" .. OFFLINE .. "\n```\n", 1, "must be ```lua or ```json" },
    { "``lua\n" .. OFFLINE .. "\n``\n", 2, "outside the frontmatter" },
    { "---\nsandbox:\n  policy:\n    network: false\n---\n", 4, "outside the frontmatter" },
    { "```lua\n```\n" .. OFFLINE .. "\n@You:\n", 3, "outside the frontmatter" },
    { OFFLINE_JSON .. "\n@You:\n", 1, "outside the frontmatter" },
    { "```lua\n\nx = 'a\0b'\n```\n", 3, "NUL byte" },
    { ("```lua\n" .. OFFLINE .. "\n```\n"):gsub(".", "%0\0") .. "", 1, "save it as UTF-8" },
  })
end)

describe("broken Lua", function()
  reports(front.lua, {
    { OFFLINE .. "\nlocal = 1", 3, "expected" },
    { "\n\nerror('mine')", 4, "mine" },
    { "\nerror({})", 3, "not a string" },
    { "\nflemma.opt.sandbox.policy.netwrok = false", 3, "the nearest is sandbox.policy.network" },
    { "if flemma.opt.sandbox.policy.netwrok then end", 2, "unknown key" },
    { "flemma.opt.sandbx = {}", 2, "the nearest is sandbox" },
    { "flemma.opt.sandbox.network = false", 2, "the nearest is sandbox.policy.network" },
    { "flemma.opt.sandbox.policy.network = 'false'", 2, "must be true or false" },
    { "flemma.opt.sandbox.policy.network = nil", 2, "cannot be nil" },
    { "flemma.opt.sandbox = 0", 2, "must be a table" },
    { "flemma.opt.sandbox.policy.rw_paths = '/a'", 2, "must be a list" },
    { "flemma.opt.sandbox.policy.rw_paths:append(7)", 2, "list of strings" },
    { "flemma.opt.sandbox.policy.rw_paths = { '/a\\0b' }", 2, "NUL byte" },
    { "flemma.opt.sandbox.policy.rw_paths = { 'urn:flemma:nowhere' }", 2, "unknown URN variable" },
    { "flemma.opt.sandbox.backend:append('x')", 2, "attempt to call" },
    { "flemma.opt.presets:append('x')", 2, "is not a list" },
    { "flemma.opt.sandbox.backends:prepend({ x = {} })", 2, "is not a list" },
    { "local t = {} t.t = t flemma.opt.tools.mine = t", 2, "contains itself" },
    { "flemma.opt.tools.auto_approve = function() return true end", 2, "cannot be given a function" },
    { "flemma.opt.sandbox.trust_frontmatter = true", 2, "cannot be set in frontmatter" },
    { "sandbox = { policy = { network = false } }", 2, "would confine nothing" },
    { "flemma = { opt = {} }", 2, "cannot be replaced" },
    { "flemma.sandbox = false", 2, "beneath flemma.opt" },
    { "\nreturn { sandbox = { policy = { network = false } } }", 3, "assign to flemma.opt.sandbox" },
  })

  it("has nothing in reach that runs, loads or writes", function()
    local bufnr = front.lua([[
      for _, reach in ipairs({
        function() return io end, function() return require end, function() return loadstring end,
        function() return debug end, function() return getfenv end, function() return setmetatable end,
        function() return _G end, function() return os.execute end, function() return os.getenv end,
        function() return vim.fn.system end, function() return vim.cmd end,
      }) do
        local ok, found = pcall(reach)
        assert(not ok or found == nil)
      end
      flemma.opt.sandbox.policy.network = false]])
    assert.is_false(front.policy(bufnr).network)
  end)

  it("shows an error as inert text", function()
    assert.is_nil(front.problem(front.lua([[error("\27[2J\255")]])):find("[\27\255]"))
  end)
end)

describe("broken JSON", function()
  reports(front.json, {
    { '{\n"a": 1,\n,}', 4, "invalid JSON" },
    { "[1]", 2, "must be a JSON object" },
    { '{ "flemma": {\n"sandbox": {\n"policy": {\n"network": "no" } } } }', 5, "must be true or false" },
    { '{ "flemma": {\n"sandbox": { "polcy": { "network": false } } } }', 3, "the nearest is sandbox.policy" },
    { '{ "flemma": { "sandbox": { "policy": { "rw_paths": { "$apend": "/a" } } } } }', 2, "rw_paths" },
    { '{ "flemma": { "sandbox": { "enabled": { "$append": "x" } } } }', 2, "is not a list" },
    { '{ "flemma": { "sandbox": { "policy": { "rw_paths": ["/a\\u0000"] } } } }', 2, "NUL byte" },
    { '{ "flemma": { "sandbox": true, "sandbox": false } }', 2, "repeats a key" },
    { '{\n"sandbox": { "policy": { "network": false } } }', 3, "would confine nothing" },
    { '{\n"Flemma": { "sandbox": { "policy": { "network": false } } } }', 3, "would confine nothing" },
    { '{ "flemma.sandbox.policy.network": false }', 2, "would confine nothing" },
    { '{ "flemma": {\n"opt": { "sandbox": true } } }', 3, "directly under" },
    { ("["):rep(5000), 2, "invalid JSON" },
  })
end)

describe("frontmatter without end", function()
  reports(front.lua, {
    { "\nwhile true do end", 3, "time limit" },
    { "while true do pcall(function() while true do end end) end", 2, "time limit" },
    { "\n\nlocal _ = ('a'):rep(200):find(('a-'):rep(12) .. 'b')", 4, "time limit" },
    { "table.sort({ 1, 2, 3 }, function() while true do end end)", 2, "time limit" },
    { "local text = ('x'):rep(2 ^ 30)", 2, "memory limit" },
    { "local t = {} while true do pcall(function() t[#t + 1] = ('x'):rep(1e6) .. #t end) end", 2, "memory limit" },
    { "local function f() return 1 + f() end f()", 2, "stack overflow" },
    { "for i = 1, 1001 do flemma.opt.sandbox.policy.rw_paths:append('/' .. i) end", 1, "limit of 1000 values" },
    { "flemma.opt.tools.bash.env = { A = ('x'):rep(1e5) }", 1, "32 KB" },
    { "--" .. ("x"):rep(2 ^ 20), 1, "limit of 1 MB" },
  })

  it("is evaluated off the main loop when a chat opens and when its tools run", function()
    world.replace(require("flemma.sandbox.core.evaluator"), "run", function()
      error("the editor waited for the evaluator")
    end)
    local bufnr = chat.open({ chat.bash(": >ran") }, { frontmatter = "while true do end" })
    assert.same({}, vim.diagnostic.get(bufnr))
    expect.contains(chat.advance(bufnr), "time limit")
    assert.equal(1, #vim.diagnostic.get(bufnr))
  end)

  it("does not leave its late answer on the text that replaced it", function()
    local bufnr, answered = front.lua("while true do end"), false
    require("flemma.sandbox.settings.frontmatter").when_ready(bufnr, function()
      answered = true
    end)
    vim.api.nvim_buf_set_lines(bufnr, 1, 2, true, { OFFLINE })
    assert.is_false(front.policy(bufnr).network)
    world.eventually(function()
      return answered
    end)
    assert.same({}, vim.diagnostic.get(bufnr))
  end)
end)

describe("while frontmatter is broken", function()
  it("nothing runs, not even an approved call, and the lines before the error do not count", function()
    local call = vim.tbl_extend("error", chat.bash(": >ran"), { status = "approved" })
    local bufnr = chat.open({ call }, { frontmatter = "flemma.opt.sandbox = false\nerror('stop')" })
    expect.contains(chat.advance(bufnr), "line 3: stop")
    expect.contains(sandbox.run({ "touch", "ran" }, { bufnr = bufnr }):wait().error, "line 3: stop")
    assert.is_false(fs.exists(world.project .. "/ran"))
    assert.is_true(sandbox.is_enabled(bufnr))
    assert.is_false((sandbox.is_path_writable(world.project, bufnr)))
  end)

  it("its diagnostic follows the user's edits", function()
    local bufnr = front.lua("oops(")
    local function await(count)
      world.eventually(function()
        return #vim.diagnostic.get(bufnr) == count
      end)
    end
    await(1)
    vim.api.nvim_buf_set_lines(bufnr, 1, 2, true, { OFFLINE })
    vim.api.nvim_exec_autocmds("TextChanged", { buffer = bufnr })
    await(0)
  end)
end)
