--- Amends our status report with what flemma.nvim really does now.
local approval = require("flemma.sandbox.adapters.flemma.approval")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local tools = require("flemma.sandbox.adapters.flemma.tools")

---@return boolean
local function has_resolver()
  local asked, found = pcall(function()
    return require("flemma.tools.approval").get(flemma_nvim.RESOLVER)
  end)
  return asked and found ~= nil
end

---@param name string
---@param asks boolean
---@return table
local function describe_foreign(name, asks)
  local is_built_in = vim.list_contains(tools.NAMES, name)
  return {
    name = name,
    confined = false,
    decision = asks and "not confined; asks first" or "not confined; flemma.nvim may approve it",
    reason = is_built_in and "replaced, or this version of flemma.nvim lacks our hook" or "it is not one of our tools",
  }
end

--- A warning for a backend of flemma.nvim's that the user has chosen over ours, or nil.
---@param bufnr integer?
---@return string?
local function other_backend(bufnr)
  local sandbox = assert(flemma_nvim.sandbox)
  local chosen = sandbox.resolve_config(bufnr).backend
  if chosen == "auto" or chosen == "required" then
    chosen = sandbox.get_all()[1].name
  end
  local message = "flemma.nvim's backend %s serves only tools that are not ours, and lacks our guards; set its "
    .. "sandbox.backend to %q"
  return chosen ~= flemma_nvim.BACKEND and message:format(chosen, flemma_nvim.BACKEND) or nil
end

--- Adds `flemma_nvim`, `tools`, and `outside`: the names of the tools that do not run through us.
---@param status table
---@param bufnr integer?
return function(status, bufnr)
  local resolves, bypassed = has_resolver(), false
  status.flemma_nvim, status.tools, status.outside, status.warnings = true, {}, {}, status.warnings or {}
  for _, name in ipairs(tools.names()) do
    if tools.is_ours(name) then
      table.insert(
        status.tools,
        { name = name, confined = status.state == "confined", decision = "runs through this sandbox" }
      )
    else
      local tool = describe_foreign(name, resolves and not approval.is_vouched_for(name))
      bypassed = bypassed or vim.list_contains(tools.NAMES, name)
      table.insert(status.tools, tool)
      table.insert(status.outside, name)
      table.insert(status.warnings, ("The tool %s is %s (%s)"):format(name, tool.decision, tool.reason))
    end
  end
  if not resolves then
    table.insert(status.warnings, "Our hook in flemma.nvim's approval chain is gone, so it alone approves calls")
  end
  status.warnings[#status.warnings + 1] = other_backend(bufnr)
  if status.state == "unconfined" then
    status.state = "refusing"
  end
  if bypassed and status.state ~= "off" then
    status.state = "bypassed"
  end
end
