--- `:Flemma sandbox:ps` and `:Flemma sandbox:stop [NAME] [JOB]`
local host = require("flemma.sandbox.core.host")
local lasting = require("flemma.sandbox.run.lasting")
local native = require("flemma.sandbox.core.native")
local notify = require("flemma.sandbox.ui.notify")
local window = require("flemma.sandbox.ui.window")

local ERROR = vim.log.levels.ERROR

---@return string
local function own_name()
  return host.sandbox_name(host.current_chat())
end

local function ps()
  local sandboxes, complaint = lasting.list()
  if complaint then
    return notify(complaint, ERROR)
  end
  local name, ordered = own_name(), {}
  for _, sandbox in ipairs(sandboxes) do
    table.insert(ordered, sandbox.name == name and 1 or #ordered + 1, sandbox)
  end
  window.show({ title = "Sandboxes", lines = native.require().ps_page(ordered) })
end

--- A number alone is one of this chat's jobs.
---@param words string[]
---@return string name
---@return string? job
local function read_target(words)
  if #words == 0 or (#words == 1 and words[1]:find("^%d+$")) then
    return own_name(), words[1]
  end
  return words[1], words[2]
end

---@param line string
local function stop(line)
  local words = vim.split(line, "%s+", { trimempty = true })
  if #words > 2 then
    return notify("sandbox:stop takes a sandbox's name, a job's number, or both", ERROR)
  end
  local name, job = read_target(words)
  local subject = name ~= own_name() and "the sandbox " .. name
    or host.current_chat() and "this chat's sandbox"
    or "the sandbox outside chats"
  if #lasting.list(name) == 0 then
    return notify(("Nothing to stop: %s is not open. %s lists those that are"):format(subject, host.command("ps")))
  end
  lasting.stop(name, job, function(problem)
    if problem then
      return notify((problem:gsub("flemma%-sandbox ps", host.command("ps"))), ERROR)
    end
    notify(job and ("Stopped job %s of %s"):format(job, subject) or "Closed " .. subject)
  end)
end

---@param lead string
---@param words string[] the arguments before it
---@return string[]
local function complete_stop(lead, words)
  local candidates, owner = {}, words[1] or own_name()
  for _, sandbox in ipairs(#words < 2 and lasting.list(words[1]) or {}) do
    for place, job in ipairs(sandbox.name == owner and sandbox.jobs or {}) do
      table.insert(candidates, place, tostring(job.job))
    end
    candidates[#candidates + 1] = #words == 0 and sandbox.name or nil
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
end

---@type table<string, flemma.sandbox.Command>
return {
  ps = { run = ps, help = "List the lasting sandboxes and their jobs" },
  stop = { run = stop, complete = complete_stop, help = "Close this chat's sandbox or a named one, or end one job" },
}
