--- A confined command in a terminal window.
local audit = require("flemma.sandbox.run.audit")
local host = require("flemma.sandbox.core.host")
local launch = require("flemma.sandbox.run.launch")
local notify = require("flemma.sandbox.ui.notify")
local refusals = require("flemma.sandbox.run.refusals")
local supervisor = require("flemma.sandbox.run.supervisor")
local trust = require("flemma.sandbox.settings.trust")
local watch = require("flemma.sandbox.run.watch")

local M = {}

local RUNS_SEARCHED = 20

--- A terminal job has no descriptor to spare for the outcome, so that is read from the log.
---@param pid integer the supervisor's
---@param bufnr integer?
local function take_outcome(pid, bufnr)
  local record = vim.iter(audit.latest(RUNS_SEARCHED) or {}):rfind(function(candidate)
    return vim.endswith(candidate.run, ("-%x"):format(pid))
  end) or {}
  refusals.record(bufnr, nil, record.refusals or {})
  for _, alarm in ipairs(record.alarms or {}) do
    if not watch.has_told(alarm) then
      notify(alarm, vim.log.levels.WARN)
    end
  end
end

--- Opens the window on an argv that starts our program.
---@param argv string[]
---@param title string
---@param bufnr integer?
function M.start(argv, title, bufnr)
  vim.cmd("botright new")
  local pid
  local options = {
    on_exit = vim.schedule_wrap(function()
      take_outcome(pid, bufnr)
    end),
  }
  if vim.fn.has("nvim-0.11") == 1 then
    options.term = true
    pid = vim.fn.jobpid(vim.fn.jobstart(argv, options))
  else
    ---@diagnostic disable-next-line: deprecated
    pid = vim.fn.jobpid(vim.fn.termopen(argv, options))
  end
  vim.b.flemma_sandbox_chat = bufnr
  -- Neovim would name it after our program. Not term://, which a restored session would run unconfined,
  -- and not ending in the command, whose last word could make it pass for a .chat file.
  local buffers = vim.fn.bufnr("$")
  vim.api.nvim_buf_set_name(0, ("sandbox://%s (%d)"):format(title, pid))
  if vim.fn.bufnr("$") > buffers then -- renaming leaves a buffer with the old name behind
    vim.api.nvim_buf_delete(vim.fn.bufnr("$"), { force = true })
  end
  vim.cmd.startinsert()
end

--- The command joins the chat's sandbox, and so sees its jobs.
---@param argv string[]
---@param bufnr integer? the chat whose policy applies
function M.open(argv, bufnr)
  trust.admit(bufnr, function(problem)
    local supervised
    if not problem then
      supervised, problem = launch.terminal_argv(argv, bufnr)
    end
    if not supervised then
      return notify(tostring(problem), vim.log.levels.ERROR)
    end
    supervisor.hold(host.sandbox_name(bufnr))
    watch.start()
    M.start(supervised, vim.fn.strcharpart(require("flemma.sandbox.ui.text").inert(argv[#argv]), 0, 60), bufnr)
  end)
end

return M
