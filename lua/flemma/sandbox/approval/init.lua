--- The approval chain: resolvers are asked in order of priority, and the first to answer decides.
local builtin = require("flemma.sandbox.approval.resolvers")
local gate = require("flemma.sandbox.approval.gate")
local notify = require("flemma.sandbox.ui.notify")

local M = {}

---@alias flemma.approval.Verdict "approve"|"require_approval"|"deny"

---@class flemma.approval.Context
---@field bufnr? integer
---@field tool_id? string

---@class flemma.approval.Definition
---@field resolve fun(tool: string, input: table, ctx: flemma.approval.Context): flemma.approval.Verdict?
---@field priority? number higher is asked first; 50 by default
---@field description? string

---@class flemma.approval.Resolver: flemma.approval.Definition
---@field name string
---@field priority number

local DEFAULT_PRIORITY = 50
local VERDICTS = { approve = true, require_approval = true, deny = true }

---@type table<string, flemma.approval.Resolver>
local resolvers = {}

---@param name any
---@param definition any
---@return string?
local function fault_in(name, definition)
  if type(name) ~= "string" or name == "" then
    return "its name must be a non-empty string"
  elseif name:find(".", 1, true) then
    return "its name must not contain dots"
  elseif type(definition) ~= "table" or not vim.is_callable(definition.resolve) then
    return "it needs a resolve function"
  end
  local priority = definition.priority
  if priority ~= nil and (type(priority) ~= "number" or priority ~= priority) then
    return "its priority must be a number"
  end
end

--- Adds a resolver, replacing one of the same name.
---@param name string
---@param definition flemma.approval.Definition
function M.register(name, definition)
  local fault = fault_in(name, definition)
  if fault then
    error(("flemma: cannot register approval resolver '%s': %s"):format(tostring(name), fault), 0)
  end
  resolvers[name] = {
    name = name,
    resolve = definition.resolve,
    priority = definition.priority or DEFAULT_PRIORITY,
    description = definition.description,
  }
end

---@param name string
---@return boolean found
function M.unregister(name)
  local found = M.has(name)
  resolvers[name] = nil
  return found
end

---@param name string
---@return flemma.approval.Resolver?
function M.get(name)
  return resolvers[name]
end

---@param name string
---@return boolean
function M.has(name)
  return resolvers[name] ~= nil
end

--- Copies of the resolvers, in the order in which they are asked.
---@return flemma.approval.Resolver[]
function M.get_all()
  local chain = vim.deepcopy(vim.tbl_values(resolvers))
  table.sort(chain, function(a, b)
    return a.priority > b.priority or (a.priority == b.priority and a.name < b.name)
  end)
  return chain
end

---@return integer
function M.count()
  return vim.tbl_count(resolvers)
end

--- Removes every resolver, the built-in ones too.
function M.clear()
  resolvers = {}
end

--- Registers the built-in resolvers.
function M.setup()
  for name, definition in pairs(builtin.definitions) do
    M.register(name, definition)
  end
end

---@param tool string
---@param input table
---@param ctx flemma.approval.Context
---@return flemma.approval.Verdict
---@return string source
local function ask_resolvers(tool, input, ctx)
  for _, resolver in ipairs(M.get_all()) do
    -- Each gets a copy, so that none can change what the next one judges or what then runs.
    local ok, verdict = pcall(resolver.resolve, tool, vim.deepcopy(input), ctx)
    if ok and verdict and VERDICTS[verdict] then
      return verdict, resolver.name
    elseif not ok or verdict ~= nil then
      local why = ok and 'it must answer "approve", "require_approval", "deny" or nil' or tostring(verdict)
      notify(("Skipped approval resolver '%s': %s"):format(resolver.name, why), vim.log.levels.WARN)
    end
  end
  return "require_approval", "default"
end

---@param tool string
---@param input table
---@param ctx flemma.approval.Context?
---@return flemma.approval.Verdict
---@return string source the resolver that decided, the preset, or "default"
---@return flemma.tools.Refusal? refusal when the preset or the Plan denies it
function M.resolve_with_source(tool, input, ctx)
  local bufnr = ctx and ctx.bufnr
  local verdict, source = ask_resolvers(tool, input, ctx or {})
  if verdict == "deny" then
    return verdict, source
  end
  return gate.overrule(gate.judge(bufnr, tool, input), bufnr, verdict, source)
end

---@param tool string
---@param input table
---@param ctx flemma.approval.Context?
---@return flemma.approval.Verdict
function M.resolve(tool, input, ctx)
  return (M.resolve_with_source(tool, input, ctx))
end

M.setup()

return M
