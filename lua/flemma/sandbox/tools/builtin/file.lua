--- What the file tools share: I/O through the sandbox, its error messages, and keeping open buffers current.
local files = require("flemma.sandbox.run.files")
local host = require("flemma.sandbox.core.host")

local M = {}

---@type flemma.tools.Field
M.PATH = { name = "path", kind = "name", help = "Absolute, or relative to the chat file's directory" }

---@param outcome table from `files`
---@param action "read"|"write"|"edit"
---@param path string as the caller gave it
---@return flemma.tools.Result
function M.failure(outcome, action, path)
  local message
  if outcome.refusal then
    message = ("Sandbox: %s denied (%s): %s"):format(action, outcome.refusal.rule, path)
  elseif outcome.errno == "ENOENT" and action ~= "write" then
    message = "File not found: " .. path
  elseif outcome.errno then
    message = ("Cannot %s %s: %s"):format(action, path, outcome.error)
  else
    message = "Sandbox error: " .. outcome.error
  end
  return { success = false, error = message, notes = outcome.notes, refusals = { outcome.refusal } }
end

--- The reference by which flemma.nvim attaches a file to a message.
---@param path string
---@param mime string
---@return string
function M.reference(path, mime)
  local anchored = path:find("^%.%.?/") or path:find("^~/")
  local prefix = anchored and "" or (vim.startswith(path, "/") and "/" or "./")
  local escaped = path:gsub("[%s%%;]", function(character)
    return ("%%%02X"):format(character:byte())
  end)
  return ("@%s%s;type=%s"):format(prefix, escaped, mime)
end

--- Streams a file to `take`, which runs in a fast context and returns true when it wants no more.
---@param ctx flemma.tools.Context
---@param path string absolute
---@param take fun(chunk: string): boolean?
---@param on_done fun(outcome: table)
---@return table handle
function M.stream(ctx, path, take, on_done)
  local handle, enough
  local function on_chunk(chunk)
    if not enough and take(chunk) then
      enough = true
      vim.schedule(function()
        handle:cancel()
      end)
    end
  end
  handle = files.read(path, ctx.sandbox.options({ on_stdout = on_chunk }), function(outcome)
    on_done(enough and { notes = outcome.notes } or outcome)
  end)
  return handle
end

---@param bufnr integer
---@param real_path string
---@return boolean
local function mirrors(bufnr, real_path)
  return vim.api.nvim_buf_is_loaded(bufnr)
    and vim.bo[bufnr].buftype == ""
    and not vim.bo[bufnr].modified
    and vim.uv.fs_realpath(vim.api.nvim_buf_get_name(bufnr)) == real_path
end

--- The chat itself is left alone: reloading it would let a tool write its own approvals.
---@param path string
---@param chat integer
local function reload_buffers(path, chat)
  local real_path = vim.uv.fs_realpath(path)
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    if real_path and bufnr ~= chat and mirrors(bufnr, real_path) then
      host.reload(bufnr)
    end
  end
end

---@param ctx flemma.tools.Context
---@param change { action: "write"|"edit", path: string, content: string, report: string }
---@param done fun(result: flemma.tools.Result)
---@return table handle
function M.save(ctx, change, done)
  local path = ctx.path.resolve(change.path)
  return files.write(path, change.content, ctx.sandbox.options(), function(outcome)
    if outcome.error then
      return done(M.failure(outcome, change.action, change.path))
    end
    done({ success = true, output = change.report, notes = outcome.notes })
    reload_buffers(path, ctx.bufnr)
  end)
end

return M
