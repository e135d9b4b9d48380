--- Editing a staged file, in a tab of its own beside a copy of the real one. The review's keys would take x and u away.
--- Like the diff, it has no filetype. Writing it changes only the stage.
local decide = require("flemma.sandbox.review.decide")
local diffs = require("flemma.sandbox.review.diff")
local notify = require("flemma.sandbox.ui.notify")

local PATIENCE_MS = 60000
local GLOBAL_UNDOLEVELS = -123456

---@param bufnr integer
---@return string
local function content_of(bufnr)
  local content = table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), "\n")
  return content .. (content ~= "" and vim.bo[bufnr].endofline and "\n" or "")
end

--- It waits for the answer, so that `:wq` keeps a buffer that could not be written.
---@param bufnr integer
---@param question flemma.sandbox.StageQuestion
local function write(bufnr, question)
  local content, answered = content_of(bufnr), false
  if content:find("\0", 1, true) then
    return notify("A NUL byte would make the staged file binary", vim.log.levels.WARN)
  end
  question.hunks, question.force = content, vim.v.cmdbang == 1
  decide.run("edit", question, function(report)
    answered = true
    if not report.error then
      question.seen = vim.fn.sha256(content)
      if vim.api.nvim_buf_is_loaded(bufnr) and content_of(bufnr) == content then
        vim.bo[bufnr].modified = false
      end
    end
  end)
  vim.wait(PATIENCE_MS, function()
    return answered
  end, 5)
end

---@param review flemma.sandbox.Review
return function(review)
  review:preview()
  local shown, change = review.diff, review:selected()
  local content = shown and shown.contents.new
  if not (shown and change and change.staged and content) or (change.within or "") ~= "" then
    return notify("Only a staged text file outside .git can be edited", vim.log.levels.WARN)
  end
  local line = vim.api.nvim_win_get_cursor(shown.windows.new)[1]
  local sides = review.source.sides(review.report, change)
  local question = { chat = review.source.chat, paths = { review.report.workspace .. "/" .. change.path } }
  question.seen = vim.fn.sha256(content)

  local diff = diffs.open_tab()
  local bufnr = diff.buffers.new
  sides.new.warning = ":w writes it to the stage"
  diff:show(change, sides)
  diffs.fill(bufnr, vim.split((content:gsub("\n$", "")), "\n", { plain = true }))
  local options = { buftype = "acwrite", modifiable = true, undolevels = GLOBAL_UNDOLEVELS, fixendofline = false }
  options.endofline = content == "" or vim.endswith(content, "\n")
  for option, value in pairs(options) do
    vim.bo[bufnr][option] = value
  end
  vim.bo[bufnr].modified = false
  vim.api.nvim_set_current_win(diff.windows.new)
  vim.fn.cursor(line, 1)

  vim.api.nvim_create_autocmd("BufWriteCmd", {
    buffer = bufnr,
    callback = function(event)
      if event.match ~= vim.api.nvim_buf_get_name(bufnr) then
        vim.fn.writefile(vim.split(content_of(bufnr), "\n", { plain = true }), event.match, "b")
      elseif vim.bo[bufnr].modified then
        write(bufnr, question)
      end
    end,
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    buffer = bufnr,
    callback = vim.schedule_wrap(function()
      local was_here = vim.api.nvim_get_current_buf() == diff.buffers.old
      diff:close()
      if was_here and review:is_open() then
        vim.api.nvim_set_current_tabpage(vim.api.nvim_win_get_tabpage(review.window))
      end
    end),
  })
end
