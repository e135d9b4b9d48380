-- Real repositories, made outside the sandbox.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

local SETTINGS = [[
[user]
  name = Spec
  email = spec@example.invalid
[init]
  defaultBranch = main
[protocol "file"]
  allow = always
]]

function M.run(directory, ...)
  return process.output({ "git", "-C", directory, ... })
end

--- A repository with one commit.
function M.init(directory)
  requires("git")
  if not fs.exists(world.home .. "/.gitconfig") then
    fs.write(world.home .. "/.gitconfig", SETTINGS)
  end
  fs.write(directory .. "/README", "first\n")
  process.output(process.sh('cd "$1" && git init -q && git add README && git commit -qm first', directory))
  return directory
end

--- A repository with the Rust library `answer`, for cargo to fetch.
function M.crate(directory)
  fs.write(directory .. "/Cargo.toml", '[package]\nname = "answer"\nversion = "1.0.0"\n')
  fs.write(directory .. "/src/lib.rs", "pub const ANSWER: u8 = 42;")
  process.output(process.sh('cd "$1" && git add . && git commit -qm crate', M.init(directory)))
  return directory
end

function M.worktree(repository, directory)
  M.run(repository, "worktree", "add", "-q", directory)
  return directory
end

--- Registers worktrees 1 to `count` in `parent` with the files that git writes, without a process for each.
function M.many_worktrees(repository, parent, count)
  local head = M.run(repository, "rev-parse", "HEAD")
  for index = 1, count do
    local own = ("%s/.git/worktrees/%d"):format(repository, index)
    fs.write(own .. "/gitdir", fs.write(("%s/%d/.git"):format(parent, index), "gitdir: " .. own .. "\n") .. "\n")
    fs.write(own .. "/commondir", "../..\n")
    fs.write(own .. "/HEAD", head .. "\n")
  end
end

function M.submodule(repository, name)
  M.run(repository, "submodule", "-q", "add", M.init(world.outside .. "/origins/" .. name), name)
  M.run(repository, "commit", "-qm", "add " .. name)
  return repository .. "/" .. name
end

return M
