--- Turns a request to run something into a job for the supervisor, and its outcome into a result.
local backends = require("flemma.sandbox.backends.registry")
local confine = require("flemma.sandbox.run.confine")
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")
local program = require("flemma.sandbox.core.program")
local refusals = require("flemma.sandbox.run.refusals")
local states = require("flemma.sandbox.settings.state")
local supervisor = require("flemma.sandbox.run.supervisor")
local trust = require("flemma.sandbox.settings.trust")

local M = {}

---@class flemma.sandbox.RunOptions
---@field bufnr integer?
---@field sandbox table|boolean|nil trusted settings, above frontmatter
---@field cwd string? the workspace by default
---@field env table<string, string|number>? added inside
---@field stdin string?
---@field timeout number? in seconds
---@field merge_stderr boolean?
---@field on_stdout fun(chunk: string)? called in a fast context; the result then holds none of this stream
---@field on_stderr fun(chunk: string)?
---@field require_confined boolean? fail rather than run unconfined, for whatever reason
---@field background boolean? start a job that stays; the result comes as soon as it has started
---@field read_only boolean? no write lasts and there is no network, whatever the policy grants
---@field audit flemma.sandbox.Audit?
---@field on_result fun(result: flemma.sandbox.Result)? sees the result before whoever waits for it

--- What the audit log and the history say of a call.
---@class flemma.sandbox.Audit
---@field tool string?
---@field id string?
---@field command string?
---@field approved_by string? with any but "user" or "file", a call that cannot be recorded is refused
---@field risk string?
---@field only_reads boolean? the command is the caller's own and changes nothing, so it needs no record

---@class flemma.sandbox.Refusal
---@field kind string
---@field target string
---@field rule string
---@field grantable boolean?

---@class flemma.sandbox.Result
---@field code integer 128+N for a signal
---@field signal integer?
---@field stdout string
---@field stderr string
---@field error string? why the command never started
---@field truncated boolean? a stream that was not taken by a callback passed 16 MB
---@field timed_out boolean
---@field cancelled boolean
---@field confined boolean
---@field backend string?
---@field job integer? the number of a job that stays
---@field output string? the file that takes its output
---@field changes string? a line on what it changed in the project
---@field entry string? the history's entry for that
---@field unrecorded boolean? it was refused because its changes could not have been undone
---@field notes string[]
---@field refusals flemma.sandbox.Refusal[]

--- A command, or one of enter's tasks with the check that has to pass first.
---@class flemma.sandbox.Work
---@field command string[]?
---@field task string[]?
---@field on_terminal boolean? the command goes into the supervisor's argv, not into the job
---@field check (fun(state: flemma.sandbox.State, confinement: flemma.sandbox.Confinement): string?)?
---@field fault string? what the caller found wrong with its own arguments
---@field shape (fun(result: flemma.sandbox.Result): table)? makes the result that the caller hands out

local CANNOT_START = 125

local OPTION_TYPES = {
  bufnr = "number",
  cwd = "string",
  env = "table",
  stdin = "string",
  timeout = "number",
  merge_stderr = "boolean",
  on_stdout = "function",
  on_stderr = "function",
  require_confined = "boolean",
  read_only = "boolean",
  background = "boolean",
  audit = "table",
  on_result = "function",
}

---@param opts any
---@return string?
local function fault_in_options(opts)
  if type(opts) ~= "table" then
    return "the options must be a table"
  end
  for name, value in pairs(opts) do
    if name ~= "sandbox" and type(value) ~= OPTION_TYPES[name] then
      return OPTION_TYPES[name] and ("%s must be a %s"):format(name, OPTION_TYPES[name])
        or "unknown option " .. tostring(name)
    end
  end
  if opts.timeout and not (opts.timeout > 0 and opts.timeout <= 1e9) then
    return "timeout must be a number of seconds above 0"
  end
  return opts.cwd and opts.cwd:find("\0", 1, true) and "cwd holds a NUL byte" or nil
