--- Asks before another plugin runs a tool that the sandbox does not reach, or a call that could not be undone, whatever
--- that plugin has approved.
local ask = require("flemma.sandbox.ui.ask")
local prompt = require("flemma.sandbox.approval.prompt")

local M = {}

local CHOICES = {
  { key = "y", answer = "once", label = "run it" },
  { key = "A", answer = "always", label = "run it, and ask no more about this tool until Neovim exits" },
  { key = "n", answer = "no", label = "no" },
}
local ONCE = { CHOICES[1], CHOICES[3] }

---@type table<string, boolean>
local allowed = {}

---@param page flemma.sandbox.Page
---@param input any
---@param on_answer fun(answer: string)
---@param known string? an answer that saves asking
---@return fun() withdraw
local function put(page, input, on_answer, known)
  local withdrawn, close = false, function() end
  local reply = vim.schedule_wrap(function(answer)
    if not withdrawn then
      on_answer(answer)
    end
  end)
  if known then
    reply(known)
  else
    local named = type(input) == "table" and type(next(input) or "") == "string"
    page.details = prompt.describe_input(named and input or { input = input })
    close = ask.put({ page = page, reply = reply })
  end
  return function()
    withdrawn = true
    close()
  end
end

--- Calls `on_answer` later, with nothing if the tool may run, and otherwise with what to tell the model.
---@param plugin string
---@param tool string
---@param input any
---@param on_answer fun(refusal: string?)
---@return fun() withdraw after which there is no answer
function M.ask(plugin, tool, input, on_answer)
  local key = plugin .. " " .. tool
  local page = {
    title = ("Run %s outside the sandbox?"):format(tool),
    lines = { { { ("This tool of %s is not confined. It can do whatever you can."):format(plugin), "warning" } } },
    choices = CHOICES,
  }
  return put(page, input, function(answer)
    allowed[key] = allowed[key] or answer == "always"
    on_answer(answer == "no" and ("User declined: %s would run outside the sandbox."):format(tool) or nil)
  end, allowed[key] and "once" or nil)
end

--- The same, for a call that was refused because it could not be recorded.
---@param tool string
---@param input any
---@param why string the refusal
---@param on_answer fun(refusal: string?)
---@return fun() withdraw
function M.ask_without_undo(tool, input, why, on_answer)
  local page = {
    title = ("Run %s without undo?"):format(tool),
    lines = { { { ("This call needs your approval: %s."):format(why), "warning" } } },
    choices = ONCE,
  }
  return put(page, input, function(answer)
    on_answer(answer == "no" and ("The user has not approved this call, and %s."):format(why) or nil)
  end)
end

return M
