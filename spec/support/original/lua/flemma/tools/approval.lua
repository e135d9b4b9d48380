-- The stand-in's approval chain. Resolvers outlast a setup(), and one that raises is skipped.
local M = {}

local STANDARD = { "read", "write", "edit", "find", "grep", "ls" }
local resolvers = {}

function M.register(name, definition)
  resolvers[name] = vim.tbl_extend("keep", definition, { name = name, priority = 50 })
end

function M.unregister(name)
  resolvers[name] = nil
end

function M.get(name)
  return resolvers[name]
end

function M.resolve_with_source(...)
  local chain = vim.tbl_values(resolvers)
  table.sort(chain, function(a, b)
    return a.priority > b.priority
  end)
  for _, resolver in ipairs(chain) do
    local answered, verdict = pcall(resolver.resolve, ...)
    if answered and verdict then
      return verdict, resolver.name
    end
  end
  return "require_approval", "default"
end

M.register("urn:flemma:approval:config", {
  priority = 100,
  resolve = function(name)
    local listed = require("flemma.tools").settings.auto_approve or { "$standard" }
    local standard = vim.list_contains(listed, "$standard") and vim.list_contains(STANDARD, name)
    return (standard or vim.list_contains(listed, name)) and "approve" or nil
  end,
})

M.register("urn:flemma:approval:sandbox", {
  priority = 25,
  resolve = function(name, _, ctx)
    local relies = vim.list_contains(require("flemma.tools").get(name).capabilities, "can_auto_approve_if_sandboxed")
    return relies and require("flemma.sandbox").resolve_config(ctx.bufnr).enabled and "approve" or nil
  end,
})

return M
