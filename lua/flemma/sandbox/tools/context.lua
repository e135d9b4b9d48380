--- Builds the `ctx` that a tool's `execute` receives.
local changes = require("flemma.sandbox.tools.changes")
local confine = require("flemma.sandbox.run.confine")
local host = require("flemma.sandbox.core.host")
local launch = require("flemma.sandbox.run.launch")
local overflow = require("flemma.sandbox.tools.overflow")
local query = require("flemma.sandbox.run.query")
local report = require("flemma.sandbox.tools.report")
local states = require("flemma.sandbox.settings.state")
local truncate = require("flemma.sandbox.tools.truncate")

local M = {}

---@class flemma.tools.Request
---@field bufnr integer
---@field call flemma.chat.Call
---@field approved_by string a resolver's name, "user" or "file"
---@field require_confined? boolean it was approved only because the sandbox would confine it
---@field read_only? boolean it was approved only to read
---@field risk? string

---@class flemma.tools.Context: flemma.tools.Origin
---@field cwd string
---@field timeout number seconds
---@field __filename? string
---@field __dirname? string
---@field get_config fun(): table?
---@field path { resolve: fun(path: string, base: string?): string }
---@field attach? fun(ctx: table, path: string, mime: string, done: function): table? answers for a binary file
---@field truncate table
---@field sandbox flemma.tools.Sandbox
---@field changes flemma.tools.Changes made through `sandbox` so far

---@class flemma.tools.Sandbox
---@field wrap_command fun(argv: string[]): string[]?, string?
---@field is_path_writable fun(path: string): boolean
---@field options fun(extra: table?): table
---@field run fun(argv: string[], opts: table?, on_exit: fun(result: table)): table

--- Makes `path` absolute. `$` is an ordinary character, and `..` after a link goes where the kernel would.
---@param path string
---@param base string
---@return string
local function resolve_path(path, base)
  local parts = {}
  for part in host.absolute(path, base):gmatch("[^/]+") do
    if part == ".." then
      local real = vim.uv.fs_realpath("/" .. table.concat(parts, "/"))
      parts = real and vim.split(real, "/", { plain = true, trimempty = true }) or parts
      table.remove(parts)
    elseif part ~= "." then
      table.insert(parts, part)
    end
  end
  return "/" .. table.concat(parts, "/")
end

--- Why a call that counts on the sandbox may not start a command now.
---@param request flemma.tools.Request
---@return string?
local function why_unconfined(request)
  local why = request.require_confined and states.needs_approval(request.bufnr, request.read_only)
  return why and "the call was approved only to run confined, but " .. why or nil
end

---@param request flemma.tools.Request
---@param made flemma.tools.Changes
---@return flemma.tools.Sandbox
local function sandbox_for(request, made)
  local sandbox = {}

  function sandbox.wrap_command(argv)
    local why = why_unconfined(request)
    if why then
      return nil, why
    end
    return states.with(request.bufnr, request.read_only and {} or nil, function(state)
      if request.read_only then
        state.request:forbid_writes()
      end
      return confine.wrap(state, argv, report.audit(request))
    end)
  end

  function sandbox.is_path_writable(path)
    return not request.read_only and not why_unconfined(request) and query.is_path_writable(path, request.bufnr)
  end

  function sandbox.options(extra)
    return vim.tbl_extend("force", extra or {}, {
      bufnr = request.bufnr,
      require_confined = request.require_confined,
      read_only = request.read_only,
      audit = report.audit(request),
      on_result = function(result)
        changes.note(made, result)
      end,
    })
  end

  function sandbox.run(argv, opts, on_exit)
    return launch.start({ command = argv }, sandbox.options(opts), on_exit)
  end

  return sandbox
end

---@param request flemma.tools.Request
---@param state table the buffer's settings
---@return flemma.tools.Context
function M.new(request, state)
  local name, global_cwd = vim.api.nvim_buf_get_name(request.bufnr), host.workspace()
  local filename = name ~= "" and (vim.uv.fs_realpath(name) or name) or nil
  local dirname = filename and vim.fs.dirname(filename)
  local origin = { bufnr = request.bufnr, tool_id = request.call.id }
  local config = state.request:settings().tools[request.call.name]
  local cwd = type(config) == "table" and type(config.cwd) == "string" and config.cwd or state:setting("tools.bash.cwd")
  local timeout, made = request.call.input.timeout, { lines = {} }
  return {
    bufnr = origin.bufnr,
    tool_id = origin.tool_id,
    cwd = cwd and state.request:expand(cwd) or global_cwd,
    timeout = type(timeout) == "number" and timeout > 0 and timeout or state:setting("tools.default_timeout"),
    __filename = filename,
    __dirname = dirname,
    sandbox = sandbox_for(request, made),
    changes = made,
    get_config = function()
      return vim.deepcopy(config)
    end,
    path = {
      resolve = function(path, base)
        return resolve_path(path, base or dirname or global_cwd)
      end,
    },
    truncate = vim.tbl_extend("error", truncate, {
      truncate_with_overflow = function(content, opts)
        return overflow.truncate(content, origin, opts)
      end,
    }),
  }
end

return M
