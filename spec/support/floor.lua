-- For #root specs: a normal user in a mount namespace whose /etc has the spec's own files laid over it.
-- The real /etc is never written.

local editor = require("spec.support.editor")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = { PATH = "/etc/flemma-sandbox/config.lua", USER = vim.env.SPEC_USER or "bin" }

local ENTER = [[
mount -t overlay overlay -o "ro,lowerdir=$1:/etc" /etc && user=$2 && shift 2 &&
exec setpriv --reuid="$user" --regid="$user" --clear-groups "$@"]]

--- Adds a file to that /etc, and returns where it really is.
function M.etc(name, text, mode)
  return fs.write(world.root .. "/etc/" .. name, text, mode or "644")
end

--- Makes `settings`, a table or Lua source, the admin floor.
function M.set(settings, mode)
  return M.etc("flemma-sandbox/config.lua", type(settings) == "string" and settings or policy.source(settings), mode)
end

--- Makes `path` the user's home in the account database.
function M.account_home(path)
  local accounts = vim.tbl_map(function(line)
    local fields = vim.split(line, ":")
    fields[6] = fields[1] == M.USER and path or fields[6]
    return table.concat(fields, ":")
  end, vim.fn.readfile("/etc/passwd"))
  M.etc("passwd", table.concat(accounts, "\n") .. "\n")
end

--- Gives the world's directories to the user. A sandbox that is closing may still be clearing its own away.
function M.hand_over(user)
  user = user or M.USER
  process.output(vim
    .iter({
      { "find", world.home, world.project, world.outside, world.tmp, world.runtime, "-ignore_readdir_race" },
      { "-name", "conversations", "-user", user, "-prune" },
      { "-o", "!", "-user", user, "-exec", "chown", "-h", user, "{}", "+" },
    })
    :flatten()
    :totable())
end

--- Runs `argv` there, as `user` if given.
function M.run(argv, user)
  user = user or M.USER
  M.hand_over(user)
  local prefix = { "unshare", "--mount", "sh", "-c", ENTER, "sh", fs.mkdir(world.root .. "/etc", "755"), user }
  return process.run(vim.list_extend(prefix, argv))
end

function M.program(args, user)
  return M.run(vim.list_extend({ process.PROGRAM }, args), user)
end

--- Runs a script through the program, with `settings` as the user's config file.
function M.shell(settings, script, ...)
  policy.file(settings)
  return M.program(vim.list_extend({ "run", "--" }, process.sh(script, ...)))
end

local PRELUDE = [[
vim.opt.runtimepath:prepend(arg[1])
package.path = arg[1] .. "/?.lua;" .. package.path
vim.cmd("runtime plugin/flemma.lua")
local notified = {}
vim.notify = function(message) table.insert(notified, message) end
local sandbox, setup = require("flemma.sandbox"), require("flemma").setup
local function shell(script, bufnr)
  return sandbox.run({ "sh", "-c", script }, { bufnr = bufnr }):wait(30000)
end
local value = (function(...) %s
end)(unpack(vim.json.decode(arg[2])))
io.write(vim.json.encode({ value = value, notified = notified }))
]]

--- Runs Lua in a Neovim there. The code sees `sandbox`, `setup`, `shell(script, bufnr)` and its arguments as `...`.
--- Returns what it returns, and the notifications.
function M.editor(code, ...)
  local script = fs.write(world.outside .. "/editor.lua", PRELUDE:format(code))
  local result = M.run({ editor.program(), "--clean", "-n", "-l", script, world.checkout, vim.json.encode({ ... }) })
  assert(result.code == 0, result.stderr)
  local answer = vim.json.decode(result.stdout)
  return answer.value, answer.notified
end

return M
