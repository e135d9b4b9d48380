--- Puts a question about the stage or the history to the program, under a chat's policy. Every decision is made there.
local backends = require("flemma.sandbox.backends.registry")
local program = require("flemma.sandbox.core.program")
local states = require("flemma.sandbox.settings.state")

---@class flemma.sandbox.Side
---@field type "file"|"link"|"directory"|"other"
---@field mode string

---@class flemma.sandbox.Change
---@field id string
---@field path string? nil for the fold of ignored files
---@field change "added"|"deleted"|"renamed"|"changed"|"mode"|"git"|"ignored"
---@field entry string? of the history, which it is or belongs to
---@field from string? the old path of a rename
---@field count integer? of a fold
---@field within string? the path of the fold that it has come out of; "" for ignored files
---@field real flemma.sandbox.Side?
---@field staged flemma.sandbox.Side?
---@field conflict boolean?
---@field merged string? the file that has the merge of both sides
---@field warning string?
---@field guarded string?
---@field refused string?

---@class flemma.sandbox.Report
---@field error string?
---@field notes string[]
---@field workspace string
---@field stage string
---@field busy boolean
---@field used_by string? what has the stage, if it is busy
---@field id string
---@field pending integer
---@field changes flemma.sandbox.Change[]
---@field page string[][][] a line for each change
---@field latest "apply"|"discard"|"edit"|"final"|nil the action that the window would undo
---@field in_the_way string? a path whose later change only a forced undo overwrites
---@field summary string?
---@field held { path: string, reason: string }[]?
---@field applied string[]?
---@field undone string[]?
---@field entries flemma.sandbox.HistoryEntry[]
---@field older integer how many entries are not listed

---@class flemma.sandbox.StageQuestion
---@field chat integer? whose policy decides what may be applied
---@field words string[]? a subcommand of the history's and its arguments, in place of `review VERB`
---@field call string? the id of the tool call that the entry has to be from
---@field command string? that call's command or path
---@field paths string[]? absolute
---@field ids string[]?
---@field force boolean?
---@field unfold boolean?
---@field count_only boolean?
---@field unsaved string[]?
---@field hunks string? the content that is to replace one side of the file
---@field seen string? for an edit, the SHA-256 of the content that it was made from
---@field undoable boolean? a discard keeps a copy, and an undo reverses whatever came last
---@field on_progress fun(done: integer, total: integer)?

---@param question flemma.sandbox.StageQuestion
---@return string? job
---@return string? problem
local function job_for(question)
  local chat = question.chat and vim.api.nvim_buf_is_loaded(question.chat) and question.chat or nil
  local function encode(state)
    backends.select(state.request) -- a review needs none, but under an admin floor a job has to name one
    return state.request[question.words and "history_job" or "job"](state.request, {
      ids = question.ids,
      call = question.call,
      label = question.command,
      unsaved = question.unsaved,
      count_only = question.count_only,
      seen = question.seen,
      undoable = question.undoable,
      hunks = question.hunks ~= nil,
    })
  end
  if question.words then
    return states.despite_project(chat, encode)
  end
  return states.with(chat, nil, encode)
end

---@param words string[]
---@param question flemma.sandbox.StageQuestion
---@return string[]
local function arguments(words, question)
  local args = vim.list_extend(vim.list_slice(words), { "--from-editor" })
  vim.list_extend(args, question.force and { "--force" } or {})
  vim.list_extend(args, question.unfold and { "--unfold" } or {})
  return vim.list_extend(args, question.paths or {})
end

---@overload fun(verb: string, question: flemma.sandbox.StageQuestion, on_report: fun(report: flemma.sandbox.Report))
local query = {}

--- Waits for what the program prints.
---@param question flemma.sandbox.StageQuestion with `words`
---@return string?
---@return string? problem
function query.output(question)
  local job, problem = job_for(question)
  local result = job and program.run(arguments(assert(question.words), question), job .. "\n")
  if result and result.code == 0 then
    return result.stdout
  end
  return nil, result and vim.trim((result.stderr:gsub("^flemma%-sandbox: ", ""))) or problem
end

---@param verb "list"|"apply"|"discard"|"edit"|"undo"
---@param question flemma.sandbox.StageQuestion
---@param on_report fun(report: flemma.sandbox.Report)
local function ask(_, verb, question, on_report)
  local finish = vim.schedule_wrap(function(result)
    local decoded, report = pcall(vim.json.decode, result.stdout)
    local complaint = vim.trim((result.stderr:gsub("progress %d+ %d+\n", "")))
    if decoded and not report.notes then
      report.notes = vim.split(complaint, "\n", { trimempty = true })
    end
    complaint = complaint ~= "" and complaint or ("the review ended with status %s"):format(result.code)
    on_report(decoded and report or { error = complaint, notes = {} })
  end)
  local job, problem = job_for(question)
  if not job then
    return finish({ stdout = "", stderr = problem })
  end
  local args = arguments(question.words or { "review", verb }, question)
  program.start(args, job .. "\n" .. (question.hunks or ""), finish, function(chunk)
    local done, total = chunk:match(".*progress (%d+) (%d+)\n")
    if done and question.on_progress then
      vim.schedule_wrap(question.on_progress)(tonumber(done), tonumber(total))
    end
  end)
end

return setmetatable(query --[[@as table]], { __call = ask })
