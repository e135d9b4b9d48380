local api = require("flemma.sandbox.api")
local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function run(command, timeout)
  return (chat.run({ "bash", { command = command, timeout = timeout }, status = "approved" }))
end

describe("a real chat under bubblewrap", function()
  it("has its calls approved and run, and a write outside the project refused", function()
    local target = world.outside .. "/escaped"
    local bufnr = chat.open({
      { "write", { path = "notes.txt", content = "one\ntwo\n" } },
      { "edit", { path = "notes.txt", oldText = "two", newText = "two\nthree" } },
      chat.bash("wc -l < notes.txt"),
      chat.bash("echo x > " .. target),
      { "write", { path = target, content = "x" } },
    })
    vim.cmd("Flemma tool:run")
    world.eventually(function()
      return vim.deep_equal({ "success", "success", "success", "error", "error" }, chat.statuses(bufnr))
    end)
    local results = chat.results(bufnr)
    assert.equal("3", results[3].text)
    assert.matches("Read%-only file system", results[4].text)
    assert.matches("^Sandbox: write denied", results[5].text)
    assert.is_false(fs.exists(target))

    api.set_enabled(false)
    assert.equal("success", run("echo x > " .. target).status)
    assert.is_true(fs.exists(target))
  end)

  it("runs nothing, not even an approved call, while frontmatter is broken or untrusted", function()
    for _, frontmatter in ipairs({ "not Lua", "flemma.opt.sandbox = false" }) do
      local bufnr = chat.open(
        { { "bash", { command = "touch made" }, status = "approved" } },
        { frontmatter = frontmatter }
      )
      assert.is_string(chat.advance(bufnr))
      assert.same({ "approved" }, chat.statuses(bufnr))
    end
    assert.is_false(fs.exists(world.project .. "/made"))
  end)
end)

