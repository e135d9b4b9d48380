local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local slurm = require("spec.support.slurm")
local world = require("spec.support.world")

local HELD = "--hold --wrap true"

local function scoped(scope)
  return { set = { ["policy.slurm.scope"] = scope } }
end

local function listed(opts)
  return vim.split(slurm.output("squeue -h -S i -o %i", opts), "\n", { trimempty = true })
end

describe("the Slurm broker", function()
  slurm.use()

  describe("when it is off", function()
    local function reaches(profile, set)
      set = vim.tbl_extend("keep", set or {}, { ["policy.slurm.enabled"] = false })
      local result =
        slurm.run("echo started; " .. policy.connect(slurm.file("munge.sock")), { profile = profile, set = set })
      assert.equal("started\n", result.stdout, result.stderr)
      return result.code == 0
    end

    it("leaves Slurm to the default profile, once munge's socket is listed", function()
      assert.is_false(reaches("default"))
      local set = { ["policy.slurm.enabled"] = false, ["policy.sockets"] = { slurm.file("munge.sock") } }
      assert.equal("main*", slurm.output("sinfo -h -o %P", { profile = "default", set = set }))
    end)

    it("leaves munge to no other, even with every socket allowed", function()
      for _, profile in ipairs({ "read-only", "workspace-write", "workspace-write-network", "hardened" }) do
        assert.is_false(reaches(profile, { ["policy.sockets"] = true }), profile)
      end
      assert.is_true(reaches("workspace-write", { ["policy.sockets"] = true, ["policy.slurm.direct"] = true }))
    end)

    it("passes over a backend that could not keep munge out of reach", function()
      local set = { backend = "landlock", ["backends.landlock.max_abi"] = 8, ["policy.slurm.enabled"] = false }
      local result = slurm.run("true", {
        profile = "workspace-write-network",
        set = vim.tbl_extend("error", set, {
          ["policy.sockets"] = true,
        }),
      })
      assert.equal(125, result.code)
      expect.contains(result.stderr, "policy.slurm.direct", "munge")
    end)
  end)

  it("is the only way to Slurm, under any name for the programs", function()
    local opts = { profile = "default" }
    assert.not_equal(0, slurm.run(policy.connect(slurm.file("munge.sock")), opts).code)
    expect.contains(slurm.refusal(vim.fn.exepath("salloc"), opts), "not available in the sandbox")
  end)

  it("shows and cancels no job of another project", function()
    local other = slurm.submit(HELD, { cwd = fs.mkdir(world.root .. "/other") })
    local own = slurm.submit(HELD)
    assert.same({ own }, listed())
    assert.equal(own, slurm.output(("squeue -h -o %%i -j %s,%s"):format(own, other)))
    assert.same({ "JobId=" .. own }, vim.fn.split(slurm.output("scontrol show job | grep -o '^JobId=[0-9]*'")))
    for _, command in ipairs({
      "squeue -j %s",
      "scancel %s",
      "scancel " .. own .. ",%s",
      "sstat -j %s.batch",
      "scontrol show job %s",
      "scontrol show step %s.0",
      "scontrol release %s",
      "scontrol requeue %s",
      "scontrol hold JobId=%s",
      "scontrol update JobId=" .. own .. " jobid=%s Name=x",
      "scontrol update job %s Name=x",
    }) do
      expect.contains(slurm.refusal(command:format(other)), other, 'policy.slurm.scope is "project"')
    end
    slurm.output("scancel --me && scancel -n wrap && scancel all")
    assert.same({ "CANCELLED", "PENDING" }, { slurm.ask(own, "%T"), slurm.ask(other, "%T") })
    assert.equal(slurm.real({ "squeue", "-n", "nothing" }).stdout, slurm.run("squeue").stdout)
  end)

  it("has four scopes", function()
    local unconfined = vim.trim(slurm.real({ "sbatch", "--parsable", "--hold", "--wrap", "true" }).stdout)
    local earlier = slurm.submit(HELD)
    assert.same({ unconfined, earlier }, listed(scoped("none")))
    assert.same({ unconfined, earlier }, listed({ env = { SLURM_SCOPE = "user" } }))
    assert.same({ earlier }, listed(scoped("project")))
    assert.matches("^(%d+)\n%1$", slurm.output("sbatch --parsable " .. HELD .. "; squeue -h -o %i", scoped("session")))
    for _, command in ipairs({ "scancel %s", "scontrol show job %s", "scontrol hold %s", "sstat -j %s" }) do
      expect.contains(slurm.refusal(command:format(earlier), scoped("session")), 'scope is "session"')
    end
    for _, scope in ipairs({ "user", "none" }) do
      expect.contains(slurm.output("scontrol show job " .. unconfined, scoped(scope)), "JobId=" .. unconfined)
      assert.same(slurm.real({ "sstat", "-j", unconfined }), slurm.run("sstat -j " .. unconfined, scoped(scope)))
    end
    slurm.output("scancel " .. unconfined, scoped("user"))
    assert.equal("CANCELLED", slurm.ask(unconfined, "%T"))
  end)

  it("takes a chat buffer for one session", function()
    confined.setup({ policy = { slurm = { enabled = true, scope = "session" } } })
    local function output(bufnr, script)
      return process.output(slurm.on_login_node(confined.wrap(process.sh(script), bufnr)))
    end
    local first, second = world.edit("first.chat", { "" }), world.edit("second.chat", { "" })
    local id = output(first, "sbatch --parsable " .. HELD)
    assert.same({ id, "" }, { output(first, "squeue -h -o %i"), output(second, "squeue -h -o %i") })
  end)

  it("lets no comment pose as another project's tag", function()
    local elsewhere = { cwd = fs.mkdir(world.root .. "/other") }
    local tag = slurm.ask(slurm.submit(HELD, elsewhere), "%k")
    local id = slurm.submit(("--comment='%s' %s"):format(tag, HELD))
    assert.is_false(vim.list_contains(listed(elsewhere), id))
    expect.contains(slurm.refusal("sbatch --comment='a\n1 1 b' " .. HELD), "control character")
    expect.contains(slurm.refusal("scontrol update JobId=" .. id .. " Comment=x"), "update Comment is refused")
  end)

  it("passes on what scripts do with their own jobs", function()
    local id = slurm.submit("--array=1-3 --comment=note " .. HELD)
    slurm.output(("scontrol update JobId=%s TimeLimit=5 && scancel '%s_[1,3]'"):format(id, id))
    slurm.output(("scontrol update job %s Name=new && scontrol uhold jobid=%s"):format(id, id))
    assert.equal(id .. "_2 5:00 new", slurm.output('squeue -hr -u "$USER" --form "%i %l %j"'))
    expect.contains(slurm.output("scontrol show job " .. id), "Comment=note ")
    assert.equal("n1\nn2", slurm.output("scontrol show hostnames 'n[1-2]'"))
    local commands = { "sinfo -N", "sbatch --version", "scontrol show partition", "sbatch -p none --wrap true" }
    for _, command in ipairs(commands) do
      assert.same(slurm.real(process.sh(command)), slurm.run(command))
    end
  end)

  it("shows the steps of a running job", function()
    local id = slurm.submit("--wrap 'srun sleep 600'")
    world.eventually(function()
      return slurm.output("squeue -h -s -o %i"):find(id .. ".0", 1, true)
    end)
    expect.contains(slurm.output("sstat -P -n -o JobID -j " .. id .. ".0"), id .. ".0")
    expect.contains(slurm.output("scontrol show step"), "StepId=" .. id .. ".0")
    assert.equal("", slurm.output("squeue -h -s", { cwd = fs.mkdir(world.root .. "/other") }))
    slurm.output("scontrol requeuehold " .. id)
    world.eventually(function()
      return slurm.ask(id, "%T") == "PENDING"
    end)
  end)

  it("refuses by name, with a hint, and submits nothing", function()
    fs.write(world.project .. "/job.sh", "#!/bin/sh\n#SBATCH -n1\n#SBATCH -N1 --get-user-env\ntrue\n")
    for command, words in pairs({
      ["sbatch --frobnicate=1 --wrap true"] = "--frobnicate is not among the flags",
      ["sbatch -HZ --wrap true"] = "-Z is not among the flags",
      ["sbatch job.sh"] = "#SBATCH on line 3: --get-user-env is refused",
      ["sbatch --uid=0 --wrap true"] = "jobs run as you",
      ["sbatch -w ./nodes --wrap true"] = "--nodelist cannot name a file",
      ["sbatch --mail-user=a@example.org --wrap true"] = "--mail-user is refused",
      ["sbatch --time"] = "--time needs a value",
      ["echo true | sbatch"] = "must start with #!",
      ["yes '#!' | sbatch"] = "the script is over 1048576 bytes",
      ["squeue $(seq -f %0100g 11000)"] = "over 1048576 bytes together",
      ["cd /tmp; sbatch --wrap true"] = "the job would not find it",
      ["srun --task-pro=x true"] = "--task-prolog is refused",
      ["srun --pty sh"] = "no interactive jobs",
      ["srun true : true"] = "heterogeneous",
      ["salloc"] = "use sbatch, or srun",
      ["squeue -u daemon"] = "--user=daemon is refused",
      ["scancel 5+1"] = "Invalid job id 5+1",
      ["scancel"] = "No job identification provided",
      ["scontrol"] = "without a command is refused",
      ["scontrol shutdown"] = "scontrol shutdown is refused",
      ["scontrol show hostlist /etc/passwd"] = "not a file",
      ["sdiag -r"] = "--reset is refused",
      ["FLEMMA_SLURM_BROKER=0$FLEMMA_SLURM_BROKER sinfo"] = "serves another sandbox",
    }) do
      expect.contains(slurm.refusal(command), words)
    end
    assert.same({}, listed(scoped("user")))
  end)

  it("obeys policy.commands", function()
    local opts = { set = { ["policy.commands.extra"] = { "scontrol show config" } } }
    expect.contains(slurm.output("scontrol show node", opts), "NodeName=n1")
    local result = slurm.run("scontrol show config", opts)
    assert.same({ true, "" }, { result.code ~= 0, result.stdout })
  end)

  it("submits nothing while writes are staged", function()
    expect.contains(slurm.refusal("sbatch " .. HELD, { set = { ["policy.staged"] = true } }), "cannot be staged")
  end)

  it("uses no slurm.conf that a command could change", function()
    local env = { SLURM_CONF = fs.write(world.project .. "/etc/slurm.conf", fs.read(slurm.file("slurm.conf"))) }
    expect.contains(slurm.refusal("sinfo", { env = env }), "where a command could change it")
  end)

  it("is a loosening that frontmatter needs trust for", function()
    confined.setup({ profile = "workspace-write" })
    local settings = "flemma.opt.sandbox = { policy = { slurm = { enabled = true, scope = 'user' } } }"
    local bufnr = world.edit("a.chat", { "```lua", settings, "```" })
    local result = require("flemma.sandbox").run({ "true" }, { bufnr = bufnr }):wait()
    expect.contains(result.error, "slurm.enabled: false -> true", "slurm.scope")
  end)

  describe("keeps a log", function()
    local REQUESTS = "sinfo; sinfo --nonsense; salloc; sbatch --hold --wrap 'echo private words'"

    local function logged(level)
      fs.remove(world.state .. "/flemma-sandbox/log")
      slurm.output(REQUESTS, { set = { ["policy.slurm.log_level"] = level } })
      return vim.json.decode(process.program({ "log", "--slurm", "--json" }).stdout)
    end

    it("at four levels", function()
      local function summary(level)
        return vim.tbl_map(function(record)
          return record.level .. " " .. record.command:match("%S+")
        end, logged(level))
      end
      assert.same({ "error salloc" }, summary("error"))
      assert.same({ "warn sinfo", "error salloc" }, summary("warn"))
      assert.same({ "info sinfo", "warn sinfo", "error salloc", "info sbatch", "info (broker)" }, summary("info"))
      assert.is_nil(logged("info")[4].script)
      assert.equal("#!/bin/sh\necho private words\n", logged("debug")[4].script)
    end)

    it("under this machine's name, for seven days", function()
      local directory = world.state .. "/flemma-sandbox/log/slurm/"
      for name, days in pairs({ old = 8, recent = 6 }) do
        local time = os.time() - days * 86400
        vim.uv.fs_utime(fs.write(directory .. "2001-01-01." .. name .. ".0000.jsonl"), time, time)
      end
      slurm.output("true")
      local names = vim.fn.readdir(directory)
      assert.same({ 2, "2001-01-01.recent.0000.jsonl" }, { #names, names[1] })
      expect.contains(names[2], "." .. vim.uv.os_gethostname() .. ".")
    end)
  end)
end)
