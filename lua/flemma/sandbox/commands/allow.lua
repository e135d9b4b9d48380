--- `:Flemma sandbox:allow`: the narrow answer to a refusal. The call may then run again, still confined. The program
--- judges and keeps the grant; this finds out what is meant, and for which sandbox.
local api = require("flemma.sandbox.api")
local config = require("flemma.sandbox.settings.config")
local host = require("flemma.sandbox.core.host")
local lasting = require("flemma.sandbox.run.lasting")
local notify = require("flemma.sandbox.ui.notify")
local program = require("flemma.sandbox.core.program")
local refusals = require("flemma.sandbox.run.refusals")
local states = require("flemma.sandbox.settings.state")
local text = require("flemma.sandbox.ui.text")

local M = {}

local ERROR, WARN = vim.log.levels.ERROR, vim.log.levels.WARN

---@alias flemma.sandbox.OfferKind "file"|"directory"|"new file"|"new directory"|"host"

---@class flemma.sandbox.Offer
---@field path string
---@field kind flemma.sandbox.OfferKind
---@field live flemma.sandbox.LiveOffer?
---@field read boolean? it would only become readable

--- The value of each option that was given, or true.
---@alias flemma.sandbox.AllowOptions table<string, string|true>

--- Whether each takes a value.
local OPTIONS = {
  ["--always"] = false,
  ["--list"] = false,
  ["--name"] = true,
  ["--publish"] = true,
  ["--read"] = false,
  ["--revoke"] = false,
  ["--save"] = false,
  ["--ssh"] = true,
}

local REMARKS = {
  file = "",
  host = "  (a host)",
  directory = "  (the whole directory)",
  ["new file"] = "  (as a new, empty file)",
  ["new directory"] = "  (as a new directory)",
}

---@param directory string
---@param path string
---@return boolean
local function contains(directory, path)
  return directory == "/" or vim.startswith(path .. "/", directory .. "/")
end

--- Only what exists can be granted: a missing path needs its directory, or has to be created.
---@param target string
---@return flemma.sandbox.Offer[]
local function offers_for(target)
  if not vim.startswith(target, "/") then
    return { { path = target, kind = "host" } }
  end
  local found = vim.uv.fs_stat(target)
  if found then
    return { { path = target, kind = found.type == "directory" and "directory" or "file" } }
  end
  local missing, parent = target, vim.fs.dirname(target)
  while not vim.uv.fs_stat(parent) do
    missing, parent = parent, vim.fs.dirname(parent)
  end
  if missing ~= target then
    return { { path = missing, kind = "new directory" } }
  end
  return {
    { path = parent, kind = "directory" },
    { path = target, kind = "new file" },
    { path = target, kind = "new directory" },
  }
end

--- Home is never offered: it takes no more than a refused write to get it onto this list.
---@param targets string[]
---@return flemma.sandbox.Offer[]
local function offers(targets)
  local home = vim.uv.fs_realpath(vim.uv.os_homedir() or "/") or "/"
  local list, seen = {}, {}
  for _, target in ipairs(targets) do
    for _, offer in ipairs(offers_for(target)) do
      if not seen[offer.kind .. offer.path] and not contains(offer.path, home) then
        seen[offer.kind .. offer.path] = true
        table.insert(list, offer)
      end
    end
  end
  return list
end

---@param bufnr integer
---@param path string
local function offer_to_run_again(bufnr, path)
  local refused = vim.iter(refusals.latest(bufnr)):find(function(refusal)
    return refusal.call ~= nil
      and contains(path, refusal.target)
      and (refusal.kind ~= "write" or api.is_path_writable(refusal.target, bufnr))
  end)
  if not refused then
    return
  end
  local prompt = ("Run %s again, with the grant?"):format(text.inert(refused.call))
  vim.ui.select({ "Run it again", "Not now" }, { prompt = prompt }, function(_, index)
    local theirs = require("flemma.sandbox.core.flemma_nvim").in_charge()
    local runner = theirs and "flemma.sandbox.adapters.flemma.calls" or "flemma.sandbox.calls.conversation"
    if index == 1 and not require(runner).rerun(bufnr, refused.call) then
      notify("That call is no longer in the chat", WARN)
    end
  end)
