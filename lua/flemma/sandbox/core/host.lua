--- What the C core needs to know about the editor.
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local native = require("flemma.sandbox.core.native")
local runtime = require("flemma.sandbox.core.runtime")

local M = {}

local PROCESS = tostring(vim.uv.os_getpid())

--- The lasting sandbox that a buffer's calls share.
---@param bufnr integer?
---@return string
function M.sandbox_name(bufnr)
  return ("nvim-%s-%d"):format(PROCESS, bufnr or 0)
end

-- What a conversation keeps, such as its private /tmp, goes with its buffer.
vim.api.nvim_create_autocmd({ "BufWipeout", "VimLeavePre" }, {
  group = vim.api.nvim_create_augroup("flemma-sandbox-conversations", {}),
  callback = function(event)
    local core = native.load()
    if core then
      -- What cannot be removed now is swept up once this process is gone.
      core.end_conversation(event.event == "BufWipeout" and PROCESS .. "/" .. event.buf or PROCESS)
    end
  end,
})

--- The global directory, whatever :lcd and :tcd say.
---@return string
function M.workspace()
  return vim.fn.getcwd(-1, -1)
end

--- The buffer's file, if it has one on this machine.
---@param bufnr integer?
---@return string?
function M.file(bufnr)
  local name = bufnr and vim.api.nvim_buf_get_name(bufnr) or ""
  return name:byte() == ("/"):byte() and name or nil
end

--- Reads the buffer's file again.
---@param bufnr integer
function M.reload(bufnr)
  -- Not `:checktime`, which asks a question unless 'autoread' is set and the file existed before.
  vim.api.nvim_buf_call(bufnr, function()
    vim.cmd("silent! keepalt keepjumps edit")
  end)
end

---@param bufnr integer
---@return boolean
function M.is_chat(bufnr)
  return vim.endswith(vim.api.nvim_buf_get_name(bufnr), ".chat") or vim.bo[bufnr].filetype == "chat"
end

--- The current buffer if it is a chat, or the chat that our terminal was opened from.
--- Any other file's directory must not become writable by being looked at.
---@return integer?
function M.current_chat()
  local bufnr = vim.api.nvim_get_current_buf()
  local served = vim.bo.buftype == "terminal" and vim.b.flemma_sandbox_chat
  if served and vim.api.nvim_buf_is_loaded(served) then
    return served
  end
  return M.is_chat(bufnr) and bufnr or nil
end

---@param path any
---@return string?
function M.fault_in_path(path)
  if type(path) ~= "string" or path == "" then
    return "the path must be a string that is not empty"
  end
  return path:find("\0", 1, true) and "the path holds a NUL byte" or nil
end

--- A path as a program started by the editor would take it, but for a leading `~`.
---@param path string
---@param base string? where a relative one starts, in place of the current directory
---@return string
function M.absolute(path, base)
  if path:byte() == ("/"):byte() then
    return path
  elseif path == "~" or vim.startswith(path, "~/") then
    return vim.uv.os_homedir() .. path:sub(2)
  end
  return (base or vim.uv.cwd() or M.workspace()) .. "/" .. path
end

--- One of our commands, such as "allow", as the user has to type it: :Flemma may be flemma.nvim's.
---@param name string
---@return string
function M.command(name)
  return (flemma_nvim.sandbox and ":FlemmaSandbox " or ":Flemma sandbox:") .. name
end

local function evaluate_config_file(file, input)
  return require("flemma.sandbox.core.evaluator").config_file(file, input)
end

--- Has the core resolve the layers, above the config files and with the editor's facts.
---@param bufnr integer?
---@param layers flemma.sandbox.Layer[]
---@param accepted string? the digest of the frontmatter that the user has trusted
---@param fault string? why they gave no policy before: the project's files are then passed over, and nothing launches
---@return flemma.sandbox.Request?
---@return string? problem
function M.resolve(bufnr, layers, accepted, fault)
  local core = native.require()
  core.set_evaluator(evaluate_config_file)
  local facts = {
    workspace = M.workspace(),
    chat_file = M.file(bufnr),
    name = M.sandbox_name(bufnr),
    editor = PROCESS,
    conversation = PROCESS .. "/" .. (bufnr or 0),
    servers = vim.fn.serverlist(),
    runtime = runtime.paths(),
    program = native.program,
    module = native.module,
    plugin = native.root,
    command_prefix = M.command(""),
  }
  return core.resolve(facts, layers, accepted, fault)
end

return M