end

---@param env table?
---@return string[]?
---@return string? problem
local function assignments(env)
  local list = {}
  for name, value in pairs(env or {}) do
    local text = (type(value) == "string" or type(value) == "number") and tostring(value)
    if type(name) ~= "string" or not name:find("^[^=%z]+$") or not text or text:find("\0", 1, true) then
      return nil, ("env.%s must have a variable's name, and a string with no NUL byte"):format(tostring(name))
    end
    list[#list + 1] = name .. "=" .. text
  end
  return list
end

---@param state flemma.sandbox.State
---@param work flemma.sandbox.Work
---@param opts flemma.sandbox.RunOptions
---@return { job: string, command: string[]?, confinement: flemma.sandbox.Confinement }?
---@return string? problem
local function prepare(state, work, opts)
  local fault = not work.task and program.fault_in_argv(work.command)
  local variables, problem = assignments(opts.env)
  local admitted, _, _, untrusted = state.request:trust()
  if fault or not variables or not admitted then
    return nil, fault and "bad command: " .. fault or problem or untrusted
  end
  if opts.read_only then
    state.request:forbid_writes()
  end
  local confinement, unavailable = confine.decide(state)
  if not confinement then
    return nil, unavailable
  elseif (opts.require_confined or opts.read_only) and not confinement.backend then
    return nil, "it may only run confined, and " .. (confinement.unconfined_because or "the sandbox is disabled")
  end
  local command = work.command
  problem = work.check and work.check(state, confinement)
  if command and confinement.backend and not confinement.builtin and not problem then
    command, problem = backends.wrap_with(state.request, confinement.backend, command)
  end
  if problem then
    return nil, problem
  end
  local job, err = state.request:job({
    command = not work.on_terminal and command or nil,
    task = work.task,
    variables = variables,
    directory = work.task and "/" or opts.cwd and host.absolute(opts.cwd) or host.workspace(),
    timeout = opts.timeout,
    audit = opts.audit,
    background = opts.background,
    -- Settings for one call must not reopen the chat's sandbox, and a backend from Lua does not wrap a task.
    shared = not (opts.sandbox ~= nil or opts.read_only)
      and not (work.task and confinement.backend and not confinement.builtin),
  })
  if job and work.on_terminal then
    local argv, why = state.request:job_argv(job)
    return argv and { job = job, command = vim.list_extend(argv, command or {}), confinement = confinement }, why
  end
  return job and { job = job, command = command, confinement = confinement }, err
end

---@param work flemma.sandbox.Work
---@param opts flemma.sandbox.RunOptions
---@return table? prepared
---@return string? problem
local function prepare_for(work, opts)
  local own = (opts.sandbox ~= nil or opts.read_only) and { sandbox = opts.sandbox } or nil
  return states.with(opts.bufnr, own, function(state)
    return prepare(state, work, opts)
  end)
end

---@class flemma.sandbox.Handle
---@field result table? a Result, or a file operation's FileResult, once it has ended
---@field pid integer? the supervisor's, once it has started
---@field package stop fun()?
---@field cancelled boolean? whether it has been told to stop
local Handle = {}
Handle.__index = Handle

--- TERM, and KILL two seconds later.
function Handle:cancel()
  self.cancelled = true
  if self.stop then
    self.stop()
  end
end

---@param timeout integer? in milliseconds
---@return table? result
function Handle:wait(timeout)
  vim.wait(timeout or 2 ^ 31 - 1, function()
    return self.result ~= nil
  end, 1)
  return self.result
end

---@param outcome table
---@param confinement flemma.sandbox.Confinement
---@param work flemma.sandbox.Work
---@return flemma.sandbox.Result
local function to_result(outcome, confinement, work)
  local defaults =
    { code = CANNOT_START, stdout = "", stderr = "", timed_out = false, cancelled = false, notes = {}, refusals = {} }
  local result = vim.tbl_extend("keep", outcome, defaults)
  result.backend, result.alarms = confinement.backend, nil
  result.confined = confinement.backend ~= nil and not result.error
  if confinement.unconfined_because and work.command and not result.error then
    table.insert(result.notes, "This command ran unconfined. " .. confinement.unconfined_because)
  end
  for _, alarm in ipairs(outcome.alarms or {}) do
    notify(alarm, vim.log.levels.WARN)
    table.insert(result.notes, alarm)
  end
  return result
end

--- Starts the supervisor, and passes its questions to the user for as long as it runs.
---@param job string
---@param work flemma.sandbox.Work
---@param opts flemma.sandbox.RunOptions
---@param handle flemma.sandbox.Handle
---@param on_end fun(outcome: table)
local function supervise(job, work, opts, handle, on_end)
  local withdrawals, send = {}, nil
  local on_message = vim.schedule_wrap(function(asked)
    if asked.waiting then
      return notify(asked.waiting, vim.startswith(asked.waiting, "warning:") and vim.log.levels.WARN or nil)
    elseif asked.withdrawn then
      return withdrawals[asked.withdrawn] and withdrawals[asked.withdrawn]()
    end
    local question = {
      target = asked.target,
      command = opts.audit and opts.audit.command or table.concat(work.command or {}, " "),
      buffer = opts.bufnr ~= nil,
      reply = function(answer)
        assert(send)(("%d %s"):format(asked.ask, answer))
      end,
    }
    withdrawals[asked.ask] = require("flemma.sandbox.ui.ask").put(question, asked.milliseconds)
  end)
  handle.stop, send, handle.pid = supervisor.start(
    job,
    vim.tbl_extend("error", opts, { on_message = on_message }),
    function(outcome)
      vim.schedule(function()
        for _, withdraw in pairs(withdrawals) do
          withdraw()
        end
      end)
      on_end(outcome)
    end
  )
end

---@param work flemma.sandbox.Work
---@param options flemma.sandbox.RunOptions?
---@param on_exit fun(result: any)?
---@return flemma.sandbox.Handle
function M.start(work, options, on_exit)
  local handle, opts = setmetatable({}, Handle), options or {}
  local problem, bufnr = work.fault or fault_in_options(opts), nil
  if not problem then
    bufnr, problem = states.buffer(opts.bufnr)
  end
  opts = problem and {} or vim.tbl_extend("force", opts, { bufnr = bufnr })
  local finish = vim.schedule_wrap(function(outcome, confinement)
    local result = to_result(outcome, confinement or {}, work)
    refusals.record(bufnr, opts.audit and opts.audit.id, result.refusals)
    if opts.on_result then
      opts.on_result(result)
    end
    handle.result = work.shape and work.shape(result) or result
    if on_exit then
      on_exit(handle.result)
    end
  end)
  local function begin(refusal)
    if refusal or handle.cancelled then
      return finish({ error = refusal, cancelled = handle.cancelled })
    end
    local prepared, err = prepare_for(work, opts)
    if not prepared then
      return finish({ error = err })
    end
    if opts.background then
      require("flemma.sandbox.run.watch").start()
    end
    supervise(prepared.job, work, opts, handle, function(outcome)
      finish(outcome, prepared.confinement)
    end)
  end
  if problem then
    begin(problem)
  else
    trust.admit(bufnr, begin)
  end
  return handle
end

--- An argv that starts the supervisor for a command on a terminal.
---@param argv string[]
---@param bufnr integer?
---@return string[]?
---@return string? problem
function M.terminal_argv(argv, bufnr)
  local audit = { approved_by = "user", command = table.concat(argv, " ") }
  local prepared, problem = prepare_for({ command = argv, on_terminal = true }, { bufnr = bufnr, audit = audit })
  if not prepared then
    return nil, problem
  elseif not prepared.confinement.backend then
    return nil,
      prepared.confinement.unconfined_because or "the sandbox is disabled; :Flemma sandbox:enable switches it on"
  end
  return prepared.command
end

return M
