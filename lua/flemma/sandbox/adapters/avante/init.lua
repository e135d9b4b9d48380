--- Confines avante.nvim: its tools and its ACP agents.
local adapters = require("flemma.sandbox.adapters")
local api = require("flemma.sandbox.api")
local calls = require("flemma.sandbox.adapters.call")
local consent = require("flemma.sandbox.adapters.consent")
local context = require("flemma.sandbox.adapters.avante.context")
local copies = require("flemma.sandbox.adapters.avante.copies")
local modules = require("flemma.sandbox.core.modules")
local programs = require("flemma.sandbox.adapters.programs")
local tools = require("flemma.sandbox.adapters.avante.tools")

local M = {
  plugin = "avante.nvim",
  unconfined = {
    "the tools that ask first, and those that you list in `except`",
    "the MCP servers that mcphub.nvim starts, whose tools ask first",
    "the language servers behind get_diagnostics",
  },
}

---@class flemma.sandbox.AvanteOptions
---@field flags string[]? options for `flemma-sandbox acp`
---@field except string[]? tools that run outside without our question

local TOOLS = "avante.llm_tools"
--- These touch nothing but the chat, or call other tools.
local HARMLESS =
  { "think", "read_todos", "write_todos", "delete_tool_use_messages", "dispatch_agent", "attempt_completion" }
--- The names that the plugin serves whatever its list of tools holds.
local TEXT_EDITORS = { "str_replace_editor", "str_replace_based_edit_tool" }
--- Those that the plugin's editing tools call in turn, with the path of our copy.
local ON_COPIES = { str_replace = true, replace_in_file = true }

---@type flemma.sandbox.AvanteOptions
local options = {}
--- The tools' functions that need no question.
---@type table<function, boolean>
local safe = {}
--- What stops each running call, by its id.
---@type table<string, fun()>
local running = {}

--- A tool is a module with a `func`, or a function of the module that lists the tools.
---@param name string
---@return table? owner
---@return string key
local function home_of(name)
  local list = modules.load(TOOLS)
  if list and type(list[name]) == "function" then
    return list, name
  end
  return modules.load(TOOLS .. "." .. name), "func"
end

--- The function itself is replaced, since the plugin also calls tools directly, from others and for its history.
---@param name string
---@param run flemma.sandbox.AvanteTool
local function confine(name, run)
  local owner, key = home_of(name)
  local found = adapters.hook(owner, key, function(original, input, opts)
    if not api.is_enabled() or (ON_COPIES[name] and copies.holds(input.path)) then
      return original(input, opts)
    elseif opts.streaming then
      return false, "the call is not complete yet"
    end
    local function body(call)
      return run(call, input, { name = name, opts = opts, original = original })
    end
    local root = require("avante.utils").get_project_root()
    if not opts.on_complete then
      return calls.wait("avante." .. name, root, body)
    end
    local id = opts.tool_use_id or name
    local call = calls.start("avante." .. name, root, body, function(result, problem)
      running[id] = nil
      opts.on_complete(result or false, problem)
    end)
    running[id] = function()
      call:cancel()
    end
  end)
  if found then
    safe[assert(owner)[key]] = true
  end
end

--- Each command is one of the other tools.
local function text_editor(original, input, opts)
  if not api.is_enabled() then
    return original(input, opts)
  end
  local known = vim.list_contains({ "view", "str_replace", "create", "insert", "undo_edit" }, input.command)
  local tool = known and modules.load(TOOLS .. "." .. input.command)
  if not (tool and safe[tool.func]) then
    return false, ("The command %s cannot be confined, so it is not run"):format(tostring(input.command))
  end
  local range = type(input.view_range) == "table" and input.view_range or {}
  local more = { start_line = range[1], end_line = range[2], new_str = input.file_text }
  return tool.func(vim.tbl_extend("keep", input, more), opts)
end

---@param name string
---@param tool table?
---@return boolean
local function needs_consent(name, tool)
  local func = not vim.list_contains(TEXT_EDITORS, name) and tool and tool.func or require(TOOLS)[name]
  return not safe[func or false] and not vim.list_contains(options.except or {}, name)
end

