--- Asks the user about one call.
local gate = require("flemma.sandbox.approval.gate")
local states = require("flemma.sandbox.settings.state")
local window = require("flemma.sandbox.ui.window")

local M = {}

--- What matters most comes first, so that a long label cannot push it out of sight.
local RANKS = { command = 1, path = 1, oldText = 2, newText = 3, label = 5 }
local OTHER_RANK = 4

local RISK_HIGHLIGHTS = { reads = "DiagnosticOk", destructive = "DiagnosticError" }

---@param input table<string, any>
---@return string[]
local function fields_of(input)
  local fields = vim.tbl_keys(input)
  table.sort(fields, function(a, b)
    local rank_a, rank_b = RANKS[a] or OTHER_RANK, RANKS[b] or OTHER_RANK
    return rank_a < rank_b or (rank_a == rank_b and a < b)
  end)
  return fields
end

--- Every line of a value stands behind a bar, so that none can pass for a part of the prompt.
---@param lines table[]
---@param field string
---@param value any
local function add_field(lines, field, value)
  local shown = type(value) == "string" and value or vim.inspect(value)
  local rows = vim.split(shown, "\n", { plain = true })
  local long = #rows > 1 or #shown > 200
  local size = (" (%d line%s, %d bytes)"):format(#rows, #rows == 1 and "" or "s", #shown)
  table.insert(lines, { { "" } })
  table.insert(lines, { { field, "Identifier" }, { long and size or "", "Comment" } })
  for _, row in ipairs(rows) do
    table.insert(lines, { { "│ ", "Comment" }, { row } })
  end
end

--- A call's arguments, as lines of highlighted chunks.
---@param input table<string, any>
---@return table[]
function M.describe_input(input)
  local lines = {}
  for _, field in ipairs(fields_of(input)) do
    add_field(lines, field, input[field])
  end
  return lines
end

---@param bufnr integer
---@return table line
local function confinement(bufnr)
  local why = states.needs_approval(bufnr)
  if not why then
    return { { "The sandbox is on.", "DiagnosticOk" } }
  end
  return { { "Do not count on the sandbox: " .. why, "DiagnosticWarn" } }
end

---@param bufnr integer
---@param call flemma.chat.Call
---@return table line
local function risk(bufnr, call)
  local label = gate.judge(bufnr, call.name, call.input).risk
  return { { "Risk: " }, { label, RISK_HIGHLIGHTS[label:match("^%a+")] or "DiagnosticWarn" } }
end

--- The prompt's text, as lines of highlighted chunks.
---@param bufnr integer
---@param call flemma.chat.Call
---@return table[]
function M.describe(bufnr, call)
  local lines = {
    {
      { "y", "Special" },
      { " run   " },
      { "n", "Special" },
      { " reject   " },
      { "q", "Special" },
      { " decide later" },
    },
    confinement(bufnr),
    risk(bufnr, call),
  }
  return vim.list_extend(lines, M.describe_input(call.input))
end

--- Calls `on_answer` once: true to run, false to reject, nil when the user put it off or there is no UI.
---@param bufnr integer
---@param call flemma.chat.Call
---@param on_answer fun(approved: boolean?)
function M.ask(bufnr, call, on_answer)
  if #vim.api.nvim_list_uis() == 0 then
    return on_answer(nil)
  end
  local choice
  local function choose(approved)
    return function()
      choice = approved
    end
  end
  window.show({
    title = ("Run %s (%s)?"):format(call.name, call.id),
    lines = M.describe(bufnr, call),
    keys = { y = choose(true), n = choose(false) },
    on_close = vim.schedule_wrap(function()
      on_answer(choice)
    end),
  })
end

return M
