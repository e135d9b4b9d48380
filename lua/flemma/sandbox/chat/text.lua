--- Byte-level text helpers. Each takes linear time, whatever it is given.
local M = {}

local BLANK = { [9] = true, [10] = true, [13] = true, [32] = true }

--- What may follow a lead byte. The narrow second bytes exclude overlong forms and surrogates.
local SEQUENCES = {
  "^[\194-\223][\128-\191]",
  "^[\225-\236\238\239][\128-\191][\128-\191]",
  "^\224[\160-\191][\128-\191]",
  "^\237[\128-\159][\128-\191]",
  "^\240[\144-\191][\128-\191][\128-\191]",
  "^[\241-\243][\128-\191][\128-\191][\128-\191]",
  "^\244[\128-\143][\128-\191][\128-\191]",
}

--- Drops trailing white space. The pattern `%s*$` would take quadratic time.
---@param text string
---@return string
function M.trim_end(text)
  local last = #text
  while last > 0 and BLANK[text:byte(last)] do
    last = last - 1
  end
  return text:sub(1, last)
end

---@param text string
---@return integer
function M.count_newlines(text)
  local count, at = 0, text:find("\n", 1, true)
  while at do
    count, at = count + 1, text:find("\n", at + 1, true)
  end
  return count
end

--- Where `needle` starts in `text`, the first `most` times, overlaps included. This is Knuth-Morris-Pratt,
--- because `string.find` takes seconds on repetitive text even for a plain search.
---@param text string
---@param needle string not empty
---@param most integer
---@return integer[]
function M.occurrences(text, needle, most)
  local fallback, found = { 0 }, {}
  local function extend(matched, byte)
    while matched > 0 and needle:byte(matched + 1) ~= byte do
      matched = fallback[matched]
    end
    return needle:byte(matched + 1) == byte and matched + 1 or 0
  end
  for at = 2, #needle do
    fallback[at] = extend(fallback[at - 1], needle:byte(at))
  end
  local matched = 0
  for at = 1, #text do
    matched = extend(matched, text:byte(at))
    if matched == #needle then
      found[#found + 1], matched = at - #needle + 1, fallback[matched]
      if #found == most then
        break
      end
    end
  end
  return found
end

---@param byte string
---@return string
local function escape(byte)
  return ("\\x%02x"):format(byte:byte())
end

---@param run string bytes above 127
---@param at integer
---@return string? character
local function character_at(run, at)
  for _, sequence in ipairs(SEQUENCES) do
    local character = run:match(sequence, at)
    if character then
      return character
    end
  end
end

---@param run string bytes above 127
---@return string
local function escape_invalid(run)
  local pieces, at = {}, 1
  while at <= #run do
    local character = character_at(run, at)
    pieces[#pieces + 1] = character or escape(run:sub(at, at))
    at = at + (character and #character or 1)
  end
  return table.concat(pieces)
end

--- Splits text into lines that read back the same after the file is saved and opened again.
--- NUL, a lone CR and invalid UTF-8 would change the detected line ends or encoding, so they become `\xNN`. So do
--- the other control characters but tab, which would steer a terminal that the file is printed on.
---@param text string
---@return string[]
function M.to_lines(text)
  if text == "" then
    return {}
  end
  local clean = text:gsub("\r\n", "\n"):gsub("[%z\1-\8\11-\31\127]", escape):gsub("[\128-\255]+", escape_invalid)
  clean = clean:gsub("\194([\128-\159])", function(low)
    return ("\\u%04x"):format(low:byte())
  end)
  return vim.split(clean, "\n", { plain = true })
end

return M
