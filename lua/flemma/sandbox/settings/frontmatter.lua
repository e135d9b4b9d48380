--- A buffer's frontmatter as a layer, evaluated in a child process and kept until its text changes.
local config = require("flemma.sandbox.settings.config")
local evaluator = require("flemma.sandbox.core.evaluator")
local extract = require("flemma.sandbox.chat.frontmatter")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")

local M = {}

---@class flemma.sandbox.Evaluated
---@field layer flemma.sandbox.Layer?
---@field problem string?
---@field forward flemma.sandbox.Forward?
---@field found flemma.sandbox.Frontmatter?

local NONE = {}

---@class flemma.sandbox.CachedFrontmatter
---@field tick integer?
---@field found flemma.sandbox.Frontmatter?
---@field key string? what `evaluated` was made from
---@field evaluated flemma.sandbox.Evaluated?

---@type table<integer, flemma.sandbox.CachedFrontmatter>
local cache = {}

---@param bufnr integer
---@param row integer?
---@param message string?
local function set_diagnostic(bufnr, row, message)
  local namespace = vim.api.nvim_get_namespaces()["flemma-sandbox"]
  if message or namespace then
    local diagnostic = message and { lnum = row - 1, col = 0, message = message, source = "flemma-sandbox" }
    vim.diagnostic.set(namespace or vim.api.nvim_create_namespace("flemma-sandbox"), bufnr, { diagnostic })
  end
end

---@param bufnr integer
---@param row integer
---@param message string
---@return flemma.sandbox.Evaluated
local function failed(bufnr, row, message)
  message = native.require().inert(message)
  set_diagnostic(bufnr, row, message)
  return { problem = ("frontmatter, line %d: %s"):format(row, message) }
end

---@param bufnr integer
---@return table entry
local function entry_for(bufnr)
  if not vim.api.nvim_buf_is_loaded(bufnr) then
    vim.fn.bufload(bufnr) -- an unloaded buffer has no lines, which must not read as no restrictions
  end
  local tick, entry = vim.api.nvim_buf_get_changedtick(bufnr), cache[bufnr] or {}
  if entry.tick ~= tick then
    entry.tick, entry.found = tick, extract.find(bufnr)
  end
  cache[bufnr] = entry
  return entry
end

--- Everything that the outcome depends on.
---@param bufnr integer
---@param found flemma.sandbox.Frontmatter
---@return string
local function key_of(bufnr, found)
  local place = ("%s %s %s %s"):format(flemma_nvim.in_charge(), found.row, found.first, found.irregular)
  if not found.text then
    return place .. (found.problem or "")
  end
  local file = host.file(bufnr) or ""
  return table.concat({ place, config.generation, host.workspace(), file, found.language, found.text }, "\0")
end

--- flemma.nvim finds fewer blocks than we do, and can be taught other languages.
---@param found flemma.sandbox.Frontmatter
---@param answer flemma.sandbox.Answer
---@return flemma.sandbox.Answer
local function as_flemma_nvim_reads(found, answer)
  if found.irregular then
    return { error = "flemma.nvim reads only a block that starts on line 1 with exactly ```lua or ```json", line = 0 }
  end
  return found.problem and found.language and {} or answer
end

---@param bufnr integer
---@param found flemma.sandbox.Frontmatter
---@param answer flemma.sandbox.Answer
---@return flemma.sandbox.Evaluated
local function conclude(bufnr, found, answer)
  answer = flemma_nvim.in_charge() and as_flemma_nvim_reads(found, answer) or answer
  if not answer.error then
    set_diagnostic(bufnr)
    return { layer = answer.layer, forward = answer.forward, found = found }
  elseif found.holds_marker then
    return failed(bufnr, found.first, "the fence is not closed before the first message (" .. answer.error .. ")")
  end
  return failed(bufnr, found.row or math.min(found.first + answer.line, found.rows), answer.error)
end

---@param bufnr integer
---@param found flemma.sandbox.Frontmatter
---@return string? input for the evaluator
---@return string? problem
local function input_for(bufnr, found)
  local layers, problem = config.lower_layers()
  local beneath
  if layers then
    beneath, problem = host.resolve(bufnr, layers)
  end
  if not beneath then
    return nil, problem
  end
  local source =
    { name = "frontmatter", frontmatter = true, language = found.language, text = found.text, file = host.file(bufnr) }
  source.for_flemma = flemma_nvim.in_charge()
  local input = beneath:evaluation(source)
  beneath:release()
  return input
end

---@class flemma.sandbox.Evaluation
---@field input string
---@field finish fun(answer: flemma.sandbox.Answer): flemma.sandbox.Evaluated

--- The outcome if it takes no child process, and else what to evaluate.
---@param bufnr integer
---@return flemma.sandbox.Evaluated?
---@return flemma.sandbox.Evaluation?
local function prepare(bufnr)
  if host.file(bufnr) and not host.is_chat(bufnr) then
    return NONE
  end
  local entry = entry_for(bufnr)
  local found = entry.found
  local key = key_of(bufnr, found)
  if entry.key == key then
    return entry.evaluated
  end
  local function finish(answer)
    -- A slow answer can arrive after the text has changed, and after a quicker one for the same text.
    if not vim.api.nvim_buf_is_loaded(bufnr) or key_of(bufnr, entry_for(bufnr).found) ~= key then
      return { problem = "the chat changed while its frontmatter was being read" }
    elseif entry.key ~= key then
      entry.key, entry.evaluated = not answer.transient and key or nil, conclude(bufnr, found, answer)
    end
    return entry.evaluated
  end
  if not found.text then
    return finish({ error = found.problem })
  end
  local input, problem = input_for(bufnr, found)
  if not input then
    return { problem = problem }
  end
  return nil, { input = input, finish = finish }
end

--- Waits for the evaluator if it has to, which its time limit keeps short.
---@param bufnr integer
---@return flemma.sandbox.Evaluated
function M.get(bufnr)
  local evaluated, work = prepare(bufnr)
  return work and work.finish(evaluator.run(work.input)) or assert(evaluated)
end

--- Calls back, at once if it can, when `get` would not have to wait.
---@param bufnr integer
---@param callback fun()
function M.when_ready(bufnr, callback)
  local work = vim.api.nvim_buf_is_valid(bufnr) and select(2, prepare(bufnr))
  if not work then
    return callback()
  end
  evaluator.start(work.input, function(answer)
    work.finish(answer)
    if answer.transient or not vim.api.nvim_buf_is_loaded(bufnr) then
      return callback()
    end
    M.when_ready(bufnr, callback)
  end)
end

---@param bufnr integer
function M.forget(bufnr)
  cache[bufnr] = nil
end

return M
