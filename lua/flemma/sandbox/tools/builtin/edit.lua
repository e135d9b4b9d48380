--- The `edit` tool.
local define = require("flemma.sandbox.tools.builtin.define")
local file = require("flemma.sandbox.tools.builtin.file")
local modeline = require("flemma.sandbox.chat.modeline")
local text = require("flemma.sandbox.chat.text")
local truncate = require("flemma.sandbox.tools.truncate")

local MAX_FILE_BYTES = 16 * 1024 * 1024

---@param value string
---@return string
local function with_crlf(value)
  return (value:gsub("\r?\n", "\r\n"))
end

--- Judged by its first line, as editors do.
---@param content string
---@return boolean
local function uses_crlf(content)
  local newline = content:find("\n", 1, true)
  return newline ~= nil and content:sub(newline - 1, newline) == "\r\n"
end

--- Finds the text to replace, with the file's own line ends if it can, else with the other kind.
--- A result shows CRLF as LF, so that is how the model quotes such a file.
---@param content string
---@param input { oldText: string, newText: string }
---@return integer[] starts at most two
---@return string old
---@return string new
local function locate(content, input)
  local given, converted = { input.oldText, input.newText }, { with_crlf(input.oldText), with_crlf(input.newText) }
  local preferred, other = given, converted
  if uses_crlf(content) then
    preferred, other = converted, given
  end
  local starts = text.occurrences(content, preferred[1], 2)
  if #starts == 0 and other[1] ~= preferred[1] then
    return text.occurrences(content, other[1], 2), other[1], other[2]
  end
  return starts, preferred[1], preferred[2]
end

---@param content string
---@param input { path: string, oldText: string, newText: string }
---@return string? edited
---@return string? err
local function replace(content, input)
  local starts, old, new = locate(content, input)
  if #starts == 0 and input.oldText:find(modeline.COLON, 1, true) then -- as a result shows a modeline
    local quoted =
      { oldText = input.oldText:gsub(modeline.COLON, ":"), newText = (input.newText:gsub(modeline.COLON, ":")) }
    starts, old, new = locate(content, quoted)
  end
  local first, second = starts[1], starts[2]
  if not first then
    return nil, ("Could not find oldText in %s. It must match exactly, white space included."):format(input.path)
  elseif second then
    local function line_of(at)
      return text.count_newlines(content:sub(1, at - 1)) + 1
    end
    local message = "oldText occurs more than once in %s (lines %d and %d). Include more text to make it unique."
    return nil, message:format(input.path, line_of(first), line_of(second))
  elseif old == new then
    return nil, ("No changes made to %s: oldText and newText are the same."):format(input.path)
  end
  return content:sub(1, first - 1) .. new .. content:sub(first + #old)
end

---@param input { path: string, oldText: string, newText: string }
---@param ctx flemma.tools.Context
---@param done fun(result: flemma.tools.Result)
---@return function cancel
local function execute(input, ctx, done)
  local chunks, size, cancelled = {}, 0, false
  local handle
  local function take(chunk)
    chunks[#chunks + 1], size = chunk, size + #chunk
    return size > MAX_FILE_BYTES
  end
  handle = file.stream(ctx, ctx.path.resolve(input.path), take, function(outcome)
    if cancelled then
      return
    elseif outcome.error then
      return done(file.failure(outcome, "edit", input.path))
    elseif size > MAX_FILE_BYTES then
      local message = "%s is over %s, too large to edit. Use bash."
      return done({ success = false, error = message:format(input.path, truncate.format_size(MAX_FILE_BYTES)) })
    end
    local content, err = replace(table.concat(chunks), input)
    if not content then
      return done({ success = false, error = err, notes = outcome.notes })
    end
    local report = ("Successfully replaced text in %s."):format(input.path)
    handle = file.save(ctx, { action = "edit", path = input.path, content = content, report = report }, done)
  end)
  return function()
    cancelled = true
    handle:cancel()
  end
end

return define({
  file.PATH,
  { name = "oldText", kind = "name", help = "Text that occurs exactly once in the file" },
  { name = "newText", kind = "text", help = "What replaces it" },
}, {
  description = "Replace one exact piece of text in a file",
  capabilities = { "writes" },
  sequential = true,
  execute = execute,
})
