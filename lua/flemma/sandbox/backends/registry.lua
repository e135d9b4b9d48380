--- The Lua side of the backend registry. The C core orders, caches and chooses; this holds the functions.
local modules = require("flemma.sandbox.core.modules")
local native = require("flemma.sandbox.core.native")
local program = require("flemma.sandbox.core.program")

local M = {}

---@class flemma.sandbox.Backend
---@field available fun(config: table): boolean, string?
---@field wrap fun(policy: table, config: table, argv: string[]): string[]?, string?
---@field name string?
---@field priority number? higher is preferred; 50 by default
---@field description string?
---@field enforces string[]? keys of sandbox.policy, beyond the three that every backend is taken to enforce
---@field config_schema any

---@class flemma.sandbox.Selection
---@field name string
---@field builtin boolean
---@field warnings string[]

local DEFAULT_PRIORITY = 50

--- Grows whenever a choice of backend might come out differently.
M.generation = 0

---@type table<string, flemma.sandbox.Backend>
local entries = {}
--- The backend that each dotted module has registered.
---@type table<string, string>
local from_module = {}
local registry

local function core_registry()
  if not registry then
    registry = native.require().registry()
    registry:add_builtins()
  end
  return registry
end

--- Registers the built-in backends, keeping any entry that has one's name.
function M.setup()
  M.generation = M.generation + 1
  core_registry():add_builtins()
end

---@param definition any
---@return string?
local function fault_in(definition)
  if
    type(definition) ~= "table" or not (vim.is_callable(definition.available) and vim.is_callable(definition.wrap))
  then
    return "it needs the functions available and wrap"
  elseif
    definition.priority ~= nil and (type(definition.priority) ~= "number" or definition.priority ~= definition.priority)
  then
    return "its priority must be a number"
  elseif definition.description ~= nil and type(definition.description) ~= "string" then
    return "its description must be a string"
  elseif definition.enforces ~= nil and not vim.islist(definition.enforces) then
    return "its enforces must be a list of policy keys"
  end
end

---@param name string
---@param definition flemma.sandbox.Backend
function M.register(name, definition)
  M.generation = M.generation + 1
  local fault = type(name) ~= "string" and "its name must be a string" or fault_in(definition)
  local priority = not fault and definition.priority or DEFAULT_PRIORITY
  fault = fault or select(2, core_registry():add(name, priority, definition.enforces or {}))
  if fault then
    error(("flemma: cannot register sandbox backend '%s': %s"):format(tostring(name), fault), 0)
  end
  entries[name] = {
    name = name,
    available = definition.available,
    wrap = definition.wrap,
    priority = priority,
    description = definition.description,
    enforces = definition.enforces,
    config_schema = definition.config_schema,
  }
end

---@param module_name string
---@return string name
function M.register_module(module_name)
  local module, err = modules.load(module_name)
  if not module then
    error(("flemma: cannot load sandbox backend '%s': %s"):format(module_name, err), 0)
  end
  local name = module.name or module_name:match("[^.]*$")
  M.register(name, vim.tbl_extend("keep", module, { config_schema = vim.tbl_get(module, "metadata", "config_schema") }))
  from_module[module_name] = name
  return name
end

---@param name string
---@return boolean found
function M.unregister(name)
  M.generation = M.generation + 1
  entries[name] = nil
  return core_registry():remove(name)
end

--- The live entries, most preferred first.
---@return flemma.sandbox.Backend[]
function M.list()
  return vim.tbl_map(function(item)
    entries[item.name] = entries[item.name]
      or vim.tbl_extend("error", item, require("flemma.sandbox.backends.direct")(item.name))
    return entries[item.name]
  end, core_registry():list())
end

---@param name string
---@return flemma.sandbox.Backend?
function M.get(name)
  M.list()
  return entries[name]
end

function M.clear()
  for _, entry in ipairs(M.list()) do
    M.unregister(entry.name)
  end
  from_module = {}
end

