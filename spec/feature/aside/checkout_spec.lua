local aside = require("spec.support.aside")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

--- Runs the command with which a warning ends.
local function follow_advice(said)
  process.output(process.sh(assert(said:match(": (git %-C [^\n]*)"), said)))
end

describe("a checkout inside, to a branch where a guarded file", function()
  before_each(function()
    git.run(git.init(world.project), "branch", "without")
    fs.write(".vscode/settings.json", "{}")
    fs.write(".envrc", "main\n")
    process.output(process.sh([[set -e; git add .; git commit -qm main
      git checkout -qb other; echo other >.envrc; touch ".vscode/it's new"; git add .; git commit -qm other
      git checkout -q main]]))
  end)

  it("differs, says which version is there, how to leave it out, and how to finish", function()
    local said = aside.run("git checkout -q other 2>/dev/null").stderr
    expect.contains(said, "Still the version from main: .envrc.", "Not created: '.vscode/it", "git commit -a")
    assert.equal("main\n", fs.read(".envrc"))
    local stage = assert(said:match("stage with: (.-) To finish"))
    assert.equal("M\tREADME\n", aside.run("echo >>README; " .. stage .. "; git diff --cached --name-status").stdout)
    follow_advice(said)
    assert.same({ "other\n", "M  README" }, { fs.read(".envrc"), git.run(".", "status", "-s") })
  end)

  it("is missing, says that it is still there", function()
    local said = aside.run("git checkout -q without 2>/dev/null").stderr
    expect.contains(said, "Still there from main, and now untracked: .envrc .vscode/settings.json.")
    follow_advice(said)
    assert.equal("", git.run(".", "status", "-s"))
  end)

  for when, scripts in pairs({
    ["the same call"] = { "true", "git checkout -q other; echo >>README; git commit -qam work" },
    ["a later call"] = { "git checkout -q other", "echo >>README; git commit -qam work" },
  }) do
    it("differs, names a commit that records the wrong one in " .. when, function()
      aside.run(scripts[1])
      local said = aside.run("exec 2>/dev/null; " .. scripts[2]).stderr
      expect.contains(said, "has .envrc", "as in main", "probably a mistake")
      follow_advice(said:match("Commit .*"))
      git.run(".", "commit", "-q", "--amend", "--no-edit")
      assert.equal("README", git.run(".", "show", "--format=", "--name-only"))
    end)
  end

  it("is new, names a commit that records it as deleted", function()
    git.run(".", "checkout", "-q", "without")
    expect.contains(aside.run("git checkout -q main").stderr, ".envrc was created", "git commit -a")
    expect.contains(aside.run("git commit -qam work").stderr, "has .envrc", "as in without")
  end)

  it("is the same, says nothing, nor of the user's own change that is committed", function()
    fs.write(".envrc", "mine\n")
    local result = aside.run("git checkout -qb next && echo >>README && git commit -qam work && git checkout -qb last")
    assert.same({ 0, "" }, { result.code, result.stderr })
  end)
end)
