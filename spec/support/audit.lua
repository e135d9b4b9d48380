-- The audit log, as it lies on disk.

local world = require("spec.support.world")

local M = {}

function M.directory()
  return world.state .. "/flemma-sandbox/log"
end

function M.files()
  return vim.fn.glob(M.directory() .. "/*.jsonl", true, true)
end

--- The records of one event, oldest first. Raises at a line that is not JSON.
function M.records(event)
  local records = {}
  for _, file in ipairs(M.files()) do
    for line in io.lines(file) do
      local record = line ~= "" and vim.json.decode(line)
      records[#records + 1] = record and record.event == event and record or nil
    end
  end
  return records
end

return M
