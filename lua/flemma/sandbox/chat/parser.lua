--- Finds the messages, tool calls and tool results of a `.chat` file in one pass. Rows count from 1.
local fence = require("flemma.sandbox.chat.fence")
local frontmatter = require("flemma.sandbox.chat.frontmatter")
local text = require("flemma.sandbox.chat.text")

local M = {}

---@alias flemma.chat.Status "pending"|"approved"|"denied"|"rejected"|"aborted"|"error"

---@class flemma.chat.Message
---@field role string
---@field row integer
---@field last integer its last row that is not blank
---@field next? flemma.chat.Message
---@field inline? string what follows the marker in the older `@You: text` form
---@field aborted? boolean the reply was cut short

---@class flemma.chat.Block a header and the fence below it
---@field id string
---@field row integer
---@field last integer
---@field body string
---@field language string
---@field message flemma.chat.Message

---@class flemma.chat.Result: flemma.chat.Block
---@field status? flemma.chat.Status nil: it finished well
---@field by? string the header's `by=` word

---@class flemma.chat.Call: flemma.chat.Block
---@field name string
---@field input table<string, any>
---@field index integer its place among the document's calls
---@field key string the same only for calls with the same id, tool and input
---@field result? flemma.chat.Result
---@field duplicate? boolean another call of its message has the same id
---@field problem? string why no result can be written for it

---@class flemma.chat.Document
---@field lines string[]
---@field messages flemma.chat.Message[]
---@field calls flemma.chat.Call[]
---@field warnings { row: integer, message: string }[]

---@class flemma.chat.Scan
---@field document flemma.chat.Document
---@field message? flemma.chat.Message
---@field header? table a call or result whose fence has yet to come
---@field thinking? boolean
---@field broken? boolean a call was unreadable, so the rest of its message does not count
---@field by_id table<string, { calls: flemma.chat.Call[], answered: integer }> from the latest message to use each id

local ROLES = { System = true, You = true, Assistant = true }

local DECODING = { luanil = { object = true } }

local STATUSES = {
  pending = "pending",
  approved = "approved",
  denied = "denied",
  deny = "denied",
  rejected = "rejected",
  reject = "rejected",
  aborted = "aborted",
  error = "error",
}

---@param scan flemma.chat.Scan
---@param row integer
---@param message string
local function warn(scan, row, message)
  table.insert(scan.document.warnings, { row = row, message = message })
end

---@param scan flemma.chat.Scan
---@param call flemma.chat.Call
local function add_call(scan, call)
  local ok, input = pcall(vim.json.decode, call.body, DECODING)
  if not ok or not call.body:find("^%s*{") then
    scan.broken = true
    local why = ok and "it is another kind of value" or input
    return warn(scan, call.row, ("the call's input must be a JSON object (%s); later calls are skipped"):format(why))
  end
  local calls = scan.document.calls
  call.input, call.index = input, #calls + 1
  call.key = call.id .. "\n" .. call.name .. "\n" .. call.body
  calls[call.index] = call

  local group = scan.by_id[call.id]
  if group and group.calls[1].message == call.message then
    group.calls[1].duplicate, call.duplicate = true, true
    table.insert(group.calls, call)
  else
    scan.by_id[call.id] = { calls = { call }, answered = 0 }
  end
end

--- The call that a result answers. It is never a later one, so a reused id inherits no approval.
---@param scan flemma.chat.Scan
---@param id string
---@return flemma.chat.Call?
local function claim_call(scan, id)
  local group = scan.by_id[id]
  if group then
    group.answered = group.answered + 1
    return group.calls[group.answered]
  end
end

---@param scan flemma.chat.Scan
---@param result flemma.chat.Result
local function add_result(scan, result)
  local call = claim_call(scan, result.id)
  if call then
    call.result = result
  elseif result.status and result.status ~= "error" then
    warn(scan, result.row, "this result answers no call above it")
  end
end

--- Gives up on the header that waits for its fence.
---@param scan flemma.chat.Scan
local function drop_header(scan)
  local header = scan.header
  if not header then
    return
  end
  scan.header = nil
  warn(scan, header.row, "this header needs a closed fence below it")
  -- The call may have run already, so it must not look unanswered.
  local call = not header.name and claim_call(scan, header.id)
  if call then
    call.problem = ("its result on line %d needs a closed fence"):format(header.row)
  end
end

---@param lines string[]
---@param first integer
---@param last integer
---@return string
local function body_between(lines, first, last)
  local body = table.concat(lines, "\n", first + 1, last - 1)
  return body:find("\r", 1, true) and (body:gsub("\r\n", "\n"):gsub("\r$", "")) or body
