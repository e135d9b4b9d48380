-- The ways in which the program can be put before a command.

local process = require("spec.support.process")
local requires = require("spec.support.requires")

local M = {}

local OPTIONS = {
  bwrap = { "--backend", "bwrap" },
  landlock = { "--backend", "landlock" },
  firejail = { "--backend", "firejail" },
  named = { "--name", "dev" },
}

M.ALL = { "bwrap", "named", "landlock", "firejail" }

--- The program with a subcommand and the options for that way.
function M.argv(way, subcommand)
  if way == "firejail" then
    requires("firejail")
  end
  local argv = { process.PROGRAM, subcommand, "--quiet", "--set", "policy.history.enabled=false" }
  return vim.list_extend(argv, OPTIONS[way])
end

--- What goes before a command, as shell text.
function M.prefix(way)
  return table.concat(M.argv(way, "run"), " ") .. " --"
end

--- The text without the lines in which a backend says what it cannot enforce.
function M.without_warnings(text)
  return (text:gsub("flemma%-sandbox: warning: [^\n]*\n", ""))
end

return M
