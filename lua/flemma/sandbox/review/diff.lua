--- The two windows that show one change in diff mode: the old side, and the new one beside it.
--- Both hold copies, byte for byte, with no filetype: a command wrote the text, so it must not reach
--- modelines, plugins or language servers.
local text = require("flemma.sandbox.ui.text")

local M = {}

local LARGEST = 4 * 1024 * 1024
local SIDES = { "old", "new" }

---@class flemma.sandbox.DiffSide
---@field label string
---@field path string as it is shown
---@field version flemma.sandbox.Side? nil where there is nothing
---@field file string? where its content is
---@field read (fun(): string?, string?)? or else gives that content or a link's target, or why not
---@field warning string?

---@alias flemma.sandbox.DiffSides table<string, flemma.sandbox.DiffSide> under "old" and "new"

---@class flemma.sandbox.Diff
---@field windows table<string, integer>
---@field buffers table<string, integer>
---@field change flemma.sandbox.Change?
---@field contents table<string, string?> of the sides that are text
---@field ending string? what the lines leave out at the end of each side; nil when the change has no hunks
local Diff = {}
Diff.__index = Diff

---@param path string
---@return string? content
---@return string? description in its place
local function read_file(path)
  local fd, problem = vim.uv.fs_open(path, vim.uv.constants.O_RDONLY + vim.uv.constants.O_NONBLOCK, 0)
  if not fd then
    return nil, "cannot be read: " .. tostring(problem):match("^[^:]*")
  end
  local info = assert(vim.uv.fs_fstat(fd))
  local content = info.type == "file" and info.size <= LARGEST and vim.uv.fs_read(fd, info.size, 0)
  vim.uv.fs_close(fd)
  return content or nil, not content and ("too large to show, %d bytes"):format(info.size) or nil
end

---@param side flemma.sandbox.DiffSide
---@return string? content
---@return string? description in its place
local function read_side(side)
  local kind = side.version and side.version.type
  if kind ~= "file" and kind ~= "link" then
    return not kind and "" or nil, kind
  end
  local content, problem = (side.read or kind == "link" and vim.uv.fs_readlink or read_file)(side.file)
  ---@cast content string?
  if content and (kind == "link" or content:find("\0", 1, true)) then
    return nil, kind == "link" and "link to " .. content or ("binary, %d bytes"):format(#content)
  end
  return content, problem
end

---@param bufnr integer
---@param edit fun()
local function while_modifiable(bufnr, edit)
  vim.bo[bufnr].modifiable = true
  local done, problem = pcall(edit)
  vim.bo[bufnr].modifiable = false
  assert(done, problem)
end

--- A buffer that only we write, and that goes with its window.
---@param name string
---@return integer
function M.scratch(name)
  local bufnr = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(bufnr, ("flemma-review://%d/%s"):format(bufnr, name))
  for option, value in pairs({ bufhidden = "wipe", modeline = false, modifiable = false, undolevels = -1 }) do
    vim.bo[bufnr][option] = value
  end
  return bufnr
end

---@param bufnr integer
---@param lines string[]
function M.fill(bufnr, lines)
  while_modifiable(bufnr, function()
    vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, lines)
  end)
end

---@param window integer
---@param parts string[][] each { text, highlight group }
function M.set_bar(window, parts)
  local items = vim.tbl_map(function(part)
    return ("%%#%s#%s%%*"):format(part[2] or "WinBar", (text.inert(part[1]):gsub("%%", "%%%%")))
  end, parts)
  vim.api.nvim_set_option_value("winbar", table.concat(items) .. "%<", { win = window, scope = "local" })
end

---@param open_first fun(bufnr: integer): integer
---@return flemma.sandbox.Diff
local function open(open_first)
  local self = setmetatable({ windows = {}, buffers = {}, contents = {} }, Diff)
  for _, side in ipairs(SIDES) do
    local bufnr = M.scratch(side)
    self.buffers[side] = bufnr
    self.windows[side] = side == "old" and open_first(bufnr)
      or vim.api.nvim_open_win(bufnr, false, { split = "right", win = self.windows.old })
    vim.api.nvim_win_call(self.windows[side], function()
      vim.cmd("setlocal number< relativenumber< signcolumn< list< cursorline< winfixheight< | diffthis")
    end)
  end
  return self
end

---@param bufnr integer
---@return integer window
function M.show_in_tab(bufnr)
  vim.cmd.sbuffer({ args = { tostring(bufnr) }, mods = { tab = vim.fn.tabpagenr() } })
  return vim.api.nvim_get_current_win()
