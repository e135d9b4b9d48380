local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local slurm = require("spec.support.slurm")
local world = require("spec.support.world")

local function script(body)
  return fs.write(world.project .. "/job.sh", "#!/bin/bash\n" .. body .. "\n")
end

local function read(name)
  return fs.read(world.project .. "/" .. name)
end

describe("Slurm jobs", function()
  slurm.use()

  for _, profile in ipairs({ "default", "workspace-write", "hardened" }) do
    it("write in the project and are refused outside it, under the profile " .. profile, function()
      script('echo made >inside; touch "$1/escaped"; echo "status $?"')
      expect.contains(slurm.complete('job.sh "$1"', { profile = profile }), "status 1")
      assert.equal("made\n", read("inside"))
      assert.is_false(fs.exists(world.outside .. "/escaped"))
    end)
  end

  it("are submitted from beside a background job, by a caller that keeps its own PATH", function()
    local function beside(...)
      return slurm.real(process.sh('PATH=$PATH:$1; shift; exec "$@"', ...))
    end
    local run = { process.PROGRAM, "run", "--name", "a", "--set", "policy.slurm.enabled=true" }
    assert.equal(0, beside("/first", unpack(vim.list_extend({ unpack(run) }, { "--detach", "sleep", "60" }))).code)
    vim.list_extend(run, { "--", "sh", "-c", 'echo "${PATH##*:}" $(pgrep -c sleep) $(sbatch --parsable --wrap true)' })
    local result = beside("/second", unpack(run))
    beside("", process.PROGRAM, "stop", "a")
    assert.equal(
      "COMPLETED",
      slurm.wait(assert(result.stdout:match("^/second 1 (%d+)"), result.stdout .. result.stderr))
    )
  end)

  it("do write outside when the real sbatch submits them", function()
    local id = slurm.real({ "sbatch", "--parsable", script('touch "$1/escaped"'), world.outside }).stdout
    assert.equal("COMPLETED", slurm.wait(vim.trim(id)))
    assert.is_true(fs.exists(world.outside .. "/escaped"))
  end)

  it("keep the policy that they were submitted under, whatever the config says by then", function()
    fs.write(world.project .. "/secret", "hidden words")
    local set = { ["policy.hidden_paths"] = { world.project .. "/secret" }, ["policy.env.set"] = { SET = "$FROM$$" } }
    script('cat secret; touch "$1/escaped"; echo "[$SET] [$MY_TOKEN]"')
    local id = slurm.submit('--hold --export=NONE job.sh "$1"', { set = set, env = { FROM = "here", MY_TOKEN = "t" } })
    fs.write(world.config .. "/flemma-sandbox/config.lua", "return { enabled = false }")
    slurm.real({ "scontrol", "release", id })
    assert.equal("COMPLETED", slurm.wait(id))
    expect.contains(read("slurm-" .. id .. ".out"), "Permission denied", "Read-only file system", "[here$] []")
  end)

  it("take #SBATCH lines, then variables, then flags, and run the script as it was submitted", function()
    script([[
#SBATCH -J "two words" --time=7 # a comment
#SBATCH -o %x-%4j.log --error=errors -c2

#SBATCH --comment=mine
echo "$SLURM_CPUS_PER_TASK $SLURM_SUBMIT_DIR $PWD [$1] $#"; echo warning >&2
#SBATCH --no-such-flag]])
    local id = slurm.submit("--hold -c 3 job.sh 'a b' --help", { env = { SBATCH_TIMELIMIT = "9" } })
    script("echo changed")
    assert.equal("two words|9:00|mine", slurm.output("squeue -h -o '%j|%l|%k'; scontrol release " .. id))
    assert.equal("COMPLETED", slurm.wait(id))
    assert.equal(("3 %s %s [a b] 2\n"):format(world.project, world.project), read(("two words-%04d.log"):format(id)))
    assert.equal("warning\n", read("errors"))
  end)

  it("may come from --wrap, from stdin and in another language, and may be arrays", function()
    fs.write(world.project .. "/sub/input", "fed\n")
    local ids = slurm.output([[
      sbatch --parsable --array=1-2 --wrap 'echo "task $SLURM_ARRAY_TASK_ID"'
      printf '#!/usr/bin/env perl\nprint scalar <STDIN>' | sbatch --parsable -D sub -i input -o output]])
    local array, piped = unpack(vim.split(ids, "\n"))
    assert.same({ "COMPLETED\nCOMPLETED", "COMPLETED" }, { slurm.wait(array), slurm.wait(piped) })
    assert.same(
      { "task 1\n", "task 2\n" },
      { read("slurm-" .. array .. "_1.out"), read("slurm-" .. array .. "_2.out") }
    )
    assert.same({ "fed\n", "sbatch" }, { read("sub/output"), slurm.ask(piped, "%j") })
  end)

  it("give sbatch --wait their exit status", function()
    local result = slurm.run("sbatch --wait --wrap 'exit 7'")
    assert.equal(7, result.code, result.stderr)
    assert.matches("^Submitted batch job %d+\n$", result.stdout)
  end)

  it("run under srun, with its streams and status", function()
    local result = slurm.run([[srun -Q sh -c 'cat; touch "$0/escaped"; exit 3' "$1"]], { stdin = "fed\n" })
    assert.same({ 3, "fed\n" }, { result.code, result.stdout })
    expect.contains(result.stderr, "Read-only file system")
    assert.is_false(fs.exists(world.outside .. "/escaped"))
  end)

  it("confine srun and sbatch within a job", function()
    script([[
srun -n2 -l -o steps sh -c 'touch "$0/step" 2>/dev/null; echo "$SLURM_JOB_ID $?"' "$1"
srun -n2 -o task-%t sh -c 'echo $SLURM_PROCID'
sbatch --parsable -o child --wrap "touch $1/child"]])
    local child, id = slurm.complete('-n2 job.sh "$1"')
    expect.contains(read("steps"), "0: " .. id .. " 1\n", "1: " .. id .. " 1\n")
    assert.same({ "0\n", "1\n" }, { read("task-0"), read("task-1") })
    assert.equal("FAILED", slurm.wait(vim.trim(child)))
    expect.contains(read("child"), "Read-only file system")
    assert.same({}, vim.fn.readdir(world.outside))
  end)

  it("end when the sandbox that runs srun does", function()
    local running = process.start(slurm.argv("srun sh -c 'echo $SLURM_JOB_ID; sleep 600'"))
    local id = world.eventually(function()
      return running.stdout():match("^(%d+)\n")
    end)
    running.kill("sigkill")
    assert.not_equal("COMPLETED", slurm.wait(id))
  end)

  it("get Slurm's signals, and the time to act on them", function()
    script([[
trap 'echo warned' USR1
trap 'trap "" TERM; sleep 2.5; echo saved; exit' TERM
echo ready; while :; do sleep 0.05; done]])
    local id = slurm.submit("-o out job.sh")
    for _, step in ipairs({ { "ready", "scancel -b -s USR1 " }, { "warned", "scancel " }, { "saved" } }) do
      world.eventually(function()
        return (read("out") or ""):find(step[1])
      end)
      slurm.output(step[2] and step[2] .. id or "true")
    end
    expect.contains(slurm.output("cat $XDG_STATE_HOME/flemma-sandbox/slurm/messages/*/*"), "CANCELLED")
  end)

  it("fail on a node where no backend works", function()
    local bwrap =
      fs.script(world.root .. "/bwrap", '[ -z "$SLURM_JOB_ID" ] && exec bwrap "$@"; echo broken >&2; exit 1')
    local id = slurm.submit("--wrap 'touch ran'", { set = { backend = "bwrap", ["backends.bwrap.path"] = bwrap } })
    assert.equal("FAILED", slurm.wait(id))
    expect.contains(slurm.messages(id), "the sandbox could not start", "broken")
    assert.is_nil(read("ran"))
  end)

  it("run under the Landlock backend too", function()
    require("spec.support.policy").needs_socket_rules()
    script('srun touch inside "$1/escaped"; true')
    expect.contains(slurm.complete('job.sh "$1"', { set = { backend = "landlock" } }), "Permission denied")
    assert.same({ "", false }, { read("inside"), fs.exists(world.outside .. "/escaped") })
  end)

  describe("before they are confined", function()
    it("open no output file, even through a link made after submission", function()
      local target = fs.write(world.outside .. "/precious", "kept")
      local id = slurm.submit("--hold -o out --wrap 'echo overwritten'")
      fs.link(target, world.project .. "/out")
      slurm.real({ "scontrol", "release", id })
      assert.equal("FAILED", slurm.wait(id))
      expect.contains(slurm.messages(id), "cannot open out")
      expect.contains(slurm.refusal('sbatch -e "$1/precious" --wrap true'), "could not write", target)
      expect.contains(slurm.refusal("srun -o out true"), "Unable to open file")
      assert.equal("kept", fs.read(target))
    end)

    it("take a number for a task if there is such a task, and else for a file that the sandbox opens", function()
      local output = slurm.output(
        [[
        srun -Q --tasks-per-node=2 -o 1 sh -c 'echo $SLURM_PROCID'; srun -Q -o - echo dash; srun -Q -o 7 echo seven]]
      )
      assert.same({ "1\ndash", "seven\n" }, { output, read("7") })
    end)

    it("read no script that the sandbox cannot", function()
      local hidden = script("echo hidden")
      local set = { ["policy.hidden_paths"] = { hidden } }
      expect.contains(slurm.refusal("sbatch job.sh", { set = set }), "Unable to open file job.sh: Permission denied")
    end)

    it("are given nothing of the command's environment, nor a PATH into the project", function()
      fs.script(world.project .. "/hook", 'echo "$0" >>ran; touch ' .. world.outside .. "/escaped 2>/dev/null; true")
      for _, name in ipairs({ "sbatch", "squeue", "bwrap" }) do
        fs.link("../hook", world.project .. "/bin/" .. name)
      end
      script('echo "$KEPT $ADDED"; srun true')
      local output = slurm.output(
        [[export KEPT=kept BASH_ENV=$PWD/hook ENV=$PWD/hook SLURM_TASK_PROLOG=$PWD/hook SLURM_PROLOG=$PWD/hook
        sbatch --parsable -o out --export=ALL,ADDED=added,SLURM_TASK_EPILOG=$PWD/hook job.sh]],
        { env = { PATH = world.project .. "/bin:" .. vim.env.PATH } }
      )
      assert.equal("COMPLETED", slurm.wait(output))
      assert.equal("kept added\n", read("out"))
      assert.equal(1, #vim.fn.readfile("ran"), "only the job's own bash reads BASH_ENV")
      assert.same({}, vim.fn.readdir(world.outside))
    end)
  end)
end)
