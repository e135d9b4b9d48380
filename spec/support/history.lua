-- The history of the current spec's project, through the program.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

function M.argv(script, options)
  return vim.list_extend(vim.list_extend({ process.PROGRAM, "run" }, options or {}), { "--", "bash", "-c", script })
end

--- Runs a script in the sandbox, whatever its status.
function M.run(script, options)
  return process.run(M.argv(script, options))
end

--- The report of `history ...`, with its exit status as `code`.
function M.show(...)
  return process.report({ "history", "--json", ... })
end

--- The same for `undo ...`.
function M.try_undo(...)
  return process.report({ "undo", "--json", ... })
end

--- An undo that must succeed in full.
function M.undo(...)
  local report = M.try_undo(...)
  assert(report.code == 0, vim.inspect(report))
  return report
end

--- The entries' summaries, from the oldest.
function M.summaries(...)
  return vim.fn.reverse(vim.tbl_map(function(entry)
    return entry.summary
  end, M.show("--limit", "1000", ...).entries))
end

--- The reasons of what an undo held back, by path.
function M.held(report)
  local reasons = {}
  for _, item in ipairs(report.held) do
    reasons[item.path] = item.reason
  end
  return reasons
end

function M.store()
  return ("%s/flemma-sandbox/history/%s"):format(world.state, vim.fn.sha256(world.project):sub(1, 32))
end

function M.store_size()
  local size = 0
  for name in vim.fs.dir(M.store()) do
    size = size + vim.uv.fs_stat(M.store() .. "/" .. name).size
  end
  return size
end

--- The id of the project's recorder, or nil.
function M.recorder()
  return process.matching("\0record\0" .. M.store())[1]
end

function M.kill_recorder()
  local pid = assert(M.recorder())
  assert(process.signal(pid, "sigkill", { "flemma-sandbox" }))
  world.eventually(function()
    return M.recorder() ~= pid
  end)
end

--- Starts a run that does `before`, and waits. The returned function lets it go on to `after`, and gives its result.
function M.pause(before, after, options)
  local gate = ("%s/gate.%d"):format(world.tmp, vim.uv.hrtime())
  local script = ("%s; echo ready; until [ -e %q ]; do sleep 0.01; done; %s"):format(before, gate, after or ":")
  local run = process.start(M.argv(script, options))
  world.eventually(function()
    return run.stdout() == "ready\n"
  end)
  return function()
    fs.write(gate)
    return run.wait()
  end, run
end

--- Lines "1" to "count", where `changes` replaces some by their numbers.
function M.lines(count, changes)
  local lines = {}
  for number = 1, count do
    lines[number] = (changes or {})[number] or tostring(number)
  end
  return table.concat(lines, "\n") .. "\n"
end

return M
