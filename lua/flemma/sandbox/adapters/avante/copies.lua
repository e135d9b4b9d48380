--- avante.nvim edits in a buffer, where the user can take or leave each hunk, and then has the editor write it. So its
--- editing tools get a private copy of the sandbox's file, and never the model's path.
local api = require("flemma.sandbox.api")
local calls = require("flemma.sandbox.adapters.call")
local store = require("flemma.sandbox.adapters.store")

local M = {}

---@type table<string, boolean>
local live = {}

---@param path any
---@return boolean
function M.holds(path)
  return live[path or false] == true
end

--- The plugin puts the name into an Ex command as it is.
---@param call flemma.sandbox.Call
---@param file flemma.sandbox.Document
---@return string
local function create(call, file)
  local directory = assert(vim.uv.fs_mkdtemp(assert(vim.uv.fs_realpath(store.prepare("copies"))) .. "/XXXXXX"))
  local path = directory .. "/" .. vim.fs.basename(file.path):gsub("[^%w._-]", "_")
  live[path] = true
  call:defer(function()
    live[path] = nil
    vim.fn.delete(directory, "rf")
  end)
  if file.stored or file.text ~= "" then
    local copy = assert(io.open(path, "wb"))
    assert(copy:write(file.text))
    assert(copy:close())
  end
  return path
end

--- Puts the copy into the window where the plugin edits. Afterwards that shows the real file, if it is the same.
---@param call flemma.sandbox.Call
---@param file flemma.sandbox.Document
---@param path string
local function show(call, file, path)
  local window = vim.tbl_get(require("avante").get() or {}, "code", "winid")
  if not (window and vim.api.nvim_win_is_valid(window)) then
    calls.fail("avante's sidebar has no window to edit in")
  end
  local before, bufnr = vim.api.nvim_win_get_buf(window), vim.fn.bufadd(path)
  vim.bo[bufnr].swapfile, vim.bo[bufnr].undofile = false, false
  call:defer(function()
    if vim.api.nvim_win_is_valid(window) and vim.api.nvim_win_get_buf(window) == bufnr then
      local real = api.is_path_writable(file.path) and vim.fn.filereadable(file.path) == 1 and vim.fn.bufadd(file.path)
      local cursor = vim.api.nvim_win_get_cursor(window)
      vim.bo[bufnr].modified = false
      if pcall(vim.api.nvim_win_set_buf, window, real or before) and real then
        vim.bo[real].buflisted = true
        pcall(vim.api.nvim_win_set_cursor, window, cursor)
      end
    end
    pcall(vim.api.nvim_buf_delete, bufnr, { force = true })
  end)
  vim.api.nvim_win_call(window, function()
    vim.cmd.buffer({ count = bufnr, mods = { hide = true, keepalt = true } })
  end)
end

--- Runs the plugin's own tool on a copy of the file.
---@param call flemma.sandbox.Call
---@param file flemma.sandbox.Document
---@param input table
---@param context flemma.sandbox.AvanteContext
---@param edits boolean
---@return any result
---@return string? text what it has left in the copy, if it edits
function M.run(call, file, input, context, edits)
  local path = create(call, file)
  local function renamed(message)
    return (message:gsub(vim.pesc(path), (file.path:gsub("%%", "%%%%"))))
  end
  if edits then
    show(call, file, path)
  end
  local result, problem = call:await(function(resume)
    local opts = vim.tbl_extend("force", context.opts, { on_complete = resume })
    opts.on_log = context.opts.on_log and function(message)
      context.opts.on_log(renamed(message))
    end
    local returned, failure = context.original(vim.tbl_extend("force", input, { path = path }), opts)
    if returned ~= nil or failure ~= nil then
      resume(returned, failure)
    end
  end)
  if problem then
    calls.fail("%s", renamed(problem))
  elseif not edits then
    return result
  end
  local copy = assert(io.open(path, "rb"))
  local text = copy:read("*a")
  copy:close()
  return result, text
end

return M
