local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local world = require("spec.support.world")

--- Runs a script with the real bwrap, which `before` precedes each time that it is started.
local function run_after(before, script, ...)
  local wrapper = ('#!/bin/sh\necho >>"%s/starts"\n%s\nexec "%s" "$@"\n'):format(
    world.outside,
    before,
    vim.fn.exepath("bwrap")
  )
  local setting = "backends.bwrap.path=" .. fs.write(world.outside .. "/bwrap", wrapper, "755")
  local args = vim.list_extend({ "run", "--backend", "bwrap", "--set", setting, ... }, process.sh(script))
  local result = process.program(args)
  result.starts = #fs.read(world.outside .. "/starts")
  return result
end

describe("a file that comes and goes as a launch starts", function()
  it("is left out of a second Plan once it has gone, and the command runs once", function()
    local envrc = fs.write(world.project .. "/.envrc", "x")
    local result = run_after(('rm -f "%s"'):format(envrc), "echo ran")
    assert.same({ 0, "ran\n", "", 2 }, { result.code, result.stdout, result.stderr, result.starts })
    local log = vim.json.decode(process.output({ process.PROGRAM, "log", "--json" }))
    assert.same({ 1, 0 }, { #log, log[1].exit })
  end)

  it("is protected as what it has become", function()
    local path = fs.write(world.project .. "/secret", "x")
    local swap = ('[ -d "%s" ] || { rm "%s"; mkdir "%s"; echo key >"%s/key"; }'):format(path, path, path, path)
    local result = run_after(swap, "echo ran; cat secret/key", "--set", 'policy.hidden_paths=["secret"]')
    assert.same({ 1, "ran\n", 2 }, { result.code, result.stdout, result.starts })
  end)

  it("brings in no hidden file by becoming a link to it", function()
    fs.write(world.project .. "/.a-secret", "key")
    local envrc = fs.write(world.project .. "/.envrc", "x")
    local swap = ('[ -L "%s" ] || ln -sf .a-secret "%s"'):format(envrc, envrc)
    local result = run_after(swap, "echo ran; cat .envrc .a-secret", "--set", 'policy.hidden_paths=[".a-secret"]')
    assert.same({ 1, "ran\n", 2 }, { result.code, result.stdout, result.starts }, result.stderr)
  end)

  it("brings in none by being such a link only while bwrap looks for it", function()
    fs.write(world.project .. "/secret", "key")
    fs.write(world.project .. "/.envrc", "x")
    local follow = [[for word; do shift; [ "$last $word" != "--ro-bind $PWD/.envrc" ] || word=$PWD/secret
      set -- "$@" "$word"; last=$word; done]]
    follow = follow:gsub("%$PWD", world.project)
    local result = run_after(follow, "cat .envrc", "--set", 'policy.hidden_paths=["secret"]')
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "went astray")
  end)

  it("leaves no empty file where a mask was to go", function()
    local path = fs.write(world.project .. "/secret", "x")
    local result =
      run_after(('rm -f "%s"'):format(path), "sleep 0.2; echo ran", "--set", 'policy.hidden_paths=["secret"]')
    assert.same({ 0, "ran\n", "" }, { result.code, result.stdout, result.stderr })
    assert.is_false(fs.exists(path))
  end)

  it("is outlasted, however often it does so", function()
    local envrc = fs.write(world.project .. "/.envrc", "x")
    local churn = ('[ "$(wc -l <"%s/starts")" -gt 40 ] || { echo >>"%s"; exit 1; }'):format(world.outside, envrc)
    local result = run_after(churn, "echo ran")
    assert.same({ 0, "ran\n", 41 }, { result.code, result.stdout, result.starts })
  end)

  it("does not hide a backend that really fails", function()
    local result = run_after("echo broken >&2; exit 1", "echo ran")
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "broken")
  end)

  it("fails no launch while git is busy on the host", function()
    git.init(world.project)
    local busy = process.start(process.sh([[
      until [ -e .git/stop ]; do
        git config user.name "n$((n += 1))"; git worktree add -q --detach tree; git worktree remove tree
      done]]))
    for launches = 1, 150 do
      local result = run_after("", "echo ran")
      assert.same({ 0, "ran\n" }, { result.code, result.stdout }, result.stderr)
      local collisions = result.starts - launches
      if collisions >= 50 then
        break
      end
    end
    fs.write(".git/stop")
    busy.wait()
  end)
end)
