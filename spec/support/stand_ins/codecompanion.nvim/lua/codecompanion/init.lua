-- A stand-in for codecompanion.nvim: the modules that the adapter uses, and tools that reach as far as the real ones.

local client = require("spec.support.drivers.client")
local fs = require("spec.support.fs")
local model = require("spec.support.drivers.model")

local M = {}

local TOOLS = "interactions.chat.tools"

local function provide(name, module)
  package.loaded["codecompanion." .. name] = module
  return module
end

local function output(...)
  return vim.fn.system({ ... })
end

local config = provide("config", { interactions = { chat = { tools = {} } } })
provide("utils", { fire = function() end })
provide(TOOLS .. ".approvals", { is_approved = function() end })
provide(TOOLS .. ".builtin.helpers.diff", {
  review = function(opts)
    opts.apply()
  end,
})
provide(TOOLS .. ".builtin.insert_edit_into_file.json_repair", { fix_edits = vim.deepcopy })
provide(TOOLS .. ".builtin.insert_edit_into_file.match_selector", { format_helpful_error = vim.inspect })
local edits = provide(TOOLS .. ".builtin.insert_edit_into_file.process", {
  process_edits = function(text, list)
    local content, count = text:gsub(vim.pesc(list[1].oldText), list[1].newText)
    return { success = count == 1, content = content }
  end,
})

local WORK = {
  ask_questions = error,
  fetch_webpage = error,
  web_search = error,
  run_command = function(args)
    return output("sh", "-c", args.cmd)
  end,
  read_file = function(args)
    return fs.read(args.filepath)
  end,
  create_file = function(args)
    fs.write(args.filepath, args.content)
  end,
  insert_edit_into_file = function(args)
    fs.write(args.filepath, edits.process_edits(fs.read(args.filepath), args.edits).content)
  end,
  delete_file = function(args)
    assert(vim.startswith(vim.uv.fs_realpath(args.filepath), vim.fn.getcwd()))
    os.remove(args.filepath)
  end,
  file_search = function(args)
    return vim.fn.glob(args.query)
  end,
  grep_search = function(args)
    return output("rg", "--line-number", "--with-filename", "--replace=", args.query, ".")
  end,
  get_changed_files = function()
    return output("git", "diff")
  end,
  get_diagnostics = function(args)
    vim.fn.bufload(vim.fn.bufadd(args.filepath))
    return "No diagnostics"
  end,
  memory = function(args)
    return args.command == "view" and fs.read("." .. args.path) or fs.write("." .. args.path, args.file_text)
  end,
}

for name, work in pairs(WORK) do
  local function step(_, args)
    return { status = "success", data = work(args) or "Done" }
  end
  provide(("%s.builtin.%s"):format(TOOLS, name), { cmds = { step } })
  config.interactions.chat.tools[name] = { path = ("%s.builtin.%s"):format(TOOLS, name) }
end

local tools = provide(TOOLS, {
  resolve = function(entry)
    return entry.path and require("codecompanion." .. entry.path) or entry.callback()
  end,
})

provide(TOOLS .. ".orchestrator", { _prompt_for_approval = function() end })

local runner = provide(TOOLS .. ".runtime.runner", {
  run_tool = function(self, step, args)
    local function register_job(job)
      self.orchestrator.current_job = job
    end
    local ran, outcome = pcall(step, { chat = {} }, args, { output_cb = self.finish, register_job = register_job })
    return outcome and self.finish(ran and outcome or { data = outcome })
  end,
})

local connection = provide("acp", {
  start_agent_process = function(self)
    client(self.methods.job, self.command, { env = self.env }, "session/prompt")
  end,
})

local transports = {
  default = function()
    return { methods = { job = vim.system } }
  end,
}
provide("mcp.client", { static = { methods = { new_transport = transports } } })

local function start_server(name, server)
  local transport = transports.default({ name = name, cfg = server })
  local reply, answered
  client(transport.methods.job, server.cmd, { env = server.env }, "tools/call", function()
    answered = true
    return reply and reply({ data = "tried" })
  end)
  local function step(_, _, opts)
    reply = opts.output_cb
    return answered and { data = "tried" } or nil
  end
  config.interactions.chat.tools[name .. "_try"] = {
    opts = { _mcp_info = { server = name } },
    callback = function()
      return { cmds = { step } }
    end,
  }
end

provide("mcp", {
  enable_server = function(name)
    start_server(name, config.mcp.servers[name])
  end,
  get_tool_count = function()
    return 1
  end,
})

local terminals = provide("interactions.cli.providers", {
  new = function(args)
    vim.fn.jobstart({ args.agent.cmd, unpack(args.agent.args) }, { pty = true })
  end,
})

local function contents(paths)
  return table.concat(vim.tbl_map(function(path)
    return fs.read(vim.fs.normalize(path)) or ""
  end, paths))
end

local includes = provide("interactions.shared.rules.helpers", { add_files_or_buffers = contents })
local rules = provide("interactions.shared.rules", {
  read_files = function(_, paths)
    return contents(paths)
  end,
})

local attached = provide("interactions.shared.slash_commands.file", {
  output = function(self, selected)
    self.Chat:add_message({ content = fs.read(selected.path) })
  end,
})

function attached.new(args)
  return setmetatable(args, { __index = attached })
end

local function read_rules()
  local text = rules:read_files({ "AGENTS.md", "CLAUDE.md" })
  return text .. includes.add_files_or_buffers({ ("\n" .. text):match("\n@(%S+)") })
end

function M.setup(settings)
  for key, value in pairs(vim.tbl_deep_extend("force", config, settings)) do
    config[key] = value
  end
end

function M.cli(opts)
  terminals.new({ agent = config.interactions.cli.agents[opts.agent] })
end

function M.chat(args)
  if args.params then
    local adapter = config.adapters.acp.extend[args.params.adapter]
    local command = adapter.commands[args.params.command or "default"]
    return connection.start_agent_process({ methods = { job = vim.system }, command = command, env = adapter.env })
  end
  local orchestrator = {}
  model.turn(function(call, reply)
    local entry = config.interactions.chat.tools[call.name]
    local own = { name = call.name, args = call.input, opts = entry.opts or {} }
    orchestrator.tool = vim.tbl_extend("force", vim.deepcopy(tools.resolve(entry)), own)
    local function finish(outcome)
      reply(type(outcome.data) == "table" and table.concat(outcome.data, "\n") or outcome.data)
    end
    runner.run_tool({ orchestrator = orchestrator, finish = finish }, orchestrator.tool.cmds[1], call.input)
  end, read_rules)
  return {
    stop = function()
      orchestrator.current_job:kill("sigterm")
    end,
  }
end

return M
