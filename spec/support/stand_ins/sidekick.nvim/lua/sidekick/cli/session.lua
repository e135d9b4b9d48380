-- A stand-in for sidekick.nvim's sessions. It takes every pane of tmux for Claude Code.

local M = {}

function M.sessions()
  return vim.tbl_map(function(pid)
    local tool = require("sidekick.config").get_tool("claude")
    return { tool = tool, backend = "tmux", started = true, tmux_pid = tonumber(pid), is_attached = function() end }
  end, vim.fn.systemlist({ "tmux", "list-panes", "-a", "-F", "#{pane_pid}" }))
end

function M.attach(session)
  return session
end

return M
