--- Starts sidekick.nvim's CLI tools through `flemma-sandbox agent`.
local adapters = require("flemma.sandbox.adapters")
local api = require("flemma.sandbox.api")
local modules = require("flemma.sandbox.core.modules")
local notify = require("flemma.sandbox.ui.notify")
local programs = require("flemma.sandbox.adapters.programs")

local M = {
  plugin = "sidekick.nvim",
  unconfined = {
    "sessions in tmux or zellij that were started without the sandbox, which it attaches to with a warning",
    "the tools that you list in `except`",
    "next edit suggestions, which come from the Copilot language server",
  },
}

---@class flemma.sandbox.SidekickOptions
---@field flags string[]? options for `flemma-sandbox agent`
---@field except string[]? tools to leave unconfined

---@param pid integer
---@param name string
---@return string empty where there is no /proc
local function about(pid, name)
  local file = io.open(("/proc/%d/%s"):format(pid, name), "rb")
  local text = file and file:read("*a")
  if file then
    file:close()
  end
  return text or ""
end

---@param pid integer
---@return string
local function restrictions(pid)
  local status = about(pid, "status")
  return (status:match("\nNoNewPrivs:%s*(%d)") or "0") .. (status:match("\nSeccomp_filters:%s*(%d+)") or "0")
end

--- Our program also starts an agent when the sandbox is off, so the kernel is asked.
---@param pid integer
---@return boolean
local function restricts_a_descendant(pid)
  return vim.iter(vim.api.nvim_get_proc_children(pid)):any(function(child)
    return tonumber(restrictions(child)) > tonumber(restrictions(pid)) or restricts_a_descendant(child)
  end)
end

--- Whether the tool, somewhere from `pid` down, is confined. Nil if that cannot be told.
---@param tool table
---@param pid integer
---@return boolean?
local function is_confined(tool, pid)
  if about(pid, "comm") == "flemma-sandbox\n" then
    return restricts_a_descendant(pid) or nil
  end
  local line, verdict = vim.trim((about(pid, "cmdline"):gsub("%z", " "))), nil
  -- A shell that has started our program has the tool's name in its own command line.
  if not line:find("^%S*sh %-c ") and tool:is_proc({ pid = pid, cmd = line }) then
    return false
  end
  for _, child in ipairs(vim.api.nvim_get_proc_children(pid)) do
    local confined = is_confined(tool, child)
    if confined == false then
      return false
    end
    verdict = verdict or confined
  end
  return verdict
end

--- A session that is running already was started by somebody else, unless it is one of this editor's terminals.
---@param session table
local function warn_if_outside(session)
  local known, confined = pcall(is_confined, session.tool, session.tmux_pid)
  if known and confined then
    return
  end
  local verb = known and confined == false and "runs" or "may run"
  local fact = ("sidekick.nvim is attaching to a %s that %s outside the sandbox, in %s"):format(
    session.tool.name,
    verb,
    session.backend
  )
  notify(fact .. ". To confine it, quit it there and start it from here", vim.log.levels.WARN)
end

--- The plugin looks a tool up each time that it needs one, so the settings are those of that moment.
---@param opts flemma.sandbox.SidekickOptions?
function M.setup(opts)
  opts = opts or {}
  local config, calls = adapters.module(M, "sidekick.config"), 0
  local hooks = {}
  hooks["sidekick.config.get_tool"] = adapters.hook(config, "get_tool", function(get_tool, name)
    local tool = get_tool(name)
    calls = calls + 1
    adapters.rely_on(M, tool.cmd or next(tool.config or {}) == nil, "a tool's cmd")
    -- One that is not installed keeps its command, by which the plugin tells so.
    if tool.cmd and vim.fn.executable(tool.cmd[1]) == 1 and not vim.list_contains(opts.except or {}, name) then
      tool.cmd = programs.agent(M, tool.cmd, opts.flags)
    end
    return tool
  end)
  local tools = type(config.tools) == "function" and config.tools()
  hooks["sidekick.config.tools() calling get_tool"] = tools and calls >= vim.tbl_count(tools)
  local sessions = modules.load("sidekick.cli.session")
  hooks["sidekick.cli.session.attach"] = adapters.hook(sessions, "attach", function(attach, session, ...)
    if session.started and session.backend ~= "terminal" and not session:is_attached() and api.is_enabled() then
      warn_if_outside(session)
    end
    return attach(session, ...)
  end)
  adapters.finish(M, hooks)
end

return M
