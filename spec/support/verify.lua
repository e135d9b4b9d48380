-- Running verify, and reading its report.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- The program's report, with its exit status as `code`.
function M.run(...)
  local result = process.program({ "verify", "--json", ... })
  assert(result.stdout ~= "", result.stderr)
  return vim.tbl_extend("error", vim.json.decode(result.stdout), { code = result.code })
end

--- The editor's outcome: { report, page } or { error }.
function M.in_editor(bufnr)
  local outcome
  require("flemma.sandbox.commands.verify").start(bufnr, function(ended)
    outcome = ended
  end)
  return world.eventually(function()
    return outcome
  end, 60)
end

--- The first probe of that name, about `path` if one is given.
function M.probe(report, name, path)
  for _, probe in ipairs(report.probes) do
    if probe.name == name and (not path or probe.path == path) then
      return probe
    end
  end
  error(("no probe %s %s"):format(name, path or ""), 2)
end

function M.result(report, name, path)
  return M.probe(report, name, path).result
end

--- What each probe with this result tried.
function M.with_result(report, result)
  local texts = {}
  for _, probe in ipairs(report.probes) do
    texts[#texts + 1] = probe.result == result and probe.text or nil
  end
  return texts
end

--- Each file beneath the directories, with all that says whether it has been touched.
function M.files(...)
  local files = {}
  for _, directory in ipairs({ ... }) do
    for name in vim.fs.dir(directory, { depth = 20 }) do
      local path = directory .. "/" .. name
      local info = vim.uv.fs_lstat(path)
      local is_file = info and info.type == "file"
      files[path] = is_file and { info.ino, info.mode, info.ctime, info.mtime, fs.read(path) } or true
    end
  end
  return files
end

--- The decoys in this spec's world.
function M.decoys()
  return vim.fs.find(function(name)
    return name:find("flemma-verify-", 1, true) ~= nil
  end, { path = world.root, limit = math.huge })
end

return M
