local confined = require("spec.support.confined")
local front = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

describe("Lua frontmatter", function()
  it("restricts its own buffer and no other", function()
    local strict = front.lua("flemma.opt.sandbox = { policy = { rw_paths = {}, network = false } }")
    local plain = front.raw("@You:\nHello.\n")
    assert.is_false(confined.can_write(world.project .. "/file", strict))
    assert.is_false(confined.can_connect(strict))
    assert.is_true(confined.can_write(world.project .. "/file", plain))
    assert.is_true(confined.can_connect(plain))
  end)

  it("takes a boolean for the whole sandbox", function()
    assert.is_false(sandbox.is_enabled(front.lua("flemma.opt.sandbox = false")))
    confined.setup({ enabled = false, policy = { network = false } })
    local bufnr = front.lua("flemma.opt.sandbox = true")
    assert.is_true(sandbox.is_enabled(bufnr))
    assert.is_false(front.policy(bufnr).network)
  end)

  it("merges tables and replaces lists", function()
    confined.setup({ policy = { network = false, rw_paths = { "/a", "/b" } } })
    local policy = front.policy(front.lua('flemma.opt.sandbox = { policy = { rw_paths = { "/b" } } }'))
    assert.same({ "/b" }, policy.rw_paths)
    assert.is_false(policy.network)
  end)

  for source, expected in pairs({
    ['list:append("/c")'] = { "/a", "/b", "/c" },
    ['list:prepend({ "/c", "/d" })'] = { "/c", "/d", "/a", "/b" },
    ['list:remove("/a"):append("/c")'] = { "/b", "/c" },
    ['list:append("/a")'] = { "/b", "/a" },
    ['list:remove("/absent")'] = { "/a", "/b" },
    ['local _ = list + "/c" - "/a"'] = { "/b", "/c" },
    ['flemma.opt.sandbox.policy.rw_paths = list ^ "/c"'] = { "/c", "/a", "/b" },
    ['flemma.opt.sandbox.policy.rw_paths = { "/c" } list:append("/d")'] = { "/c", "/d" },
    ['flemma.opt.sandbox.policy.rw_paths = { ["$remove"] = "/b" }'] = { "/a" },
  }) do
    it("edits a list with " .. source, function()
      confined.writable("/a", "/b")
      local bufnr = front.lua("local list = flemma.opt.sandbox.policy.rw_paths\n" .. source)
      assert.same(expected, front.policy(bufnr).rw_paths)
    end)
  end

  it("removes a tool from inside a preset, under either name of the list", function()
    local bufnr =
      front.lua('flemma.opt.tools.approve:remove("write")\nflemma.opt.tools.auto_approve:remove("$readonly")')
    assert.same({ "edit" }, front.settings(bufnr).tools.auto_approve)
  end)

  it("reads the value in force, its own writes included", function()
    require("flemma").setup({ tools = { default_timeout = 7 } })
    local bufnr = front.lua([[
      flemma.opt.tools.default_timeout = flemma.opt.tools.default_timeout * 2
      flemma.opt.tools.max_concurrent = flemma.opt.tools.default_timeout + #flemma.opt.sandbox.policy.rw_paths
      flemma.opt.sandbox.policy.network = not flemma.opt.sandbox.enabled]])
    local settings = front.settings(bufnr)
    assert.same({ 14, 14 }, { settings.tools.default_timeout, settings.tools.max_concurrent })
    assert.is_false(settings.sandbox.policy.network)
  end)

  it("reads back what it gave to flemma.nvim's keys", function()
    local bufnr = front.lua([[
      flemma.opt.provider = "remote"
      flemma.opt.parameters = { max_tokens = 9 }
      if flemma.opt.provider == "remote" and flemma.opt.parameters.max_tokens == 9 then
        flemma.opt.sandbox.policy.network = false
      end]])
    assert.is_false(front.policy(bufnr).network)
  end)

  it("sets variables one by one without losing the others", function()
    require("flemma").setup({ sandbox = { trust_frontmatter = true }, tools = { bash = { env = { A = "1" } } } })
    local bufnr = front.lua('flemma.opt.tools.bash.env.B = "2"\nflemma.opt.tools.bash.env.C = "3"')
    assert.same({ A = "1", B = "2", C = "3" }, front.settings(bufnr).tools.bash.env)
  end)

  it("tolerates flemma.nvim's keys and globals", function()
    local bufnr = front.lua([[
      flemma.opt.model, flemma.opt.thinking, flemma.opt.temperature = "large", false, 0.5
      flemma.opt.parameters.anthropic.timeout = 600
      flemma.opt.tools = { "bash", "read" }
      flemma.opt.tools:remove("read")
      flemma.opt.tools.autopilot = false
      flemma.opt.ui = { pricing = { enabled = false } }
      title = "For " .. flemma.opt.provider .. include("notes.md", { [symbols.BINARY] = true }) .. format.tokens(5)
      shout = function(text) return text:upper() end
      for name, loop in each({ "a", "b" }) do last = loop.last and name end
      print(os.date("%Y"), math.round(1.5), table.unpack({ 1 }), _VERSION)
      flemma.opt.sandbox.policy.network = last ~= "b"]])
    assert.is_false(front.policy(bufnr).network)
    assert.same({}, front.difference(bufnr))
  end)

  it("knows its file and the workspace", function()
    fs.write(world.project .. "/marker")
    local bufnr = front.lua([[
      assert(vim.fn.filereadable("marker") == 1 and vim.fn.filereadable("absent") == 0)
      flemma.opt.sandbox.policy.rw_paths = {
        __dirname .. "/" .. vim.fn.fnamemodify(__filename, ":t:e"),
        vim.fs.normalize(vim.fn.getcwd() .. "/a/../b"),
        vim.fs.abspath("~/c"),
      }]])
    assert.same({ world.project .. "/chat", world.project .. "/b", world.home .. "/c" }, front.policy(bufnr).rw_paths)
  end)
end)

