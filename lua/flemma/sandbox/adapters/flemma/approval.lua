--- The last word on what flemma.nvim's approval chain answers.
local buffer = require("flemma.sandbox.chat.buffer")
local gate = require("flemma.sandbox.approval.gate")
local report = require("flemma.sandbox.tools.report")
local resolvers = require("flemma.sandbox.approval.resolvers")
local states = require("flemma.sandbox.settings.state")
local tools = require("flemma.sandbox.adapters.flemma.tools")

local M = {}

--- Who approves each call that has been through the chain and has yet to run.
---@type table<string, { by: string, name: string, input: table }>
local approvals = {}
local asking = false

---@param ctx { bufnr: integer?, tool_id: string? }
---@return string
local function key_of(ctx)
  return ("%s %s"):format(ctx.bufnr, ctx.tool_id)
end

--- What the chain answers without us.
---@return flemma.approval.Verdict
---@return string source
local function ask_chain(name, input, ctx)
  asking = true
  local asked, verdict, source = pcall(function()
    return require("flemma.tools.approval").resolve_with_source(name, input, ctx)
  end)
  asking = false
  return asked and verdict or "require_approval", asked and source or "flemma.nvim"
end

--- Whether our own tools.auto_approve has this very name. A preset in it stands for our tools, not for a replacement.
---@param name string
---@return boolean
function M.is_vouched_for(name)
  local state = states.get()
  if not state then
    return false
  end
  local listed = state:setting("tools.auto_approve")
  state:release()
  return type(listed) == "table" and vim.list_contains(listed, name)
end

---@return flemma.approval.Verdict
---@return string source
---@return flemma.tools.Refusal?
local function decide(name, input, ctx)
  local verdict, source = ask_chain(name, input, ctx)
  if verdict == "deny" then
    return verdict, source
  elseif source == resolvers.SANDBOX and states.needs_approval(ctx.bufnr) then
    verdict, source = "require_approval", "default"
  end
  local judgement, is_ours = gate.judge(ctx.bufnr, name, input), tools.is_ours(name)
  if is_ours and judgement.forbidden then
    return verdict, source -- it is refused when it runs, where the result can say why
  end
  local refusal
  verdict, source, refusal = gate.overrule(judgement, ctx.bufnr, verdict, source)
  if verdict == "approve" and not (is_ours or judgement.permit == "always" or M.is_vouched_for(name)) then
    return "require_approval", source
  end
  return verdict, source, refusal
end

--- flemma.nvim marks a call as denied, and on its next turn answers it with a fixed line. In between, this makes it a
--- rejection, whose text is passed on. Approving it, to refuse it as it runs, would leave `(approved)` in the chat.
---@param request table
---@param refusal flemma.tools.Refusal
local function explain(request, refusal)
  vim.schedule(function()
    local bufnr = request.bufnr
    local call = vim.api.nvim_buf_is_loaded(bufnr) and buffer.latest(buffer.read(bufnr).calls, request.call.id)
    if call and call.result and call.result.status == "denied" then
      buffer.write(bufnr, { [call.index] = { status = "rejected", body = report.answer(refusal).body } })
    end
  end)
  report.log_refusal(request, refusal)
end

--- The resolver. flemma.nvim skips one that raises, so this never does.
---@param name string
---@param input table
---@param ctx { bufnr: integer?, tool_id: string? }
---@return flemma.approval.Verdict?
function M.resolve(name, input, ctx)
  if asking then
    return nil
  end
  local decided, verdict, source, refusal = pcall(decide, name, input, ctx)
  if not decided then
    return "require_approval"
  elseif (ctx.tool_id or "") == "" then -- a question from its status view
    return verdict
  elseif refusal then
    pcall(explain, { bufnr = ctx.bufnr, call = { name = name, id = ctx.tool_id, input = input } }, refusal)
  end
  approvals[key_of(ctx)] = { by = verdict == "approve" and source or "user", name = name, input = vim.deepcopy(input) }
  return verdict
end

--- Who approved a call that is about to run: a resolver, "user", or "file" when the chain was not asked.
---@param name string
---@param input table
---@param ctx { bufnr: integer, tool_id: string }
---@return string
function M.take(name, input, ctx)
  local approval = approvals[key_of(ctx)]
  approvals[key_of(ctx)] = nil
  return approval and approval.name == name and vim.deep_equal(approval.input, input) and approval.by or "file"
end

--- The same for a tool that is not ours, of which we see only the events.
---@param event { bufnr: integer?, tool_id: string? }
---@return string?
function M.approver(event)
  return event.tool_id and (approvals[key_of(event)] or { by = "file" }).by
end

---@param event { bufnr: integer?, tool_id: string? }
function M.call_finished(event)
  approvals[key_of(event)] = nil
end

return M
