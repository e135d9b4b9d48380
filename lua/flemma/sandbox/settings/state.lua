--- Gathers the layers and the editor's facts for one question, and has the C core resolve them.
local backends = require("flemma.sandbox.backends.registry")
local cache = require("flemma.sandbox.settings.cache")
local config = require("flemma.sandbox.settings.config")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local grants = require("flemma.sandbox.settings.grants")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")

local M = {}

---@class flemma.sandbox.Explanation
---@field path string
---@field writable boolean
---@field access "writable"|"staged"|"overlaid"|"private"|"read-only"|"absent"|"hidden"|"unreachable"
---@field key string
---@field layer string
---@field rule string
---@field grantable boolean
---@field secret boolean a credential, which a grant to read would show
---@field text string

---@class flemma.sandbox.HostExplanation
---@field target string
---@field reachable boolean
---@field mode "open"|"filtered"|"proxied"|"isolated"
---@field layer string
---@field rule string
---@field text string

--- It looks at each path once, so it holds only for as long as is_current says.
---@class flemma.sandbox.Request
---@field release fun(self)
---@field add_grants fun(self)
---@field is_current fun(self, path: string?): boolean
---@field setting fun(self, key: string): any, string
---@field settings fun(self, group: string?): table
---@field expand fun(self, entry: string): string?, string?
---@field approval fun(self, tool: string): table
---@field judge fun(self, call: table): flemma.approval.Judgement?, string?
---@field forbid_writes fun(self)
---@field evaluation fun(self, source: table): string
---@field trust fun(self): boolean, string[], string?, string?
---@field project_refusal fun(self): string?, integer?
---@field record_trust fun(self): boolean?, string?
---@field flemma_layer fun(self, given: table): table?, string?
---@field writable_paths fun(self): string[]?, string?
---@field is_writable fun(self, path: string): boolean?, string?
---@field explain fun(self, path: string): flemma.sandbox.Explanation?, string?
---@field explain_host fun(self, text: string): flemma.sandbox.HostExplanation|false|nil, string?
---@field env_question fun(self, path: string): string[]?, string?
---@field close_env_question fun(self, path: string?): boolean?, string?
---@field too_wide fun(self): string|false|nil, string?
---@field select fun(self, registry: table, ask: function, wanted: string): string?, any, any, boolean?
---@field status fun(self, registry: table, ask: function, wanted: string): table
---@field doctor fun(self, status: table): table
---@field launcher fun(self, audit: table?): string[]?, string?
---@field wrap_directly fun(self, argv: string[]): string[]|false|nil, string?
---@field granted_paths fun(self): string[]?, any, string[]?, boolean?
---@field job fun(self, details: table): string?, string?
---@field history_job fun(self, details: table): string?, string?
---@field job_argv fun(self, job: string): string[]?, string?
---@field save_settings fun(self): string?, string?
---@field log_refusal fun(self, audit: table, refusal: flemma.sandbox.Refusal|flemma.tools.Violation): true?, string?
---@field place_for_output fun(self, path: string): string?, string

---@class flemma.sandbox.State
---@field request flemma.sandbox.Request
---@field bufnr integer?
---@field origin flemma.sandbox.Origin? for one that may answer other questions too
---@field users integer
---@field wrapper string[]? what wrap_command puts before any command, under a built-in backend
local State = {}
State.__index = State

---@param key string
---@return any value
---@return string layer
function State:setting(key)
  return self.request:setting(key)
end

---@return boolean
function State:enabled()
  return (self.request:setting("sandbox.enabled"))
end

--- What lacks trust, in a few words; nil if nothing does.
---@return string?
function State:distrust()
  if self.request:project_refusal() then
    return "the project's policy file is not trusted"
  end
  return not self.request:trust() and "the frontmatter is not trusted" or nil
end

--- Why confinement cannot stand in for the user's approval; nil when it can.
---@return string?
function State:needs_approval()
  if not self:enabled() then
    return "the sandbox is disabled"
  elseif self:distrust() then
    return self:distrust()
  end
  local selection, problem = backends.select(self.request)
  if not selection then
    return tostring(problem)
  end
  return self.request:too_wide() or nil
end

--- The last user frees its memory; the collector does not know how much that is.
function State:release()
  self.users = self.users - 1
  if self.users == 0 then
    self.request:release()
  end
end

---@param bufnr any
---@return integer?
---@return string? problem
function M.buffer(bufnr)
  if bufnr == nil then
    return nil
  elseif bufnr == 0 then
    return vim.api.nvim_get_current_buf()
  elseif type(bufnr) ~= "number" or bufnr % 1 ~= 0 or bufnr < 0 or bufnr >= 2 ^ 31 then
    return nil, "expected a buffer number, not " .. vim.inspect(bufnr)
  elseif not vim.api.nvim_buf_is_valid(bufnr) then
    return nil, "there is no buffer " .. bufnr
  end
  return bufnr
