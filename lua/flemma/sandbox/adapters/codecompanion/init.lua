--- Confines codecompanion.nvim: its tools, its ACP and CLI agents, and its MCP servers.
local adapters = require("flemma.sandbox.adapters")
local api = require("flemma.sandbox.api")
local calls = require("flemma.sandbox.adapters.call")
local consent = require("flemma.sandbox.adapters.consent")
local document = require("flemma.sandbox.adapters.document")
local host = require("flemma.sandbox.core.host")
local modules = require("flemma.sandbox.core.modules")
local programs = require("flemma.sandbox.adapters.programs")
local tools = require("flemma.sandbox.adapters.codecompanion.tools")

local M = {
  plugin = "codecompanion.nvim",
  unconfined = {
    "the tools that ask first, and the tools and CLI agents that you list in `except`",
    "the language servers behind get_diagnostics",
  },
}

---@class flemma.sandbox.CodecompanionOptions
---@field flags string[]? options for `flemma-sandbox agent` and `flemma-sandbox acp`
---@field except string[]? tools that run outside without our question, and CLI agents to leave unconfined

local TOOLS = "codecompanion.interactions.chat.tools"

---@type flemma.sandbox.CodecompanionOptions
local options = {}
--- The names of the built-in tools, by a function of theirs. A call is a deep copy, which keeps only those the same.
---@type table<function, string>
local builtins = {}
--- Whether each MCP server was last started confined.
---@type table<string, boolean>
local servers = {}
--- The calls that the user has been asked about.
---@type table<table, boolean>
local asked = setmetatable({}, { __mode = "k" })

---@param tool table
---@return function?
local function mark_of(tool)
  local step = type(tool.cmds) == "table" and tool.cmds[1]
  local setup = vim.tbl_get(tool, "handlers", "setup")
  return builtins[setup] and setup or type(step) == "function" and step or setup
end

local function find_builtins()
  builtins = {}
  for name, tool in pairs(tools) do
    local builtin = modules.load(("%s.builtin.%s"):format(TOOLS, name))
    local mark = builtin and mark_of(builtin)
    if mark and (not tool.reachable or tool.reachable()) then
      builtins[mark] = name
    end
  end
end

---@param tool table a call, or a tool's definition
---@return boolean
local function needs_consent(tool)
  return not builtins[mark_of(tool) or false]
    and not servers[vim.tbl_get(tool, "opts", "_mcp_info", "server") or false]
    and not vim.list_contains(options.except or {}, tool.name)
end

---@param name string
---@param tool table the call
---@param original function
---@return function step
local function confined_step(name, tool, original)
  return function(owner, args, opts)
    local context = { tool = tool, owner = owner, original = original, step = opts }
    local call = calls.start("codecompanion." .. name, vim.fn.getcwd(), function(call)
      call.approved_by = asked[tool] and "user" or call.approved_by
      return tools[name].run(call, type(args) == "table" and args or {}, context)
    end, function(data, problem)
      opts.output_cb({ status = problem and "error" or "success", data = problem or data })
    end)
    if opts.register_job then
      opts.register_job({
        kill = function()
          call:cancel()
        end,
      })
    end
  end
end

--- Every step of every tool passes here, after the plugin's own approval.
local function run_step(run_tool, runner, step, ...)
  local orchestrator, rest = runner.orchestrator, { ... }
  local tool = orchestrator.tool
  local name = builtins[mark_of(tool) or false]
  if not api.is_enabled() then
    return run_tool(runner, step, ...)
  elseif name and tools[name].run then
    return run_tool(runner, confined_step(name, tool, step), ...)
  elseif asked[tool] or not needs_consent(tool) then
    return run_tool(runner, step, ...)
  end
  asked[tool] = true
  local withdraw = consent.ask(M.plugin, tool.name, tool.args, function(refusal)
    orchestrator.current_job = nil
    run_tool(runner, refusal and function()
      return { status = "error", data = refusal }
    end or step, unpack(rest))
  end)
  orchestrator.current_job = { kill = withdraw }
end

--- With no way to our own question, the plugin's has to do.
local function require_approval()
  local config = modules.load("codecompanion.config") or {}
  for name, tool in pairs(vim.tbl_get(config.interactions or {}, "chat", "tools") or {}) do
    if name ~= "opts" and name ~= "groups" and type(tool) == "table" then
      local strict = { require_approval_before = true, allowed_in_yolo_mode = false, judge_in_yolo_mode = false }
      tool.opts = vim.tbl_extend("force", tool.opts or {}, strict)
    end
  end
end

