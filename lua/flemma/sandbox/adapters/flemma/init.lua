--- Hooks into flemma.nvim's tools, approvals and backends. This runs at start-up; the rest loads on use.
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")

local M = {}

--- Changes when its switch or its tools do, for which it has no event. Cheap enough for a redraw.
---@return string
local function fingerprint()
  local known, text = pcall(function()
    local tools = require("flemma.sandbox.adapters.flemma.tools")
    local ours = #vim.tbl_filter(tools.is_ours, tools.NAMES)
    return ("%s %d %d"):format(assert(flemma_nvim.sandbox).get_override(), require("flemma.tools").count(), ours)
  end)
  return known and text or ""
end

flemma_nvim.adapter = {
  fingerprint = fingerprint,
  settings = function()
    return require("flemma.sandbox.adapters.flemma.settings")
  end,
  amend_status = function(status, bufnr)
    require("flemma.sandbox.adapters.flemma.status")(status, bufnr)
  end,
}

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

local function start_call(...)
  return require("flemma.sandbox.adapters.flemma.calls").start(...)
end

--- Status reports whichever of these has failed.
local function hook_tools()
  require("flemma.sandbox.adapters.flemma.tools").take_over(start_call)
  pcall(function()
    require("flemma.tools.approval").register(flemma_nvim.RESOLVER, resolver)
  end)
end

local HANDLERS = {
  FlemmaBootComplete = hook_tools,
  FlemmaRequestSending = function(request)
    require("flemma.sandbox.adapters.flemma.replies").request_sending(request)
    require("flemma.sandbox.adapters.flemma.gate").request_sending(request)
  end,
  FlemmaRequestFinished = function(request)
    require("flemma.sandbox.adapters.flemma.replies").request_finished(request)
  end,
  FlemmaToolExecuting = function(call)
    require("flemma.sandbox.adapters.flemma.backend").call_started(call)
  end,
  FlemmaToolFinished = function(call)
    require("flemma.sandbox.adapters.flemma.approval").call_finished(call)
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
    group = vim.api.nvim_create_augroup("flemma-sandbox-flemma-nvim", {}),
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
  if not sandbox.get(flemma_nvim.BACKEND) then
    sandbox.register(flemma_nvim.BACKEND, backend)
  end
  flemma_nvim.sandbox = sandbox
end

--- May be repeated, and does nothing without flemma.nvim.
function M.attach()
  if not flemma_nvim.root() then
    return
  end
  local attached, problem = pcall(register)
  if not attached then
    local message = "Cannot attach to flemma.nvim, so its tools run without our guards and settings: "
    require("flemma.sandbox.ui.notify").once(message .. tostring(problem), vim.log.levels.ERROR)
  end
end

return M
