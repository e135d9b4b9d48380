local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

-- Each is bounded, and prints how far it got.
local FORK =
  [[perl -e 'my $n = 0; for (1 .. 40) { defined(my $pid = fork) or last; $pid or sleep(9), exit; $n++ } print $n']]
local ALLOCATE = [[perl -e 'my $text = "x"; $text x= 128 << 20; print "allocated"']]

local function limited(limits)
  return { policy = { limits = limits } }
end

describe("limits", function()
  it("stop a fork loop, whatever the user runs outside", function()
    for _ = 1, 12 do
      process.start({ "sleep", "60" })
    end
    assert.equal("40", policy.output({}, FORK))
    local forks = tonumber(policy.output(limited({ processes = 10 }), FORK))
    assert.is_true(forks >= 5 and forks <= 10, forks)
  end)

  it("stop an allocation, and leave smaller ones alone", function()
    policy.stops(limited({ memory = "64m" }), ALLOCATE, limited({ memory = "512 MB" }))
  end)

  it("bound open files, for good", function()
    local script = [[ulimit -n 200; perl -e 'open($files[$_], "<", "/dev/null") or die $! for 1 .. 100']]
    expect.contains(policy.stops(limited({ open_files = 32 }), script).stdout, "Too many open files")
  end)

  it("bound /tmp", function()
    local refused =
      policy.stops(limited({ tmp_size = "1m" }), "head -c 2M /dev/zero >/tmp/big", limited({ tmp_size = "4m" }))
    expect.contains(refused.stdout, "No space left")
  end)

  it("show their mechanisms in status", function()
    confined.setup(limited({ memory = "1.5g", open_files = 64, tmp_size = 1048576 }))
    local limits = sandbox.status().limits
    assert.same({ value = 64, mechanism = "RLIMIT_NOFILE", layer = "setup()" }, limits.open_files)
    assert.same({ 1.5 * 2 ^ 30, "the size of a tmpfs" }, { limits.memory.value, limits.tmp_size.mechanism })
  end)

  it("refuse a size that has no unit and is surely not bytes", function()
    confined.setup(limited({ memory = 512 }))
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "limits.memory", '"512m"')
  end)
end)

describe("limits #root", function()
  local CONTROLLERS = { "memory", "pids", "cpu" }

  --- Makes a cgroup beneath our own for each controller, and gives them to the user.
  local function delegate()
    local made = {}
    for _, controller in ipairs(CONTROLLERS) do
      local own = fs.read("/proc/self/cgroup"):match("%d+:" .. controller .. "%f[,:][^:]*:(/[^\n]*)")
      local path = own and vim.uv.fs_mkdtemp(("/sys/fs/cgroup/%s%s/spec.XXXXXX"):format(controller, own))
      if not path then
        world.skip("no version 1 cgroup can be made for " .. controller)
      end
      world.defer(function()
        world.eventually(function()
          return vim.fn.delete(path, "d") == 0
        end)
      end)
      process.output({ "chown", "-R", floor.USER, path })
      table.insert(made, path)
    end
    return made
  end

  local function as_user(cgroups, limits, ...)
    policy.file(limited(limits))
    floor.hand_over()
    local script =
      'for at in $CGROUPS; do echo $$ >"$at/cgroup.procs"; done; exec setpriv --reuid="$0" --clear-groups "$@"'
    return process.run(
      { "sh", "-c", script, floor.USER, process.PROGRAM, ... },
      { env = { CGROUPS = table.concat(cgroups, " ") } }
    )
  end

  local function mechanisms(cgroups)
    local status =
      vim.json.decode(as_user(cgroups, { memory = "1g", processes = 9, cpus = 1 }, "status", "--json").stdout)
    return {
      status.limits.memory.mechanism:match("^[^,]*"),
      status.limits.processes.mechanism,
      status.limits.cpus.mechanism,
    }
  end

  it("fall back to rlimits without a cgroup, and warn that CPUs are not limited", function()
    assert.same({ "RLIMIT_DATA", "RLIMIT_NPROC", "nothing" }, mechanisms({}))
    local result = as_user({}, { cpus = 1 }, "run", "--", "true")
    assert.equal(0, result.code)
    expect.contains(result.stderr, "policy.limits.cpus", "no cgroup")
    assert.equal(125, as_user({}, { cpus = 1 }, "run", "--set", "strict=true", "--", "true").code)
  end)

  describe("in delegated cgroups", function()
    local cgroups
    before_each(function()
      cgroups = delegate()
    end)

    local function shell(limits, script, ...)
      return as_user(cgroups, limits, "run", "--", "sh", "-c", script, "sh", ...)
    end

    it("say so in status", function()
      assert.same({ "a cgroup (memory)", "a cgroup (pids)", "a cgroup (cpu)" }, mechanisms(cgroups))
    end)

    it("stop a fork loop, and leave no cgroup behind", function()
      local forks = tonumber(shell({ processes = 10 }, FORK).stdout)
      assert.is_true(forks >= 5 and forks <= 10, forks)
      assert.same({}, vim.fn.glob(cgroups[2] .. "/*/", true, true))
    end)

    it("count memory that no rlimit sees", function()
      local script = "head -c 96M /dev/zero >/dev/shm/big && echo written"
      assert.same({ code = 0, stdout = "written\n", stderr = "" }, shell({ memory = "256m" }, script))
      local killed = shell({ memory = "32m" }, script)
      assert.same({ 137, "" }, { killed.code, killed.stdout })
      expect.contains(killed.stderr, "policy.limits.memory")
    end)

    it("throttle a busy loop", function()
      local script = [[cd "$1"/flemma-sandbox-*; cat cpu.cfs_quota_us
        timeout 10 sh -c 'until grep -q "^nr_throttled [1-9]" cpu.stat; do :; done' && echo throttled]]
      assert.equal("10000\nthrottled\n", shell({ cpus = 0.1 }, script, cgroups[3]).stdout)
    end)
  end)
end)
