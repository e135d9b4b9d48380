--- `notify(message, level)`: vim.notify, with our name and with every line inert.
local text = require("flemma.sandbox.ui.text")

---@overload fun(message: string, level: integer?)
local notify = {}

---@type table<string, boolean>
local said = {}

---@param message string
---@param level integer?
local function say(message, level)
  local lines = vim.tbl_map(text.inert, vim.split(message, "\n", { plain = true }))
  local prefix = vim.startswith(message, "flemma-sandbox") and "" or "flemma-sandbox: "
  vim.notify(prefix .. table.concat(lines, "\n"), level or vim.log.levels.INFO)
end

---@return boolean
local function in_autocommand()
  local expanded, bufnr = pcall(vim.fn.expand, "<abuf>") -- outside one, this raises when 'verbose' is set
  return expanded and bufnr ~= ""
end

---@param message string
---@param level integer?
function notify.once(message, level)
  if not said[message] then
    said[message] = true
    -- Neovim turns an error shown from inside an autocommand into a failure of that autocommand.
    if level == vim.log.levels.ERROR and in_autocommand() then
      vim.schedule_wrap(say)(message, level)
    else
      say(message, level)
    end
  end
end

function notify.forget()
  said = {}
end

return setmetatable(notify --[[@as table]], {
  __call = function(_, message, level)
    say(message, level)
  end,
})
