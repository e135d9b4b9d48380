--- One call of another plugin's tool, written as straight code on top of the public read, write, list and run.
local api = require("flemma.sandbox.api")
local consent = require("flemma.sandbox.adapters.consent")
local host = require("flemma.sandbox.core.host")

local M = {}

local SEARCH_SECONDS = 60

--- The audit of a command of our own that changes nothing.
M.READING = { only_reads = true }

---@class flemma.sandbox.Call
---@field tool string its name in the log
---@field approved_by string the plugin, which starts `tool`; or "user", once they are known to have been asked
---@field directory string where relative paths start
---@field notes string[] for the model
---@field package cleanups fun()[]
---@field package resume fun(...)? nil when the caller is waiting
---@field package handle flemma.sandbox.Handle?
---@field package over boolean?
local Call = {}
Call.__index = Call

--- Ends the call with an error for the model.
---@param format string
function M.fail(format, ...)
  error({ message = format:format(...) }, 0)
end

--- An argument that has to be text.
---@param input table
---@param name string
---@param default string?
---@return string
function M.text(input, name, default)
  local value = input[name]
  if value == nil or value == vim.NIL then
    value = default
  end
  return type(value) == "string" and value or M.fail("%s must be a string", name) or ""
end

--- Unlike the plugins, this expands no variable: an error message would give its value to the model.
---@param path string
---@return string
function Call:path(path)
  if path == "" or path:find("\0", 1, true) then
    M.fail("the path is empty, or holds a NUL byte")
  end
  return vim.fs.normalize(host.absolute(path, self.directory), { expand_env = false })
end

--- Waits for the first call of the function that `start` is given, and returns its arguments.
---@param start fun(resume: fun(...))
---@return any ...
function Call:await(start)
  local resume = vim.schedule_wrap(assert(self.resume, "this tool needs a callback"))
  local answered
  start(function(...)
    if not answered then
      answered = true
      resume(...)
    end
  end)
  return coroutine.yield()
end

--- Runs `cleanup` when the call ends, however it ends.
---@param cleanup fun()
function Call:defer(cleanup)
  table.insert(self.cleanups, 1, cleanup)
end

--- Fails unless the user lets the call go on without undo.
---@private
---@param subject string|string[] a path or an argv
---@param why string
function Call:seek_approval(subject, why)
  local input = type(subject) == "table" and { command = table.concat(subject, " ") } or { path = subject }
  local refusal = self:await(function(resume)
    self:defer(consent.ask_without_undo(self.tool, input, why, resume))
  end)
  self.approved_by = refusal and M.fail("%s", refusal) or "user"
end

