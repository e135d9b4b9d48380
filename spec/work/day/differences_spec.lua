local day = require("spec.support.day")
local fs = require("spec.support.fs")
local registry = require("spec.support.registry")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function repository()
  day.project({ README = "first\n" })
  day.sh("git init -q && git add . && git commit -qm first")
end

local function both(text)
  return { default = text, agent = text }
end

describe("the policy asks for a difference, and a note names the cure, when a step", function()
  it(
    "writes in another project",
    day.differs(function()
      day.home({ ["src/lib/x"] = "" })
    end, {
      "mkdir -p ../lib && echo y >../lib/y",
      notes = both("policy.rw_paths"),
      cure = { 'policy.rw_paths={"$append":"~/src/lib"}' },
    })
  )

  it(
    "reads in another project",
    day.differs(function()
      day.home({ ["src/lib/x"] = "text\n" })
    end, { "cat ../lib/x", notes = { agent = "ro_paths" }, cure = { 'policy.ro_paths={"$append":"~/src/lib"}' } })
  )

  it("writes notes in home", day.differs(function() end, { "echo idea >~/notes", notes = both("notes") }))

  it(
    "adds a worktree beside the project",
    day.differs(repository, { "git worktree add ../feat", notes = both(".worktrees/feat") })
  )

  it(
    "reads a key",
    day.differs(function()
      fs.write(world.home .. "/.aws/credentials", "secret\n")
    end, { "cat ~/.aws/credentials", notes = both(".aws") })
  )

  it(
    "changes the user's git config",
    day.differs(repository, { "git config --global pull.rebase true", notes = both("outside") })
  )

  it(
    "sets a program for git to run",
    day.differs(repository, { "git config core.pager less", notes = both("outside") })
  )

  it("installs a hook", day.differs(repository, { "echo true >.git/hooks/pre-commit", notes = both("guards.git") }))

  it(
    "leaves a file that a shell would run",
    day.differs(repository, { "echo true >.envrc", notes = both("flemma-sandbox restore") })
  )

  it(
    "pushes",
    day.differs(function()
      repository()
      day.sh("git init -q --bare backup.git")
    end, {
      "git push -q backup.git main",
      notes = { agent = "commands.deny" },
      cure = { 'policy.commands.deny={"$remove":"git-remote"}' },
    })
  )

  it(
    "asks for a release that is three days old",
    day.differs(function()
      requires("npm")
      day.home({ [".npmrc"] = "update-notifier=false\naudit=false\nregistry=" .. day.public(registry.npm()) })
      day.project({ ["package.json"] = "{}" })
    end, {
      "npm install sample@2.0.0 >/dev/null",
      notes = { agent = "cooldown_days" },
      cure = { "policy.cooldown_days=0" },
    })
  )

  it(
    "calls a server on this machine",
    day.differs(function()
      day.project({ address = registry.npm() })
    end, { 'curl -fsS -o /dev/null "$(cat address)/sample"', notes = { agent = "net.ports" } })
  )
end)
