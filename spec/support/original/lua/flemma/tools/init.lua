-- The stand-in's tools. Each setup() registers the very tables that the modules under definitions/ hold.
local definitions = require("flemma.tools.registry").definitions

local M = { settings = {} }

function M.register(name, definition)
  definitions[name] = definition
end

function M.get(name)
  return definitions[name]
end

function M.get_all()
  return vim.deepcopy(definitions)
end

function M.count()
  return vim.tbl_count(definitions)
end

function M.setup(settings)
  M.settings = settings
  for _, name in ipairs({ "bash", "read", "edit", "write", "grep", "find", "ls" }) do
    M.register(name, require("flemma.tools.definitions." .. name).definitions[1])
  end
end

return M
