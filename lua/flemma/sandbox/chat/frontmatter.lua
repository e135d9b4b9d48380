--- Finds the frontmatter at the top of a chat. What was surely meant as such is never passed over in silence, since
--- the restrictions in it would be lost.
local native = require("flemma.sandbox.core.native")

local M = {}

local LANGUAGES = { lua = true, json = true }
local MOST_LINES = 50000
local BLOCK = "a ```lua or ```json block at the top of the file"

---@class flemma.sandbox.Frontmatter
---@field language string?
---@field text string?
---@field first integer? the row of its opening fence
---@field rows integer? the row of its closing fence
---@field holds_marker boolean? a message starts inside it, so its closing fence may be another's
---@field irregular boolean? it is fenced or placed in a way that flemma.nvim does not read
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
---@return string? role
---@return string? rest
local function marker_of(line)
  return line:match("^@(%w+):(.*)")
end

---@class flemma.sandbox.Fence
---@field indent string
---@field run string its backticks or tildes
---@field info string

---@param line string
---@return flemma.sandbox.Fence?
local function fence_of(line)
  local indent, run, info = line:match("^(%s*)(```+)(.*)")
  if not run then
    indent, run, info = line:match("^(%s*)(~~~+)(.*)")
  end
  return run and { indent = indent, run = run, info = vim.trim(info) }
end

---@param line string
---@param opening flemma.sandbox.Fence
---@return boolean
local function closes(line, opening)
  local fence = fence_of(line)
  return fence ~= nil
    and fence.info == ""
    and #fence.indent <= #opening.indent
    and vim.startswith(fence.run, opening.run)
end

---@param row integer
---@param problem string
---@return flemma.sandbox.Frontmatter
local function broken(row, problem)
  return { row = row, problem = problem }
end

--- Whether a line is code that names flemma's settings, rather than a sentence about them.
---@param line string
---@param fenced boolean
---@return boolean
local function names_flemma(line, fenced)
  return (line:find(fenced and "flemma%.opt" or "^%s*flemma%.opt[%.%[]") or line:find('"flemma"%s*:')) ~= nil
end

--- Looks for settings from `first` to the first message that is not a system prompt. Later they are conversation.
---@param read flemma.sandbox.LineReader
---@param first integer
---@return flemma.sandbox.Frontmatter?
local function find_misplaced(read, first)
  local above, prompt, fence, row = {}, {}, nil, first
  local lines, found = above, nil
  while not found do
    local line = clean_line(read, row)
    local role, rest = marker_of(line or "")
    if role and not (fence and lines == prompt) then
      line, lines, fence = role == "System" and rest or nil, prompt, nil
    end
    if not line then
      break
    elseif fence then
      fence = not closes(line, fence) and fence or nil
    else
      fence = fence_of(line)
    end
    lines[#lines + 1] = line:gsub("%z", "")
    found, row = names_flemma(line, fence ~= nil) and row or nil, row + 1
  end
  local core, spelling = native.load(), nil
  if core and not found and #above > 0 then
    found, spelling = core.find_settings(table.concat(above, "\n"), false)
    found = found and first + found - 1
  end
  if core and not found and #prompt > 0 then
    found, spelling = core.find_settings(table.concat(prompt, "\n"), true)
    found = found and first + #above + found - 1
  end
  if not found then
    return nil
  end
  local place = first > 1 and "the first block" or BLOCK
  local cure = spelling and ("write %s in %s"):format(spelling, place) or "move them into " .. place
  local example = found >= first + #above and ". If they are only an example, put them in a @You: message" or ""
  return broken(
    found,
    ("these settings are outside the frontmatter, and would confine nothing; %s%s"):format(cure, example)
  )
end

---@param read flemma.sandbox.LineReader
---@param first integer
---@param fence flemma.sandbox.Fence
---@return flemma.sandbox.Frontmatter
local function read_body(read, first, fence)
  local body, holds_marker = {}, false
  for row = first + 1, MOST_LINES do
    local line = clean_line(read, row)
    if not line then
      return broken(
        first,
        "the fence is never closed; end the frontmatter with a line of just " .. fence.run:sub(1, 20)
      )
    elseif closes(line, fence) then
      return {
        language = fence.info:lower(),
        text = table.concat(body, "\n"),
        first = first,
        rows = row,
        holds_marker = holds_marker,
        irregular = not (clean_line(read, 1) or ""):find("^```%w") or not line:find("^```%s*$"),
      }
    elseif line:find("%z") then
      return broken(row, "it holds a NUL byte; remove it")
    end
    holds_marker = holds_marker or marker_of(line) ~= nil
    body[#body + 1] = line
  end
  return broken(first, ("the fence is not closed within the limit of %d lines"):format(MOST_LINES))
end

--- The block that only blank lines precede. An empty table when there is none.
---@param read flemma.sandbox.LineReader
---@return flemma.sandbox.Frontmatter
local function find_block(read)
  local row, line = 1, clean_line(read, 1)
  while line and not line:find("%S") do
    row = row + 1
    line = clean_line(read, row)
  end
  line = line or ""
  local fence = fence_of(line)
  if line:find("%z") then
    return broken(row, "the file holds NUL bytes; save it as UTF-8")
  elseif line:find("\r@%w+:") or (fence and line:find("\r", 1, true)) then
    return broken(row, "the lines end in CR alone; reopen the file with :edit ++fileformat=mac")
  elseif not fence then
    return {}
  elseif not fence.info:find("^%w+$") then
    return broken(row, "the opening fence must be ```lua or ```json, alone on its line")
  elseif not LANGUAGES[fence.info:lower()] then
    local problem = 'unknown language %q; use json, or lua with lines such as flemma.opt.sandbox.profile = "read-only"'
    return { row = row, problem = problem:format(fence.info:sub(1, 40)), language = fence.info }
  end
  return read_body(read, row, fence)
end

--- A buffer's block, unless there are settings outside it. It reads a few lines at a time: only the top is wanted.
---@param bufnr integer
---@return flemma.sandbox.Frontmatter
function M.find(bufnr)
  local lines = {}
  local function read(row)
    if row > #lines then
      vim.list_extend(lines, vim.api.nvim_buf_get_lines(bufnr, #lines, row * 2 + 14, false))
    end
    return lines[row]
  end
  local block = find_block(read)
  return not block.problem and find_misplaced(read, (block.rows or 0) + 1) or block
end

--- How many of these lines are frontmatter.
---@param lines string[]
---@return integer
function M.extent(lines)
  local found = find_block(function(row)
    return lines[row]
  end)
  return found.rows or 0
end

return M
