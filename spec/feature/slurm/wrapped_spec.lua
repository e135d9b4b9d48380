-- What needs no cluster: an sbatch of the spec's own keeps the wrapped job, which is then run as a node would run it.

local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

describe("a wrapped Slurm job", function()
  local kept

  before_each(function()
    kept = world.outside .. "/wrapped"
    fs.script(world.root .. "/bin/sbatch", "cat >" .. kept)
    world.put_on_path(world.root .. "/bin")
  end)

  local function submission(options, script)
    local run = vim.list_extend({ "run", "--set", "policy.slurm.enabled=true" }, options)
    return vim.list_extend(run, { "--", "sbatch", "-o", "out", "--wrap", script })
  end

  local function run_on_node()
    return process.run({ "sh", kept }, { cwd = "/" })
  end

  local function outcome(options, script)
    local submitted = process.program(submission(options, script))
    assert.equal(0, submitted.code, submitted.stderr)
    local result = run_on_node()
    return fs.read(world.project .. "/out") or error(result.stderr)
  end

  it("keeps what was granted to its sandbox, which no node could look up", function()
    local data = fs.mkdir(world.outside .. "/data")
    world.defer(function()
      process.program({ "stop", "box" })
    end)
    local script = ("touch %s/file && echo written"):format(data)
    assert.not_matches("written", outcome({ "--name", "box" }, script))
    process.output({ process.PROGRAM, "allow", data })
    process.program(submission({ "--name", "box" }, script))
    process.output({ process.PROGRAM, "stop", "box" })
    run_on_node()
    assert.equal("written\n", fs.read(world.project .. "/out"))
  end)

  it("holds no credential, and has the host's proxy in place of its sandbox's, but no password", function()
    fs.script(world.root .. "/bin/sbatch", ("export -p >%s.env; cat >%s"):format(kept, kept))
    vim.env.HTTPS_PROXY, vim.env.NO_PROXY = "http://proxy.test:3128", "intranet.test"
    vim.env.http_proxy = "http://staff:R3alPassword@proxy.test:3128"
    local options = { "--set", 'policy.credentials.KEY={"hosts":"api.test"}', "--set" }
    table.insert(options, 'policy.env.set={"KEY":"R3alKey0123","OTHER":"other"}')
    process.program(submission(options, 'echo "$HTTPS_PROXY $NO_PROXY $OTHER [$http_proxy$SSL_CERT_FILE]"'))
    assert.not_matches("R3al", fs.read(kept) .. fs.read(kept .. ".env"))
    process.run({ "env", "-i", "sh", "-c", '. "$0.env"; exec sh "$0"', kept }, { cwd = "/" })
    assert.equal("http://proxy.test:3128 intranet.test other []\n", fs.read(world.project .. "/out"))
  end)

  it("is refused when it has another format", function()
    process.program(submission({}, "touch ran"))
    fs.write(kept, (fs.read(kept):gsub('"format":1', '"format":2')))
    local result = run_on_node()
    assert.equal(125, result.code)
    expect.contains(result.stderr, "another version", "submit it again")
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("runs, confined, when an earlier release queued it in format 1", function()
    local job = [[{"format":1,"version":"0.0.1","script":"#!/bin/sh\necho $1 $KEPT; cat secret; touch ../escaped\n",
      "command":["job.sh","first"],"variables":["KEPT=kept"],"directory":"@","submitted_in":"@",
      "session":"0123456789abcdef","appends":false,"output":"out","error":"out",
      "host":{"workspace":"@","guarded":[],"servers":[],"variables":{}},
      "layers":[{"name":"command line","frontmatter":false,"edits":[{"sandbox.policy.rw_paths":["urn:flemma:cwd"]},
        {"sandbox.policy.slurm.enabled":true},{"sandbox.policy.hidden_paths":["secret"]}]}],
      "untrusted":false,"read_only":false,"backend":"bwrap","net_mode":0,"builtin":true,"reduced":false}]]
    fs.write(world.project .. "/secret", "hidden words")
    fs.write(kept, "#!/bin/sh\n#" .. job:gsub("\n", ""):gsub("@", world.project) .. "\n")
    local result = process.program({ "slurm-job", kept }, { cwd = "/" })
    local output = fs.read(world.project .. "/out") or error(result.stderr)
    expect.contains(output, "first kept\n", "Permission denied", "Read-only file system")
  end)

  it("has a temporary directory of its own, unless it names one that lasts", function()
    policy.needs_socket_rules()
    local options = { "--profile", "workspace-write", "--backend", "landlock" }
    expect.contains(outcome(options, "mktemp >/dev/null && echo made"), "made\n")
    vim.list_extend(options, { "--set", "policy.env.set=" .. vim.json.encode({ TMPDIR = world.project }) })
    expect.contains(outcome(options, "mktemp"), world.project .. "/tmp.")
  end)

  it("is refused under a backend that would leave the program that starts it writable", function()
    policy.needs_socket_rules()
    local program = fs.mkdir(world.project .. "/bin") .. "/flemma-sandbox"
    for _, suffix in ipairs({ "", "-enter" }) do
      assert(vim.uv.fs_copyfile(process.PROGRAM .. suffix, program .. suffix))
    end
    local function run(enabled)
      local setting = "policy.slurm.enabled=" .. tostring(enabled)
      return process.run({ program, "run", "--backend", "landlock", "--set", setting, "--", "true" })
    end
    assert.equal(0, run(false).code) -- the editor guard protects the program too, but may be lost
    local result = run(true)
    assert.equal(125, result.code, result.stderr)
    expect.contains(result.stderr, "cannot enforce policy.slurm.enabled", program)
  end)

  describe("on a node where bwrap fails", function()
    local function run_there(strict)
      policy.needs_socket_rules()
      local bwrap = fs.script(world.root .. "/bwrap", 'exec bwrap "$@"')
      local backends = { bwrap = { path = bwrap }, firejail = { path = world.root .. "/none" } }
      local options = { "--set", "backends=" .. vim.json.encode(backends), "--set", "strict=" .. tostring(strict) }
      local submitted = process.program(submission(options, "touch inside " .. world.outside .. "/escaped; true"))
      assert.equal(0, submitted.code, submitted.stderr)
      fs.script(bwrap, "exit 1")
      return run_on_node()
    end

    it("is confined by the next backend, and says what that loses", function()
      expect.contains(run_there(false).stderr, "backend landlock cannot keep exactly to")
      assert.same({ true, false }, { fs.exists("inside"), fs.exists(world.outside .. "/escaped") })
    end)

    it("fails instead under strict", function()
      local result = run_there(true)
      assert.same({ 125, false }, { result.code, fs.exists("inside") })
      expect.contains(result.stderr, "sandbox.strict is set")
    end)
  end)

  it("keeps the guards of the agent that submitted it", function()
    local settings = fs.write(world.project .. "/.claude/settings.json", "{}")
    local script = "echo changed >.claude/settings.json"
    expect.contains(outcome({ "--agent", "claude", "--profile", "workspace-write" }, script), "Read-only file system")
    assert.equal("{}", fs.read(settings))
    outcome({ "--set", "policy.guards.editor=false" }, script)
    assert.equal("changed\n", fs.read(settings))
  end)

  it("is cut off from munge under firejail, and has a broker there", function()
    requires("firejail")
    local socket = policy.listen(world.outside .. "/munge.sock")
    vim.env.SLURM_CONF = fs.write(world.outside .. "/slurm.conf", "Include more.conf\n")
    fs.write(world.outside .. "/more.conf", "authinfo=ttl=9,socket=" .. socket .. "\n")
    local options = { "--backend", "firejail", "--set", "policy.sockets=true" }
    process.output(
      vim.iter({ process.PROGRAM, "run", options, "--", process.sh(policy.connect(socket)) }):flatten():totable()
    )
    expect.contains(outcome(options, policy.connect(socket) .. " || echo refused"), "refused\n")
  end)

  it("is cut off from a socket that is named many includes down, in a loop of them", function()
    local script = policy.connect(policy.listen(world.outside .. "/munge.sock"))
    for depth = 1, 8 do
      fs.write(("%s/%d.conf"):format(world.outside, depth), ("Include %d.conf\n"):format(depth + 1))
    end
    fs.write(world.outside .. "/9.conf", ("Include ./1.conf\nAuthInfo=socket=%s/munge.sock\n"):format(world.outside))
    vim.env.SLURM_CONF = world.outside .. "/1.conf"
    policy.stops({ policy = { sockets = true, slurm = { direct = false } } }, script, { policy = { sockets = true } })
  end)

  it("goes without Slurm's token, which would reach past the broker", function()
    vim.env.SLURM_JWT = "token"
    policy.stops(
      { policy = { slurm = { enabled = true } } },
      "printenv SLURM_JWT",
      { policy = { guards = { secrets = false } } }
    )
    assert.equal("none\n", outcome({}, "echo ${SLURM_JWT-none}"))
  end)

  it("brings the admin floor to a node that has none #root", function()
    local secret = fs.write(world.project .. "/secret", "hidden words")
    floor.set({ policy = { hidden_paths = { secret } } })
    local submitted = floor.program(submission({}, "cat secret"))
    assert.equal(0, submitted.code, submitted.stderr)
    fs.remove(world.root .. "/etc/flemma-sandbox")
    floor.run({ "sh", kept })
    expect.contains(fs.read(world.project .. "/out"), "Permission denied")
  end)
end)
