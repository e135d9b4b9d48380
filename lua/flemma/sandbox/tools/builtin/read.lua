--- The `read` tool. It streams the file, and keeps only the lines that it may show.
local define = require("flemma.sandbox.tools.builtin.define")
local file = require("flemma.sandbox.tools.builtin.file")
local text = require("flemma.sandbox.chat.text")
local truncate = require("flemma.sandbox.tools.truncate")

--- A NUL this near the start makes a file binary.
local SNIFF_BYTES = 8000

local SIGNATURES = {
  ["^\137PNG\r\n"] = "image/png",
  ["^\255\216\255"] = "image/jpeg",
  ["^GIF8[79]a"] = "image/gif",
  ["^RIFF....WEBP"] = "image/webp",
  ["^%%PDF%-"] = "application/pdf",
  ["^PK\3\4"] = "application/zip",
  ["^\31\139"] = "application/gzip",
}

---@class flemma.tools.Page
---@field first integer the first line wanted
---@field start string the file's first bytes
---@field kept string from line `first` on, a little more than a result can hold
---@field newlines integer
---@field open_line boolean the last line so far has no newline
---@field mime? string set for a binary file

---@param start string
---@return string?
local function binary_type(start)
  for signature, mime in pairs(SIGNATURES) do
    if start:find(signature) then
      return mime
    end
  end
  return start:find("\0", 1, true) and "application/octet-stream" or nil
end

---@param page flemma.tools.Page
---@param chunk string
---@return boolean enough
local function take(page, chunk)
  if #page.start < SNIFF_BYTES then
    page.start = page.start .. chunk:sub(1, SNIFF_BYTES - #page.start)
    page.mime = binary_type(page.start)
  end
  local to_skip, newlines = page.first - 1 - page.newlines, text.count_newlines(chunk)
  if to_skip <= newlines and #page.kept <= truncate.MAX_BYTES + 1 then
    local from = 1
    for _ = 1, to_skip do
      from = chunk:find("\n", from, true) + 1
    end
    page.kept = page.kept .. chunk:sub(from)
  end
  page.newlines, page.open_line = page.newlines + newlines, chunk:sub(-1) ~= "\n"
  return page.mime ~= nil
end

---@param cut flemma.tools.Truncation
---@param first integer
---@param total integer
---@param limit integer?
---@return string?
local function footer(cut, first, total, limit)
  local last = first + cut.output_lines - 1
  local onward = last < total and (" Use offset=%d to continue."):format(last + 1) or ""
  if cut.partial then
    local shown = truncate.format_size(cut.output_bytes)
    return ("[Showing the first %s of line %d of %d; bash can show the rest.%s]"):format(shown, first, total, onward)
  elseif last >= total then
    return nil
  elseif cut.output_lines == limit then
    return ("[%d more lines in file.%s]"):format(total - last, onward)
  end
  local bytes = cut.truncated_by == "bytes" and (" (%s limit)"):format(truncate.format_size(truncate.MAX_BYTES)) or ""
  return ("[Showing lines %d-%d of %d%s.%s]"):format(first, last, total, bytes, onward)
end

---@param page flemma.tools.Page
---@param input { path: string, limit?: integer }
---@return flemma.tools.Result
local function present(page, input)
  local total = page.newlines + (page.open_line and 1 or 0)
  if page.mime then
    return { success = true, output = file.reference(input.path, page.mime) }
  elseif page.first > math.max(total, 1) then
    return { success = false, error = ("Offset %d is beyond end of file (%d lines total)"):format(page.first, total) }
  end
  local max_lines = math.min(input.limit or math.huge, truncate.MAX_LINES)
  local cut = truncate.truncate_head((page.kept:gsub("\n$", "")), { max_lines = max_lines })
  local note = footer(cut, page.first, total, input.limit)
  -- Only the last line has lost the newline that made its CR a line end.
  local content = cut.content:gsub("\r$", "")
  return { success = true, output = note and content .. "\n\n" .. note or content }
end

---@param input { path: string, offset?: integer, limit?: integer }
---@param ctx flemma.tools.Context
---@param done fun(result: flemma.tools.Result)
---@return function cancel
local function execute(input, ctx, done)
  ---@type flemma.tools.Page
  local page = { first = input.offset or 1, start = "", kept = "", newlines = 0, open_line = false }
  local handle
  handle = file.stream(ctx, ctx.path.resolve(input.path), function(chunk)
    return take(page, chunk)
  end, function(outcome)
    if page.mime and ctx.attach then
      handle = ctx.attach(ctx, input.path, page.mime, done) or handle
      return
    end
    local result = outcome.error and file.failure(outcome, "read", input.path) or present(page, input)
    result.notes = outcome.notes
    done(result)
  end)
  return function()
    handle:cancel()
  end
end

return define({
  file.PATH,
  { name = "offset", kind = "count", help = "The first line to show, from 1", optional = true },
  { name = "limit", kind = "count", help = "How many lines to show", optional = true },
}, {
  description = "Read lines of a file",
  capabilities = { "reads" },
  sequential = true,
  execute = execute,
})
