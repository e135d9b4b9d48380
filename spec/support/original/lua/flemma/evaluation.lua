-- When the stand-in evaluates a chat: as it is entered or edited, and for a request.
local parsers = require("flemma.codeblock.parsers")
local templating = require("flemma.templating")

local M = {}

local function text_of(bufnr)
  return table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), "\n") .. "\n"
end

--- Returns the variables, or nil and the error.
function M.frontmatter(bufnr)
  local language, code = text_of(bufnr):match("^```(%w+)\n(.-)\n```\n")
  vim.b[bufnr].frontmatter = nil
  if not language then
    return {}
  end
  local context = { __filename = vim.api.nvim_buf_get_name(bufnr) }
  local done, result = pcall(parsers.get(language:lower()), code, context, bufnr)
  return done and result or nil, not done and tostring(result) or nil
end

--- The environment of a request's templates, and the error that blocks it.
function M.environment(bufnr)
  local variables, problem = M.frontmatter(bufnr)
  local env = templating.from_context({ __filename = vim.api.nvim_buf_get_name(bufnr) }, bufnr)
  for name, value in pairs(variables or {}) do
    env[name] = value
  end
  return templating.add_include(env), problem
end

--- The fence of a tool call goes to the parser for its language, with no context.
function M.tool_fences(bufnr)
  for language, code in text_of(bufnr):gmatch("\n%*%*Tool Use:[^\n]*\n+```(%w+)\n(.-)\n```") do
    pcall(parsers.get(language:lower()), code)
  end
end

function M.watch()
  local function passively(event)
    local before = vim.b[event.buf].frontmatter
    M.tool_fences(event.buf)
    if not M.frontmatter(event.buf) then
      vim.b[event.buf].frontmatter = before
    end
  end
  vim.api.nvim_create_autocmd({ "BufEnter", "TextChanged", "InsertLeave" }, {
    group = vim.api.nvim_create_augroup("stand-in-frontmatter", {}),
    pattern = "*.chat",
    callback = passively,
  })
end

return M
