--- The work of codecompanion.nvim's built-in tools, done in the sandbox. Their schemas, prompts, diffs and the
--- wording around a result stay the plugin's.
local api = require("flemma.sandbox.api")
local calls = require("flemma.sandbox.adapters.call")
local document = require("flemma.sandbox.adapters.document")
local modules = require("flemma.sandbox.core.modules")

local fail, text = calls.fail, calls.text

---@class flemma.sandbox.CodecompanionContext
---@field tool table the call, with its name and opts
---@field owner table the plugin's tools object, with the chat
---@field original function the plugin's own step
---@field step table the options that a step gets

---@class flemma.sandbox.CodecompanionTool
---@field run (fun(call: flemma.sandbox.Call, args: table, context: flemma.sandbox.CodecompanionContext): any)?
---@field reachable (fun(): boolean)? false when a part of the plugin that it uses is gone

---@type table<string, flemma.sandbox.CodecompanionTool>
local M = {
  ask_questions = {}, -- it only talks to the user
  memory = { run = require("flemma.sandbox.adapters.codecompanion.memory") },
}

local TOOLS = "codecompanion.interactions.chat.tools."
local EDIT = TOOLS .. "builtin.insert_edit_into_file."
local PARTS = {
  review = TOOLS .. "builtin.helpers.diff",
  is_approved = TOOLS .. "approvals",
  fire = "codecompanion.utils",
  fix_edits = EDIT .. "json_repair",
  process_edits = EDIT .. "process",
  format_helpful_error = EDIT .. "match_selector",
}
local READING = { audit = calls.READING }
local LARGEST_EDITED = 2 * 1024 * 1024

--- One of the plugin's functions, none of which touches a file.
---@param name string
---@return function
local function part(name)
  return (modules.load(PARTS[name]) or {})[name]
end

---@return fun(): boolean
local function needs(...)
  local names = { ... }
  return function()
    return vim.iter(names):all(part)
  end
end

--- Shows the change as the plugin is set to, and saves it unless the user says no.
---@param call flemma.sandbox.Call
---@param file flemma.sandbox.Document
---@param content string
---@param context flemma.sandbox.CodecompanionContext
local function review_and_save(call, file, content, context)
  local chat, name = context.owner.chat, context.tool.name
  local declined = call:await(function(resume)
    part("review")({
      from_lines = file.stored and vim.split(file.text, "\n", { plain = true }) or {},
      to_lines = vim.split(content, "\n", { plain = true }),
      apply = resume,
      output_cb = resume,
      approved = part("is_approved")(modules.load(PARTS.is_approved), chat.bufnr, { tool_name = name }),
      require_confirmation_after = context.tool.opts.require_confirmation_after,
      chat = chat,
      chat_bufnr = chat.bufnr,
      ft = vim.filetype.match({ filename = file.path }) or "text",
      title = vim.fn.fnamemodify(file.path, ":."),
      tool_name = name,
    })
  end)
  if declined then
    fail("%s", declined.data)
  end
  document.save(call, file, content)
  if api.is_path_writable(file.path) then -- listeners expect the real file to have changed
    part("fire")("FileEdited", { path = file.path, bufnr = file.bufnr, tool = name })
  end
end

M.run_command = {
  run = function(call, args, context)
    local flags = type(args.flag) == "string" and vim.tbl_get(context.owner, "chat", "tool_registry", "flags")
    if flags then
      flags[args.flag] = false
    end
    local output, code = call:script({ "sh", "-c", text(args, "cmd") }, call.directory, context.tool.opts.timeout)
    output = output:gsub("\27%[[%d;]*%a", "")
    if code ~= 0 then
      fail("%s", output == "" and ("It ended with status %d."):format(code) or output)
    elseif flags then
      flags[args.flag] = true
    end
    return vim.split(output, "\n", { plain = true })
  end,
}

