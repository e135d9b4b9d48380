-- A stand-in for claudecode.nvim's terminal.

local M = { defaults = {} }

function M.setup(_, command, env)
  M.defaults.terminal_cmd, M.defaults.env = command, env
end

return M
