--- Tells running launches of the user's own saves, so that they are not set aside as a command's.
local native = require("flemma.sandbox.core.native")

local LARGEST_SAVE = 1024 * 1024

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
return function(bufnr, path)
  local core = native.load()
  if core and vim.startswith(path, "/") then
    core.note_save(path, function()
      return text_of(bufnr)
    end)
  end
end
