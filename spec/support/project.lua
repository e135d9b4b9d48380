-- The project's policy file.

local assert = require("luassert")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = { NAME = ".flemma-sandbox.json" }

function M.path(directory)
  return (directory or world.project) .. "/" .. M.NAME
end

--- `settings` is a table, or the file's text.
function M.write(settings, directory)
  return fs.write(M.path(directory), type(settings) == "string" and settings or vim.json.encode(settings))
end

--- Settings that make `world.outside` writable, with more of `policy`.
function M.opening(more)
  return { policy = vim.tbl_extend("error", { rw_paths = { ["$append"] = world.outside } }, more or {}) }
end

function M.trust(directory)
  return process.output({ process.PROGRAM, "trust", "--yes" }, { cwd = directory })
end

function M.run(script, directory, options)
  local args = vim.list_extend({ "run" }, options or {})
  return process.program(vim.list_extend(args, { "--", "sh", "-c", script }), { cwd = directory })
end

--- Whether a command gets to write in `world.outside`.
function M.escapes(directory, options)
  M.run(": >" .. world.outside .. "/file", directory, options)
  return os.remove(world.outside .. "/file") ~= nil
end

--- Nothing is launched there, and the message has each of the other arguments.
function M.refuses(directory, ...)
  local result = M.run("echo ran", directory)
  assert.same({ 2, "" }, { result.code, result.stdout }, result.stderr)
  expect.contains(result.stderr, ...)
  return result.stderr
end

return M
