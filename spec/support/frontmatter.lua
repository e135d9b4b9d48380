-- Chats that are little more than their frontmatter.

local world = require("spec.support.world")

local M = {}

local opened = 0

--- Edits a new chat that holds exactly `text`.
function M.raw(text)
  opened = opened + 1
  return world.edit(("front%d.chat"):format(opened), text)
end

function M.lua(source)
  return M.raw("```lua\n" .. source .. "\n```\n@You:\nHello.\n")
end

function M.json(source)
  return M.raw("```json\n" .. source .. "\n```\n@You:\nHello.\n")
end

--- Every setting in force for the buffer, shaped like setup()'s.
function M.settings(bufnr)
  return assert(require("flemma.sandbox.settings.state").get(bufnr)).request:settings()
end

function M.policy(bufnr)
  return M.settings(bufnr).sandbox.policy
end

--- For broken frontmatter: the error from wrap_command, and the line of the one diagnostic.
function M.problem(bufnr)
  local wrapped, message = require("flemma.sandbox").wrap_command({ "true" }, bufnr)
  assert(not wrapped, "the frontmatter was accepted")
  local diagnostics = vim.diagnostic.get(bufnr)
  assert(#diagnostics == 1, "expected one diagnostic for: " .. message)
  assert(message:find(("line %d:"):format(diagnostics[1].lnum + 1), 1, true), "another line in: " .. message)
  return message, diagnostics[1].lnum + 1
end

function M.difference(bufnr)
  local status = require("flemma.sandbox").status(bufnr)
  return status.difference or error(status.error, 2)
end

return M
