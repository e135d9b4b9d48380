local api = require("flemma.sandbox.api")
local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local function read(path, offset, limit)
  return chat.run({ "read", { path = path, offset = offset, limit = limit } }).text
end

local function write(path, content)
  return chat.run({ "write", { path = path, content = content } }).text
end

local function edit(path, old, new)
  return chat.run({ "edit", { path = path, oldText = old, newText = new } }).text
end

describe("the read tool", function()
  it("gives raw lines, from an offset and up to a limit", function()
    fs.write("f", "a\nb\nc\nd\n")
    assert.equal("a\nb\nc\nd", read("f"))
    assert.equal("c\nd", read("f", 3, 2))
    assert.equal("b\n\n[2 more lines in file. Use offset=3 to continue.]", read("f", 2, 1))
    assert.equal("Offset 5 is beyond end of file (4 lines total)", read("f", 5))
    assert.equal("", read(fs.write("empty")))
    assert.equal("b", read(fs.write("open", "a\nb"), 2))
  end)

  it("keeps the start of a long file, and says how to go on", function()
    process.output(process.sh("seq 100000 > lines; seq -f %099g 1000 > wide; printf '%070000d\\nx' 1 > line"))
    assert.matches(
      "^1\n.*\n2000\n\n%[Showing lines 1%-2000 of 100000%. Use offset=2001 to continue%.%]$",
      read("lines")
    )
    assert.matches("^90000\n90001\n\n%[9999 more", read("lines", 90000, 2))
    assert.matches("[Showing lines 1-512 of 1000 (50.0KB limit). Use offset=513", read("wide"), 1, true)
    assert.matches("first 50%.0KB of line 1 of 2.*offset=2", read("line"))
  end)

  it("reads 100 MB in bounded memory, with the editor running", function()
    process.output(process.sh("yes 123456789 | head -c 100000000 > big"))
    local watch = chat.watch_memory()
    assert.matches("lines 5000000-5001999 of 10000000.", read("big", 5000000), 1, true)
    assert.is_true(watch.samples > 1 and watch.megabytes < 10, vim.inspect(watch))
    assert.matches("too large to edit", edit("big", "1", "2"))
  end)

  it("refers to a binary file instead of showing it", function()
    assert.equal("@./a%20b.png;type=image/png", read(fs.write("a b.png", "\137PNG\r\n\26\n")))
    assert.equal("@./blob;type=application/octet-stream", read(fs.write("blob", ("\0"):rep(1e6))))
  end)

  it("names what it cannot read", function()
    assert.equal("File not found: absent", read("absent"))
    assert.matches("^Cannot read dir: .*directory", read(fs.mkdir("dir")))
    assert.matches("^Cannot read closed: .*denied", read(fs.write("closed", "x", "000")))
    assert.matches("'offset' must be a whole number from 1, not 1.5", read("f", 1.5))
    assert.matches("'path' must not contain a NUL byte", read("f\0g"))
  end)

  it("does not hang on a pipe that nobody writes to", function()
    config.setup({ tools = { default_timeout = 1 } })
    process.output({ "mkfifo", "pipe" })
    assert.equal("error", chat.run({ "read", { path = "pipe" } }).status)
  end)
end)

