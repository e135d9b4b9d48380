local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local slurm = require("spec.support.slurm")
local world = require("spec.support.world")

describe("Slurm's accounting, through the broker,", function()
  slurm.use(true)

  it("allows each of sacct's flags, or refuses it with a reason", function()
    assert.same({}, slurm.unconsidered_flags("sacct"))
  end)

  it("shows the user's own jobs, with their comments, and refuses to look further", function()
    local _, id = slurm.complete("--comment=note --wrap true")
    world.eventually(function()
      return slurm.output('sacct -nXP -u "$USER" -o State,Comment -j ' .. id) == "COMPLETED|note"
    end)
    expect.contains(slurm.refusal("sacct --allusers"), "--allusers is refused", "only your own")
    expect.contains(slurm.refusal("sacct --user=daemon"), "--user=daemon is refused")
    expect.contains(slurm.refusal("sacct -c -f /etc/passwd"), "--file is refused")
  end)

  it("does not show another user's job, even when asked for it by number", function()
    local _, id = slurm.complete("--wrap true")
    local query = "sacct -nXP -o JobID,State -j " .. id
    world.eventually(function()
      return slurm.output(query) == id .. "|COMPLETED"
    end)
    -- The cluster has one account to run jobs under, so the record changes hands instead.
    local update = "update spec_job_table set id_user = 1 where id_job = " .. id
    local socket = "--socket=" .. slurm.file("data.sock")
    process.output({ requires("mariadb"), "--no-defaults", socket, "--execute", update, "slurm_acct_db" })
    assert.equal(id .. "|COMPLETED\n", slurm.real(process.sh(query)).stdout)
    assert.equal("", slurm.output(query))
  end)

  it("gives the priorities of this project's jobs alone", function()
    local waiting = "--exclusive --wrap 'sleep 600'"
    slurm.submit(waiting)
    local own, other = slurm.submit(waiting), slurm.submit(waiting, { cwd = fs.mkdir(world.root .. "/other") })
    world.eventually(function()
      return vim.deep_equal({ own, other }, vim.fn.split(slurm.real({ "sprio", "-h", "-S", "i", "-o", "%i" }).stdout))
    end)
    assert.equal(own, slurm.output("sprio -h -o %i"))
  end)

  it("lists no users or accounts, and changes nothing", function()
    expect.contains(slurm.real({ "sacctmgr", "show", "user" }).stdout, "daemon")
    expect.contains(slurm.real({ "sshare", "--all" }).stdout, "daemon")
    assert.equal("normal", slurm.output("sacctmgr -nP show qos format=name"))
    for _, words in ipairs({ "show user", "list account", "show assoc", "add qos fast", "dump spec", "" }) do
      expect.contains(slurm.refusal("sacctmgr " .. words), "only shows cluster, qos, tres and configuration")
    end
    expect.contains(slurm.refusal("sshare -a"), "--all is refused")
    assert.not_matches("daemon", slurm.output("sshare"))
  end)
end)
