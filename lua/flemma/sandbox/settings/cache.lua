--- Keeps the latest state for the two functions that plugins call again and again, for as long as nothing that it
--- was built from has changed. The core checks the file system and the environment; this checks the editor.
local backends = require("flemma.sandbox.backends.registry")
local config = require("flemma.sandbox.settings.config")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local runtime = require("flemma.sandbox.core.runtime")
local states = require("flemma.sandbox.settings.state")

local LIFETIME_NS, MOST_USES = 1e9, 1000 -- a state's memory grows with each question

---@class flemma.sandbox.CachedState
---@field state flemma.sandbox.State
---@field key string
---@field paths string[]
---@field evaluated table?
---@field until_ns number
---@field uses integer

---@type flemma.sandbox.CachedState?
local kept

--- The caller must not release the state.
---@param buffer integer?
---@return flemma.sandbox.State?
---@return string? problem
return function(buffer)
  local bufnr, invalid = states.buffer(buffer)
  if invalid or flemma_nvim.in_charge() or not native.load() then
    return states.get(buffer)
  end
  local evaluated = bufnr and frontmatter.get(bufnr)
  local facts = { bufnr or 0, config.generation, backends.generation, host.workspace(), host.file(bufnr) or "" }
  local key = table.concat(vim.list_extend(facts, vim.fn.serverlist()), "\0")
  local paths = runtime.paths()
  local same = kept and kept.key == key and kept.paths == paths and kept.evaluated == evaluated
  if
    kept
    and same
    and not kept.state.busy
    and kept.uses < MOST_USES
    and vim.uv.hrtime() < kept.until_ns
    and kept.state.request:is_current()
  then
    kept.uses = kept.uses + 1
    return kept.state
  end
  -- A Lua backend or a notification may call us while the old one is in use further up the stack.
  if kept and not kept.state.busy then
    kept.state:release()
  end
  kept = nil
  local state, problem = states.get(bufnr)
  kept = state
    and {
      state = state,
      key = key,
      paths = paths,
      evaluated = evaluated,
      until_ns = vim.uv.hrtime() + LIFETIME_NS,
      uses = 0,
    }
  return state, problem
end
