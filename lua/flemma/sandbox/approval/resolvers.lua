--- The built-in links of the approval chain.
local modules = require("flemma.sandbox.core.modules")
local notify = require("flemma.sandbox.ui.notify")
local registry = require("flemma.sandbox.tools.registry")
local states = require("flemma.sandbox.settings.state")

local M = {}

M.SANDBOX = "urn:flemma:approval:sandbox"

--- What an `auto_approve` function or module may answer.
local ANSWERS = {
  [true] = "approve",
  [false] = "require_approval",
  approve = "approve",
  require_approval = "require_approval",
  deny = "deny",
}

--- Asks the user's own code. It may have been meant to say no, so when it fails the user is asked.
---@param decide function
---@return flemma.approval.Verdict?
local function consult(decide, ...)
  local ok, answer = pcall(decide, ...)
  if ok and (answer == nil or ANSWERS[answer]) then
    return ANSWERS[answer]
  end
  local why = ok and 'it must answer true, false, "deny" or nil' or tostring(answer)
  notify("tools.auto_approve failed, so the call waits for approval: " .. why, vim.log.levels.WARN)
  return "require_approval"
end

---@param name string
---@return function
local function module_resolver(name)
  return function(...)
    local module, err = modules.load(name)
    if not module or not vim.is_callable(module.resolve) then
      error(err or ("module '%s' exports no resolve function"):format(name), 0)
    end
    return module.resolve(...)
  end
end

---@return flemma.approval.Verdict?
local function from_config(state, tool, input, ctx)
  local approval = state.request:approval(tool)
  local verdict = approval.callback and consult(approval.callback, tool, input, ctx)
  for _, name in ipairs(approval.modules) do
    verdict = verdict or consult(module_resolver(name), tool, input, ctx)
  end
  verdict = verdict or (approval.listed == "config" and "approve" or nil)
  if verdict == "approve" and approval.removed then
    return nil
  end
  return verdict
end

---@return flemma.approval.Verdict?
local function from_frontmatter(state, tool)
  local approval = state.request:approval(tool)
  if approval.listed == "frontmatter" then
    return "approve"
  end
  return approval.removed and "require_approval" or nil
end

---@return flemma.approval.Verdict?
local function from_sandbox(state, tool)
  local approval, definition = state.request:approval(tool), registry.get(tool)
  local approves = state:setting("tools.auto_approve_sandboxed")
    and approval.configured
    and not approval.assigned
    and not approval.removed
    and definition ~= nil
    and vim.list_contains(definition.capabilities or {}, "can_auto_approve_if_sandboxed")
    and not state:needs_approval()
  return approves and "approve" or nil
end

---@return flemma.approval.Verdict?
local function catch_all(state)
  return state:setting("tools.require_approval") == false and "approve" or nil
end

---@param priority integer
---@param description string
---@param decide fun(state: table, tool: string, input: table, ctx: flemma.approval.Context): flemma.approval.Verdict?
---@return flemma.approval.Definition
local function resolver(priority, description, decide)
  return {
    priority = priority,
    description = description,
    resolve = function(tool, input, ctx)
      local state = states.get(ctx.bufnr)
      if not state then
        return "require_approval"
      end
      local verdict = decide(state, tool, input, ctx)
      state:release()
      return verdict
    end,
  }
end

---@type table<string, flemma.approval.Definition>
M.definitions = {
  ["urn:flemma:approval:config"] = resolver(100, "tools.auto_approve in setup()", from_config),
  ["urn:flemma:approval:frontmatter"] = resolver(90, "tools.auto_approve in frontmatter", from_frontmatter),
  [M.SANDBOX] = resolver(25, "Tools that the sandbox will confine", from_sandbox),
  ["urn:flemma:approval:catch-all"] = resolver(0, "Everything, when tools.require_approval is false", catch_all),
}

return M
