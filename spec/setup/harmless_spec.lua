local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

describe("a spec's signal", function()
  it("reaches a process that the spec started", function()
    local running = process.start({ "sleep", "60" })
    assert.is_true(process.signal(running.pid, "sigkill"))
    assert.equal(137, running.wait().code)
    assert.is_false(process.signal(running.pid, 0))
  end)

  it("is not sent to a group, to everyone, or to an older process", function()
    local sent = 0
    world.replace(vim.uv, "kill", function()
      sent = sent + 1
    end)
    for _, pid in ipairs({ 0, -1, 1, -vim.uv.os_getpid(), 2 ^ 32 - 1, 2.5, "2", false, vim.uv.os_getppid() }) do
      assert.is_false(process.signal(pid, 0, { "nvim" }))
    end
    assert.equal(0, sent)
  end)

  it("reaches a detached process only under its name", function()
    local pid = tonumber(process.output(process.sh("sleep 5 >/dev/null 2>&1 & echo $!")))
    world.eventually(function()
      return fs.read("/proc/" .. pid .. "/comm") == "sleep\n"
    end)
    assert.is_false(process.signal(pid, 0, { "catatonit" }))
    assert.is_true(process.signal(pid, "sigkill", { "sleep" }))
  end)
end)

for _, who in ipairs({ "a user", "#root" }) do
  describe("a fuzz target started by " .. who, function()
    local function fuzzer(...)
      local programs, work = fs.mkdir(world.root .. "/programs"), fs.mkdir(world.root .. "/work")
      return process.run({ world.checkout .. "/scripts/confine-fuzzer", programs, work, ... })
    end

    it("writes in its own directory, and is not root", function()
      local result = fuzzer("sh", "-c", "id -u >made; grep CapEff /proc/self/status")
      expect.contains(result.stdout .. result.stderr, "0000000000000000")
      assert.matches("^[1-9]", fs.read(world.root .. "/work/made"))
    end)

    it("reaches no other file, process or port", function()
      for _, script in ipairs({
        "cat " .. fs.write(world.home .. "/private"),
        "touch " .. world.root .. "/programs/file || touch /programs/file || touch /file || touch /dev/shm/file",
        "test -e /proc/" .. vim.uv.os_getpid(),
        ": <>/dev/tcp/127.0.0.1/" .. world.listening_port(),
      }) do
        local result = fuzzer("bash", "-c", "echo started; " .. script)
        assert.same({ "started\n", 1 }, { result.stdout, result.code }, script)
        process.output({ "bash", "-c", script })
      end
    end)

    it("is stopped at the memory cap", function()
      local source = [[
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        int main(int count, char **words) {
          for (int i = 0; i < atoi(words[1]); i++) memset(malloc(100 << 20), 1, 100 << 20);
          sleep(1);
          _exit(0);
        }]]
      local program = fs.mkdir(world.root .. "/programs") .. "/grow"
      process.output({ requires("cc"), "-fsanitize=address", "-x", "c", "-o", program, "-" }, { stdin = source })
      assert.equal(0, fuzzer("/programs/grow", "1").code)
      expect.contains(fuzzer("/programs/grow", "11").stderr, "hard rss limit exhausted")
    end)
  end)
end
