-- HTTP servers. This needs no world, so mock models can use it in processes of their own.

local M = {}

local function respond(client, method, reply)
  local lines = { ("HTTP/1.1 %d X"):format(reply.status or 200), "Content-Length: " .. #reply[1] }
  vim.list_extend(
    lines,
    { "Content-Type: " .. (reply.type or "application/octet-stream"), unpack(reply.headers or {}) }
  )
  client:write(table.concat(lines, "\r\n") .. "\r\n\r\n" .. (method == "HEAD" and "" or reply[1]))
end

local function accept(server, answer)
  local client, pending = assert(vim.uv.new_tcp()), ""
  server:accept(client)
  client:nodelay(true)
  client:read_start(function(_, chunk)
    pending = pending .. (chunk or "")
    if not chunk or vim.startswith(pending, "\22") then -- podman tries TLS first
      return client:close()
    end
    pending = pending:gsub(".-\r\n\r\n", function(head)
      local method, target = head:match("^(%u+) (%S+)")
      local reply = answer(target, client, head)
      if reply then
        respond(client, method, reply)
      end
      return ""
    end)
  end)
end

--- A server on loopback, for requests without a body.
--- `answer(target, client, head)` gives { body, status = 200, type = ..., headers = {} }, or nil to leave it waiting.
--- Returns the server, for the caller to close, and its ADDRESS:PORT.
function M.serve(answer)
  local server = assert(vim.uv.new_tcp())
  assert(server:bind("127.0.0.1", 0))
  assert(server:listen(64, function()
    accept(server, answer)
  end))
  return server, "127.0.0.1:" .. server:getsockname().port
end

--- Makes a bound TCP or pipe handle take one request on each connection. `answer(head, body)` gives the whole reply.
function M.serve_whole(server, answer)
  assert(server:listen(16, function()
    local client, received = assert(vim.uv["new_" .. server:get_type()]()), ""
    server:accept(client)
    client:read_start(function(_, chunk)
      if not chunk then
        return client:close()
      end
      received = received .. chunk
      local head, body = received:match("^(.-)\r\n\r\n(.*)$")
      if head and #body >= tonumber(head:lower():match("content%-length: (%d+)") or 0) then
        client:read_stop()
        client:write(answer(head, body), function()
          client:close()
        end)
      end
    end)
  end))
end

function M.json(value, type)
  return { vim.json.encode(value), type = type or "application/json" }
end

return M
