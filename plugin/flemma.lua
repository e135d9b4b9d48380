-- Defines the commands and the filetype. Everything else loads on first use.
if vim.g.loaded_flemma_sandbox then
  return
end
vim.g.loaded_flemma_sandbox = true

---@param name string
---@param prefix string put before what the user types
local function define_command(name, prefix)
  vim.api.nvim_create_user_command(name, function(call)
    require("flemma.sandbox.commands").run(prefix, call.args, call.bang)
  end, {
    nargs = "*",
    bang = true,
    desc = "Confine and run an agent's tools",
    complete = function(lead, line, position)
      return require("flemma.sandbox.commands").complete(prefix, lead, line:sub(1, position))
    end,
  })
end

define_command("FlemmaSandbox", "sandbox:")
if vim.api.nvim_get_runtime_file("lua/flemma/config/schema.lua", false)[1] then
  require("flemma.sandbox.adapters.flemma").attach()
elseif vim.fn.exists(":Flemma") ~= 2 then
  define_command("Flemma", "")
end

for _, name in ipairs({ "run", "execute", "approve", "reject", "cancel", "cancel-all", "list", "undo" }) do
  vim.api.nvim_set_keymap("n", "<Plug>(flemma-tool-" .. name .. ")", "", {
    callback = function()
      require("flemma.sandbox.commands").press(name)
    end,
  })
end

local group = vim.api.nvim_create_augroup("flemma-sandbox", {})
-- Not vim.filetype.add, whose module costs more to load than all of this file.
vim.api.nvim_create_autocmd({ "BufRead", "BufNewFile", "BufFilePost" }, {
  group = group,
  pattern = "*.chat",
  callback = function(event)
    if vim.bo[event.buf].filetype ~= "chat" then
      vim.bo[event.buf].filetype = "chat"
    end
  end,
})
vim.api.nvim_create_autocmd("FileType", {
  group = group,
  pattern = "chat",
  callback = function(event)
    require("flemma.sandbox.ftplugin")(event.buf)
  end,
})
vim.api.nvim_create_autocmd("BufWritePost", {
  group = group,
  callback = function(event)
    require("flemma.sandbox.core.saves")(event.buf, event.match)
  end,
})
vim.api.nvim_create_autocmd("User", {
  group = group,
  pattern = "FlemmaSandboxRefused",
  callback = function(event)
    -- A file tool is refused while its settings are in use.
    vim.schedule(function()
      require("flemma.sandbox.commands.env_question")(event.data.bufnr, event.data.refusals)
    end)
  end,
})