end

---@param offer flemma.sandbox.Offer
---@return string? problem
local function create(offer)
  if offer.kind == "new directory" then
    return select(2, vim.uv.fs_mkdir(offer.path, tonumber("777", 8)))
  elseif offer.kind == "new file" then
    local fd, problem = vim.uv.fs_open(offer.path, "wx", tonumber("666", 8))
    return fd and select(2, vim.uv.fs_close(fd)) or problem
  end
end

---@param bufnr integer?
---@param options flemma.sandbox.AllowOptions
---@param target string?
---@return table? report
local function ask_program(bufnr, options, target)
  local words = { "--json" }
  for option, value in pairs(options) do
    table.insert(words, value == true and option or option .. "=" .. value)
  end
  local argv, problem = states.program_argv("allow", vim.list_extend(words, { "--", target }), bufnr)
  local report
  if argv then
    report, problem = program.records(vim.list_slice(argv, 2))
  end
  if not report or report.error then
    return notify(report and report.error or (tostring(problem):gsub("^flemma%-sandbox: ", "")), ERROR)
  end
  return report
end

---@param bufnr integer?
---@param options flemma.sandbox.AllowOptions
---@param target string?
---@return boolean done
local function carry_out(bufnr, options, target)
  local report = ask_program(bufnr, options, target)
  if report and report.lines then
    local lines = #report.lines > 0 and report.lines or { { { "Nothing is granted." } } }
    require("flemma.sandbox.ui.window").show({ title = "Grants", lines = lines })
  elseif report then
    notify(report.text, not report.live and WARN or nil)
  end
  if report and report.changed then
    config.changed("allow", bufnr)
    if bufnr and not options["--name"] and not options["--revoke"] then
      offer_to_run_again(bufnr, report.target)
    end
  end
  return report ~= nil
end

---@param bufnr integer?
---@param options flemma.sandbox.AllowOptions
---@param list flemma.sandbox.Offer[]
local function choose(bufnr, options, list)
  if #list == 0 then
    return notify("No refusal here can be mended by a grant; name a path or HOST:PORT to grant", WARN)
  end
  local function label(offer)
    local whose = offer.live and offer.live.agent and offer.live.agent .. ": " or ""
    return whose .. text.inert(offer.path) .. REMARKS[offer.kind] .. (offer.read and "  (to read)" or "")
  end
  local prompt = options["--always"] and "Grant to the project, for good:" or "Grant until Neovim exits:"
  vim.ui.select(list, { prompt = prompt, format_item = label }, function(chosen)
    local problem = chosen and create(chosen)
    if chosen and problem then
      notify(("Cannot grant %s: %s"):format(chosen.path, problem), ERROR)
    elseif chosen and chosen.live then
      options["--name"], options["--read"] = chosen.live.agent, chosen.read or options["--read"]
      if carry_out(bufnr, options, chosen.path) then
        refusals.withdraw(chosen.live.id)
      end
    elseif chosen and not carry_out(bufnr, options, chosen.path) and vim.startswith(chosen.kind, "new") then
      os.remove(chosen.path)
    end
  end)
end

