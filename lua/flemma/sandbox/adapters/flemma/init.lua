--- Finds flemma.nvim and registers our backend with it. This runs at start-up, so the rest loads on first use.
local M = {}

local MARKER = "lua/flemma/config/schema.lua"

M.BACKEND = "flemma-sandbox"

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

local function register()
  local sandbox = require("flemma.sandbox")
  -- Required before flemma.nvim arrived, the name is still ours, and its commands reach us directly.
  if sandbox == package.loaded["flemma.sandbox.api"] then
    return
  end
  if not sandbox.get(M.BACKEND) then
    sandbox.register(M.BACKEND, backend)
  end
  M.sandbox = sandbox
  vim.api.nvim_create_autocmd("User", {
    group = vim.api.nvim_create_augroup("flemma-sandbox-beside", {}),
    pattern = { "FlemmaToolExecuting", "FlemmaToolFinished" },
    callback = function(event)
      local beside = require("flemma.sandbox.adapters.flemma.backend")
      local handle = event.match == "FlemmaToolExecuting" and beside.call_started or beside.call_finished
      handle(event.data or {})
    end,
  })
end

--- May be repeated, and does nothing without flemma.nvim.
function M.attach()
  if not M.root() then
    return
  end
  local attached, problem = pcall(register)
  if not attached then
    local message = "Cannot attach to flemma.nvim, so its commands run without our guards and settings: "
    require("flemma.sandbox.ui.notify").once(message .. tostring(problem), vim.log.levels.ERROR)
  end
end

return M
