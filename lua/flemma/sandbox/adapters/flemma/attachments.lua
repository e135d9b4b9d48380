--- Gets an image or a PDF that `read` has found to the model. flemma.nvim opens an attachment in the editor, on every
--- request, and by then a command may have put a link in its place. So the chat names a copy that none can change.
local api = require("flemma.sandbox.api")
local buffer = require("flemma.sandbox.chat.buffer")
local file = require("flemma.sandbox.tools.builtin.file")
local store = require("flemma.sandbox.adapters.store")

local M = {}

--- The Plan hides `conversations` from commands.
local FOLDER = "conversations/attachments"

local EXTENSIONS = {
  ["image/png"] = "png",
  ["image/jpeg"] = "jpg",
  ["image/gif"] = "gif",
  ["image/webp"] = "webp",
  ["application/pdf"] = "pdf",
}

--- The reference for each call whose result has yet to land.
---@type table<string, string>
local references = {}

--- Whether a chat may include the file though it is hidden. A copy is named by its content, so nobody can guess one.
--- Asking keeps the copy from being removed.
---@param path string absolute and normalised
---@return boolean
function M.uses_copy(path)
  local is_copy = vim.fs.dirname(path) == store.path(FOLDER) and (vim.uv.fs_lstat(path) or {}).type == "file"
  if is_copy then
    store.keep(path)
  end
  return is_copy
end

---@param content string
---@param extension string
---@return string? path
---@return string? problem
local function save(content, extension)
  local directory = store.path(FOLDER)
  local path = ("%s/%s.%s"):format(directory, vim.fn.sha256(vim.base64.encode(content)):sub(1, 32), extension)
  local partial = ("%s.%d"):format(path, vim.uv.os_getpid())
  local stored, problem = pcall(function()
    store.prepare(FOLDER)
    local out = assert(io.open(partial, "wb"))
    local written, err = out:write(content)
    assert(out:close())
    assert(written, err)
    assert(os.rename(partial, path))
  end)
  os.remove(partial)
  return stored and path or nil, problem
end

---@param ctx flemma.tools.Context
---@param path string as the caller gave it
---@param mime string
---@param done fun(result: flemma.tools.Result)
---@return flemma.sandbox.Handle?
function M.attach(ctx, path, mime, done)
  if not EXTENSIONS[mime] then
    return done({ success = true, output = ("%s is a binary file (%s); bash can examine it."):format(path, mime) })
  end
  return api.read(ctx.path.resolve(path), ctx.sandbox.options(), function(outcome)
    if outcome.error then
      return done(file.failure(outcome, "read", path))
    end
    local copy, problem = save(outcome.content, EXTENSIONS[mime])
    if not copy then
      return done({ success = false, error = ("Cannot attach %s: %s"):format(path, problem) })
    end
    references[("%d %s"):format(ctx.bufnr, ctx.tool_id)] = file.reference(copy, mime)
    done({ success = true, output = ("%s (%s) is attached to this message."):format(path, mime) })
  end)
end

--- Writes the reference below the result, where it is a part of the user's message.
---@param event { bufnr: integer, tool_id: string, status: string }
function M.call_finished(event)
  local key, bufnr = ("%s %s"):format(event.bufnr, event.tool_id), event.bufnr
  local reference = references[key]
  references[key] = nil
  if not reference or event.status ~= "success" or not vim.api.nvim_buf_is_loaded(bufnr) then
    return
  end
  local document = buffer.read(bufnr)
  local result = (buffer.latest(document.calls, event.tool_id) or {}).result
  if result and document.lines[result.last + 2] ~= reference then
    local modifiable = vim.bo[bufnr].modifiable
    vim.bo[bufnr].modifiable = true
    vim.api.nvim_buf_set_lines(bufnr, result.last, result.last, true, { "", reference })
    vim.bo[bufnr].modifiable = modifiable
  end
end

return M
