--- What the keys of the review tab do.
local decide = require("flemma.sandbox.review.decide")
local notify = require("flemma.sandbox.ui.notify")
local pages = require("flemma.sandbox.ui.window")

local M = {}

---@param review flemma.sandbox.Review
---@param verb "apply"|"discard"|"undo"
---@param question flemma.sandbox.StageQuestion
local function run(review, verb, question)
  review.deciding, question.chat = true, review.chat
  decide.run(verb, question, function()
    review:refresh(function()
      review.deciding = false
    end)
  end)
end

--- The lines of a Visual selection, which this ends.
---@return integer[]?
local function visual_range()
  if vim.fn.mode():find("^[vV\22]") then
    local ends = { vim.fn.line("v"), vim.fn.line(".") }
    vim.cmd("normal! \27")
    return { math.min(unpack(ends)), math.max(unpack(ends)) }
  end
end

---@param change flemma.sandbox.Change
---@return string?
local function objection_to(change)
  local name = change.path or "An ignored file"
  if change.refused then
    return nil
  elseif change.conflict then
    local also = change.guarded and (", and is guarded (%s)"):format(change.guarded) or ""
    return ("%s has changed in the project since it was staged%s. Overwrite it?"):format(name, also)
  end
  return change.guarded and ("%s is guarded (%s). Apply it?"):format(name, change.guarded)
end

--- Force is offered for one change at a time, and never for several.
---@param review flemma.sandbox.Review
---@param verb "apply"|"discard"
---@param changes flemma.sandbox.Change[]
local function decide_on(review, verb, changes)
  local first, ids = changes[1], vim.tbl_map(function(change)
    return change.id
  end, changes)
  if not first then
    return
  end
  local name = changes[2] and #changes .. " changes" or "the changes to " .. (first.path or "ignored files")
  local warning = verb == "discard" and ("Discard %s for good?"):format(name) or not changes[2] and objection_to(first)
  if not warning or decide.confirm(warning) then
    run(review, verb, { ids = ids, force = verb == "apply" and warning and true })
  end
end

---@param verb "apply"|"discard"
local function on_lines(verb)
  ---@param review flemma.sandbox.Review
  return function(review)
    local range = visual_range() or { vim.fn.line("."), vim.fn.line(".") }
    decide_on(review, verb, vim.list_slice(review.report.changes, range[1], range[2]))
  end
end

---@param verb "apply"|"discard"
local function on_everything(verb)
  ---@param review flemma.sandbox.Review
  return function(review)
    local report = review.report
    if verb == "apply" or decide.confirm(("Discard all %d changes for good?"):format(report.pending)) then
      run(review, verb, { ids = { report.id } })
    end
  end
end

---@param verb "apply"|"discard"
local function on_file(verb)
  ---@param review flemma.sandbox.Review
  return function(review)
    decide_on(review, verb, { assert(review.diff).change })
  end
end

---@param verb "apply"|"discard"
local function on_hunk(verb)
  ---@param review flemma.sandbox.Review
  return function(review)
    local range, diff = visual_range(), assert(review.diff)
    local change = assert(diff.change)
    if not diff.ending then
      return notify("This change has no hunks: A applies it whole, and X discards it", vim.log.levels.WARN)
    end
    local force = verb == "apply" and change.conflict and not change.refused
    if
      force and not decide.confirm(change.path .. " has changed in the project since it was staged. Apply this hunk?")
    then
      return
    end
    local content = diff:merged(verb == "apply" and "real" or "staged", range)
    if not content then
      return notify("There is no hunk here; ]c and [c move between them", vim.log.levels.WARN)
    end
    run(review, verb, { ids = { change.id }, hunks = content, force = force })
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
    vim.api.nvim_set_current_win(review.diff.windows.staged)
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
  if not (change and change.real) then
    return notify("There is no such file in the project", vim.log.levels.WARN)
  end
  local bufnr = vim.fn.bufadd(review.report.workspace .. "/" .. change.path)
  vim.bo[bufnr].buflisted = true
  vim.cmd.sbuffer({ args = { tostring(bufnr) }, mods = { tab = vim.fn.tabpagenr() } })
end

---@param review flemma.sandbox.Review
local function undo(review)
  run(review, "undo", {})
end

---@param method string
local function call(method)
  return function(review)
    review[method](review)
  end
end

local show_help

--- { key, where it works, what it does, help }. A key that decides waits for the list to be current.
local KEYS = {
  { "<CR>", "list", enter, "Go to the diff, or open a fold" },
  { "a", "list", on_lines("apply"), "Apply this change, or the selected ones", visual = true, decides = true },
  { "x", "list", on_lines("discard"), "Discard this change, or the selected ones", visual = true, decides = true },
  { "A", "list", on_everything("apply"), "Apply everything but conflicts and guarded names", decides = true },
  { "X", "list", on_everything("discard"), "Discard everything", decides = true },
  { "za", "list", toggle_folds, "Unfold or fold .git and ignored files" },
  { "a", "diff", on_hunk("apply"), "Apply this hunk, or the selected lines", visual = true, decides = true },
  { "x", "diff", on_hunk("discard"), "Discard this hunk, or the selected lines", visual = true, decides = true },
  { "A", "diff", on_file("apply"), "Apply this file", decides = true },
  { "X", "diff", on_file("discard"), "Discard this file", decides = true },
  { "<Tab>", "both", move(1), "Next change" },
  { "<S-Tab>", "both", move(-1), "Previous change" },
  { "u", "both", undo, "Undo the last apply", decides = true },
  { "gf", "both", edit_real, "Edit the real file in a new tab" },
  { "R", "both", call("refresh"), "Look again" },
  { "q", "both", call("close"), "Close the review" },
  {
    "g?",
    "both",
    function()
      show_help()
    end,
    "Show these keys",
  },
}

function show_help()
  local headings, lines, last = { list = "In the list", diff = "In the diff", both = "In both" }, {}, nil
  for _, key in ipairs(KEYS) do
    if key[2] ~= last then
      table.insert(lines, { { headings[key[2]], "heading" } })
    end
    last = key[2]
    table.insert(lines, { { ("  %-8s"):format(key[1]), "label" }, { key[4] } })
  end
  table.insert(lines, { { "A added  M changed  m mode  D deleted  G git  I ignored", "faint" } })
  pages.show({ title = "Review keys", lines = lines })
end

---@param review flemma.sandbox.Review
---@param bufnr integer
---@param place "list"|"diff"
function M.attach(review, bufnr, place)
  for _, key in ipairs(KEYS) do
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
