--- `:Flemma sandbox:allow`: the narrow answer to a refusal. The call may then run again, still confined.
local api = require("flemma.sandbox.api")
local config = require("flemma.sandbox.settings.config")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")
local refusals = require("flemma.sandbox.run.refusals")
local text = require("flemma.sandbox.ui.text")

local ERROR, WARN = vim.log.levels.ERROR, vim.log.levels.WARN

---@alias flemma.sandbox.OfferKind "file"|"directory"|"new file"|"new directory"
---@alias flemma.sandbox.Offer { path: string, kind: flemma.sandbox.OfferKind }

local REMARKS = {
  file = "",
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
    return refusal.call ~= nil and contains(path, refusal.target) and api.is_path_writable(refusal.target, bufnr)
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

--- Why the Plan would still refuse the path, were it granted.
---@param bufnr integer?
---@param path string
---@return string?
local function objection(bufnr, path)
  local entries = { ["$append"] = native.require().literal(path) }
  local after, problem = api.explain(path, bufnr, { sandbox = { policy = { rw_paths = entries } } })
  return problem or after and not after.writable and after.access ~= "staged" and after.rule or nil
end

---@param bufnr integer?
---@param offer flemma.sandbox.Offer
local function grant(bufnr, offer)
  local problem = create(offer) or objection(bufnr, offer.path)
  if problem then
    return notify(("Cannot grant %s: %s"):format(offer.path, problem), ERROR)
  end
  config.grant(bufnr, offer.path)
  notify(("%s is writable %s until Neovim exits"):format(offer.path, bufnr and "for this chat" or "outside chats"))
  if bufnr then
    offer_to_run_again(bufnr, offer.path)
  end
end

---@param bufnr integer?
---@param targets string[]
local function choose(bufnr, targets)
  local list = offers(targets)
  if #list == 0 then
    return notify("No refusal here can be mended by a grant; name a path to grant", WARN)
  end
  local function label(offer)
    return text.inert(offer.path) .. REMARKS[offer.kind]
  end
  vim.ui.select(list, { prompt = "Make writable until Neovim exits:", format_item = label }, function(chosen)
    if chosen then
      grant(bufnr, chosen)
    end
  end)
end

---@param bufnr integer?
---@param path string
local function grant_named(bufnr, path)
  local answer, problem = api.explain(path, bufnr)
  if not answer then
    notify(tostring(problem), ERROR)
  elseif answer.writable or answer.access == "staged" then
    notify(answer.text)
  elseif answer.secret then -- only by name: a command should not be able to get a key onto a list of offers
    config.grant(bufnr, answer.path, "ro_paths")
    notify(("%s is readable %s until Neovim exits"):format(answer.path, bufnr and "for this chat" or "outside chats"))
  elseif not answer.grantable then
    notify(("Cannot grant %s: %s"):format(answer.path, answer.rule), ERROR)
  elseif vim.uv.fs_stat(answer.path) then
    grant(bufnr, offers_for(answer.path)[1])
  else
    choose(bufnr, { answer.path })
  end
end

---@param bufnr integer?
---@param path string
return function(bufnr, path)
  if path ~= "" then
    return grant_named(bufnr, path)
  end
  local targets = {}
  for _, refusal in ipairs(refusals.latest(bufnr)) do
    local answer = refusal.grantable and api.explain(refusal.target, bufnr)
    targets[#targets + 1] = answer and answer.grantable and answer.path or nil
  end
  choose(bufnr, targets)
end
