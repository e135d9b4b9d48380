--- The grants made in this editor. They are files, which the core reads and weighs, and the program writes.
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")

local M = {}

local PROCESS = tostring(vim.uv.os_getpid())

--- Whether what a killed editor with our process id may have left is gone.
local swept = false

--- Takes back those of every chat, and of what runs outside chats. The project's stay.
function M.drop()
  local core = native.require()
  local buffers, problem = core.forget_grants(PROCESS)
  if not buffers then
    return notify("Grants are still in force: " .. tostring(problem), vim.log.levels.ERROR)
  end
  for _, bufnr in ipairs(buffers) do
    core.refresh_sandbox(host.sandbox_name(tonumber(bufnr)))
  end
end

--- Drops them too. A lock holds for sandboxes that were opened before it, and against `allow` in a terminal.
---@param locked boolean
function M.set_locked(locked)
  local core = native.load()
  if not core then
    return
  end
  swept = true
  local done, problem = core.lock_grants(PROCESS, locked)
  if locked and not done then
    notify("The lock does not reach sandboxes that are open: " .. tostring(problem), vim.log.levels.ERROR)
  end
  M.drop()
end

---@param request flemma.sandbox.Request
function M.add_to(request)
  if not swept then
    M.set_locked(false)
  end
  request:add_grants()
end

return M
