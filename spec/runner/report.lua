-- Prints what became of each spec file, and the closing count.

local fs = require("spec.support.fs")

local M = {}

local totals = { passed = 0, failed = 0, skipped = 0 }

local function say(text)
  io.stdout:write(text, "\n")
  io.stdout:flush()
end

local function indent(text)
  return "    " .. vim.trim(text):gsub("\n", "\n    ")
end

--- The worker appends one event to a line as it goes, so that a crash still shows where it happened.
local function read_outcomes(job)
  local outcomes, last = {}, {}
  for line in (fs.read(job.directory .. "/events") or ""):gmatch("([^\n]+)\n") do
    last = vim.json.decode(line)
    if totals[last.status] then
      table.insert(outcomes, last)
    end
  end
  if last.status ~= "done" or job.code ~= 0 then
    local name = last.status == "started" and last.name or job.title
    table.insert(outcomes, { status = "failed", name = name, message = job.stopped or "Neovim exited " .. job.code })
  end
  for _, file in ipairs(vim.fn.glob(job.directory .. "/sanitizer.*", true, true)) do
    -- A process that is killed during its leak check leaves this line, or the file that was opened for it.
    local report = fs.read(file):gsub("==%d+==Unable to get registers from thread %d+%.\n", "")
    if report ~= "" then
      table.insert(outcomes, { status = "failed", name = "sanitizer report", message = report })
    end
  end
  return outcomes
end

function M.file(job)
  local counts, details = { passed = 0, failed = 0, skipped = 0 }, {}
  for _, outcome in ipairs(read_outcomes(job)) do
    if outcome.status == "skipped" and vim.env.CI == "true" then
      outcome.status, outcome.message = "failed", "CI allows no skips: " .. outcome.message
    end
    counts[outcome.status] = counts[outcome.status] + 1
    totals[outcome.status] = totals[outcome.status] + 1
    if outcome.status ~= "passed" then
      table.insert(details, ("  %s: %s\n%s"):format(outcome.status, outcome.name, indent(outcome.message)))
    end
  end
  if counts.failed > 0 and job.output ~= "" then
    table.insert(details, "  output:\n" .. indent(job.output:sub(-8000)))
  end
  local verdict = counts.failed > 0 and "FAIL" or "ok"
  table.insert(details, 1, ("%-4s %-64s %4d %6.1fs"):format(verdict, job.title, counts.passed, job.seconds))
  say(table.concat(details, "\n"))
end

--- Prints the closing line. A run in which nothing passed is a failure too.
function M.close()
  say(("%d passed, %d failed, %d skipped"):format(totals.passed, totals.failed, totals.skipped))
  return totals.failed == 0 and totals.passed > 0
end

return M
