-- The stand-in's own backend keeps writes to rw_paths, and hides and guards nothing.
local M = {}

function M.available()
  return true
end

function M.wrap(policy, _, argv)
  local wrapped = { "bwrap", "--ro-bind", "/", "/", "--dev", "/dev" }
  for _, path in ipairs(policy.rw_paths) do
    vim.list_extend(wrapped, { "--bind", path, path })
  end
  return vim.list_extend(wrapped, argv)
end

return M
