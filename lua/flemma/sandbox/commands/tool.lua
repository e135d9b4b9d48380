--- The `:Flemma tool:` commands.
local buffer = require("flemma.sandbox.chat.buffer")
local changes = require("flemma.sandbox.tools.changes")
local conversation = require("flemma.sandbox.calls.conversation")
local executor = require("flemma.sandbox.calls.executor")
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")
local parser = require("flemma.sandbox.chat.parser")
local registry = require("flemma.sandbox.tools.registry")
local truncate = require("flemma.sandbox.tools.truncate")
local window = require("flemma.sandbox.ui.window")

---@alias flemma.tools.Selector fun(bufnr: integer): flemma.chat.Call[]

local STATUS_HIGHLIGHTS = { done = "DiagnosticOk", error = "DiagnosticError", pending = "DiagnosticWarn" }

---@return integer?
local function current_chat()
  local bufnr = vim.api.nvim_get_current_buf()
  return host.is_chat(bufnr) and bufnr or nil
end

---@param run fun(bufnr: integer, args: string, bang: boolean?)
---@return fun(args: string?, bang: boolean?)
local function in_chat(run)
  return function(args, bang)
    local bufnr = current_chat()
    if not bufnr then
      return notify("This command works in a .chat buffer", vim.log.levels.ERROR)
    end
    run(bufnr, vim.trim(args or ""), bang)
  end
end

---@type flemma.tools.Selector
local function all_calls(bufnr)
  return buffer.read(bufnr).calls
end

---@type flemma.tools.Selector
local function open_calls(bufnr)
  return vim.tbl_filter(function(call)
    return not parser.is_finished(call)
  end, all_calls(bufnr))
end

---@type flemma.tools.Selector
local function active_calls(bufnr)
  local jobs = executor.jobs(bufnr)
  return vim.tbl_filter(function(call)
    return jobs[call.index] ~= nil
  end, all_calls(bufnr))
end

---@type flemma.tools.Selector
local function recorded_calls(bufnr)
  return vim.tbl_filter(function(call)
    return call.result ~= nil and changes.entries(call.result.body)[1] ~= nil
  end, all_calls(bufnr))
end

--- The call with this id or, given none, the one nearest the cursor.
---@param calls flemma.chat.Call[]
---@param id string
---@param kind string
---@return flemma.chat.Call?
local function pick(calls, id, kind)
  local call
  if id == "" then
    call = buffer.nearest(calls, vim.api.nvim_win_get_cursor(0)[1])
  else
    call = buffer.latest(calls, id)
  end
  if not call then
    notify(("This chat has no %s%s"):format(kind, id == "" and "" or " with the id " .. id), vim.log.levels.WARN)
  end
  return call
end

---@param selector flemma.tools.Selector
---@return fun(lead: string): string[]
local function ids_of(selector)
  return function(lead)
    local bufnr, ids, seen = current_chat(), {}, {}
    for _, call in ipairs(bufnr and selector(bufnr) or {}) do
      if vim.startswith(call.id, lead) and not seen[call.id] then
        ids[#ids + 1], seen[call.id] = call.id, true
      end
    end
    return ids
  end
end

---@param action fun(bufnr: integer, call: flemma.chat.Call)
---@return fun(args: string?)
local function on_call(action)
  return in_chat(function(bufnr, id)
    local call = pick(all_calls(bufnr), id, "tool call")
    if call then
      action(bufnr, call)
    end
  end)
end

---@param value string
---@param width integer
---@return string
local function column(value, width)
  return value .. (" "):rep(math.max(width - vim.api.nvim_strwidth(value), 0) + 2)
end

---@param call flemma.chat.Call
---@param job flemma.tools.Job?
---@return table line
local function call_line(call, job)
  local status = job and job.phase or (call.result and (call.result.status or "done")) or "new"
  local subject = call.input.command or call.input.path or call.input.label
  return {
    { "  " .. column(status, 8), STATUS_HIGHLIGHTS[status] or "DiagnosticInfo" },
    { column(call.id, 8), "Comment" },
    { column(call.name, 5), "Identifier" },
    { type(subject) == "string" and truncate.truncate_line(subject, 60).text or "" },
  }
end

local function list()
  local bufnr, lines = current_chat(), {}
  if bufnr and #all_calls(bufnr) > 0 then
    local jobs = executor.jobs(bufnr)
    table.insert(lines, { { "Calls", "Title" } })
    for _, call in ipairs(all_calls(bufnr)) do
      table.insert(lines, call_line(call, jobs[call.index]))
    end
    table.insert(lines, { { "" } })
  end
  table.insert(lines, { { "Tools", "Title" } })
  for name, definition in vim.spairs(registry.get_all()) do
    table.insert(lines, { { "  " .. column(name, 8), "Identifier" }, { definition.description or "" } })
  end
  window.show({ title = "Tools", lines = lines })
end

return {
  run = {
    help = "Approve, ask about and run the chat's tool calls",
    run = in_chat(function(bufnr, args)
      if args ~= "" then
        return notify("tool:run takes no argument; tool:execute runs one call", vim.log.levels.ERROR)
      end
      conversation.advance(bufnr)
    end),
  },
  execute = {
    help = "Run one call now, without asking",
    run = on_call(conversation.execute),
    complete = ids_of(all_calls),
  },
  approve = {
    help = "Mark one call as approved",
    run = on_call(conversation.approve),
    complete = ids_of(open_calls),
  },
  reject = {
    help = "Mark one call as rejected, with an optional message",
    run = in_chat(function(bufnr, args)
      local calls, word = all_calls(bufnr), args:match("^%S*")
      local id = buffer.latest(calls, word) and word or ""
      local call, message = pick(calls, id, "tool call"), vim.trim(args:sub(#id + 1))
      if call then
        conversation.reject(bufnr, call, message ~= "" and message or nil)
      end
    end),
    complete = ids_of(open_calls),
  },
  cancel = {
    help = "Stop one running or queued call",
    run = in_chat(function(bufnr, id)
      local call = pick(active_calls(bufnr), id, "running call")
      if call then
        executor.cancel(executor.jobs(bufnr)[call.index])
      end
    end),
    complete = ids_of(active_calls),
  },
  ["cancel-all"] = {
    help = "Stop every running or queued call of the chat",
    run = in_chat(function(bufnr)
      if executor.cancel_all(bufnr) == 0 then
        notify("This chat has no running call", vim.log.levels.INFO)
      end
    end),
  },
  undo = {
    help = "Undo what one call has changed, and tell the model so",
    run = in_chat(function(bufnr, id, bang)
      local call = pick(all_calls(bufnr), id, "tool call")
      if call then
        require("flemma.sandbox.review.undo").call(bufnr, call, bang)
      end
    end),
    complete = ids_of(recorded_calls),
  },
  list = { help = "Show the chat's calls and the registered tools", run = list },
}
