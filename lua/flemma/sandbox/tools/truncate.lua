--- Cuts text down to what a model can take. A cut never splits a line, unless that line alone is too long.
local text = require("flemma.sandbox.chat.text")

local M = { MAX_LINES = 2000, MAX_BYTES = 50 * 1024 }

local MAX_LINE_CHARACTERS = 500
local NEWLINE = 10

---@class flemma.tools.Limits
---@field max_lines? integer
---@field max_bytes? integer

---@class flemma.tools.Truncation
---@field content string
---@field truncated boolean
---@field truncated_by? "lines"|"bytes"
---@field partial boolean `content` is only a part of one line
---@field total_lines integer
---@field total_bytes integer
---@field output_lines integer
---@field output_bytes integer
---@field overflow_path? string

---@param bytes integer
---@return string
function M.format_size(bytes)
  if bytes < 1024 then
    return ("%dB"):format(bytes)
  elseif bytes < 1024 * 1024 then
    return ("%.1fKB"):format(bytes / 1024)
  end
  return ("%.1fMB"):format(bytes / 1024 / 1024)
end

--- How many bytes to keep, counting from one end.
---@param byte_at fun(distance: integer): integer? the byte that far from the end, from 1
---@param size integer
---@param limits flemma.tools.Limits
---@return integer length
---@return "lines"|"bytes"|nil limit the limit that decided
---@return boolean partial
local function measure(byte_at, size, limits)
  local max_lines, max_bytes = limits.max_lines or M.MAX_LINES, limits.max_bytes or M.MAX_BYTES
  local lines, whole = 0, nil
  for distance = 1, math.min(size, max_bytes + 1) do
    if byte_at(distance) == NEWLINE then
      lines, whole = lines + 1, distance - 1
      if lines >= max_lines then
        return whole, "lines", false
      end
    end
  end
  if size <= max_bytes then
    return size, nil, false
  end
  return whole or max_bytes, "bytes", whole == nil
end

--- Moves a cut that falls inside a character, by at most the three bytes that UTF-8 can need.
---@param content string
---@param at integer the byte after the cut
---@param step 1|-1
---@return integer
local function character_start(content, at, step)
  for _ = 1, 3 do
    if not content:find("^[\128-\191]", math.max(at, 1)) then
      break
    end
    at = at + step
  end
  return math.max(at, 1)
end

---@param content string
---@param kept string
---@param limit "lines"|"bytes"|nil
---@param partial boolean
---@return flemma.tools.Truncation
local function describe(content, kept, limit, partial)
  return {
    content = kept,
    truncated = limit ~= nil,
    truncated_by = limit,
    partial = partial,
    total_lines = text.count_newlines(content) + 1,
    total_bytes = #content,
    output_lines = text.count_newlines(kept) + 1,
    output_bytes = #kept,
  }
end

--- Keeps the start.
---@param content string
---@param limits flemma.tools.Limits?
---@return flemma.tools.Truncation
function M.truncate_head(content, limits)
  local length, limit, partial = measure(function(distance)
    return content:byte(distance)
  end, #content, limits or {})
  local after = partial and character_start(content, length + 1, -1) or length + 1
  return describe(content, content:sub(1, after - 1), limit, partial)
end

--- Keeps the end.
---@param content string
---@param limits flemma.tools.Limits?
---@return flemma.tools.Truncation
function M.truncate_tail(content, limits)
  local length, limit, partial = measure(function(distance)
    return content:byte(-distance)
  end, #content, limits or {})
  local first = #content - length + 1
  return describe(content, content:sub(partial and character_start(content, first, 1) or first), limit, partial)
end

---@param line string
---@param max_characters integer?
---@return { text: string, truncated: boolean }
function M.truncate_line(line, max_characters)
  local left = max_characters or MAX_LINE_CHARACTERS
  for at in line:gmatch("()[^\128-\191]") do
    if left == 0 then
      return { text = line:sub(1, at - 1) .. "... [truncated]", truncated = true }
    end
    left = left - 1
  end
  return { text = line, truncated = false }
end

return M
