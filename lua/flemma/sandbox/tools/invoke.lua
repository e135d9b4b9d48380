--- Runs one tool, and sees to it that exactly one well-formed answer comes back, whatever the tool does.
local changes = require("flemma.sandbox.tools.changes")
local overflow = require("flemma.sandbox.tools.overflow")
local truncate = require("flemma.sandbox.tools.truncate")
local violation = require("flemma.sandbox.tools.violation")

local M = { CANCELLED = "User aborted tool execution." }

--- Timers take milliseconds in 32 bits.
local MAX_DELAY = 2 ^ 31 - 1

---@param message string
---@return flemma.tools.Result
local function failure(message)
  return { success = false, error = message }
end

--- Cuts what a tool left untruncated. The slack spares text that it cut to the limit and then added a line to.
---@param body string
---@param ctx flemma.tools.Context
---@return string
local function bounded(body, ctx)
  local slack = { max_lines = truncate.MAX_LINES + 50, max_bytes = truncate.MAX_BYTES + 8192 }
  local fits = #body <= slack.max_bytes and not truncate.truncate_head(body, slack).truncated
  return fits and body or overflow.truncate(body, ctx).content
end

---@param result any
---@param ctx flemma.tools.Context
---@return flemma.chat.Answer
---@return flemma.tools.Violation?
local function to_answer(result, ctx)
  if type(result) ~= "table" or type(result.success) ~= "boolean" then
    error("it must be a table with success = true or false", 0)
  end
  local is_json = type(result.output) == "table"
  local output = is_json and vim.json.encode(result.output) or tostring(result.output == nil and "" or result.output)
  local parts = { bounded(output, ctx) }
  if not result.success and (result.error or output == "") then
    table.insert(parts, bounded(tostring(result.error or "The tool failed without saying why."), ctx))
  end
  if result.notes and #result.notes > 0 then
    table.insert(parts, bounded(table.concat(result.notes, "\n"), ctx))
  end
  local body = changes.append(table.concat(parts, "\n\n", output == "" and 2 or 1), ctx.changes)
  local found = not result.success and violation.from(result.violation or (result.refusals or {})[1]) or nil
  body = found and violation.append(body, found) or body
  local language = is_json and body == output and "json" or nil
  return { status = not result.success and "error" or nil, body = body, language = language }, found
end

--- Starts the tool. `on_answer` is called once, on the main loop, and never before this returns.
---@param definition flemma.tools.Definition
---@param input table
---@param ctx flemma.tools.Context
---@param on_answer fun(answer: flemma.chat.Answer, refusals: table[]?, violation: flemma.tools.Violation?)
---@return fun() cancel
function M.start(definition, input, ctx, on_answer)
  local answered, timer = false, assert(vim.uv.new_timer())

  local function done(result)
    if answered then
      return
    end
    answered = true
    timer:close()
    vim.schedule(function()
      local ok, answer, found = pcall(to_answer, result, ctx)
      if ok then
        on_answer(answer, result.refusals, found)
      else
        local body = ("Tool '%s' gave a bad result: %s"):format(definition.name, answer)
        on_answer({ status = "error", body = changes.append(body, ctx.changes) })
      end
    end)
  end

  local ok, returned = pcall(definition.execute, vim.deepcopy(input), ctx, done)
  if not ok then
    done(failure(tostring(returned)))
  elseif not definition.async then
    done(returned)
  end

  local function stop(reason)
    if answered then
      return
    elseif not definition.supervised then
      done(failure(reason))
    end
    if not pcall(returned) then
      done(failure(reason))
    end
  end

  if not answered and not definition.supervised and ctx.timeout > 0 then
    local expire = vim.schedule_wrap(function()
      stop(("Tool timed out after %s seconds."):format(ctx.timeout))
    end)
    timer:start(math.min(math.ceil(ctx.timeout * 1000), MAX_DELAY), 0, expire)
  end
  return function()
    stop(M.CANCELLED)
  end
end

return M
