-- One suite for all built-in backends: each case is enforced, or the backend has said that it is not.

local api = require("flemma.sandbox.api")
local assert = require("luassert")
local busted = require("busted")
local cases = require("spec.conformance.cases")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local pty = require("spec.support.terminal")
local world = require("spec.support.world")

local before_each, describe, it = busted.before_each, busted.describe, busted.it

local COLUMNS = { bwrap = 1, firejail = 2, landlock = 3, podman = 4 }

local function run(settings, script, ...)
  return assert(api.run(process.sh(script, ...), { sandbox = settings }):wait(60000))
end

local function documented(title, backend)
  for line in fs.read(world.checkout .. "/doc/backends.md"):gmatch("[^\n]+") do
    local cells = vim.tbl_map(vim.trim, vim.split(line, "|", { plain = true }))
    if cells[2] == title then
      return cells[2 + COLUMNS[backend]]
    end
  end
end

--- "yes", "warns" or "refuses", having checked that this is what the backend declares.
local function observe(backend, case, argument)
  require("flemma").setup({ sandbox = { backend = backend, policy = case.policy } })
  local status, result = api.status(), run(nil, "echo started; " .. case.script, argument)
  if not status.available then
    expect.contains(status.error, "cannot enforce " .. case.key)
    assert.same({ "", 125 }, { result.stdout, result.code })
    return "refuses"
  end
  assert.same({ backend, "started" }, { result.backend, result.stdout:match("^%a*") }, result.error)
  if result.code ~= 0 then
    return "yes"
  end
  expect.contains(table.concat(status.losses, "\n"), case.key .. ": ")
  expect.contains(vim.inspect(world.notifications), case.key)
  return "warns"
end

