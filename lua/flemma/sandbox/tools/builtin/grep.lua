--- The `grep` tool.
local define = require("flemma.sandbox.tools.builtin.define")
local searches = require("flemma.sandbox.tools.builtin.search")
local truncate = require("flemma.sandbox.tools.truncate")

local LIMIT = 100
local CLASSES = { d = "[0-9]", w = "[[:alnum:]_]", s = "[[:space:]]" }

--- Searches the files named on stdin, in directory $1, for Perl's pattern $2 or else POSIX's $3, and prints $4 lines.
--- xargs does not tell a bad pattern from no match, so the pattern is tried by itself first.
local SEARCH = [[
cd "$1" || exit
syntax=-P pattern=$2
echo x | grep -qP x 2>/dev/null || syntax=-E pattern=$3
echo | grep $syntax -e "$pattern" >/dev/null
[ $? -le 1 ] || exit 2
xargs -0 grep $syntax -nHIs -D skip -e "$pattern" -- 2>/dev/null | head -n "$4" | cut -b 1-6000
]]

---@param search flemma.tools.Search
---@param input { pattern: string, limit?: integer }
---@param directory string
---@param names string[]
---@param shown fun(line: string): string
local function search_in(search, input, directory, names, shown)
  if #names == 0 then
    return search:found_nothing("No matches found.")
  end
  local limit = math.min(input.limit or LIMIT, truncate.MAX_LINES)
  local arguments = { directory, input.pattern, (input.pattern:gsub("\\(.)", CLASSES)), tostring(limit + 1) }
  search:run(SEARCH, arguments, "./" .. table.concat(names, "\0./") .. "\0", function(output)
    local lines = {}
    for line in output:gmatch("[^\n]+") do
      lines[#lines + 1] = truncate.truncate_line(shown((line:gsub("^%./", ""):gsub("\r$", "")))).text
    end
    if #lines == 0 then
      return search:found_nothing("No matches found.")
    end
    search:finish(lines, limit, "matches")
  end)
end

return define({
  { name = "pattern", kind = "name", help = "A regular expression" },
  searches.PATH,
  { name = "glob", kind = "text", help = "Search only the files that match it, such as *.{c,h}", optional = true },
  { name = "limit", kind = "count", help = "How many lines to show; 100 by default", optional = true },
}, {
  description = "Find lines in files, leaving out the files that git ignores",
  capabilities = { "reads" },
  execute = searches.tool(function(search, input)
    search:list(1, function(entries)
      if not entries then
        local name = vim.fs.basename(search.root)
        return search_in(search, input, vim.fs.dirname(search.root), { name }, function(line)
          return search.given .. line:sub(#name + 1)
        end)
      end
      search:files(input.glob, function(names)
        search_in(search, input, search.root, names, function(line)
          return search:shown(line)
        end)
      end)
    end)
  end),
})
