--- A built-in backend behind the contract that Lua backends have, for callers that hold a policy of their own.
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local program = require("flemma.sandbox.core.program")

--- Apart from the user's registry, where the name may have been taken over or removed.
local registry

---@param name string
---@param policy table
---@param options table?
---@return flemma.sandbox.Request?
---@return string? problem
local function select_for(name, policy, options)
  local core, problem = native.load()
  local layer, request
  if core then
    layer, problem = core.layer("the caller", { sandbox = { policy = policy, backends = { [name] = options } } })
  end
  if core and layer then
    request, problem = host.resolve(nil, { layer })
  end
  if not core or not request then
    return nil, problem
  end
  registry = registry or core.registry()
  registry:add_builtins()
  local selected, why = request:select(registry, error, name)
  return selected and request, not selected and why or nil
end

---@param name string
---@return flemma.sandbox.Backend
return function(name)
  local backend = {}

  function backend.available(options)
    local request, problem = select_for(name, {}, options)
    return request ~= nil, problem
  end

  function backend.wrap(policy, options, argv)
    local available, why = backend.available(options)
    local fault = program.fault_in_argv(argv)
    if not available or fault then
      return nil, why or ("bad command: " .. tostring(fault))
    end
    local resolved =
      vim.tbl_extend("force", policy, { rw_paths = vim.tbl_map(native.require().literal, policy.rw_paths or {}) })
    local request, problem = select_for(name, resolved, options)
    if not request then
      return nil, problem
    end
    local wrapped, err = request:wrap_directly(argv)
    if wrapped == false then
      wrapped, err = request:launcher()
      return wrapped and vim.list_extend(wrapped, argv), err
    end
    return wrapped, err
  end

  return backend
end
