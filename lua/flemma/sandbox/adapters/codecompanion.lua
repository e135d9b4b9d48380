--- Confines codecompanion.nvim's run_command tool.
local adapters = require("flemma.sandbox.adapters")

local M = {
  plugin = "codecompanion.nvim",
  unconfined = {
    "its file, search and web tools, which work in the editor",
    "ACP and CLI agents, and the files that it reads and writes for them",
    "MCP servers, and tools of your own",
  },
}

local TOOLS = "codecompanion.interactions.chat.tools"

---@param tool table the call: its args and opts
---@return function
local function confined_step(tool)
  return function(tools, _, opts)
    local run = { tool = "codecompanion.run_command", cwd = vim.fn.getcwd() }
    run.timeout_ms = tool.opts and tool.opts.timeout
    local handle = adapters.run({ "sh", "-c", tool.args.cmd }, run, function(output, code)
      local flags = vim.tbl_get(tools or {}, "chat", "tool_registry", "flags")
      if flags and type(tool.args.flag) == "string" then
        flags[tool.args.flag] = code == 0
      end
      opts.output_cb({ status = code == 0 and "success" or "error", data = vim.split(output, "\n") })
    end)
    if opts.register_job then
      opts.register_job({
        kill = function()
          handle:cancel()
        end,
      })
    end
  end
end

---@param tool table
local function prepare(tool)
  tool.cmds = { confined_step(tool) }
end

--- Changes the built-in tool itself, which outlasts any later call of the plugin's own setup().
function M.setup()
  local builtin = adapters.module(M, TOOLS .. ".builtin.run_command")
  local resolve = adapters.module(M, TOOLS).resolve
  local configured = adapters.module(M, "codecompanion.config").interactions
  configured = vim.tbl_get(configured or {}, "chat", "tools", "run_command")
  local queues = type(builtin.cmds) == "table" and type(vim.tbl_get(builtin, "handlers", "setup")) == "function"
  adapters.rely_on(M, queues, "run_command's cmds and handlers.setup")
  builtin.handlers.setup = prepare
  local resolved = configured and type(resolve) == "function" and resolve(configured) or {}
  local taken = vim.tbl_get(resolved, "handlers", "setup") == prepare
  adapters.rely_on(M, taken, "interactions.chat.tools.run_command being the built-in tool")
  adapters.active[M.plugin] = M
end

return M
