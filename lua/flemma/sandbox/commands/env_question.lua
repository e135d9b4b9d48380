--- Asks, at the first refusal, whether commands may have one of the project's env files. The core says whether to ask.
local allow = require("flemma.sandbox.commands.allow")
local ask = require("flemma.sandbox.ui.ask")
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")
local states = require("flemma.sandbox.settings.state")
local text = require("flemma.sandbox.ui.text")

local MOST_LISTED = 8

--- The workspaces with a question that is open, or that was closed without an answer.
---@type table<string, true?>
local asked = {}

---@param workspace string
---@param files string[]
---@return flemma.sandbox.Page
local function page_for(workspace, files)
  local function name(path)
    return text.inert(vim.startswith(path, workspace .. "/") and path:sub(#workspace + 2) or path)
  end
  local lines = { { { "File    ", "label" }, { name(files[1]), "warning" } } }
  for index = 2, math.min(#files, MOST_LISTED) do
    table.insert(lines, { { index == 2 and "Others  " or "        ", "label" }, { name(files[index]) } })
  end
  if #files > MOST_LISTED then
    table.insert(lines, { { ("        and %d more"):format(#files - MOST_LISTED) } })
  end
  vim.list_extend(lines, {
    { { "A command was refused this file, since it may hold secrets.", "faint" } },
    { { "What a command can read, the model can see.", "faint" } },
  })
  local choices = { { key = "y", answer = "one", label = "yes, always for this project" } }
  if #files > 1 then
    table.insert(choices, { key = "A", answer = "all", label = "yes, and the others too" })
  end
  table.insert(choices, { key = "n", answer = "never", label = "no, and do not ask again in this project" })
  return { title = "Let commands use this env file?", lines = lines, choices = choices }
end

---@param bufnr integer?
---@param path string? nil for the whole project
local function remember(bufnr, path)
  local done, problem = states.with(bufnr, nil, function(state)
    return state.request:close_env_question(path)
  end)
  if not done then
    notify("Your answer is not remembered: " .. tostring(problem), vim.log.levels.WARN)
  end
end

---@param bufnr integer?
---@param workspace string
---@param files string[]
---@param answer string
local function take_answer(bufnr, workspace, files, answer)
  if answer == "no" then
    return
  end
  asked[workspace] = nil
  bufnr = bufnr and vim.api.nvim_buf_is_loaded(bufnr) and bufnr or nil
  if host.workspace() ~= workspace then
    return notify("The workspace has changed, so your answer is not taken", vim.log.levels.WARN)
  elseif answer == "never" then
    return remember(bufnr, nil)
  end
  files = answer == "all" and files or { files[1] }
  for _, path in ipairs(allow.for_project(bufnr, files)) do
    remember(bufnr, path)
  end
end

---@param bufnr integer?
---@param refusals flemma.sandbox.Refusal[]
return function(bufnr, refusals)
  local workspace = host.workspace()
  for _, refusal in ipairs(refusals) do
    local files = not asked[workspace]
      and vim.startswith(refusal.target, "/")
      and states.with(bufnr, nil, function(state)
        return state.request:env_question(refusal.target)
      end)
    if files and #files > 0 then
      asked[workspace] = true
      ask.put({
        page = page_for(workspace, files),
        reply = vim.schedule_wrap(function(answer)
          take_answer(bufnr, workspace, files, answer)
        end),
      })
    end
  end
end
