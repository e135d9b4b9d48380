--- Confines avante.nvim's bash tool. Its own checks and its prompt come first, as before.
local adapters = require("flemma.sandbox.adapters")

local M = {
  plugin = "avante.nvim",
  unconfined = {
    "its file, search and web tools, git_commit, and run_python (which starts Docker)",
    "ACP agents, and the files that it reads and writes for them",
    "MCP servers, and custom_tools",
  },
}

---@param command string
---@param shell string? such as "bash -c"
---@param on_complete fun(output: string, code: integer)
---@param cwd string?
---@param timeout integer? in milliseconds
local function run_confined(command, shell, on_complete, cwd, timeout)
  local argv = vim.split(shell or "bash -c", " ", { trimempty = true })
  table.insert(argv, command)
  adapters.run(argv, { tool = "avante.bash", cwd = cwd, timeout_ms = timeout }, on_complete)
end

--- The helper can outlive its use, so look for its name in the tool's own code.
---@param func any
---@return boolean
local function calls_helper(func)
  local dumped, code = pcall(string.dump, func, true)
  return dumped and code:find("shell_run_async", 1, true) ~= nil
end

function M.setup()
  local utils, bash = adapters.module(M, "avante.utils"), adapters.module(M, "avante.llm_tools.bash")
  local hooked = type(rawget(utils, "shell_run_async")) == "function" and calls_helper(bash.func)
  adapters.rely_on(M, hooked, "the bash tool calling avante.utils.shell_run_async")
  utils.shell_run_async = run_confined
  adapters.active[M.plugin] = M
end

return M
