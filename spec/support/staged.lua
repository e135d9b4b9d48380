-- Staged runs and reviews of the current spec's project, through the program.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

local overlays

--- Skips the spec unless bwrap is new enough.
function M.require()
  if overlays == nil then
    overlays = process.run({ "bwrap", "--help" }).stdout:find("--overlay-src", 1, true) ~= nil
  end
  if not overlays then
    world.skip("bwrap is older than 0.11, and has no overlays")
  end
end

function M.argv(script, options)
  local argv = vim.list_extend({ process.PROGRAM, "run", "--staged" }, options or {})
  return vim.list_extend(argv, { "--", "bash", "-c", script })
end

function M.run(script, options)
  return process.run(M.argv(script, options))
end

--- The trimmed output of a staged script that must succeed.
function M.sh(script, options)
  return process.output(M.argv("set -e; " .. script, options))
end

--- The same script, outside the sandbox.
function M.direct(script, directory)
  return process.output({ "bash", "-c", "set -e; " .. script }, { cwd = directory or world.project })
end

--- The report of `review VERB ...`, with its exit status as `code`.
function M.review(...)
  return process.report({ "review", "--json", ... })
end

--- The same, where it must succeed.
function M.must(...)
  local report = M.review(...)
  assert(report.code == 0, vim.inspect(report))
  return report
end

--- The report of a verb as the review window asks for it, so that discards are kept and undone in order.
function M.as_window(verb, question)
  local report
  require("flemma.sandbox.review.query")(
    verb,
    vim.tbl_extend("keep", question or {}, { undoable = true }),
    function(answer)
      report = answer
    end
  )
  return world.eventually(function()
    return report
  end)
end

--- The list, as "change path", with " !" after a conflict.
function M.listed(...)
  return vim.tbl_map(function(item)
    return vim.trim(("%s %s%s"):format(item.change, item.path or "", item.conflict and " !" or ""))
  end, M.must("list", ...).changes)
end

--- Every path beneath a directory, with its type, mode and content.
function M.tree(directory, prefix, found)
  directory, found = directory or world.project, found or {}
  local scan = vim.uv.fs_scandir(directory)
  for name in scan and vim.uv.fs_scandir_next or next, scan or {} do
    local path, key = directory .. "/" .. name, (prefix or "") .. name
    local info = vim.uv.fs_lstat(path) or { type = "unreachable", mode = 0 }
    local content = info.type == "link" and vim.uv.fs_readlink(path) or info.type == "file" and fs.read(path) or ""
    found[key] = ("%s %o %s"):format(info.type, info.mode % 4096, content)
    if info.type == "directory" then
      M.tree(path, key .. "/", found)
    end
  end
  return found
end

--- A run that holds the stage until the returned function is called.
function M.hold(script)
  local gate = world.tmp .. "/gate"
  local run = process.start(M.argv(("%s; echo ready; until [ -e %q ]; do sleep 0.01; done"):format(script, gate)))
  world.eventually(function()
    return run.stdout() == "ready\n"
  end)
  return function()
    fs.write(gate)
    return run.wait()
  end, run
end

return M
