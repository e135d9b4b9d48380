-- The stand-in's templates: {{ expression }} and include(), with the same reach as flemma.nvim's.
local M = {}

local BINARY = {}

function M.create_env()
  local env = {
    error = error,
    math = { random = math.random },
    pcall = pcall,
    select = select,
    tostring = tostring,
    string = { format = string.format, upper = string.upper },
    os = { clock = os.clock, date = os.date, time = os.time },
    symbols = { BINARY = BINARY },
    vim = { fn = { fnamemodify = vim.fn.fnamemodify }, fs = { normalize = vim.fs.normalize } },
  }
  return setmetatable(env, {
    __index = function(_, name)
      error("Undefined variable " .. name, 2)
    end,
    __newindex = rawset,
  })
end

function M.from_context(context)
  local env = M.create_env()
  env.__filename, env.__dirname = context.__filename, vim.fs.dirname(context.__filename)
  return env
end

local function read(path)
  local file = assert(io.open(path))
  return file:read("*a"), file:close()
end

function M.add_include(env)
  env.include = function(path, opts)
    if path == "urn:flemma:personality:coding-assistant" then
      path = vim.fs.normalize(env.__dirname .. "/AGENTS.md")
      return vim.uv.fs_stat(path) and read(path) or ""
    end
    path = vim.fs.normalize(path:find("^[/~]") and path or env.__dirname .. "/" .. path)
    if opts and opts[BINARY] then
      return (read(path))
    end
    local child = M.create_env()
    child.__filename, child.__dirname = path, vim.fs.dirname(path)
    for name, value in pairs(opts or {}) do
      child[name] = value
    end
    return M.expand((read(path)), M.add_include(child))
  end
  return env
end

--- An expression that fails stays as it is written, with a warning.
function M.expand(text, env)
  return (
    text:gsub("{{(.-)}}", function(expression)
      local done, value = pcall(setfenv(assert(loadstring("return " .. expression)), env))
      if done then
        return type(value) == "table" and vim.json.encode(value) or tostring(value or "")
      end
      vim.notify("expression: " .. tostring(value))
    end)
  )
end

return M
