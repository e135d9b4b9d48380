--- What the adapters for other plugins share.
local modules = require("flemma.sandbox.tools.modules")

local M = {}

---@class flemma.sandbox.Adapter
---@field plugin string
---@field unconfined string[] what that plugin still does outside the sandbox

--- The adapters that have been set up, by plugin.
---@type table<string, flemma.sandbox.Adapter>
M.active = {}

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
    M.raise(
      adapter,
      ("the adapter relies on %s, and this version has no such hook. Its commands are NOT confined: "):format(hook)
        .. "update flemma-sandbox, or go back to an earlier version of the plugin"
    )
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

--- Runs a shell command under the global settings, and gives back its output followed by the sandbox's notes.
---@param argv string[]
---@param opts { tool: string, cwd: string?, timeout_ms: number? }
---@param on_end fun(output: string, code: integer)
---@return flemma.sandbox.Handle
function M.run(argv, opts, on_end)
  local api = require("flemma.sandbox.api")
  return api.run(argv, {
    cwd = opts.cwd,
    timeout = opts.timeout_ms and opts.timeout_ms > 0 and opts.timeout_ms / 1000 or nil,
    merge_stderr = true,
    require_confined = api.is_enabled(),
    audit = { tool = opts.tool, command = argv[#argv] },
  }, function(result)
    local parts = vim.list_extend({ (result.stdout:gsub("\n$", "")) }, result.notes)
    parts[#parts + 1] = result.timed_out and "The command ran out of time, and was stopped." or nil
    parts[#parts + 1] = result.error and "The sandbox did not start the command: " .. result.error or nil
    on_end(table.concat(parts, "\n", parts[1] == "" and 2 or 1), result.timed_out and 124 or result.code)
  end)
end

return M
