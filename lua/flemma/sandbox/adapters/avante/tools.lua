--- The work of avante.nvim's built-in tools, done in the sandbox. The plugin's own rule about paths and its own
--- questions come first, as before.
local calls = require("flemma.sandbox.adapters.call")
local copies = require("flemma.sandbox.adapters.avante.copies")
local document = require("flemma.sandbox.adapters.document")
local history = require("flemma.sandbox.adapters.avante.history")

local fail, text = calls.fail, calls.text

---@class flemma.sandbox.AvanteContext
---@field name string
---@field opts table what the plugin gives a tool
---@field original function the plugin's own tool

---@alias flemma.sandbox.AvanteTool fun(call: flemma.sandbox.Call, input: table, how: flemma.sandbox.AvanteContext): any

---@type table<string, flemma.sandbox.AvanteTool>
local M = {}

local COMMAND_MS, MOST_VIEWED, MOST_MATCHED = 120 * 1000, 200 * 1024, 200
local READING = { audit = calls.READING }

local function helpers()
  return require("avante.llm_tools.helpers")
end

---@param call flemma.sandbox.Call
---@param input table
---@param field string
---@param default string?
---@return string
local function permitted(call, input, field, default)
  local path = call:path(text(input, field, default))
  if not helpers().has_permission_to_access(path) then
    fail("No permission to access path: %s", path)
  end
  return path
end

--- For the two tools that reach beyond the project.
---@param call flemma.sandbox.Call
---@param input table
---@return string
local function global_path(call, input)
  local path, is_ignored = call:path(text(input, "abs_path")), helpers().is_ignored
  return is_ignored and is_ignored(path) and fail("git ignores %s", path) or path
end

---@param call flemma.sandbox.Call
---@param input table
---@return string
local function permitted_directory(call, input)
  local path = permitted(call, input, "path", ".")
  return call:look(path) == "directory" and path or fail("%s is not a directory", path) or ""
end

---@param call flemma.sandbox.Call
---@param context flemma.sandbox.AvanteContext
---@param question string
local function confirm(call, context, question)
  local name = context.name == "run_python" and "python" or context.name -- as auto_approve_tool_permissions has it
  if context.opts.on_log then
    context.opts.on_log(question)
  end
  local agreed, reason = call:await(function(resume)
    helpers().confirm(question, resume, { focus = true }, context.opts.session_ctx, name)
  end)
  if not agreed then
    fail("User declined, reason: %s", reason or "unknown")
  end
end

---@param call flemma.sandbox.Call
---@param argv string[]
---@param directory string
---@return string
local function script(call, argv, directory)
  local output, code = call:script(argv, directory, COMMAND_MS)
  return code == 0 and output or fail("Error: %s; Error code: %d", output, code) or ""
end

--- True, as the plugin's tools answer, unless the sandbox has something to say.
---@param call flemma.sandbox.Call
---@return string|true
local function done(call)
  return not call.notes[1] or call:with_notes("Done.")
end

function M.bash(call, input, context)
  local directory, command = permitted(call, input, "path", "."), text(input, "command")
  confirm(call, context, ("Run `%s` in %s?"):format(command, directory))
  return script(call, { "bash", "-c", command }, directory)
end

--- Not in Docker, whose socket would be a way out.
function M.run_python(call, input, context)
  local directory, code = permitted(call, input, "path", "."), text(input, "code")
  confirm(call, context, ("Run this Python in %s?\n%s"):format(directory, code))
  return script(call, { "python3", "-c", code }, directory)
end

