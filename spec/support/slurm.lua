-- A one-node Slurm cluster for a whole spec file. Its daemons have their own munge key and sockets, run in user,
-- network and process namespaces of their own, and end with this Neovim.

local assert = require("luassert")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

local USER = vim.uv.os_get_passwd().username

local CONFIG = [[
ClusterName=spec
SlurmctldHost=localhost
SlurmUser=@USER@
SlurmdUser=@USER@
AuthInfo=socket=@HERE@/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=@HERE@/state
SlurmdSpoolDir=@HERE@/spool
SlurmctldPidFile=@HERE@/controller.pid
SlurmdPidFile=@HERE@/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
JobAcctGatherType=jobacct_gather/linux
MailProg=/bin/true
TaskProlog=@HERE@/prolog
NodeName=n1 NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=16
PartitionName=main Nodes=n1 Default=YES
]]

local ACCOUNTING = [[
AccountingStorageType=accounting_storage/slurmdbd
AccountingStoragePass=@HERE@/munge.sock
AccountingStoreFlags=job_comment
PriorityType=priority/multifactor
]]

local DATABASE_CONFIG = [[
DbdHost=localhost
SlurmUser=@USER@
AuthInfo=socket=@HERE@/munge.sock
PidFile=@HERE@/accounting.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
]]

