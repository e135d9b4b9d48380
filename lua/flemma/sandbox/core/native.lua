--- Finds and loads the C module.
local M = {}

---@class flemma.sandbox.Layer

---@class flemma.sandbox.Core
---@field version string
---@field layer fun(name: string, settings: any): flemma.sandbox.Layer?, string?
---@field decode_layer fun(encoded: table): flemma.sandbox.Layer?, string?
---@field resolve fun(host: table, layers: table, accepted: string?, fault: string?): flemma.sandbox.Request?, string?
---@field registry fun(): table
---@field set_evaluator fun(evaluate: function)
---@field set_lock fun(request: flemma.sandbox.Request?)
---@field order_supervisor fun(socket: integer, subcommand: string, ...: integer): boolean
---@field close_sandbox fun(name: string): boolean
---@field refresh_sandbox fun(name: string): boolean
---@field forget_grants fun(id: string): string[]?, string?
---@field lock_grants fun(id: string, locked: boolean): boolean?, string?
---@field forget_answers fun(id: string): boolean?, string?
---@field end_conversation fun(id: string): boolean?, string?
---@field inert fun(text: string): string
---@field find_settings fun(text: string, is_prompt: boolean): integer?, string?
---@field risk fun(text: string, places: { workspace: string?, home: string?, directory: string? }): string
---@field literal fun(path: string): string the entry that stands for exactly this path
---@field trust_page fun(subject: table): string[][][]
---@field status_page fun(status: table): string[][][]
---@field log_page fun(records: table[]): string[][][]
---@field ps_page fun(sandboxes: table[]): string[][][]
---@field aside_page fun(records: table[]): string[][][]
---@field note_save fun(path: string, text: fun(): string?) tells running launches that the user has saved a file
---@field changed_since fun(stamp: string, directory: string): string?

local here = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h")

--- luarocks takes the Lua away from the rest, and scripts/deploy then notes here where the rest is.
local located = vim.uv.fs_stat(here .. "/location") and vim.fn.readfile(here .. "/location")[1]

M.root = located or vim.fn.fnamemodify(here, ":h:h:h:h")
M.is_rock = located ~= nil
M.program = M.root .. "/build/flemma-sandbox"
M.module = M.program .. "-core.so"

-- For a setup() in init.lua, which comes before plugin/, and for --noplugin.
if not vim.g.loaded_flemma_require then
  dofile(M.root .. "/plugin/flemma-require.lua")
end

---@type flemma.sandbox.Core?
local core

---@return flemma.sandbox.Core?
---@return string? problem
local function open()
  for _, file in ipairs({ M.module, M.program, M.program .. "-enter" }) do
    if not vim.uv.fs_stat(file) then
      return nil, "is not built"
    end
  end
  -- By absolute path: `require` would fall back on the current directory, which a command can write.
  local loader, err = package.loadlib(M.module, "luaopen_flemma_sandbox_core")
  if not loader then
    return nil, ("cannot be loaded (%s)"):format(err)
  end
  local module = loader()
  if module.changed_since(M.root .. "/build/stamp", M.root .. "/csrc") then
    return nil, "is stale: its sources changed after it was built"
  end
  return module
end

---@return flemma.sandbox.Core?
---@return string? problem and how to build
function M.load()
  if core then
    return core
  end
  local problem
  core, problem = open()
  return core, problem and ("flemma-sandbox %s. Run `make` in %s, then restart Neovim"):format(problem, M.root)
end

--- For callers that have no way to go on without it.
---@return flemma.sandbox.Core
function M.require()
  local module, problem = M.load()
  return module or error(problem, 0)
end

return M
