-- What enter checks before it starts a command, with a bare bwrap as a backend that does its job and one that does not.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

--- `mounts` are added to a host whose files are as writable as ever. Without them there is no backend at all.
local function enter(check, mounts)
  local argv = mounts and vim.list_extend({ "bwrap", "--dev-bind", "/", "/" }, mounts) or {}
  return process.run(vim.list_extend(argv, { process.PROGRAM .. "-enter", check[1], check[2], "--", "echo", "ran" }))
end

local function tells_apart(check, right, wrong, complaint)
  local accepted, refused = enter(check, right), enter(check, wrong)
  assert.same({ 0, "ran\n" }, { accepted.code, accepted.stdout }, accepted.stderr)
  assert.same({ 125, "" }, { refused.code, refused.stdout })
  expect.contains(refused.stderr, "the backend did not confine the command", complaint)
end

describe("enter runs nothing when", function()
  local file, read_only

  before_each(function()
    file = fs.write(world.project .. "/file")
    read_only = { "--ro-bind", world.project, world.project }
  end)

  it("a write that should be refused is not", function()
    tells_apart({ "--refused", world.project }, read_only, {}, "was not refused")
  end)

  it("it has the host's mounts", function()
    local outside = ("%d"):format(vim.uv.fs_stat("/proc/self/ns/mnt").ino)
    tells_apart({ "--outside-mounts", outside }, {}, nil, "the host's mounts")
  end)

  it("a closed path is writable", function()
    tells_apart({ "--closed", file }, read_only, {}, "is writable")
  end)

  it("a read-only mount is not", function()
    tells_apart({ "--read-only", file }, read_only, {}, "is not read-only")
  end)

  it("a writable mount is not", function()
    tells_apart({ "--open", file }, {}, read_only, "is not writable as it should be")
  end)

  it("a hidden path can be read", function()
    local mask = { "--perms", "0000", "--tmpfs", world.outside }
    tells_apart({ "--masked", world.outside }, mask, { "--ro-bind", world.outside, world.outside }, "is not hidden")
  end)

  it("a mount is missing", function()
    tells_apart({ "--mounted", world.project }, read_only, {}, "went astray")
  end)

  it("a mount shows another file than the one it covers", function()
    local other = fs.write(world.outside .. "/other")
    tells_apart({ "--rebound", file }, { "--ro-bind", file, file }, { "--ro-bind", other, file }, "went astray")
  end)

  for controller, name in pairs({ memory = "memory.max", pids = "pids.max", cpu = "cpu/cpu.cfs_quota_us" }) do
    it("no cgroup limits its " .. controller, function()
      local function cgroup(limit)
        local directory = world.outside .. "/" .. limit
        fs.write(directory .. "/" .. name, limit .. "\n")
        return { "--ro-bind", directory, "/sys/fs/cgroup" }
      end
      for _, none in ipairs({ "max", "-1", "9223372036854771712" }) do
        tells_apart({ "--limited", controller }, cgroup("100000"), cgroup(none), "no cgroup holds its " .. controller)
      end
    end)
  end
end)
