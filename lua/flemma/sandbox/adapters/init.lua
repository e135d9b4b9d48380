--- What the adapters for other plugins share.
local modules = require("flemma.sandbox.core.modules")

local M = {}

---@class flemma.sandbox.Adapter
---@field plugin string
---@field unconfined string[] what that plugin still does outside the sandbox
---@field asking (fun(): string[])? those of its tools that ask first, as it is set up now

--- The adapters that have been set up, by plugin.
---@type table<string, flemma.sandbox.Adapter>
M.active = {}

--- What is wrong with those whose hooks are gone, by plugin.
---@type table<string, string>
M.broken = {}

---@param adapter flemma.sandbox.Adapter
---@param problem string?
function M.raise(adapter, problem)
  error(("flemma-sandbox: %s: %s"):format(adapter.plugin, tostring(problem)), 0)
end

--- Raises unless `holds`. A hook that has gone would otherwise leave commands unconfined, unnoticed.
---@param adapter flemma.sandbox.Adapter
---@param holds any
---@param hook string
function M.rely_on(adapter, holds, hook)
  if not holds then
    M.active[adapter.plugin] = nil
    M.broken[adapter.plugin] = ("the adapter relies on %s, and this version has no such hook. "):format(hook)
      .. "What goes that way is NOT confined: update flemma-sandbox, or go back to an earlier version of the plugin"
    M.raise(adapter, M.broken[adapter.plugin])
  end
end

--- One of the other plugin's modules.
---@param adapter flemma.sandbox.Adapter
---@param name string
---@return table
function M.module(adapter, name)
  local module = modules.load(name)
  local installed = module or #vim.api.nvim_get_runtime_file("lua/" .. name:match("^[^.]+"), false) > 0
  if not installed then
    M.raise(adapter, "it is not on 'runtimepath'; set the adapter up after the plugin has loaded")
  end
  M.rely_on(adapter, module, "the module " .. name)
  return assert(module)
end

---@type table<table, table<string, function>>
local originals = setmetatable({}, { __mode = "k" })

--- Puts `replacement` in the place of a function of the plugin's, which it gets as its first argument.
--- Doing so again replaces the replacement.
---@param owner any
---@param key string
---@param replacement fun(original: function, ...): ...
---@return boolean found
function M.hook(owner, key, replacement)
  if type(owner) ~= "table" or type(owner[key]) ~= "function" then
    return false
  end
  originals[owner] = originals[owner] or {}
  local original = originals[owner][key] or owner[key]
  originals[owner][key] = original
  owner[key] = function(...)
    return replacement(original, ...)
  end
  return true
end

--- Ends a setup that has hooked whatever it could. Raises if a hook is gone; the others stay in force.
---@param adapter flemma.sandbox.Adapter
---@param hooks table<string, any> whether each was found, by its name
function M.finish(adapter, hooks)
  local gone = {}
  for name, found in vim.spairs(hooks) do
    gone[#gone + 1] = not found and name or nil
  end
  M.rely_on(adapter, #gone == 0, table.concat(gone, " and "))
  M.active[adapter.plugin], M.broken[adapter.plugin] = adapter, nil
end

return M
