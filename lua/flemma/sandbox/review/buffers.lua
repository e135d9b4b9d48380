--- Keeps the user's buffers safe through an apply, and current after it.
local host = require("flemma.sandbox.core.host")

local M = {}

--- The buffer's file as the stage would name it: by its own name, and by where that leads.
---@param bufnr integer
---@param workspace string with a slash at its end
---@return string[]
local function names_of(bufnr, workspace)
  local file = vim.api.nvim_buf_is_loaded(bufnr) and vim.bo[bufnr].buftype == "" and host.file(bufnr)
  if not file then
    return {}
  end
  local directory, names = vim.fs.dirname(file), {}
  local own = vim.fs.joinpath(vim.uv.fs_realpath(directory) or directory, vim.fs.basename(file))
  for _, path in ipairs({ own, vim.uv.fs_realpath(file) or own }) do
    names[#names + 1] = vim.startswith(path, workspace) and path:sub(#workspace + 1) or nil
  end
  return names
end

--- The paths, relative to the workspace, that have edits which are not written.
---@return string[]
function M.unsaved()
  local paths, workspace = {}, host.workspace() .. "/"
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    vim.list_extend(paths, vim.bo[bufnr].modified and names_of(bufnr, workspace) or {})
  end
  return paths
end

--- A buffer whose file is gone keeps its text.
---@param workspace string
---@param paths string[] relative to it
function M.reload(workspace, paths)
  local changed = {}
  for _, path in ipairs(paths) do
    changed[path] = true
  end
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    local stale = vim.iter(names_of(bufnr, workspace .. "/")):any(function(name)
      return changed[name]
    end)
    if stale and not vim.bo[bufnr].modified and vim.fn.filereadable(vim.api.nvim_buf_get_name(bufnr)) == 1 then
      host.reload(bufnr)
    end
  end
end

return M
