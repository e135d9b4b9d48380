--- Runs one of the program's short subcommands. Not through vim.system, which in Neovim 0.10 drops whatever is
--- still in the pipes when the process exits.
local native = require("flemma.sandbox.core.native")

local M = {}

local BACKSTOP_MS = 10000

---@class flemma.sandbox.Completed
---@field code integer 128+N for a signal
---@field stdout string
---@field stderr string

--- Why this is not a command that can be run, or nil.
---@param argv any
---@return string?
function M.fault_in_argv(argv)
  if type(argv) ~= "table" or #argv == 0 or not vim.islist(argv) then
    return "it must be a list of strings that is not empty"
  end
  for index, word in ipairs(argv) do
    if type(word) ~= "string" then
      return ("item %d is a %s, not a string"):format(index, type(word))
    elseif word:find("\0", 1, true) then
      return ("item %d holds a NUL byte"):format(index)
    end
  end
end

---@param args string[]
---@param input string?
---@param on_end fun(result: flemma.sandbox.Completed) called in a fast context
---@param on_progress fun(chunk: string)? takes standard error as it comes; the subcommand then has no time limit
function M.start(args, input, on_end, on_progress)
  local stdio, result, open = { vim.uv.new_pipe(), vim.uv.new_pipe(), vim.uv.new_pipe() }, {}, 3
  local timer = assert(vim.uv.new_timer())
  local process, problem
  local function one_ended()
    open = open - 1
    if open == 0 then
      on_end(result)
    end
  end
  ---@diagnostic disable-next-line: missing-fields
  process, problem = vim.uv.spawn(native.program, { args = args, stdio = stdio, cwd = "/" }, function(code, signal)
    result.code = signal ~= 0 and 128 + signal or code
    timer:close()
    assert(process):close()
    one_ended()
  end)
  if not process then
    vim.tbl_map(vim.uv.close, { timer, unpack(stdio) })
    return on_end({ code = 125, stdout = "", stderr = tostring(problem) })
  end
  if not on_progress then
    timer:start(BACKSTOP_MS, 0, function()
      process:kill("sigkill")
    end)
  end
  stdio[1]:write(input or "", function()
    stdio[1]:close()
  end)
  for name, stream in pairs({ stdout = stdio[2], stderr = stdio[3] }) do
    local chunks = {}
    stream:read_start(function(_, chunk)
      chunks[#chunks + 1] = chunk
      if not chunk then
        stream:close()
        result[name] = table.concat(chunks)
        one_ended()
      elseif on_progress and name == "stderr" then
        on_progress(chunk)
      end
    end)
  end
end

--- Waits without running scheduled callbacks, so that the caller's state cannot change under it.
---@param args string[]
---@param input string?
---@return flemma.sandbox.Completed
function M.run(args, input)
  local completed
  M.start(args, input, function(result)
    completed = result
  end)
  vim.wait(BACKSTOP_MS * 2, function()
    return completed ~= nil
  end, 1, true)
  return completed or { code = 130, stdout = "", stderr = "it was interrupted" }
end

--- Runs a subcommand that prints a list in JSON.
---@param args string[]
---@return table[]? records
---@return string? complaint which may come with records
function M.records(args)
  local result = M.run(args)
  local decoded, records = pcall(vim.json.decode, result.stdout)
  local complaint = vim.trim(result.stderr)
  return decoded and records or nil, complaint ~= "" and complaint or nil
end

return M
