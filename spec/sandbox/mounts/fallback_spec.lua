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
