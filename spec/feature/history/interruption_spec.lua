local fs = require("spec.support.fs")
local history = require("spec.support.history")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

-- The leak checker cannot work under a tracer.
local TRACED = { env = { ASAN_OPTIONS = "detect_leaks=0" } }
-- Every call that changes a disk. Creating a file is always followed by one of them.
local CALLS = "write,pwrite64,fsync,syncfs,ftruncate,?mkdir,mkdirat,?rename,?renameat,renameat2,?unlink,unlinkat,"
  .. "symlinkat,fchmod,fchmodat,?chmod"

local function recorder_is_gone()
  return not history.recorder()
end

--- The steps in a trace, each as the injection that would stop it.
local function steps_in(log, fault)
  local steps, seen = {}, {}
  for call in ("\n" .. fs.read(log)):gmatch("\n(%w+)%(") do
    seen[call] = (seen[call] or 0) + 1
    table.insert(steps, ("inject=%s:%s:when=%d"):format(call, fault, seen[call]))
  end
  assert(#steps > 5)
  return steps
end

describe("what a command did can be undone", function()
  before_each(function()
    fs.write("a", "1")
  end)

  for road, options in pairs({ ["a single run"] = {}, ["a lasting sandbox"] = { "--name", "x" } }) do
    it("after the supervisor of " .. road .. " was killed", function()
      local _, run = history.pause("rm a; echo 2 >b", nil, options)
      run.kill("sigkill")
      run.wait()
      history.undo()
      assert.same({ a = "file 644 1" }, staged.tree())
    end)
  end

  it("after the recorder was killed", function()
    local finish = history.pause("rm a", "echo 2 >b")
    history.kill_recorder()
    assert.equal("", finish().stderr)
    assert.same({ "deleted a; added b" }, history.summaries())
  end)

  it("after both were killed, while what the user wrote later stays", function()
    local _, run = history.pause("rm a; echo 2 >b")
    run.kill("sigstop")
    history.kill_recorder()
    run.kill("sigkill")
    run.wait()
    local long_ago = os.time() - 60 -- as if the crash had been then
    vim.uv.fs_utime(history.store() .. "/running", long_ago, long_ago)
    assert.same({ "added b", "deleted a" }, history.summaries("--all"))
    history.undo()
    assert.same({ a = "file 644 1", b = "file 644 2\n" }, staged.tree())
  end)

  it("when the store ends in the middle of a record, or a record lacks its contents", function()
    history.run("echo 2 >a")
    for _, file in ipairs({ "1.log", "1.contents" }) do
      history.run("echo later >>b")
      world.eventually(recorder_is_gone)
      process.output({ "truncate", "-s", "-3", history.store() .. "/" .. file })
      assert.same({ "changed a" }, history.summaries())
    end
    history.undo()
    assert.same({ a = "file 644 1", b = "file 644 later\nlater\n" }, staged.tree())
  end)

  it("when the recorder is killed at any step of recording and pruning", function()
    local options, log = { "--set", "policy.history.size=64k" }, world.tmp .. "/trace"
    local script, copy = "rm a; head -c 8000 /dev/urandom >noise", world.outside .. "/copy"
    while #history.summaries() == 0 or history.store_size() < 57000 do -- until the next call takes it past its size
      history.run("head -c 8000 /dev/urandom >noise", options)
    end
    local before = staged.tree()
    world.eventually(recorder_is_gone)
    process.output(process.sh('mkdir "$2"; cp -a "$1" "$2/store"; cp noise "$2"', history.store(), copy))
    --- Only the first recorder is traced, from its start: it takes the name that a call will look for.
    --- Its first guest is its input, which says nothing.
    local function run_with_recorder(injection)
      local link = process.output(process.sh('echo "$1"/flemma-sandbox/recorders/*', world.state))
      local argv = { "sh", "-c", 'exec 3<&0; "$@" </dev/null; echo ended', "sh", requires("strace") }
      vim.list_extend(argv, { "-o", log, "-e", "trace=" .. CALLS, "-e", injection, process.PROGRAM, "record" })
      link = link .. "/" .. vim.fs.basename(history.store())
      local tracer = process.start(
        vim.list_extend(argv, { history.store(), link }),
        vim.tbl_extend("force", TRACED, { stdin = true })
      )
      world.eventually(function()
        return fs.exists(link) or tracer.stdout() ~= ""
      end)
      local result = history.run(script, options)
      tracer.stdin:close()
      tracer.wait()
      return result
    end
    run_with_recorder("signal=none")
    assert.equal("1 2\n", fs.read(history.store() .. "/format"))
    for _, step in ipairs(steps_in(log, "signal=KILL")) do
      world.eventually(recorder_is_gone)
      process.output(
        process.sh('rm -r "$1"; cp -a "$2/store" "$1"; cp "$2/noise" .; printf 1 >a', history.store(), copy)
      )
      assert.equal("", run_with_recorder(step).stderr, step)
      history.undo()
      assert.same(before, staged.tree(), step)
    end
  end)
end)

describe("an undo", function()
  local function traced(injection, ...)
    local log = world.tmp .. "/trace"
    local argv = { requires("strace"), "-o", log, "-e", "trace=" .. CALLS, "-e", injection or "signal=none" }
    return process.run(vim.list_extend(argv, { process.PROGRAM, "undo", ... }), TRACED), log
  end

  for fault, again in pairs({ ["signal=KILL"] = {}, ["error=ENOSPC"] = { "--since", "1" } }) do
    it("that meets " .. fault .. " at any step is finished by the next, and can be undone whole", function()
      staged.direct("seq 30 | tee merged twice swapped; mkdir gone; echo old >gone/a")
      history.run(
        "sed -i 1d merged twice; rm -r gone swapped; mkdir swapped; ln -s new swapped/link; chmod 500 swapped"
      )
      history.run("echo new >twice")
      staged.direct("echo mine >>merged")
      local damaged, copy = staged.tree(), world.outside .. "/store"
      world.eventually(recorder_is_gone)
      process.output({ "cp", "-a", history.store(), copy })
      local _, log = traced(nil, "--since", "1")
      local restored, partial = staged.tree(), 0
      assert.equal("file 644 " .. history.lines(31, { [31] = "mine" }), restored.merged)
      for _, step in ipairs(steps_in(log, fault)) do
        history.undo()
        assert.same(damaged, staged.tree(), step)
        world.eventually(recorder_is_gone)
        process.output(process.sh('rm -r "$1"; cp -a "$2" "$1"', history.store(), copy))
        local result, tree = traced(step, "--since", "1"), staged.tree()
        for path, found in pairs(tree) do
          local whole = found == damaged[path] or found == restored[path] or vim.startswith(found, "directory")
          assert(whole or vim.startswith(path, ".flemma-undo"), ("%s left %s as %s"):format(step, path, found))
        end
        local latest = history.show().entries[1]
        partial = partial + (latest.remark and 1 or 0)
        if latest.remark or latest.by ~= "undo" then
          history.undo(unpack(latest.remark and again or { "--since", "1" }))
        end
        assert.same(restored, staged.tree(), step .. result.stderr)
      end
      assert.is_true(partial > 3)
    end)
  end
end)
