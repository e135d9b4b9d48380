--- Finds flemma.nvim and hooks into its tools, approvals and backends. This runs at start-up; the rest loads on use.
local M = {}

local MARKER = "lua/flemma/config/schema.lua"

M.BACKEND = "flemma-sandbox"
M.RESOLVER = "flemma-sandbox"

--- flemma.nvim's sandbox module, once attached.
---@type table?
M.sandbox = nil

local is_set_up = false

--- flemma.nvim's directory, recognised by a file that only it has.
---@return string?
function M.root()
  local marker = vim.api.nvim_get_runtime_file(MARKER, false)[1]
  return marker and marker:sub(1, -#MARKER - 2)
end

--- Whether chats are flemma.nvim's: it is attached, and its setup() has run.
---@return boolean
function M.in_charge()
  is_set_up = is_set_up or (M.sandbox ~= nil and pcall(M.sandbox.resolve_config))
  return is_set_up
end

--- Changes when its switch or its tools do, for which it has no event. Cheap enough for a redraw.
---@return string
function M.fingerprint()
  if not M.in_charge() then
    return ""
  end
  local known, text = pcall(function()
    local tools = require("flemma.sandbox.adapters.flemma.tools")
    local ours = #vim.tbl_filter(tools.is_ours, tools.NAMES)
    return ("%s %d %d"):format(assert(M.sandbox).get_override(), require("flemma.tools").count(), ours)
  end)
  return known and text or ""
end

local backend = {
  priority = 1000,
  description = "flemma-sandbox, with its guards and settings",
  -- After a no, flemma.nvim would run the command without our guards, or unconfined. Refusals come from wrap.
  available = function()
    return true
  end,
  wrap = function(policy, _, argv)
    return require("flemma.sandbox.adapters.flemma.backend").wrap(policy, argv)
  end,
}

local resolver = {
  priority = 1000000,
  description = "flemma-sandbox: a tool that it does not confine asks first",
  resolve = function(...)
    return require("flemma.sandbox.adapters.flemma.approval").resolve(...)
  end,
}

--- Status reports whichever of these has failed.
local function hook_tools()
  require("flemma.sandbox.adapters.flemma.tools").take_over()
  pcall(function()
    require("flemma.tools.approval").register(M.RESOLVER, resolver)
  end)
end

local HANDLERS = {
  FlemmaBootComplete = hook_tools,
  FlemmaRequestSending = function(request)
    require("flemma.sandbox.adapters.flemma.gate").request_sending(request)
  end,
  FlemmaToolExecuting = function(call)
    require("flemma.sandbox.adapters.flemma.backend").call_started(call)
  end,
  FlemmaToolFinished = function(call)
    require("flemma.sandbox.adapters.flemma.backend").call_finished(call)
    require("flemma.sandbox.adapters.flemma.attachments").call_finished(call)
  end,
}

local function register()
  require("flemma.sandbox.adapters.flemma.gate").attach()
  if require("flemma.tools") ~= package.loaded["flemma.sandbox.tools.registry"] then
    hook_tools()
  end
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("flemma-sandbox-beside", {}),
    pattern = vim.tbl_keys(HANDLERS),
    callback = function(event)
      HANDLERS[event.match](event.data or {})
    end,
  })
  local sandbox = require("flemma.sandbox")
  -- Required before flemma.nvim arrived, the name is still ours, and its commands reach us directly.
  if sandbox == package.loaded["flemma.sandbox.api"] then
    return
  end
  if not sandbox.get(M.BACKEND) then
    sandbox.register(M.BACKEND, backend)
  end
  M.sandbox = sandbox
end

--- May be repeated, and does nothing without flemma.nvim.
function M.attach()
  if not M.root() then
    return
  end
  local attached, problem = pcall(register)
  if not attached then
    local message = "Cannot attach to flemma.nvim, so its tools run without our guards and settings: "
    require("flemma.sandbox.ui.notify").once(message .. tostring(problem), vim.log.levels.ERROR)
  end
end

return M
