--- `:Flemma sandbox:restore`: lists what has been set aside, or puts it back.
local native = require("flemma.sandbox.core.native")

local M = {}

---@param words string[]
---@return table[]? records
---@return string complaint
local function call(words)
  local result = require("flemma.sandbox.core.program").run({ "restore", "--json", "--", unpack(words) })
  local decoded, records = pcall(vim.json.decode, result.stdout)
  return decoded and records or nil, vim.trim((result.stderr:gsub("flemma%-sandbox: ", "")))
end

---@param argument string an id or a path; empty for the list
function M.restore(argument)
  local notify = require("flemma.sandbox.ui.notify")
  argument = vim.trim(argument)
  local operand = argument:match("^%d*$") or vim.fn.fnamemodify(argument, ":p")
  local records, complaint = call(operand ~= "" and { operand } or {})
  if complaint ~= "" then
    notify(complaint, vim.log.levels.ERROR)
  end
  if records and operand == "" then
    require("flemma.sandbox.ui.window").show({
      title = "Set aside",
      lines = native.require().aside_page(records),
      at_end = true,
    })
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
  for _, record in ipairs(call({}) or {}) do
    local path = vim.fn.fnamemodify(record.path, ":.")
    if vim.startswith(path, lead) and not path:find("%c") and not vim.list_contains(paths, path) then
      table.insert(paths, path)
    end
  end
  return paths
end

return M
