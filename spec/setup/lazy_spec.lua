-- lazy.lua. The cases with lazy.nvim itself need a checkout of it in SPEC_PLUGINS.
local editors = require("spec.support.editor")
local fs = require("spec.support.fs")
local plugins = require("spec.support.plugins")
local process = require("spec.support.process")
local world = require("spec.support.world")

local THEIRS = plugins.paths("flemma.nvim", "spec/support/original")[1]
local OPTS = { sandbox = { policy = { network = false } } }

local function status(editor)
  editor.command("edit " .. fs.write(world.project .. "/a.chat", "```lua\nflemma.opt.sandbox = false\n```\n@You:\n"))
  return editor.lua([[return require("flemma.sandbox.api").status(0)]])
end

describe("lazy.lua", function()
  it("names the checkout, and a module whose setup() is ours beside flemma.nvim", function()
    local editor =
      editors.start({ env = { THEIRS = THEIRS }, args = { "--cmd", "lua vim.opt.rtp:prepend(vim.env.THEIRS)" } })
    local name = editor.lua(
      [[
        local checkout, opts = ...
        local packages = { { name = "flemma.nvim", dir = vim.env.THEIRS }, { name = "any-name", dir = checkout } }
        package.loaded["lazy.pkg"] = { get = function() return packages end }
        local spec = dofile(checkout .. "/lazy.lua").import()
        require(spec.main).setup(opts)
        require("flemma").setup({})
        return spec[1]
      ]],
      world.checkout,
      OPTS
    )
    assert.equal("any-name", name)
    assert.is_false(status(editor).settings["policy.network"].value)
  end)

  it("builds with make in the checkout, and passes on why that failed", function()
    local build = dofile(world.checkout .. "/lazy.lua").import().build
    local function run()
      local thread, resumed, problem = coroutine.create(build), true, nil
      world.eventually(function()
        resumed, problem = coroutine.resume(thread, { dir = world.outside })
        return coroutine.status(thread) == "dead"
      end)
      return resumed, problem
    end
    fs.write(world.outside .. "/Makefile", "all:\n\t@touch built\n")
    assert.is_true((run()))
    assert.is_true(fs.exists(world.outside .. "/built"))
    fs.write(world.outside .. "/Makefile", "all:\n\t@echo cmake is missing; false\n")
    assert.matches("cmake is missing", (select(2, run())))
  end)

  for _, case in
    ipairs(plugins.real("lazy.nvim") and {
      { name = "flemma-sandbox", ours = {} },
      { name = "any-name", ours = { lazy = true } },
      { name = "any-name", ours = {}, theirs = {} },
      { name = "any-name", ours = {}, theirs = { ft = "chat" }, theirs_first = true },
      { name = "flemma-sandbox", ours = { cmd = "FlemmaSandbox" }, theirs = {}, theirs_first = true },
      { name = "any-name", ours = { lazy = true }, theirs = { ft = "chat" } },
      { name = "any-name", ours = {}, theirs = { ft = "chat" }, required_early = true },
    } or {})
  do
    it("gives each plugin its own opts, with " .. vim.inspect(case, { newline = " ", indent = "" }), function()
      local checkout = fs.mkdir(world.root .. "/" .. case.name)
      for _, part in ipairs({ "lazy.lua", "lua", "plugin" }) do
        process.output({ "cp", "-R", world.checkout .. "/" .. part, checkout })
      end
      fs.link(world.checkout .. "/build", checkout .. "/build")
      local ours = vim.tbl_extend("keep", case.ours, { dir = checkout, opts = OPTS })
      local privileged = { sandbox = { policy = { allow_privileged = true } } }
      local theirs = case.theirs and vim.tbl_extend("keep", case.theirs, { dir = THEIRS, opts = privileged })
      local editor = editors.start({ checkout = plugins.real("lazy.nvim") })
      editor.lua(
        [[
          said = {}
          vim.notify = function(message) table.insert(said, message) end
          vim.filetype.add({ extension = { chat = "chat" } })
          require("lazy").setup(..., { rocks = { enabled = false }, install = { missing = false } })
        ]],
        case.theirs_first and { theirs, ours } or { ours, theirs }
      )
      if case.required_early then
        editor.lua([[require("flemma.sandbox")]])
      end
      local report = status(editor)
      assert.equal("untrusted", report.state)
      assert.is_false(report.settings["policy.network"].value)
      assert.equal(theirs ~= nil, report.settings["policy.allow_privileged"].value)
      assert.is_true(
        not theirs or editor.lua([[return require("flemma.sandbox").resolve_config(vim.fn.bufnr()).enabled]])
      )
      assert.same({}, editor.lua("return said"))
    end)
  end
end)
