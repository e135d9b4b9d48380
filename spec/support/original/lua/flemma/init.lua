-- A stand-in for flemma.nvim, with as much of its documented behaviour as a backend can notice.
local sandbox = require("flemma.sandbox")

local M = { stand_in = true }

function M.setup(opts)
  sandbox.configure(opts and opts.sandbox or {})
  vim.api.nvim_create_user_command("Flemma", "echo 'the stand-in'", { nargs = "*" })
end

local function announce(event, call)
  vim.api.nvim_exec_autocmds("User", { pattern = event, data = call })
end

--- Starts a tool call in the current buffer. The function returned ends it, and gives { code, output } or { error }.
function M.start(id, command)
  local call = { bufnr = vim.api.nvim_get_current_buf(), tool_id = id, tool_name = "bash" }
  announce("FlemmaToolExecuting", call)
  local argv, err = sandbox.wrap_command({ "bash", "-c", "exec 2>&1\n" .. command }, call.bufnr)
  return function()
    local result = argv and vim.system(argv):wait()
    announce("FlemmaToolFinished", call)
    return result and { code = result.code, output = result.stdout } or { error = err }
  end
end

return M
