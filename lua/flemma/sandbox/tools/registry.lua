--- The tools that a call can name.
local modules = require("flemma.sandbox.core.modules")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")

local M = {}

---@class flemma.tools.Result
---@field success boolean
---@field output? string|table
---@field error? string
---@field notes? string[] appended for the model
---@field refusals? table[] what the sandbox refused
---@field violation? flemma.tools.Violation why it failed; the first of `refusals` by default

---@class flemma.tools.Definition
---@field name? string
---@field description? string
---@field input_schema? table
---@field execute? fun(input: table, ctx: flemma.tools.Context, done: fun(result: flemma.tools.Result)): any
---@field async? boolean `execute` answers through `done`, and may return a function that cancels it
---@field capabilities? string[]
---@field enabled? boolean|fun(config: table): boolean
---@field executable? boolean
---@field sequential? boolean later calls of the buffer wait for this one
---@field builtin? boolean it does everything inside the sandbox, and asks the Plan about each path
---@field supervised? boolean it keeps to `ctx.timeout` by itself, and calls `done` even when cancelled

local BUILTIN = { "bash", "read", "write", "edit", "ls", "grep", "find" }
local SOURCE_TIMEOUT = 30

local FIELD_TYPES = { execute = "function", capabilities = "table", description = "string" }

---@type table<string, flemma.tools.Definition>
local tools = {}
--- Module name to whether it has been loaded.
---@type table<string, boolean>
local sources = {}
--- Sources that have yet to call `done`, and who waits for them.
local unresolved, waiting = {}, {}

---@param name any
---@param definition any
---@return string?
local function fault_in(name, definition)
  if type(name) ~= "string" or name == "" then
    return "its name must be a non-empty string"
  elseif name:find(".", 1, true) then
    return "its name must not contain dots"
  elseif type(definition) ~= "table" then
    return "its definition must be a table"
  end
  for field, expected in pairs(FIELD_TYPES) do
    if definition[field] ~= nil and type(definition[field]) ~= expected then
      return ("%s must be a %s"):format(field, expected)
    end
  end
end

---@param name string
---@param definition flemma.tools.Definition
local function define(name, definition)
  local fault = fault_in(name, definition)
  if fault then
    error(("flemma: cannot register tool '%s': %s"):format(tostring(name), fault), 0)
  end
  if tools[name] then
    notify(("Tool '%s' was redefined"):format(name), vim.log.levels.WARN)
  end
  tools[name] = vim.tbl_extend("force", definition, { name = name })
end

local function release_waiting()
  while next(unresolved) == nil and #waiting > 0 do
    vim.schedule(table.remove(waiting, 1))
  end
end

--- Runs a source that finds its tools in its own time.
---@param resolve fun(register: function, done: fun(err: string?))
---@param timeout number? seconds
local function resolve_source(resolve, timeout)
  local token = {}
  local function done(err)
    if not unresolved[token] then
      return
    end
    unresolved[token] = nil
    if err then
      vim.schedule(function()
        notify("A source of tools failed: " .. tostring(err), vim.log.levels.WARN)
      end)
    end
    release_waiting()
  end
  vim.defer_fn(function()
    done("it did not call done() in time")
  end, (timeout or SOURCE_TIMEOUT) * 1000)
  unresolved[token] = true
  local ok, err = pcall(resolve, M.register, done)
  if not ok then
    done(err)
  end
end

---@param name string
local function register_from(name)
  sources[name] = true
  local module, err = modules.load(name)
  if not module or not (module.definitions or module.resolve) then
    error("flemma: " .. (err or ("module '%s' exports neither definitions nor resolve"):format(name)), 0)
  end
  M.register(module.resolve and { resolve = module.resolve, timeout = module.timeout } or module.definitions)
end

--- Takes a name and a definition, a definition, a list of definitions, a module name, a
--- `function(register, done)`, or `{ resolve = that function, timeout = seconds }`.
---@param source string|table|function
---@param definition flemma.tools.Definition?
function M.register(source, definition)
  if definition ~= nil then
    define(source --[[@as string]], definition)
  elseif type(source) == "string" then
    register_from(source)
  elseif type(source) == "function" then
    resolve_source(source)
  elseif type(source) ~= "table" then
    error("flemma: cannot register a " .. type(source) .. " as a tool", 0)
  elseif source.resolve then
    resolve_source(source.resolve, source.timeout)
  elseif vim.islist(source) then
    for _, each in ipairs(source) do
      M.register(each)
    end
  else
    define(source.name, source)
  end
end

--- Notes a module of tools, to be loaded when a tool is first looked up.
---@param name string
function M.register_module(name)
  sources[name] = sources[name] or false
end

--- Loads the modules that were noted, and those of `tools.modules`.
---@param bufnr integer? also those of this buffer's trusted frontmatter
function M.load_modules(bufnr)
  states.with(bufnr, nil, function(state)
    vim.tbl_map(M.register_module, state:setting("tools.modules") or {})
  end)
  for _, name in ipairs(vim.fn.sort(vim.tbl_keys(sources))) do
    if sources[name] == false then
      local ok, err = pcall(register_from, name)
      if not ok then
        notify((tostring(err):gsub("^flemma: ", "tools.modules: ")), vim.log.levels.ERROR)
      end
    end
  end
end

---@param name string
---@return flemma.tools.Definition?
function M.get(name)
  M.load_modules()
  return tools[name]
end

---@param definition flemma.tools.Definition
---@return boolean
local function is_enabled(definition)
  local decide = definition.enabled
  if type(decide) ~= "function" then
    return decide ~= false
  end
  local state = states.get(nil)
  local ok, enabled = pcall(decide, state and state.request:settings() or {})
  return ok and enabled and true or false
end

--- Copies of the definitions, by name.
---@param opts { include_disabled?: boolean }?
---@return table<string, flemma.tools.Definition>
function M.get_all(opts)
  M.load_modules()
  local found = {}
  for name, definition in pairs(tools) do
    if (opts and opts.include_disabled) or is_enabled(definition) then
      found[name] = vim.deepcopy(definition)
    end
  end
  return found
end

---@return integer
function M.count()
  M.load_modules()
  return vim.tbl_count(tools)
end

---@param name string
---@return function? execute
---@return boolean async
function M.get_executor(name)
  local definition = M.get(name)
  if not definition or definition.executable == false then
    return nil, false
  end
  return definition.execute, definition.async == true
end

---@param name string
---@return boolean
function M.is_executable(name)
  return M.get_executor(name) ~= nil
end

--- Whether every source has finished registering its tools.
---@return boolean
function M.is_ready()
  return next(unresolved) == nil
end

---@param callback function called at once when ready, else as soon as that is so
function M.on_ready(callback)
  if M.is_ready() then
    callback()
  else
    table.insert(waiting, callback)
  end
end

--- Removes every tool, the built-in ones too.
function M.clear()
  tools, sources, unresolved = {}, {}, {}
  release_waiting()
end

--- Registers the built-in tools whose names are free.
function M.setup()
  for _, name in ipairs(BUILTIN) do
    if not tools[name] then
      define(name, require("flemma.sandbox.tools.builtin." .. name))
    end
  end
end

M.setup()

return M
