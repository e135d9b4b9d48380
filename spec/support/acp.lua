-- Exchanges through `flemma-sandbox acp`, with a stand-in agent that says what it is given and keeps what it hears.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

local LAST = '{"jsonrpc":"2.0","id":"last","result":{}}\n'

function M.argv(command, options)
  return vim.iter({ process.PROGRAM, "acp", options or {}, "--", command }):flatten():totable()
end

function M.call(method, params, id)
  return { jsonrpc = "2.0", id = id, method = method, params = params }
end

function M.update(update)
  return M.call("session/update", { sessionId = "s", update = update })
end

function M.result(id, result)
  return { jsonrpc = "2.0", id = id, result = result }
end

--- A string is sent as it is.
function M.lines(messages)
  return table.concat(vim.tbl_map(function(message)
    return (type(message) == "string" and message or vim.json.encode(message)) .. "\n"
  end, messages or {}))
end

local function decoded(text)
  return vim.tbl_map(vim.json.decode, vim.split(text, "\n", { plain = true, trimempty = true }))
end

--- The agent sends `sent.agent`, then the editor `sent.editor`. Returns what each got, as messages (editor, agent) and
--- as text (editor_text, agent_text), and stderr. `sent.before` is a command that the agent runs first.
function M.exchange(sent, options)
  local said, heard = world.project .. "/said", world.outside .. "/heard/lines"
  fs.write(said, M.lines(sent.agent) .. LAST)
  local script = (sent.before or ":") .. '; cat "$1" & cat > "$2"; wait'
  fs.write(heard, "")
  local opened = "policy.rw_paths=" .. vim.json.encode({ ["$append"] = { world.outside .. "/heard" } })
  options = vim.list_extend({ "--set", opened }, options or {})
  local wrapper = process.start(M.argv(process.sh(script, said, heard), options), { stdin = true })
  world.eventually(function()
    return vim.endswith(wrapper.stdout(), LAST)
  end)
  wrapper.stdin:write(M.lines(sent.editor))
  wrapper.stdin:shutdown()
  local result = wrapper.wait()
  assert(result.code == 0, result.stderr)
  local first, last = result.stdout:find(LAST, 1, true)
  local got = { editor_text = result.stdout:sub(1, first - 1) .. result.stdout:sub(last + 1), stderr = result.stderr }
  got.agent_text = fs.read(heard)
  got.editor, got.agent = decoded(got.editor_text), decoded(got.agent_text)
  return got
end

return M
