local api = require("flemma.sandbox.api")
local audit = require("spec.support.audit")
local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local host = require("flemma.sandbox.core.host")
local lasting = require("flemma.sandbox.run.lasting")
local process = require("spec.support.process")
local world = require("spec.support.world")

local SERVER = "exec /usr/bin/python3 -uc \"import socket, time; s = socket.create_server(('127.0.0.1', 8123));"
  .. " print('listening'); time.sleep(600)\""

--- Another call in the same chat.
local function call(bufnr, input, status)
  local lines = chat.lines({ { "bash", input, status = status ~= false and "approved" or nil } })
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, lines)
  return chat.settle(bufnr)[1]
end

local function jobs(bufnr)
  return vim.tbl_map(function(job)
    return job.job
  end, (lasting.list(host.sandbox_name(bufnr))[1] or {}).jobs or {})
end

local function start_job(bufnr, script)
  return assert(api.run(process.sh(script), { bufnr = bufnr, background = true }):wait().job)
end

local function shown(command)
  return vim.api.nvim_exec2(command, { output = true }).output
end

local function notified(text)
  world.eventually(function()
    return chat.notified(text)
  end)
end

describe("the bash tool's background", function()
  it("starts a job past the default timeout, which later calls read, reach and stop", function()
    config.setup({ sandbox = { policy = { network = false } }, tools = { default_timeout = 1 } })
    local bufnr = chat.open({})
    local started = call(bufnr, { command = "echo first; " .. SERVER, background = true })
    assert.equal("success", started.status)
    expect.contains(started.text, "Job 1 is running", "stop_job = 1", "Its output so far:\nfirst")
    local reach = "until grep listening %s; do sleep 0.02; done; : </dev/tcp/127.0.0.1/8123"
    local later = call(bufnr, { command = reach:format(started.text:match("goes to (%S+)")), timeout = 20 })
    assert.same({ status = "success", text = "listening" }, later)
    assert.is_true(audit.records("start")[1].background)

    local stopped = call(bufnr, { command = ": </dev/tcp/127.0.0.1/8123", stop_job = 1, timeout = 20 })
    expect.contains(stopped.text, "Connection refused", "Job 1 has been stopped")
    assert.same({}, jobs(bufnr))
    expect.contains(call(bufnr, { command = "true", stop_job = 1, timeout = 20 }).text, "Job 1 was not running")
  end)

  it("says that a job has failed already, or has passed a timeout of its own", function()
    local bufnr = chat.open({})
    local failed = call(bufnr, { command = "echo oops; exit 3", background = true })
    assert.equal("error", failed.status)
    expect.contains(failed.text, "oops\n\nCommand exited with code 3", "Job 1 has ended already")
    assert.equal("error", call(bufnr, { command = "sleep 600", background = true, timeout = 0.1 }).status)
    expect.contains(call(bufnr, { command = "true", background = "yes" }).text, "must be true or false")
  end)

  it("stops the job when the call is cancelled", function()
    local bufnr = chat.open({ { "bash", { command = "touch began; sleep 600", background = true } } })
    chat.advance(bufnr)
    world.eventually(function()
      return fs.exists("began")
    end)
    vim.cmd("Flemma tool:cancel-all")
    world.eventually(function()
      return #jobs(bufnr) == 0
    end)
  end)

  it("neither starts nor stops one on an approval to read", function()
    config.setup({ tools = { approval_preset = "read-only" } })
    local bufnr = chat.open({})
    start_job(bufnr, "sleep 600")
    expect.contains(call(bufnr, { command = "cat", background = true }, false).text, "cannot be read-only")
    expect.contains(call(bufnr, { command = "true", stop_job = 1 }, false).text, "approved only to read")
    assert.same({ 1 }, jobs(bufnr))
  end)

  it("waits for the user when there is no backend", function()
    api.clear()
    local bufnr = chat.open({})
    assert.equal("pending", call(bufnr, { command = "touch made", background = true }, false).status)
    assert.is_false(fs.exists("made"))
    expect.contains(call(bufnr, { command = "touch made", background = true }).text, "ran unconfined")
    assert.is_true(fs.exists("made"))
  end)

  it("works under Landlock, where status says what does not", function()
    config.setup({ sandbox = { backend = "landlock", policy = { network = false } } })
    local bufnr = chat.open({})
    start_job(bufnr, "echo first; sleep 600")
    local page = shown("Flemma sandbox:status")
    expect.contains(page, "a sandbox of their own", "no socket works", "at the next call", "not mended", "job 1")
    local output = lasting.list(host.sandbox_name(bufnr))[1].jobs[1].output
    local read = call(bufnr, { command = ("until grep first %s; do sleep 0.02; done"):format(output) })
    assert.equal("first", read.text)
    expect.contains(call(bufnr, { command = "true", stop_job = 1 }).text, "Job 1 has been stopped")
    assert.same({}, jobs(bufnr))
  end)
end)

describe("sandbox:ps and sandbox:stop", function()
  it("list, complete and stop this chat's jobs, and another sandbox by its name", function()
    local bufnr = chat.open({})
    start_job(bufnr, "sleep 600 # \27[31m")
    start_job(bufnr, "sleep 601")
    process.output({ process.PROGRAM, "run", "--name", "dev", "--detach", "--", "sleep", "602" })
    local name = host.sandbox_name(bufnr)
    assert.matches("^nvim.*job 1 .*sleep 600 # \\x1[bB].*job 2 .*\ndev .*sleep 602", shown("Flemma sandbox:ps"))
    expect.contains(shown("Flemma sandbox:status"), "share one sandbox", "Jobs of " .. name, "sleep 601")
    assert.same({ "1", "2", "dev", name }, vim.fn.getcompletion("Flemma sandbox:stop ", "cmdline"))
    assert.same({ "1" }, vim.fn.getcompletion("FlemmaSandbox stop dev ", "cmdline"))

    vim.cmd("Flemma sandbox:stop 1")
    notified("Stopped job 1 of this chat's sandbox")
    assert.same({ 2 }, jobs(bufnr))
    vim.cmd("Flemma sandbox:stop dev 7")
    notified("has no job 7; :Flemma sandbox:ps lists them")
    vim.cmd("Flemma sandbox:stop dev")
    notified("Closed the sandbox dev")
    vim.cmd("Flemma sandbox:stop")
    notified("Closed this chat's sandbox")
    assert.same({}, lasting.list())
    assert.equal("again", call(bufnr, { command = "echo again" }).text)
  end)

  it("are not held up by a holder that does not answer", function()
    process.output({ process.PROGRAM, "run", "--name", "dev", "--", "true" })
    local pid = lasting.list("dev")[1].pid
    assert.is_true(process.signal(pid, "sigstop", { "flemma-sandbox" }))
    world.defer(function()
      process.signal(pid, "sigcont", { "flemma-sandbox" })
    end)
    expect.contains(shown("Flemma sandbox:ps"), "dev  does not answer; its holder is process " .. pid)
  end)
end)

describe("sandbox:run", function()
  it("joins the chat's sandbox, even as its first command", function()
    config.setup({ sandbox = { policy = { network = false } } })
    local bufnr = chat.open({})
    vim.cmd("Flemma sandbox:run touch began; until bash -c ': </dev/tcp/127.0.0.1/8123'; do sleep 0.05; done")
    local terminal = vim.bo.channel
    world.eventually(function()
      return fs.exists("began")
    end)
    assert.is_true(lasting.list(host.sandbox_name(bufnr))[1].owned)
    start_job(bufnr, SERVER)
    assert.equal(0, vim.fn.jobwait({ terminal }, 20000)[1])
  end)
end)
