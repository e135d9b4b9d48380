--- The public interface, `require("flemma.sandbox")`. Under this name it stays ours beside flemma.nvim.
local backends = require("flemma.sandbox.backends.registry")
local config = require("flemma.sandbox.settings.config")
local host = require("flemma.sandbox.core.host")
local query = require("flemma.sandbox.run.query")

local M = {}

---@generic T
---@param result T?
---@param problem string?
---@return T
local function or_raise(result, problem)
  return result or error("flemma: " .. tostring(problem), 0)
end

--- The effective `sandbox` settings, with rw_paths unexpanded. Raises if they are broken.
---@param opts flemma.sandbox.Scope
---@return table
function M.resolve_config(opts)
  return or_raise(query.ask(opts, nil, function(state)
    return state.request:settings("sandbox")
  end))
end

M.is_enabled = query.is_enabled
M.wrap_command = query.wrap_command
M.is_path_writable = query.is_path_writable

--- The effective policy, with rw_paths expanded. Raises if the settings are broken.
---@param bufnr flemma.sandbox.Scope
---@param opts flemma.sandbox.Scope
---@return table
function M.get_policy(bufnr, opts)
  return or_raise(query.ask(bufnr, opts, function(state)
    local paths, problem = state.request:writable_paths()
    return paths and vim.tbl_extend("force", state.request:settings("sandbox.policy"), { rw_paths = paths }), problem
  end))
end

--- What the sandbox does with a path, by which rule, and from which layer.
---@param path string
---@param bufnr flemma.sandbox.Scope
---@param opts flemma.sandbox.Scope
---@return flemma.sandbox.Explanation?
---@return string? problem
function M.explain(path, bufnr, opts)
  local fault = host.fault_in_path(path)
  if fault then
    return nil, fault
  end
  return query.ask(bufnr, opts, function(state)
    return state.request:explain(host.absolute(path))
  end)
end

--- Whether a command could connect to HOST:PORT, an address or a URL, and by which rule. No name is looked up.
---@param target string
---@param bufnr integer?
---@return flemma.sandbox.HostExplanation?
---@return string? problem
function M.explain_host(target, bufnr)
  local fault = "expected HOST:PORT, an address or a URL"
  if host.fault_in_path(target) then
    return nil, fault
  end
  return query.ask(bufnr, nil, function(state)
    backends.select(state.request) -- the fallback depends on the backend
    local answer, problem = state.request:explain_host(target)
    return answer or nil, not answer and (problem or fault) or nil
  end)
end

--- Looks afresh for a backend that can enforce the policy. True when the sandbox is off.
---@param opts flemma.sandbox.Scope
---@return boolean
---@return string? problem
function M.validate_backend(opts)
  local valid, problem = query.ask(opts, nil, function(state)
    backends.forget()
    if not state:enabled() then
      return true
    end
    return backends.select(state.request)
  end)
  return valid ~= nil, problem
end

--- Looks afresh for the backend that "auto" would choose.
---@param opts flemma.sandbox.Scope
---@return string? name
---@return string? problem
function M.detect_available_backend(opts)
  return query.ask(opts, nil, function(state)
    backends.forget()
    local selection, problem = backends.select(state.request, "auto")
    return selection and selection.name, problem
  end)
end

M.register = backends.register
M.register_module = backends.register_module
M.unregister = backends.unregister
M.get = backends.get
M.clear = backends.clear
M.setup = backends.setup

---@param name string
---@return boolean
function M.has(name)
  return backends.get(name) ~= nil
end

--- Copies of the backends, most preferred first.
---@return flemma.sandbox.Backend[]
function M.get_all()
  return vim.deepcopy(backends.list())
end

---@return integer
function M.count()
  return #backends.list()
end

---@param name string
---@return any
function M.get_config_schema(name)
  local entry = backends.get(name)
  return entry and entry.config_schema
end

---@return string?
local function objection_to_disabling()
  local floor, problem = query.ask(nil, nil, function(state)
    local enabled, layer = state:setting("sandbox.enabled")
    return enabled and layer
  end)
  return floor and ("the admin floor (%s) keeps it on"):format(floor) or config.is_locked() and problem or nil
end

--- Switches the sandbox on or off in every buffer, until Neovim exits.
---@param enabled boolean
---@return boolean switched false when a lock or the admin floor forbids it
---@return string? problem
function M.set_enabled(enabled)
  if type(enabled) ~= "boolean" then
    error("flemma: set_enabled takes true or false, not " .. vim.inspect(enabled), 0)
  end
  local problem = config.set_override(enabled, not enabled and objection_to_disabling or nil)
  return not problem, problem
end

function M.reset_enabled()
  config.set_override(nil)
end

M.get_override = config.override

--- Runs a command under the supervisor, without blocking.
---@param argv string[]
---@param opts flemma.sandbox.RunOptions?
---@param on_exit fun(result: flemma.sandbox.Result)?
---@return flemma.sandbox.Handle
function M.run(argv, opts, on_exit)
  return require("flemma.sandbox.run.launch").start({ command = argv }, opts, on_exit)
end

--- Reads a file as a command in the sandbox would, without blocking.
---@param path string
---@param opts flemma.sandbox.FileOptions?
---@param on_done fun(result: flemma.sandbox.FileResult)?
---@return flemma.sandbox.Handle
function M.read(path, opts, on_done)
  return require("flemma.sandbox.run.files").read(path, opts, on_done)
end

--- Writes a file as a command in the sandbox would, and creates its parents.
---@param path string
---@param content string
---@param opts flemma.sandbox.FileOptions?
---@param on_done fun(result: flemma.sandbox.FileResult)?
---@return flemma.sandbox.Handle
function M.write(path, content, opts, on_done)
  return require("flemma.sandbox.run.files").write(path, content, opts, on_done)
end

--- Lists a directory as a command in the sandbox would see it.
---@param path string
---@param opts flemma.sandbox.FileOptions?
---@param on_done fun(result: flemma.sandbox.FileResult)?
---@return flemma.sandbox.Handle
function M.list(path, opts, on_done)
  return require("flemma.sandbox.run.files").list(path, opts, on_done)
end

--- What is in force and why, as plain data.
---@param bufnr integer?
---@return table
function M.status(bufnr)
  return require("flemma.sandbox.status.report").report(bufnr)
end

--- A few words for 'statusline'. It never waits.
---@param bufnr integer?
---@return string
function M.statusline(bufnr)
  return require("flemma.sandbox.status.line")(bufnr)
end

return M
