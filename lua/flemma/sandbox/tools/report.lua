--- Tells listeners and the audit log what becomes of a call.
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")
local violation = require("flemma.sandbox.tools.violation")

local M = {}

---@param event string
---@param request flemma.tools.Request
---@param extra table?
function M.announce(event, request, extra)
  local data = { bufnr = request.bufnr, tool_name = request.call.name, tool_id = request.call.id }
  local opts = { pattern = event, modeline = false, data = vim.tbl_extend("force", data, extra or {}) }
  local ok, err = pcall(vim.api.nvim_exec_autocmds, "User", opts)
  if not ok then
    notify(("A handler of %s failed: %s"):format(event, err), vim.log.levels.ERROR)
  end
end

--- What the audit log says of a call.
---@param request flemma.tools.Request
---@return table
function M.audit(request)
  local call = request.call
  local subject = call.input.command or call.input.path or call.input.pattern
  return {
    tool = call.name,
    id = call.id,
    command = type(subject) == "string" and subject or nil,
    approved_by = request.approved_by,
    risk = request.risk ~= "unknown" and request.risk or nil, -- the core may tell more from the argv
  }
end

--- The result of a call that is refused before it starts.
---@param refusal flemma.tools.Refusal
---@return flemma.chat.Answer
function M.answer(refusal)
  return { status = "error", body = violation.append(refusal.text, refusal) }
end

---@param request flemma.tools.Request
---@param refusal flemma.tools.Refusal
function M.log_refusal(request, refusal)
  local found = assert(violation.from(refusal))
  states.with(request.bufnr, nil, function(state)
    local audit = vim.tbl_extend("keep", M.audit(request), { command = request.call.name })
    local _, problem = state.request:log_refusal(audit, found)
    if problem then
      notify.once(problem, vim.log.levels.WARN)
    end
  end)
end

--- For once that result is written.
---@param request flemma.tools.Request
---@param refusal flemma.tools.Refusal
function M.refused(request, refusal)
  local found = violation.from(refusal)
  M.log_refusal(request, refusal)
  M.announce("FlemmaToolFinished", request, { status = "error", violation = found, refusals = { found } })
end

return M
