-- A stand-in for flemma.nvim, with as much of the behaviour that it shows when run as we can notice.
local sandbox = require("flemma.sandbox")

local M = {}

local COMMANDS = {
  ["sandbox:enable"] = function()
    sandbox.set_enabled(true)
  end,
  ["sandbox:disable"] = function()
    sandbox.set_enabled(false)
  end,
}

function M.setup(opts)
  sandbox.configure(opts and opts.sandbox or {})
  require("flemma.tools").setup(opts and opts.tools or {})
  vim.api.nvim_create_user_command("Flemma", function(call)
    (COMMANDS[call.args] or require("flemma.conversation")[call.args])(vim.api.nvim_get_current_buf())
  end, { nargs = "*" })
  require("flemma.evaluation").watch()
  vim.keymap.set("n", "<C-]>", "<Cmd>Flemma send<CR>")
  vim.schedule(function()
    vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaBootComplete", data = {} })
  end)
end

return M
