-- A stand-in for sidekick.nvim's settings.

local M = { cli = { tools = { claude = { cmd = { "claude" } }, copilot = { cmd = { "copilot" } } } } }

function M.get_tool(name)
  local function is_proc(_, proc)
    return proc.cmd:find("%f[%w]" .. name .. "%f[%W]") ~= nil
  end
  return { name = name, cmd = vim.deepcopy(M.cli.tools[name].cmd), is_proc = is_proc }
end

function M.tools()
  local tools = {}
  for name in pairs(M.cli.tools) do
    tools[name] = M.get_tool(name)
  end
  return tools
end

return M