-- Slurm cannot resolve localhost with only 127.0.0.1. In a user namespace root's directories seem to be nobody's, which
-- munged minds unless forced.
local NETWORK = [[
ip link set lo up && ip addr add 127.0.0.2/8 dev lo &&
exec setpriv --inh-caps=-all --ambient-caps=-all bash -c "$1"]]
local DAEMONS = [[
exec >>log 2>&1
await() { until "$@"; do sleep 0.05; done; }
listens() { : <>"/dev/tcp/127.0.0.1/$1"; } 2>/dev/null
{
  mungekey --create --keyfile=key
  munged --foreground --force --socket="$PWD/munge.sock" --key-file=key --pid-file="$PWD/munge.pid" --seed-file=seed &
  await test -S munge.sock
  if [ -f slurmdbd.conf ]; then
    mkdir -p data/mysql
    database=(mariadbd --no-defaults --datadir="$PWD/data" --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0)
    # Without the table of stored procedures, no user can be given an account.
    { echo 'use mysql;' && cat /usr/share/{mysql,mariadb}/*_system_tables.sql; } | "${database[@]}" --bootstrap
    "${database[@]}" --socket="$PWD/data.sock" --bind-address=127.0.0.1 --skip-grant-tables &
    await listens 3306
    slurmdbd -D &
    await listens 6819
    # Now, since slurmctld 22.05 sometimes dies on hearing of a new account.
    sacctmgr -i add cluster spec && sacctmgr -i add account lab && sacctmgr -i add user daemon account=lab
  fi
  slurmctld -D &
  await listens 6817
  slurmd -D -N n1 &
  touch started
} &
read -r _]]

local here, holder, lifeline

local function require_programs(accounting)
  local programs = { "sbatch", "munged", "slurmctld", "slurmd", "ip", "nsenter" }
  for _, name in ipairs(vim.list_extend(programs, accounting and { "slurmdbd", "mariadbd" } or {})) do
    if vim.fn.executable(name) == 0 and vim.fn.executable("/usr/sbin/" .. name) == 0 then
      world.skip(name .. " is not installed")
    end
  end
end

local function write_config(name, text)
  fs.write(here .. "/" .. name, (text:gsub("@(%u+)@", { USER = USER, HERE = here })), "600")
end

local function start(accounting)
  here = fs.mkdir(vim.fs.dirname(world.root) .. "/cluster")
  fs.mkdir(here .. "/spool")
  write_config("slurm.conf", CONFIG .. (accounting and ACCOUNTING or ""))
  -- A job's launcher gets few of our variables, and a sanitized one needs these.
  local exports = vim.tbl_map(function(name)
    return vim.env[name] and "echo " .. vim.fn.shellescape("export " .. name .. "=" .. vim.env[name]) or ":"
  end, { "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS" })
  fs.script(here .. "/prolog", table.concat(exports, "\n"))
  if accounting then
    write_config("slurmdbd.conf", DATABASE_CONFIG)
  end
  lifeline = vim.uv.new_pipe()
  local args = { "--map-current-user", "--keep-caps", "--net", "--pid", "--mount-proc", "--kill-child" }
  holder = select(
    2,
    assert(vim.uv.spawn("unshare", {
      args = vim.list_extend(args, process.sh(NETWORK, DAEMONS)),
      cwd = here,
      env = { "PATH=/usr/sbin:/sbin:/usr/bin:/bin", "SLURM_CONF=" .. here .. "/slurm.conf", "TMPDIR=" .. here },
      stdio = { lifeline },
    }))
  )
  local idle = pcall(world.eventually, function()
    return fs.exists(here .. "/started") and M.real({ "sinfo", "--noheader", "--format=%t" }).stdout == "idle\n"
  end, 60)
  assert(idle, "the cluster did not start:\n" .. (fs.read(here .. "/log") or ""))
end

--- Call inside a describe block. With `accounting`, there is a database too, which knows the user "daemon".
function M.use(accounting)
  local busted = require("busted")
  busted.before_each(function()
    require_programs(accounting)
    vim.env.SLURM_CONF = vim.fs.dirname(world.root) .. "/cluster/slurm.conf"
    if not holder then
      start(accounting)
    end
    world.defer(function()
      M.real({ "scancel", "--me", "--full", "--signal=KILL" })
      M.real({ "scancel", "--me" })
    end)
  end)
  busted.teardown(function()
    if lifeline then
      lifeline:close()
      world.eventually(function()
        return not fs.exists("/proc/" .. holder)
      end)
    end
    holder, lifeline = nil, nil
  end)
end

--- A file of the cluster's: "munge.sock", "data.sock" or "slurm.conf".
function M.file(name)
  return here .. "/" .. name
end

--- `argv`, as started on the cluster's login node.
function M.on_login_node(argv)
  return vim.list_extend({ "nsenter", "--target", tostring(holder), "--user", "--net", "--preserve-credentials" }, argv)
end

--- Runs a program there, unconfined.
function M.real(argv, opts)
  return process.run(M.on_login_node(argv), opts)
end

--- The argv that runs a shell script in the sandbox. opts.profile is workspace-write, and opts.set adds settings to
--- policy.slurm.enabled = true.
function M.argv(script, opts)
  opts = opts or {}
  local argv = { process.PROGRAM, "run", "--profile", opts.profile or "workspace-write" }
  for key, value in pairs(vim.tbl_extend("keep", opts.set or {}, { ["policy.slurm.enabled"] = true })) do
    vim.list_extend(argv, { "--set", key .. "=" .. vim.json.encode(value) })
  end
  return M.on_login_node(vim.list_extend(argv, process.sh(script, world.outside)))
end

--- Runs such a script, in which $1 is world.outside. The options of process.run count too.
function M.run(script, opts)
  return process.run(M.argv(script, opts), opts)
end

--- The trimmed output of such a script, which must succeed.
function M.output(script, opts)
  return process.output(M.argv(script, opts), opts)
end

--- The complaint of such a script, which must fail with status 1.
function M.refusal(script, opts)
  local result = M.run(script, opts)
  assert.equal(1, result.code, script .. "\n" .. result.stdout .. result.stderr)
  return result.stderr
end

--- The flags that start the lines of a program's --help, as in "-A, --account=name" and "-h or --help:".
local function documented_flags(program)
  local help, flags = M.real({ program, "--help" }), {}
  for line in vim.gsplit(help.stdout .. help.stderr, "\n") do
    local rest = line:match("^ ? ? ? ? ? ? ? ?(%-.*)") or line:match("^\t(%-.*)") or ""
    local letter, after = rest:match("^(%-%a)%f[%W][, ]*(.*)")
    flags[#flags + 1] = letter
    flags[#flags + 1] = (after or rest):gsub("^or ", ""):match("^%-%-%a[%w-]*")
  end
  assert(#flags > 5, help.stderr)
  return flags
end

--- The broker's answers to those that it neither allows nor refuses with a reason. It stops at the first flag that it
--- refuses, so nothing here reaches Slurm.
function M.unconsidered_flags(program)
  local flags = documented_flags(program)
  local script = 'for flag in %s; do %s "$flag" --unheard-of --unheard-of 2>&1; done; true'
  local answers = vim.split(M.output(script:format(table.concat(flags, " "), program)), "\n")
  assert.equal(#flags, #answers)
  return vim.tbl_filter(function(answer)
    return not (answer:find("--unheard-of is not among", 1, true) or answer:find("is refused in the sandbox: "))
  end, answers)
end

--- What the real squeue says of a job, in a format such as "%T".
function M.ask(id, format)
  return vim.trim(M.real({ "squeue", "--noheader", "--states=all", "--jobs=" .. id, "--format=" .. format }).stdout)
end

--- Waits until a job, or every task of an array, has ended. Returns the state.
function M.wait(id)
  return world.eventually(function()
    local state = M.ask(id, "%T")
    return not (state:find("PENDING") or state:find("RUNNING") or state:find("COMPLETING")) and state
  end, 60)
end

--- Submits from the sandbox with these arguments, which must succeed. Returns the job's id.
function M.submit(arguments, opts)
  return M.output("sbatch --parsable " .. arguments, opts)
end

--- What Slurm and the launcher have said of a job.
function M.messages(id)
  return fs.read(vim.fn.glob(world.state .. "/flemma-sandbox/slurm/messages/*/" .. id .. ".txt")) or ""
end

--- Submits a job that must complete. Returns its output, and its id.
function M.complete(arguments, opts)
  local id = M.submit(arguments, opts)
  local state, output = M.wait(id), fs.read(world.project .. "/slurm-" .. id .. ".out")
  assert.equal("COMPLETED", state, M.messages(id) .. (output or ""))
  return output, id
end

return M
