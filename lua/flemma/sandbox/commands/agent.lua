--- `:Flemma sandbox:agent NAME [OPTIONS] [-- ARGS]`
local agent = require("flemma.sandbox.run.agent")
local notify = require("flemma.sandbox.ui.notify")

local M = { help = "Start a terminal agent in the sandbox" }

local ERROR = vim.log.levels.ERROR
local OPTIONS = { "--autonomous", "--profile", "--reset", "--set", "--staged" }

--- Quotes group words, and nothing is expanded.
---@param line string
---@return string[]? nil for a quote that is not closed
local function split(line)
  local words, word, quote = {}, nil, nil
  for character in (line .. " "):gmatch(".") do
    if character == quote then
      quote = nil
    elseif not quote and character:find("['\"]") then
      quote, word = character, word or ""
    elseif not quote and character:find("%s") then
      words[#words + 1], word = word, nil
    else
      word = (word or "") .. character
    end
  end
  return not quote and words or nil
end

---@param words string[]
---@return boolean
local function only_resets(words)
  return vim.iter(words):find(function(word)
    return word == "--reset" or word == "--"
  end) == "--reset"
end

---@param line string
function M.run(line)
  local words = split(line)
  if not words then
    return notify("sandbox:agent: a quote is not closed", ERROR)
  elseif only_resets(words) then
    local answer = agent.ask(words)
    return notify(vim.trim(answer.stderr), answer.code ~= 0 and ERROR or nil)
  elseif not require("flemma.sandbox.api").is_enabled() then
    return notify("the sandbox is disabled; :Flemma sandbox:enable switches it on", ERROR)
  end
  local argv, problem = agent.argv(words)
  if not argv then
    return notify(tostring(problem), ERROR)
  end
  local names = agent.names()
  if #names > 0 and not vim.list_contains(names, words[1]) then
    return notify("sandbox:agent needs an agent's name first: " .. table.concat(names, ", "), ERROR)
  end
  require("flemma.sandbox.run.terminal").start(argv, require("flemma.sandbox.ui.text").inert(words[1] or "agent"))
end

---@param lead string
---@return string[]
function M.complete(lead)
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, vim.startswith(lead, "-") and OPTIONS or agent.names())
end

return M
