--- Questions and refusals from what no call is waiting for: this editor's agents, jobs and terminals. They come from
--- one `flemma-sandbox ps --watch`, which ends with its input.
local ask = require("flemma.sandbox.ui.ask")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")
local refusals = require("flemma.sandbox.run.refusals")
local text = require("flemma.sandbox.ui.text")
local window = require("flemma.sandbox.ui.window")

local M = {}

--- A command can make refusals at will, so it gets one notice in this time.
local QUIET_MS, HINT_MS = 10000, 5000
local MOST_ALARMS_KEPT = 50

local ANSWERS = { no = "no", once = "allow", buffer = "buffer", project = "always" }
local WORDING = { network = "a connection to", write = "a write to", read = "a read of" }

---@class flemma.sandbox.News
---@field id integer
---@field kind string
---@field sandbox string
---@field command string?
---@field target string?
---@field rule string?
---@field offer string?
---@field directory boolean?
---@field text string?
---@field milliseconds integer?

---@class flemma.sandbox.Watcher
---@field input uv.uv_pipe_t
---@field withdrawals table<integer, fun()>
---@field quiet_until number
---@field alarms string[]

---@type flemma.sandbox.Watcher?
local current

--- The chat that a sandbox belongs to, and whether it is a chat's or an agent's at all.
---@param name string
---@return integer? bufnr
---@return boolean is_agent
local function owner_of(name)
  local bufnr = tonumber(name:match("%-(%d+)$"))
  local is_ours = bufnr ~= nil and host.sandbox_name(bufnr) == name
  return is_ours and bufnr ~= 0 and bufnr or nil, not is_ours
end

---@param self flemma.sandbox.Watcher
---@param news flemma.sandbox.News
local function put_question(self, news)
  local bufnr, is_agent = owner_of(news.sandbox)
  local withdrawn, withdraw = false, nil
  self.withdrawals[news.id] = function()
    withdrawn = true
    assert(withdraw)()
  end
  withdraw = ask.put({
    target = news.target,
    agent = is_agent and news.sandbox or nil,
    command = news.command or "",
    buffer = bufnr ~= nil,
    reply = function(answer)
      self.withdrawals[news.id] = nil
      if not withdrawn and not self.input:is_closing() then
        self.input:write(("%d %s\n"):format(news.id, ANSWERS[answer]))
      end
    end,
  }, news.milliseconds)
end

--- It goes to the command line, cut so that it never asks for Enter.
---@param self flemma.sandbox.Watcher
---@param news flemma.sandbox.News
local function record_refusal(self, news)
  local bufnr, is_agent = owner_of(news.sandbox)
  local refusal = { kind = news.kind, target = news.target, rule = news.rule or "", grantable = news.offer ~= nil }
  local offer =
    { id = news.id, path = news.offer, directory = news.directory, agent = is_agent and news.sandbox or nil }
  refusals.withdraw(news.id) -- if this is a repetition
  refusals.record(bufnr, nil, { refusal }, offer)
  if vim.uv.now() < self.quiet_until then
    return
  end
  self.quiet_until = vim.uv.now() + QUIET_MS
  local lead = ("%s was refused %s "):format(is_agent and news.sandbox or "A command", WORDING[news.kind])
  local hint = news.offer and "; see " .. host.command("allow") or ""
  local target, room = text.inert(news.target), math.max(vim.v.echospace - #lead - #hint, 12)
  while vim.fn.strdisplaywidth(target) > room do
    target = "..." .. vim.fn.strcharpart(target, math.max(vim.fn.strchars(target) - room, 1) + 3)
  end
  vim.notify(lead .. target .. hint, vim.log.levels.INFO, { title = "flemma-sandbox" })
  if vim.api.nvim_get_mode().mode == "t" then -- where the mode's name covers it
    vim.defer_fn(window.hint(lead .. target .. hint), HINT_MS)
  end
end

---@param self flemma.sandbox.Watcher
---@param news flemma.sandbox.News
local function take(self, news)
  if news.kind == "question" then
    put_question(self, news)
  elseif news.kind == "withdrawn" and self.withdrawals[news.id] then
    self.withdrawals[news.id]()
  elseif news.kind == "withdrawn" then
    refusals.withdraw(news.id)
  elseif news.kind == "alarm" and not M.has_told(news.text) then
    self.alarms = { news.text, unpack(self.alarms, 1, math.min(#self.alarms, MOST_ALARMS_KEPT)) }
    notify(news.text, vim.log.levels.WARN)
  elseif WORDING[news.kind] then
    record_refusal(self, news)
  end
end

--- Whether the user has been shown this alarm as it happened.
---@param alarm string
---@return boolean
function M.has_told(alarm)
  return current ~= nil and vim.list_contains(current.alarms, alarm)
end

function M.stop()
  local self = current
  current = nil
  if self then
    self.input:close()
    refusals.withdraw()
    for _, withdraw in pairs(self.withdrawals) do
      withdraw()
    end
  end
end

--- Does nothing if it is running. A question waits for it, so it need not be there first.
function M.start()
  if current then
    return
  end
  local self = { input = assert(vim.uv.new_pipe()), withdrawals = {}, quiet_until = 0, alarms = {} }
  local output, rest = assert(vim.uv.new_pipe()), ""
  local options =
    { args = { "ps", "--watch", "--from-editor" }, stdio = { self.input, output }, cwd = "/", detached = true }
  local process
  ---@diagnostic disable-next-line: missing-fields
  process = vim.uv.spawn(native.program, options, function()
    assert(process):close()
  end)
  if not process then -- nor will what it was to watch start
    self.input:close()
    return output:close()
  end
  process:unref()
  current = self
  local on_chunk = vim.schedule_wrap(function(chunk)
    if current == self and not chunk then
      M.stop()
    elseif current == self then
      local lines = vim.split(rest .. chunk, "\n", { plain = true })
      rest = table.remove(lines)
      for _, line in ipairs(lines) do
        take(self, vim.json.decode(line))
      end
    end
  end)
  output:read_start(function(_, chunk)
    on_chunk(chunk)
    if not chunk then
      output:close()
    end
  end)
end

return M
