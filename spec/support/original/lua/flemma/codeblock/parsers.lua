-- The stand-in's frontmatter parsers. They write a buffer's settings to b:frontmatter, shaped like setup()'s.
local templating = require("flemma.templating")

local M = {}

local KNOWN = {
  sandbox = { enabled = true, backend = true, backends = true, policy = true },
  ["sandbox.policy"] = { rw_paths = true, network = true, allow_privileged = true },
}
local DEFAULTS = { provider = "anthropic" }

local function assign(settings, path, value)
  local group, key = table.concat(path, ".", 1, #path - 1), path[#path]
  if (KNOWN[group] and not KNOWN[group][key]) or key == "approval_preset" then
    error(("unknown key '%s.%s'"):format(group, key), 0)
  elseif type(value) == "table" and not vim.islist(value) then
    for name, member in pairs(value) do
      assign(settings, vim.list_extend(vim.list_slice(path), { name }), member)
    end
  elseif not (KNOWN[table.concat(path, ".")] and vim.deep_equal(value, {})) then
    for _, name in ipairs(vim.list_slice(path, 1, #path - 1)) do
      settings[name] = settings[name] or {}
      settings = settings[name]
    end
    settings[key] = value
  end
end

local function proxy(write, path)
  local function inner(key)
    return vim.list_extend(vim.list_slice(path), { key })
  end
  return setmetatable({}, {
    __index = function(_, key)
      if key == "append" or key == "prepend" or key == "remove" then
        return function(self, items)
          write(inner("$" .. key), items)
          return self
        end
      end
      return #path == 0 and DEFAULTS[key] or proxy(write, inner(key))
    end,
    __newindex = function(_, key, value)
      write(inner(key), value)
    end,
  })
end

local function writer(bufnr)
  return function(path, value)
    local settings = bufnr and vim.b[bufnr].frontmatter or {}
    assign(settings, path, value)
    if bufnr then
      vim.b[bufnr].frontmatter = settings
    end
  end
end

local parsers = {
  lua = function(code, context, bufnr)
    local env = templating.add_include(templating.from_context(context or { __filename = "/" }))
    env.flemma = { opt = proxy(writer(bufnr), {}) }
    local given, variables = vim.tbl_extend("force", {}, env), {}
    setfenv(assert(loadstring(code, "frontmatter")), env)()
    for name, value in pairs(env) do
      variables[name] = given[name] == nil and value or nil
    end
    return variables, {}
  end,
  json = function(code, _, bufnr)
    local variables = vim.json.decode(code)
    for key, value in pairs(variables.flemma or {}) do
      writer(bufnr)({ key }, value)
    end
    variables.flemma = nil
    return variables
  end,
}

function M.get(language)
  return parsers[language]
end

function M.register(language, parser)
  parsers[language] = parser
end

return M