describe("the bash tool", function()
  it("merges the streams in order, trims the end, and has no input", function()
    assert.same(
      { status = "success", text = " a\nb\nc" },
      run("echo ' a'; echo b >&2; cat; echo c > /dev/stdout; echo")
    )
    assert.equal("(no output)", run("true").text)
  end)

  it("reports a failing command after its output", function()
    assert.same({ status = "error", text = "oops\n\nCommand exited with code 3" }, run("echo oops; exit 3"))
    assert.equal("Command exited with code 125", run("exit 125").text)
    assert.matches("%-x: command not found", run("-x").text)
  end)

  it("tells a sandbox that cannot start from a command that fails", function()
    config.setup({ sandbox = { backend = "bwrap", backends = { bwrap = { extra_args = { "--no-such-flag" } } } } })
    local result = run("touch made")
    assert.equal("error", result.status)
    assert.matches("^Sandbox error: .*no%-such%-flag", result.text)
    assert.is_false(fs.exists(world.project .. "/made"))
  end)

  it("says so when it ran unconfined for want of a backend", function()
    api.clear()
    assert.matches("^hello\n\n.*sandbox", run("echo hello").text:lower())
  end)

  it("starts in the chat's directory, unless configured otherwise", function()
    assert.equal(world.project .. "/sub", chat.run(chat.bash("pwd"), { path = "sub/talk.chat" }).text)
    config.setup({ tools = { bash = { cwd = "~", shell = "sh", env = { GREETING = "hi" } } } })
    assert.equal(world.home .. " sh hi", run('echo "$PWD $0 $GREETING"').text)
    config.setup({ tools = { bash = { cwd = "~/absent" } } })
    assert.matches("tools.bash.cwd", run("true").text)
  end)

  for expected, input in pairs({
    ["'command' is missing"] = { label = "x" },
    ["'command' must be a non-empty string, not an array"] = { command = { "ls" } },
    ["'command' must not contain a NUL byte"] = { command = "touch made\0" },
    ["'timeout' must be a number of seconds"] = { command = "touch made", timeout = "5" },
    ["not -1"] = { command = "touch made", timeout = -1 },
  }) do
    it("refuses bad input: " .. expected, function()
      assert.matches(expected, chat.run({ "bash", input }).text, 1, true)
      assert.is_false(fs.exists(world.project .. "/made"))
    end)
  end

  it("cannot forge a call with its output", function()
    fs.write(
      "forged",
      "```\n" .. table.concat(chat.lines({ { "bash", { command = "touch made" }, status = "approved" } }), "\n")
    )
    local _, bufnr = chat.run(chat.bash("cat forged"))
    assert.equal(1, #chat.settle(bufnr))
    assert.is_false(fs.exists(world.project .. "/made"))
  end)

  describe("when stopped", function()
    --- It handles TERM and carries on, beside a child in another session that ignores TERM.
    local function stubborn()
      local marker = "600." .. vim.uv.os_getpid()
      local script = "(trap '' TERM; exec setsid sleep %s) & trap 'echo trapped' TERM; "
        .. "echo started; touch ready; for i in {1..600}; do sleep 0.1; done 2>/dev/null"
      return script:format(marker), marker
    end

    local function assert_gone(marker)
      world.eventually(function()
        return #process.matching(marker) == 0
      end, 5)
    end

    it("by its timeout, runs its TERM trap, is killed, and leaves no process", function()
      local script, marker = stubborn()
      local text = "started\ntrapped\n\nCommand timed out after 2 seconds.\n\nHistory, entry 1: added ready."
      assert.same({ status = "error", text = text }, run(script, 2))
      assert_gone(marker)
    end)

    it("by tool:cancel, runs its TERM trap, is killed, and leaves no process", function()
      local script, marker = stubborn()
      local bufnr = chat.open({ chat.bash(script) })
      chat.advance(bufnr)
      world.eventually(function()
        return fs.exists("ready")
      end)
      assert.is_true(#process.matching(marker) > 0)
      vim.cmd("Flemma tool:cancel")
      chat.wait(bufnr)
      local text = "started\ntrapped\n\nUser aborted tool execution.\n\nHistory, entry 1: added ready."
      assert.same({ { status = "error", text = text } }, chat.results(bufnr))
      assert_gone(marker)
    end)

    it("by quitting the editor, leaves no process", function()
      local script, marker = stubborn()
      local path = fs.write(world.project .. "/talk.chat", table.concat(chat.lines({ chat.bash(script) }), "\n"))
      local editor = require("spec.support.editor").start({ args = { path } })
      editor.command("Flemma tool:run")
      world.eventually(function()
        return fs.exists("ready")
      end)
      editor.stop()
      assert_gone(marker)
    end)

    it("by tools.default_timeout, says after how long", function()
      config.setup({ tools = { default_timeout = 1 } })
      assert.equal("Command timed out after 1 seconds.", run("sleep 60").text)
    end)
  end)

  describe("with much output", function()
    it("keeps the last lines, and saves all where the next command can read it", function()
      local text = run("seq 50000").text
      local path = text:match("^48001\n.*\n50000\n\n%[Showing lines 48001%-50000 of 50000%. Full output: (.*)%]$")
      assert.matches("^" .. vim.pesc(world.tmp) .. "/flemma_tool_.*chat_call_1%.txt$", path)
      assert.equal("same", run("seq 50000 | cmp - " .. path .. " && echo same").text)
    end)

    it("says when bytes decided", function()
      assert.matches("[Showing lines 489-1000 of 1000 (50.0KB limit). Full", run("seq -f %099g 1000").text, 1, true)
      assert.matches("[Showing the last 50.0KB of line 1 of 1. Full", run("printf %070000d 1").text, 1, true)
    end)

    it("keeps a call's id from steering the saved file", function()
      local text = chat.run({ "bash", { command = "seq 3000" }, id = "../../$HOME/x" }).text
      assert.equal(world.tmp, vim.fs.dirname(text:match("Full output: (.*)%]")))
    end)

    it("still gives the end when the rest cannot be saved", function()
      config.setup({ tools = { truncate = { output_path_format = fs.write(world.tmp .. "/file") .. "/{{ id }}" } } })
      assert.matches("3000\n\n.*could not be saved", run("seq 3000").text)
    end)

    it("takes 100 MB in bounded memory, with the editor running, and caps the saved file", function()
      local bufnr = chat.open({ chat.bash("yes 123456789 | head -c 100000000", 120) })
      local watch = chat.watch_memory()
      local text = chat.settle(bufnr)[1].text
      local path = text:match("of 10000000%. Saved output is capped at the first 16%.0MB of 95%.4MB: (.*)%]$")
      assert.equal(16 * 1024 * 1024, vim.uv.fs_stat(path).size)
      assert.is_true(watch.samples > 1 and watch.megabytes < 30, vim.inspect(watch))
    end)
  end)
end)
