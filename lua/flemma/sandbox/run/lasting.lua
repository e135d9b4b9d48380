--- The lasting sandboxes and their jobs, as the program's `ps` and `stop` have them.
local program = require("flemma.sandbox.core.program")

local M = {}

---@class flemma.sandbox.Listed
---@field name string
---@field agent string?
---@field calls { pid: integer }[]?
---@field jobs { job: integer, command: string, output: string }[]?

--- It waits a second at most for one that does not answer.
---@param name string? of the only one that is wanted
---@return flemma.sandbox.Listed[]
---@return string? complaint
function M.list(name)
  local report, complaint = program.records({ "ps", "--json", "--", name })
  return report and report["sandboxes"] or {}, complaint
end

--- A job may take seconds to end, so this does not wait.
---@param name string
---@param job integer|string|nil nil closes the sandbox
---@param on_done fun(problem: string?)
function M.stop(name, job, on_done)
  local finish = vim.schedule_wrap(function(result)
    local complaint = vim.trim(result.stderr):gsub("^flemma%-sandbox: ", "")
    on_done(result.code ~= 0 and (complaint ~= "" and complaint or "it did not end in time") or nil)
  end)
  program.start({ "stop", "--", name, job and tostring(job) }, nil, finish)
end

return M
