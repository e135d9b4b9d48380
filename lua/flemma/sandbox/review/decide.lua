--- Applying, discarding, editing and undoing, with what the user is asked before and told after.
local buffers = require("flemma.sandbox.review.buffers")
local notify = require("flemma.sandbox.ui.notify")
local query = require("flemma.sandbox.review.query")
local text = require("flemma.sandbox.ui.text")

local M = {}

local MOST_NAMED = 5

---@param question string
---@return boolean
function M.confirm(question)
  return vim.fn.confirm(text.inert(question), "&Yes\n&No", 2) == 1
end

--- A line for each of the first paths that were held back.
---@param report flemma.sandbox.Report
---@return string[]
function M.held_back(report)
  local lines, held = {}, report.held or {}
  for _, change in ipairs(vim.list_slice(held, 1, MOST_NAMED)) do
    table.insert(lines, ("%s is held back: %s"):format(text.inert(change.path), change.reason))
  end
  if #held > MOST_NAMED then
    table.insert(lines, ("%d more are held back"):format(#held - MOST_NAMED))
  end
  return lines
end

---@param report flemma.sandbox.Report
local function show_report(report)
  local lines = vim.list_extend({ report.error or report.summary }, M.held_back(report))
  vim.list_extend(lines, report.notes)
  local levels = vim.log.levels
  notify(table.concat(lines, "\n"), report.error and levels.ERROR or #lines > 1 and levels.WARN or levels.INFO)
end

---@param verb "apply"|"discard"|"edit"|"undo"
---@param question flemma.sandbox.StageQuestion
---@param on_done fun(report: flemma.sandbox.Report)?
function M.run(verb, question, on_done)
  question.unsaved = buffers.unsaved()
  function question.on_progress(done, total)
    vim.api.nvim_echo({ { ("flemma-sandbox: %s, %d of %d"):format(verb, done, total) } }, false, {})
    vim.cmd.redraw()
  end
  query(verb, question, function(report)
    -- The window has no --force, so it asks.
    if
      report.in_the_way
      and question.undoable
      and M.confirm(report.in_the_way .. " has changed since. Undo anyway, and lose that?")
    then
      return M.run(verb, vim.tbl_extend("force", question, { force = true }), on_done)
    end
    if report.applied or report.undone then
      buffers.reload(report.workspace, report.applied or report.undone or {})
    end
    if not question.words then
      vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaSandboxStage", modeline = false, data = { action = verb } })
    end
    vim.cmd.redraw()
    show_report(report)
    if on_done then
      on_done(report)
    end
  end)
end

return M
