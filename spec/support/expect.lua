-- Assertions that luassert lacks.

local assert = require("luassert")

local M = {}

--- `text` holds each of the other arguments, literally.
function M.contains(text, ...)
  assert.is_string(text)
  for _, part in ipairs({ ... }) do
    assert.matches(part, text, 1, true)
  end
end

--- Whether `argv` holds these words next to each other.
function M.has_words(argv, ...)
  return ("\0" .. table.concat(argv, "\0") .. "\0"):find("\0" .. table.concat({ ... }, "\0") .. "\0", 1, true) ~= nil
end

--- Calls a function that must return nil or false and a message, and returns the message.
function M.refusal(fn, ...)
  local result, message = fn(...)
  assert.is_falsy(result)
  assert.is_string(message)
  return message
end

--- Calls a function that must raise, and returns the message.
function M.raised(fn, ...)
  local ok, message = pcall(fn, ...)
  assert.is_false(ok, "expected an error")
  return message
end

return M
