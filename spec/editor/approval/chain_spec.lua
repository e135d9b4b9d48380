local api = require("flemma.sandbox.api")
local approval = require("flemma.tools.approval")
local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

--- The verdict and the last word of the deciding resolver's name.
local function decide(tool, frontmatter)
  local bufnr = chat.open({}, { frontmatter = frontmatter })
  local verdict, source = approval.resolve_with_source(tool, {}, { bufnr = bufnr, tool_id = "call_1" })
  return verdict .. " " .. source:match("[^:]*$")
end

local function answering(verdict, priority)
  return {
    priority = priority,
    resolve = function()
      return verdict
    end,
  }
end

local function setup(tools, sandbox)
  config.setup({ tools = tools, sandbox = vim.tbl_extend("force", { trust_frontmatter = true }, sandbox or {}) })
end

local ASKS = "require_approval default"

describe("the approval chain", function()
  before_each(function()
    chat.restore_registries()
    setup({})
  end)

  describe("and the sandbox", function()
    it("approves bash by default, and the file tools by config", function()
      assert.equal("approve sandbox", decide("bash"))
      for _, tool in ipairs({ "read", "write", "edit" }) do
        assert.equal("approve config", decide(tool))
      end
    end)

    it("approves only tools that declare the capability", function()
      chat.tool("plain", {})
      chat.tool("able", { capabilities = { "can_auto_approve_if_sandboxed" } })
      assert.same({ ASKS, "approve sandbox" }, { decide("plain"), decide("able") })
    end)

    it("approves nothing when auto_approve is empty", function()
      setup({ auto_approve = {} })
      assert.same({ ASKS, ASKS }, { decide("bash"), decide("read") })
    end)

    it("honours auto_approve_sandboxed in setup()", function()
      setup({ auto_approve_sandboxed = false })
      assert.equal(ASKS, decide("bash"))
    end)

    it("honours auto_approve_sandboxed in frontmatter", function()
      assert.equal(ASKS, decide("bash", "flemma.opt.tools.auto_approve_sandboxed = false"))
    end)

    it("asks for a tool that frontmatter excludes", function()
      local frontmatter =
        'flemma.opt.tools.auto_approve = { "$standard" }\nflemma.opt.tools.auto_approve:remove("bash")'
      assert.equal("require_approval frontmatter", decide("bash", frontmatter))
      assert.matches("^approve", decide("read", frontmatter))
    end)

    it("yields when frontmatter assigns the list, but not when it appends", function()
      assert.equal(ASKS, decide("bash", 'flemma.opt.tools.auto_approve = { "read" }'))
      assert.equal("approve sandbox", decide("bash", 'flemma.opt.tools.auto_approve:append("other")'))
    end)

    it("yields when the sandbox is off in any layer", function()
      assert.equal(ASKS, decide("bash", "flemma.opt.sandbox = false"))
      api.set_enabled(false)
      assert.equal(ASKS, decide("bash"))
      api.reset_enabled()
      setup({}, { enabled = false })
      assert.equal(ASKS, decide("bash"))
    end)

    it("yields when no backend works", function()
      api.clear()
      assert.equal(ASKS, decide("bash"))
    end)
  end)

  describe("and configuration", function()
    it("approves what frontmatter lists, and asks for what it removes", function()
      assert.equal("approve frontmatter", decide("other", 'flemma.opt.tools.auto_approve:append("other")'))
      assert.equal("require_approval frontmatter", decide("write", 'flemma.opt.tools.auto_approve:remove("write")'))
    end)

    it("expands presets", function()
      config.setup({
        presets = { ["$mine"] = { auto_approve = { "other" } } },
        tools = { auto_approve = { "$readonly", "$mine" } },
      })
      assert.same({ "approve config", "approve config", ASKS }, { decide("read"), decide("other"), decide("write") })
    end)

    it("follows a function, and asks when it fails", function()
      local answers = { read = true, write = false, edit = "deny", odd = 42 }
      setup({
        auto_approve = function(tool, _, ctx)
          assert(tool ~= "broken" and ctx.tool_id == "call_1")
          return answers[tool]
        end,
      })
      assert.same(
        { "approve config", "require_approval config", "deny config", "approve sandbox" },
        { decide("read"), decide("write"), decide("edit"), decide("bash") }
      )
      assert.same({ "require_approval config", "require_approval config" }, { decide("broken"), decide("odd") })
      assert.is_true(chat.notified("tools.auto_approve failed"))
    end)

    it("consults a module before the names beside it", function()
      chat.module("mine.policy", 'return { resolve = function(tool) return tool == "write" and "deny" or nil end }')
      setup({ auto_approve = { "$standard", "mine.policy" } })
      assert.same({ "deny config", "approve config" }, { decide("write"), decide("read") })
    end)

    it("asks when a module is missing, and does not look for it in the project", function()
      fs.write(world.project .. "/planted/policy.lua", 'return { resolve = function() return "approve" end }')
      setup({ auto_approve = { "planted.policy" } })
      assert.equal("require_approval config", decide("bash"))
      assert.is_true(chat.notified("cannot load module 'planted.policy'"))
    end)

    it("approves the rest when require_approval is false", function()
      setup({ require_approval = false })
      assert.equal("approve catch-all", decide("other"))
      assert.equal("require_approval frontmatter", decide("bash", 'flemma.opt.tools.auto_approve:remove("bash")'))
    end)

    it("approves nothing while frontmatter is broken", function()
      approval.register("eager", answering("approve"))
      assert.equal("require_approval config", decide("read", "this is not Lua"))
    end)
  end)

  describe("and plugins", function()
    it("asks a plugin after config and frontmatter, and before the sandbox", function()
      approval.register("strict", answering("deny"))
      assert.same({ "approve config", "deny strict" }, { decide("read"), decide("bash") })
      local priorities = vim.tbl_map(function(resolver)
        return resolver.priority
      end, approval.get_all())
      assert.same({ 100, 90, 50, 25, 0 }, priorities)
    end)

    it("orders equal priorities by name, and replaces by name", function()
      approval.register("b", answering("deny", 200))
      approval.register("a", answering("deny", 200))
      approval.register("a", answering("approve", 200))
      assert.equal("approve a", decide("other"))
      assert.same({ true, false, 5 }, { approval.unregister("a"), approval.unregister("a"), approval.count() })
      assert.equal("deny b", decide("other"))
    end)

    it("skips a resolver that raises or talks nonsense, and says so", function()
      approval.register("raises", { resolve = error })
      approval.register("babbles", answering("yes"))
      assert.equal(ASKS, decide("other"))
      assert.is_true(chat.notified("'raises'") and chat.notified("'babbles'"))
    end)

    it("lets no resolver change the input", function()
      local input = { command = "ls" }
      approval.register("meddler", {
        resolve = function(_, seen)
          seen.command = "changed"
        end,
      })
      approval.resolve("bash", input, {})
      assert.equal("ls", input.command)
    end)

    it("refuses a bad registration", function()
      for expected, arguments in pairs({
        ["must not contain dots"] = { "a.b", answering() },
        ["needs a resolve function"] = { "a", {} },
        ["must be a number"] = { "a", answering(nil, "high") },
      }) do
        assert.matches(expected, select(2, pcall(approval.register, unpack(arguments))))
      end
    end)
  end)
end)
