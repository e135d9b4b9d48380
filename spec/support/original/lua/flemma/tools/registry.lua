local M = { definitions = {} }

function M.unregister(name)
  M.definitions[name] = nil
end

return M
