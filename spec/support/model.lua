-- Mock providers for real agents, under their real names and behind TLS, in a network of the spec's own. They demand
-- the real key, or the access token that they issued last.

local authority = require("spec.support.authority")
local http = require("spec.support.http")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- Every real key and token ends with this. It is shorter than the end of a key that Claude remembers.
M.SECRET = "Real-" .. vim.fn.sha256(tostring(vim.uv.hrtime())):sub(1, 10) .. "7"
M.KEY = "sk-ant-api03-key-for-the-mock-" .. M.SECRET

--- A shell command that names each place with a real key or token, of those that a command may have one in.
function M.search()
  local pattern = M.SECRET:gsub("%-", "[-]")
  local script = "env | grep -q '%s' && echo found:variables; grep -rlsa -D skip '%s' /proc/[0-9]*/environ "
    .. '/proc/[0-9]*/cmdline "$HOME" "%s" /tmp /run /dev/shm | sed s/^/found:/; echo "search"ed'
  return script:format(pattern, pattern, world.root)
end

--- The places that a search has named, followed by those where we ourselves have stored a real one.
function M.found(output)
  assert(output:find("searched"), output)
  local stored = process.run({ "grep", "-rlsa", "-D", "skip", M.SECRET, world.state }).stdout
  return vim.iter((output .. stored:gsub("[^\n]+", " found:%0")):gmatch("found:([^%s\\]+)")):totable()
end

local HOSTS = {
  "api.anthropic.com",
  "platform.claude.com",
  "api.openai.com",
  "auth.openai.com",
  "chatgpt.com",
  "generativelanguage.googleapis.com",
  "cloudcode-pa.googleapis.com",
  "oauth2.googleapis.com",
  "api.groq.com",
  "bedrock-mantle.eu-north-1.api.aws",
  "gateway.test",
}

local function has_tool(request, name)
  return vim.iter(request.tools or {}):any(function(tool)
    return tool.name == name
  end)
end

