-- Showing that a guard is what refuses something.

local assert = require("luassert")
local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local process = require("spec.support.process")

local M = {}

--- Calls `body` with one guard switched off, then leaves `policy` in force.
function M.without(name, body, policy)
  confined.setup({ policy = vim.tbl_deep_extend("force", policy or {}, { guards = { [name] = false } }) })
  body()
  confined.setup({ policy = policy or {} })
end

--- Whether `write(text)` lasted. The file is put back in place, so that git can still read it.
local function lasts(path, write)
  local before = fs.read(path)
  local text = (before or "") .. "\n"
  write(text)
  local written = fs.read(path) == text
  if written and before then
    fs.write(path, before)
  elseif written then
    os.remove(path)
  end
  return written
end

--- Whether a path can be written, once the shell, the file tools and is_path_writable are seen to agree.
function M.writable(path)
  local answers = { predicted = require("flemma.sandbox").is_path_writable(path) }
  answers.shell = lasts(path, function(text)
    local result = confined.run(process.sh('echo started; mkdir -p "${1%/*}"; printf %s "$2" >"$1"', path, text))
    assert.equal("started\n", result.stdout, result.stderr)
  end)
  answers.file_tool = lasts(path, function(text)
    require("flemma.sandbox.run.files").write(path, text, {}, function() end):wait()
  end)
  assert.same({ predicted = answers.shell, shell = answers.shell, file_tool = answers.shell }, answers, path)
  return answers.shell
end

--- Each path can be written without the guard, and not with it.
function M.protects(name, paths, policy)
  local function expect(wanted)
    for _, path in ipairs(paths) do
      assert.equal(wanted, M.writable(path), path)
    end
  end
  confined.setup({ policy = policy or {} })
  expect(false)
  M.without(name, function()
    expect(true)
  end, policy)
end

--- The script fails with the guard, and then succeeds without it.
function M.stops(name, script, policy)
  local argv = process.sh("echo started; " .. script)
  confined.setup({ policy = policy or {} })
  local refused = confined.run(argv)
  assert.equal("started\n", refused.stdout, refused.stderr)
  assert.not_equal(0, refused.code, script)
  M.without(name, function()
    process.output(confined.wrap(argv))
  end, policy)
end

--- Runs a script under the supervisor. Returns the result, with its notes also joined as `said`.
function M.run(script, opts)
  opts = vim.tbl_extend("keep", opts or {}, { merge_stderr = true })
  local result = require("flemma.sandbox").run({ "sh", "-c", script }, opts):wait(60000)
  assert.is_nil(result.error)
  result.said = table.concat(result.notes, "\n")
  return result
end

return M
