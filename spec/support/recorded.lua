-- The history, as the editor's specs need it.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- Makes an entry.
function M.sh(script)
  process.output({ process.PROGRAM, "run", "--", "sh", "-c", script })
end

--- Of the entries, oldest first.
function M.labels()
  local entries = vim.json.decode(process.output({ process.PROGRAM, "history", "--json" })).entries
  return vim.fn.reverse(vim.tbl_map(function(entry)
    return entry.label
  end, entries))
end

--- Leaves no way to make the project's store.
function M.obstruct()
  fs.chmod(fs.mkdir(world.state .. "/flemma-sandbox/history"), "500")
end

--- Does something that ends in a message, and returns the message.
function M.told(action, ...)
  local count = #world.notifications
  action(...)
  return world.eventually(function()
    return world.notifications[count + 1]
  end).message
end

return M
