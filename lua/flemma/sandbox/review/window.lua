--- The review tab: the list of changes, and beneath it the diff of the one under the cursor.
local diffs = require("flemma.sandbox.review.diff")
local notify = require("flemma.sandbox.ui.notify")
local pages = require("flemma.sandbox.ui.window")
local query = require("flemma.sandbox.review.query")

local M = {}

local TALLEST_LIST = 12
local SETTLE_MS = 40
local NAMESPACE = vim.api.nvim_create_namespace("flemma-sandbox-review")
local LIST_OPTIONS = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  foldenable = false,
  list = false,
  wrap = false,
  spell = false,
  cursorline = true,
  winfixheight = true,
}

---@class flemma.sandbox.Review
---@field chat integer?
---@field bufnr integer
---@field window integer
---@field report flemma.sandbox.Report
---@field diff flemma.sandbox.Diff?
---@field unfolded boolean?
---@field deciding boolean? a decision is under way, so what is shown is about to be out of date
---@field asked integer how many lists have been asked for
---@field drawn integer which of them is shown, so that a slow answer cannot replace a later one
local Review = {}
Review.__index = Review

---@type flemma.sandbox.Review?
local current

---@return boolean
function Review:is_open()
  return vim.api.nvim_win_is_valid(self.window) and vim.api.nvim_win_get_buf(self.window) == self.bufnr
end

---@return flemma.sandbox.Change?
function Review:selected()
  return self.report.changes[vim.api.nvim_win_get_cursor(self.window)[1]]
end

function Review:close()
  if self.diff then
    self.diff:close()
  end
  pcall(vim.api.nvim_buf_delete, self.bufnr, { force = true })
end

