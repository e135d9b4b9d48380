-- The runner gives every spec a fresh world. These fields name its directories, so read them inside a spec or a
-- before_each, never while the file loads:
--
--   root      holds the rest; outside /tmp and any git repository
--   project   the current directory
--   outside   writable by the user, but not under the default policy
--   home, config, cache, data, state, runtime, tmp   $HOME, the XDG directories and $TMPDIR
--
-- skip(reason), inside a spec, ends it as skipped.
--
-- Afterwards the environment, buffers, windows, vim.notify and the plugin's settings and backends are put back.

local fs = require("spec.support.fs")

local M = {}

--- The plugin under test.
M.checkout = assert(vim.uv.cwd())

local DIRECTORIES = {
  project = { "project" },
  outside = { "outside" },
  home = { "home", "HOME" },
  config = { "home/.config", "XDG_CONFIG_HOME" },
  cache = { "home/.cache", "XDG_CACHE_HOME" },
  data = { "home/.local/share", "XDG_DATA_HOME" },
  state = { "home/.local/state", "XDG_STATE_HOME" },
  runtime = { "run", "XDG_RUNTIME_DIR", "700" },
  tmp = { "tmp", "TMPDIR" },
}

local parent = vim.env.SPEC_DIRECTORY
local environment, notify = vim.uv.os_environ(), vim.notify
local count, cleanups = 0, {}

--- Runs `cleanup` when the spec ends, however it ends.
function M.defer(cleanup)
  table.insert(cleanups, 1, cleanup)
end

--- Sets `owner[key]` until the spec ends.
function M.replace(owner, key, value)
  local original = owner[key]
  owner[key] = value
  M.defer(function()
    owner[key] = original
  end)
end

--- A new directory under the host's /tmp, or under `place`, removed when the spec ends.
function M.host_tmp(place)
  local directory = assert(vim.uv.fs_mkdtemp((place or "/tmp") .. "/spec.XXXXXX"))
  M.defer(function()
    fs.remove(directory)
  end)
  return directory
end

--- Makes a directory the first on PATH until the spec ends, and returns it.
function M.put_on_path(directory)
  if not vim.startswith(vim.env.PATH, directory .. ":") then
    vim.env.PATH = directory .. ":" .. vim.env.PATH
  end
  return directory
end

--- Keeps a TCP or pipe handle listening, at the address given as to its bind(), until the spec ends.
function M.listen(handle, ...)
  M.defer(function()
    handle:close()
  end)
  assert(handle:bind(...))
  assert(handle:listen(8, function() end))
  return handle
end

--- Has this Neovim listen at `path` until the spec ends, and returns the address.
function M.editor_socket(path)
  local address = vim.fn.serverstart(path)
  M.defer(function()
    vim.fn.serverstop(address)
  end)
  return address
end

--- A port on the host's loopback that accepts connections until the spec ends, as a string.
function M.listening_port()
  return tostring(M.listen(assert(vim.uv.new_tcp()), "127.0.0.1", 0):getsockname().port)
end

--- A list that gains the data of each matching User event, or what `record` makes of the event, until the spec ends.
function M.events(pattern, record)
  local seen = {}
  local id = vim.api.nvim_create_autocmd("User", {
    pattern = pattern,
    callback = function(event)
      table.insert(seen, record and record(event) or event.data)
    end,
  })
  M.defer(function()
    vim.api.nvim_del_autocmd(id)
  end)
  return seen
end

--- Writes a file (relative to the project unless absolute), edits it, and returns its buffer.
function M.edit(path, lines)
  path = vim.startswith(path, "/") and path or M.project .. "/" .. path
  fs.write(path, type(lines) == "table" and table.concat(lines, "\n") .. "\n" or lines)
  local bufnr = vim.fn.bufadd(path)
  vim.api.nvim_set_current_buf(bufnr)
  return bufnr
end

--- Waits for `condition` to return a true value, and returns it. Fails the spec after `seconds` (20).
function M.eventually(condition, seconds)
  local value
  vim.wait((seconds or 20) * 1000, function()
    value = condition()
    return value and true or false
  end, 5)
  return value or error("the condition never became true", 2)
end

function M.enter()
  count = count + 1
  M.root = parent .. "/" .. count
  for field, entry in pairs(DIRECTORIES) do
    M[field] = fs.mkdir(M.root .. "/" .. entry[1], entry[3])
    if entry[2] then
      vim.env[entry[2]] = M[field]
    end
  end
  vim.api.nvim_set_current_dir(M.project)

  --- Everything given to vim.notify during the spec, as { message, level }.
  M.notifications = {}
  vim.notify = function(message, level)
    table.insert(M.notifications, { message = message, level = level })
  end
end

local function reset_editor()
  vim.cmd("silent! tabnew | silent! tabonly!")
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    if bufnr ~= vim.api.nvim_get_current_buf() then
      pcall(vim.api.nvim_buf_delete, bufnr, { force = true })
    end
  end
  -- As if the editor had quit, while this world's state directory is still the one in use.
  if package.loaded["flemma.sandbox.core.host"] then
    vim.api.nvim_exec_autocmds("VimLeavePre", { group = "flemma-sandbox-conversations" })
  end
  vim.api.nvim_set_current_dir(M.checkout)
  vim.notify = notify
end

--- A holder or a recorder would outlast its world, and one that is ending still writes in it.
local function end_processes(folder_name, subcommand)
  local state = vim.env.XDG_STATE_HOME or (vim.env.HOME or M.home) .. "/.local/state"
  local folder, pids = state .. "/flemma-sandbox/" .. folder_name, {}
  for link, kind in vim.fs.dir(folder, { depth = 2 }) do
    local pid = kind == "link" and (vim.uv.fs_readlink(folder .. "/" .. link) or ""):match("^1 (%d+)")
    table.insert(pids, pid or nil)
  end
  local function is_running(pid)
    local words = fs.read("/proc/" .. pid .. "/cmdline") or ""
    return words:find("\0" .. subcommand .. "\0", 1, true) and words:find(folder, 1, true)
  end
  for _, pid in ipairs(pids) do
    if is_running(pid) then
      vim.uv.kill(tonumber(pid), "sigterm")
    end
  end
  vim.wait(10000, function()
    return not vim.iter(pids):any(is_running)
  end, 1)
end

--- Ends the lasting sandboxes and the recorders of this world.
function M.end_daemons()
  end_processes("sandboxes", "hold")
  end_processes("recorders", "record")
end

local function reset_environment()
  for key in pairs(vim.uv.os_environ()) do
    vim.env[key] = environment[key]
  end
  for key, value in pairs(environment) do
    vim.env[key] = value
  end
end

local function reset_plugin()
  local config, api = package.loaded["flemma.sandbox.settings.config"], package.loaded["flemma.sandbox.api"]
  if type(config) == "table" then
    config.reset()
  end
  if type(api) == "table" then
    api.clear()
    api.setup()
  end
end

function M.leave()
  while cleanups[1] do
    table.remove(cleanups, 1)()
  end
  if package.loaded["flemma.sandbox.run.watch"] then -- it follows this world's state directory
    require("flemma.sandbox.run.watch").stop()
  end
  M.end_daemons()
  reset_editor()
  reset_environment()
  reset_plugin()
  fs.remove(M.root)
end

return M
