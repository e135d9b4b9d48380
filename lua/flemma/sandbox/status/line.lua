--- A few words for 'statusline'. A redraw must not wait, so this shows the last answer and works out the next.
local backends = require("flemma.sandbox.backends.registry")
local config = require("flemma.sandbox.settings.config")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local frontmatter = require("flemma.sandbox.settings.frontmatter")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local states = require("flemma.sandbox.settings.state")

local NETWORKS = { open = "", filtered = ", filtered", proxied = ", proxied", isolated = ", no network" }
local WORDS =
  { off = "off", unconfined = "UNCONFINED", untrusted = "untrusted", refusing = "error", bypassed = "BYPASSED" }
local FRESH_MS = 2000
local MOST_NAMED = 2

---@type table<integer, { key: string?, at: integer, text: string, busy: boolean?, stage: string?, staged: boolean? }>
local shown = {}

---@param bufnr integer?
---@return string
---@return table? status
local function describe(bufnr)
  local state = states.get(bufnr)
  if not state then
    return "sandbox: error"
  end
  local status = backends.status(state.request)
  state:release()
  if flemma_nvim.in_charge() then
    flemma_nvim.adapter.amend_status(status, bufnr)
  end
  local text = WORDS[status.state] or status.backend .. NETWORKS[status.net.mode]
  local outside = status.state ~= "off" and status.outside or {}
  if #outside > 0 then
    text = ("%s, %s not confined"):format(
      text,
      #outside > MOST_NAMED and #outside .. " tools" or table.concat(outside, " and ")
    )
  end
  return (("sandbox: " .. native.require().inert(text)):gsub("%%", "%%%%")), status
end

--- The count is not kept with the rest, since it changes with every run.
---@param entry { text: string, stage: string?, staged: boolean? }
---@param bufnr integer?
---@return string
local function with_pending(entry, bufnr)
  local count = entry.stage and require("flemma.sandbox.review.pending")(entry.stage, bufnr) or 0
  return (count > 0 or entry.staged) and ("%s, %d staged"):format(entry.text, count) or entry.text
end

-- A command that changes the state does not redraw status lines by itself.
vim.api.nvim_create_autocmd("User", {
  group = vim.api.nvim_create_augroup("flemma-sandbox-statusline", {}),
  pattern = { "FlemmaSandboxChanged", "FlemmaSandboxStage", "FlemmaToolFinished" },
  callback = vim.schedule_wrap(function()
    vim.cmd.redrawstatus({ bang = true })
  end),
})

---@param buffer integer? the current chat by default
---@return string
return function(buffer)
  local bufnr, invalid = states.buffer(buffer or host.current_chat())
  if not native.load() then
    return "sandbox: not built"
  elseif invalid then
    return "sandbox: error"
  end
  local entry = shown[bufnr or 0] or { at = 0, text = "sandbox: ..." }
  local edits = bufnr and vim.api.nvim_buf_get_changedtick(bufnr) or 0
  local theirs = flemma_nvim.in_charge() and flemma_nvim.adapter.fingerprint() or ""
  local key = ("%d %d %s %s"):format(config.generation, edits, host.workspace(), theirs)
  shown[bufnr or 0] = entry
  if entry.busy or (entry.key == key and vim.uv.now() - entry.at < FRESH_MS) then
    return with_pending(entry, bufnr)
  end
  local returned = false
  local function update()
    entry.key, entry.at, entry.busy = key, vim.uv.now(), false
    local text, status = describe(bufnr)
    entry.text, entry.stage = text, status and status.stage
    entry.staged = status and status.staged and status.state == "confined"
    if returned then
      vim.cmd.redrawstatus({ bang = true })
    end
  end
  entry.busy = true
  if bufnr then
    frontmatter.when_ready(bufnr, update)
  else
    update()
  end
  returned = true
  return with_pending(entry, bufnr)
end