---@param bufnr integer?
---@return string[]
local function refused_targets(bufnr)
  local targets = {}
  for _, refusal in ipairs(refusals.latest(bufnr)) do
    local grantable = refusal.grantable and not refusal.offer
    if grantable and refusal.kind == "network" then
      local answer = api.explain_host(refusal.target, bufnr)
      targets[#targets + 1] = answer and not answer.reachable and answer.target or nil
    elseif grantable then
      local answer = api.explain(refusal.target, bufnr)
      targets[#targets + 1] = answer and answer.grantable and answer.path or nil
    end
  end
  return targets
end

--- Adds those of the chat's jobs, and of the agents, which belong to no chat.
---@param list flemma.sandbox.Offer[]
---@param bufnr integer?
---@param name string? of the only agent that is meant
---@return flemma.sandbox.Offer[]
local function with_live_offers(list, bufnr, name)
  local seen = {}
  for _, offer in ipairs(list) do
    seen[vim.inspect({ offer.path, false })] = true
  end
  for _, owner in ipairs({ 0, bufnr }) do
    for _, refusal in ipairs(refusals.latest(owner)) do
      local live = refusal.offer or {}
      local key = vim.inspect({ live.path, refusal.kind == "read", live.agent })
      if
        live.path
        and not seen[key]
        and (live.agent or owner == (bufnr or 0))
        and live.agent == (name or live.agent)
      then
        local kind = refusal.kind == "network" and "host" or live.directory and "directory" or "file"
        seen[key], list[#list + 1] = true, { path = live.path, kind = kind, live = live, read = refusal.kind == "read" }
      end
    end
  end
  return list
end

--- The sandbox of the agent that runs in the current buffer, if that is a terminal.
---@return string?
local function agent_here()
  local terminal = vim.bo.buftype == "terminal" and vim.b.terminal_job_pid
  for _, sandbox in ipairs(terminal and lasting.list() or {}) do
    for _, call in ipairs(sandbox.agent and sandbox.calls or {}) do
      local pid = call.pid
      while pid > 1 and pid ~= terminal do
        local found, process = pcall(vim.api.nvim_get_proc, pid)
        pid = found and type(process) == "table" and process.ppid or 0
      end
      if pid == terminal then
        return sandbox.name
      end
    end
  end
end

--- Options come first. The rest is one name, taken literally; only `--always` may follow it.
---@param line string
---@return flemma.sandbox.AllowOptions?
---@return string rest or the problem
local function parse(line)
  local options = {}
  while vim.startswith(line, "--") do
    local option, rest = line:match("^([^%s=]+)=?%s*(.*)$")
    if option == "--" then
      return options, rest
    elseif OPTIONS[option] == nil then
      return nil, ("sandbox:allow has no option %s; it has %s"):format(option, table.concat(M.options(""), ", "))
    elseif OPTIONS[option] and rest == "" then
      return nil, option .. " needs a value"
    elseif OPTIONS[option] then
      options[option], line = rest:match("^(%S+)%s*(.*)$")
    else
      options[option], line = true, rest
    end
  end
  local before = not vim.uv.fs_lstat(host.absolute(line)) and line:match("^(.-)%s+%-%-always$")
  options["--always"] = before and true or options["--always"]
  return options, before or line
end

--- Grants files to the project for good, and offers to run again the call that was refused the first. The user has
--- just been told what that means, so it speaks only of what goes wrong.
---@param bufnr integer?
---@param paths string[]
---@return string[] granted
function M.for_project(bufnr, paths)
  local granted = vim.tbl_filter(function(path)
    local report = ask_program(bufnr, { ["--always"] = true }, path)
    if report and not report.live then
      notify(report.text, WARN)
    end
    return report ~= nil
  end, paths)
  config.changed("allow", bufnr)
  if bufnr and granted[1] then
    vim.schedule(function()
      offer_to_run_again(bufnr, granted[1])
    end)
  end
  return granted
end

---@param lead string
---@return string[]
function M.options(lead)
  return vim.fn.sort(vim.tbl_filter(function(option)
    return vim.startswith(option, lead)
  end, vim.tbl_keys(OPTIONS)))
end

---@param bufnr integer?
---@param line string
function M.run(bufnr, line)
  local options, word = parse(line)
  if not options then
    return notify(word, ERROR)
  end
  options["--name"] = options["--name"] or agent_here()
  local lists = options["--list"] or options["--save"]
  local needs_no_word = options["--revoke"] or options["--publish"] or options["--ssh"] or lists
  local offers_nothing = options["--name"] or needs_no_word
  local path = host.absolute(word)
  local missing = not offers_nothing and not options["--read"] and not vim.uv.fs_stat(path) and api.explain(path, bufnr)
  if word == "" and needs_no_word then
    carry_out(bufnr, options)
  elseif word == "" then
    local past = options["--name"] and {} or offers(refused_targets(bufnr))
    choose(bufnr, options, with_live_offers(past, bufnr, options["--name"] --[[@as string?]]))
  elseif not vim.uv.fs_lstat(path) and api.explain_host(word, bufnr) then
    carry_out(bufnr, options, word)
  elseif missing and missing.grantable then
    choose(bufnr, options, offers({ missing.path }))
  else
    carry_out(bufnr, options, path)
  end
end

return M
