--- What happens when a chat is opened: its frontmatter is kept checked, and a missing backend is reported.
local modeline = require("flemma.sandbox.chat.modeline")

local SETTLE_MS = 150

---@param bufnr integer
local function warn_if_backend_required(bufnr)
  local state = require("flemma.sandbox.settings.state").get(bufnr)
  if state and state:enabled() and state:setting("sandbox.backend") == "required" then
    local selection, problem = require("flemma.sandbox.backends.registry").select(state.request)
    if not selection then
      require("flemma.sandbox.ui.notify").once("The sandbox is not active. " .. problem, vim.log.levels.WARN)
    end
  end
end

---@param bufnr integer
local function check(bufnr)
  local frontmatter = require("flemma.sandbox.settings.frontmatter")
  if vim.api.nvim_buf_is_loaded(bufnr) then
    frontmatter.when_ready(bufnr, function()
      warn_if_backend_required(bufnr)
    end)
  end
end

--- It gives way to any mapping of the user's, of the key or to the action.
---@param bufnr integer
local function map_undo(bufnr)
  local key, action = "<LocalLeader>u", "<Plug>(flemma-tool-undo)"
  vim.api.nvim_buf_call(bufnr, function()
    if not vim.g.no_plugin_maps and vim.fn.hasmapto(action, "n") == 0 and vim.fn.maparg(key, "n") == "" then
      vim.keymap.set("n", key, action, { buffer = bufnr, desc = "Undo what this tool call changed" })
    end
  end)
end

---@param bufnr integer
return function(bufnr)
  modeline.protect(bufnr)
  map_undo(bufnr)
  require("flemma.sandbox.adapters.flemma").attach()
  local core, problem = require("flemma.sandbox.core.native").load()
  if not core then
    return require("flemma.sandbox.ui.notify").once(assert(problem), vim.log.levels.ERROR)
  end
  local group, edits = vim.api.nvim_create_augroup("flemma-sandbox-buffer", { clear = false }), 0
  vim.api.nvim_clear_autocmds({ group = group, buffer = bufnr })
  vim.api.nvim_create_autocmd({ "BufEnter", "TextChanged", "InsertLeave" }, {
    group = group,
    buffer = bufnr,
    callback = function()
      edits = edits + 1
      local latest = edits
      vim.defer_fn(function()
        if latest == edits then
          check(bufnr)
        end
      end, SETTLE_MS)
    end,
  })
  vim.api.nvim_create_autocmd("BufWipeout", {
    group = group,
    buffer = bufnr,
    callback = function()
      require("flemma.sandbox.settings.frontmatter").forget(bufnr)
      require("flemma.sandbox.run.refusals").forget(bufnr)
    end,
  })
  check(bufnr)
end
