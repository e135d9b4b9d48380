--- The argv that confines a program which another plugin starts, under the editor's settings as they are now.
local adapters = require("flemma.sandbox.adapters")
local agent = require("flemma.sandbox.run.agent")
local api = require("flemma.sandbox.api")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")
local watch = require("flemma.sandbox.run.watch")

local M = {}

--- The agent can write such lines too.
local MOST_MESSAGES, LONGEST_MESSAGE = 20, 1000
local LARGEST_LOG = 1024 * 1024

--- The ACP programs that are not named after their agent.
local AGENT_OF = {
  ["claude-agent-acp"] = "claude",
  ["claude-code-acp"] = "claude",
  ["codex-acp"] = "codex",
  ["pi-acp"] = "pi",
}

--- What the user has configured for one program is meant to reach it, secret or not. A lock refuses that, and the
--- program then starts with the variables that the policy leaves.
---@param env table<string, any>?
---@param make fun(sandbox: table?): string[]?, string?
---@return string[]?
---@return string? problem
local function keeping(env, make)
  local names = vim.tbl_filter(function(name)
    return type(name) == "string" and name:find("^[%a_][%w_]*$") ~= nil
  end, vim.tbl_keys(env or {}))
  table.sort(names)
  local argv = names[1] and make({ policy = { env = { allow = { ["$append"] = names } } } })
  if argv then
    return argv
  end
  return make(nil)
end

--- A terminal agent. A program that is no known agent is refused when it starts, with the name of the setting.
---@param adapter flemma.sandbox.Adapter
---@param command string[]
---@param flags string[]? options for `flemma-sandbox agent`
---@return string[]
function M.agent(adapter, command, flags)
  local name = vim.fs.basename(command[1])
  local words = vim.iter({ name, flags or {}, "--", vim.list_slice(command, 2) }):flatten():totable()
  local argv, problem =
    agent.argv(words, name ~= command[1] and { agents = { [name] = { command = { command[1] } } } } or nil)
  return argv or adapters.raise(adapter, problem) or {}
end

---@param command string[]
---@return string?
local function agent_behind(command)
  local name = vim.fs.basename(command[1])
  name = AGENT_OF[name] or name
  return vim.list_contains(agent.names(), name) and name or nil
end

--- The plugins throw an agent's stderr away, and with it our word on why it did not start, or on what was set aside.
---@param argv string[]
---@return string[]
local function showing_messages(argv)
  local path, watcher = vim.fn.tempname(), assert(vim.uv.new_fs_event())
  local offset, rest, shown = 0, "", 0
  assert(io.open(path, "wb")):close()
  -- Nothing tells when the agent has ended, so the file is not held open.
  local function take()
    local file = io.open(path, "rb")
    if not file then
      return
    end
    file:seek("set", offset)
    for chunk in file:lines(65536) do
      local lines = vim.split(rest .. chunk, "\n", { plain = true })
      rest = table.remove(lines):sub(1, LONGEST_MESSAGE)
      for _, line in ipairs(lines) do
        if vim.startswith(line, "flemma-sandbox: ") and shown < MOST_MESSAGES then
          shown = shown + 1
          notify(line:sub(1, LONGEST_MESSAGE), vim.log.levels.WARN)
        end
      end
    end
    offset = file:seek() or 0
    file:close()
    if offset > LARGEST_LOG and vim.fn.writefile({}, path, "S") == 0 then
      offset = 0
    end
  end
  watcher:start(path, {}, vim.schedule_wrap(take))
  return { "/bin/sh", "-c", 'exec "$@" 2>>"$0"', path, unpack(argv) }
end

--- An ACP agent: with its own policy and state if it is a known agent, and otherwise as any command.
---@param adapter flemma.sandbox.Adapter
---@param command string[]
---@param env table<string, any>?
---@param flags string[]?
---@return string[]
function M.acp(adapter, command, env, flags)
  if not api.is_enabled() then
    return command
  end
  watch.start()
  local name = agent_behind(command)
  local words = vim.iter({ name and { "--agent", name } or {}, flags or {}, "--", command }):flatten():totable()
  local argv, problem = keeping(env, function(sandbox)
    return states.program_argv("acp", words, nil, sandbox)
  end)
  return argv and showing_messages(argv) or adapters.raise(adapter, problem) or {}
end

--- An MCP server on stdio.
---@param adapter flemma.sandbox.Adapter
---@param command string[]
---@param env table<string, any>?
---@return string[]
function M.mcp(adapter, command, env)
  local argv, problem = keeping(env, function(sandbox)
    return api.wrap_command(command, nil, sandbox and { sandbox = sandbox })
  end)
  if argv == command and api.is_enabled() then
    argv, problem = nil, "an MCP server may only run confined, and no backend works; see :checkhealth flemma"
  end
  return argv or adapters.raise(adapter, problem) or {}
end

return M
