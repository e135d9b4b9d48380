--- Asks before another plugin runs a tool that the sandbox does not reach, whatever that plugin has approved.
local ask = require("flemma.sandbox.ui.ask")
local prompt = require("flemma.sandbox.approval.prompt")

local M = {}

local CHOICES = {
  { key = "y", answer = "once", label = "run it" },
  { key = "A", answer = "always", label = "run it, and ask no more about this tool until Neovim exits" },
  { key = "n", answer = "no", label = "no" },
}

---@type table<string, boolean>
local allowed = {}

--- Calls `on_answer` later, with nothing if the tool may run, and otherwise with what to tell the model.
---@param plugin string
---@param tool string
---@param input any
---@param on_answer fun(refusal: string?)
---@return fun() withdraw after which there is no answer
function M.ask(plugin, tool, input, on_answer)
  local key, withdrawn = plugin .. " " .. tool, false
  local reply = vim.schedule_wrap(function(answer)
    allowed[key] = allowed[key] or answer == "always"
    if not withdrawn then
      on_answer(answer == "no" and ("User declined: %s would run outside the sandbox."):format(tool) or nil)
    end
  end)
  local close = function() end
  if allowed[key] then
    reply("once")
  else
    local named = type(input) == "table" and type(next(input) or "") == "string"
    local page = {
      title = ("Run %s outside the sandbox?"):format(tool),
      lines = { { { ("This tool of %s is not confined. It can do whatever you can."):format(plugin), "warning" } } },
      choices = CHOICES,
      details = prompt.describe_input(named and input or { input = input }),
    }
    close = ask.put({ page = page, reply = reply })
  end
  return function()
    withdrawn = true
    close()
  end
end

return M
