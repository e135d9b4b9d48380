--- The adapters' folders in our state directory, which no command can write. What goes unused there is removed.
local M = {}

local KEPT_SECONDS = 30 * 24 * 3600

---@param name string
---@return string
function M.path(name)
  local base = (vim.env.XDG_STATE_HOME or ""):match("^/.*") or vim.uv.os_homedir() .. "/.local/state"
  return vim.fs.normalize(("%s/flemma-sandbox/%s"):format(base, name), { expand_env = false })
end

--- Makes the folder ready for a new entry. Raises if it cannot be created.
---@param name string
---@return string path
function M.prepare(name)
  local directory = M.path(name)
  vim.fn.mkdir(directory, "p", "0700")
  for _, entry in ipairs(vim.fn.readdir(directory)) do
    local found = vim.uv.fs_lstat(directory .. "/" .. entry)
    if found and os.time() - found.mtime.sec > KEPT_SECONDS then
      vim.fn.delete(directory .. "/" .. entry, "rf")
    end
  end
  return directory
end

--- Counts an entry as used now.
---@param path string
function M.keep(path)
  vim.uv.fs_utime(path, os.time(), os.time())
end

return M
