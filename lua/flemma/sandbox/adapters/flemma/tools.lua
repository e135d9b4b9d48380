--- Puts our built-in tools behind the definitions of flemma.nvim's. Names, schemas and previews stay its own, but
--- for the fields that `bash` gains.
local M = {}

M.NAMES = { "bash", "edit", "find", "grep", "ls", "read", "write" }

--- With it, a result is expanded as a template, and so can name a file to be sent along.
local TEMPLATE = "template_tool_result"

---@type function
local start_call
---@type table<string, function>
local executors = {}
for _, name in ipairs(M.NAMES) do
  executors[name] = function(input, ctx, done)
    return start_call(name, input, ctx, done)
  end
end

--- A strict schema lists even its optional fields as required, and lets them be null.
---@param definition table changed in place
local function offer_jobs(definition)
  local theirs = definition.input_schema
  local built = type(theirs) == "table" and vim.is_callable(theirs.to_json_schema)
  local schema = vim.deepcopy(built and theirs:to_json_schema() or theirs)
  if type(schema) ~= "table" or type(schema.properties) ~= "table" or schema.properties.stop_job then
    return
  end
  local ours = require("flemma.sandbox.tools.builtin.bash").input_schema.properties
  for _, field in ipairs({ "background", "stop_job" }) do
    if definition.strict and schema.required and not vim.list_contains(schema.required, field) then
      table.insert(schema.required, field)
    end
    schema.properties[field] = vim.deepcopy(ours[field])
  end
  definition.input_schema = schema
end

---@param definition table changed in place
---@return table definition
local function convert(definition)
  if definition.name == "bash" then
    pcall(offer_jobs, definition) -- a schema that we do not understand must not keep the tool from being confined
  end
  definition.execute, definition.async = executors[definition.name], true
  definition.capabilities = vim.tbl_filter(function(capability)
    return capability ~= TEMPLATE
  end, definition.capabilities or {})
  return definition
end

--- Every setup() registers the table in a tool's module again, so that is the one to change: it leaves no moment at
--- which the original is back. Where there is no such module, whatever has the name by now is replaced.
---@param name string
local function take_over(name)
  local found, module = pcall(require, "flemma.tools.definitions." .. name)
  local definition = found and type(module) == "table" and vim.tbl_get(module, "definitions", 1)
  if definition and definition.name == name then
    convert(definition)
  elseif not M.is_ours(name) then
    local replacement = convert(vim.tbl_extend("force", require("flemma.tools").get(name), { name = name }))
    require("flemma.tools.registry").unregister(name) -- or it warns
    require("flemma.tools").register(name, replacement)
  end
end

--- May be repeated, before or after flemma.nvim's setup(). A tool that it fails for is reported by status.
---@param start fun(name: string, input: table, ctx: table, done: function): any runs a call
function M.take_over(start)
  start_call = start
  for _, name in ipairs(M.NAMES) do
    pcall(take_over, name)
  end
end

--- Whether a call of the tool would reach us, and its result stay text.
---@param name string
---@return boolean
function M.is_ours(name)
  local asked, ours = pcall(function()
    local tools = require("flemma.tools")
    local definition = tools.get(name)
    return executors[name] ~= nil
      and (tools.get_executor and tools.get_executor(name) or definition.execute) == executors[name]
      and not vim.list_contains(definition.capabilities or {}, TEMPLATE)
  end)
  return asked and ours
end

--- The names of flemma.nvim's tools, sorted; the built-in ones if it does not tell.
---@return string[]
function M.names()
  local asked, names = pcall(function()
    return vim.tbl_keys(require("flemma.tools").get_all({ include_disabled = true }))
  end)
  return asked and vim.fn.sort(names) or M.NAMES
end

return M
