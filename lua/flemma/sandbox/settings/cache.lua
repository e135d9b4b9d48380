--- Keeps the latest states, for as long as nothing that they were built from has changed. The core checks
--- the file system and the environment; this checks the editor.
local backends = require("flemma.sandbox.backends.registry")
local config = require("flemma.sandbox.settings.config")
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local host = require("flemma.sandbox.core.host")
local runtime = require("flemma.sandbox.core.runtime")

local M = {}

local LIFETIME_NS, MOMENT_NS = 60e9, 20e6

--- What a state was built from, and when; and in which burst of questions the machine was last looked at.
---@alias flemma.sandbox.Origin { key: string, paths: string[], evaluated: table?, time: number, burst: table? }

---@type { global: flemma.sandbox.State?, buffer: flemma.sandbox.State? }
local kept = {}

---@type { began: number }?
local burst

---@param bufnr integer?
---@return flemma.sandbox.Origin
function M.origin(bufnr)
  local evaluated = bufnr and frontmatter.get(bufnr)
  local facts = { bufnr or 0, config.generation, backends.generation, host.workspace(), host.file(bufnr) or "" }
  vim.list_extend(facts, { config.accepted(bufnr) or "", tostring(config.is_locked()) })
  local key = table.concat(vim.list_extend(facts, vim.fn.serverlist()), "\0")
  return { key = key, paths = runtime.paths(), evaluated = evaluated, time = vim.uv.hrtime(), burst = burst }
end

--- The caller has to release it.
---@param bufnr integer?
---@param now flemma.sandbox.Origin
---@param path string? the only one that will be asked about
---@return flemma.sandbox.State?
function M.take(bufnr, now, path)
  local state = kept[bufnr and "buffer" or "global"]
  local was = state and state.origin
  if not (state and was and was.key == now.key and was.paths == now.paths and was.evaluated == now.evaluated) then
    return nil
  end
  local just_checked = burst and was.burst == burst and now.time - burst.began < MOMENT_NS
  if just_checked or (now.time - was.time < LIFETIME_NS and state.request:is_current(path)) then
    was.burst, state.users = burst, state.users + 1
    return state
  end
end

---@param state flemma.sandbox.State
function M.keep(state)
  local slot = state.bufnr and "buffer" or "global"
  local old = kept[slot]
  kept[slot], state.users = state, state.users + 1
  if old then
    old:release()
  end
end

--- Runs an action that asks many questions in a moment, for which one look at the machine is enough.
---@param action fun()
function M.at_once(action)
  local outer = burst
  burst = outer or { began = vim.uv.hrtime() }
  local ok, err = pcall(action)
  burst = outer
  if not ok then
    error(err, 0)
  end
end

return M
