--- The gate before anything runs for a buffer: its frontmatter has to be sound, and trusted where it loosens.
local config = require("flemma.sandbox.settings.config")
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")

local M = {}

--- Those who wait for the answer to a question that is on the screen.
---@type table<integer, fun(err: string?)[]>
local waiting = {}

--- Remembers exactly the difference that this state has, whatever the buffer holds by now.
---@param state flemma.sandbox.State
local function accept(state)
  local bufnr = assert(state.bufnr)
  config.accept(bufnr, assert((select(3, state.request:trust()))))
  if vim.api.nvim_buf_is_valid(bufnr) and host.file(bufnr) then
    local recorded, problem = state.request:record_trust()
    if not recorded then
      notify("Trusted only until Neovim exits: " .. tostring(problem), vim.log.levels.WARN)
    end
  end
  config.changed("trust", bufnr)
end

---@param state flemma.sandbox.State
---@return table[]
local function describe(state)
  local file, difference = host.file(state.bufnr), select(2, state.request:trust())
  -- The count tells the user when some of the changes lie below the edge of the window.
  local ways = #difference > 1 and (" in %d ways"):format(#difference) or ""
  local lines = {
    {
      { file and vim.fn.fnamemodify(file, ":~:.") or "This buffer", "Directory" },
      { " loosens the sandbox" .. ways .. ":" },
    },
    {},
  }
  for _, change in ipairs(difference) do
    table.insert(lines, { { "  " }, { change, "DiagnosticWarn" } })
  end
  return lines
end

---@param state flemma.sandbox.State
---@param on_answer fun()
local function ask(state, on_answer)
  local keys = { { "y", "Special" }, { " trust this file with these changes   " }, { "q", "Special" }, { " not now" } }
  require("flemma.sandbox.ui.window").show({
    title = "Trust this frontmatter?",
    lines = vim.list_extend({ keys, {} }, describe(state)),
    keys = {
      y = function()
        accept(state)
      end,
    },
    on_close = on_answer,
  })
end

---@param bufnr integer?
---@return string? refusal
---@return flemma.sandbox.State? state when trust is all that is lacking
local function examine(bufnr)
  local state, problem = states.get(bufnr)
  if not state then
    return problem
  end
  local admitted, _, _, refusal = state.request:trust()
  if admitted then
    state:release()
  end
  return refusal, not admitted and state or nil
end

--- Calls back with why tools are refused, or with nil. It asks the user when there is a screen to ask on.
---@param bufnr integer?
---@param callback fun(err: string?)
function M.admit(bufnr, callback)
  if not bufnr or not native.load() or not vim.api.nvim_buf_is_valid(bufnr) then
    return callback((examine(bufnr)))
  end
  bufnr = assert(states.buffer(bufnr))
  frontmatter.when_ready(bufnr, function()
    local refusal, state = examine(bufnr)
    if not state or #vim.api.nvim_list_uis() == 0 then
      return callback(refusal)
    elseif waiting[bufnr] then
      return table.insert(waiting[bufnr], callback)
    end
    waiting[bufnr] = { callback }
    ask(state, function()
      local callbacks = waiting[bufnr]
      waiting[bufnr] = nil
      frontmatter.when_ready(bufnr, function()
        for _, each in ipairs(callbacks) do
          each((examine(bufnr)))
        end
      end)
    end)
  end)
end

--- `:Flemma sandbox:trust`. With no screen the command itself is the answer, and the difference is printed.
---@param bufnr integer
function M.command(bufnr)
  local refusal, state = examine(bufnr)
  if not state then
    return notify(refusal or "Nothing in this file's frontmatter waits for trust", refusal and vim.log.levels.ERROR)
  elseif #vim.api.nvim_list_uis() > 0 then
    return M.admit(bufnr, function(err)
      notify(err and "Not trusted" or "Trusted", vim.log.levels.INFO)
    end)
  end
  require("flemma.sandbox.ui.window").show({ title = "Trusted", lines = describe(state) })
  accept(state)
end

return M