---@private
---@param operation function of the public interface
---@param given any[] the arguments before the options
---@param opts table?
---@return table result
function Call:perform(operation, given, opts)
  local audit = { tool = self.tool, approved_by = self.approved_by }
  local defaults = { cwd = self.directory, require_confined = api.is_enabled(), audit = audit }
  local arguments = vim.list_extend(vim.list_slice(given), { vim.tbl_deep_extend("keep", opts or {}, defaults) })
  local result
  if self.resume then
    result = self:await(function(resume)
      table.insert(arguments, resume)
      self.handle = operation(unpack(arguments))
    end)
  else
    result = operation(unpack(arguments)):wait() or M.fail("it was interrupted")
  end
  if result.unrecorded and self.resume then
    self:seek_approval(given[1], result.error)
    return self:perform(operation, given, opts)
  end
  vim.list_extend(self.notes, result.notes)
  self.notes[#self.notes + 1] = result.changes
  return result
end

---@param result flemma.sandbox.FileResult
---@param verb string
---@param path string
local function check(result, verb, path)
  if result.refusal then
    M.fail("Sandbox: %s denied (%s): %s", verb, result.refusal.rule, path)
  elseif result.error then
    M.fail("Cannot %s %s: %s", verb, path, result.error)
  end
end

---@param path string
---@param optional boolean? a file that is not there then gives nil
---@return string?
function Call:read(path, optional)
  local result = self:perform(api.read, { path })
  if not (optional and result.errno == "ENOENT") then
    check(result, "read", path)
  end
  return result.content
end

---@param path string
---@param content string
function Call:write(path, content)
  check(self:perform(api.write, { path, content }), "write", path)
end

--- What is at a path, and its entries if that is a directory.
---@param path string
---@return "directory"|"file"|nil
---@return flemma.sandbox.Entry[]?
function Call:look(path)
  local result = self:perform(api.list, { path })
  if result.errno == "ENOENT" or result.errno == "ENOTDIR" then
    return result.errno == "ENOTDIR" and "file" or nil
  end
  check(result, "read", path)
  return "directory", result.entries
end

--- Fails only if the command does not start, or runs out of time.
---@param argv string[]
---@param opts flemma.sandbox.RunOptions?
---@return flemma.sandbox.Result
function Call:run(argv, opts)
  local result = self:perform(api.run, { argv }, vim.tbl_extend("keep", opts or {}, { timeout = SEARCH_SECONDS }))
  if result.error then
    M.fail("The sandbox did not start the command: %s", result.error)
  elseif result.timed_out then
    M.fail("%sThe command ran out of time, and was stopped.", result.stdout:gsub("[^\n]$", "%0\n"))
  end
  return result
end

--- The output of a command that has to succeed.
---@param argv string[]
---@param opts flemma.sandbox.RunOptions?
---@return string
function Call:must(argv, opts)
  local result = self:run(argv, opts)
  if result.code ~= 0 then
    M.fail("%s failed: %s", argv[1], vim.trim(result.stderr ~= "" and result.stderr or result.stdout))
  end
  return result.stdout
end

--- Runs a model's own command. Gives its output followed by the sandbox's notes, and its status.
---@param argv string[] the command comes last
---@param directory string
---@param timeout_ms number?
---@return string
---@return integer
function Call:script(argv, directory, timeout_ms)
  local result = self:run(argv, {
    cwd = directory,
    timeout = timeout_ms and timeout_ms > 0 and timeout_ms / 1000 or 1e9,
    merge_stderr = true,
    audit = { command = argv[#argv] },
  })
  return self:with_notes((result.stdout:gsub("\n$", ""))), result.code
end

--- The paths beneath a directory that match a glob. The names are streamed, since a tree can hold millions.
---@param directory string
---@param glob string relative to it
---@param opts { limit: integer, files_only: boolean?, skip_dotted: boolean? }
---@return string[]
function Call:find(directory, glob, opts)
  local valid, pattern = pcall(vim.glob.to_lpeg, (glob:gsub("^%./", "")))
  if not valid then
    M.fail("%s is not a valid glob", glob)
  end
  local argv = { "find", ".", "-mindepth", "1" }
  if not glob:find("**", 1, true) then
    vim.list_extend(argv, { "-maxdepth", tostring(select(2, glob:gsub("/", "")) + 1) })
  end
  vim.list_extend(argv, opts.skip_dotted and { "-name", ".*", "-prune", "-o" } or {})
  vim.list_extend(argv, opts.files_only and { "-type", "f", "-print0" } or { "-print0" })
  local found, rest = {}, ""
  local function take(chunk)
    local names = vim.split(rest .. chunk, "\0", { plain = true })
    rest = table.remove(names)
    for _, name in ipairs(names) do
      found[#found + 1] = #found < opts.limit and pattern:match(name:sub(3)) and directory .. name:sub(2) or nil
    end
  end
  local result = self:run(argv, { cwd = directory, on_stdout = take, audit = M.READING })
  if result.code > 1 then -- 1 is for a directory that it could not enter
    M.fail("find failed: %s", vim.trim(result.stderr))
  end
  table.sort(found)
  return found
end

--- The text, and after it the notes that have not been handed out yet.
---@param text string
---@return string
function Call:with_notes(text)
  local parts = vim.list_extend(text == "" and {} or { text }, self.notes)
  self.notes = {}
  return table.concat(parts, "\n")
end

---@private
function Call:close()
  self.over = true
  while self.cleanups[1] do
    table.remove(self.cleanups, 1)()
  end
end

--- Stops what is running. Nothing further is done, and no result is given.
function Call:cancel()
  if self.handle then
    self.handle:cancel()
  end
  self:close()
end

---@param call flemma.sandbox.Call
---@param succeeded boolean
---@param value any
---@return any value
---@return string? problem
local function conclude(call, succeeded, value)
  call:close() ---@diagnostic disable-line: invisible
  if succeeded then
    return value
  end
  return nil, call:with_notes(type(value) == "table" and value.message or tostring(value))
end

---@param tool string
---@param directory string
---@return flemma.sandbox.Call
local function new(tool, directory)
  local call = { tool = tool, approved_by = tool:match("^[^.]*"), directory = directory, notes = {}, cleanups = {} }
  return setmetatable(call, Call)
end

--- Runs `body` without blocking. `on_end` is never called before this returns.
---@param tool string
---@param directory string
---@param body fun(call: flemma.sandbox.Call): any
---@param on_end fun(value: any, problem: string?)
---@return flemma.sandbox.Call
function M.start(tool, directory, body, on_end)
  local call, thread = new(tool, directory), coroutine.create(body)
  function call.resume(...)
    if not call.over then
      local succeeded, value = coroutine.resume(thread, ...)
      if coroutine.status(thread) == "dead" then
        on_end(conclude(call, succeeded, value))
      end
    end
  end
  vim.schedule_wrap(call.resume)(call)
  return call
end

--- The same, for a caller that needs the answer at once.
---@param tool string
---@param directory string
---@param body fun(call: flemma.sandbox.Call): any
---@return any value
---@return string? problem
function M.wait(tool, directory, body)
  local call = new(tool, directory)
  return conclude(call, pcall(body, call))
end

return M
