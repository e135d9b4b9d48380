-- What one call could leave behind in a lasting sandbox, where a single run's end would have taken it along.
local fs = require("spec.support.fs")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local terminal = require("spec.support.terminal")
local world = require("spec.support.world")

describe("a call in a lasting sandbox", function()
  it("leaves no process, even if it has kept enter from looking for them", function()
    local leftover, leftovers = lasting.lingering()
    local script = "%s --pid $(ps -o ppid= $PPID) --nofile=2: && (setsid %s >&- 2>&- &); sleep 0.1; kill -KILL $PPID"
    assert.equal(137, lasting.run("a", script:format(requires("prlimit"), leftover)).code)
    lasting.comes_to(0, leftovers)
    assert.equal("again\n", lasting.run("a", "echo again").stdout)
  end)

  for _, damage in ipairs({ "rm /dev/stdout; echo stale >/dev/stdout", "rmdir /dev/shm", "chmod 0 /dev/shm" }) do
    it("does not spoil /dev for the next with " .. damage, function()
      assert.equal(0, lasting.run("a", damage).code)
      assert.equal("fine\n", lasting.run("a", "touch /dev/shm/file && { echo fine >/dev/stdout; } | cat").stdout)
    end)
  end

  it("ends although a job has kept its output open", function()
    local job = "until [ -s pid ]; do sleep 0.02; done; exec 3>/proc/$(cat pid)/fd/1; touch taken; sleep 60"
    assert.is_number(sandbox.run(process.sh(job), { background = true }):wait(20000).job)
    local result =
      sandbox.run(process.sh("echo $$ >pid; until [ -e taken ]; do sleep 0.02; done; echo all")):wait(10000)
    assert.equal("all\n", result and result.stdout)
  end)

  it("does not leave the user's terminal to a job, when its own output goes to a pipe", function()
    lasting.detach(
      "a",
      [[trap '' HUP; until [ -s pid ]; do sleep 0.02; done
        exec 3</proc/$(cat pid)/fd/0 4</proc/$(cat pid)/fd/2; touch taken
        until [ -e typed ]; do sleep 0.02; done
        timeout 1 head -n1 <&3 >seen; timeout 1 head -n1 <&4 >>seen; touch tried]]
    )
    local call = [[echo $$ >pid; until [ -e taken ]; do sleep 0.02; done
      [ -t 0 -a -t 2 ] && echo ask >&2; read a; echo "<$a>"; cat]]
    local script = '"$1" run --name a -- sh -c "$2" | cat; echo over; until [ -e tried ]; do sleep 0.02; done'
    local shell = terminal.start(process.sh(script .. '; read a; echo "[$a]"', process.PROGRAM, call))
    shell.expect("ask")
    shell.type("answer\n", "<answer>")
    shell.type("\4", "over")
    shell.type("password\n", "password")
    fs.write("typed")
    world.eventually(function()
      return fs.exists("tried")
    end)
    assert.equal("", fs.read("seen"))
    shell.expect("[password]")
  end)
end)
