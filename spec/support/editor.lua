-- A child Neovim with the plugin loaded as a user's would be, in the current spec's world.

local fs = require("spec.support.fs")
local world = require("spec.support.world")

local M = {}

--- A Neovim that can load the module. Under the sanitizers, that is one with their runtime.
function M.program()
  if not vim.env.SPEC_PRELOAD then
    return vim.v.progpath
  end
  vim.env.SPEC_NVIM, vim.env.SPEC_LEAKS = vim.v.progpath, world.checkout .. "/spec/runner/leaks.lua"
  local script = [[LD_PRELOAD=$SPEC_PRELOAD exec "$SPEC_NVIM" --cmd 'lua dofile(vim.env.SPEC_LEAKS)' "$@"]]
  return fs.script(world.root .. "/sanitized-nvim", script)
end

--- Options: `checkout` (the plugin's directory), `args` (more arguments), `env` (added), `prefix` (an argv).
--- Returns { lua(code, ...), command(text) --> output, input(keys), lines(), request(method, ...), stop() }.
function M.start(opts)
  opts = opts or {}
  local env = vim.tbl_extend("keep", opts.env or {}, { SPEC_PLUGIN = opts.checkout or world.checkout })
  local argv =
    vim.list_extend(vim.list_slice(opts.prefix or {}), { M.program(), "--clean", "-n", "--embed", "--headless" })
  vim.list_extend(argv, { "--cmd", "lua vim.opt.runtimepath:prepend(vim.env.SPEC_PLUGIN)" })
  local channel = vim.fn.jobstart(vim.list_extend(argv, opts.args or {}), { rpc = true, env = env })

  local editor = {}
  function editor.request(method, ...)
    local result = vim.rpcrequest(channel, method, ...)
    if result ~= vim.NIL then
      return result
    end
  end
  function editor.lua(code, ...)
    return editor.request("nvim_exec_lua", code, { ... })
  end
  function editor.command(text)
    return editor.request("nvim_exec2", text, { output = true }).output
  end
  function editor.input(keys)
    editor.request("nvim_input", keys)
  end
  function editor.lines()
    return editor.request("nvim_buf_get_lines", 0, 0, -1, true)
  end
  function editor.stop()
    pcall(vim.rpcnotify, channel, "nvim_command", "qall!")
    if vim.fn.jobwait({ channel }, 5000)[1] == -1 then
      vim.fn.jobstop(channel)
    end
  end
  world.defer(editor.stop)
  return editor
end

return M
