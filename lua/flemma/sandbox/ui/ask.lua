--- Puts questions that come unbidden, such as the supervisor's about unlisted hosts, one window at a time.
local window = require("flemma.sandbox.ui.window")

local M = {}

--- The window comes unbidden, so it waits for Normal mode, and a key that was already on its way does not count.
local POLL_MS, SETTLE_MS = 200, 400

local CHOICES = {
  { key = "o", answer = "once", label = "once, for this command" },
  { key = "b", answer = "buffer", label = "for this buffer" },
  { key = "A", answer = "project", label = "always, for this project" },
  { key = "n", answer = "no", label = "no" },
}

---@class flemma.sandbox.Page
---@field title string
---@field lines string[][][]
---@field choices { key: string, answer: string, label: string }[] closing the window answers "no"
---@field details string[][][]? shown beneath the choices

--- A page, or else the host to ask about.
---@class flemma.sandbox.Question
---@field page flemma.sandbox.Page?
---@field target string?
---@field command string?
---@field agent string? the name of its sandbox
---@field buffer boolean? whether the command belongs to one
---@field reply fun(answer: string)
---@field settled boolean?
---@field window integer?

---@type flemma.sandbox.Question[]
local queue = {}

---@param question flemma.sandbox.Question
---@param answer string
local function settle(question, answer)
  if not question.settled then
    question.settled = true
    question.reply(answer)
  end
  if question.window then
    pcall(vim.api.nvim_win_close, question.window, true)
  end
end

---@param question flemma.sandbox.Question
---@return flemma.sandbox.Page
local function page_for_host(question)
  local command = vim.fn.strcharpart(question.command, 0, 200)
  return {
    title = question.agent and ("Allow this connection for %s?"):format(question.agent) or "Allow this connection?",
    lines = {
      { { "Host     ", "label" }, { question.target, "warning" } },
      { { "Command  ", "label" }, { command .. (command == question.command and "" or " ...") } },
      { { "No rule lists this host. Whatever the command can read, it could send there.", "faint" } },
    },
    choices = vim.tbl_filter(function(choice)
      return choice.answer ~= "buffer" or question.buffer == true
    end, CHOICES),
  }
end

---@param page flemma.sandbox.Page
---@param choose fun(answer: string)
---@return string[][][] lines
---@return table<string, fun()> keys
local function lay_out(page, choose)
  local lines, keys = vim.list_extend(vim.list_slice(page.lines), { {} }), {}
  for _, choice in ipairs(page.choices) do
    table.insert(lines, { { "  " .. choice.key .. "  ", "label" }, { choice.label } })
    keys[choice.key] = function()
      choose(choice.answer)
    end
  end
  return vim.list_extend(lines, page.details or {}), keys
end

---@type fun()?
local hide_hint

local function show_next()
  while queue[1] and queue[1].settled do
    table.remove(queue, 1)
  end
  local question = queue[1]
  local mode = vim.api.nvim_get_mode().mode
  local busy = (mode ~= "n" and mode ~= "nt") or vim.fn.getcmdwintype() ~= ""
  if hide_hint and not (question and busy) then
    hide_hint()
    hide_hint = nil
  end
  if not question then
    return
  elseif busy then
    local way = mode == "t" and [[ (CTRL-\ CTRL-N)]] or ""
    hide_hint = hide_hint or window.hint(("flemma-sandbox has a question. It shows in Normal mode%s."):format(way))
    vim.defer_fn(show_next, POLL_MS)
    return
  end
  local opened, before, answer = vim.uv.hrtime(), vim.api.nvim_get_current_win(), "no"
  local page = question.page or page_for_host(question)
  local lines, keys = lay_out(page, function(chosen)
    answer = chosen
  end)
  local function on_close()
    question.window = nil
    if answer == "no" or vim.uv.hrtime() - opened >= SETTLE_MS * 1e6 then
      settle(question, answer)
    end
    show_next()
  end
  window.show({ title = page.title, lines = lines, keys = keys, on_close = on_close })
  question.window = vim.api.nvim_get_current_win() ~= before and vim.api.nvim_get_current_win() or nil
end

--- Returns the function that withdraws the question, which then counts as answered with no.
---@param question flemma.sandbox.Question
---@param milliseconds integer? after which it withdraws itself
---@return fun()
function M.put(question, milliseconds)
  local function withdraw()
    question.settled = true
    settle(question, "no")
  end
  if milliseconds then
    vim.defer_fn(withdraw, milliseconds)
  end
  table.insert(queue, question)
  if #queue == 1 then
    show_next()
  end
  return withdraw
end

return M
