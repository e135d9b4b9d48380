--- Starts sidekick.nvim's CLI tools through `flemma-sandbox agent`.
local adapters = require("flemma.sandbox.adapters")
local agent = require("flemma.sandbox.agent")

local M = {
  plugin = "sidekick.nvim",
  unconfined = {
    "sessions in tmux or zellij that were started without the sandbox, which it can attach to",
    "the tools that you list in `except`",
    "next edit suggestions, which come from the Copilot language server",
  },
}

---@class flemma.sandbox.SidekickOptions
---@field flags string[]? options for `flemma-sandbox agent`
---@field except string[]? tools to leave unconfined

---@type table<table, function>
local originals = setmetatable({}, { __mode = "k" })

--- A program that is no known agent is refused when it starts, with the name of the setting.
---@param command string[]
---@param flags string[]
---@return string[]
local function confined(command, flags)
  local name = vim.fs.basename(command[1])
  local words = vim.iter({ name, flags, "--", vim.list_slice(command, 2) }):flatten():totable()
  local argv, problem =
    agent.argv(words, name ~= command[1] and { agents = { [name] = { command = { command[1] } } } } or nil)
  return argv or adapters.raise(M, problem) or {}
end

--- The plugin looks a tool up each time that it needs one, so the settings are those of that moment.
---@param opts flemma.sandbox.SidekickOptions?
function M.setup(opts)
  opts = opts or {}
  local config = adapters.module(M, "sidekick.config")
  local get_tool = originals[config] or config.get_tool
  adapters.rely_on(M, type(get_tool) == "function" and type(config.tools) == "function", "sidekick.config.get_tool")
  originals[config] = get_tool
  local calls = 0
  config.get_tool = function(name)
    local tool = get_tool(name)
    calls = calls + 1
    adapters.rely_on(M, tool.cmd or next(tool.config or {}) == nil, "a tool's cmd")
    -- One that is not installed keeps its command, by which the plugin tells so.
    if tool.cmd and vim.fn.executable(tool.cmd[1]) == 1 and not vim.list_contains(opts.except or {}, name) then
      tool.cmd = confined(tool.cmd, opts.flags or {})
    end
    return tool
  end
  local tools = config.tools()
  adapters.rely_on(M, calls >= vim.tbl_count(tools), "sidekick.config.tools() calling get_tool")
  adapters.active[M.plugin] = M
end

return M