M.read_file = {
  run = function(call, args)
    local path = call:path(text(args, "filepath"))
    local lines = vim.split(assert(call:read(path)):gsub("\r\n?", "\n"), "\n", { plain = true })
    local first, last = tonumber(args.start_line_number_base_zero), tonumber(args.end_line_number_base_zero)
    if not first or not last or first < 0 or first >= #lines or (last ~= -1 and last < first) then
      fail("Give a range within lines 0 to %d of %s, with -1 for its end", #lines - 1, args.filepath)
    end
    local shown = table.concat(lines, "\n", first + 1, last == -1 and #lines or math.min(last + 1, #lines))
    local extension = vim.fn.fnamemodify(path, ":e")
    return ("Lines %d to %d of `%s`:\n````%s\n%s\n````"):format(first, last, args.filepath, extension, shown)
  end,
}

M.create_file = {
  reachable = needs("review", "is_approved", "fire"),
  run = function(call, args, context)
    local file = document.load(call, call:path(text(args, "filepath")), true)
    if file.stored or file.text ~= "" then
      fail("%s exists already", args.filepath)
    end
    review_and_save(call, file, text(args, "content", ""), context)
    return call:with_notes(("Created `%s`"):format(args.filepath))
  end,
}

M.insert_edit_into_file = {
  reachable = needs("review", "is_approved", "fire", "fix_edits", "process_edits", "format_helpful_error"),
  run = function(call, given, context)
    local args, problem = part("fix_edits")(given)
    if not args then
      fail("The edits are malformed: %s", problem)
    end
    local file = document.load(call, call:path(text(args, "filepath")))
    if #file.text > LARGEST_EDITED then
      fail("%s is larger than 2 MB, which is the most that this tool edits", args.filepath)
    end
    local ends_line = vim.endswith(file.text, "\n")
    local info = { has_trailing_newline = ends_line, is_empty = file.text == "" }
    local edit = part("process_edits")(file.text, args.edits, { path = file.path, file_info = info, mode = args.mode })
    if not edit.success then
      fail("%s", part("format_helpful_error")(edit, args.edits))
    end
    review_and_save(call, file, edit.content:gsub("\n$", "") .. (ends_line and "\n" or ""), context)
    return call:with_notes(("Edited `%s`"):format(args.filepath))
  end,
}

M.delete_file = {
  run = function(call, args)
    local path = call:path(text(args, "filepath"))
    local parent = vim.uv.fs_realpath(vim.fs.dirname(path)) or vim.fs.dirname(path)
    if not vim.startswith(parent .. "/", call.directory .. "/") then
      fail("%s is outside the working directory, where this tool deletes nothing", args.filepath)
    end
    call:must({ "rm", "--", path })
    return call:with_notes(("Deleted `%s`"):format(args.filepath))
  end,
}

M.file_search = {
  run = function(call, args, context)
    local limit = tonumber(args.max_results) or context.tool.opts.max_results or 500
    local found = call:find(call.directory, text(args, "query"), { limit = limit, files_only = true })
    return found[1] and found or "No file matches"
  end,
}

M.grep_search = {
  run = function(call, args, context)
    local opts = context.tool.opts
    local limit, glob = opts.max_results or 100, text(args, "include_pattern", "")
    local argv =
      { "rg", "--null", "--line-number", "--with-filename", "--no-heading", "--color=never", "--ignore-case" }
    vim.list_extend(argv, { "--max-columns=1", "--max-count=" .. math.min(limit, 50) })
    argv[#argv + 1] = args.is_regexp ~= true and "--fixed-strings" or nil
    argv[#argv + 1] = opts.respect_gitignore == false and "--no-ignore" or nil
    argv[#argv + 1] = glob ~= "" and "--glob=" .. glob or nil
    vim.list_extend(argv, { "--no-messages", "-e", text(args, "query"), call.directory })
    local result = call:run(argv, READING)
    local found = {}
    for path, line in result.stdout:gmatch("([^\n%z]+)%z(%d+):") do
      found[#found + 1] = #found < limit and path .. ":" .. line or nil
    end
    if not found[1] and result.code > 1 and result.stderr ~= "" then
      fail("rg failed: %s", vim.trim(result.stderr))
    end
    return found[1] and found or "No line matches"
  end,
}

local DIFFS = {
  unstaged = {},
  staged = { "--cached" },
  ["merge-conflicts"] = { "--name-only", "--diff-filter=U" },
}

M.get_changed_files = {
  run = function(call, args, context)
    local states, sections = args.source_control_state, {}
    for _, state in ipairs(type(states) == "table" and states or { "unstaged", "staged", "merge-conflicts" }) do
      local output = DIFFS[state] and call:must({ "git", "diff", "--no-color", unpack(DIFFS[state]) }, READING) or ""
      local lines, most = vim.split(output, "\n", { trimempty = true }), context.tool.opts.max_lines or 1000
      if lines[1] then
        local shown = table.concat(lines, "\n", 1, math.min(#lines, most))
        local rest = #lines > most and ("\n%d more lines are left out."):format(#lines - most) or ""
        table.insert(sections, ("%s:\n````diff\n%s\n````%s"):format(state, shown, rest))
      end
    end
    return sections[1] and table.concat(sections, "\n\n") or "No file has changed."
  end,
}

M.get_diagnostics = {
  run = function(call, args, context)
    local path = document.real_path(call, call:path(text(args, "filepath")))
    if path:find("$", 1, true) then -- the plugin would expand it, to a path that was not checked
      fail("This tool cannot take a path with a $ in it")
    end
    local outcome = call:await(function(resume)
      local step = vim.tbl_extend("force", context.step, { output_cb = resume })
      local returned = context.original(context.owner, vim.tbl_extend("force", args, { filepath = path }), step)
      if returned then
        resume(returned)
      end
    end)
    return outcome.status == "error" and fail("%s", outcome.data) or outcome.data
  end,
}

return M
