--- The keys that open the history's entries, and undo them.
local keys = require("flemma.sandbox.review.keys")
local notify = require("flemma.sandbox.ui.notify")
local undo = require("flemma.sandbox.review.undo")

local WARN = vim.log.levels.WARN

---@class flemma.sandbox.HistoryReview: flemma.sandbox.Review
---@field source flemma.sandbox.HistorySource
---@field selected fun(self): flemma.sandbox.HistoryRow?

---@param review flemma.sandbox.HistoryReview
---@param request flemma.sandbox.Undo
local function run(review, request)
  request.chat = review.source.chat
  review:decide(function(done)
    undo.run(request, function(report)
      review.source.held = report.held and report.held[1] and request or nil
      done()
    end)
  end)
end

--- Undoes an entry, or some of its paths.
---@param review flemma.sandbox.HistoryReview
---@param rows flemma.sandbox.Change[]
---@param hunks string?
local function undo_rows(review, rows, hunks)
  local paths = {}
  for _, row in ipairs(rows) do
    if row.entry ~= rows[1].entry then
      return notify("Select within one entry; S undoes an entry and all since", WARN)
    end
    paths[#paths + 1] = row.path and review.report.workspace .. "/" .. row.path
    paths[#paths + 1] = row.from and review.report.workspace .. "/" .. row.from
  end
  if rows[1] then
    run(review, { entry = rows[1].entry, paths = rows[1].path and paths, hunks = hunks })
  end
end

---@param review flemma.sandbox.HistoryReview
local function undo_lines(review)
  local range = keys.visual_range() or { vim.fn.line("."), vim.fn.line(".") }
  undo_rows(review, vim.list_slice(review.report.changes, range[1], range[2]))
end

---@param review flemma.sandbox.HistoryReview
local function undo_file(review)
  undo_rows(review, { assert(review.diff).change })
end

---@param review flemma.sandbox.HistoryReview
local function undo_hunk(review)
  local range, diff = keys.visual_range(), assert(review.diff)
  if not diff.ending or diff.change.from then
    return notify("This change has no hunks: U undoes it whole", WARN)
  end
  local content = diff:merged("new", range)
  if not content then
    return notify("There is no hunk here; ]c and [c move between them", WARN)
  end
  undo_rows(review, { diff.change }, content)
end

---@param review flemma.sandbox.HistoryReview
local function undo_since(review)
  local row = review:selected()
  if row then
    run(review, { entry = row.entry, since = true })
  end
end

---@param review flemma.sandbox.HistoryReview
local function force(review)
  if not review.source.held then
    return notify("The last undo in this window held nothing back, so there is nothing to force", WARN)
  end
  run(review, vim.tbl_extend("force", review.source.held, { force = true }))
end

--- Opens or closes the fold under the cursor, or else closes the one around it.
---@param review flemma.sandbox.HistoryReview
local function toggle(review)
  local rows, line = review.report.changes, vim.api.nvim_win_get_cursor(review.window)[1]
  local id = (rows[line] or {}).id
  while rows[line] and not (rows[line].count and vim.startswith(id, rows[line].id)) do
    line = line - 1
  end
  if rows[line] then
    review.source.open[rows[line].id] = not review.source.open[rows[line].id]
    vim.api.nvim_win_set_cursor(review.window, { line, 0 })
    review:refresh()
  end
end

---@param review flemma.sandbox.HistoryReview
local function enter(review)
  review:preview()
  if (review:selected() or {}).count then
    toggle(review)
  elseif review.diff then
    vim.api.nvim_set_current_win(review.diff.windows.new)
  end
end

---@type flemma.sandbox.ReviewKey[]
return {
  { "u", "list", undo_lines, "Undo this entry or path, or the selected paths", visual = true, decides = true },
  { "<CR>", "list", enter, "Go to the diff, or open an entry" },
  { "za", "list", toggle, "Open or close an entry, or its .git" },
  { "u", "diff", undo_hunk, "Undo this hunk, or the selected lines", visual = true, decides = true },
  { "U", "diff", undo_file, "Undo this file", decides = true },
  { "S", "both", undo_since, "Undo this entry and every later one", decides = true },
  { "!", "both", force, "Force what the last undo held back", decides = true },
}
