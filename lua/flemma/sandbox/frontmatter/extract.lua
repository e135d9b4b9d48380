--- Finds the frontmatter at the top of a chat. A fence that was surely meant as such is never passed over in
--- silence, since the restrictions in it would be lost.
local M = {}

local LANGUAGES = { lua = true, json = true }
local MOST_LINES = 50000
local SETTINGS = { "^%s*flemma%.opt[%.%[]", '"flemma"%s*:', "^flemma:%s*$", "^sandbox:" }

---@class flemma.sandbox.Frontmatter
---@field language string?
---@field text string?
---@field rows integer? how many lines it takes, fences included
---@field holds_marker boolean? a message starts inside it, so its closing fence may be another's
---@field problem string?
---@field row integer? of the problem

---@alias flemma.sandbox.LineReader fun(row: integer): string?

---@param read flemma.sandbox.LineReader
---@param row integer
---@return string?
local function clean_line(read, row)
  local line = row <= MOST_LINES and read(row) or nil
  if line and row == 1 then -- a byte-order mark, also as Neovim shows it when it falls back on Latin-1
    line = line:gsub("^\239\187\191", ""):gsub("^\195\175\194\187\194\191", "")
  end
  return line and (line:gsub("\r$", ""))
end

---@param line string
---@return boolean
local function is_marker(line)
  return line:find("^@%w+:") ~= nil
end

---@param line string
---@return boolean
local function is_fence(line)
  return line:find("^%s*```") ~= nil or line:find("^%s*~~~") ~= nil
end

---@param row integer
---@param problem string
---@return flemma.sandbox.Frontmatter
local function broken(row, problem)
  return { row = row, problem = problem }
end

--- Whether a line is flemma's settings in Lua, JSON or YAML, rather than a sentence about them.
---@param line string
---@param fenced boolean
---@return boolean
local function holds_settings(line, fenced)
  for _, pattern in ipairs(fenced and { "flemma%.opt", '"flemma"' } or SETTINGS) do
    if line:find(pattern) then
      return true
    end
  end
  return false
end

--- Looks for flemma's settings between `first` and the first message.
---@param read flemma.sandbox.LineReader
---@param first integer
---@return flemma.sandbox.Frontmatter?
local function find_misplaced(read, first)
  local fence, only_blanks = nil, first == 1
  for row = first, MOST_LINES do
    local line = clean_line(read, row)
    if not line or is_marker(line) then
      return nil
    end
    fence = fence or (is_fence(line) and row or nil)
    if fence and (only_blanks or holds_settings(line, true)) then
      local cure = first > 1 and "merge it into the first block" or "remove the lines above it"
      return broken(fence, "frontmatter must start on line 1; " .. cure)
    elseif holds_settings(line, false) then
      return broken(row, "these settings are outside the frontmatter, a ```lua or ```json block that starts on line 1")
    end
    only_blanks = only_blanks and not line:find("%S")
  end
end

---@param read flemma.sandbox.LineReader
---@param language string
---@return flemma.sandbox.Frontmatter
local function read_body(read, language)
  local body, holds_marker = {}, false
  for row = 2, MOST_LINES do
    local line = clean_line(read, row)
    if not line then
      return broken(1, "the fence is never closed; end the frontmatter with a line of three backticks")
    elseif line:find("^```%s*$") then
      local found = { language = language, text = table.concat(body, "\n"), rows = row, holds_marker = holds_marker }
      return find_misplaced(read, row + 1) or found
    elseif line:find("%z") then
      return broken(row, "it holds a NUL byte; remove it")
    end
    holds_marker = holds_marker or is_marker(line)
    body[row - 1] = line
  end
  return broken(1, ("the fence is not closed within the limit of %d lines"):format(MOST_LINES))
end

--- An empty table when there is none.
---@param read flemma.sandbox.LineReader
---@return flemma.sandbox.Frontmatter
function M.find(read)
  local first = clean_line(read, 1) or ""
  if first:find("%z") then
    return broken(1, "the file holds NUL bytes; save it as UTF-8")
  elseif first:find("\r@%w+:") or (is_fence(first) and first:find("\r", 1, true)) then
    return broken(1, "the lines end in CR alone; reopen the file with :edit ++fileformat=mac")
  elseif not is_fence(first) then
    return find_misplaced(read, 1) or {}
  end
  local language = first:match("^```(%w+)%s*$")
  if not language then
    return broken(1, "the opening fence must be exactly ```lua or ```json")
  elseif not LANGUAGES[language:lower()] then
    return broken(1, ("unknown language %q; use lua or json"):format(language))
  end
  return read_body(read, language:lower())
end

--- Reads a buffer a few lines at a time, since only its top is wanted.
---@param bufnr integer
---@return flemma.sandbox.LineReader
function M.buffer_reader(bufnr)
  local lines = {}
  return function(row)
    if row > #lines then
      vim.list_extend(lines, vim.api.nvim_buf_get_lines(bufnr, #lines, row * 2 + 14, false))
    end
    return lines[row]
  end
end

return M
