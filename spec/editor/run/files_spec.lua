-- read(), write() and list() of the public interface.

local audit = require("spec.support.audit")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local OFF = { sandbox = false }

local function names(path, opts)
  local result = sandbox.list(path, opts):wait()
  return vim.tbl_map(function(entry)
    return entry.name
  end, assert(result.entries, result.error))
end

describe("the file functions", function()
  it("give the callback and :wait() the same result", function()
    local given
    local written = sandbox
      .write("new/file", "a\0b\r\n", nil, function(result)
        given = result
      end)
      :wait()
    assert.same({ notes = {}, confined = true, entry = "1", changes = "History, entry 1: added new/file." }, written)
    assert.equal(written, given)
    assert.equal("a\0b\r\n", fs.read(world.project .. "/new/file"))
    assert.equal("a\0b\r\n", sandbox.read("file", { cwd = "new" }):wait().content)
    assert.is_nil(sandbox.write("new/file", ""):wait().error)
    assert.equal("", sandbox.read("new/file"):wait().content)
  end)

  it("list in order, to a depth, and follow no link", function()
    fs.write(world.project .. "/b/c/d")
    fs.write(world.project .. "/a 1\n2", "four")
    fs.link("b", world.project .. "/link")
    assert.same({ "a 1\n2", "b", "link" }, names("."))
    assert.same({ "a 1\n2", "b", "b/c", "link" }, names(".", { depth = 2 }))
    assert.same({ "c", "c/d" }, names("link", { depth = math.huge }))
    local entries = sandbox.list("."):wait().entries
    local mtime = vim.uv.fs_stat("a 1\n2").mtime.sec
    assert.same({ name = "a 1\n2", type = "file", size = 4, mtime = mtime }, entries[1])
    assert.same({ "directory", "link" }, { entries[2].type, entries[3].type })
  end)

  it("refuse what the policy refuses, with the rule", function()
    local key = fs.write(world.home .. "/.aws/credentials", "secret")
    assert.equal("secret", sandbox.read(key, OFF):wait().content)
    assert.same({ "credentials" }, names("~/.aws", OFF))
    assert.is_nil(sandbox.write(world.outside .. "/free", "x", OFF):wait().error)

    for _, result in ipairs({ sandbox.read(key):wait(), sandbox.list("~/.aws"):wait() }) do
      assert.same({ "read" }, { result.refusal.kind, result.content, result.entries })
      expect.contains(result.refusal.rule, "secrets")
    end
    assert.is_false(vim.list_contains(names("~", { depth = 3 }), ".aws/credentials"))
    expect.contains(sandbox.write(world.outside .. "/file", "x"):wait().refusal.rule, "rw_paths")
    assert.is_false(fs.exists(world.outside .. "/file"))
  end)

  it("see the stage", function()
    staged.require()
    confined.setup({ policy = { staged = true } })
    assert.is_nil(sandbox.write("made", "staged"):wait().error)
    assert.same({ "made" }, names("."))
    assert.equal("staged", sandbox.run({ "cat", "made" }):wait().stdout)
    assert.is_false(fs.exists(world.project .. "/made"))
  end)

  it("are logged", function()
    names(".", { audit = { tool = "mine.ls" } })
    local record = audit.records("start")[1]
    assert.same({ "mine.ls", "reads" }, { record.tool, record.risk })
  end)

  it("name the cause of a failure", function()
    fs.write(world.project .. "/file")
    assert.equal("ENOENT", sandbox.read("absent"):wait().errno)
    assert.equal("ENOTDIR", sandbox.list("file"):wait().errno)
    expect.contains(sandbox.read(nil):wait().error, "path must be")
    expect.contains(sandbox.read("a\0b"):wait().error, "NUL")
    expect.contains(sandbox.write("file", { "line" }):wait().error, "content must be")
    expect.contains(sandbox.list(".", { depth = 0 }):wait().error, "depth must be")
    expect.contains(sandbox.list(".", { deep = true }):wait().error, "unknown option deep")
    expect.contains(sandbox.read("file", 3):wait().error, "must be a table")
  end)

  it("with no backend, neither descend into what is hidden nor read the editor's environment", function()
    fs.write(world.home .. "/.aws/credentials", "secret")
    local environment = ("/proc/%d/environ"):format(vim.uv.os_getpid())
    sandbox.clear()
    assert.is_true(vim.list_contains(names("~", { depth = 2, sandbox = false }), ".aws/credentials"))
    assert.is_string(sandbox.read(environment, OFF):wait().content)
    assert.is_true(vim.list_contains(names("~"), ".aws"))
    assert.equal("no backend works, so depth must be 1", sandbox.list("~", { depth = 2 }):wait().error)
    assert.is_table(sandbox.read(environment):wait().refusal)
  end)

  it("do not descend under a backend that cannot hide anything from them", function()
    sandbox.register("mine", {
      available = function()
        return true
      end,
      wrap = function(_, _, argv)
        return argv
      end,
    })
    confined.setup({ backend = "mine" })
    assert.same({}, names("."))
    expect.contains(sandbox.list(".", { depth = 2 }):wait().error, "depth must be 1")
  end)
end)
