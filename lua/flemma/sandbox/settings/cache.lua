--- Keeps the state that was last released, for as long as nothing that it was built from has changed. The core checks
--- the file system and the environment; this checks the editor.
local backends = require("flemma.sandbox.backends.registry")
local config = require("flemma.sandbox.settings.config")
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local host = require("flemma.sandbox.core.host")
local runtime = require("flemma.sandbox.core.runtime")

local M = {}

local LIFETIME_NS = 60e9

--- What a state was built from, and when.
---@alias flemma.sandbox.Origin { key: string, paths: string[], evaluated: table?, time: number }

---@type flemma.sandbox.State?
local kept

---@param bufnr integer?
---@return flemma.sandbox.Origin
function M.origin(bufnr)
  local evaluated = bufnr and frontmatter.get(bufnr)
  local facts = { bufnr or 0, config.generation, backends.generation, host.workspace(), host.file(bufnr) or "" }
  local key = table.concat(vim.list_extend(facts, vim.fn.serverlist()), "\0")
  return { key = key, paths = runtime.paths(), evaluated = evaluated, time = vim.uv.hrtime() }
end

--- The state is then the caller's alone.
---@param now flemma.sandbox.Origin
---@return flemma.sandbox.State?
function M.take(now)
  local state, was = kept, kept and kept.origin
  if not (state and was and was.key == now.key and was.paths == now.paths and was.evaluated == now.evaluated) then
    return nil
  end
  kept = nil
  if now.time - was.time < LIFETIME_NS and state.request:is_current() then
    return state
  end
  state.request:release()
end

--- Frees the memory of what is not kept; the collector does not know how much that is.
---@param state flemma.sandbox.State
function M.give_back(state)
  local dropped = state ---@type flemma.sandbox.State?
  if state.origin then
    dropped, kept = kept ~= state and kept or nil, state
  end
  if dropped then
    dropped.request:release()
  end
end

return M
