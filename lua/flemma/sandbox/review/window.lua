--- The review tab: the list of changes, and beneath it the diff of the one under the cursor. What is
--- listed, and what can be done with it, comes from a source.
local diffs = require("flemma.sandbox.review.diff")
local keys = require("flemma.sandbox.review.keys")
local notify = require("flemma.sandbox.ui.notify")
local pages = require("flemma.sandbox.ui.window")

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

--- Of a report, the window itself reads only `changes`, `page`, `notes`, `error` and `workspace`.
---@class flemma.sandbox.ReviewSource
---@field name string
---@field chat integer? whose policy applies
---@field list fun(unfold: boolean?, on_report: fun(report: flemma.sandbox.Report))
---@field sides fun(report: flemma.sandbox.Report, change: flemma.sandbox.Change): flemma.sandbox.DiffSides
---@field bar fun(report: flemma.sandbox.Report): string[][]
---@field empty string in place of an empty list
---@field keys flemma.sandbox.ReviewKey[] besides those for moving about
---@field watched string? a file that changes when the list may have

---@class flemma.sandbox.Review
---@field source flemma.sandbox.ReviewSource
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
      keys.attach(self, bufnr, "diff")
    end
    self:fit()
  end
  if change and self.diff and (self.diff.change or {}).id ~= change.id then
    self.diff:show(change, self.source.sides(self.report, change))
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

--- The line of the same change, or else of the fold that it has gone into, or of the first to come out of it.
---@param was flemma.sandbox.Change
---@param changes flemma.sandbox.Change[]
---@return integer?
local function line_of(was, changes)
  local related
  for line, change in ipairs(changes) do
    if change.path == was.path and change.entry == was.entry and (change.count == nil) == (was.count == nil) then
      return line
    end
    local went_in = change.count and was.within == (change.path or "")
    related = related or (went_in or was.count and change.within == (was.path or "")) and line or nil
  end
  return related
end

--- The cursor stays with its change, or else on its line.
---@param report flemma.sandbox.Report
function Review:draw(report)
  local was, view, lines = self:selected(), vim.api.nvim_win_call(self.window, vim.fn.winsaveview), {}
  for index, chunks in ipairs(report.page) do
    lines[index] = ""
    for _, chunk in ipairs(chunks) do
      lines[index] = lines[index] .. chunk[1]
    end
  end
  self.report = report
  diffs.fill(self.bufnr, lines[1] and lines or { self.source.empty })
  diffs.set_bar(self.window, self.source.bar(report))
  view.lnum = math.max(math.min(was and line_of(was, report.changes) or view.lnum, #lines), 1)
  vim.api.nvim_win_call(self.window, function()
    vim.fn.winrestview(view)
  end)
  self:preview()
  self:fit()
end

---@param report flemma.sandbox.Report
---@return boolean usable
function M.tell_problems(report)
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
  self.source.list(self.unfolded, function(report)
    if self:is_open() and asked >= self.drawn and M.tell_problems(report) then
      self.drawn = asked
      self:draw(report)
    end
    if on_done then
      on_done()
    end
  end)
end

--- Holds off the keys that decide, until the work is done and the list is current again.
---@param work fun(done: fun())
function Review:decide(work)
  self.deciding = true
  work(function()
    self:refresh(function()
      self.deciding = false
    end)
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
  if self.source.watched then
    watcher:start(self.source.watched, {}, refresh_soon)
  end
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

--- The review that is open, if any.
---@return flemma.sandbox.Review?
function M.current()
  return current and current:is_open() and current or nil
end

--- Shows a report, in the review that is open if that has a source of the same name.
---@param source flemma.sandbox.ReviewSource
---@param report flemma.sandbox.Report
function M.open(source, report)
  if current and current:is_open() and current.source.name == source.name then
    current.source, current.unfolded = source, false
    vim.api.nvim_set_current_win(current.window)
    return current:draw(report)
  elseif current then
    current:close()
  end
  local bufnr = diffs.scratch(source.name)
  local window = diffs.show_in_tab(bufnr)
  vim.cmd.stopinsert()
  local self =
    setmetatable({ source = source, bufnr = bufnr, window = window, report = report, asked = 0, drawn = 0 }, Review)
  current = self
  for option, value in pairs(LIST_OPTIONS) do
    vim.api.nvim_set_option_value(option, value, { win = window, scope = "local" })
  end
  keys.attach(self, bufnr, "list")
  self:follow()
  self:draw(report)
  vim.bo[bufnr].filetype = "flemma-review"
end

return M