end

--- Opens the windows beneath another.
---@param above integer
---@return flemma.sandbox.Diff
function M.open(above)
  return open(function(bufnr)
    return vim.api.nvim_open_win(bufnr, false, { split = "below", win = above })
  end)
end

---@return flemma.sandbox.Diff
function M.open_tab()
  return open(M.show_in_tab)
end

---@return boolean
function Diff:is_open()
  return vim.iter(SIDES):all(function(side)
    local window = self.windows[side]
    return vim.api.nvim_win_is_valid(window) and vim.api.nvim_win_get_buf(window) == self.buffers[side]
  end)
end

function Diff:close()
  for _, bufnr in pairs(self.buffers) do
    pcall(vim.api.nvim_buf_delete, bufnr, { force = true })
  end
end

---@param side string
---@param change flemma.sandbox.Change
---@param sides flemma.sandbox.DiffSides
---@return string[][]
local function bar_for(side, change, sides)
  if change.count then
    return { { side == "old" and " This is a fold; <CR> opens it" or " ", "Comment" } }
  end
  local own, old, new = sides[side], sides.old.version, sides.new.version
  local differs = old and new and old.mode ~= new.mode
  local remark = not own.version and (side == "old" and "not there" or "deleted")
    or differs and "mode " .. own.version.mode
  return {
    { (" %s "):format(own.label), "Title" },
    { own.path },
    { remark and ("  (%s)"):format(remark) or "", "Comment" },
    { own.warning and "  " .. own.warning or "", "DiagnosticWarn" },
  }
end

--- Keeps the cursor where it is while the path stays the same.
---@param change flemma.sandbox.Change
---@param sides flemma.sandbox.DiffSides
function Diff:show(change, sides)
  local contents, descriptions, moved =
    {}, {}, not self.change or self.change.path ~= change.path or self.change.entry ~= change.entry
  for _, side in ipairs(SIDES) do
    contents[side], descriptions[side] = read_side(sides[side])
  end
  -- Where only one side ends its last line, the other's empty line after that shows the difference.
  local ending = "\n"
  for side, content in pairs(contents) do
    ending = (not sides[side].version or vim.endswith(content, "\n")) and ending or ""
  end
  self.change, self.contents = change, contents
  self.ending = sides.old.version and sides.new.version and contents.old and contents.new and ending or nil
  local syntax = select(2, pcall(vim.filetype.match, { filename = vim.fs.basename(sides.new.path) })) or ""
  for _, side in ipairs(SIDES) do
    local content, view = contents[side], vim.api.nvim_win_call(self.windows[side], vim.fn.winsaveview)
    local lines = content and vim.split(content:sub(1, #content - #ending), "\n", { plain = true })
    M.fill(self.buffers[side], lines or { ("(%s)"):format(text.inert(descriptions[side])) })
    vim.bo[self.buffers[side]].syntax = content and syntax:match("^[%w_.-]+$") or ""
    M.set_bar(self.windows[side], bar_for(side, change, sides))
    vim.api.nvim_win_call(self.windows[side], function()
      vim.fn.winrestview(moved and { lnum = 1, topline = 1, col = 0, leftcol = 0 } or view)
    end)
  end
  vim.api.nvim_win_call(self.windows.new, function()
    vim.cmd("diffupdate")
    if moved and vim.fn.diff_hlID(1, 1) == 0 and vim.fn.diff_filler(1) == 0 then
      vim.cmd("silent! keepjumps normal! ]c")
    end
  end)
end

--- What one side would hold if it took the other's version of the hunk under the cursor, or of these lines.
--- Diff mode does the work, so a hunk is exactly what the user sees.
---@param side "old"|"new"
---@param range integer[]? first and last line, in the current window
---@return string? content nil when there is no hunk there
function Diff:merged(side, range)
  local bufnr = self.buffers[side]
  local before = vim.api.nvim_buf_get_lines(bufnr, 0, -1, true)
  while_modifiable(bufnr, function()
    vim.cmd({ cmd = vim.api.nvim_get_current_buf() == bufnr and "diffget" or "diffput", range = range })
  end)
  local after = vim.api.nvim_buf_get_lines(bufnr, 0, -1, true)
  if vim.deep_equal(before, after) then
    return nil
  end
  self.change = vim.tbl_extend("force", self.change, { id = "" }) -- the window is ahead of the disk until shown again
  return table.concat(after, "\n") .. self.ending
end

return M
