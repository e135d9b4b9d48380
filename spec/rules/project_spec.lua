local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function files(names)
  return vim.tbl_map(function(name)
    return fs.write(world.project .. "/" .. name, "{}")
  end, vim.split(vim.trim(names), "%s+"))
end

describe("what editors and agents obey in a project", function()
  it("is read-only with no agent in sight", function()
    guard.protects(
      "editor",
      files([[
      .vscode/tasks.json .idea/workspace.xml .zed/tasks.json mise.toml .direnv/flake-profile.rc .mcp.json
      .claude/settings.json .claude/commands/a.md .claude/rules/a.md .claude/workflows/a.js
      .claude/scheduled_tasks.json .agents/skills/a/SKILL.md .codex/config.toml .cursor/hooks.json .github/hooks/a.json
    ]])
    )
  end)

  for _, profile in ipairs({ "default", "workspace-write", "hardened" }) do
    it("is read-only for the program under " .. profile, function()
      local file = files(".vscode/settings.json")[1]
      local function write(...)
        process.program(
          vim.list_extend({ "run", "--profile", profile, "--set", "policy.network=false", ... }, { "rm", file })
        )
        return not fs.exists(file)
      end
      assert.is_false(write())
      assert.is_true(write("--set", "policy.guards.editor=false"))
    end)
  end

  it("is named in the result when a command creates it", function()
    local script = "mkdir -p .vscode .claude; echo {} >.vscode/tasks.json; echo {} >.claude/scheduled_tasks.json"
    expect.contains(guard.run(script).said, "/.vscode", "/.claude/scheduled_tasks.json")
  end)

  it("includes the target of a link in it, unless that is prose", function()
    local shared = files("config/mcp.json AGENTS.md")
    fs.link(shared[1], world.project .. "/.cursor/mcp.json")
    fs.link(shared[2], world.project .. "/.claude/rules/all.md")
    guard.protects("editor", { shared[1] })
    assert.is_true(guard.writable(shared[2]))
  end)

  it("includes what the user's own agents obey", function()
    local file = files(".wren/hooks")[1]
    assert.is_true(guard.writable(file))
    confined.setup({ agents = { wren = { project = { ".wren" } } } })
    assert.is_false(guard.writable(file))
  end)

  it("leaves ordinary work alone", function()
    files(".claude/settings.json .github/hooks/a.json .direnv/a.rc")
    local result = guard.run([[set -e
      mkdir -p .claude/worktrees/a .github/workflows .direnv/python/bin
      for f in CLAUDE.md AGENTS.md .claude/CLAUDE.md .github/workflows/ci.yml .gitmodules .direnv/python/bin/pip; do
        echo text >$f
      done]])
    assert.same({ 0, "" }, { result.code, result.said })
  end)

  describe("and git checkout", function()
    local function commit(name, text)
      fs.write(world.project .. "/" .. name, text)
      git.run(world.project, "add", "-A")
      git.run(world.project, "commit", "-qm", text)
    end

    before_each(function()
      git.init(world.project)
      commit(".vscode/settings.json", "one")
      git.run(world.project, "checkout", "-qb", "other")
      commit("source", "new")
    end)

    it("switches without a word when the branches agree on it", function()
      local result = guard.run("git checkout -q - && git status --short")
      assert.same({ 0, "", "", false }, { result.code, result.stdout, result.said, fs.exists("source") })
    end)

    it("switches when they differ, and says which file it left", function()
      commit(".vscode/settings.json", "two")
      local result = guard.run("git checkout -q -")
      assert.same({ "two", false }, { fs.read(".vscode/settings.json"), fs.exists("source") })
      assert.not_equal("other", git.run(world.project, "branch", "--show-current"))
      expect.contains(result.said, ".vscode", "guards.editor")
    end)
  end)
end)
