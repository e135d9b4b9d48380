--- The `:Flemma sandbox:` commands.
local api = require("flemma.sandbox.api")
local backends = require("flemma.sandbox.backends.registry")
local flemma_nvim = require("flemma.sandbox.core.flemma_nvim")
local host = require("flemma.sandbox.core.host")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")
local window = require("flemma.sandbox.ui.window")

local ERROR, WARN = vim.log.levels.ERROR, vim.log.levels.WARN

--- The chat whose policy a command is about.
local subject = host.current_chat

---@param lead string
---@return string[]
local function complete_path(lead)
  -- Vim's completion would run a command in backticks.
  return lead:find("`", 1, true) and {} or vim.fn.getcompletion(lead, "file")
end

local function enable()
  if flemma_nvim.in_charge() then
    return notify("flemma.nvim has the switch here: use :Flemma sandbox:enable", ERROR)
  end
  local state, problem = require("flemma.sandbox.settings.state").get(nil, { sandbox = true })
  local selection
  if state then
    backends.forget()
    selection, problem = backends.select(state.request)
  end
  if not selection then
    return notify("Cannot enable the sandbox. " .. tostring(problem), ERROR)
  end
  api.set_enabled(true)
  notify(("Enabled until Neovim exits (backend: %s)"):format(selection.name))
end

local function disable()
  if flemma_nvim.in_charge() then
    return notify("flemma.nvim has the switch here: use :Flemma sandbox:disable", ERROR)
  end
  local switched, problem = api.set_enabled(false)
  if not switched then
    return notify("Cannot disable the sandbox: " .. tostring(problem), ERROR)
  end
  notify("Off until Neovim exits: commands run unconfined", WARN)
end

local function reset()
  require("flemma.sandbox.settings.grants").drop()
  local forgotten, problem = native.require().forget_answers(tostring(vim.uv.os_getpid()))
  if not forgotten then
    notify("Hosts allowed for a buffer are still allowed: " .. tostring(problem), ERROR)
  end
  api.reset_enabled()
  if flemma_nvim.in_charge() then
    return notify("Grants dropped; the switch is flemma.nvim's, and stays as it is")
  end
  notify("Run-time changes dropped; the sandbox is " .. (api.is_enabled(subject()) and "enabled" or "disabled"))
end

local function status()
  backends.forget()
  local report = api.status(subject())
  report.sandboxes = require("flemma.sandbox.run.lasting").list(host.sandbox_name(subject()))
  window.show({ title = "flemma-sandbox", lines = native.require().status_page(report) })
end

---@param option string
local function trust(option)
  if option == "--revoke" then
    return require("flemma.sandbox.settings.trust").revoke()
  elseif option ~= "" then
    return notify("sandbox:trust takes only --revoke", ERROR)
  end
  require("flemma.sandbox.settings.trust").command(subject())
end

---@param path string
local function why(path)
  if path == "" then
    return notify("sandbox:why needs a path or HOST:PORT", ERROR)
  end
  local destination = not vim.uv.fs_lstat(path) and api.explain_host(path, subject())
  if destination then
    return notify(destination.text)
  end
  local answer, problem = api.explain(path, subject())
  notify(answer and answer.text or tostring(problem), not answer and ERROR or nil)
end

local function log()
  local records, complaint = require("flemma.sandbox.run.audit").latest(200)
  if complaint then
    notify(complaint, records and WARN or ERROR)
  end
  if records then
    window.show({ title = "Audit log", lines = native.require().log_page(records), at_end = true })
  end
end

---@param arguments string[] for the shell
local function in_terminal(arguments)
  local bufnr = subject()
  require("flemma.sandbox.run.terminal").open({ api.status(bufnr).shell or "/bin/sh", unpack(arguments) }, bufnr)
end

local function review()
  require("flemma.sandbox.review.stage").open(subject())
end

--- A command that takes `--force`, a path, or both.
---@param verb "apply"|"discard"
---@param help string
---@return flemma.sandbox.Command
local function decision(verb, help)
  return {
    run = function(args)
      local decide = require("flemma.sandbox.review.decide")
      local forced = (args .. " "):match("^%-%-force%s+(.-)%s?$")
      local path = forced or args
      local what = path == "" and "every staged change" or "the staged changes to " .. path
      if verb ~= "discard" or forced or decide.confirm(("Discard %s for good?"):format(what)) then
        local paths = path ~= "" and { host.absolute(path) } or nil
        decide.run(verb, { chat = subject(), force = forced ~= nil, paths = paths })
      end
    end,
    complete = function(lead)
      return vim.startswith(lead, "-") and { "--force" } or complete_path(lead)
    end,
    help = help,
  }
end

---@type table<string, flemma.sandbox.Command>
return {
  enable = { run = enable, help = "Switch the sandbox on until Neovim exits" },
  disable = { run = disable, help = "Switch it off until Neovim exits" },
  reset = { run = reset, help = "Drop enable, disable and every chat's grants" },
  status = { run = status, help = "Show what is in force, and why" },
  trust = {
    run = trust,
    complete = function()
      return { "--revoke" }
    end,
    help = "See and accept how the project's file, or this chat's frontmatter, loosens the policy",
  },
  why = { run = why, complete = complete_path, help = "Say why a path is writable or a host reachable, or not" },
  verify = {
    run = function()
      require("flemma.sandbox.commands.verify").command(subject())
    end,
    help = "Try what the policy forbids, for real, on decoys",
  },
  log = { run = log, help = "Show the audit log" },
  ps = require("flemma.sandbox.commands.lasting").ps,
  stop = require("flemma.sandbox.commands.lasting").stop,
  restore = require("flemma.sandbox.commands.restore"),
  review = { run = review, help = "Go through the staged changes" },
  apply = decision("apply", "Write the staged changes, or those at a path, to the project"),
  discard = decision("discard", "Drop the staged changes, or those at a path"),
  history = require("flemma.sandbox.commands.history").history,
  undo = require("flemma.sandbox.commands.history").undo,
  allow = {
    run = function(line)
      require("flemma.sandbox.commands.allow").run(subject(), line)
    end,
    complete = function(lead)
      return vim.startswith(lead, "-") and require("flemma.sandbox.commands.allow").options(lead) or complete_path(lead)
    end,
    help = "Grant a path, a host or a port to this chat or agent; with none, offer the last refusals",
  },
  run = {
    run = function(command)
      if command == "" then
        return notify("sandbox:run needs a command", ERROR)
      end
      in_terminal({ "-c", command })
    end,
    complete = function(lead)
      return lead:find("`", 1, true) and {} or vim.fn.getcompletion(lead, "shellcmd")
    end,
    help = "Run a shell command in the sandbox, in a terminal window",
  },
  agent = require("flemma.sandbox.commands.agent"),
  shell = {
    run = function()
      in_terminal({})
    end,
    help = "Open a shell in the sandbox",
  },
  image = {
    run = function()
      local argv, problem = require("flemma.sandbox.settings.state").program_argv("image", { "build" }, subject())
      if not argv then
        return notify(tostring(problem), ERROR)
      end
      require("flemma.sandbox.run.terminal").start(argv, "image build")
    end,
    help = "Build the container profile's image, in a terminal window",
  },
}