--- `prepare` runs before each spec.
return function(backend, prepare)
  describe(backend, function()
    before_each(prepare)

    for _, case in ipairs(cases) do
      it("enforces or declares: " .. case.title, function()
        local argument = case.arrange and case.arrange() or ""
        assert.equal(documented(case.title, backend), observe(backend, case, argument))
        local control = run(false, case.script, argument)
        assert.equal(0, control.code, control.stderr)
      end)
    end

    for _, profile in ipairs({ "default", "workspace-write" }) do
      it("lets ordinary work through under the profile " .. profile, function()
        process.output({ "git", "init", "-q" })
        local script = [[
          set -e
          mkdir -p a/b c && echo x >a/b/file && mv a/b c/ && ln c/b/file linked && echo x >/dev/null
          git add -A && git -c user.name=Spec -c user.email=spec@example.invalid commit -qm work
          echo x >"$(mktemp)" && mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/tool"
          /usr/bin/python3 -c '
import asyncio, multiprocessing, os, pty, socket
os.rename("linked", "c/renamed"); socket.socketpair(); pty.openpty(); asyncio.run(asyncio.sleep(0))
for method in "fork", "forkserver":
    with multiprocessing.get_context(method).Pool(2) as pool: print(pool.map(abs, [-1, -2]))' >/dev/stdout
        ]]
        local result = run({ backend = backend, profile = profile }, script)
        assert.same({ 0, "[1, 2]\n[1, 2]\n" }, { result.code, result.stdout }, result.error or result.stderr)
      end)
    end

    it("keeps $TMPDIR for the conversation, and removes it with the buffer", function()
      local bufnr, settings = world.edit("a.chat", {}), { backend = backend, profile = "workspace-write" }
      local function in_chat(script)
        return api.run(process.sh(script), { bufnr = bufnr, sandbox = settings }):wait(60000).stdout
      end
      local directory = vim.trim(in_chat('echo kept >"$TMPDIR/note"; echo "$TMPDIR"'))
      assert.equal("kept\n", in_chat('cat "$TMPDIR/note"'))
      vim.api.nvim_buf_delete(bufnr, { force = true })
      assert.same({}, vim.fn.glob(world.state .. "/**/note", true, true))
      assert.equal(directory == "/tmp", fs.exists(directory))
    end)

    it("passes on the exit status, a signal, and a command that is not found", function()
      assert.equal(7, run({ backend = backend }, "exit 7").code)
      assert.equal(143, run({ backend = backend }, "kill -TERM $$").code)
      assert.equal(127, process.program({ "run", "--backend", backend, "--", "no-such-program" }).code)
    end)

    it("takes a long command, many variables, and a project with a space in its name", function()
      vim.api.nvim_set_current_dir(fs.mkdir(world.root .. "/my project"))
      for i = 1, 300 do
        vim.env["FILLER_" .. i] = tostring(i)
      end
      vim.env.LONG = ("v"):rep(5000)
      local settings = { backend = backend, policy = { env = { allow = { "FILLER_*", "LONG" } } } }
      local script = "echo $# $FILLER_300 ${#LONG} >made; cat made # " .. ("x"):rep(10000)
      local result = run(settings, script, unpack(vim.fn["repeat"]({ "word" }, 200)))
      assert.equal("200 300 5000\n", result.stdout, result.error)
    end)

    it("names the limit for a command that exec would not take", function()
      expect.contains(run({ backend = backend }, ": " .. ("x"):rep(300000)).error, "limit of 128 KB")
      local words = vim.fn["repeat"]({ ("x"):rep(100000) }, 11)
      expect.contains(
        api.run({ "true", unpack(words) }, { sandbox = { backend = backend } }):wait(20000).error,
        "1 MB in all"
      )
    end)

    it("explains a refused write, and does not blame an ordinary permission error", function()
      fs.write(world.project .. "/locked", "", "444")
      fs.write(world.outside .. "/file")
      local result = run({ backend = backend }, 'echo x >locked; echo x >"$1"', world.outside .. "/file")
      assert.same({ world.outside .. "/file" }, { result.refusals[1].target, result.refusals[2] })
    end)

    for _, ending in ipairs({ "exits", "is cancelled", "loses its supervisor" }) do
      it("leaves no process behind when the command " .. ending, function()
        local mark = "600." .. vim.uv.hrtime()
        local script = 'trap "echo >trapped; exit" TERM; (trap "" TERM; setsid sleep "$1" &); echo >ready; '
          .. "until [ -e go ]; do sleep 0.02; done"
        local handle = api.run(process.sh(script, mark), { sandbox = { backend = backend } })
        world.eventually(function()
          return fs.exists("ready") and #process.matching("sleep\0" .. mark) > 0
        end)
        if ending == "exits" then
          fs.write(world.project .. "/go")
        elseif ending == "is cancelled" then
          handle:cancel()
        else
          assert.is_true(process.signal(handle.pid, "sigkill"))
        end
        world.eventually(function()
          return handle.result and #process.matching(mark) == 0
        end)
        assert.is_true(ending ~= "is cancelled" or fs.exists("trapped"))
      end)
    end

    it("serves the file tools", function()
      local opts = { sandbox = { backend = backend, profile = "workspace-write" } }
      local function call(tool, ...)
        local arguments, result = { ... }, nil
        vim.list_extend(arguments, {
          opts,
          function(answer)
            result = answer
          end,
        })
        require("flemma.sandbox.run.files")[tool](unpack(arguments))
        return world.eventually(function()
          return result
        end)
      end
      local path = world.project .. "/new/file"
      assert.is_nil(call("write", path, "longer text").error)
      assert.is_nil(call("write", path, "text").error)
      assert.equal("text", call("read", path).content)
      local refusal = backend == "podman" and "No such file" or "hidden"
      expect.contains(call("read", fs.write(world.home .. "/.ssh/id")).error, refusal)
      local host_file = fs.write(world.host_tmp() .. "/file", "kept")
      call("write", host_file, "changed")
      assert.equal("kept", fs.read(host_file))
    end)

    it("gives a shell a terminal, with job control and Ctrl-C", function()
      local shell = fs.script(world.project .. "/shell", 'PS1="inner> " exec bash --norc --noediting')
      local words = backend == "podman" and { "run", "--backend", backend, shell } or { "shell", "--backend", backend }
      local terminal = pty.start({ process.PROGRAM, unpack(words) }, { SHELL = shell })
      for _, step in ipairs({
        { "", "inner> " },
        { "echo $((6 * 7)) >/dev/tty\n", "42" },
        { "sh -c 'echo $((7 * 8)); exec sleep 60'\n", "56" },
        { "\26", "Stopped" },
        { "sh -c 'echo $((8 * 9)); exec sleep 60'\n", "72" },
        { "\3", "inner> " },
        { "echo status $?\n", "status 130" },
      }) do
        terminal.type(step[1], step[2])
      end
      assert.equal(7, terminal.exit("exec sh -c 'exit 7'\n"))
    end)

    it("gives wrap_command an argv that confines by itself", function()
      local argv = assert(
        api.wrap_command(
          process.sh('echo x >made && echo x >"$1"', world.outside .. "/file"),
          nil,
          { sandbox = { backend = backend } }
        )
      )
      assert.is_not.equal(0, process.run(argv).code)
      assert.same({ true, false }, { fs.exists("made"), fs.exists(world.outside .. "/file") })
    end)

    it("takes root's capabilities away, and its writes outside #root", function()
      local script = 'grep CapEff /proc/self/status; echo x >made; echo x >"$1"'
      local result = run({ backend = backend }, script, world.outside .. "/file")
      if backend == "firejail" then
        expect.contains(result.error, "cannot confine root")
        return assert.is_false(fs.exists("made"))
      end
      assert.matches("^CapEff:%s+0+\n$", result.stdout, result.error)
      assert.same({ true, false }, { fs.exists("made"), fs.exists(world.outside .. "/file") })
    end)
  end)
end
