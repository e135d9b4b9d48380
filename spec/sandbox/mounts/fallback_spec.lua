local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

for cause, fault in pairs({
  ["the kernel lacks the calls"] = "mount_setattr:error=ENOSYS",
  ["we may not enter the sandbox's namespaces"] = "setns:error=EPERM",
}) do
  describe("where " .. cause, function()
    local function launch(arguments)
      fs.write("key", "secret")
      local argv = { requires("strace"), "-f", "-s999", "-o", world.tmp .. "/trace", "-e", "inject=" .. fault }
      vim.list_extend(argv, { process.PROGRAM, "run", "--quiet", "--set", "policy.guards.home=false" })
      vim.list_extend(argv, { "--set", "backends.bwrap.extra_args=" .. arguments })
      vim.list_extend(argv, { "--set", 'policy.hidden_paths=["key"]', "sh", "-c", "touch new; cat key || echo ran" })
      assert.equal("ran", process.output(argv, { env = { ASAN_OPTIONS = "detect_leaks=0" } }))
      assert.same({ true, true }, { fs.exists("new"), fs.read(world.tmp .. "/trace"):find("INJECTED") ~= nil })
    end

    it("bwrap makes every mount", function()
      launch("[]")
      launch('["--hostname", "box"]')
    end)
  end)
end

describe("a mount that fails", function()
  it("refuses the launch, and says so once", function()
    fs.write("key", "secret")
    local argv = { requires("strace"), "-f", "-o/dev/null", "-einject=move_mount:error=ENOMEM" }
    vim.list_extend(argv, { process.PROGRAM, "run", "--quiet", "--set", 'policy.hidden_paths=["key"]', "touch", "new" })
    local result = process.run(argv, { env = { ASAN_OPTIONS = "detect_leaks=0" } })
    assert.same({ 125, false }, { result.code, fs.exists("new") }, result.stderr)
    assert.truthy(
      result.stderr:find("flemma-sandbox: the sandbox could not start: cannot mount ", 1, true),
      result.stderr
    )
  end)
end)
