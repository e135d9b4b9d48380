-- Files for specs. Whatever creates something also creates its parents, and returns its path.

local M = {}

--- `mode` is octal text, such as "755".
function M.chmod(path, mode)
  assert(vim.uv.fs_chmod(path, tonumber(mode, 8)))
  return path
end

function M.mkdir(path, mode)
  vim.fn.mkdir(path, "p")
  return mode and M.chmod(path, mode) or path
end

function M.write(path, content, mode)
  M.mkdir(vim.fs.dirname(path))
  local file = assert(io.open(path, "wb"))
  assert(file:write(content or ""))
  assert(file:close())
  return mode and M.chmod(path, mode) or path
end

--- An executable shell script.
function M.script(path, body)
  return M.write(path, "#!/bin/sh\n" .. body .. "\n", "755")
end

function M.link(target, path)
  M.mkdir(vim.fs.dirname(path))
  assert(vim.uv.fs_symlink(target, path))
  return path
end

--- The file's content, or nil if it cannot be opened.
function M.read(path)
  local file = io.open(path, "rb")
  if not file then
    return nil
  end
  local content = file:read("*a")
  file:close()
  return content
end

--- True for a dangling link too.
function M.exists(path)
  return vim.uv.fs_lstat(path) ~= nil
end

--- Removes a tree, whatever its modes, without following links.
function M.remove(path)
  if vim.fn.delete(path, "rf") ~= 0 and M.exists(path) then
    vim.system({ "chmod", "-R", "u+rwX", path }):wait()
    vim.system({ "rm", "-rf", path }):wait()
  end
end

return M
