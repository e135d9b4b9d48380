--- Reading, writing and listing. The Plan is asked first, for a good message; the work is then done from
--- inside the sandbox, so that it meets exactly what the shell would.
local backends = require("flemma.sandbox.backends.registry")
local host = require("flemma.sandbox.core.host")
local launch = require("flemma.sandbox.run.launch")
local refusals = require("flemma.sandbox.run.refusals")
local states = require("flemma.sandbox.settings.state")

local M = {}

local MOST_NAMES_TRIED = 100
--- No path that the kernel takes has more parts.
local DEEPEST = 2048
local TYPES = { d = "directory", f = "file", l = "link", o = "other" }

---@class flemma.sandbox.FileOptions: flemma.sandbox.RunOptions
---@field depth number? how many levels `list` goes down

---@class flemma.sandbox.Entry
---@field name string relative to the directory that was listed
---@field type "file"|"directory"|"link"|"other"
---@field size integer
---@field mtime integer

---@class flemma.sandbox.FileResult
---@field content string?
---@field entries flemma.sandbox.Entry[]?
---@field confined boolean
---@field notes string[]
---@field error string?
---@field errno string?
---@field changes string?
---@field entry string?
---@field unrecorded boolean?
---@field refusal flemma.sandbox.Refusal?

---@param kind "read"|"write"
---@param answer flemma.sandbox.Explanation
---@param inside boolean whether the work will be done inside the sandbox
---@return boolean
local function permits(kind, answer, inside)
  if answer.access == "private" or answer.access == "staged" or answer.access == "unreachable" then
    return inside or (kind == "read" and answer.access == "unreachable")
  end
  if not inside and not answer.writable and answer.path:find("^/proc/%d") then
    return false -- the editor is among these processes, with every secret in its environment
  end
  if answer.access == "overlaid" then
    return inside or kind == "read"
  end
  return answer.writable or (kind == "read" and answer.access == "read-only")
end

---@param result flemma.sandbox.Result
---@return flemma.sandbox.FileResult
local function from_result(result)
  local outcome = { notes = result.notes, error = result.error, confined = result.confined }
  outcome.changes, outcome.entry, outcome.unrecorded = result.changes, result.entry, result.unrecorded
  if not result.error and result.code ~= 0 then
    local number, text = result.stderr:match("^(%d+) ([^\n]*)")
    outcome.errno = number and select(3, pcall(vim.uv.translate_sys_error, tonumber(number)))
    outcome.error = text or (result.timed_out and "it timed out" or "it was stopped")
  elseif result.truncated then
    outcome.error = "it is larger than 16 MB, which is too large to hold in memory"
  end
  return outcome
end

---@class flemma.sandbox.FileWork
---@field kind "read"|"write"
---@field task string[] enter's option, and the arguments that follow the path
---@field fault string?
---@field descends boolean? it goes on to paths that the Plan was not asked about
---@field finish fun(outcome: flemma.sandbox.FileResult, output: string)?

