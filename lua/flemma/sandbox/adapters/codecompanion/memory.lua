--- codecompanion.nvim's memory tool: files under /memories, which is that folder of the project, and under the
--- names in the tool's `whitelist`.
local calls = require("flemma.sandbox.adapters.call")

local fail, text = calls.fail, calls.text

---@param call flemma.sandbox.Call
---@param name string as the model knows it
---@param whitelist { path: string, as: string }[]?
---@return string path
---@return boolean is_root
local function locate(call, name, whitelist)
  local roots = { ["/memories"] = call.directory .. "/memories" }
  for _, entry in ipairs(whitelist or {}) do
    roots[vim.fs.normalize("/" .. entry.as:gsub("^/", ""))] = call:path(vim.fs.normalize(entry.path))
  end
  local given = vim.fs.normalize(vim.trim(name), { expand_env = false })
  local prefix = given
  while not roots[prefix] and prefix:find("^/.*/") do
    prefix = vim.fs.dirname(prefix)
  end
  if not roots[prefix] then
    fail("The path must lie in %s", table.concat(vim.fn.sort(vim.tbl_keys(roots)), " or "))
  end
  return roots[prefix] .. given:sub(#prefix + 1), prefix == given
end

---@type table<string, fun(call: flemma.sandbox.Call, args: table, at: fun(field: string): string, boolean): string?>
local COMMANDS = {}

function COMMANDS.view(call, args, at)
  local kind, entries = call:look((at("path")))
  if kind == "directory" then
    local lines = vim.tbl_map(function(entry)
      return "- " .. entry.name
    end, entries or {})
    return ("Directory: %s\n%s"):format(args.path, lines[1] and table.concat(lines, "\n") or "(empty)")
  end
  local lines = vim.split(assert(call:read((at("path")))), "\n", { plain = true })
  local range = type(args.view_range) == "table" and args.view_range or {}
  local first, last = math.max(range[1] or 1, 1), range[2] or -1
  return table.concat(lines, "\n", first, last < 0 and #lines or math.min(last, #lines))
end

function COMMANDS.create(call, args, at)
  call:write(at("path"), text(args, "file_text", ""))
end

function COMMANDS.str_replace(call, args, at)
  local content = assert(call:read((at("path"))))
  local first, last = content:find(text(args, "old_str"), 1, true)
  if not first then
    fail("%s does not hold old_str", args.path)
  end
  call:write(at("path"), content:sub(1, first - 1) .. text(args, "new_str", "") .. content:sub(last + 1))
end

function COMMANDS.insert(call, args, at)
  local lines, number = vim.split(assert(call:read((at("path")))), "\n", { plain = true }), tonumber(args.insert_line)
  if not number or number < 1 or number > #lines + 1 then
    fail("insert_line must be from 1 to %d", #lines + 1)
  end
  table.insert(lines, math.floor(assert(number)), text(args, "insert_text"))
  call:write(at("path"), table.concat(lines, "\n"))
end

function COMMANDS.delete(call, args, at)
  local path, is_root = at("path")
  if is_root then
    fail("%s itself cannot be deleted", args.path)
  end
  call:must({ "rm", "-r", "--", path })
end

function COMMANDS.rename(call, args, at)
  local from, to = at("old_path"), at("new_path")
  if call:look(to) then
    fail("%s exists already", args.new_path)
  end
  call:must({ "mkdir", "-p", "--", vim.fs.dirname(to) })
  call:must({ "mv", "--", from, to })
end

---@param call flemma.sandbox.Call
---@param args table
---@param context flemma.sandbox.CodecompanionContext
---@return string
return function(call, args, context)
  local command = COMMANDS[text(args, "command")] or fail("There is no command %s", args.command)
  return command(call, args, function(field)
    return locate(call, text(args, field), context.tool.opts.whitelist)
  end) or call:with_notes("Done")
end
