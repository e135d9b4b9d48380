--- `:Flemma sandbox:restore`: lists what has been set aside, or puts it back.
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")
local program = require("flemma.sandbox.core.program")
local window = require("flemma.sandbox.ui.window")

local M = { help = "Bring back what was set aside; with no argument, list it" }

---@param argument string an id or a path; empty for the list
function M.run(argument)
  argument = vim.trim(argument)
  local operand = argument:match("^%d*$") or vim.fn.fnamemodify(argument, ":p")
  local records, complaint = program.records({ "restore", "--json", "--", operand ~= "" and operand or nil })
  if complaint then
    notify(vim.trim((complaint:gsub("flemma%-sandbox: ", ""))), vim.log.levels.ERROR)
  end
  if records and operand == "" then
    window.show({ title = "Set aside", lines = native.require().aside_page(records), at_end = true })
  elseif records then
    for _, record in ipairs(records) do
      notify("Restored " .. record.path)
    end
    vim.cmd("silent! checktime")
  end
end

---@param lead string
---@return string[]
function M.complete(lead)
  local paths = {}
  for _, record in ipairs(program.records({ "restore", "--json" }) or {}) do
    local path = vim.fn.fnamemodify(record.path, ":.")
    if vim.startswith(path, lead) and not path:find("%c") and not vim.list_contains(paths, path) then
      table.insert(paths, path)
    end
  end
  return paths
end

return M