describe("JSON frontmatter", function()
  it("takes its settings from under flemma, and the rest as template variables", function()
    local bufnr = front.json([[
      { "title": "a: {}", "sandbox": "a word",
        "flemma": { "model": "large", "tools": { "$append": "bash" },
                    "sandbox": { "policy": { "network": false } } } }]])
    assert.is_false(confined.can_connect(bufnr))
  end)

  it("takes a boolean for the whole sandbox", function()
    assert.is_false(sandbox.is_enabled(front.json('{ "flemma": { "sandbox": false } }')))
  end)

  for edit, expected in pairs({
    ['["/c"]'] = { "/c" },
    ["[]"] = {},
    ["{ }"] = { "/a", "/b" },
    ['{ "$set": "/c" }'] = { "/c" },
    ['{ "$append": ["/c", "/a"] }'] = { "/b", "/c", "/a" },
    ['{ "$prepend": "/c", "$remove": "/b" }'] = { "/c", "/a" },
  }) do
    it("edits a list with " .. edit, function()
      confined.writable("/a", "/b")
      local bufnr = front.json('{ "flemma": { "sandbox": { "policy": { "rw_paths": ' .. edit .. " } } } }")
      assert.same(expected, front.policy(bufnr).rw_paths)
    end)
  end

  it("may be empty", function()
    assert.same(sandbox.resolve_config(), sandbox.resolve_config(front.json("")))
    assert.same(sandbox.resolve_config(), sandbox.resolve_config(front.json("{}")))
  end)
end)

describe("precedence", function()
  it("is setup(), frontmatter, opts, then the run-time switch", function()
    confined.setup({ enabled = false })
    local bufnr = front.lua("flemma.opt.sandbox = true")
    local function is_confined(opts)
      return sandbox.wrap_command({ "true" }, bufnr, opts)[1] ~= "true"
    end
    assert.is_true(is_confined())
    assert.is_false(is_confined({ sandbox = false }))
    sandbox.set_enabled(true)
    assert.is_true(is_confined({ sandbox = false }))
    sandbox.set_enabled(false)
    assert.is_false(is_confined())
  end)
end)

describe("the evaluated frontmatter", function()
  local NETWORK = "flemma.opt.sandbox.policy.network = "

  it("is kept until its own text changes", function()
    local bufnr = front.lua(NETWORK .. 'vim.fn.filereadable("marker") == 0')
    assert.is_true(front.policy(bufnr).network)
    fs.write(world.project .. "/marker")
    vim.api.nvim_buf_set_lines(bufnr, -1, -1, true, { "More of the message." })
    assert.is_true(front.policy(bufnr).network)
    vim.api.nvim_buf_set_lines(bufnr, 2, 2, true, { "-- changed" })
    assert.is_false(front.policy(bufnr).network)
  end)

  it("follows the layers beneath it", function()
    local bufnr = front.lua(NETWORK .. "not flemma.opt.sandbox.strict")
    assert.is_true(front.policy(bufnr).network)
    confined.setup({ strict = true })
    assert.is_false(front.policy(bufnr).network)
  end)

  it("is dropped with its text", function()
    local bufnr = front.lua(NETWORK .. "false")
    assert.is_false(front.policy(bufnr).network)
    vim.api.nvim_buf_set_lines(bufnr, 0, 3, true, {})
    assert.is_true(front.policy(bufnr).network)
  end)

  it("is read from a buffer that was never loaded", function()
    local path = fs.write(world.project .. "/unloaded.chat", "```lua\n" .. NETWORK .. "false\n```\n")
    assert.is_false(front.policy(vim.fn.bufadd(path)).network)
  end)

  it("is not looked for in other kinds of file", function()
    assert.is_true(front.policy(world.edit("notes.md", { "```python", "print()", "```" })).network)
  end)
end)
