--- Puts a call to the core, which weighs its risk against the approval preset and the Plan.
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")
local registry = require("flemma.sandbox.tools.registry")
local states = require("flemma.sandbox.settings.state")

local M = {}

M.PRESET = "urn:flemma:approval:preset"

local FULL_WARNING = 'tools.approval_preset is "full": calls run unasked, even destructive or unconfined ones'

---@class flemma.approval.Judgement
---@field risk string
---@field forbidden? flemma.tools.Refusal the Plan forbids what the tool declares
---@field refused? flemma.tools.Refusal by the preset
---@field permit? "always"|"confined"|"read-only" the terms on which the preset lets it through
---@field problem? string why it could not be judged

---@param value any
---@return string?
local function text(value)
  return type(value) == "string" and not value:find("\0", 1, true) and value or nil
end

---@param bufnr integer?
---@param tool string
---@param input table
---@return flemma.approval.Judgement
function M.judge(bufnr, tool, input)
  local judgement, problem = states.with(bufnr, nil, function(state)
    local definition, fields = registry.get(tool) or {}, type(input) == "table" and input or {}
    return state.request:judge({
      tool = text(tool) or "?",
      capabilities = vim.tbl_filter(text, definition.capabilities or {}),
      builtin = definition.builtin,
      command = text(fields.command),
      path = text(fields.path),
      directory = state.request:expand((state:setting("tools.bash.cwd"))) or host.workspace(),
    })
  end)
  return judgement or { risk = "unknown", problem = problem }
end

--- Why the terms of the permit cannot be kept now; nil when they can.
---@param bufnr integer?
---@param permit string
---@return string?
function M.needs_approval(bufnr, permit)
  if permit == "always" then
    notify.once(FULL_WARNING, vim.log.levels.WARN)
    return nil
  end
  return states.needs_approval(bufnr, permit == "read-only")
end

--- Has the last word on what the resolvers answered, unless that was to deny.
---@param judgement flemma.approval.Judgement
---@param bufnr integer?
---@param verdict flemma.approval.Verdict
---@param source string
---@return flemma.approval.Verdict
---@return string source
---@return flemma.tools.Refusal?
function M.overrule(judgement, bufnr, verdict, source)
  local refusal, permit = judgement.forbidden or judgement.refused, judgement.permit
  if refusal then
    return "deny", M.PRESET, refusal
  elseif judgement.problem and verdict == "approve" then
    return "require_approval", M.PRESET
  end
  local open = verdict == "approve" or source == "default"
  if not permit or not open then
    return verdict, source
  elseif not M.needs_approval(bufnr, permit) then
    return "approve", M.PRESET
  elseif permit == "read-only" then
    return "require_approval", M.PRESET
  end
  return verdict, source
end

return M
