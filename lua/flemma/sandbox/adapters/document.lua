--- A file as an editing tool sees it: the sandbox's version, with whatever the user has not saved yet.
local api = require("flemma.sandbox.api")
local calls = require("flemma.sandbox.adapters.call")
local host = require("flemma.sandbox.core.host")
local notify = require("flemma.sandbox.ui.notify")

local M = {}

--- Where the editor, by opening the real file, learns nothing that a command could not.
local SHOWN = { writable = true, ["read-only"] = true, staged = true, overlaid = true }

---@class flemma.sandbox.Document
---@field path string
---@field text string with LF, if the file has CRLF throughout
---@field stored string? nil for a new file
---@field crlf boolean
---@field bufnr integer? its buffer, if that shows the same file as the sandbox does
---@field tick integer?

---@param path string
---@return integer?
local function buffer_of(path)
  local answer = api.explain(path)
  if not answer or (answer.access ~= "writable" and answer.access ~= "read-only") then
    return nil
  end
  return vim.iter(vim.api.nvim_list_bufs()):find(function(bufnr)
    local name = vim.api.nvim_buf_is_loaded(bufnr) and vim.bo[bufnr].buftype == "" and host.file(bufnr)
    -- Reloading a chat would let a tool write its own approvals.
    return name and (vim.uv.fs_realpath(name) or name) == answer.path and not host.is_chat(bufnr)
  end)
end

--- The bytes that :write would store.
---@param bufnr integer
---@return string
local function unsaved(bufnr)
  local options = vim.bo[bufnr]
  local newline = ({ dos = "\r\n", mac = "\r" })[options.fileformat] or "\n"
  local text = (options.bomb and "\239\187\191" or "")
    .. table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), newline)
    .. ((options.endofline or options.fixendofline) and newline or "")
  return options.fileencoding ~= "" and vim.iconv(text, "utf-8", options.fileencoding) or text
end

---@param call flemma.sandbox.Call
---@param path string absolute
---@param optional boolean? it may be a new file
---@return flemma.sandbox.Document
function M.load(call, path, optional)
  local stored = call:read(path, optional)
  local bufnr = buffer_of(path)
  local text = bufnr and vim.bo[bufnr].modified and unsaved(bufnr) or stored or ""
  local crlf = text:find("\r\n", 1, true) ~= nil and not (" " .. text):find("[^\r]\n")
  return {
    path = path,
    text = crlf and text:gsub("\r\n", "\n") or text,
    stored = stored,
    crlf = crlf,
    bufnr = bufnr,
    tick = bufnr and vim.b[bufnr].changedtick,
  }
end

--- Refuses if the file or its buffer has changed since `load`, as they can while the user reviews an edit.
---@param call flemma.sandbox.Call
---@param document flemma.sandbox.Document
---@param text string
function M.save(call, document, text)
  local function typed_in(bufnr)
    return bufnr and vim.bo[bufnr].modified and (bufnr ~= document.bufnr or vim.b[bufnr].changedtick ~= document.tick)
  end
  if call:read(document.path, true) ~= document.stored or typed_in(buffer_of(document.path)) then
    calls.fail("%s has changed meanwhile, so nothing was written. Read it again.", document.path)
  end
  call:write(document.path, document.crlf and text:gsub("\r?\n", "\r\n") or text)
  local bufnr = buffer_of(document.path)
  if bufnr and not typed_in(bufnr) then
    vim.bo[bufnr].modified = false
    host.reload(bufnr)
  end
end

--- Why the editor may not open a path for the model, or nil. Of one that is missing, it says so itself.
---@param path string absolute
---@param answer flemma.sandbox.Explanation for that path
---@return string?
function M.objection(path, answer)
  local found, judged = vim.uv.fs_stat(path), vim.uv.fs_stat(answer.path) or {}
  if not found then
    return nil
  elseif not SHOWN[answer.access] then
    return answer.text
  -- A link in /proc can lead to another file than the one that it names.
  elseif answer.path:find("^/proc/") or found.ino ~= judged.ino or found.dev ~= judged.dev then
    return "it would be the editor's own, and not the sandbox's"
  elseif found.type ~= "file" and found.type ~= "directory" then
    return "it is not a regular file"
  end
end

---@param path string absolute
---@return string? objection
---@return string? real_path
local function judge(path)
  local answer, problem = api.explain(path)
  if not answer then
    return tostring(problem)
  end
  return M.objection(path, answer), answer.path
end

--- The real file, for a tool that has the editor open it. Fails unless the sandbox may read it.
---@param call flemma.sandbox.Call
---@param path string absolute
---@return string
function M.real_path(call, path)
  call:read(path)
  local objection, real = judge(path)
  if objection or not vim.uv.fs_stat(path) then
    calls.fail("The editor cannot open the sandbox's file: %s", objection or "it exists only in the sandbox")
  end
  return assert(real)
end

--- Whether to keep a file that the plugin would send to the model by itself from doing so. Tells the user.
---@param path string absolute
---@return boolean
function M.withholds(path)
  local objection = api.is_enabled() and judge(path)
  if objection then
    notify.once(("%s is not sent to the model: %s"):format(path, objection), vim.log.levels.WARN)
  end
  return objection and true or false
end

--- The same, but only for a link or a pipe in the project, which a command could have put in the place of a file.
---@param path string absolute
---@param project string
---@return boolean
function M.withholds_link(path, project)
  local found = vim.startswith(path, project .. "/") and vim.uv.fs_stat(path)
  if not found then
    return false
  end
  local expected = (vim.uv.fs_realpath(project) or project) .. path:sub(#project + 1)
  return (found.type ~= "file" or vim.uv.fs_realpath(path) ~= expected) and M.withholds(path)
end

return M