local function messages_api(request, commands)
  local results = {}
  for _, message in ipairs(request.messages or {}) do
    for _, block in ipairs(type(message.content) == "table" and message.content or {}) do
      results[#results + 1] = block.type == "tool_result" and vim.json.encode(block.content) or nil
    end
  end
  local command = #(request.tools or {}) > 0 and commands[#results + 1]
  local shell = has_tool(request, "bash") and "bash" or "Bash"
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

local function responses_api(request, commands)
  local results = {}
  for _, item in ipairs(request.input or {}) do
    results[#results + 1] = item.type == "function_call_output" and vim.json.encode(item.output) or nil
  end
  local command = #(request.tools or {}) > 0 and commands[#results + 1]
  local item = { type = "message", role = "assistant", content = { { type = "output_text", text = "All done." } } }
  if command then
    local is_codex = not has_tool(request, "bash")
    local arguments = is_codex and { cmd = command, yield_time_ms = 30000 } or { command = command }
    item = { type = "function_call", call_id = "call_" .. #results, name = is_codex and "exec_command" or "bash" }
    item.arguments, item.status = vim.json.encode(arguments), "completed"
  end
  item.id = "item_" .. #results
  local usage = { input_tokens = 1, output_tokens = 1, total_tokens = 2 }
  return results,
    {
      { type = "response.output_item.added", output_index = 0, item = item },
      command and { type = "ping" } or { type = "response.output_text.delta", item_id = item.id, delta = "All done." },
      { type = "response.output_item.done", output_index = 0, item = item },
      { type = "response.completed", response = { id = "resp_" .. #results, usage = usage } },
    }
end

local function gemini_api(request, commands)
  local results = {}
  for _, content in ipairs(request.contents or {}) do
    for _, part in ipairs(content.parts) do
      results[#results + 1] = part.functionResponse and vim.json.encode(part.functionResponse.response) or nil
    end
  end
  local command = commands[#results + 1]
  local part = command and { functionCall = { name = "run_shell_command", args = { command = command } } }
  local content = { role = "model", parts = { part or { text = "All done." } } }
  return results, { { candidates = { { content = content, finishReason = "STOP" } } } }
end

local function code_assist_api(request, commands)
  local results, events = gemini_api(request.request, commands)
  return results, { { response = events[1] } }
end

local APIS = {
  ["/v1/messages$"] = messages_api,
  ["/responses$"] = responses_api,
  ["/models/.*:streamGenerateContent$"] = gemini_api,
  ["/v1internal:streamGenerateContent$"] = code_assist_api,
}

local function web_token(secret, expiry)
  local function part(value)
    return (vim.base64.encode(vim.json.encode(value)):gsub("[+/=]", { ["+"] = "-", ["/"] = "_", ["="] = "" }))
  end
  local account = { chatgpt_account_id = "account", chatgpt_plan_type = "plus", chatgpt_user_id = "user" }
  local claims = { exp = expiry, email = "me@example.invalid", ["https://api.openai.com/auth"] = account }
  return ("%s.%s.%s"):format(part({ alg = "RS256", typ = "JWT" }), part(claims), secret)
end

--- What a provider's token URL gives out the `round`th time. Those of round 0 have expired, and can be renewed.
function M.tokens(provider, round)
  local access, refresh = ("access%d-%s"):format(round, M.SECRET), ("refresh%d-%s"):format(round, M.SECRET)
  local expiry = round == 0 and 1e9 or 4e9
  local tokens = {
    anthropic = {
      access_token = "sk-ant-oat01-" .. access,
      refresh_token = "sk-ant-ort01-" .. refresh,
      scope = "user:inference user:profile",
    },
    openai = {
      access_token = web_token(access, expiry),
      id_token = web_token(("person%d-%s"):format(round, M.SECRET), expiry),
      refresh_token = "rt.1." .. refresh,
    },
    google = { access_token = "ya29." .. access, refresh_token = "1//" .. refresh },
  }
  return vim.tbl_extend("error", tokens[provider], { expires_in = 36000, token_type = "Bearer" })
end

local TOKEN_URLS = {
  ["platform.claude.com/v1/oauth/token"] = "anthropic",
  ["auth.openai.com/oauth/token"] = "openai",
  ["oauth2.googleapis.com/token"] = "google",
}

local OPEN_PAGES = {
  ["auth.openai.com/api/accounts/deviceauth/usercode"] = { device_auth_id = "id", user_code = "CODE", interval = "1" },
  ["auth.openai.com/api/accounts/deviceauth/token"] = {
    authorization_code = "granted",
    code_challenge = "challenge",
    code_verifier = "verifier",
  },
}

local PAGES = {
  ["api.anthropic.com/api/oauth/claude_cli/create_api_key"] = { raw_key = M.KEY },
  ["api.anthropic.com/api/oauth/claude_cli/roles"] = { organization_role = "user" },
  ["api.anthropic.com/api/oauth/profile"] = {
    account = { uuid = "account", email = "me@example.invalid" },
    organization = { uuid = "organization", organization_type = "claude_pro" },
  },
  ["chatgpt.com/backend-api/wham/accounts/check"] = {
    accounts = {
      { id = "account", workspace_backend_origin = "https://chatgpt.com", account_routing_override = "NO_CONSTRAINT" },
    },
  },
  ["auth.openai.com/api/accounts/v1/user-auth-credential/whoami"] = {
    email = "me@example.invalid",
    chatgpt_user_id = "user",
    chatgpt_account_id = "account",
    chatgpt_plan_type = "plus",
    chatgpt_account_is_fedramp = false,
  },
  ["oauth2.googleapis.com/tokeninfo"] = { expires_in = 36000, scope = "all" },
  ["cloudcode-pa.googleapis.com/v1internal:loadCodeAssist"] = {
    currentTier = { id = "standard-tier" },
    cloudaicompanionProject = "project",
  },
}

local function reply(status, body, kind)
  body = type(body) == "table" and vim.json.encode(body) or body
  local head = "HTTP/1.1 %d X\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
  return head:format(status, kind or "application/json", #body) .. body
end

local function issue(mock, provider, body)
  local renews = vim.uri_decode(body):find(M.tokens(provider, mock.round).refresh_token, 1, true)
  if not renews and not body:find("granted") then
    return reply(400, { error = "invalid_grant" })
  end
  mock.round = mock.round + 1
  return reply(200, vim.tbl_extend("force", M.tokens(provider, mock.round), { scope = mock.scope }))
end

local function is_welcome(mock, head)
  local access = ("access%d-%s"):format(mock.round, M.SECRET)
  return head:find(M.KEY, 1, true) or mock.round > 0 and head:find(access, 1, true)
end

local function converse(mock, api, head, body)
  local record = mock.record
  local results, events = api(vim.json.decode(body), mock.commands)
  if #results >= #record.results then
    record.results, record.head, record.body = results, head, body
  end
  local lines = vim.tbl_map(function(event)
    return ("%sdata: %s\n\n"):format(event.type and ("event: %s\n"):format(event.type) or "", vim.json.encode(event))
  end, events)
  return reply(200, table.concat(lines), "text/event-stream")
end

local function answer(mock, head, body)
  local url = head:lower():match("\nhost: ([^\r:]*)") .. head:match("^%u+ ([^%s?]*)")
  table.insert(mock.requests, url)
  if TOKEN_URLS[url] then
    return issue(mock, TOKEN_URLS[url], body)
  elseif OPEN_PAGES[url] then
    return reply(200, OPEN_PAGES[url])
  elseif not is_welcome(mock, head) then
    return reply(401, { error = { type = "authentication_error", message = "wrong key" } })
  elseif head:lower():find("\nupgrade: websocket") then
    return reply(426, "")
  end
  for pattern, api in pairs(APIS) do
    if url:find(pattern) and vim.startswith(head, "POST") then
      return converse(mock, api, head, body)
    end
  end
  return reply(PAGES[url] and 200 or 404, PAGES[url] or "")
end

local running

--- The spec's mock, started if need be: { rig, requests = { HOST/PATH }, round of the tokens, scope to issue }.
function M.mock()
  if not running then
    local mock, socket = { requests = {}, round = 0 }, world.root .. "/model"
    local server = assert(vim.uv.new_pipe())
    assert(server:bind(socket))
    http.serve_whole(server, function(head, body)
      return answer(mock, head, body)
    end)
    world.defer(function()
      running = server:close()
    end)
    mock.rig = network.start({ names = HOSTS })
    mock.rig.serve_tls(authority.new().trust().issue(HOSTS), socket)
    running = mock
  end
  return running
end

--- Runs `argv`, which has to succeed, with process.start's options. The model asks for each of `commands` in turn; in
--- the Messages API one may be { name, input }, for a tool other than the shell. Returns the result, and what the model
--- was sent: { head, body, results }.
function M.run(argv, commands, opts)
  local mock = M.mock()
  mock.commands, mock.record = commands, { results = {} }
  local result = process.run(mock.rig.here(argv), opts)
  local said = ("%s%s\n%s"):format(result.stdout, result.stderr, table.concat(mock.requests, "\n"))
  assert(result.code == 0, said)
  assert(#commands == #mock.record.results, ("the model got %d results: %s"):format(#mock.record.results, said))
  return result, mock.record
end

return M
