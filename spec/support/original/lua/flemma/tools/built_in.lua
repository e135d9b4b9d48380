-- The reach of flemma.nvim's tools: read, write, edit and ls work in the editor, and the rest wrap a command.
local M = {}

local function define(name, fields, execute, capability)
  local properties = {}
  for field in ("label " .. fields):gmatch("%S+") do
    properties[field] = { type = "string" }
  end
  local schema = { type = "object", properties = properties }
  M[name] = { name = name, input_schema = schema, execute = execute, async = false, capabilities = { capability } }
end

local function run(ctx, argv)
  local wrapped, problem = ctx.sandbox.wrap_command(argv)
  local result = wrapped and vim.system(wrapped, { cwd = ctx.cwd }):wait() or { stdout = problem }
  local output = vim.trim(result.stdout)
  return { success = result.code == 0, output = output, error = result.code ~= 0 and output or nil }
end

local function contents(path)
  local file = assert(io.open(path, "rb"))
  return file:read("*a"), file:close()
end

local function save(ctx, path, content)
  if not ctx.sandbox.is_path_writable(path) then
    return { success = false, error = "Sandbox: write denied " .. path }
  end
  local file = assert(io.open(path, "wb"))
  file:write(content)
  file:close()
  return { success = true, output = "Successfully" }
end

define("bash", "command timeout", function(input, ctx)
  return run(ctx, { "bash", "-c", "exec 2>&1\n" .. input.command })
end, "can_auto_approve_if_sandboxed")

define("read", "path offset limit", function(input, ctx)
  local text = contents(ctx.path.resolve(input.path))
  return { success = true, output = text:find("\0", 1, true) and ("@./%s;type=image/png"):format(input.path) or text }
end, "template_tool_result")

define("write", "path content", function(input, ctx)
  return save(ctx, ctx.path.resolve(input.path), input.content)
end)

define("edit", "path oldText newText", function(input, ctx)
  local path = ctx.path.resolve(input.path)
  return save(ctx, path, (contents(path):gsub(vim.pesc(input.oldText), { [input.oldText] = input.newText })))
end)

define("ls", "path max_depth limit", function(input, ctx)
  return { success = true, output = table.concat(vim.fn.readdir(ctx.path.resolve(input.path)), "\n") }
end)

define("grep", "pattern path glob limit", function(input, ctx)
  return run(ctx, { "grep", "-rn", input.pattern, input.path or "." })
end)

define("find", "pattern path limit", function(input, ctx)
  return run(ctx, { "find", input.path or ".", "-name", input.pattern })
end)

return M
