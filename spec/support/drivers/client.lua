-- The stand-ins' side of ACP and MCP. Like the real plugins, it serves an agent's fs/* requests with no check.

local function serve(request)
  if request.method == "fs/read_text_file" then
    return { content = table.concat(vim.fn.readfile(request.params.path), "\n") }
  end
  vim.fn.writefile({ request.params.content }, request.params.path)
  return vim.empty_dict()
end

--- Starts `argv` with `job`, which is like vim.system, and makes one request.
return function(job, argv, opts, method, on_result)
  local process, received = nil, ""
  local function send(message)
    process:write(vim.json.encode(vim.tbl_extend("error", { jsonrpc = "2.0" }, message)) .. "\n")
  end
  local function take(_, chunk)
    local lines = vim.split(received .. (chunk or ""), "\n")
    received = table.remove(lines)
    for _, message in ipairs(vim.tbl_map(vim.json.decode, lines)) do
      if message.method then
        send({ id = message.id, result = serve(message) })
      elseif on_result then
        on_result(message.result)
      end
    end
  end
  process = job(argv, vim.tbl_extend("error", opts, { stdin = true, stdout = vim.schedule_wrap(take) }))
  send({ id = 1, method = method, params = { sessionId = "s", prompt = {} } })
end
