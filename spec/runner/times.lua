-- How long each spec file took when it was last measured. That decides which start first, and which are quick.

local M = {}

--- Three files run at once, so this leaves a third of a minute for laying the run out, and for new files.
local QUICK_SECONDS = 120

local function path_in(checkout)
  return checkout .. "/spec/runner/seconds.txt"
end

--- Seconds by file.
function M.read(checkout)
  local seconds = {}
  for line in io.lines(path_in(checkout)) do
    local file, number = line:match("^(%S+) (%S+)$")
    seconds[assert(file, "seconds.txt: " .. line)] = tonumber(number)
  end
  return seconds
end

--- Sorts jobs so that no long one is left to run alone at the end. A file that was never measured may be long.
function M.longest_first(jobs, seconds)
  table.sort(jobs, function(a, b)
    local first, second = seconds[a.file] or math.huge, seconds[b.file] or math.huge
    return first > second or (first == second and a.title < b.title)
  end)
end

--- As many of the files as fit in the time, shortest first. One that was never measured is new, so it is among them.
function M.quick(files, seconds)
  table.sort(files, function(a, b)
    local first, second = seconds[a] or 0, seconds[b] or 0
    return first < second or (first == second and a < b)
  end)
  local total = 0
  return vim.tbl_filter(function(file)
    total = total + (seconds[file] or 0)
    return total <= QUICK_SECONDS
  end, files)
end

--- Replaces the times of the files that these jobs ran, and forgets files that have gone.
function M.record(checkout, jobs)
  local measured, lines = {}, {}
  for _, job in ipairs(jobs) do
    measured[job.file] = (measured[job.file] or 0) + job.seconds
  end
  for file, seconds in vim.spairs(vim.tbl_extend("force", M.read(checkout), measured)) do
    if vim.uv.fs_stat(checkout .. "/" .. file) then
      table.insert(lines, ("%s %.1f"):format(file, seconds))
    end
  end
  assert(vim.fn.writefile(lines, path_in(checkout)) == 0)
end

return M
