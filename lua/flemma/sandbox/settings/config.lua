--- What the user has told this editor: setup(), the run-time switch, and trust for unnamed buffers.
local grants = require("flemma.sandbox.settings.grants")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")

local M = {}

--- Grows with every change, for whoever caches an answer.
M.generation = 0

---@type { settings: any, layer: flemma.sandbox.Layer?, problem: string? }
local configured = {}
---@type { enabled: boolean, layer: flemma.sandbox.Layer }?
local override
---@type table<integer, string>
local accepted = {}
local locked = false

---@param reason string
---@param bufnr integer?
function M.changed(reason, bufnr)
  M.generation = M.generation + 1
  local data = { reason = reason, bufnr = bufnr }
  vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaSandboxChanged", modeline = false, data = data })
end

local function build_configured()
  local core, problem = native.load()
  if core and configured.settings ~= nil then
    configured.layer, problem = core.layer("setup()", configured.settings)
  end
  configured.problem = core and problem
  return problem
end

---@return flemma.sandbox.Request?
---@return string? problem
local function resolve_configured()
  local core, problem = native.load()
  if not core or configured.problem then
    return nil, problem or configured.problem
  end
  return host.resolve(nil, { configured.layer })
end

---@return boolean
function M.is_locked()
  return locked
end

--- Makes the policy in force the loosest that there will be, if config files or setup() ask for that.
---@return boolean engaged just now
function M.engage_lock()
  local request = not locked and resolve_configured()
  if not request or not request:setting("sandbox.locked") then
    return false
  end
  native.require().set_lock(request)
  grants.set_locked(true)
  locked, override = true, override and override.enabled and override or nil
  return true
end

---@param opts any
function M.setup(opts)
  if configured.settings ~= nil then
    M.engage_lock() -- a config file may ask for one that no request has noticed yet
  end
  local before = configured
  -- The settings are kept because the layer holds their functions only weakly.
  configured = { settings = opts }
  if type(opts) == "table" then
    local copied, copy = pcall(vim.deepcopy, opts)
    configured.settings = copied and copy or opts
  end
  local problem = build_configured()
  local refusal = locked and select(2, resolve_configured())
  if refusal then
    configured = before
    return notify("setup() is ignored: " .. refusal, vim.log.levels.ERROR)
  elseif not problem and type(opts) == "table" and type(opts.sandbox) == "table" and opts.sandbox.locked then
    M.engage_lock()
  elseif problem then
    notify.once(
      problem .. (configured.problem and ". Tools are refused until this is fixed" or ""),
      vim.log.levels.ERROR
    )
  end
  M.changed("setup")
end

function M.reset()
  configured, override, accepted = {}, nil, {}
  M.generation = M.generation + 1
  notify.forget()
  if locked then
    native.require().set_lock(nil)
  end
  grants.set_locked(false)
  locked = false
end

--- The layers beneath frontmatter.
---@return flemma.sandbox.Layer[]?
---@return string? problem
function M.lower_layers()
  if configured.settings ~= nil and not configured.layer and not configured.problem then
    build_configured() -- the module has been built since setup()
  end
  if configured.problem then
    return nil, configured.problem
  end
  return { configured.layer }
end

--- It lies above all the other settings.
---@return flemma.sandbox.Layer?
function M.override_layer()
  return override and override.layer
end

---@return boolean?
function M.override()
  return override and override.enabled
end

---@param enabled boolean? nil gives the decision back to the configuration
---@param objection (fun(): string?)? asked with the change in place, which is undone if it answers
---@return string? objection
function M.set_override(enabled, objection)
  local before = override
  local name = enabled and "sandbox:enable" or "sandbox:disable"
  override = nil
  if enabled ~= nil then
    override = { enabled = enabled, layer = assert(native.require().layer(name, { sandbox = enabled })) }
  end
  M.generation = M.generation + 1
  local problem = objection and objection()
  if problem then
    override, M.generation = before, M.generation + 1
    return problem
  end
  M.changed(enabled == nil and "reset" or enabled and "enable" or "disable")
end

---@param bufnr integer?
---@return string? digest
function M.accepted(bufnr)
  return accepted[bufnr]
end

---@param bufnr integer
---@param digest string
function M.accept(bufnr, digest)
  accepted[bufnr] = digest
end

return M