---@return boolean found
local function hook_tools()
  find_builtins()
  adapters.hook(modules.load(TOOLS .. ".orchestrator"), "_prompt_for_approval", function(prompt, orchestrator, ...)
    asked[orchestrator.tool] = true
    return prompt(orchestrator, ...)
  end)
  local found = adapters.hook(modules.load(TOOLS .. ".runtime.runner"), "run_tool", run_step)
  if not found then
    require_approval()
  end
  return found
end

--- Takes the command as it is about to be started, so that no variant and no placeholder is missed.
---@param owner table a connection or a transport
---@param confine fun(command: string[], env: table?): string[]
---@param what string
local function confine_job(owner, confine, what)
  local found = adapters.hook(owner.methods, "job", function(job, command, opts, ...)
    return job(confine(command, opts.env), opts, ...)
  end)
  if not found then
    adapters.raise(
      M,
      ("%s is not started, since this version does that in a way the adapter does not know"):format(what)
    )
  end
end

local function start_acp(start, connection, ...)
  confine_job(connection, function(command, env)
    return programs.acp(M, command, env, options.flags)
  end, "the ACP agent")
  return start(connection, ...)
end

local function new_transport(new, args, ...)
  local transport = new(args, ...)
  confine_job(transport, function(command, env)
    local argv = programs.mcp(M, command, env)
    servers[args.name] = argv ~= command
    return argv
  end, "the MCP server")
  return transport
end

local function new_terminal(new, args, ...)
  if vim.list_contains(options.except or {}, vim.fs.basename(args.agent.cmd)) then
    return new(args, ...)
  end
  local argv = programs.agent(M, { args.agent.cmd, unpack(args.agent.args or {}) }, options.flags)
  local agent = vim.tbl_extend("force", args.agent, { cmd = argv[1], args = vim.list_slice(argv, 2) })
  return new(vim.tbl_extend("force", args, { agent = agent }), ...)
end

--- A command can write the project's rules files, which the editor reads for the next chat.
local function read_rules(read, rules, paths, ...)
  local kept = vim.tbl_filter(function(path)
    return not document.withholds_link(host.absolute(path), vim.fn.getcwd())
  end, paths)
  return read(rules, kept, ...)
end

local function include_in_rules(include, paths, ...)
  local kept = vim.tbl_filter(function(path)
    local normal = vim.fs.normalize(path)
    return not document.withholds(host.absolute(normal)) and not document.withholds(vim.fn.getcwd() .. "/" .. normal)
  end, paths)
  return include(kept, ...)
end

--- A file that the user keeps in sync is read again for each request, when a command may have replaced it.
local function attach_file(output, command, selected, opts, ...)
  if not (opts and opts.sync_all and document.withholds_link(host.absolute(selected.path), vim.fn.getcwd())) then
    return output(command, selected, opts, ...)
  end
end

---@return string[]
function M.asking()
  local resolve, names = (modules.load(TOOLS) or {}).resolve, {}
  local interactions = adapters.module(M, "codecompanion.config").interactions
  for name, entry in vim.spairs(vim.tbl_get(interactions or {}, "chat", "tools") or {}) do
    if name ~= "opts" and name ~= "groups" then
      local resolved, tool = pcall(resolve, entry)
      tool = vim.tbl_extend("force", resolved and tool or {}, { name = name })
      names[#names + 1] = needs_consent(tool) and name or nil
    end
  end
  return names
end

--- Changes the plugin's own modules, which outlasts any later call of its setup().
---@param opts flemma.sandbox.CodecompanionOptions?
function M.setup(opts)
  options = opts or {}
  adapters.module(M, "codecompanion.config")
  local load, hook = modules.load, adapters.hook
  local transports = vim.tbl_get(load("codecompanion.mcp.client") or {}, "static", "methods", "new_transport")
  local rules = "codecompanion.interactions.shared.rules"
  local file_command = load("codecompanion.interactions.shared.slash_commands.file")
  adapters.finish(M, {
    ["the /file command's output"] = hook(file_command, "output", attach_file),
    ["the tool runner's run_tool"] = hook_tools(),
    ["the ACP connection's start_agent_process"] = hook(load("codecompanion.acp"), "start_agent_process", start_acp),
    ["the MCP client's new_transport"] = hook(transports, "default", new_transport),
    ["the CLI providers' new"] = hook(load("codecompanion.interactions.cli.providers"), "new", new_terminal),
    ["the rules' read_files"] = hook(load(rules), "read_files", read_rules),
    ["the rules' add_files_or_buffers"] = hook(load(rules .. ".helpers"), "add_files_or_buffers", include_in_rules),
  })
end

return M
