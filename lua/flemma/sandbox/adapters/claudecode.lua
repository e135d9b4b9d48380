--- Starts claudecode.nvim's Claude Code through `flemma-sandbox agent claude`.
local adapters = require("flemma.sandbox.adapters")
local agent = require("flemma.sandbox.run.agent")

local M = {
  plugin = "claudecode.nvim",
  unconfined = {
    "its server, through which Claude can have the editor open any file, read selections and save buffers "
      .. "(`ide = false` keeps Claude from it)",
    "a Claude Code that you start yourself, and that connects to that server",
  },
}

---@class flemma.sandbox.ClaudecodeOptions
---@field flags string[]? options for `flemma-sandbox agent`
---@field ide boolean? false keeps Claude from the plugin's server

--- The plugin takes one string, which it splits by the shell's rules.
---@param argv string[]
---@return string
local function quote(argv)
  return vim
    .iter(argv)
    :map(function(word)
      return "'" .. word:gsub("'", [['\'']]) .. "'"
    end)
    :join(" ")
end

--- Opens the server's port, and hands over its token. Claude would take a lock whose process it cannot see for stale.
---@param sandbox table
local function admit_server(sandbox)
  local port = adapters.module(M, "claudecode.server.init").state.port
  if not port then
    return
  end
  local path = ("%s/%d.lock"):format(adapters.module(M, "claudecode.lockfile").lock_dir, port)
  local read, lock = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(path)))
  end)
  if not read then
    adapters.raise(M, "cannot read its server's lock file " .. path)
  end
  lock.pid = nil
  sandbox.agents.claude.files = { [("ide/%d.lock"):format(port)] = vim.json.encode(lock) }
  sandbox.policy = { net = { ports = { ["$append"] = { port } } } }
end

---@param own string? the user's terminal_cmd
---@param opts flemma.sandbox.ClaudecodeOptions
---@return string
local function terminal_command(own, opts)
  local command = own and own ~= "" and adapters.module(M, "claudecode.utils").parse_command(own) or nil
  local sandbox = { agents = { claude = { command = command } } }
  if opts.ide ~= false then
    admit_server(sandbox)
  end
  local words = vim.iter({ "claude", opts.flags or {}, "--" }):flatten():totable()
  local argv, problem = agent.argv(words, (command or sandbox.policy) and sandbox or nil)
  return quote(argv or adapters.raise(M, problem) or {})
end

--- The port is known only at launch, so terminal_cmd is worked out each time that the plugin reads it.
---@param opts flemma.sandbox.ClaudecodeOptions?
function M.setup(opts)
  local terminal = adapters.module(M, "claudecode.terminal")
  local settings = terminal.defaults
  adapters.rely_on(M, type(settings) == "table" and type(terminal.setup) == "function", "claudecode.terminal.defaults")
  adapters.rely_on(M, adapters.module(M, "claudecode.server.init").state, "its server's state")
  local hook = getmetatable(settings) or { own = settings.terminal_cmd }
  function hook.__index(_, key)
    return key == "terminal_cmd" and terminal_command(hook.own, opts or {}) or nil
  end
  function hook.__newindex(_, key, value)
    if key == "terminal_cmd" then
      hook.own = value
    else
      rawset(settings, key, value)
    end
  end
  rawset(setmetatable(settings, hook), "terminal_cmd", nil)

  local own, probe = hook.own, "flemma-sandbox-probe"
  terminal.setup(nil, probe, settings.env)
  local taken = hook.own == probe
  terminal.setup(nil, own, settings.env)
  adapters.rely_on(M, taken, "terminal_cmd being kept in claudecode.terminal.defaults")
  adapters.finish(M, {})
end

return M