function M.forget()
  M.generation = M.generation + 1
  core_registry():forget()
end

---@param request flemma.sandbox.Request
---@param name string
---@return table
local function options_of(request, name)
  return request:settings("sandbox.backends")[name] or {}
end

---@param request flemma.sandbox.Request
---@return fun(name: string): boolean?, string?
local function asker(request)
  return function(name)
    local ran, available, reason = pcall(entries[name].available, options_of(request, name))
    if not ran then
      return nil, ("Sandbox backend %s raised an error in available(): %s"):format(name, tostring(available))
    elseif type(available) ~= "boolean" and not (available == nil and type(reason) == "string") then
      return nil,
        ("Sandbox backend %s must return true or false from available(), not %s"):format(name, vim.inspect(available))
    end
    return available == true, type(reason) == "string" and reason or nil
  end
end

--- The value of sandbox.backend, with a module loaded and replaced by its backend's name.
---@param request flemma.sandbox.Request
---@return string?
---@return string? problem
local function wanted_by(request)
  local wanted = request:setting("sandbox.backend")
  if not wanted:find(".", 1, true) then
    return wanted
  elseif entries[from_module[wanted]] then
    return from_module[wanted]
  end
  local loaded, name = pcall(M.register_module, wanted)
  return loaded and name or nil, not loaded and name or nil
end

--- For as long as a request is current, a built-in backend that was its first choice stays that.
---@type table<flemma.sandbox.Request, flemma.sandbox.Selection?>
local settled = setmetatable({}, { __mode = "k" })

---@param request flemma.sandbox.Request
---@param wanted string? in place of sandbox.backend
---@return flemma.sandbox.Selection?
---@return string? problem
---@return boolean? tolerable whether commands may then run unconfined
function M.select(request, wanted)
  local usual, problem = not wanted, nil
  if usual and settled[request] then
    return settled[request]
  elseif usual then
    wanted, problem = wanted_by(request)
  end
  if not wanted then
    return nil, problem, false
  end
  settled[request] = nil
  local name, builtin, warnings, first = request:select(core_registry(), asker(request), wanted)
  if not name then
    return nil, builtin, warnings
  end
  local selection = { name = name, builtin = builtin, warnings = warnings }
  settled[request] = usual and builtin and first and selection or nil
  return selection
end

---@param request flemma.sandbox.Request
---@return table
function M.status(request)
  local wanted, problem = wanted_by(request)
  local status = request:status(core_registry(), asker(request), wanted or request:setting("sandbox.backend"))
  status.error = problem or status.error
  return status
end

--- Makes the documented call to a backend registered from Lua.
---@param request flemma.sandbox.Request
---@param name string
---@param argv string[]
---@param decoys { ro_paths: string[], hidden_paths: string[] }? verify's, to be protected as well
---@return string[]?
---@return string? problem
function M.wrap_with(request, name, argv, decoys)
  local policy, writable, read_only, hidden, network = request:settings("sandbox.policy"), request:granted_paths()
  if not writable then
    return nil, read_only
  end
  policy.rw_paths, policy.ro_paths, policy.hidden_paths, policy.network = writable, read_only, hidden, network
  if decoys then
    vim.list_extend(policy.ro_paths, decoys.ro_paths)
    vim.list_extend(policy.hidden_paths --[[@as string[] ]], decoys.hidden_paths)
  end
  local ran, wrapped, err = pcall(entries[name].wrap, policy, options_of(request, name), vim.list_extend({}, argv))
  if not ran then
    return nil, ("Sandbox backend %s raised an error in wrap(): %s"):format(name, tostring(wrapped))
  elseif not wrapped then
    return nil, ("Sandbox backend %s: %s"):format(name, err ~= nil and tostring(err) or "wrap() returned nothing")
  end
  local fault = program.fault_in_argv(wrapped)
  return not fault and wrapped or nil, fault and ("Sandbox backend %s returned a bad command: %s"):format(name, fault)
end

return M