end

---@param core flemma.sandbox.Core
---@param bufnr integer?
---@param opts table?
---@param passed table?
---@return flemma.sandbox.Layer[]?
---@return string? problem
local function gather(core, bufnr, opts, passed)
  local layers, problem = config.lower_layers()
  local theirs = (passed or flemma_nvim.in_charge()) and flemma_nvim.adapter.settings()
  if layers and theirs then
    layers[#layers + 1], problem = theirs.layer(layers, bufnr, passed)
  end
  if layers and bufnr and not problem then
    local evaluated = frontmatter.get(bufnr)
    layers[#layers + 1], problem = evaluated.layer, evaluated.problem
  end
  if layers and theirs then
    layers[#layers + 1] = theirs.switch()
  end
  if layers and opts and not problem and not (type(opts) == "table" and next(opts) == nil) then
    layers[#layers + 1], problem = core.layer("opts", opts)
  end
  if not layers or problem then
    return nil, problem
  end
  layers[#layers + 1] = config.override_layer()
  return layers
end

---@param buffer integer? 0 for the current one; nil for the global settings alone
---@param opts table? trusted settings, shaped like setup()'s, that lie above frontmatter. With any, even
--- none at all in a table, the state is the caller's alone, and may be narrowed.
---@param passed table? the policy that flemma.nvim has passed to our backend
---@param path string? the only one that will be asked about
---@return flemma.sandbox.State?
---@return string? problem
function M.get(buffer, opts, passed, path)
  local core, unbuilt = native.load()
  local bufnr, invalid = M.buffer(buffer)
  if not core or invalid then
    return nil, unbuilt or invalid
  end
  local origin = not (opts or passed or flemma_nvim.in_charge()) and cache.origin(bufnr) or nil
  local kept = origin and cache.take(bufnr, origin, path)
  if kept then
    return kept
  end
  local layers, problem = gather(core, bufnr, opts, passed)
  if not layers then
    return nil, problem
  end
  local request, err = host.resolve(bufnr, layers, config.accepted(bufnr))
  if request and not config.is_locked() and request:setting("sandbox.locked") and config.engage_lock() then
    return M.get(buffer, opts, passed)
  elseif request then
    grants.add_to(request)
  end
  local state = request and setmetatable({ request = request, bufnr = bufnr, origin = origin, users = 1 }, State)
  if state and origin then
    cache.keep(state)
  end
  return state, err
end

--- Answers one question from a current state, and releases it.
---@param bufnr integer?
---@param opts table?
---@param answer fun(state: flemma.sandbox.State, argument: any): any, string?
---@param argument any
---@param path string? the only one that will be asked about
---@return any
---@return string? problem
function M.with(bufnr, opts, answer, argument, path)
  local state, problem = M.get(bufnr, opts, nil, path)
  if not state then
    return nil, problem
  end
  local result, err = answer(state, argument)
  state:release()
  return result, err
end

--- As `with`, for undo, which nothing that a project's file holds may prevent.
---@param bufnr integer?
---@param answer fun(state: flemma.sandbox.State): any, string?
---@return any
---@return string? problem
function M.despite_project(bufnr, answer)
  local result, problem = M.with(bufnr, nil, answer)
  local core = not result and native.load()
  local layers = core and gather(core, bufnr)
  local request = layers and host.resolve(bufnr, layers, config.accepted(bufnr), problem)
  if request then
    result = answer(setmetatable({ request = request, bufnr = bufnr, users = 1 }, State))
    request:release()
  end
  return result, not result and problem or nil
end

--- Why confinement cannot stand in for the user's approval in this buffer now; nil when it can.
---@param bufnr integer?
---@param read_only boolean? for a call that is to be kept to reading
---@return string?
function M.needs_approval(bufnr, read_only)
  if bufnr and not vim.api.nvim_buf_is_loaded(bufnr) then
    return "the chat was closed"
  end
  local state, problem = M.get(bufnr, read_only and {} or nil)
  if not state then
    return tostring(problem)
  elseif read_only then
    state.request:forbid_writes()
  end
  local why = state:needs_approval()
  state:release()
  return why
end

--- The argv of a subcommand that takes the editor's settings, as they are now, in place of the config files.
---@param name string
---@param words string[]
---@param bufnr integer? the chat whose frontmatter applies
---@param sandbox table? trusted settings, above the others
---@return string[]?
---@return string? problem
function M.program_argv(name, words, bufnr, sandbox)
  local path, problem = M.with(bufnr, sandbox and { sandbox = sandbox }, function(state)
    return state.request:save_settings()
  end)
  return path and vim.list_extend({ native.program, name, "--job", path }, words), problem
end

return M
