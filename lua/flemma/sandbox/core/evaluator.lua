--- Runs the program's evaluator, which limits the time and memory of untrusted Lua and JSON.
local native = require("flemma.sandbox.core.native")
local program = require("flemma.sandbox.core.program")

local M = {}

--- What flemma.nvim is given in place of the text.
---@class flemma.sandbox.Forward
---@field in_editor boolean the text uses something that only flemma.nvim has, so it has to run there as well
---@field writes { name: string, method: string?, value: any }[] what Lua did to flemma.opt, in order
---@field variables table? the globals that Lua left

---@class flemma.sandbox.Answer
---@field layer flemma.sandbox.Layer?
---@field error string?
---@field line integer?
---@field forward flemma.sandbox.Forward?
---@field transient boolean? the evaluator failed rather than the text, so it is worth trying again

---@param result flemma.sandbox.Completed
---@return flemma.sandbox.Answer
local function read_answer(result)
  local decoded, answer = pcall(vim.json.decode, result.stdout)
  if not decoded or type(answer) ~= "table" or not (answer.layer or answer.error) then
    local cause = vim.trim(result.stderr) ~= "" and vim.trim(result.stderr) or "status " .. result.code
    return { error = "the evaluator failed: " .. cause, line = 0, transient = true }
  elseif answer.error then
    return answer
  end
  local layer, problem = native.require().decode_layer(answer.layer)
  return { layer = layer, forward = answer.forward, error = problem, line = 0 }
end

---@param input string
---@return flemma.sandbox.Answer
function M.run(input)
  return read_answer(program.run({ "evaluate" }, input))
end

---@param input string
---@param callback fun(answer: flemma.sandbox.Answer)
function M.start(input, callback)
  program.start(
    { "evaluate" },
    input,
    vim.schedule_wrap(function(result)
      callback(read_answer(result))
    end)
  )
end

---@type table<string, { input: string, answer: flemma.sandbox.Answer }>
local config_files = {}

--- For the C core. The input holds the file's text and the workspace, so an equal one has the same answer.
---@param file string
---@param input string
---@return flemma.sandbox.Layer?
---@return string? problem
---@return integer? line
function M.config_file(file, input)
  local known = config_files[file]
  if not known or known.input ~= input or known.answer.transient then
    known = { input = input, answer = M.run(input) }
    config_files[file] = known
  end
  return known.answer.layer, known.answer.error, known.answer.line
end

return M
