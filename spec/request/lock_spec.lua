local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local frontmatter = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local LOCKED = { locked = true, profile = "workspace-write" }

local function escapes(bufnr)
  sandbox.run({ "touch", world.outside .. "/file" }, { bufnr = bufnr }):wait(20000)
  return os.remove(world.outside .. "/file") ~= nil
end

local WAYS = {
  ["sandbox:disable"] = function()
    vim.cmd("Flemma sandbox:disable")
  end,
  ["sandbox:allow"] = function()
    vim.cmd("Flemma sandbox:allow " .. world.outside)
  end,
  ["setup()"] = function()
    confined.writable(world.outside)
  end,
  ["a new config file"] = function()
    policy.file({ backends = { bwrap = { extra_args = { "--bind", world.outside, world.outside } } } }, "conf.d/a.lua")
  end,
  ["trusted frontmatter"] = function()
    local bufnr = frontmatter.lua("flemma.opt.sandbox.enabled = false")
    vim.cmd("silent Flemma sandbox:trust")
    return bufnr
  end,
}

describe("locked", function()
  for name, loosen in pairs(WAYS) do
    it("holds against " .. name, function()
      confined.setup({ profile = "workspace-write" })
      assert.is_true(escapes(loosen()))
      require("flemma.sandbox.settings.config").reset()
      fs.remove(world.config .. "/flemma-sandbox")

      confined.setup(LOCKED)
      local bufnr = loosen()
      assert.is_false(escapes(bufnr))
      assert.is_true(chat.notified("locked") or sandbox.status(bufnr).error:find("locked") ~= nil)
    end)
  end

  it("goes on running commands after it has refused a switch, a grant or a setup()", function()
    confined.setup(LOCKED)
    for _, name in ipairs({ "sandbox:disable", "sandbox:allow", "setup()" }) do
      WAYS[name]()
      assert.is_true(confined.can_write(world.project .. "/file"))
    end
  end)

  it("holds against the options of a call", function()
    confined.setup(LOCKED)
    local message = expect.refusal(sandbox.wrap_command, { "true" }, nil, { sandbox = { policy = { network = true } } })
    expect.contains(message, "locked", "policy.network: false -> true")
  end)

  it("lets the policy tighten", function()
    confined.setup(LOCKED)
    assert.is_false(
      confined.can_write(world.project .. "/file", frontmatter.lua("flemma.opt.sandbox.policy.rw_paths = {}"))
    )
  end)

  it("outlasts the config file that asked for it", function()
    local file = policy.file(LOCKED)
    vim.cmd("Flemma sandbox:disable")
    assert.is_false(escapes())
    os.remove(file)
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "locked")
  end)

  it("from a config file holds against a later setup() too", function()
    policy.file(LOCKED)
    confined.setup({})
    confined.setup({ locked = false, enabled = false })
    assert.is_false(escapes())
  end)

  it("in frontmatter binds that chat alone", function()
    local bufnr = frontmatter.lua("flemma.opt.sandbox.locked = true")
    sandbox.set_enabled(false)
    assert.same({ false, true }, { escapes(bufnr), escapes() })
  end)
end)
