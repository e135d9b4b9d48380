local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local grants = require("spec.support.grants")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function allow(line)
  vim.cmd.Flemma("sandbox:allow " .. line)
end

local function name_of(bufnr)
  return require("flemma.sandbox.core.host").sandbox_name(bufnr)
end

--- A script that keeps trying to write in the directory, and leaves a sign once it has failed.
local function insisting(directory)
  return ("until touch %s/file; do touch tried; sleep 0.02; done"):format(directory)
end

local function await(path)
  world.eventually(function()
    return fs.exists(path)
  end, 20)
end

local function start_agent(data)
  require("spec.support.agent").install("claude", insisting(data) .. "; sleep 60")
  vim.cmd.Flemma("sandbox:agent claude --set policy.net.mode=proxied")
  local job = vim.b.terminal_job_id
  world.defer(function()
    vim.fn.jobstop(job)
    vim.fn.jobwait({ job }, 10000)
  end)
  await(world.project .. "/tried")
end

describe("sandbox:allow", function()
  it("reaches a call that is running in the chat, and outlasts its sandbox", function()
    local data, bufnr = grants.directory(), chat.open({})
    local call = sandbox.run(process.sh(insisting(data)), { bufnr = bufnr })
    await(world.project .. "/tried")
    allow(data)
    assert.equal(0, call:wait(20000).code)
    assert.is_true(chat.notified(data .. " is writable for this chat until Neovim exits"))
    process.output({ process.PROGRAM, "stop", name_of(bufnr) })
    assert.equal(0, sandbox.run({ "touch", data .. "/again" }, { bufnr = bufnr }):wait(20000).code)
  end)

  it("shares its grants with the program, and a reset leaves only the project's", function()
    local data, kept, bufnr = grants.directory(), grants.directory("kept"), chat.open({})
    sandbox.run({ "true" }, { bufnr = bufnr }):wait(20000)
    assert.is_false(sandbox.is_path_writable(data, bufnr))
    grants.granted(data)
    assert.is_true(sandbox.is_path_writable(data, bufnr))
    allow(kept .. " --always")
    vim.cmd.Flemma("sandbox:reset")
    assert.same({ false, true }, { sandbox.is_path_writable(data, bufnr), (sandbox.is_path_writable(kept)) })
    expect.contains(vim.fn.execute("Flemma sandbox:allow --list"), "Project " .. world.project, kept)
    allow("--revoke " .. kept)
    assert.is_false(sandbox.is_path_writable(kept))
  end)

  it("grants a host, and to another sandbox by name", function()
    confined.setup({ policy = { net = { mode = "proxied", block = { "*" } } } })
    local data, bufnr, try = grants.directory(), chat.open({}), grants.named("box")
    allow("allowed.test:443")
    local function reachable(scope)
      return sandbox.explain_host("allowed.test:443", scope).reachable
    end
    assert.same({ true, false }, { reachable(bufnr), reachable(nil) })
    allow("--name box " .. data)
    assert.same({ true, false }, { try("touch %s/file", data), (sandbox.is_path_writable(data, bufnr)) })
    allow("--alwys " .. data)
    assert.is_true(chat.notified("has no option --alwys"))
  end)

  it("applies to the agent whose terminal is the current buffer", function()
    local data = grants.directory()
    start_agent(data)
    allow(data)
    await(data .. "/file")
    assert.is_false(sandbox.is_path_writable(data))
  end)

  it("is refused, in a terminal too, for an agent that started before the editor was locked", function()
    local data = grants.directory()
    start_agent(data)
    confined.setup({ locked = true })
    allow(data)
    assert.is_true(chat.notified("sandbox.locked"))
    expect.contains(grants.refused("--name", "claude", data), "sandbox.locked")
    assert.same({}, grants.listed())
  end)
end)
