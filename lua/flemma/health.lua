--- `:checkhealth flemma` looks for exactly this file. It reports each problem with its fix.
local api = require("flemma.sandbox.api")
local backends = require("flemma.sandbox.backends.registry")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local states = require("flemma.sandbox.settings.state")
local text = require("flemma.sandbox.ui.text")

---@param problem string
---@param cure string?
local function give_up(problem, cure)
  vim.health.start("flemma-sandbox")
  vim.health.error(problem, cure)
end

--- The checks that `flemma-sandbox doctor` makes too.
---@param status table
local function check_shared(status)
  local state, section = states.get(), nil
  if not state then
    return give_up("Commands are refused", text.inert(status.error))
  end
  for _, finding in ipairs(state.request:doctor(status).findings) do
    if finding.section ~= section then
      section = finding.section
      vim.health.start("flemma-sandbox: " .. section:lower())
    end
    local report = vim.health[finding.level == "warning" and "warn" or finding.level]
    local message, cure = text.inert(finding.text), finding.cure and text.inert(finding.cure)
    if finding.level == "warning" or finding.level == "error" then
      report(message, cure)
    else
      report(cure and message .. ". " .. cure or message)
    end
  end
  state:release()
end

local function check_open_chats()
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    if vim.api.nvim_buf_is_loaded(bufnr) and host.is_chat(bufnr) then
      local name = text.inert(vim.fn.fnamemodify(host.file(bufnr) or ("buffer " .. bufnr), ":~:."))
      local problem = require("flemma.sandbox.settings.frontmatter").get(bufnr).problem
      if problem then
        vim.health.error(name .. ": tools are refused", "Correct the " .. problem)
      elseif api.status(bufnr).state == "untrusted" and not api.status(bufnr).project_refusal then
        vim.health.warn(
          name .. ": its frontmatter loosens the sandbox",
          ("Run %s in that buffer"):format(host.command("trust"))
        )
      end
    end
  end
end

local function check_adapters()
  local adapters = require("flemma.sandbox.adapters")
  for plugin, adapter in vim.spairs(adapters.active) do
    local report = ("%s has an adapter. Still unconfined:\n- %s"):format(
      plugin,
      table.concat(adapter.unconfined, "\n- ")
    )
    local asking = adapter.asking and text.inert(table.concat(adapter.asking(), ", ")) or ""
    vim.health.info(report .. (asking ~= "" and "\nThese ask first: " .. asking or ""))
  end
  for plugin, problem in vim.spairs(adapters.broken) do
    vim.health.error(plugin .. ": " .. problem)
  end
end

local function check()
  if vim.fn.has("nvim-0.10") == 0 then
    return give_up("This Neovim is too old", "Install Neovim 0.10 or later")
  end
  local core, problem = native.load()
  if not core then
    return give_up("The native module cannot be used", problem)
  end
  local ran, version = pcall(vim.fn.system, { native.program, "--version" })
  if not ran or vim.v.shell_error ~= 0 then
    local cure = ("Install the libraries that it names, or run `make clean build` in %s"):format(native.root)
    return give_up("The program does not start: " .. text.inert(vim.trim(version)), cure)
  end
  require("flemma.sandbox.adapters.flemma").attach()
  backends.forget()
  local status = api.status()
  check_shared(status)
  vim.health.start("flemma-sandbox: editor")
  vim.health.ok(("Neovim %s has loaded the native module"):format(tostring(vim.version())))
  if status.flemma_nvim and status.state == "confined" and #status.outside == 0 then
    vim.health.ok("All of flemma.nvim's tools run through this sandbox")
  elseif status.flemma_nvim and #status.outside > 0 then
    local names = text.inert(table.concat(status.outside, ", "))
    local cure = "Remove what replaces a built-in tool, or update flemma-sandbox. Approve the calls of others with care"
    vim.health[status.state == "bypassed" and "error" or "warn"](
      "flemma.nvim's tools that are not confined: " .. names,
      cure
    )
  elseif flemma_nvim.root() and not flemma_nvim.in_charge() then
    local cure = 'Put flemma.nvim on the runtimepath before anything requires "flemma", and call its setup()'
    vim.health.warn("flemma.nvim is installed, but not set up", cure)
  end
  check_adapters()
  if status.settings then
    check_open_chats()
  end
end

return { check = check }
