--- What `ls`, `find` and `grep` share: where they start, which files they look at, and the shape of their results.
local file = require("flemma.sandbox.tools.builtin.file")
local files = require("flemma.sandbox.run.files")
local glob = require("flemma.sandbox.tools.glob")
local launch = require("flemma.sandbox.run.launch")
local query = require("flemma.sandbox.run.query")
local truncate = require("flemma.sandbox.tools.truncate")

local M = {}

local EXCLUDED = { ".git", "node_modules", "__pycache__", ".venv", "target", "dist", "build", "vendor" }

--- Prints each file below $1 and a NUL. The other arguments are find's tests for directories to pass over.
--- git leaves out what is ignored, but it also names files that are gone, and does not enter other repositories.
local LIST_FILES = [[
cd "$1" || exit
shift
exec 2>/dev/null
git check-ignore -q .
if [ $? = 1 ]; then
  git -c core.fsmonitor=false ls-files -z --cached --others --exclude-standard | xargs -0 sh -c '
    for name; do
      if [ -L "$name" ] || [ -f "$name" ]; then printf "./%s\0" "$name"
      elif [ -d "$name" ]; then find "./${name%/}" -name .git -prune -o \( -type f -o -type l \) -print0
      fi
    done' sh
else
  find . ! -name . \( -name .git "$@" \) -prune -o \( -type f -o -type l \) -print0
fi
exit 0
]]

---@type flemma.tools.Field
M.PATH =
  { name = "path", kind = "text", help = "Where to search; the chat file's directory by default", optional = true }

--- One call, which may take several launches.
---@class flemma.tools.Search
---@field ctx flemma.tools.Context
---@field given string the path as the caller gave it
---@field root string the same, absolute
---@field private done fun(result: flemma.tools.Result)
---@field private handle flemma.sandbox.Handle?
---@field private cancelled boolean?
local Search = {}
Search.__index = Search

---@param run fun(search: flemma.tools.Search, input: table)
---@return fun(input: table, ctx: flemma.tools.Context, done: function): function execute
function M.tool(run)
  return function(input, ctx, done)
    local given = type(input.path) == "string" and input.path ~= "" and input.path or "."
    local root = ctx.path.resolve(given, (ctx.get_config() or {}).cwd and ctx.cwd)
    local search = setmetatable({ ctx = ctx, given = given, root = root, done = done }, Search)
    run(search, input)
    return function()
      search:cancel()
    end
  end
end

function Search:cancel()
  self.cancelled = true
  if self.handle then
    self.handle:cancel()
  end
end

---@param message string?
function Search:fail(message)
  self.done({ success = false, error = message })
end

--- Shows as many of the lines as the limit and a result's size allow.
---@param lines string[]
---@param limit integer
---@param noun string
function Search:finish(lines, limit, noun)
  local cut = truncate.truncate_head(table.concat(lines, "\n", 1, math.min(#lines, limit)))
  local shown = math.min(cut.output_lines, #lines)
  local footer = ("[%d %s%s]"):format(shown, noun, shown < #lines and ", limit reached" or "")
  self.done({ success = true, output = shown > 0 and cut.content .. "\n\n" .. footer or footer })
end

---@param message string
function Search:found_nothing(message)
  self.done({ success = true, output = message })
end

--- Fails the call if the root is refused or missing.
---@param depth integer
---@param on_entries fun(entries: flemma.sandbox.Entry[]?) nil when the root is a file
function Search:list(depth, on_entries)
  self.handle = files.list(self.root, self.ctx.sandbox.options({ depth = depth }), function(outcome)
    if self.cancelled then
      return
    elseif outcome.errno == "ENOENT" then
      self:fail("Directory not found: " .. self.given)
    elseif outcome.error and outcome.errno ~= "ENOTDIR" then
      self.done(file.failure(outcome, "read", self.given))
    else
      on_entries(outcome.entries)
    end
  end)
end

--- Runs a shell script. With no backend nothing would keep it out of hidden directories, so then it fails.
---@param script string
---@param arguments string[]
---@param stdin string?
---@param on_output fun(output: string)
function Search:run(script, arguments, stdin, on_output)
  local opts = self.ctx.sandbox.options({ stdin = stdin })
  opts.audit.only_reads = true
  opts.require_confined = opts.require_confined or query.is_enabled(self.ctx.bufnr)
  self.handle = launch.start({ command = { "sh", "-c", script, "sh", unpack(arguments) } }, opts, function(result)
    if self.cancelled then
      return
    elseif result.error then
      self:fail("Sandbox error: " .. result.error)
    elseif result.truncated then
      self:fail(("%s holds too many files; search a directory inside it."):format(self.given))
    elseif result.code ~= 0 then
      self:fail(("Search failed with exit code %d: %s"):format(result.code, vim.trim(result.stderr)))
    else
      on_output(result.stdout)
    end
  end)
end

--- A path below the root, in a form that the other tools take.
---@param name string
---@return string
function Search:shown(name)
  return self.given == "." and name or self.given:gsub("/$", "") .. "/" .. name
end

--- Whether a path is, or lies in, something that one of the globs matches. Each directory is judged once.
---@param globs string[]
---@return fun(path: string): boolean
local function exclusion(globs)
  local tests, judged = vim.tbl_map(glob.compile, globs), {}
  local function is_excluded(path)
    for _, matches in pairs(tests) do
      if matches(path) then
        return true
      end
    end
    local parent = path:match("^(.*)/")
    if parent and judged[parent] == nil then
      judged[parent] = is_excluded(parent)
    end
    return judged[parent] == true
  end
  return is_excluded
end

--- The files below the root that match, relative to it and sorted.
---@param pattern string? a glob, which a leading `!` turns round
---@param on_names fun(names: string[])
function Search:files(pattern, on_names)
  local negated, wanted = (pattern or ""):match("^(!?)(.*)$")
  local matches, problem = glob.compile(wanted)
  if not matches then
    return self:fail(problem)
  end
  -- Models write a glob from the root or from their own directory alike.
  local either = self.given ~= "." and wanted:find("/", 1, true)
  local function is_wanted(name)
    return wanted == "" or (matches(name) or either and matches(self:shown(name)) or false) == (negated == "")
  end
  local arguments, excluded = { self.root }, (self.ctx.get_config() or {}).exclude or EXCLUDED
  for _, name in ipairs(excluded) do
    vim.list_extend(arguments, { "-o", "-name", name })
  end
  local is_excluded = exclusion(excluded)
  self:run(LIST_FILES, arguments, nil, function(output)
    local names, seen = {}, {}
    for name in output:gmatch("%./(%Z+)%z") do
      if not seen[name] and is_wanted(name) and not is_excluded(name) then
        seen[name], names[#names + 1] = true, name
      end
    end
    table.sort(names)
    on_names(names)
  end)
end

return M
