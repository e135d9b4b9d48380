--- The `ls` tool.
local define = require("flemma.sandbox.tools.builtin.define")
local file = require("flemma.sandbox.tools.builtin.file")
local searches = require("flemma.sandbox.tools.builtin.search")

local LIMIT, DEEPEST = 500, 10

---@param entries flemma.sandbox.Entry[]
---@return string[] keys which sort directories first, and then by name in any case; the line follows the last NUL
local function sort_keys(entries)
  local keys = vim.tbl_map(function(entry)
    local is_directory = entry.type == "directory"
    return ("%d%s\0%s%s"):format(is_directory and 0 or 1, entry.name:lower(), entry.name, is_directory and "/" or "")
  end, entries)
  table.sort(keys)
  return keys
end

--- The shallowest entries are kept, so that one large directory cannot crowd out its neighbours.
---@param entries flemma.sandbox.Entry[]
---@param limit integer
---@return string[] lines the first `limit` in the order to show, and one more if there are any
local function arrange(entries, limit)
  local levels, keys = {}, {}
  for _, entry in ipairs(entries) do
    local depth = select(2, entry.name:gsub("/", "")) + 1
    levels[depth] = levels[depth] or {}
    table.insert(levels[depth], entry)
  end
  for _, level in ipairs(levels) do
    vim.list_extend(keys, #keys <= limit and sort_keys(level) or {})
  end
  local kept = vim.list_slice(keys, 1, math.min(limit, #keys))
  table.sort(kept)
  kept[#kept + 1] = keys[limit + 1]
  return vim.tbl_map(function(key)
    return key:match("%z(.*)")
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
