-- flemma.nvim in a child editor, talking to a mock model: the real plugin with SPEC_PLUGINS, else the stand-in.

local editors = require("spec.support.editor")
local fs = require("spec.support.fs")
local http = require("spec.support.http")
local plugins = require("spec.support.plugins")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

M.ROOT = plugins.paths("flemma.nvim", "spec/support/original")[1]

local function events_for(calls, words)
  local usage = { input_tokens = 1, output_tokens = 1 }
  local events = { { type = "message_start", message = { role = "assistant", content = {}, usage = usage } } }
  for index, call in ipairs(calls or { false }) do
    local block, delta = { type = "text", text = "" }, { type = "text_delta", text = (words or "") .. "All done." }
    if call then
      block = { type = "tool_use", id = call.id, name = call[1], input = vim.empty_dict() }
      delta = { type = "input_json_delta", partial_json = vim.json.encode(call[2]) }
    end
    table.insert(events, { type = "content_block_start", index = index - 1, content_block = block })
    table.insert(events, { type = "content_block_delta", index = index - 1, delta = delta })
    table.insert(events, { type = "content_block_stop", index = index - 1 })
  end
  local stop = { stop_reason = calls and "tool_use" or "end_turn" }
  vim.list_extend(events, { { type = "message_delta", delta = stop, usage = usage }, { type = "message_stop" } })
  return table.concat(vim.tbl_map(function(event)
    return ("event: %s\ndata: %s\n\n"):format(event.type, vim.json.encode(event))
  end, events))
end

local served = 0

--- A model on a Unix socket that makes `model.calls` or says `model.words` once, and a PATH whose curl can reach
--- nothing else.
function M.serve_model()
  served = served + 1
  local directory = fs.mkdir(("%s/model-%d"):format(world.root, served))
  local server, model = assert(vim.uv.new_pipe()), { requests = {} }
  assert(server:bind(directory .. "/socket"))
  http.serve_whole(server, function(_, body)
    local reply = events_for(model.calls, model.words)
    model.requests[#model.requests + 1], model.calls, model.words = body, nil, nil
    return "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" .. reply
  end)
  world.defer(function()
    server:close()
  end)
  local redirect =
    'for word; do shift; case $word in http*://*) word=http://localhost;; esac; set -- "$@" "$word"; done'
  local curl = ('exec %s --unix-socket %s/socket "$@"'):format(vim.fn.exepath("curl"), directory)
  fs.script(directory .. "/curl", redirect .. "\n" .. curl)
  return model, directory .. ":" .. vim.env.PATH
end

local function text_of(content)
  return type(content) == "string" and content
    or table.concat(vim.tbl_map(function(part)
      return part.text or ""
    end, content or {}))
end

local count = 0

--- Options: `theirs` and `ours` (each setup()'s), `place` ("prepend" or "append"), `alone` (without us), `checkout`,
--- `prefix`, `chat`, `before` (Lua for the start). Returns a child editor, with `model` and the functions below.
function M.start(opts)
  opts = opts or {}
  local model, path = M.serve_model()
  local editor = editors.start({
    checkout = opts.alone and fs.mkdir(world.root .. "/nothing") or opts.checkout,
    -- flemma.nvim ignores base_url, so nothing but a network of its own is sure to keep it from its real provider.
    prefix = opts.prefix or { requires("bwrap"), "--unshare-net", "--dev-bind", "/", "/" },
    env = { THEIRS = M.ROOT, PATH = path, ANTHROPIC_API_KEY = "not-a-real-key" },
    args = {
      "--cmd",
      "lua said = {} vim.notify = function(message) table.insert(said, message) end",
      "--cmd",
      ("lua vim.opt.runtimepath:%s(vim.env.THEIRS) %s"):format(opts.place or "append", opts.before or ""),
    },
  })
  editor.model = model
  editor.lua(
    [[
      local opts = ...
      require("flemma").setup(opts.theirs or {})
      if opts.ours then require("flemma.sandbox.setup").setup(opts.ours) end
      vim.cmd.edit(opts.chat or "talk.chat")
    ]],
    vim.tbl_extend("keep", opts, { place = "append" })
  )

  function editor.said()
    return table.concat(editor.lua("return said"), "\n")
  end

  function editor.status()
    return editor.lua([[return require("flemma.sandbox.api").status(0)]])
  end

  function editor.chat()
    return table.concat(editor.lines(), "\n")
  end

  --- Starts a turn in which the model makes the calls, each { tool, input }. With `approved`, the chat holds them
  --- already, each with a result that is marked so.
  function editor.begin(calls, approved)
    for _, call in ipairs(calls) do
      count = count + 1
      call.id = "call_" .. count
      call.status = approved and "approved" or nil
    end
    local lines = approved and require("spec.support.chat").lines(calls) or { "@You:", "Go ahead." }
    model.calls = not approved and calls or nil
    local written = editor.lines()
    editor.request("nvim_buf_set_lines", 0, #written == 1 and written[1] == "" and 0 or -1, -1, true, lines)
    editor.command([[execute "normal \<C-]>"]]) -- :Flemma send would not run the calls that the chat holds
  end

  --- Waits for the end of that turn. Returns what the model got for each call, as { text, failed }, or { pending }.
  function editor.finish(calls)
    local header = ("**Tool Result:** `%s`"):format(calls[#calls].id)
    local ending = world.eventually(function()
      local chat = editor.chat()
      local at = select(2, chat:find(header, 1, true))
      return at
        and editor.lua("return vim.bo.modifiable")
        and (chat:match("^ %(pending%)", at + 1) or chat:match("All done", at))
    end)
    if ending ~= "All done" then
      return { { pending = true } }
    end
    local messages, results = vim.json.decode(model.requests[#model.requests]).messages, {}
    for _, part in ipairs(messages[#messages].content) do
      results[#results + 1] = part.type == "tool_result" and { text = text_of(part.content), failed = part.is_error }
        or nil
    end
    return results
  end

  function editor.turn(calls, approved)
    editor.begin(calls, approved)
    return editor.finish(calls)
  end

  function editor.call(tool, input, approved)
    return editor.turn({ { tool, input } }, approved)[1]
  end

  return editor
end

return M