describe("the write tool", function()
  it("creates the file and its parents, beside the chat", function()
    local result = chat.run({ "write", { path = "a/$USER.tsx", content = "héllo" } }, { path = "sub/talk.chat" })
    assert.matches("^Successfully wrote 6 bytes to a/$USER.tsx\n\nHistory, entry 1: added .*USER.tsx.$", result.text)
    assert.equal("héllo", fs.read("sub/a/$USER.tsx"))
  end)

  it("rewrites in place", function()
    local before = vim.uv.fs_stat(fs.write("script", "old text", "755"))
    write("script", "")
    local after = vim.uv.fs_stat("script")
    assert.same({ before.ino, before.mode, 0 }, { after.ino, after.mode, after.size })
  end)

  it("is refused outside the project by any route, with or without a backend", function()
    fs.link(fs.mkdir(world.outside .. "/deep"), "link")
    fs.link(world.outside .. "/made", "dangling")
    for _ = 1, 2 do
      for _, path in ipairs({ world.outside .. "/made", "../outside/made", "link/../made", "dangling", "~/made" }) do
        assert.matches("^Sandbox: write denied[^\n]*" .. vim.pesc(path), write(path, "x"))
      end
      api.clear()
    end
    assert.is_false(fs.exists(world.outside .. "/made"))
    api.set_enabled(false)
    write("link/../made", "x")
    assert.equal("x", fs.read(world.outside .. "/made"))
  end)

  it("leaves the file alone on bad input", function()
    fs.write("f", "kept")
    assert.matches("'content' is missing", write("f"))
    assert.matches("'content' must be a string, not an object", write("f", { a = 1 }))
    assert.matches("NUL", write("f\0g", "x"))
    assert.equal("kept", fs.read("f"))
  end)
end)

describe("the edit tool", function()
  it("replaces text literally", function()
    fs.write("f", "a.*b %1\n\255")
    assert.equal("Successfully replaced text in f.\n\nHistory, entry 1: changed f.", edit("f", ".*", "%0"))
    assert.equal("a%0b %1\n\255", fs.read("f"))
  end)

  it("changes nothing unless there is exactly one match that differs", function()
    fs.write("f", "x\naaa\n")
    assert.matches("^Could not find oldText in f", edit("f", "z", "y"))
    assert.matches("more than once in f (lines 2 and 2)", edit("f", "aa", "b"), 1, true)
    assert.matches("^No changes made", edit("f", "x", "x"))
    assert.matches("'oldText' must be a non%-empty string", edit("f", "", "y"))
    assert.equal("File not found: absent", edit("absent", "a", "b"))
    assert.equal("x\naaa\n", fs.read("f"))
  end)

  it("takes a CRLF file's text as read shows it, and keeps its line ends", function()
    fs.write("f", "a\r\nb\r\n")
    edit("f", read("f"), "a\nc\nb")
    assert.equal("a\r\nc\r\nb\r\n", fs.read("f"))
  end)

  it("gets through text on which a naive search would not finish", function()
    fs.write("f", ("a"):rep(8e6) .. "b")
    edit("f", ("a"):rep(4e6) .. "b", "c")
    assert.is_true(fs.read("f") == ("a"):rep(4e6) .. "c")
  end)

  it("is refused outside the project", function()
    local path = fs.write(world.outside .. "/f", "old")
    assert.matches("^Sandbox: edit denied", edit(path, "old", "new"))
    assert.equal("old", fs.read(path))
  end)

  it("loses none of several edits to one file", function()
    config.setup({ tools = { max_concurrent = 0 } })
    fs.write("f", "a b c d")
    local calls = vim.tbl_map(function(letter)
      return { "edit", { path = "f", oldText = letter, newText = letter:upper() } }
    end, { "a", "b", "c", "d" })
    chat.settle(chat.open(calls))
    assert.equal("A B C D", fs.read("f"))
  end)
end)

describe("open buffers", function()
  local function lines(bufnr)
    return vim.api.nvim_buf_get_lines(bufnr, 0, -1, true)
  end

  it("show what write and edit did, under any name of the file", function()
    local bufnr = world.edit("f", { "old" })
    write("f", "new\n")
    assert.same({ "new" }, lines(bufnr))
    edit(fs.link("f", "alias"), "new", "newer")
    assert.same({ "newer" }, lines(bufnr))
  end)

  it("keep unsaved changes", function()
    local bufnr = world.edit("f", { "old" })
    vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, { "mine" })
    write("f", "new\n")
    assert.same({ "mine" }, lines(bufnr))
  end)

  it("do not take a tool's version of the chat that it came from", function()
    local call = { "write", { path = "talk.chat", content = "replaced" }, status = "approved" }
    assert.equal("success", chat.run(call, { path = "talk.chat" }).status)
  end)
end)
