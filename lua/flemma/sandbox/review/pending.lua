--- How many changes wait on a stage. It answers with the last count, and works out the next in the background.
local query = require("flemma.sandbox.review.query")

---@type table<string, { count: integer, stamp: string?, busy: boolean? }>
local known = {}

--- Whatever changes a stage writes its lock file.
---@param stage string
---@return string? stamp nil when there is no stage
local function stamp_of(stage)
  local lock = vim.uv.fs_stat(stage .. "/lock")
  return lock and ("%d.%d"):format(lock.mtime.sec, lock.mtime.nsec)
end

---@param stage string its directory
---@param chat integer?
---@return integer
return function(stage, chat)
  local stamp, entry = stamp_of(stage), known[stage] or { count = 0 }
  known[stage] = stamp and entry
  if stamp and stamp ~= entry.stamp and not entry.busy then
    entry.busy, entry.stamp = true, stamp
    query("list", { chat = chat, count_only = true }, function(report)
      entry.busy, entry.count = false, report.stage == stage and report.pending or entry.count
      vim.cmd.redrawstatus({ bang = true })
    end)
  end
  return stamp and entry.count or 0
end
