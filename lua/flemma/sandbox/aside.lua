--- What has been set aside: `:Flemma sandbox:restore`, and telling the user's own saves from a command's.
local native = require("flemma.sandbox.native")

local M = {}

local LARGEST_SAVE = 1024 * 1024

---@param words string[]
---@return table[]? records
---@return string complaint
local function call(words)
  local result = require("flemma.sandbox.program").run({ "restore", "--json", "--", unpack(words) })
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

--- The bytes that `:write` makes of a buffer. Not those on the disk, which a command may have changed already.
---@param bufnr integer
---@return string?
local function text_of(bufnr)
  local options, lines = vim.bo[bufnr], vim.api.nvim_buf_line_count(bufnr)
  if vim.api.nvim_buf_get_offset(bufnr, lines) > LARGEST_SAVE then
    return nil
  end
  local ending = ({ dos = "\r\n", mac = "\r" })[options.fileformat] or "\n"
  local text = table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), ending)
  local is_empty = text == "" and vim.api.nvim_buf_call(bufnr, vim.fn.wordcount).bytes == 0
  local ends_line = not is_empty and (options.endofline or (options.fixendofline and not options.binary))
  text = (options.bomb and "\239\187\191" or "") .. text .. (ends_line and ending or "")
  local encoding = options.fileencoding
  return (encoding == "" or encoding == "utf-8") and text or vim.iconv(text, "utf-8", encoding)
end

--- Any Neovim tells the running launches, since a terminal agent may have been started elsewhere.
---@param bufnr integer
---@param path string
function M.saved(bufnr, path)
  local core = native.load()
  if core and vim.startswith(path, "/") then
    core.vouch(path, function()
      return text_of(bufnr)
    end)
  end
end

return M
