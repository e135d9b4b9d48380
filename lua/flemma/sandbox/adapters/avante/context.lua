--- The files that avante.nvim has the editor read for each request: the project's instructions, and those in the
--- chat's context. A command can replace any of them, with a link to a key or a template that includes one.
local adapters = require("flemma.sandbox.adapters")
local api = require("flemma.sandbox.api")
local calls = require("flemma.sandbox.adapters.call")
local document = require("flemma.sandbox.adapters.document")
local host = require("flemma.sandbox.core.host")
local modules = require("flemma.sandbox.core.modules")
local notify = require("flemma.sandbox.ui.notify")

local M = {}

--- The tags that load a file, and what follows its name when that is not part of a longer expression.
local LOADING_TAGS = { include = "^[-+]?%%}", extends = "^[-+]?%%}", import = "^as%s", from = "^import%s" }

--- The paths that the model has put into the context, which may lie outside the project.
---@type table<string, boolean>
local added = {}

---@return string
local function root()
  return require("avante.utils").get_project_root()
end

---@param path string
---@return string
local function absolute(path)
  return vim.startswith(path, "/") and path or root() .. "/" .. path
end

---@param path string absolute
---@return boolean
local function is_withheld(path)
  return added[path] and document.withholds(path) or document.withholds_link(path, root())
end

--- Stands in for the sidebar's add_file_to_context.
---@param original function
---@param input table
---@param opts table
function M.add_file(original, input, opts)
  local path, problem = calls.wait("avante.add_file_to_context", root(), function(call)
    return document.real_path(call, call:path(calls.text(input, "rel_path")))
  end)
  if not path then
    return nil, problem
  end
  added[path] = true
  return original({ rel_path = path }, opts)
end

--- The plugin looks for an open buffer first, and takes the path for a pattern as it does so.
---@param path string absolute
---@return boolean
local function matches_withheld_buffer(path)
  local found, bufnr = pcall(vim.fn.bufnr, path)
  local name = found and bufnr > 0 and vim.api.nvim_buf_is_loaded(bufnr) and host.file(bufnr)
  return name and vim.uv.fs_realpath(name) ~= vim.uv.fs_realpath(path) and document.withholds(name) or false
end

local function read_file(read, path, ...)
  if is_withheld(absolute(path)) or matches_withheld_buffer(absolute(path)) then
    return {}, "the sandbox hides " .. path
  end
  return read(path, ...)
end

local function get_diagnostics(get, path, ...)
  return document.withholds(absolute(path)) and {} or get(path, ...)
end

--- AGENTS.md and its like. Their names are local to the plugin's functions, so they are caught as it reads them.
local function read_instructions(get, ...)
  local readfile = vim.fn.readfile
  vim.fn.readfile = function(path, ...) ---@diagnostic disable-line: duplicate-set-field
    return is_withheld(absolute(path)) and {} or readfile(path, ...)
  end
  local got, text = pcall(get, ...)
  vim.fn.readfile = readfile
  if not got then
    error(text, 0)
  end
  return text
end

---@param path string
---@return string
local function content_of(path)
  return (vim.uv.fs_stat(path) or {}).type == "file" and table.concat(vim.fn.readfile(path), "\n") or ""
end

--- Whether a template loads only files that it names outright, and that a command could read.
---@param template string
---@param seen table<string, boolean>
---@return boolean
local function loads_nothing_hidden(template, seen)
  for tag, rest in template:gmatch("{%%[^%a{]*(%a+)()") do
    if LOADING_TAGS[tag] then
      local _, name, after = template:match("^%s*([\"'])([^\"'\\%z]+)%1%s*()", rest)
      if not (name and template:find(LOADING_TAGS[tag], after)) or document.withholds(absolute(name)) then
        return false
      elseif not seen[name] then
        seen[name] = true
        if not loads_nothing_hidden(content_of(absolute(name)), seen) then
          return false
        end
      end
    end
  end
  return true
end

--- The project's *.avanterules. The plugin skips a file whose mode is not among its `custom_modes`.
local function read_templates(get_directory, project, ...)
  if not api.is_enabled() then
    return get_directory(project, ...)
  end
  local prompts = require("avante.path").prompts
  local modes, own = prompts.custom_modes, vim.tbl_get(require("avante.config").rules or {}, "project_dir")
  local kept = vim.deepcopy(modes)
  for _, directory in ipairs({ project, own and absolute(own) or nil }) do
    for name in vim.fs.dir(directory) do
      local mode, path = name:match("([^.]+)%.avanterules$"), directory .. "/" .. name
      if mode and modes[mode] and is_withheld(path) then
        kept[mode] = nil
      elseif mode and modes[mode] and not loads_nothing_hidden(content_of(path), {}) then
        kept[mode] = nil
        notify.once(
          path .. " is not used, since it may include a hidden file. Name each file that it includes in plain quotes",
          vim.log.levels.WARN
        )
      end
    end
  end
  for mode, template in pairs(prompts.custom_prompts_contents) do -- what it has read before can include new links
    prompts.custom_prompts_contents[mode] = loads_nothing_hidden(template, {}) and template or nil
  end
  prompts.custom_modes = kept
  local got, directory = pcall(get_directory, project, ...)
  prompts.custom_modes = modes
  return got and directory or error(directory, 0)
end

---@return table<string, boolean> found by the hook's name
function M.hook()
  local hook, utils, texts = adapters.hook, modules.load("avante.utils") or {}, modules.load("avante.utils.prompts")
  local prompts = (modules.load("avante.path") or {}).prompts or {}
  local known = type(prompts.custom_modes) == "table" and type(prompts.custom_prompts_contents) == "table"
  return {
    ["read_file_from_buf_or_disk"] = hook(utils, "read_file_from_buf_or_disk", read_file),
    ["get_diagnostics_from_filepath"] = hook(utils.lsp, "get_diagnostics_from_filepath", get_diagnostics),
    ["get_agents_rules_prompt"] = hook(texts, "get_agents_rules_prompt", read_instructions),
    ["get_cursor_rules_prompt"] = hook(texts, "get_cursor_rules_prompt", read_instructions),
    ["get_templates_dir"] = known and hook(prompts, "get_templates_dir", read_templates),
  }
end

return M
