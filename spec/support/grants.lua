-- For specs of `allow`: the command, and a shell that stays alive in a sandbox and runs what it is sent.

local agent = require("spec.support.agent")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- Each line of input is a command, answered by "= STATUS OUTPUT".
M.LOOP = [[while IFS= read -r line; do out=$(eval "$line" 2>&1); echo "= $?" $out; done]]

function M.allow(...)
  return process.program({ "allow", ... })
end

--- The same where it has to succeed. Returns what it says.
function M.granted(...)
  return process.output({ process.PROGRAM, "allow", ... })
end

--- And where it has to be refused.
function M.refused(...)
  local result = M.allow(...)
  assert(result.code == 1, ("allow exited %d: %s%s"):format(result.code, result.stdout, result.stderr))
  return result.stderr
end

function M.listed(...)
  return vim.json.decode(M.granted("--list", "--json", ...)).grants
end

--- Starts an argv that runs LOOP. Returns a function that gives whether a command succeeds there, and its output.
function M.converse(argv, opts)
  local handle, count = process.start(argv, vim.tbl_extend("force", { stdin = true }, opts or {})), 0
  local function try(command, ...)
    handle.stdin:write(command:format(unpack(vim.tbl_map(vim.fn.shellescape, { ... }))) .. "\n")
    count = count + 1
    local status, output = world
      .eventually(function()
        local lines = vim.split(handle.stdout(), "\n")
        return #lines > count and lines[count]
      end, 20)
      :match("^= (%d+) ?(.*)")
    return status == "0", output
  end
  if not pcall(try, "true") then
    handle.kill("sigkill")
    error("it did not start: " .. handle.wait().stderr)
  end
  return try, handle
end

--- The argv of a stand-in for Claude Code that runs LOOP.
function M.agent_argv(...)
  agent.install("claude", M.LOOP)
  return { process.PROGRAM, "agent", "claude", "--set", "policy.net.mode=proxied", ... }
end

function M.agent(...)
  return M.converse(M.agent_argv(...))
end

--- LOOP as a call in a named sandbox.
function M.named(name, options, opts)
  world.defer(function()
    process.program({ "stop", name })
  end)
  local argv = { { process.PROGRAM, "run", "--name", name }, options or {}, { "--", "sh", "-c", M.LOOP } }
  return M.converse(vim.iter(argv):flatten():totable(), opts)
end

--- A directory that no sandbox can write.
function M.directory(name)
  return fs.mkdir(world.outside .. "/" .. (name or "data"))
end

return M
