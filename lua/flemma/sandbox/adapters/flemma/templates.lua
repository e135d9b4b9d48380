--- The environment in which flemma.nvim runs a chat's Lua: `{{ }}`, `{% %}`, `@path` and the files that they include.
--- It may read what a command could read, and cannot reach the editor's variables or commands.
local M = {}

local ENTRY = "__flemma_sandbox"
--- What a personality puts into the prompt, from the directory of the file that includes it.
local INSTRUCTIONS =
  { "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".cursorrules", ".github/copilot-instructions.md" }

--- What an environment that is made just now is for.
---@type { bufnr: integer?, entry: fun(env: table)? }
local current = {}
local guarded_includes = setmetatable({}, { __mode = "k" })
--- Our create_env, and the from_context that has been seen to use it.
---@type function?, function?
local installed, proven

---@param scope table
---@param action function
---@return any, any
local function within(scope, action, ...)
  local before = current
  current = scope
  local done, first, second = pcall(action, ...)
  current = before
  if not done then
    error(first, 0)
  end
  return first, second
end

---@param state flemma.sandbox.State
---@param path string
---@return string? refusal
local function judge(state, path)
  if state:distrust() then
    return state:distrust()
  elseif not require("flemma.sandbox").resolve_config(state.bufnr).enabled then
    return nil
  elseif require("flemma.sandbox.adapters.flemma.attachments").uses_copy(path) then
    return nil
  end
  local answer, problem = state.request:explain(path)
  local objection = answer and require("flemma.sandbox.adapters.document").objection(path, answer)
  if answer and objection then
    return objection .. (answer.secret and ". To show it to this chat, use :FlemmaSandbox allow" or "")
  end
  return problem
end

---@param bufnr integer?
---@param paths string[]
local function check_readable(bufnr, paths)
  local state, problem = require("flemma.sandbox.settings.state").get(bufnr)
  local refused = paths[1]
  for _, path in ipairs(state and paths or {}) do
    if not problem then
      refused, problem = path, judge(assert(state), path)
    end
  end
  if state then
    state:release()
  end
  if problem then
    problem = problem:gsub("\n%s*", " ")
    local message = problem:find(refused, 1, true) and "Not included: " .. problem
    error(require("flemma.sandbox.ui.text").inert(message or ("Not included: %s: %s"):format(refused, problem)), 0)
  end
end

---@param path string
---@return string
local function without_variables(path)
  path = path:gsub("^%$HOME%f[/%z]", "~")
  if path:find("${", 1, true) or vim.fs.normalize(path) ~= vim.fs.normalize(path, { expand_env = false }) then
    error("a chat cannot read the editor's environment variables", 0)
  end
  return path
end

--- An absolute path with nothing left in it to expand.
---@param path string
---@param base string?
---@return string
local function settled(path, base)
  path = require("flemma.sandbox.core.host").absolute(without_variables(path), base)
  return vim.fs.normalize(without_variables(path), { expand_env = false })
end

--- It is handed the very path that was checked, and for a personality the very directory.
---@param env table
---@param bufnr integer?
---@param include function
---@return function
local function guard_include(env, bufnr, include)
  local function guarded(path, opts)
    if type(path) ~= "string" or path:find("%z") then
      error("include() needs a path", 0)
    end
    local given = rawget(env, "__dirname")
    local directory = require("flemma.sandbox.core.host").absolute(type(given) == "string" and given or ".")
    if path:find("^urn:flemma:personality:[%w_-]+$") then
      directory = settled(directory)
      rawset(env, "__dirname", directory)
      check_readable(
        bufnr,
        vim.tbl_map(function(name)
          return directory .. "/" .. name
        end, INSTRUCTIONS)
      )
    else
      path = settled(path, directory)
      check_readable(bufnr, { path })
    end
    return within({ bufnr = bufnr }, include, path, opts)
  end
  guarded_includes[guarded] = true
  return guarded
end

--- `:s` evaluates Vimscript, and `:p`, `:.` and `:~` expand variables and backticks in a name that has a `~`.
---@param name string
---@param modifiers string
---@return string
local function fnamemodify(name, modifiers)
  if type(name) ~= "string" or type(modifiers) ~= "string" or modifiers:gsub(":[phtre~.8S]", "") ~= "" then
    error("in a chat, fnamemodify() takes only :p :h :t :r :e :~ :. and :S", 0)
  elseif modifiers:find("[p~.]") and (name:find("[$`]") or ("/" .. name):find("/~[^/]")) then
    error("in a chat, fnamemodify() expands no variable, command or user", 0)
  end
  return vim.fn.fnamemodify(name, modifiers)
end

---@param path string
---@return string
local function normalize(path)
  return vim.fs.normalize(without_variables(path), { expand_env = false })
end

---@param env table
---@return table
local function restrict(env)
  local scope, meta, editor = current, getmetatable(env), rawget(env, "vim")
  for group, replacements in pairs({ fn = { fnamemodify = fnamemodify }, fs = { normalize = normalize } }) do
    if editor and editor ~= vim and editor[group] and editor[group] ~= vim[group] then
      editor[group] = vim.tbl_extend("force", editor[group], replacements)
    end
  end
  if type(rawget(env, "format")) == "table" then
    env.format = vim.tbl_extend("force", {}, env.format) -- it is shared with the statusline
  end
  if scope.entry then
    rawset(env, ENTRY, function()
      rawset(env, ENTRY, nil)
      scope.entry(env)
    end)
  end
  -- It adds include() later. That stays out of the table, where a variable of the name would hide the assignment.
  local include
  return setmetatable(env, {
    __index = function(_, key)
      if key == "include" and include ~= nil then
        return include
      end
      return meta.__index(env, key)
    end,
    __newindex = function(_, key, value)
      if key ~= "include" then
        return meta.__newindex(env, key, value)
      end
      include = type(value) == "function" and guard_include(env, scope.bufnr, value) or value
    end,
  })
end

--- May be repeated. Raises if the hooks are gone.
function M.attach()
  local templating = require("flemma.templating")
  local create_env, from_context = templating.create_env, templating.from_context
  if installed then
    return assert(create_env == installed, "its create_env has been replaced")
  end
  assert(create_env and from_context, "it has no create_env and from_context")
  installed = function(...)
    return restrict(create_env(...))
  end
  templating.create_env = installed
  templating.from_context = function(context, bufnr, ...)
    return within({ bufnr = bufnr or current.bufnr, entry = current.entry }, from_context, context, bufnr, ...)
  end
end

--- Has flemma.nvim's Lua parser call a function of ours, in place of running a chat's text.
---@param parse fun(text: string): table, any
---@param bufnr integer?
---@param entry fun(env: table)
---@return table variables
---@return any complaints
function M.run(parse, bufnr, entry)
  local scope = { bufnr = bufnr }
  function scope.entry(env)
    scope.entry = nil
    entry(env)
  end
  return within(scope, parse, ENTRY .. "()")
end

--- Raises unless an environment that flemma.nvim makes by itself comes out restricted.
---@param parse fun(text: string): table, any
function M.prove(parse)
  local from_context = require("flemma.templating").from_context
  if proven == from_context then
    return
  end
  local restricted = false
  pcall(M.run, parse, nil, function(env)
    restricted = guarded_includes[env.include] and env.vim.fn.fnamemodify == fnamemodify
  end)
  assert(restricted, "our hook in its template environment has no effect")
  proven = from_context
end

return M
