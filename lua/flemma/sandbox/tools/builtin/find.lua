--- The `find` tool.
local define = require("flemma.sandbox.tools.builtin.define")
local searches = require("flemma.sandbox.tools.builtin.search")

local LIMIT = 500

return define({
  { name = "pattern", kind = "name", help = "A glob, such as *.lua or src/**/*.{c,h}" },
  searches.PATH,
  { name = "limit", kind = "count", help = "How many files to show; 500 by default", optional = true },
}, {
  description = "Find files by name, leaving out those that git ignores",
  capabilities = { "reads" },
  execute = searches.tool(function(search, input)
    search:list(1, function(entries)
      if not entries then
        return search:fail("Not a directory: " .. search.given)
      end
      search:files(input.pattern, function(names)
        if #names == 0 then
          return search:found_nothing("No files found matching pattern.")
        end
        local lines = vim.tbl_map(function(name)
          return search:shown(name)
        end, names)
        search:finish(lines, input.limit or LIMIT, "files")
      end)
    end)
  end),
})
