local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function targets(script, opts)
  return vim.tbl_map(function(refusal)
    return refusal.target
  end, guard.run(script, opts).refusals)
end

describe("the note on a refusal", function()
  it("tells the model what, by which rule, what is allowed and who can grant it, even with exit 0", function()
    local result = chat.run(chat.bash("touch ../outside/file; true"))
    assert.equal("success", result.status)
    expect.contains(
      result.text,
      ("refused a write to %s/file (policy.rw_paths: outside the writable paths)"):format(world.outside),
      "Writable: ",
      world.project,
      ":Flemma sandbox:allow"
    )
  end)

  for name, script in pairs({
    sh = 'echo >"$TARGET"',
    bash = [[bash -c 'echo >"$TARGET"']],
    zsh = [[zsh -fc 'echo >"$TARGET"']],
    mkdir = 'mkdir "$TARGET"',
    cp = 'cp /etc/passwd "$TARGET"',
    mv = 'touch source; mv source "$TARGET"',
    tee = 'tee "$TARGET" </dev/null',
    ln = 'ln -s source "$TARGET"',
    python3 = [[python3 -c 'import os; open(os.environ["TARGET"], "w")']],
    node = [[node -e 'fs.writeFileSync(process.env.TARGET, "")']],
    luajit = [[luajit -e 'assert(io.open(os.getenv("TARGET"), "w"))']],
  }) do
    it("finds the path in the words of " .. name, function()
      requires(name)
      local target = world.outside .. "/a file"
      assert.same({ target }, targets(script, { env = { TARGET = target } }))
    end)
  end

  it("places a relative path after a cd, and a link that the command made", function()
    assert.same({ world.outside .. "/file" }, targets("cd ../outside && touch file"))
    assert.same({ world.home .. "/file" }, targets("cd ~ && touch file"))
    assert.same({ world.outside .. "/file" }, targets("ln -s ../outside out && touch out/file"))
  end)

  it("is found in separate stderr, and after much output", function()
    local script = "seq 200000 >&2; touch ../outside/file; seq 200000 >&2"
    assert.same({ world.outside .. "/file" }, targets(script, { merge_stderr = false }))
  end)

  it("names a guard, and offers no grant for it", function()
    git.init(world.project)
    for _, script in ipairs({ "echo >.git/hooks/x", "mv .git aside", "rm .git/config" }) do
      local result = guard.run(script)
      expect.contains(result.said, "refused a write to " .. world.project .. "/.git", "(policy.guards.git: ")
      assert.not_matches("sandbox:allow", result.said)
    end
  end)

  it("names what is hidden", function()
    local hidden = fs.mkdir(("%s/nvim.%s"):format(world.tmp, vim.env.USER))
    expect.contains(guard.run('ls "$TMPDIR/nvim.$USER"').said, "The sandbox hides " .. hidden)
  end)

  it("stays short when there are many", function()
    local result = guard.run("cd ../outside; touch $(seq 100)")
    assert.equal(5, #result.notes)
    expect.contains(result.said, "more.")
  end)

  it("comes in another locale too", function()
    vim.env.LOCPATH = fs.mkdir(world.outside .. "/locales")
    local made = process.run({ requires("localedef"), "-i", "de_DE", "-f", "ISO-8859-1", vim.env.LOCPATH .. "/de_DE" })
    if made.code ~= 0 then
      world.skip("the locales package is not installed")
    end
    local function assert_noted(script)
      local result = guard.run(script)
      expect.contains(result.stdout, "Dateisystem")
      expect.contains(result.said, "refused a write to " .. world.outside .. "/file")
    end
    assert_noted("LC_ALL=de_DE touch ../outside/file")
    vim.env.LANG = "de_DE"
    assert_noted("touch ../outside/file")
    assert_noted("bash -c 'echo >../outside/file'")
  end)

  it("names the setting when the network is off, and only then", function()
    local script = "bash -c ': </dev/tcp/127.0.0.1/9'"
    confined.setup({ policy = { network = false } })
    expect.contains(guard.run(script).said, "no network (policy.network is false)")
    confined.setup({})
    assert.same({}, guard.run("echo 'connect: Connection refused'").notes)
  end)

  it("goes to stderr from the program, which keeps the command's status", function()
    local result = process.program({ "run", "--", "sh", "-c", "echo out; touch ../outside/file; exit 7" })
    assert.same({ 7, "out\n" }, { result.code, result.stdout })
    expect.contains(result.stderr, "refused a write to " .. world.outside .. "/file", "policy.rw_paths.")
  end)
end)

describe("the sandbox is not blamed for", function()
  it("an ordinary permission error", function()
    fs.write("locked", "", "000")
    fs.write(world.outside .. "/locked", "", "000")
    local result = guard.run("echo >locked; cat locked ../outside/locked; ./locked; chown 0 locked")
    expect.contains(result.stdout, "Permission denied")
    assert.same({}, result.notes)
  end)

  it("text that only talks about the error", function()
    assert.same({}, guard.run("echo 'On a read-only file system this fails.'").notes)
    assert.same({}, guard.run([[echo "touch: cannot touch '$PWD/x': Read-only file system"]]).notes)
  end)

  it("an error that fish puts in quotes, as if that were a path", function()
    requires("fish")
    confined.setup({ backend = "landlock", policy = { rw_paths = { "/dev/null" } } })
    local result = guard.run("fish -c true", { env = { XDG_DATA_HOME = world.outside } })
    expect.contains(result.stdout, "The error was 'Permission denied'")
    assert.is_nil(result.said:find("Permission denied"), result.said)
  end)

  it("the whole of a write that the user could not make either", function()
    local result = guard.run("touch /usr/flemma-sandbox-spec")
    expect.contains(result.said, "own permissions forbid it too")
    assert.is_false(result.refusals[1].grantable)
  end)

  it("anything while it is off", function()
    confined.setup({ enabled = false })
    assert.same({}, guard.run("echo 'touch: /x: Read-only file system'").notes)
  end)
end)

describe("other notes", function()
  it("mention background processes that were stopped", function()
    expect.contains(guard.run("sleep 60 &").said, "Background processes were stopped")
    assert.same({}, guard.run("sleep 0 & wait").notes)
  end)

  it("warn that a process outside only seems to be gone", function()
    expect.contains(guard.run("kill -0 " .. process.start({ "sleep", "60" }).pid).said, "may not be stale")
  end)

  it("are absent from a launch that failed, which is an error of its own", function()
    confined.setup({ backends = { bwrap = { extra_args = { "--bind", "/no/such/path", "/mnt" } } } })
    local result = chat.run(chat.bash("true"))
    expect.contains(result.text, "Sandbox error: ", "/no/such/path")
    assert.not_matches("refused a write", result.text)
  end)
end)
