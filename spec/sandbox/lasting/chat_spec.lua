local confined = require("spec.support.confined")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function run(bufnr, script, opts)
  return sandbox.run(process.sh(script), vim.tbl_extend("keep", opts or {}, { bufnr = bufnr })):wait(30000)
end

local function start_job(bufnr)
  local job, jobs = lasting.lingering()
  assert.is_number(run(bufnr, job, { background = true }).job)
  lasting.comes_to(1, jobs)
  return jobs
end

local function granting(path)
  return { policy = { rw_paths = { ["$append"] = path } } }
end

describe("a chat's sandbox", function()
  local a, b
  before_each(function()
    a, b = world.edit("a.chat", ""), world.edit("b.chat", "")
    vim.bo[a].buflisted, vim.bo[b].buflisted = true, true
  end)

  it("is shared by its commands, lets file tools read its jobs' output, and is no other chat's", function()
    start_job(a)
    assert.equal(0, run(a, "echo mine >/dev/shm/file").code)
    assert.equal("mine\n", run(a, "cat /dev/shm/file").stdout)
    local output = run(a, "echo job; sleep 60", { background = true }).output
    world.eventually(function()
      return sandbox.read(output, { bufnr = a }):wait(20000).content == "job\n"
    end)
    assert.equal(1, run(b, "cat /dev/shm/file").code)
    assert.equal(1, run(a, "cat /dev/shm/file", { sandbox = {} }).code)
    assert.equal(1, run(a, "cat /dev/shm/file", { read_only = true }).code)
  end)

  it("lets a cancel or a timeout touch no other call", function()
    local script, sleepers = lasting.lingering()
    local jobs = start_job(a)
    local spared = sandbox.run(process.sh(script), { bufnr = a })
    local cancelled = sandbox.run(process.sh(("(setsid %s &); %s"):format(script, script)), { bufnr = a })
    lasting.comes_to(3, sleepers)
    cancelled:cancel()
    assert.is_true(cancelled:wait(20000).cancelled)
    assert.is_true(run(a, script, { timeout = 0.2 }).timed_out)
    assert.same({ 1, 1 }, { sleepers(), jobs() })
    assert.is_nil(spared.result)
  end)

  it("is reopened before the next call when the policy tightens, and says which job that ended", function()
    local write = ("echo x >'%s/file'"):format(world.outside)
    confined.setup(granting(world.outside))
    local jobs = start_job(a)
    assert.equal(0, run(a, write).code)
    confined.setup({})
    local result = run(a, write)
    assert.same({ 2, 0 }, { result.code, jobs() })
    expect.contains(table.concat(result.notes), "Job 1 (", "stricter")
  end)

  it("lets a call that is running finish as it began, while later ones have the stricter policy", function()
    local write = ("echo x >'%s/file'"):format(world.outside)
    confined.setup(granting(world.outside))
    local earlier = sandbox.run(process.sh("touch started; until [ -e go ]; do sleep 0.02; done"), { bufnr = a })
    world.eventually(function()
      return fs.exists("started")
    end)
    confined.setup({})
    assert.equal(2, run(a, write).code)
    fs.write("go")
    assert.equal(0, earlier:wait(20000).code)
    assert.equal(2, run(a, write).code)
  end)

  it("keeps its jobs when the policy widens", function()
    local jobs = start_job(a)
    confined.setup(granting(world.outside))
    local result = run(a, ("echo x >'%s/file' && pgrep -c sleep"):format(world.outside))
    assert.same({ "1\n", {}, 1 }, { result.stdout, result.notes, jobs() })
  end)

  it("sees a guarded file that the user has made since the last call", function()
    run(a, "true")
    vim.wait(100) -- long enough for the project's change time to vouch for its entries
    run(a, "true")
    fs.write(".envrc", "mine")
    assert.is_not.equal(0, run(a, "echo x >.envrc").code)
    assert.equal("mine", fs.read(".envrc"))
  end)

  for _, command in ipairs({ "bdelete", "bwipeout" }) do
    it("is closed by :" .. command .. ", and not by reading or renaming the buffer", function()
      local jobs, others = start_job(a), start_job(b)
      vim.api.nvim_buf_call(a, function()
        vim.cmd("edit! | file renamed.chat")
      end)
      run(a, "true")
      assert.equal(1, jobs())
      vim.cmd[command]({ tostring(a), bang = true })
      lasting.comes_to(0, jobs)
      assert.equal(1, others())
    end)
  end

  it("is opened again after it was stopped, or its processes were killed", function()
    local first = sandbox.run({ "true" }, { bufnr = a })
    first:wait(20000)
    assert.equal(0, process.program({ "stop" }).code)
    assert.equal(0, run(a, "true").code)
    assert(process.signal(select(2, next(lasting.list())).pid, "sigkill", { "flemma-sandbox" }))
    assert(process.signal(first.pid, "sigkill"))
    world.eventually(function()
      return not fs.exists("/proc/" .. first.pid)
    end)
    assert.equal(0, run(a, "true").code)
  end)

  for _, backend in ipairs({ "bwrap", "landlock" }) do
    it("ends, with its jobs, when Neovim is killed under " .. backend, function()
      local job, jobs = lasting.lingering()
      local child = editor.start()
      child.lua(
        [[require("flemma").setup({ sandbox = { backend = select(2, ...) } })
          require("flemma.sandbox").run({ "sh", "-c", (...) }, { background = true }):wait()]],
        job,
        backend
      )
      lasting.comes_to(1, jobs)
      assert(process.signal(child.lua("return vim.uv.os_getpid()"), "sigkill"))
      lasting.comes_to(0, jobs)
      lasting.comes_to(0, function()
        return #process.matching("\0hold\0" .. world.state)
      end)
    end)
  end
end)
