-- A stand-in for avante.nvim: the modules that the adapter uses, and tools that reach as far as the real ones.

local client = require("spec.support.drivers.client")
local fs = require("spec.support.fs")
local model = require("spec.support.drivers.model")

local M = {}

local function provide(name, module)
  package.loaded["avante." .. name] = module
  return module
end

local function output(...)
  return vim.fn.system({ ... })
end

local config = provide("config", {})
function config.override(settings)
  for key, value in pairs(settings) do
    config[key] = value
  end
end
M.setup = config.override

function M.get()
  return { code = { winid = vim.api.nvim_list_wins()[1] } }
end

local utils = provide("utils", {
  get_project_root = vim.uv.cwd,
  read_file_from_buf_or_disk = function(path)
    local bufnr = vim.fn.bufnr(path) -- which takes a pattern
    return vim.fn.bufloaded(bufnr) == 1 and vim.fn.getbufline(bufnr, 1, "$") or vim.split(fs.read(path) or "", "\n")
  end,
  lsp = {
    get_diagnostics_from_filepath = function(path)
      vim.fn.bufload(vim.fn.bufadd(path))
      return {}
    end,
  },
})

local function read(path)
  return table.concat(utils.read_file_from_buf_or_disk(path), "\n")
end

local texts = provide("utils.prompts", {
  get_agents_rules_prompt = function()
    return fs.exists("AGENTS.md") and table.concat(vim.fn.readfile(vim.uv.cwd() .. "/AGENTS.md")) or nil
  end,
  get_cursor_rules_prompt = function() end,
})

local prompts =
  provide("path", { prompts = { custom_modes = { agentic = true }, custom_prompts_contents = {} } }).prompts
function prompts.get_templates_dir(project)
  local known = prompts.custom_prompts_contents
  known.agentic = known.agentic or prompts.custom_modes.agentic and fs.read(project .. "/agentic.avanterules")
  return project
end

local helpers = provide("llm_tools.helpers", {
  has_permission_to_access = function(path) -- by its text, so a link leads anywhere
    return vim.startswith(path, vim.uv.cwd())
  end,
  confirm = function(_, callback)
    vim.schedule_wrap(callback)(true)
  end,
})

local function permitted(path)
  path = vim.startswith(path, "/") and path or vim.uv.cwd() .. "/" .. path
  return helpers.has_permission_to_access(path) and path or error("No permission to access path: " .. path, 0)
end

local function replace(path, old, new)
  return require("avante.llm_tools.str_replace").func({ path = path, old_str = old, new_str = new }, {})
end

--- The tools that are modules.
local MODULES = {
  think = tostring,
  attempt_completion = tostring,
  bash = function(input)
    return output("bash", "-c", input.command)
  end,
  view = function(input)
    return read(permitted(input.path))
  end,
  ls = function(input)
    return output("ls", permitted(input.path) .. "/")
  end,
  glob = function(input)
    return vim.fn.glob(permitted(input.path) .. "/" .. input.pattern)
  end,
  grep = function(input)
    return output("rg", "--files-with-matches", input.query, permitted(input.path))
  end,
  get_diagnostics = function(input)
    return vim.json.encode(utils.lsp.get_diagnostics_from_filepath(permitted(input.path)))
  end,
  create = function(input)
    fs.write(permitted(input.path), input.file_text .. "\n")
  end,
  insert = function(input)
    fs.write(permitted(input.path), input.new_str .. "\n" .. read(input.path))
  end,
  str_replace = function(input)
    local text = read(permitted(input.path)):gsub("\n$", ""):gsub(vim.pesc(input.old_str), input.new_str, 1)
    fs.write(input.path, text .. "\n")
  end,
  write_to_file = function(input)
    return replace(input.path, (read(input.path):gsub("\n$", "")), input.the_content)
  end,
  edit_file = function(input)
    model.merged = read(input.path)
    return replace(input.path, (model.merged:gsub("\n$", "")), input.code_edit)
  end,
  undo_edit = tostring,
}

--- Those that are functions of the list's module.
local FUNCTIONS = {
  fetch = error,
  web_search = error,
  run_python = function(input)
    return output("docker", "run", input.code)
  end,
  read_file_toplevel_symbols = MODULES.view,
  read_global_file = function(input)
    return fs.read(input.abs_path)
  end,
  write_global_file = function(input)
    fs.write(input.abs_path, input.content)
  end,
  move_path = function(input)
    os.rename(permitted(input.source_path), permitted(input.destination_path))
  end,
  copy_path = function(input)
    fs.write(permitted(input.destination_path), fs.read(permitted(input.source_path)))
  end,
  delete_path = function(input)
    os.remove(permitted(input.path))
  end,
  create_dir = function(input)
    fs.mkdir(permitted(input.path))
  end,
  git_diff = function()
    return output("git", "diff")
  end,
  git_commit = function(input)
    return output("git", "add", input.scope) .. output("git", "commit", "-m", input.message)
  end,
  str_replace_based_edit_tool = function(input)
    return MODULES[input.command](input)
  end,
}

local tools = provide("llm_tools", { _tools = {} })

local function as_tool(work)
  return function(input)
    local ran, result = pcall(work, input)
    return ran and (result or true), not ran and result or nil
  end
end

for name, work in pairs(MODULES) do
  local module = provide("llm_tools." .. name, { name = name, func = as_tool(work) })
  tools._tools[#tools._tools + 1] = name ~= "create" and module or nil
end
for name, work in pairs(FUNCTIONS) do
  tools[name] = as_tool(work)
  tools._tools[#tools._tools + 1] = name ~= "str_replace_based_edit_tool" and { name = name } or nil
end

local cancel
function tools.process_tool_use(list, use, opts)
  local tool = vim.iter(list):find(function(candidate)
    return candidate.name == use.name
  end)
  function cancel()
    opts.on_complete(nil, "__CANCELLED__")
  end
  return (tool and tool.func or tools[use.name])(use.input, opts)
end

local agents = provide("libs.acp_client", {
  new = function(_, agent) -- which gets no variable but PATH and its own
    local argv = { "env", "-i", "PATH=" .. vim.env.PATH }
    for name, value in pairs(agent.env or {}) do
      table.insert(argv, name .. "=" .. value)
    end
    client(vim.system, vim.list_extend(argv, { agent.command, unpack(agent.args) }), {}, "session/prompt")
  end,
})

local function ask()
  if config.provider ~= "mock" then
    return agents:new(config.acp_providers[config.provider])
  end
  local selected = { "avante.md" }
  local add = { name = "add_file_to_context" }
  function add.func(input)
    table.insert(selected, input.rel_path)
    return "Added file to context"
  end
  model.turn(function(call, reply)
    local function finish(result, problem)
      reply(problem or tostring(result))
    end
    local list = vim.iter({ tools._tools, config.custom_tools, { add } }):flatten():totable()
    local result, problem = tools.process_tool_use(list, call, { on_complete = finish, tool_use_id = call.id })
    return (result ~= nil or problem ~= nil) and finish(result, problem)
  end, function()
    prompts.get_templates_dir(vim.uv.cwd())
    local template = (prompts.custom_prompts_contents.agentic or ""):gsub('{%% include "(.-)" %%}', fs.read)
    return template .. (texts.get_agents_rules_prompt() or "") .. table.concat(vim.tbl_map(read, selected))
  end)
end

provide("api", {
  ask = ask,
  stop = function()
    cancel()
  end,
})

return M
