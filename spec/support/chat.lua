-- Real .chat files in the current spec's world. A call is { tool, input, id = ?, status = ? };
-- ids default to call_1, call_2..., and a status gives the call an empty result with that status.

local world = require("spec.support.world")

local M = {}

--- The lines of a chat in which the assistant makes `calls`. `frontmatter` is Lua source.
function M.lines(calls, frontmatter)
  local lines = frontmatter and vim.split("```lua\n" .. frontmatter .. "\n```", "\n") or {}
  vim.list_extend(lines, { "@You:", "Go ahead.", "", "@Assistant:" })
  local results = {}
  for index, call in ipairs(calls) do
    local id, input = call.id or "call_" .. index, call[2] and vim.json.encode(call[2]) or "{}"
    vim.list_extend(lines, { ("**Tool Use:** `%s` (`%s`)"):format(call[1], id), "", "```json", input, "```", "" })
    if call.status then
      vim.list_extend(results, { "", ("**Tool Result:** `%s` (%s)"):format(id, call.status), "", "```", "```" })
    end
  end
  return #results > 0 and vim.list_extend(vim.list_extend(lines, { "@You:" }), results) or lines
end

function M.bash(command, timeout)
  return { "bash", { command = command, timeout = timeout } }
end

local opened = 0

--- Writes and edits a chat, and returns its buffer. Options: `frontmatter`, `path`.
function M.open(calls, opts)
  opts, opened = opts or {}, opened + 1
  return world.edit(opts.path or ("talk%d.chat"):format(opened), M.lines(calls, opts.frontmatter))
end

--- Does what :Flemma tool:run does, until the approved calls are queued. Returns why they were not, if so.
function M.advance(bufnr)
  local outcome
  require("flemma.sandbox.calls.conversation").advance(bufnr, function(err)
    outcome = { err }
  end)
  return world.eventually(function()
    return outcome
  end)[1]
end

--- Waits until no call of the buffer is queued or running.
function M.wait(bufnr)
  world.eventually(function()
    return not require("flemma.sandbox.calls.executor").is_busy(bufnr)
  end, 60)
end

--- The result of each call, in order: { status, text }, where status is "success", "error", "pending"...,
--- or "none" for a call without one.
function M.results(bufnr)
  return vim.tbl_map(function(call)
    local result = call.result or { status = "none" }
    return { status = result.status or "success", text = result.body }
  end, require("flemma.sandbox.chat.buffer").read(bufnr).calls)
end

function M.statuses(bufnr)
  return vim.tbl_map(function(result)
    return result.status
  end, M.results(bufnr))
end

--- Advances, waits, and returns the results.
function M.settle(bufnr)
  assert(M.advance(bufnr) == nil, vim.inspect(world.notifications))
  M.wait(bufnr)
  return M.results(bufnr)
end

--- Opens a chat with one call and settles it. Returns the result and the buffer.
function M.run(call, opts)
  local bufnr = M.open({ call }, opts)
  return M.settle(bufnr)[1], bufnr
end

--- Whether a notification so far contains `text`.
function M.notified(text)
  return vim.iter(world.notifications):any(function(notification)
    return notification.message:find(text, 1, true) ~= nil
  end)
end

--- Samples Lua's live memory from the main loop until the spec ends. Returns { samples, megabytes of growth }.
function M.watch_memory()
  local function live()
    collectgarbage()
    return collectgarbage("count") / 1024
  end
  local start, watch, timer = live(), { samples = 0, megabytes = 0 }, vim.uv.new_timer()
  local function sample()
    watch.samples, watch.megabytes = watch.samples + 1, math.max(watch.megabytes, live() - start)
  end
  timer:start(0, 20, vim.schedule_wrap(sample))
  world.defer(function()
    timer:close()
  end)
  return watch
end

--- Leaves the tool and resolver registries as they were at the start, once the spec ends.
function M.restore_registries()
  world.defer(function()
    for _, name in ipairs({ "flemma.sandbox.tools.registry", "flemma.sandbox.approval" }) do
      require(name).clear()
      require(name).setup()
    end
  end)
end

--- Registers a tool until the spec ends.
function M.tool(name, definition)
  M.restore_registries()
  require("flemma.sandbox.tools.registry").register(name, definition)
end

--- Registers an async tool that waits. Returns its runs so far, each { input, ctx, done(result), cancelled }.
function M.gate(name, definition)
  local runs = {}
  local function execute(input, ctx, done)
    local run = { input = input, ctx = ctx, done = done }
    table.insert(runs, run)
    return function()
      run.cancelled = true
    end
  end
  M.tool(name, vim.tbl_extend("keep", definition or {}, { async = true, execute = execute }))
  return runs
end

--- Makes a Lua module loadable by name until the spec ends.
function M.module(name, source)
  local directory = world.root .. "/plugin"
  require("spec.support.fs").write(("%s/lua/%s.lua"):format(directory, (name:gsub("%.", "/"))), source)
  vim.opt.runtimepath:append(directory)
  M.restore_registries()
  world.defer(function()
    vim.opt.runtimepath:remove(directory)
    package.loaded[name] = nil
  end)
end

return M
