-- The stand-in's `:Flemma` commands for a chat: it asks the model through curl, and runs the calls that come back.
-- It borrows our reader and writer of chats, also where we are not on 'runtimepath'.
local checkout = debug.getinfo(1, "S").source:match("^@(.*)/spec/support/")
package.path = ("%s;%s/lua/?.lua;%s/lua/?/init.lua"):format(package.path, checkout, checkout)

local approval = require("flemma.tools.approval")
local evaluation = require("flemma.evaluation")
local parser = require("flemma.sandbox.chat.parser")
local sandbox = require("flemma.sandbox")
local templating = require("flemma.templating")
local tools = require("flemma.tools")
local writer = require("flemma.sandbox.chat.writer")

local M = {}

--- What cancels each running call, by its id.
local running = {}

local function parse(bufnr)
  return parser.parse(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true))
end

local function announce(event, data)
  vim.api.nvim_exec_autocmds("User", { pattern = event, data = data, modeline = false })
end

local function answer(bufnr, call, status, body)
  for _, edit in ipairs(writer.edits(parse(bufnr), { [call.index] = { status = status, body = body } })) do
    vim.api.nvim_buf_set_lines(bufnr, edit.from, edit.to, true, edit.lines)
  end
end

local function context(bufnr, call)
  local directory = vim.fs.dirname(vim.fn.resolve(vim.api.nvim_buf_get_name(bufnr)))
  local ctx = { bufnr = bufnr, tool_id = call.id, cwd = directory, sandbox = {}, path = {} }
  ctx.timeout = tools.settings.default_timeout or 30
  function ctx.get_config()
    return vim.tbl_extend("keep", tools.settings[call.name] or {}, { cwd = "urn:flemma:buffer:path" })
  end
  function ctx.path.resolve(path)
    return vim.fs.normalize(path:find("^[/~]") and path or directory .. "/" .. path)
  end
  function ctx.sandbox.wrap_command(argv)
    return sandbox.wrap_command(argv, bufnr)
  end
  function ctx.sandbox.is_path_writable(path)
    return sandbox.is_path_writable(path, bufnr)
  end
  return ctx
end

local function execute(bufnr, call)
  local definition, event = tools.get(call.name), { bufnr = bufnr, tool_id = call.id, tool_name = call.name }
  local done = vim.schedule_wrap(function(result)
    if running[call.id] then
      running[call.id], event.status = nil, result.success and "success" or "error"
      answer(bufnr, call, not result.success and "error" or nil, result.error or result.output)
      announce("FlemmaToolFinished", event)
      M.send(bufnr)
    end
  end)
  announce("FlemmaToolExecuting", event)
  local ran, returned = pcall(definition.execute, call.input, context(bufnr, call), done)
  running[call.id] = { cancel = definition.async and ran and returned, call = call }
  if not (ran and definition.async) then
    done(ran and returned or { success = false, error = returned })
  end
end

--- The text, then each file that it names with an @.
local function expand(text, env)
  local parts = { { type = "text", text = templating.expand(text, env) } }
  for path in text:gmatch("@([.~/]+/[^%s;]+)") do
    local read, content = pcall(env.include, vim.uri_decode(path):gsub("^//", "/"), { [env.symbols.BINARY] = true })
    if not read then
      vim.notify(content)
      content = ""
    end
    parts[#parts + 1] = content:find("\0", 1, true)
        and { type = "image", source = { data = vim.base64.encode(content) } }
      or { type = "text", text = content }
  end
  return parts
end

local function last_message(bufnr, env)
  local document, content = parse(bufnr), {}
  local message = document.messages[#document.messages]
  local own = vim.list_slice(document.lines)
  for _, call in ipairs(document.calls) do
    local result = call.result
    if result.message == message then
      local templated = vim.list_contains(tools.get(call.name).capabilities or {}, "template_tool_result")
      local body = templated and expand(result.body, env) or result.body
      table.insert(
        content,
        { type = "tool_result", tool_use_id = call.id, content = body, is_error = result.status and true }
      )
      for row = result.row, result.last do
        own[row] = ""
      end
    end
  end
  return { role = "user", content = vim.list_extend(content, expand(table.concat(own, "\n", message.row + 1), env)) }
end

local function ask_model(bufnr, env, problem)
  local message = last_message(bufnr, env) -- expanded even for a request that is blocked
  if problem then
    return vim.notify("frontmatter: " .. problem .. "\nRequest blocked")
  end
  announce("FlemmaRequestSending", { bufnr = bufnr })
  local offered = vim.tbl_map(function(definition)
    return { name = definition.name, input_schema = definition.input_schema }
  end, vim.tbl_values(tools.get_all()))
  local body = vim.json.encode({ messages = { message }, tools = offered })
  local curl = { "curl", "-s", "--data-binary", "@-", "https://model.invalid/v1/messages" }
  local function receive(result)
    local lines = { "", "@Assistant:" }
    for data in result.stdout:gmatch("data: ([^\n]*)") do
      local event = vim.json.decode(data)
      local block, delta = event.content_block or {}, event.delta or {}
      lines[#lines + 1] = block.name and ("**Tool Use:** `%s` (`%s`)"):format(block.name, block.id) or nil
      vim.list_extend(lines, delta.text and vim.split(delta.text, "\n") or {})
      vim.list_extend(lines, delta.partial_json and { "", "```json", delta.partial_json, "```", "" } or {})
    end
    vim.api.nvim_buf_set_lines(bufnr, -1, -1, true, vim.list_extend(lines, { "", "@You:" }))
    announce("FlemmaRequestFinished", { bufnr = bufnr, status = "completed" })
    if table.concat(lines):find("**Tool Use:**", 1, true) then
      M.send(bufnr)
    end
  end
  vim.system(curl, { stdin = body }, vim.schedule_wrap(receive))
end

function M.send(bufnr)
  local env, problem = evaluation.environment(bufnr)
  local waiting, denied = false, false
  for index in ipairs(parse(bufnr).calls) do
    local call = parse(bufnr).calls[index]
    local status = call.result and call.result.status
    if not call.result then
      local verdict = approval.resolve_with_source(call.name, call.input, { bufnr = bufnr, tool_id = call.id })
      status = ({ approve = "approved", require_approval = "pending", deny = "denied" })[verdict]
      answer(bufnr, call, status)
      denied = denied or status == "denied"
    elseif status == "denied" or status == "rejected" then
      answer(bufnr, call, "error", status == "denied" and "The tool was denied by a policy." or call.result.body)
    end
    if status == "approved" and not running[call.id] then
      execute(bufnr, call)
    end
    waiting = waiting or status == "approved" or status == "pending"
  end
  if denied then
    vim.schedule_wrap(M.send)(bufnr)
  elseif not waiting then
    ask_model(bufnr, env, problem)
  end
end

M["tool:execute"] = function(bufnr)
  execute(bufnr, require("flemma.sandbox.chat.buffer").nearest(parse(bufnr).calls, vim.fn.line(".")))
end

function M.cancel(bufnr)
  for id, job in pairs(running) do
    running[id] = nil
    pcall(job.cancel)
    answer(bufnr, job.call, "error", "User aborted tool execution.")
  end
end

return M