--- Names a write by its file. The history puts the tool, if there is one, before that.
---@param audit flemma.sandbox.Audit
---@param path string absolute
---@return flemma.sandbox.Audit
local function labelled(audit, path)
  local workspace = host.workspace() .. "/"
  local name = vim.startswith(path, workspace) and path:sub(#workspace + 1) or path
  return vim.tbl_extend("keep", audit, { command = audit.tool and name or "write " .. name })
end

---@param work flemma.sandbox.FileWork
---@param given string
---@param opts flemma.sandbox.FileOptions
---@param on_done fun(result: flemma.sandbox.FileResult)?
---@return flemma.sandbox.Handle
local function perform(work, given, opts, on_done)
  local fault, cwd = host.fault_in_path(given), type(opts) == "table" and type(opts.cwd) == "string" and opts.cwd
  local path = not fault and host.absolute(given, cwd and host.absolute(cwd) or host.workspace()) or ""
  if work.kind == "write" and type(opts) == "table" and type(opts.audit or {}) == "table" then
    opts.audit = labelled(opts.audit or {}, path)
  end
  local refusal
  local function check(state, confinement)
    if work.descends and confinement.backend and not confinement.builtin then
      return ("the backend %s wraps commands only, so depth must be 1"):format(confinement.backend)
    elseif work.descends and confinement.unconfined_because then
      return "no backend works, so depth must be 1"
    end
    local answer, problem = state.request:explain(path)
    if answer and not permits(work.kind, answer, confinement.builtin == true) then
      refusal = { kind = work.kind, target = answer.path, rule = answer.rule, grantable = answer.grantable }
      refusals.record(state.bufnr, opts.audit and opts.audit.id, { refusal })
      state.request:log_refusal(opts.audit or {}, refusal)
      return answer.text
    end
    return problem
  end
  local function shape(result)
    local outcome = from_result(result)
    outcome.refusal = refusal
    if refusal and refusal.grantable then
      table.insert(
        outcome.notes,
        ("If this is needed, the user can grant the path with %s."):format(host.command("allow"))
      )
    end
    if work.finish and not outcome.error then
      work.finish(outcome, result.stdout)
    end
    return outcome
  end
  local task = { work.task[1], path, unpack(work.task, 2) }
  return launch.start({ task = task, check = check, shape = shape, fault = fault or work.fault }, opts, on_done)
end

--- Options that are no table are passed on as they are, to be refused.
---@param opts any
---@param changes table<string, any> false takes an option out
---@return any
local function changed(opts, changes)
  if opts ~= nil and type(opts) ~= "table" then
    return opts
  end
  local copy = vim.tbl_extend("force", opts or {}, {})
  for name, value in pairs(changes) do
    copy[name] = value or nil
  end
  return copy
end

---@param path string
---@param opts flemma.sandbox.FileOptions? with `on_stdout` to stream the content
---@param on_done fun(result: flemma.sandbox.FileResult)?
---@return flemma.sandbox.Handle
function M.read(path, opts, on_done)
  local function finish(outcome, output)
    outcome.content = output
  end
  local work = { kind = "read", task = { "--read" }, finish = finish }
  return perform(work, path, changed(opts, { merge_stderr = false, on_stderr = false }), on_done)
end

--- Creates the parents, and rewrites an existing file in place.
---@param path string
---@param content string
---@param opts flemma.sandbox.FileOptions?
---@param on_done fun(result: flemma.sandbox.FileResult)?
---@return flemma.sandbox.Handle
function M.write(path, content, opts, on_done)
  local fault = type(content) ~= "string" and "the content must be a string" or nil
  local work = { kind = "write", task = { "--write", tostring(fault and 0 or #content) }, fault = fault }
  return perform(work, path, changed(opts, { stdin = content, merge_stderr = false, on_stderr = false }), on_done)
end

---@param outcome flemma.sandbox.FileResult
---@param output string
local function take_entries(outcome, output)
  outcome.entries = {}
  for letter, size, mtime, name in output:gmatch("(%a) (%d+) (%-?%d+) (%Z+)%z") do
    table.insert(outcome.entries, { name = name, type = TYPES[letter], size = tonumber(size), mtime = tonumber(mtime) })
  end
end

---@param path string
---@param opts flemma.sandbox.FileOptions?
---@param on_done fun(result: flemma.sandbox.FileResult)?
---@return flemma.sandbox.Handle
function M.list(path, opts, on_done)
  local depth = type(opts) == "table" and opts.depth or 1
  local valid = type(depth) == "number" and depth >= 1 and depth == math.floor(depth)
  local work = {
    kind = "read",
    task = { "--list", tostring(valid and math.min(depth, DEEPEST) or 1) },
    fault = not valid and "depth must be a whole number above 0" or nil,
    descends = depth ~= 1,
    finish = take_entries,
  }
  local options = changed(opts, { depth = false, merge_stderr = false, on_stdout = false, on_stderr = false })
  return perform(work, path, options, on_done)
end

--- Creates a new private file that the sandbox can read, under `path` or a free name like it.
---@param path string absolute
---@param bufnr integer?
---@return integer? fd
---@return string name as the sandbox sees it; or the problem
function M.create_readable(path, bufnr)
  local real, seen = states.with(bufnr, nil, function(state)
    if state:enabled() then
      backends.select(state.request) -- where a private /tmp is seen depends on the backend
    end
    return state.request:place_for_output(path)
  end)
  if not real then
    return nil, tostring(seen)
  end
  local stem, extension = vim.fs.basename(real):match("^(.-)(%.?[^.]*)$")
  for attempt = 1, MOST_NAMES_TRIED do
    local name = attempt == 1 and stem .. extension or ("%s-%x%s"):format(stem, vim.uv.hrtime() % 0x1000000, extension)
    local fd, err, code = vim.uv.fs_open(vim.fs.dirname(real) .. "/" .. name, "wx", tonumber("600", 8))
    if code ~= "EEXIST" then
      return fd, fd and vim.fs.dirname(seen) .. "/" .. name or tostring(err)
    end
  end
  return nil, "every name like " .. path .. " is taken"
end

return M
