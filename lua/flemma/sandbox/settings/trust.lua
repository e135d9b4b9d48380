--- The gate before anything runs for a buffer: the project's policy file and the buffer's frontmatter have to be
--- sound, and trusted where they loosen.
local config = require("flemma.sandbox.settings.config")
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")
local program = require("flemma.sandbox.core.program")
local states = require("flemma.sandbox.settings.state")

local M = {}

--- Those who wait for the answer to a question that is on the screen, by buffer; 0 for none.
---@type table<integer, fun(err: string?)[]>
local waiting = {}

---@class flemma.sandbox.TrustQuestion
---@field title string
---@field lines table[] the difference, as a page
---@field accept fun(): boolean remembers exactly that, whatever the buffer or the file holds by now

---@param state flemma.sandbox.State
---@return flemma.sandbox.TrustQuestion
local function about_frontmatter(state)
  local bufnr = assert(state.bufnr)
  local file, _, difference, digest = host.file(bufnr), state.request:trust()
  local name = file and vim.fn.fnamemodify(file, ":~:.") or "This buffer"
  local function accept()
    config.accept(bufnr, assert(digest))
    if vim.api.nvim_buf_is_valid(bufnr) and host.file(bufnr) then
      local recorded, problem = state.request:record_trust()
      if not recorded then
        notify("Trusted only until Neovim exits: " .. tostring(problem), vim.log.levels.WARN)
      end
    end
    config.changed("trust", bufnr)
    return true
  end
  local lines = native.require().trust_page({ name = name, difference = difference })
  return { title = "Trust this frontmatter?", lines = lines, accept = accept }
end

--- Runs `flemma-sandbox trust`, and tells the user if that fails.
---@param workspace string
---@param ... string
---@return table? report
local function ask_program(workspace, ...)
  local report, problem = program.records({ "trust", "--json", "--project-dir", workspace, ... })
  ---@cast report table?
  if not report or report.error then
    return notify(report and report.error or tostring(problem), vim.log.levels.ERROR)
  end
  return report
end

--- Trust holds for the program and for agents too, so the program says what the file would allow.
---@param bufnr integer?
---@param refused integer? the place, among the project's files, of one that this editor refuses
---@param difference string[]? how that loosens this editor's settings
---@return flemma.sandbox.TrustQuestion?
local function about_project(bufnr, refused, difference)
  local workspace = host.workspace()
  for place, file in ipairs((ask_program(workspace) or {}).files or {}) do
    if file.state == "untrusted" or (place == refused and file.state ~= "locked") then
      for _, line in ipairs(place == refused and difference or {}) do
        file.difference[#file.difference + 1] = not vim.list_contains(file.difference, line) and line or nil
      end
      table.sort(file.difference)
      local function accept()
        local report = ask_program(workspace, "--digest", file.digest)
        config.changed("trust", bufnr)
        return report ~= nil
      end
      return { title = "Trust this project's policy?", lines = native.require().trust_page(file), accept = accept }
    end
  end
end

---@param state flemma.sandbox.State that lacks trust
---@return flemma.sandbox.TrustQuestion? nil if the answer could change nothing
local function question_for(state)
  local refusal, place = state.request:project_refusal()
  if not refusal then
    return about_frontmatter(state)
  end
  return not state:setting("sandbox.locked") and about_project(state.bufnr, place, select(2, state.request:trust()))
    or nil
end

---@param question flemma.sandbox.TrustQuestion
---@param on_answer fun(trusted: boolean)
local function ask(question, on_answer)
  local keys = { { "y", "Special" }, { " trust this file with these changes   " }, { "q", "Special" }, { " not now" } }
  local trusted = false
  require("flemma.sandbox.ui.window").show({
    title = question.title,
    lines = vim.list_extend({ keys, {} }, question.lines),
    keys = {
      y = function()
        trusted = question.accept()
      end,
    },
    on_close = function()
      on_answer(trusted)
    end,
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

---@param bufnr integer?
---@param callback fun()
local function when_ready(bufnr, callback)
  if bufnr then
    return frontmatter.when_ready(bufnr, callback)
  end
  callback()
end

--- Calls back with why tools are refused, or with nil. It asks the user when there is a screen to ask on.
---@param bufnr integer?
---@param callback fun(err: string?)
function M.admit(bufnr, callback)
  if not native.load() or (bufnr and not vim.api.nvim_buf_is_valid(bufnr)) then
    return callback((examine(bufnr)))
  end
  bufnr = states.buffer(bufnr)
  when_ready(bufnr, function()
    local refusal, state = examine(bufnr)
    local slot = bufnr or 0
    if state and waiting[slot] then
      return table.insert(waiting[slot], callback)
    end
    local question = state and #vim.api.nvim_list_uis() > 0 and question_for(state)
    if not (state and question) then
      return callback(refusal)
    end
    waiting[slot] = { callback }
    local more_may_follow = state.request:project_refusal() ~= nil
    ask(question, function(trusted)
      local callbacks = waiting[slot]
      waiting[slot] = nil
      when_ready(bufnr, function()
        for _, each in ipairs(callbacks) do
          if trusted and more_may_follow then
            M.admit(bufnr, each)
          else
            each((examine(bufnr)))
          end
        end
      end)
    end)
  end)
end

--- `:Flemma sandbox:trust`. With no screen the command itself is the answer, and the difference is printed.
---@param bufnr integer?
function M.command(bufnr)
  local refusal, state = examine(bufnr)
  local has_screen = #vim.api.nvim_list_uis() > 0
  -- A file that this editor admits may still loosen the policy of agents.
  local question = state and question_for(state) or not refusal and about_project(bufnr)
  if not question then
    local nothing = bufnr and "Nothing in this file's frontmatter or the project's policy" or "Nothing in this project"
    return notify(refusal or nothing .. " waits for trust", refusal and vim.log.levels.ERROR)
  elseif not has_screen then
    require("flemma.sandbox.ui.window").show({ title = "Trusted", lines = question.lines })
    question.accept()
  elseif state then
    M.admit(bufnr, function(err)
      notify(err and "Not trusted" or "Trusted", vim.log.levels.INFO)
    end)
  else
    ask(question, function(trusted)
      notify(trusted and "Trusted" or "Not trusted", vim.log.levels.INFO)
    end)
  end
end

--- `:Flemma sandbox:trust --revoke`
function M.revoke()
  local report = ask_program(host.workspace(), "--revoke")
  if report then
    config.changed("trust")
    notify(#report.revoked > 0 and "The project's policy is no longer trusted" or "Nothing is trusted in this project")
  end
end

return M
