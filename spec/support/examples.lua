-- The examples in the README and under doc/. Each is { page, line, language, text }.

local fs = require("spec.support.fs")
local world = require("spec.support.world")

local M = {}

--- Given a line that opens a block, each of these returns its language and a test for the line that ends it.
local OPENERS = {
  md = function(line)
    local fence, language = line:match("^%s*(```+)(%w*)$")
    return language, function(later)
      return vim.trim(later) == fence
    end
  end,
  txt = function(line)
    return (" " .. line):match(" >(%l*)$"), function(later)
      return later:find("^%S")
    end
  end,
}

--- A command within a sentence counts if it has an option, and no placeholder.
local function inline_commands(line)
  return vim.iter(line:gmatch("`(flemma%-sandbox [^`]*)`")):filter(function(command)
    return command:find(" %-%-%l") and not command:find("%u") and not command:find("%.%.%.")
  end)
end

local function read_page(page, text, opens)
  local found, lines, at = {}, vim.split(text, "\n"), 1
  while lines[at] do
    local first, language, ends = at, opens(lines[at])
    at = at + 1
    if language then
      while not ends(assert(lines[at], ("%s:%d: the block never ends"):format(page, first))) do
        at = at + 1
      end
      local body = table.concat(lines, "\n", first + 1, at - 1)
      local indent = ("\n" .. body):match("\n( *)%S") or ""
      body = vim.trim((("\n" .. body):gsub("\n" .. indent, "\n")))
      table.insert(found, { page = page, line = first, language = language, text = body })
      at = at + (lines[at]:find("^%s*```") and 1 or 0) -- in a help file, the line that ends a block may open the next
    else
      inline_commands(lines[first]):each(function(command)
        table.insert(found, { page = page, line = first, language = "sh", text = command })
      end)
    end
  end
  return found
end

function M.all()
  local found = {}
  for _, pattern in ipairs({ "README.md", "doc/*.md", "doc/*.txt", "doc/examples/**/*.{lua,json,chat}" }) do
    for _, path in ipairs(vim.fn.globpath(world.checkout, pattern, true, true)) do
      local page, extension, text = path:sub(#world.checkout + 2), path:match("%w+$"), assert(fs.read(path))
      local whole = { { page = page, line = 1, language = extension, text = text } }
      vim.list_extend(found, OPENERS[extension] and read_page(page, text, OPENERS[extension]) or whole)
    end
  end
  return found
end

--- The first example that has `words` in it.
function M.containing(words)
  return assert(
    vim.iter(M.all()):find(function(example)
      return example.text:find(words, 1, true)
    end),
    "no example has " .. words
  )
end

return M
