--- Collects a command's output in bounded memory: its start for the overflow file, and its end for the result.
local overflow = require("flemma.sandbox.tools.overflow")
local text = require("flemma.sandbox.chat.text")
local truncate = require("flemma.sandbox.tools.truncate")

--- More than a result shows, so that trimming trailing blanks still leaves enough.
local TAIL_BYTES = 2 * truncate.MAX_BYTES

---@class flemma.tools.Capture
---@field private head string[]
---@field private recent string[] chunks since `tail` was last brought up to date
---@field private recent_bytes integer
---@field private tail string
---@field private bytes integer
---@field private newlines integer
local Capture = {}
Capture.__index = Capture

---@return flemma.tools.Capture
function Capture.new()
  return setmetatable({ head = {}, recent = {}, recent_bytes = 0, tail = "", bytes = 0, newlines = 0 }, Capture)
end

--- Joins the recent chunks, so that a command that writes byte by byte costs no more memory than any other.
---@private
function Capture:gather()
  local block = table.concat(self.recent)
  if self.bytes < overflow.MAX_BYTES then
    table.insert(self.head, block:sub(1, overflow.MAX_BYTES - self.bytes))
  end
  self.tail = (#block >= TAIL_BYTES and block or self.tail .. block):sub(-TAIL_BYTES)
  self.bytes, self.newlines = self.bytes + #block, self.newlines + text.count_newlines(block)
  self.recent, self.recent_bytes = {}, 0
end

--- Safe in a fast context.
---@param chunk string
function Capture:add(chunk)
  table.insert(self.recent, chunk)
  self.recent_bytes = self.recent_bytes + #chunk
  if self.recent_bytes >= TAIL_BYTES then
    self:gather()
  end
end

--- The end of the output without trailing blanks; if that is not all of it, also where to find the rest.
---@param origin flemma.tools.Origin
---@return string
function Capture:finish(origin)
  self:gather()
  local cut = truncate.truncate_tail(text.trim_end(self.tail))
  if not cut.truncated and self.bytes == #self.tail then
    return cut.content
  end
  cut.total_lines = cut.total_lines + self.newlines - text.count_newlines(self.tail)
  cut.total_bytes = self.bytes
  return overflow.attach(cut, self.head, origin, { direction = "tail" }).content
end

return Capture
