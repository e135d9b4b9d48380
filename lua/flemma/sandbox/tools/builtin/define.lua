--- Makes a built-in tool from a list of fields, which gives both its JSON schema and the check of its input.

---@class flemma.tools.Field
---@field name string
---@field kind "text"|"name"|"count"|"seconds"|"flag"
---@field help string
---@field optional? boolean

local KINDS = {
  text = { type = "string", wanted = "a string" },
  flag = { type = "boolean", wanted = "true or false" },
  name = {
    type = "string",
    wanted = "a non-empty string",
    accepts = function(value)
      return value ~= ""
    end,
  },
  count = {
    type = "number",
    wanted = "a whole number from 1",
    accepts = function(value)
      return value >= 1 and value < 2 ^ 53 and value % 1 == 0
    end,
  },
  seconds = {
    type = "number",
    wanted = "a number of seconds, above 0 and up to 1000000",
    accepts = function(value)
      return value > 0 and value <= 1e6
    end,
  },
}

---@type flemma.tools.Field
local LABEL = { name = "label", kind = "text", help = "A few words on what the call is for", optional = true }

---@param value any
---@return string
local function describe(value)
  if type(value) == "string" then
    return value == "" and "an empty string" or "a string"
  elseif type(value) == "table" then
    return vim.islist(value) and "an array" or "an object"
  end
  return tostring(value)
end

---@param field flemma.tools.Field
---@param value any
---@return string?
local function fault_in(field, value)
  local kind = KINDS[field.kind]
  if value == nil or value == vim.NIL then
    return not field.optional and "is missing; it must be " .. kind.wanted or nil
  elseif type(value) ~= kind.type or (kind.accepts and not kind.accepts(value)) then
    return ("must be %s, not %s"):format(kind.wanted, describe(value))
  elseif type(value) == "string" and value:find("\0", 1, true) then
    return "must not contain a NUL byte"
  end
end

---@param fields flemma.tools.Field[]
---@return table
local function schema_of(fields)
  local schema = { type = "object", properties = {}, required = {} }
  for _, field in ipairs(fields) do
    local json_type = KINDS[field.kind].type
    schema.properties[field.name] =
      { type = field.optional and { json_type, "null" } or json_type, description = field.help }
    if not field.optional then
      table.insert(schema.required, field.name)
    end
  end
  return schema
end

---@param fields flemma.tools.Field[]
---@param definition flemma.tools.Definition
---@return flemma.tools.Definition
return function(fields, definition)
  table.insert(fields, LABEL)
  return vim.tbl_extend("force", definition, {
    async = true,
    builtin = true,
    input_schema = schema_of(fields),
    execute = function(input, ctx, done)
      for _, field in ipairs(fields) do
        local fault = fault_in(field, input[field.name])
        if fault then
          return done({ success = false, error = ("Invalid input: '%s' %s."):format(field.name, fault) })
        end
      end
      return definition.execute(input, ctx, done)
    end,
  })
end
