-- The editor's side of `make demo`: a guide on a terminal, otherwise a run whose outcome is printed.

vim.opt.runtimepath:prepend(vim.env.FLEMMA_CHECKOUT)
require("flemma").setup({ tools = { max_concurrent = 1 } }) -- the last call deletes what the others work on

--- A call that outlived the editor would write its log entry while the scratch directory is being removed.
local function stop_calls(bufnr)
  local executor = require("flemma.sandbox.calls.executor")
  executor.cancel_all(bufnr)
  vim.wait(5000, function()
    return not executor.is_busy(bufnr)
  end, 10)
end

local function guide()
  local bufnr = vim.api.nvim_get_current_buf()
  vim.api.nvim_create_autocmd("QuitPre", {
    buffer = bufnr,
    callback = function()
      stop_calls(bufnr)
    end,
  })
  vim.keymap.set("n", "<CR>", "<Plug>(flemma-tool-run)", { buffer = true })
  vim.keymap.set("n", "U", "<Plug>(flemma-tool-undo)", { buffer = true })
  vim.keymap.set("n", "H", "<Cmd>Flemma sandbox:history<CR>", { buffer = true })
  vim.keymap.set("n", "S", "<Cmd>Flemma sandbox:status<CR>", { buffer = true })
  vim.wo.winbar = " Enter: run the calls   U: undo this call   H: history   S: status   :q! quits"
  vim.api.nvim_create_autocmd("User", {
    pattern = "FlemmaToolFinished",
    callback = function(event)
      if event.data.bufnr == vim.api.nvim_get_current_buf() then
        vim.cmd("normal! Gzb")
      end
    end,
  })
end

local function run_calls(bufnr)
  local queued, refusal
  require("flemma.sandbox.calls.conversation").advance(bufnr, function(err)
    queued, refusal = true, err
  end)
  local finished = vim.wait(120000, function()
    return queued and not require("flemma.sandbox.calls.executor").is_busy(bufnr)
  end, 10)
  if refusal or not finished then
    error(refusal or "the calls did not finish", 0)
  end
end

local function print_files(directory)
  for name, type in vim.fs.dir("../" .. directory) do
    if type == "file" and not vim.endswith(name, ".chat") then
      local path = directory .. "/" .. name
      local read, lines = pcall(vim.fn.readfile, "../" .. path, "", 5)
      io.write(("  %-24s %s\n"):format(path, read and table.concat(lines, " / ") or ""))
    end
  end
end

--- Undoes the last call if it has left nothing of the project, as U does.
local function bring_back(bufnr)
  local calls, undone = require("flemma.sandbox.chat.buffer").read(bufnr).calls, false
  if vim.fn.glob("*") ~= "" then
    return
  end
  io.write(("\nThe project is empty. Undoing `%s`, as :Flemma tool:undo does:\n\n"):format(calls[#calls].id))
  local last = calls[#calls].result.last
  require("flemma.sandbox.review.undo").call(bufnr, calls[#calls], false, function()
    undone = true
  end)
  vim.wait(60000, function()
    return undone
  end, 10)
  assert(undone, "the undo did not finish")
  local result = require("flemma.sandbox.chat.buffer").read(bufnr).calls[#calls].result
  io.write("\n\n", table.concat(vim.api.nvim_buf_get_lines(bufnr, last, result.last - 1, true), "\n"), "\n")
  if vim.fn.executable("git") == 1 then
    io.write("\ngit log: ", vim.fn.system({ "git", "log", "--format=%s" }))
  end
end

local function print_run()
  local available, why = require("flemma.sandbox").validate_backend(0)
  if not available then
    error(why, 0)
  end
  run_calls(vim.api.nvim_get_current_buf())
  io.write(table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n"), "\n")
  bring_back(vim.api.nvim_get_current_buf())
  io.write("\nThe files afterwards:\n")
  print_files("project")
  print_files("outside")
  print_files("home/.local/share")
end

vim.api.nvim_create_autocmd("VimEnter", {
  callback = vim.schedule_wrap(function()
    if #vim.api.nvim_list_uis() > 0 then
      return guide()
    end
    local ok, err = pcall(print_run)
    if not ok then
      io.stderr:write("The demo failed: ", tostring(err), "\n")
    end
    vim.cmd.cquit({ count = ok and 0 or 1 })
  end),
})
