--- The keys that decide on staged changes.
local decide = require("flemma.sandbox.review.decide")
local edit = require("flemma.sandbox.review.edit")
local keys = require("flemma.sandbox.review.keys")
local notify = require("flemma.sandbox.ui.notify")

---@param review flemma.sandbox.Review
---@param verb "apply"|"discard"|"undo"
---@param question flemma.sandbox.StageQuestion
local function run(review, verb, question)
  question.chat, question.undoable = review.source.chat, true
  review:decide(function(done)
    decide.run(verb, question, done)
  end)
end

---@param change flemma.sandbox.Change
---@return string?
local function objection_to(change)
  local name = change.path or "An ignored file"
  local objections = {}
  objections[#objections + 1] = change.conflict and "has changed in the project since it was staged" or nil
  objections[#objections + 1] = change.guarded and ("is guarded (%s)"):format(change.guarded)
  objections[#objections + 1] = change.warning
  if objections[1] and not change.refused then
    return ("%s %s. %s it?"):format(
      name,
      table.concat(objections, ", and "),
      change.conflict and "Overwrite" or "Apply"
    )
  end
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
  local objection = verb == "apply" and not changes[2] and objection_to(first)
  if not objection or decide.confirm(objection) then
    run(review, verb, { ids = ids, force = objection and true })
  end
end

---@param verb "apply"|"discard"
local function on_lines(verb)
  ---@param review flemma.sandbox.Review
  return function(review)
    local range = keys.visual_range() or { vim.fn.line("."), vim.fn.line(".") }
    decide_on(review, verb, vim.list_slice(review.report.changes, range[1], range[2]))
  end
end

---@param verb "apply"|"discard"
local function on_everything(verb)
  ---@param review flemma.sandbox.Review
  return function(review)
    local report = review.report
    if report.pending == 0 then
      notify("Nothing is staged")
    elseif verb == "apply" or decide.confirm(("Discard all %d changes?"):format(report.pending)) then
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
    local range, diff = keys.visual_range(), assert(review.diff)
    local change = assert(diff.change)
    if not diff.ending then
      return notify("This change has no hunks: A applies it whole, and X discards it", vim.log.levels.WARN)
    elseif change.from and verb == "apply" then
      return notify("A renamed file is applied whole, with A", vim.log.levels.WARN)
    end
    local force = verb == "apply" and change.conflict and not change.refused
    if
      force and not decide.confirm(change.path .. " has changed in the project since it was staged. Apply this hunk?")
    then
      return
    end
    local content = diff:merged(verb == "apply" and "old" or "new", range)
    if not content then
      return notify("There is no hunk here; ]c and [c move between them", vim.log.levels.WARN)
    end
    run(review, verb, { ids = { change.id }, hunks = content, force = force })
  end
end

---@param review flemma.sandbox.Review
local function undo(review)
  run(review, "undo", {})
end

---@type flemma.sandbox.ReviewKey[]
return {
  { "a", "list", on_lines("apply"), "Apply this change, or the selected ones", visual = true, decides = true },
  { "x", "list", on_lines("discard"), "Discard this change, or the selected ones", visual = true, decides = true },
  { "A", "list", on_everything("apply"), "Apply everything but conflicts and guarded names", decides = true },
  { "X", "list", on_everything("discard"), "Discard everything", decides = true },
  { "a", "diff", on_hunk("apply"), "Apply this hunk, or the selected lines", visual = true, decides = true },
  { "x", "diff", on_hunk("discard"), "Discard this hunk, or the selected lines", visual = true, decides = true },
  { "A", "diff", on_file("apply"), "Apply this file", decides = true },
  { "X", "diff", on_file("discard"), "Discard this file", decides = true },
  { "u", "both", undo, "Undo the last apply, discard or edit", decides = true },
  { "i", "both", edit, "Edit the staged file in a new tab", decides = true },
}
