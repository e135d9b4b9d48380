-- Showing that a setting is what refuses something.

local assert = require("luassert")
local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local world = require("spec.support.world")

local M = {}

--- Puts `settings` in force and runs a script under the supervisor. Options are those of run().
function M.run(settings, script, opts)
  confined.setup(settings)
  return guard.run(script, opts)
end

--- The trimmed output of a script that must succeed.
function M.output(settings, script, opts)
  local result = M.run(settings, script, opts)
  assert.equal(0, result.code, script .. "\n" .. result.stdout)
  return vim.trim(result.stdout)
end

--- The script fails under `settings`, and then succeeds under `without` (the defaults). Returns the failure.
function M.stops(settings, script, without)
  local refused = M.run(settings, script)
  assert.not_equal(0, refused.code, script .. "\n" .. refused.stdout)
  M.output(without or {}, script)
  return refused
end

--- The Lua source that returns `settings`.
function M.source(settings)
  return "return " .. vim.inspect(settings)
end

--- Writes the user's config file, or the one named beside it.
function M.file(settings, name)
  local text = type(settings) == "string" and settings or M.source(settings)
  return fs.write(world.config .. "/flemma-sandbox/" .. (name or "config.lua"), text)
end

--- { a = { b = value } } for "a.b".
function M.nest(name, value)
  for part in vim.iter(vim.split(name, ".", { plain = true })):rev() do
    value = { [part] = value }
  end
  return value
end

--- Skips the spec on a kernel without Landlock ABI 9.
function M.needs_socket_rules()
  confined.setup({ backend = "landlock", policy = { sockets = true } })
  if table.concat(require("flemma.sandbox").status().losses):find("ABI 9") then
    world.skip("this kernel has no Landlock ABI 9")
  end
  confined.setup({})
end

--- Listens on a Unix socket until the spec ends, and returns its path.
function M.listen(path)
  local listener = assert(vim.uv.new_pipe())
  fs.mkdir(vim.fs.dirname(path))
  assert(listener:bind(path))
  assert(listener:listen(64, function()
    local client = assert(vim.uv.new_pipe())
    listener:accept(client)
    client:close()
  end))
  world.defer(function()
    listener:close()
  end)
  return path
end

--- A script that connects to a Unix socket.
function M.connect(path)
  local program =
    [[socket(S, AF_UNIX, SOCK_STREAM, 0); $_ = shift; connect(S, pack_sockaddr_un(s/^@/\0/r)) or die "$_: $!\n"]]
  return ("perl -MSocket -e '%s' '%s'"):format(program, path)
end

return M
