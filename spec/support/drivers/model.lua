-- A mock model inside a child editor, which speaks OpenAI's chat completions. It asks for one tool call, and keeps what
-- it is sent next. It refuses to start unless its network namespace has nothing but loopback.

assert(vim.deep_equal({ "lo" }, vim.tbl_keys(vim.uv.interface_addresses())), "the namespace has a way out")

local M = { url = "http://127.0.0.1:8787" }

local count, wanted, answered = 0, nil, nil

--- `closing` is a call that ends the turn, for a plugin that wants one.
function M.expect(name, input, closing)
  count, M.heard = count + 1, nil
  wanted = { id = "call_" .. count, name = name, input = input, closing = closing }
end

--- The next call, if any. The stand-ins come here without HTTP.
function M.answer(messages)
  if wanted.name and not wanted.asked then
    wanted.asked = true
    return wanted
  end
  local result = vim.iter(messages):find(function(message)
    return message.tool_call_id == wanted.id
  end)
  M.heard = M.heard or { result = result and result.content, all = vim.json.encode(messages) }
  return wanted.closing and vim.tbl_extend("error", wanted.closing, { id = wanted.id .. "_end" })
end

--- Whether the plugin has had its last answer, and time to take it.
function M.is_idle()
  return not answered or vim.uv.now() - answered > 150
end

--- A stand-in's turn. `run(call, reply)` runs a tool, and `context()` is what the plugin sends besides.
function M.turn(run, context)
  local call = M.answer({ { content = context() } })
  return call
    and run(call, function(content)
      M.answer({ { content = context() }, { tool_call_id = call.id, content = content } })
    end)
end

--- The arguments come in two parts, since a plugin may act on the first.
local function stream(call)
  local deltas = { { role = "assistant", content = "Done." } }
  if call then
    local text = vim.json.encode(call.input)
    local first = { index = 0, id = call.id, type = "function" }
    first["function"] = { name = call.name, arguments = text:sub(1, -2) }
    deltas = {
      { role = "assistant", tool_calls = { first } },
      { tool_calls = { { index = 0, ["function"] = { arguments = text:sub(-1) } } } },
    }
  end
  local choices = vim.tbl_map(function(delta)
    return { index = 0, delta = delta }
  end, deltas)
  table.insert(choices, { index = 0, delta = vim.empty_dict(), finish_reason = call and "tool_calls" or "stop" })
  return table.concat(vim.tbl_map(function(choice)
    return ("data: %s\n\n"):format(vim.json.encode({ id = "chat", choices = { choice } }))
  end, choices)) .. "data: [DONE]\n\n"
end

local function respond(head, body)
  answered = vim.uv.now()
  local kind, text = "application/json", '{"data": [{"id": "mock"}]}'
  if head:find("^POST /morph/") then -- avante's second model, which merges an edit into a file
    M.merged = body
    text = vim.json.encode({ choices = { { message = { content = body:match("<update>(.-)<") } } } })
  elseif head:find("^POST") then
    kind, text = "text/event-stream", stream(M.answer(vim.json.decode(body).messages))
  end
  return ("HTTP/1.1 200 OK\r\nContent-Type: %s\r\nConnection: close\r\n\r\n%s"):format(kind, text)
end

local server = vim.uv.new_tcp()
assert(server:bind("127.0.0.1", tonumber(M.url:match("%d+$"))))
require("spec.support.http").serve_whole(server, respond)

return M
