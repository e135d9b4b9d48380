--- Dispatch and completion for :Flemma and :FlemmaSandbox.
local notify = require("flemma.sandbox.ui.notify")

local M = {}

---@class flemma.sandbox.Command
---@field run fun(args: string, bang: boolean?)
---@field complete (fun(lead: string, before: string[]): string[])? `before` has the earlier arguments
---@field help string

local GROUPS = { ["sandbox:"] = "flemma.sandbox.commands.sandbox", ["tool:"] = "flemma.sandbox.commands.tool" }

--- The commands that start with `prefix`, under the rest of their names.
---@param prefix string
---@return table<string, flemma.sandbox.Command>
local function commands_under(prefix)
  local found = {}
  for group, module in pairs(GROUPS) do
    for name, command in pairs(vim.startswith(group, prefix) and require(module) or {}) do
      found[(group .. name):sub(#prefix + 1)] = command
    end
  end
  return found
end

---@param commands table<string, flemma.sandbox.Command>
local function show_help(commands)
  local lines = {}
  for name, command in vim.spairs(commands) do
    table.insert(lines, { { ("%-17s"):format(name), "label" }, { command.help } })
  end
  require("flemma.sandbox.ui.window").show({ title = "Commands", lines = lines })
end

---@param prefix string
---@param line string
---@param bang boolean? it may also follow the subcommand's name
function M.run(prefix, line, bang)
  local core, problem = require("flemma.sandbox.core.native").load()
  if not core then
    return notify(assert(problem), vim.log.levels.ERROR)
  end
  require("flemma.sandbox.ui.window").leave()
  local commands, name, mark, args = commands_under(prefix), line:match("^%s*([^%s!]*)(!?)%s*(.*)$")
  if name == "" then
    show_help(commands)
  elseif commands[name] then
    commands[name].run(args, bang or mark == "!")
  else
    local names = vim.fn.sort(vim.tbl_keys(commands))
    notify(("Unknown command %s; there are %s"):format(name, table.concat(names, ", ")), vim.log.levels.ERROR)
  end
end

--- What a <Plug> mapping does.
---@param name string of a tool command
function M.press(name)
  if name ~= "undo" and require("flemma.sandbox.core.flemma_nvim").in_charge() then
    return notify("flemma.nvim runs the tools here: use its keys", vim.log.levels.ERROR)
  end
  M.run("tool:", name)
end

---@param prefix string
---@param lead string
---@param line string up to the cursor
---@return string[]
function M.complete(prefix, lead, line)
  local commands, name, rest = commands_under(prefix), line:match("Flemma%a*!?%s+([^%s!]+)!?%s(.*)")
  if name then
    local before = vim.split(rest:sub(1, #rest - #lead), "%s+", { trimempty = true })
    return commands[name] and commands[name].complete and commands[name].complete(lead, before) or {}
  end
  return vim.fn.sort(vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, vim.tbl_keys(commands)))
end

return M