end

--- Whatever is added after an open fence falls inside it, and a result's own fence would then let its text out.
---@param scan flemma.chat.Scan
---@param row integer
local function leave_open(scan, row)
  drop_header(scan)
  warn(scan, row, "this fence is never closed")
  for _, call in ipairs(scan.document.calls) do
    if call.message == scan.message then
      call.problem = ("the fence on line %d must be closed first"):format(row)
    end
  end
end

---@param scan flemma.chat.Scan
---@param row integer
---@param width integer
---@param language string?
---@return integer last
local function read_fence(scan, row, width, language)
  local lines, block = scan.document.lines, scan.header
  local last = fence.closing(lines, row, width)
  if not last then
    leave_open(scan, row)
    return #lines
  end
  if block then
    scan.header = nil
    block.last, block.body, block.language = last, body_between(lines, row, last), language
    local add = block.name and add_call or add_result
    add(scan, block)
  end
  return last
end

---@param line string
---@return table?
local function result_header(line)
  local id, rest = line:match("^%*%*Tool Result:%*%*%s*`([^`%c]+)`(.*)")
  if not id then
    return nil
  end
  local bare, status, by
  for word in (rest:match("^%s*%((.*)%)$") or ""):gmatch("%S+") do
    local key, value = word:match("^([^=]+)=[\"']?([^\"']*)")
    status, by = key == "status" and value or status, key == "by" and value or by
    bare = bare or STATUSES[word]
  end
  return { id = id, status = STATUSES[status or bare], by = by }
end

---@param scan flemma.chat.Scan
---@param line string
---@param row integer
---@return table?
local function call_header(scan, line, row)
  if line == "</thinking>" or line:find("^<thinking[%s>]") then
    scan.thinking = line ~= "</thinking>" and not vim.endswith(line, "/>") and not vim.endswith(line, "</thinking>")
  elseif not scan.thinking and not scan.broken and vim.startswith(line, "**Tool Use:**") then
    local name, id = line:match("^%*%*Tool Use:%*%*%s*`([^`%c]+)`%s*%(`([^`%c]+)`%)")
    if name then
      return { name = name, id = id }
    end
    warn(scan, row, "a call's header must read **Tool Use:** `name` (`id`)")
  end
end

local HEADERS = {
  Assistant = call_header,
  You = function(_, line)
    return result_header(line)
  end,
}

--- Starts a message if `line` is a role marker.
---@param scan flemma.chat.Scan
---@param line string
---@param row integer
---@return string content what is left of the line
local function read_marker(scan, line, row)
  local role, gap, rest = line:match("^@(%w+):(%s*)(.*)")
  if not role or (rest ~= "" and (gap == "" or not ROLES[role])) then
    return line
  end
  drop_header(scan)
  local message = { role = role, row = row, last = row, aborted = false, inline = rest ~= "" and rest or nil }
  if scan.message then
    scan.message.next = message
  end
  scan.message, scan.thinking, scan.broken = message, false, false
  table.insert(scan.document.messages, message)
  return rest
end

---@param scan flemma.chat.Scan
---@param line string not blank
---@param row integer
---@return integer last the last row that it used
local function read_content(scan, line, row)
  local width, language = fence.opening(line)
  if width then
    return read_fence(scan, row, width, language)
  end
  drop_header(scan)
  local read_header = scan.message and HEADERS[scan.message.role]
  scan.header = read_header and read_header(scan, line, row)
  if scan.header then
    scan.header.row, scan.header.message = row, scan.message
  end
  return row
end

---@param lines string[]
---@return flemma.chat.Document
function M.parse(lines)
  ---@type flemma.chat.Scan
  local scan = { document = { lines = lines, messages = {}, calls = {}, warnings = {} }, by_id = {} }
  local row = frontmatter.extent(lines) + 1
  while row <= #lines do
    local line = row == 1 and lines[1]:gsub("^\239\187\191", "") or lines[row]
    line = read_marker(scan, text.trim_end(line), row)
    if line ~= "" then
      row = read_content(scan, line, row)
      if scan.message then
        scan.message.last = row
        scan.message.aborted = line:find("^<!%-%-%s*flemma:aborted") ~= nil
      end
    end
    row = row + 1
  end
  drop_header(scan)
  return scan.document
end

--- Whether a call has its final result.
---@param call flemma.chat.Call
---@return boolean
function M.is_finished(call)
  return call.result ~= nil and (call.result.status == nil or call.result.status == "error")
end

return M
