--- The core's status report, with what only the editor knows: how each tool would be approved.
local backends = require("flemma.sandbox.backends.registry")
local config = require("flemma.sandbox.settings.config")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local states = require("flemma.sandbox.settings.state")

local M = {}

local DECISIONS = { approve = "auto-approved", require_approval = "asks first", deny = "denied" }

--- A resolver's description cannot say which of the layers beneath frontmatter set the list.
---@param resolver table
---@return string
local function reason_of(resolver)
  local global = resolver.name == "urn:flemma:approval:config" and states.get()
  if not global then
    return resolver.description
  end
  local _, layer = global:setting("tools.auto_approve")
  global:release()
  return "tools.auto_approve; " .. layer
end

--- Only our own resolvers are asked: other people's may prompt, and judge a call by its input.
---@param state flemma.sandbox.State
---@param name string
---@param definition table
---@return table
local function describe_tool(state, name, definition)
  local facts = state.request:approval(name)
  if state:distrust() then
    return { name = name, auto_approved = false, decision = "refused", reason = state:distrust() }
  elseif facts.callback or #facts.modules > 0 then
    return { name = name, auto_approved = false, decision = "decided call by call", reason = "tools.auto_approve" }
  end
  local ours = require("flemma.sandbox.approval.resolvers").definitions
  for _, resolver in ipairs(require("flemma.sandbox.approval").get_all()) do
    local verdict = ours[resolver.name] and resolver.resolve(name, {}, { bufnr = state.bufnr })
    if verdict then
      return {
        name = name,
        auto_approved = verdict == "approve",
        decision = DECISIONS[verdict],
        reason = reason_of(resolver),
      }
    end
  end
  local relies_on_sandbox = vim.list_contains(definition.capabilities or {}, "can_auto_approve_if_sandboxed")
  local reason = relies_on_sandbox and state:needs_approval() or nil
  return { name = name, auto_approved = false, decision = DECISIONS.require_approval, reason = reason }
end

---@param bufnr integer?
---@return table
function M.report(bufnr)
  local state, problem = states.get(bufnr)
  if not state then
    return { state = "refusing", enabled = true, available = false, error = problem }
  end
  local status = backends.status(state.request)
  status.override, status.tools = config.override(), {}
  status.description = status.backend and (backends.get(status.backend) or {}).description
  if flemma_nvim.in_charge() then
    flemma_nvim.adapter.amend_status(status, state.bufnr)
  else
    for name, definition in vim.spairs(require("flemma.sandbox.tools.registry").get_all()) do
      table.insert(status.tools, describe_tool(state, name, definition))
    end
  end
  state:release()
  return status
end

return M
