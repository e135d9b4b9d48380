local audit = require("spec.support.audit")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local MEGABYTE, DAY = 1024 * 1024, 24 * 60 * 60

local function last()
  return table.remove(audit.records("exit"))
end

local function shown(...)
  return process.output({ process.PROGRAM, "log", ... })
end

local function resize(path, size)
  process.output({ "truncate", "-s", tostring(size), path })
  return path
end

describe("the audit log", function()
  it("records a tool call as it starts and as it ends", function()
    local command = "touch ../outside/file .envrc; exit 3"
    local _, bufnr = chat.run(chat.bash(command))
    local record = last()
    assert.equal(audit.records("start")[1].run, record.run)
    assert.matches("^%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%dZ$", record.time)
    assert.matches("^" .. ("%x"):rep(16) .. "$", record.policy)
    assert.is_number(record.milliseconds)
    expect.contains(record.approved_by, "sandbox")
    expect.contains(record.alarms[1], ".envrc was created")
    for field, value in pairs({
      version = 1,
      command = command,
      tool = "bash",
      id = "call_1",
      backend = "bwrap",
      workspace = world.project,
      file = vim.api.nvim_buf_get_name(bufnr),
      exit = 3,
    }) do
      assert.equal(value, record[field], field)
    end
    assert.equal(world.outside .. "/file", record.refusals[1].target)
  end)

  it("records a file tool's refusal, and none of the content", function()
    chat.run({ "write", { path = world.outside .. "/file", content = "private words" } })
    local record = last()
    assert.same({ "write", 126, world.outside .. "/file" }, { record.tool, record.exit, record.refusals[1].target })
    expect.contains(record.command, world.outside .. "/file")
    chat.run({ "write", { path = "file", content = "private words" } })
    assert.equal(0, last().exit)
    assert.not_matches("private words", fs.read(audit.files()[1]))
  end)

  it("tells apart who approved, another policy, no backend, a timeout and a failed start", function()
    chat.run({ "bash", { command = "true" }, status = "approved" })
    local first = last()
    assert.equal("file", first.approved_by)
    guard.run("sleep 60", { timeout = 0.05 })
    assert.same({ "caller", "timeout", first.policy }, { last().approved_by, last().stopped, last().policy })
    confined.setup({ enabled = false })
    guard.run("true")
    assert.equal("none", last().backend)
    assert.not_equal(first.policy, last().policy)
    sandbox.run({ "true" }, { cwd = "/no/such/place" }):wait()
    expect.contains(last().error, "/no/such/place")
  end)

  it("holds no environment values", function()
    vim.env.INHERITED = "inherited-secret"
    require("flemma").setup({ tools = { bash = { env = { CONFIGURED = "configured-secret" } } } })
    expect.contains(chat.run(chat.bash("env")).text, "inherited-secret", "configured-secret")
    assert.not_matches("secret", fs.read(audit.files()[1]))
  end)

  it("is private whatever the umask, and closed to commands", function()
    process.output(process.sh('umask 0; "$1" run -- true', process.PROGRAM))
    assert.same({ "rwx------", "rw-------" }, vim.tbl_map(vim.fn.getfperm, { audit.directory(), audit.files()[1] }))
    guard.stops("editor", 'rm -r "$XDG_STATE_HOME/flemma-sandbox/log"', { rw_paths = { world.state } })
  end)

  it("keeps every line whole with many writers at once", function()
    local script = 'for i in $(seq 40); do "$1" run -- true "$i" "$2" & done; wait'
    process.output(process.sh(script, process.PROGRAM, ("x"):rep(20000)))
    local runs = {}
    for _, record in ipairs(audit.records("exit")) do
      runs[record.run] = true
      assert.is_true(record.truncated)
    end
    assert.same({ 40, 40 }, { vim.tbl_count(runs), #audit.records("start") })
  end)

  it("prunes by age when it starts a file, and leaves other files alone", function()
    local function aged(name, days)
      local path, time = fs.write(audit.directory() .. "/" .. name), os.time() - days * DAY
      assert(vim.uv.fs_utime(path, time, time))
      return path
    end
    local files = { aged("2001-01-01.a.0000.jsonl", 31), aged("2001-01-02.a.0000.jsonl", 29), aged("notes.txt", 99) }
    guard.run("true")
    assert.same({ false, true, true }, vim.tbl_map(fs.exists, files))
  end)

  it("starts a new file at 5 MB, and prunes the oldest past 50 MB", function()
    guard.run("true")
    local full = resize(audit.files()[1], 5 * MEGABYTE)
    local older = resize(audit.directory() .. "/2001-01-01.a.0000.jsonl", 20 * MEGABYTE)
    local newer = resize(audit.directory() .. "/2001-01-02.a.0000.jsonl", 30 * MEGABYTE)
    guard.run("true")
    assert.is_false(fs.exists(older))
    assert.same({ newer, full, (full:gsub("0000%.jsonl$", "0001.jsonl")) }, audit.files())
  end)

  it("warns, and follows no link, when its file has been replaced by one", function()
    guard.run("true")
    local file, victim = audit.files()[1], fs.write(world.outside .. "/victim")
    os.remove(file)
    fs.link(victim, file)
    expect.contains(guard.run("true").said, "missing from the audit log")
    assert.equal("", fs.read(victim))
  end)
end)

describe("showing the log", function()
  it("says when it is empty", function()
    assert.equal("The log is empty.", shown())
    assert.equal("[]", shown("--json"))
  end)

  it("lists the latest runs, oldest first, in the program and in a window", function()
    vim.tbl_map(guard.run, { ": first", ": second", "touch ../outside/file" })
    assert.matches("exit 0 +sh %-c : second.*exit 1 +sh %-c touch.*refused write: ", shown("--limit", "2"))
    assert.not_matches("first", shown("--limit", "2"))
    assert.same(audit.records("exit"), vim.json.decode(shown("--json")))
    world.replace(vim.api, "nvim_list_uis", function()
      return { {} }
    end)
    vim.cmd.Flemma("sandbox:log")
    assert.equal(shown(), table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n"))
    assert.equal(2, process.program({ "log", "--limit", "-1" }).code)
  end)

  it("shows a run whose supervisor was killed", function()
    local running = process.start({ process.PROGRAM, "run", "--", "sh", "-c", "echo up; sleep 60" })
    world.eventually(function()
      return running.stdout() ~= ""
    end)
    running.kill("sigkill")
    running.wait()
    assert.matches("no exit +sh %-c echo up", shown())
  end)

  it("keeps a command's bytes from steering the terminal", function()
    guard.run(": '\27]0;title\7\r\255\n'")
    assert.not_matches("[\27\7\r\255]", shown())
    assert.equal(1, #audit.records("exit"))
  end)

  it("passes over damage, and a torn line does not swallow the next", function()
    guard.run(": before")
    local file = audit.files()[1]
    fs.write(file, fs.read(file) .. '[]\n{"run":"x","exit":"y","alarms":[1,{}],"refusals":[2]}\n\0\0{"version":1,"eve')
    guard.run(": after")
    local result = process.program({ "log" })
    assert.equal(0, result.code)
    expect.contains(result.stdout, ": before", ": after")
    expect.contains(result.stderr, "2 damaged lines")
    assert.not_matches("no exit", result.stdout)
  end)
end)