function M.view(call, input)
  local lines = vim.split(document.load(call, permitted(call, input, "path")).text, "\n", { plain = true })
  local first, last = tonumber(input.start_line), tonumber(input.end_line)
  if first and last then
    lines = vim.list_slice(lines, math.max(first, 1), last >= 0 and last or nil)
  end
  local count, size = 0, 0
  while lines[count + 1] and size + #lines[count + 1] <= MOST_VIEWED do
    count, size = count + 1, size + #lines[count + 1]
  end
  local content = table.concat(lines, "\n", 1, count)
  return vim.json.encode({ content = content, total_line_count = #lines, is_truncated = count < #lines })
end

function M.read_global_file(call, input)
  return call:read(global_path(call, input))
end

function M.write_global_file(call, input, context)
  local file = document.load(call, global_path(call, input), true)
  confirm(call, context, ("Write %s?"):format(file.path))
  document.save(call, file, text(input, "content"))
  return done(call)
end

function M.read_file_toplevel_symbols(call, input, context)
  return (copies.run(call, document.load(call, permitted(call, input, "path")), input, context, false))
end

function M.get_diagnostics(call, input)
  local path = document.real_path(call, permitted(call, input, "path"))
  return vim.json.encode(require("avante.utils").lsp.get_diagnostics_from_filepath(path))
end

---@type flemma.sandbox.AvanteTool
local function edit(call, input, context)
  local file = document.load(call, permitted(call, input, "path"), context.name ~= "insert")
  local _, after = copies.run(call, file, input, context, true)
  document.save(call, file, assert(after))
  history.add({ path = file.path, before = file.text, after = assert(after) })
  return done(call)
end

M.create, M.insert, M.str_replace, M.replace_in_file, M.write_to_file, M.edit_file = edit, edit, edit, edit, edit, edit

function M.undo_edit(call, input, context)
  local file = document.load(call, permitted(call, input, "path"))
  local latest = history.latest(file.path)
  if not latest or latest.after ~= file.text then
    fail("The latest change to %s is not an edit of yours, so there is nothing to undo", file.path)
  end
  confirm(call, context, ("Undo the last edit of %s?"):format(file.path))
  document.save(call, file, assert(latest).before)
  history.remove(assert(latest))
  return done(call)
end

--- The files that git does not ignore, or else all of them, and their directories.
function M.ls(call, input)
  local directory, depth = permitted_directory(call, input), tonumber(input.max_depth) or math.huge
  local listed = call:run(
    { "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard" },
    { cwd = directory, audit = calls.READING }
  )
  local names = listed.code == 0 and vim.split(listed.stdout, "\0", { plain = true, trimempty = true })
    or vim.tbl_map(function(path)
      return path:sub(#directory + 2)
    end, call:find(directory, "**", { limit = 100 * MOST_MATCHED }))
  local prefix, seen = (directory .. "/"):gsub("^" .. vim.pesc(call.directory .. "/"), ""), {}
  for _, name in ipairs(names) do
    local parts = vim.split(name, "/", { plain = true, trimempty = true })
    for level = 1, math.min(#parts, math.max(depth, 1)) do
      seen[prefix .. table.concat(parts, "/", 1, level)] = true
    end
  end
  local paths = vim.tbl_keys(seen)
  table.sort(paths)
  return vim.json.encode(paths)
end

function M.glob(call, input)
  local pattern = text(input, "pattern")
  local opts = { limit = MOST_MATCHED + 1, skip_dotted = not ("/" .. pattern):find("/%.[^/]") }
  local found = call:find(permitted_directory(call, input), pattern, opts)
  return vim.json.encode({ matches = vim.list_slice(found, 1, MOST_MATCHED), is_truncated = #found > MOST_MATCHED })
end

function M.grep(call, input)
  local path = permitted(call, input, "path", ".")
  local include, exclude = text(input, "include_pattern", ""), text(input, "exclude_pattern", "")
  local has_rg = vim.fn.executable("rg") == 1
  local argv = has_rg and { "rg", "--hidden", "--glob=!.git" } or { "grep", "-r", "-E", "--exclude-dir=.git" }
  argv[#argv + 1] = input.case_sensitive ~= true and "--ignore-case" or nil
  argv[#argv + 1] = include ~= "" and (has_rg and "--glob=" or "--include=") .. include or nil
  argv[#argv + 1] = exclude ~= "" and (has_rg and "--glob=!" or "--exclude=") .. exclude or nil
  vim.list_extend(argv, { "--files-with-matches", "--null", "--no-messages", "-e", text(input, "query"), path })
  local result = call:look(path) and call:run(argv, READING) or fail("%s does not exist", path) or {}
  if result.stdout == "" and result.code > 1 and result.stderr ~= "" then
    fail("%s failed: %s", argv[1], vim.trim(result.stderr))
  end
  return vim.json.encode(vim.split(result.stdout, "\0", { plain = true, trimempty = true }))
end

---@param verb string
---@param command string[]
---@return flemma.sandbox.AvanteTool
local function transfer(verb, command)
  return function(call, input, context)
    local from, to = permitted(call, input, "source_path"), permitted(call, input, "destination_path")
    if call:look(to) then
      fail("%s exists already", to)
    end
    confirm(call, context, ("%s %s to %s?"):format(verb, from, to))
    call:must(vim.list_extend(vim.list_slice(command), { "--", from, to }))
    return done(call)
  end
end

M.move_path = transfer("Move", { "mv" })
M.copy_path = transfer("Copy", { "cp", "-RH" })

--- A file or an empty directory, which is all that the plugin's own tool removes.
function M.delete_path(call, input, context)
  local path = permitted(call, input, "path")
  confirm(call, context, ("Delete %s?"):format(path))
  call:must({ "rm", "-d", "--", path })
  return done(call)
end

function M.create_dir(call, input, context)
  local path = permitted(call, input, "path")
  confirm(call, context, ("Create the directory %s?"):format(path))
  call:must({ "mkdir", "-p", "--", path })
  return done(call)
end

function M.git_diff(call, input)
  local scope = text(input, "scope", "")
  scope = scope ~= "" and scope or "."
  local diff = call:must({ "git", "diff", "--no-color", "--cached", "--", scope }, READING)
  diff = diff ~= "" and diff or call:must({ "git", "diff", "--no-color", "--", scope }, READING)
  return diff ~= "" and diff or fail("Nothing has changed")
end

function M.git_commit(call, input, context)
  local message, scope, config = text(input, "message"), text(input, "scope", ""), require("avante.config")
  if config.behaviour.include_generated_by_commit_line then
    local model = vim.tbl_get(config.providers or {}, config.provider, "model")
    message = ("%s\n\nGenerated-by: %s/%s"):format(message, config.provider, model or "unknown")
  end
  confirm(call, context, "Commit with this message?\n" .. message)
  if scope ~= "" then
    call:must({ "git", "add", "--", scope })
  end
  call:must({ "git", "commit", "--signoff", "--file=-" }, { stdin = message, timeout = 10 * COMMAND_MS / 1000 })
  return done(call)
end

return M
