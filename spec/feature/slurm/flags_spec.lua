local expect = require("spec.support.expect")
local slurm = require("spec.support.slurm")

-- sacct gives no help without a database, so the specs of accounting have it.
local PROGRAMS = vim.split("sbatch srun squeue scancel scontrol sstat sacctmgr sinfo sprio sshare sdiag", " ")

describe("Slurm's flags", function()
  slurm.use()

  for _, program in ipairs(PROGRAMS) do
    it("are each allowed, or refused with a reason, for " .. program, function()
      assert.same({}, slurm.unconsidered_flags(program))
    end)
  end

  it("reach Slurm with their values when they are harmless", function()
    local id = slurm.submit("--hold --use-min-nodes -B 1:1 --gpu-freq high --acctg-freq task=30 -J named --wrap true")
    assert.equal("named", slurm.ask(id, "%j"))
    assert.equal(id, slurm.output("squeue --local -h -o %i"))
    assert.equal("ran", slurm.output("srun -E -X -T 4 --msg-timeout 20 echo ran"))
    -- An older Slurm does not have it, and says so itself.
    assert.is_nil(slurm.run("sbatch -H --tres-per-task cpu=1 --wrap true").stderr:find("sandbox"))
  end)

  it("are refused when they would act outside", function()
    for _, command in ipairs({ "srun --x11 true", "srun --send-libs true", "sbatch --runtime=x", "sacct -B" }) do
      expect.contains(slurm.refusal(command), "is refused in the sandbox: ")
    end
  end)
end)
