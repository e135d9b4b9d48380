--- `:Flemma sandbox:verify`: hands the buffer's policy to `flemma-sandbox verify`, and shows its report.
local backends = require("flemma.sandbox.backends.registry")
local confine = require("flemma.sandbox.run.confine")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")
local supervisor = require("flemma.sandbox.run.supervisor")
local trust = require("flemma.sandbox.settings.trust")
local window = require("flemma.sandbox.ui.window")

local M = {}

---@alias flemma.sandbox.Verified { report: table?, page: string[][][]?, error: string? }

--- A backend registered from Lua can wrap the probes only once the decoys are made, so the program asks then.
---@param request flemma.sandbox.Request
---@param backend string
---@param line string
---@return string answer
local function wrap_probes(request, backend, line)
  local question = vim.json.decode(line)
  local command, problem = backends.wrap_with(request, backend, question.command, question)
  return vim.json.encode({ command = command, error = problem })
end

---@param state flemma.sandbox.State
---@param on_end fun(outcome: flemma.sandbox.Verified)
---@return string? problem
local function start_job(state, on_end)
  local losses = backends.status(state.request).losses
  local confinement, problem = confine.decide(state)
  if not confinement then
    return problem
  end
  local job, err = state.request:job({ losses = confinement.backend and losses or nil })
  if not job then
    return err
  end
  local question, send = "", nil
  local on_stdout = vim.schedule_wrap(function(chunk)
    question = question .. chunk
    if send and vim.endswith(question, "\n") then
      send(wrap_probes(state.request, assert(confinement.backend), question))
    end
  end)
  send = select(2, supervisor.start(job, { on_stdout = on_stdout }, vim.schedule_wrap(on_end), "verify"))
end

--- Why our probes would say nothing about the commands that flemma.nvim runs, or nil.
---@param bufnr integer?
---@return string?
local function why_bypassed(bufnr)
  local state = flemma_nvim.in_charge() and require("flemma.sandbox.status.report").report(bufnr).state
  return state == "bypassed" and "some of flemma.nvim's tools do not go through this sandbox" or nil
end

---@param bufnr integer?
---@param on_end fun(outcome: flemma.sandbox.Verified)
function M.start(bufnr, on_end)
  trust.admit(bufnr, function(refusal)
    local state, problem = states.get(bufnr)
    problem = refusal or problem or why_bypassed(bufnr)
    local function finish(outcome)
      if state then
        state:release()
      end
      on_end(outcome)
    end
    problem = problem or start_job(assert(state), finish)
    if problem then
      finish({ error = problem })
    end
  end)
end

--- The report comes at a time of its own, and must not take the keys from somebody who is typing.
---@param page string[][][]
local function show_when_idle(page)
  if vim.fn.mode() ~= "n" and #vim.api.nvim_list_uis() > 0 or vim.fn.getcmdwintype() ~= "" then
    return vim.defer_fn(function()
      show_when_idle(page)
    end, 200)
  end
  window.show({ title = "flemma-sandbox verify", lines = page })
end

---@param bufnr integer?
function M.command(bufnr)
  M.start(bufnr, function(outcome)
    if not outcome.page then
      return notify("Cannot verify the sandbox: " .. (outcome.error or "it was interrupted"), vim.log.levels.ERROR)
    end
    show_when_idle(outcome.page)
  end)
end

return M
