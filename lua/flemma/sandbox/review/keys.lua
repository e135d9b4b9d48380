--- The keys of the review tab: those for moving about, and the source's own.
local diffs = require("flemma.sandbox.review.diff")
local notify = require("flemma.sandbox.ui.notify")
local pages = require("flemma.sandbox.ui.window")

local M = {}

---@class flemma.sandbox.ReviewKey
---@field [1] string the key
---@field [2] "list"|"diff"|"both"
---@field [3] fun(review: flemma.sandbox.Review)
---@field [4] string its help
---@field visual boolean?
---@field decides boolean? it does nothing until the list is current

--- The lines of a Visual selection, which this ends.
---@return integer[]?
function M.visual_range()
  if vim.fn.mode():find("^[vV\22]") then
    local ends = { vim.fn.line("v"), vim.fn.line(".") }
    vim.cmd("normal! \27")
    return { math.min(unpack(ends)), math.max(unpack(ends)) }
  end
end

---@param review flemma.sandbox.Review
local function toggle_folds(review)
  review.unfolded = not review.unfolded
  review:refresh()
end

---@param review flemma.sandbox.Review
local function enter(review)
  local change = review:selected()
  review:preview()
  if change and change.count then
    toggle_folds(review)
  elseif review.diff then
    vim.api.nvim_set_current_win(review.diff.windows.new)
  end
end

---@param offset integer
local function move(offset)
  ---@param review flemma.sandbox.Review
  return function(review)
    local row = vim.api.nvim_win_get_cursor(review.window)[1] - 1 + offset
    vim.api.nvim_win_set_cursor(review.window, { row % math.max(#review.report.changes, 1) + 1, 0 })
    review:preview()
  end
end

---@param review flemma.sandbox.Review
local function edit_real(review)
  local change = review:selected()
  local path = change and not change.count and (change.from or change.path)
  local file = path and review.report.workspace .. "/" .. path
  if not (file and vim.uv.fs_lstat(file)) then
    return notify("There is no such file in the project", vim.log.levels.WARN)
  end
  local bufnr = vim.fn.bufadd(file)
  vim.bo[bufnr].buflisted = true
  diffs.show_in_tab(bufnr)
end

---@param method string
local function call(method)
  return function(review)
    review[method](review)
  end
end

local show_help

---@type flemma.sandbox.ReviewKey[]
local KEYS = {
  { "<CR>", "list", enter, "Go to the diff, or open a fold" },
  { "za", "list", toggle_folds, "Unfold or fold .git and ignored files" },
  { "<Tab>", "both", move(1), "Next change" },
  { "<S-Tab>", "both", move(-1), "Previous change" },
  { "gf", "both", edit_real, "Edit the project's file in a new tab" },
  { "R", "both", call("refresh"), "Look again" },
  { "q", "both", call("close"), "Close the review" },
  {
    "g?",
    "both",
    function(review)
      show_help(review)
    end,
    "Show these keys",
  },
}

---@param review flemma.sandbox.Review
---@return flemma.sandbox.ReviewKey[]
local function keys_of(review)
  return vim.list_extend(vim.list_slice(review.source.keys), KEYS)
end

---@param review flemma.sandbox.Review
function show_help(review)
  local lines = {}
  for _, place in ipairs({ { "list", "In the list" }, { "diff", "In the diff" }, { "both", "In both" } }) do
    table.insert(lines, { { place[2], "heading" } })
    for _, key in ipairs(keys_of(review)) do
      lines[#lines + 1] = key[2] == place[1] and { { ("  %-8s"):format(key[1]), "label" }, { key[4] } } or nil
    end
  end
  table.insert(lines, { { "A added  M changed  m mode  D deleted  R renamed  G git  I ignored", "faint" } })
  pages.show({ title = "Review keys", lines = lines })
end

---@param review flemma.sandbox.Review
---@param bufnr integer
---@param place "list"|"diff"
function M.attach(review, bufnr, place)
  for _, key in ipairs(keys_of(review)) do
    if key[2] == place or key[2] == "both" then
      vim.keymap.set(key.visual and { "n", "x" } or "n", key[1], function()
        if not review:is_open() or (place == "diff" and not (review.diff and review.diff:is_open())) then
          return review:close()
        elseif not (key.decides and review.deciding) then
          key[3](review)
        end
      end, { buffer = bufnr, nowait = true, desc = key[4] })
    end
  end
end

return M
