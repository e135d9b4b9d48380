--- Terminal agents. The program knows them; the editor only hands it the global settings.
--- No chat's frontmatter applies, since an agent belongs to no chat.
local program = require("flemma.sandbox.core.program")
local states = require("flemma.sandbox.settings.state")
local watch = require("flemma.sandbox.run.watch")

local M = {}

--- The argv of `flemma-sandbox agent` under the settings as they are now. Its questions will come to this editor.
---@param words string[] the agent's name, options, and "--" before the agent's own arguments
---@param sandbox table? trusted settings, above the others
---@return string[]?
---@return string? problem
function M.argv(words, sandbox)
  watch.start()
  return states.program_argv("agent", words, nil, sandbox)
end

--- For the forms that end at once.
---@param words string[]
---@return flemma.sandbox.Completed
function M.ask(words)
  local argv, problem = states.program_argv("agent", words)
  if not argv then
    return { code = 2, stdout = "", stderr = tostring(problem) }
  end
  return program.run(vim.list_slice(argv, 2))
end

---@return string[]
function M.names()
  local answer = M.ask({ "--json" })
  return vim.tbl_map(function(agent)
    return agent.name
  end, answer.code == 0 and vim.json.decode(answer.stdout).agents or {})
end

return M
