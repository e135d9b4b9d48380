--- Works out the line edits that put results into a parsed `.chat` file.
local fence = require("flemma.sandbox.chat.fence")

local M = {}

---@class flemma.chat.Answer
---@field status? flemma.chat.Status
---@field by? string
---@field body? string
---@field language? string

---@class flemma.chat.Edit replaces the rows after `from`, up to and including `to`
---@field from integer
---@field to integer
---@field lines string[]

---@param id string
---@param answer flemma.chat.Answer
---@return string[]
function M.render(id, answer)
  local header = ("**Tool Result:** `%s`"):format(id)
  if answer.status then
    header = ("%s (%s%s)"):format(header, answer.status, answer.by and " by=" .. answer.by or "")
  end
  return vim.list_extend({ header, "" }, fence.wrap(answer.body or "", answer.language))
end

--- The `@You:` message that holds the results of `message`, if there is one yet.
---@param message flemma.chat.Message
---@return flemma.chat.Message?
local function reply_to(message)
  return message.next and message.next.role == "You" and message.next or nil
end

--- New results by the row that they follow: in call order, at the top of the reply.
---@param document flemma.chat.Document
---@param answers table<integer, flemma.chat.Answer>
---@return table<integer, string[]>
local function insertions(document, answers)
  local by_row, follows = {}, {}
  for index, call in ipairs(document.calls) do
    local message, reply = call.message, reply_to(call.message)
    if call.result and call.result.message == reply then
      follows[message] = call.result.last
    elseif answers[index] and not call.result then
      local row = follows[message] or (reply and reply.row) or message.last
      by_row[row] = by_row[row] or (reply and {} or { "", "@You:" })
      table.insert(by_row[row], "")
      vim.list_extend(by_row[row], M.render(call.id, answers[index]))
    end
  end
  return by_row
end

--- The edits come last row first, so that applying one does not move the next.
---@param document flemma.chat.Document
---@param answers table<integer, flemma.chat.Answer> by call index
---@return flemma.chat.Edit[]
function M.edits(document, answers)
  local edits = {}
  for row, lines in pairs(insertions(document, answers)) do
    if (document.lines[row + 1] or ""):find("%S") then
      table.insert(lines, "")
    end
    table.insert(edits, { from = row, to = row, lines = lines })
  end
  for index, answer in pairs(answers) do
    local result = document.calls[index].result
    if result then
      table.insert(edits, { from = result.row - 1, to = result.last, lines = M.render(result.id, answer) })
    end
  end
  table.sort(edits, function(a, b)
    return a.from > b.from or (a.from == b.from and a.to > b.to)
  end)
  return edits
end

--- The edits that move the text of each `@You: text` marker to a line of its own.
---@param document flemma.chat.Document
---@return flemma.chat.Edit[]
function M.marker_edits(document)
  local edits = {}
  for index = #document.messages, 1, -1 do
    local message = document.messages[index]
    if message.inline then
      -- A space keeps text such as `@Bob:` from turning into a marker.
      local lines = { ("@%s:"):format(message.role), (message.inline:gsub("^@%w+:", " %0")) }
      table.insert(edits, { from = message.row - 1, to = message.row, lines = lines })
    end
  end
  return edits
end

return M