function Review:fit()
  if self.diff and self.diff:is_open() then
    local tallest = math.max(math.min(TALLEST_LIST, math.floor(vim.o.lines / 3)), 1)
    vim.api.nvim_win_set_height(self.window, math.min(#self.report.changes, tallest) + 1)
  end
end

--- Shows the diff of the change under the cursor. A fold has none, and leaves the windows empty.
function Review:preview()
  local change = self:selected()
  if self.diff and not (change and self.diff:is_open()) then
    self.diff:close()
    self.diff = nil
  end
  if change and not self.diff then
    self.diff = diffs.open(self.window)
    for _, bufnr in pairs(self.diff.buffers) do
      require("flemma.sandbox.review.keys").attach(self, bufnr, "diff")
    end
    self:fit()
  end
  if change and self.diff and (self.diff.change or {}).id ~= change.id then
    self.diff:show(change, { real = self.report.workspace, staged = self.report.stage .. "/upper" })
  end
end

--- Highlights are made as lines are drawn, since there can be tens of thousands.
vim.api.nvim_set_decoration_provider(NAMESPACE, {
  on_win = function(_, _, bufnr)
    return current ~= nil and bufnr == current.bufnr
  end,
  on_line = function(_, _, bufnr, row)
    local _, marks = pages.lay_out({ assert(current).report.page[row + 1] })
    for _, mark in ipairs(marks) do
      local highlight = { end_col = mark.last, hl_group = mark.group, ephemeral = true }
      vim.api.nvim_buf_set_extmark(bufnr, NAMESPACE, row, mark.first, highlight)
    end
  end,
})

--- The cursor stays with its change, or else on its line.
---@param report flemma.sandbox.Report
function Review:draw(report)
  local was, row, lines = self:selected() or {}, vim.api.nvim_win_get_cursor(self.window)[1], {}
  for index, chunks in ipairs(report.page) do
    lines[index] = ""
    for _, chunk in ipairs(chunks) do
      lines[index] = lines[index] .. chunk[1]
    end
    row = was.path and report.changes[index].path == was.path and index or row
  end
  self.report = report
  diffs.fill(self.bufnr, lines[1] and lines or { "Nothing is staged. u undoes the last apply, and q closes." })
  vim.api.nvim_win_set_cursor(self.window, { math.max(math.min(row, #lines), 1), 0 })
  diffs.set_bar(self.window, {
    { (" %d staged "):format(#lines), "Title" },
    { report.used_by and (" in use by %s "):format(report.used_by) or "", "DiagnosticWarn" },
    { " a apply  x discard  u undo  g? help  ", "Comment" },
    { vim.fn.fnamemodify(report.workspace, ":~") },
  })
  self:preview()
  self:fit()
end

---@param report flemma.sandbox.Report
---@return boolean usable
local function tell_problems(report)
  for _, note in ipairs(report.notes) do
    notify(note, vim.log.levels.WARN)
  end
  if report.error then
    notify(report.error, vim.log.levels.ERROR)
  end
  return not report.error
end

---@param on_done fun()?
function Review:refresh(on_done)
  self.asked = self.asked + 1
  local asked = self.asked
  query("list", { chat = self.chat, unfold = self.unfolded }, function(report)
    if self:is_open() and asked >= self.drawn and tell_problems(report) then
      self.drawn = asked
      self:draw(report)
    end
    if on_done then
      on_done()
    end
  end)
end

--- Follows the cursor, runs, and the user's own writes, until the list is closed.
function Review:follow()
  local group = vim.api.nvim_create_augroup("flemma-sandbox-review", {})
  local watcher, timer = assert(vim.uv.new_fs_event()), assert(vim.uv.new_timer())
  local function refresh_soon()
    timer:start(
      SETTLE_MS,
      0,
      vim.schedule_wrap(function()
        if self:is_open() and not self.deciding then
          self:refresh()
        end
      end)
    )
  end
  watcher:start(self.report.stage .. "/lock", {}, refresh_soon)
  vim.api.nvim_create_autocmd({ "BufWritePost", "FocusGained", "TabEnter", "DirChanged" }, {
    group = group,
    callback = refresh_soon,
  })
  vim.api.nvim_create_autocmd("CursorMoved", {
    group = group,
    buffer = self.bufnr,
    callback = vim.schedule_wrap(function()
      if self:is_open() then
        self:preview()
      end
    end),
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = self.bufnr,
    callback = function()
      vim.api.nvim_del_augroup_by_id(group)
      watcher:close()
      timer:close()
      current = nil
      vim.schedule(function()
        self:close()
      end)
    end,
  })
end

---@param chat integer?
---@param report flemma.sandbox.Report
local function open(chat, report)
  local bufnr = diffs.scratch("review")
  vim.cmd.sbuffer({ args = { tostring(bufnr) }, mods = { tab = vim.fn.tabpagenr() } })
  vim.cmd.stopinsert()
  local window = vim.api.nvim_get_current_win()
  local self =
    setmetatable({ chat = chat, bufnr = bufnr, window = window, report = report, asked = 0, drawn = 0 }, Review)
  current = self
  for option, value in pairs(LIST_OPTIONS) do
    vim.api.nvim_set_option_value(option, value, { win = window, scope = "local" })
  end
  require("flemma.sandbox.review.keys").attach(self, bufnr, "list")
  self:follow()
  self:draw(report)
  vim.bo[bufnr].filetype = "flemma-review"
end

--- Whether a decision is under way, during which the keys that decide do nothing.
---@return boolean
function M.is_busy()
  return current ~= nil and current.deciding == true
end

--- Opens the review, or returns to the one that is open.
---@param chat integer? whose policy decides what may be applied
function M.open(chat)
  query("list", { chat = chat }, function(report)
    if not tell_problems(report) then
      return
    elseif current and current:is_open() then
      current.chat, current.unfolded = chat or current.chat, false
      vim.api.nvim_set_current_win(current.window)
      return current:draw(report)
    elseif current then
      current:close()
    end
    if report.pending == 0 then
      return notify("Nothing is staged in " .. report.workspace)
    end
    open(chat, report)
  end)
end

return M
