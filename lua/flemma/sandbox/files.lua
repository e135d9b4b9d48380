--- The file tools' reads and writes. The Plan is asked first, for a good message; the work is then done from
--- inside the sandbox, so that it meets exactly what the shell would.
local backends = require("flemma.sandbox.backends.registry")
local launch = require("flemma.sandbox.launch")
local refusals = require("flemma.sandbox.refusals")
local states = require("flemma.sandbox.state")

local M = {}

local MOST_NAMES_TRIED = 100

---@class flemma.sandbox.FileResult
---@field content string?
---@field notes string[]
---@field error string?
---@field errno string?
---@field refusal flemma.sandbox.Refusal?

---@param kind "read"|"write"
---@param answer flemma.sandbox.Explanation
---@param inside boolean whether the work will be done inside the sandbox
---@return boolean
local function permits(kind, answer, inside)
  if answer.access == "private" or answer.access == "staged" or answer.access == "unreachable" then
    return inside or (kind == "read" and answer.access == "unreachable")
  end
  if answer.access == "overlaid" then
    return inside or kind == "read"
  end
  return answer.writable or (kind == "read" and answer.access == "read-only")
end

---@param result flemma.sandbox.Result
---@return flemma.sandbox.FileResult
local function from_result(result)
  local outcome = { notes = result.notes, error = result.error }
  if not result.error and result.code ~= 0 then
    local number, text = result.stderr:match("^(%d+) ([^\n]*)")
    outcome.errno = number and select(3, pcall(vim.uv.translate_sys_error, tonumber(number)))
    outcome.error = text or (result.timed_out and "it timed out" or "it was stopped")
  elseif result.truncated then
    outcome.error = "the file is too large to hold in memory"
  end
  outcome.content = not outcome.error and result.stdout or nil
  return outcome
end

---@param kind "read"|"write"
---@param task string[]
---@param opts table
---@param on_done fun(result: flemma.sandbox.FileResult)
---@return flemma.sandbox.Handle
local function perform(kind, task, opts, on_done)
  local refusal
  local function check(state, confinement)
    if task[2]:find("\0", 1, true) then
      return "the path holds a NUL byte"
    end
    local answer, problem = state.request:explain(task[2])
    if answer and not permits(kind, answer, confinement.builtin == true) then
      refusal = { kind = kind, target = answer.path, rule = answer.rule, grantable = answer.grantable }
      refusals.record(state.bufnr, opts.audit and opts.audit.id, { refusal })
      state.request:log_refusal(opts.audit or {}, refusal)
      return answer.text
    end
    return problem
  end
  return launch.start({ task = task, check = check }, opts, function(result)
    local outcome = from_result(result)
    outcome.refusal = refusal
    if refusal and refusal.grantable then
      table.insert(outcome.notes, "If this is needed, the user can grant the path with :Flemma sandbox:allow.")
    end
    on_done(outcome)
  end)
end

---@param path string absolute
---@param opts table as for `run`, and `on_chunk` to stream the content
---@param on_done fun(result: flemma.sandbox.FileResult)
---@return flemma.sandbox.Handle
function M.read(path, opts, on_done)
  local options = vim.tbl_extend("force", opts, { on_stdout = opts.on_chunk })
  options.on_chunk = nil
  return perform("read", { "--read", path }, options, on_done)
end

--- Creates the parents, and rewrites an existing file in place.
---@param path string absolute
---@param content string
---@param opts table as for `run`
---@param on_done fun(result: flemma.sandbox.FileResult)
---@return flemma.sandbox.Handle
function M.write(path, content, opts, on_done)
  return perform(
    "write",
    { "--write", path, tostring(#content) },
    vim.tbl_extend("force", opts, { stdin = content }),
    on_done
  )
end

--- Creates a new private file that the sandbox can read, under `path` or a free name like it.
---@param path string absolute
---@param bufnr integer?
---@return integer? fd
---@return string name as the sandbox sees it; or the problem
function M.create_readable(path, bufnr)
  local state, problem = states.get(bufnr)
  if not state then
    return nil, tostring(problem)
  end
  if state:enabled() then
    backends.select(state.request) -- where a private /tmp is seen depends on the backend
  end
  local real, seen = state.request:place_for_output(path)
  state:release()
  if not real then
    return nil, seen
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
