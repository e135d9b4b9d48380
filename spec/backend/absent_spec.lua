local backend = require("spec.support.backend")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local front = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local sandbox = require("flemma.sandbox")

local function approved(command, frontmatter)
  local call = vim.tbl_extend("error", chat.bash(command), { status = "approved" })
  return chat.run(call, { frontmatter = frontmatter }).text
end

describe("with no backend", function()
  before_each(function()
    sandbox.clear()
    backend.register_unavailable("only", "too old")
  end)

  for key, value in pairs({
    ["policy.network"] = false,
    ["policy.rw_paths"] = { "urn:flemma:cwd" },
    ["policy.hidden_paths"] = { "absent" },
    ["policy.ro_paths"] = { "absent" },
    ["policy.denied_rw_paths"] = { "absent" },
    ["policy.sockets"] = {},
    ["policy.home"] = "restricted",
    ["policy.private_tmp"] = true,
    ["policy.filter_passwd"] = true,
    ["policy.env.block"] = { "ACME" },
    ["policy.env.set"] = { AWS_PROFILE = "reader" },
    ["policy.limits.memory"] = "1g",
    ["policy.commands.extra"] = { "terraform" },
    ["policy.cooldown_days"] = 3,
    ["policy.net.mode"] = "isolated",
    ["policy.slurm.direct"] = false,
    ["backends.bwrap.extra_args"] = { "--unshare-net" },
    locked = true,
  }) do
    it("nothing runs once " .. key .. " is tightened", function()
      assert.same({ "true" }, sandbox.wrap_command({ "true" }))
      local opts = { sandbox = policy.nest(key, value) }
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }, nil, opts), "only: too old", key)
      expect.contains(sandbox.run({ "touch", "ran" }, opts):wait().error, key)
      assert.is_false(fs.exists("ran"))
    end)
  end

  it("the executor runs an approved call only while nothing is tightened", function()
    expect.contains(approved(": >ran", "flemma.opt.sandbox.policy.network = false"), "policy.network (frontmatter)")
    assert.is_false(fs.exists("ran"))
    expect.contains(approved(": >ran"), "ran unconfined")
    assert.is_true(fs.exists("ran"))
  end)

  it("status says that a config file's tightening refuses", function()
    assert.equal("unconfined", sandbox.status().state)
    policy.file({ policy = { network = false } })
    assert.equal("refusing", sandbox.status().state)
    expect.contains(sandbox.status().error, "policy.network (~/.config/flemma-sandbox/config.lua)")
  end)

  it("taking back what a weaker layer loosened is tightening too", function()
    confined.setup({ enabled = false })
    assert.same({ "true" }, sandbox.wrap_command({ "true" }))
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }, front.lua("flemma.opt.sandbox = true")), "enabled")
  end)

  it("defaults that are spelled out, and looser settings, are no tightening", function()
    confined.setup({
      enabled = true,
      backend = "required",
      profile = "default",
      quiet = true,
      policy = { network = true, sockets = true, rw_paths = { ["$append"] = "/srv" }, guards = { git = false } },
    })
    assert.same({ "true" }, sandbox.wrap_command({ "true" }))
  end)
end)