--- Every call of the model's passes here, before the plugin's own approval.
local function process(process_tool_use, list, use, given)
  local opts, id = vim.tbl_extend("force", given, {}), given.tool_use_id or use.name
  opts.on_complete = given.on_complete
    and function(...)
      local stop = running[id] -- it is still there if the user has cancelled
      running[id] = nil
      if stop then
        stop()
      end
      return given.on_complete(...)
    end
  local tool = vim.iter(list):find(function(candidate)
    return candidate.name == use.name
  end)
  local exists = tool or vim.list_contains(TEXT_EDITORS, use.name)
  if not (exists and api.is_enabled()) or use.name == "remove_file_from_context" then
    return process_tool_use(list, use, opts)
  elseif use.name == "add_file_to_context" then -- the sidebar makes these two anew for each request
    local function func(...)
      return context.add_file(tool.func, ...)
    end
    return process_tool_use({ vim.tbl_extend("force", tool, { func = func }) }, use, opts)
  elseif not needs_consent(use.name, tool) then
    return process_tool_use(list, use, opts)
  elseif opts.streaming or not opts.on_complete then
    return nil, use.name .. " runs outside the sandbox, so the user has to be asked first"
  end
  consent.ask(M.plugin, use.name, use.input, function(refusal)
    local ran, result, problem = true, nil, refusal
    if not refusal then
      ran, result, problem = pcall(process_tool_use, list, use, opts)
    end
    if not ran then
      opts.on_complete(nil, tostring(result))
    elseif result ~= nil or problem ~= nil then
      opts.on_complete(result, problem)
    end
  end)
end

--- The plugin counts on a redraw that its own tools are in time for. Ours ask later, once the sandbox has answered.
local function show_buttons(confirm_inline, ...)
  confirm_inline(...)
  local sidebar = require("avante").get()
  sidebar._history_cache_invalidated = true
  sidebar:update_content("")
end

---@return boolean found
local function hook_tools()
  safe = {}
  local helpers = modules.load(TOOLS .. ".helpers") or {}
  local hooked = adapters.hook(helpers, "has_permission_to_access", function(has_permission, path, ...)
    return copies.holds(path) or has_permission(path, ...)
  end)
  adapters.hook(helpers, "confirm_inline", show_buttons)
  for name, run in pairs(hooked and type(helpers.confirm) == "function" and tools or {}) do
    confine(name, run)
  end
  for _, name in ipairs(vim.list_extend(vim.list_slice(TEXT_EDITORS), HARMLESS)) do
    local owner, key = home_of(name)
    if vim.list_contains(TEXT_EDITORS, name) then
      adapters.hook(owner, key, text_editor)
    end
    if owner and owner[key] then
      safe[owner[key]] = true
    end
  end
  local found = adapters.hook(modules.load(TOOLS), "process_tool_use", process)
  local behaviour = (modules.load("avante.config") or {}).behaviour
  if not found and behaviour then -- with no way to our own question, the plugin's has to do
    behaviour.auto_approve_tool_permissions = false
  end
  return found
end

--- The plugin gives an agent no variable but PATH. The supervisor needs these to find what it has to hide.
---@return table<string, string>
local function locations()
  local env = {}
  for name, value in pairs(vim.uv.os_environ()) do
    if name:find("^XDG_") or name:find("HOME$") or name:find("_CONFIG_DIR$") or name == "TMPDIR" then
      env[name] = value
    end
  end
  return env
end

local function new_acp_client(new, class, config, ...)
  if not (api.is_enabled() and config and config.command) then
    return new(class, config, ...)
  end
  local argv = programs.acp(M, { config.command, unpack(config.args or {}) }, config.env, options.flags)
  local env = vim.tbl_extend("keep", config.env or {}, locations())
  return new(class, vim.tbl_extend("force", config, { command = argv[1], args = { unpack(argv, 2) }, env = env }), ...)
end

---@return string[]
function M.asking()
  local custom = adapters.module(M, "avante.config").custom_tools
  local all = vim.list_slice(adapters.module(M, TOOLS)._tools or {})
  local names = {}
  for _, tool in ipairs(vim.list_extend(all, type(custom) == "function" and custom() or custom or {})) do
    names[#names + 1] = needs_consent(tool.name, tool) and tool.name or nil
  end
  table.sort(names)
  return names
end

---@param opts flemma.sandbox.AvanteOptions?
function M.setup(opts)
  options = opts or {}
  adapters.module(M, "avante.utils")
  local hooks = context.hook()
  hooks["process_tool_use"] = hook_tools()
  hooks["the ACP client's new"] = adapters.hook(modules.load("avante.libs.acp_client"), "new", new_acp_client)
  adapters.finish(M, hooks)
end

return M
