-- Backends of the kind that another plugin would register.

local M = {}

--- Registers a backend that works and prefixes its own name, unless `overrides` says otherwise.
--- Returns a record of its calls: { available = { { config } ... }, wrap = { { policy, config, argv } ... } }.
function M.register(name, overrides)
  local calls = { available = {}, wrap = {} }
  local definition = {
    available = function(...)
      table.insert(calls.available, { ... })
      return true
    end,
    wrap = function(policy, config, argv)
      table.insert(calls.wrap, { policy, config, argv })
      return vim.list_extend({ name }, argv)
    end,
  }
  require("flemma.sandbox").register(name, vim.tbl_extend("force", definition, overrides or {}))
  return calls
end

function M.register_unavailable(name, reason, priority)
  M.register(name, {
    priority = priority,
    available = function()
      return false, reason
    end,
  })
end

return M
