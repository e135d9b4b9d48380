--- The `ls` tool.
local define = require("flemma.sandbox.tools.builtin.define")
local file = require("flemma.sandbox.tools.builtin.file")
local searches = require("flemma.sandbox.tools.builtin.search")

local LIMIT, DEEPEST = 500, 10

--- The shallowest entries are kept, so that one large directory cannot crowd out its neighbours.
---@param entries flemma.sandbox.Entry[]
---@param limit integer
---@return string[] lines the first `limit` in the order to show
local function arrange(entries, limit)
  local rows = vim.tbl_map(function(entry)
    local is_directory = entry.type == "directory"
    return {
      line = entry.name .. (is_directory and "/" or ""),
      depth = select(2, entry.name:gsub("/", "")),
      order = ("%d%s\0%s"):format(is_directory and 0 or 1, entry.name:lower(), entry.name),
    }
  end, entries)
  table.sort(rows, function(a, b)
    return a.depth < b.depth or (a.depth == b.depth and a.order < b.order)
  end)
  local kept = vim.list_slice(rows, 1, math.min(limit, #rows))
  table.sort(kept, function(a, b)
    return a.order < b.order
  end)
  kept[#kept + 1] = rows[limit + 1]
  return vim.tbl_map(function(row)
    return row.line
  end, kept)
end

return define({
  file.PATH,
  { name = "max_depth", kind = "count", help = "How many levels to list, from 1 to 10", optional = true },
  { name = "limit", kind = "count", help = "How many entries to show; 500 by default", optional = true },
}, {
  description = "List a directory, its directories first",
  capabilities = { "reads" },
  execute = searches.tool(function(search, input)
    search:list(math.min(input.max_depth or 1, DEEPEST), function(entries)
      if not entries then
        return search:fail("Not a directory: " .. search.given)
      end
      search:finish(arrange(entries, input.limit or LIMIT), input.limit or LIMIT, "entries")
    end)
  end),
})
