--- A floating window of highlighted, inert text; plain text when there is no screen.
local text = require("flemma.sandbox.ui.text")

local M = {}

local WIDEST = 120
local FILETYPE = "flemma-sandbox"

--- The tones of the core's pages. Any other name is a highlight group.
local TONES = {
  heading = "Title",
  label = "Identifier",
  good = "DiagnosticOk",
  warning = "DiagnosticWarn",
  bad = "DiagnosticError",
  faint = "Comment",
}

---@class flemma.sandbox.Window
---@field title string
---@field lines string[][][] each a list of { text, highlight? }
---@field keys table<string, fun()>? each also closes the window
---@field on_close fun()? called once, however it closes, after any key's function
---@field at_end boolean? start on the last line

---@param lines string[][][]
---@return string[] rows
---@return { row: integer, first: integer, last: integer, group: string }[] marks
function M.lay_out(lines)
  local rows, marks = {}, {}
  for row, chunks in ipairs(lines) do
    local parts, column = {}, 0
    for index, chunk in ipairs(chunks) do
      parts[index] = text.inert(chunk[1])
      if chunk[2] then
        table.insert(
          marks,
          { row = row - 1, first = column, last = column + #parts[index], group = TONES[chunk[2]] or chunk[2] }
        )
      end
      column = column + #parts[index]
    end
    rows[row] = table.concat(parts)
  end
  return rows, marks
end

---@param bufnr integer
---@param title string
---@param rows string[]
---@return integer window
local function open(bufnr, title, rows)
  local width, tallest = vim.api.nvim_strwidth(title) + 4, math.max(vim.o.lines - vim.o.cmdheight - 4, 1)
  for _, row in ipairs(rows) do
    width = math.max(width, vim.api.nvim_strwidth(row) + 1)
  end
  width = math.max(math.min(width, WIDEST, vim.o.columns - 4), 1)
  local place =
    { relative = "editor", width = width, height = 1, row = 0, col = math.floor((vim.o.columns - width - 2) / 2) }
  local decoration = { style = "minimal", border = "rounded", title = " " .. title .. " " }
  local window = vim.api.nvim_open_win(bufnr, true, vim.tbl_extend("error", place, decoration))
  for option, value in pairs({
    wrap = true,
    linebreak = true,
    breakindent = true,
    breakindentopt = "shift:2",
    conceallevel = 0,
    foldenable = false,
    smoothscroll = true,
  }) do
    vim.api.nvim_set_option_value(option, value, { win = window, scope = "local" })
  end
  local needed = vim.api.nvim_win_text_height(window, {}).all
  place.height = math.min(needed, tallest)
  place.row = math.floor((tallest - place.height) / 2)
  place.footer = needed > tallest and (" %d more lines: scroll down; q closes "):format(needed - tallest)
    or " q closes "
  place.footer_pos, place.border = "right", decoration.border
  vim.api.nvim_win_set_config(window, place)
  return window
end

---@type integer? the buffer of the topmost hint
local hinting

--- One line in the top corner, which takes no keys. In Insert mode a message would be overwritten at once.
---@param line string
---@return fun() hide
function M.hint(line)
  local row = hinting and vim.api.nvim_buf_is_valid(hinting) and 3 or 0
  local bufnr, width = vim.api.nvim_create_buf(false, true), vim.api.nvim_strwidth(line)
  local place = { relative = "editor", anchor = "NE", row = row, col = vim.o.columns, width = width, height = 1 }
  hinting = row == 0 and bufnr or hinting
  local manner = { style = "minimal", border = "rounded", focusable = false, noautocmd = true }
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, { line })
  pcall(vim.api.nvim_open_win, bufnr, false, vim.tbl_extend("error", place, manner)) -- not in the command-line window
  return function()
    pcall(vim.api.nvim_buf_delete, bufnr, { force = true })
  end
end

--- Closes our window if the cursor is in one, so that a command is about the buffer beneath it.
function M.leave()
  if vim.bo.filetype == FILETYPE and vim.api.nvim_win_get_config(0).relative ~= "" then
    vim.api.nvim_win_close(0, true)
  end
end

---@param spec flemma.sandbox.Window
function M.show(spec)
  local rows, marks = M.lay_out(spec.lines)
  if #vim.api.nvim_list_uis() == 0 then
    vim.api.nvim_echo({ { table.concat(rows, "\n") .. "\n" } }, false, {})
    return spec.on_close and spec.on_close()
  end
  local bufnr, namespace = vim.api.nvim_create_buf(false, true), vim.api.nvim_create_namespace("flemma-sandbox-window")
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, rows)
  for _, mark in ipairs(marks) do
    vim.api.nvim_buf_set_extmark(bufnr, namespace, mark.row, mark.first, { end_col = mark.last, hl_group = mark.group })
  end
  for option, value in pairs({ modifiable = false, bufhidden = "wipe", modeline = false, filetype = FILETYPE }) do
    vim.bo[bufnr][option] = value
  end
  vim.cmd.stopinsert()
  local window, chosen = open(bufnr, text.inert(spec.title), rows), nil
  vim.api.nvim_win_set_cursor(window, { spec.at_end and math.max(#rows, 1) or 1, 0 })
  for key, action in pairs(vim.tbl_extend("keep", spec.keys or {}, { q = false, ["<Esc>"] = false })) do
    vim.keymap.set("n", key, function()
      chosen = action
      vim.api.nvim_win_close(0, true)
    end, { buffer = bufnr, nowait = true })
  end
  -- A floating window is hard to get back into, and whoever asked a question in it would wait for ever.
  vim.api.nvim_create_autocmd("WinLeave", {
    buffer = bufnr,
    callback = vim.schedule_wrap(function()
      if window ~= vim.api.nvim_get_current_win() then
        pcall(vim.api.nvim_win_close, window, true)
      end
    end),
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = bufnr,
    once = true,
    callback = vim.schedule_wrap(function()
      if chosen then
        chosen()
      end
      if spec.on_close then
        spec.on_close()
      end
    end),
  })
end

return M
