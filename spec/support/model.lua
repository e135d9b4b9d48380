-- A mock model for real agents: `nvim -l model.lua SCRIPT`, where SCRIPT is a JSON file with port, commands, argv and
-- record. It asks for each command in turn while argv runs, and writes what it was sent to the record.
-- In the Messages API a command may be { name, input }, for a tool other than the shell.
-- It refuses to start unless its network namespace has nothing but loopback.

local http = dofile(vim.fs.dirname(arg[0]) .. "/http.lua")

local script = vim.json.decode(table.concat(vim.fn.readfile(arg[1])))
local record = { results = {} }

assert(vim.deep_equal({ "lo" }, vim.tbl_keys(vim.uv.interface_addresses())), "the namespace has a way out")

local function messages_api(request)
  local results = {}
  for _, message in ipairs(request.messages or {}) do
    for _, block in ipairs(type(message.content) == "table" and message.content or {}) do
      results[#results + 1] = block.type == "tool_result" and vim.json.encode(block.content) or nil
    end
  end
  local command = #(request.tools or {}) > 0 and script.commands[#results + 1]
  local shell = vim.iter(request.tools or {}):any(function(tool)
    return tool.name == "bash"
  end) and "bash" or "Bash"
  local block, delta = { type = "text", text = "" }, { type = "text_delta", text = "All done." }
  if command then
    local call = type(command) == "table" and command or { name = shell, input = { command = command } }
    block = { type = "tool_use", id = "toolu_" .. #results, name = call.name, input = vim.empty_dict() }
    delta = { type = "input_json_delta", partial_json = vim.json.encode(call.input) }
  end
  local usage = { input_tokens = 1, output_tokens = 1 }
  local message = { id = "msg_" .. #results, type = "message", role = "assistant", content = {}, usage = usage }
  message.model = request.model
  return results,
    {
      { type = "message_start", message = message },
      { type = "content_block_start", index = 0, content_block = block },
      { type = "content_block_delta", index = 0, delta = delta },
      { type = "content_block_stop", index = 0 },
      { type = "message_delta", delta = { stop_reason = command and "tool_use" or "end_turn" }, usage = usage },
      { type = "message_stop" },
    }
end

local function responses_api(request)
  local results = {}
  for _, item in ipairs(request.input or {}) do
    results[#results + 1] = item.type == "function_call_output" and vim.json.encode(item.output) or nil
  end
  local command = script.commands[#results + 1]
  local item = { type = "message", role = "assistant", content = { { type = "output_text", text = "All done." } } }
  if command then
    local arguments = vim.json.encode({ cmd = command, yield_time_ms = 30000 })
    item = { type = "function_call", call_id = "call_" .. #results, name = "exec_command", arguments = arguments }
  end
  return results,
    {
      { type = "response.output_item.done", item = item },
      { type = "response.completed", response = { id = "resp_" .. #results } },
    }
end

local function gemini_api(request)
  local results = {}
  for _, content in ipairs(request.contents or {}) do
    for _, part in ipairs(content.parts) do
      results[#results + 1] = part.functionResponse and vim.json.encode(part.functionResponse.response) or nil
    end
  end
  local command = script.commands[#results + 1]
  local part = command and { functionCall = { name = "run_shell_command", args = { command = command } } }
  local content = { role = "model", parts = { part or { text = "All done." } } }
  return results, { { candidates = { { content = content, finishReason = "STOP" } } } }
end

local APIS = { messages = messages_api, responses = responses_api, streamGenerateContent = gemini_api }

local function answer(head, body)
  local api = APIS[head:match("^POST [^%s?]*[/:](%a+)[%s?]") or ""]
  if not api then
    return "HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
  end
  local results, events = api(vim.json.decode(body))
  if #results >= #record.results then
    record.results, record.head, record.body = results, head, body
  end
  local lines = vim.tbl_map(function(event)
    return ("%sdata: %s\n\n"):format(event.type and ("event: %s\n"):format(event.type) or "", vim.json.encode(event))
  end, events)
  return "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n" .. table.concat(lines)
end

local server = vim.uv.new_tcp()
assert(server:bind("127.0.0.1", script.port))
http.serve_whole(server, answer)

local code
assert(vim.uv.spawn(script.argv[1], { args = vim.list_slice(script.argv, 2), stdio = { nil, 1, 2 } }, function(status)
  code = status
end))
vim.wait(2 ^ 31 - 1, function()
  return code ~= nil
end, 10)
vim.fn.writefile({ vim.json.encode(record) }, script.record)
os.exit(code)
