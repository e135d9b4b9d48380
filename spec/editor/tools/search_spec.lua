local chat = require("spec.support.chat")
local config = require("flemma.sandbox.settings.config")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local glob = require("flemma.sandbox.tools.glob")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function call(tool, input)
  return chat.run({ tool, input }).text
end

local function tree(files)
  for name, content in pairs(files) do
    fs.write(world.project .. "/" .. name, content)
  end
end

describe("a glob", function()
  for pattern, cases in pairs({
    ["*.lua"] = { ["a.lua"] = true, ["x/a.lua.lua"] = true, [".lua"] = true, ["a.luac"] = false, ["a.LUA"] = false },
    ["src/*.c"] = { ["src/a.c"] = true, ["src/x/a.c"] = false, ["x/src/a.c"] = false },
    ["./src/**/*.{c,h}"] = { ["src/a.h"] = true, ["src/x/y/a.c"] = true, ["src/a.o"] = false },
    ["a?[!0-9]"] = { abc = true, ab1 = false, ["a/c"] = false },
    ["\\[id\\].tsx"] = { ["[id].tsx"] = true, ["i.tsx"] = false },
    ["$a+(b),{"] = { ["$a+(b),{"] = true },
  }) do
    it(pattern, function()
      for path, expected in pairs(cases) do
        assert.equal(expected, glob.compile(pattern)(path), path)
      end
    end)
  end
end)

describe("the ls tool", function()
  it("lists directories first, and keeps the shallowest entries at the limit", function()
    tree({ ["top/B"] = "", ["top/a"] = "", ["top/z/deep"] = "" })
    assert.equal("z/\na\nB\n\n[3 entries]", call("ls", { path = "top" }))
    assert.equal("z/\na\nB\nz/deep\n\n[4 entries]", call("ls", { path = "top", max_depth = 2 }))
    assert.equal("z/\na\nB\n\n[3 entries, limit reached]", call("ls", { path = "top", max_depth = 2, limit = 3 }))
    assert.equal("[0 entries]", call("ls", { path = fs.mkdir("empty") }))
  end)

  it("names what it cannot list", function()
    assert.equal("Directory not found: absent", call("ls", { path = "absent" }))
    assert.equal("Not a directory: file", call("ls", { path = fs.write("file") }))
    expect.contains(call("ls", { path = ".", max_depth = 0 }), "'max_depth' must be a whole number")
  end)
end)

describe("the find tool", function()
  it("gives paths that the other tools take, and passes over dependencies", function()
    tree({ ["src/a.c"] = "", ["src/-b c.c"] = "", ["src/node_modules/x.c"] = "" })
    assert.equal("src/-b c.c\nsrc/a.c\n\n[2 files]", call("find", { pattern = "*.c" }))
    assert.equal("src/-b c.c\n\n[1 files, limit reached]", call("find", { pattern = "*.c", path = "src/", limit = 1 }))
    assert.equal("src/node_modules/x.c\n\n[1 files]", call("find", { pattern = "*.c", path = "src/node_modules" }))
    assert.equal("No files found matching pattern.", call("find", { pattern = "*.h" }))
  end)

  it("takes globs to pass over from its settings, in a repository too", function()
    requires("git")
    tree({ ["gen-1/x/a.c"] = "", ["build/b.c"] = "", ["build/b.min.c"] = "" })
    config.setup({ tools = { find = { exclude = { "gen-*", "*.min.c" } } } })
    assert.equal("build/b.c\n\n[1 files]", call("find", { pattern = "*.c" }))
    process.output({ "git", "init", "-q" })
    assert.equal("build/b.c\n\n[1 files]", call("find", { pattern = "*.c" }))
  end)

  it("leaves out what git ignores or has lost, and enters a nested repository", function()
    requires("git")
    tree({ [".gitignore"] = "out\n", ["out/a.c"] = "", ["gone.c"] = "", ["new.c"] = "", ["inner/b.c"] = "" })
    process.output(process.sh("git init -q; git add gone.c; rm gone.c; git init -q inner"))
    assert.equal("inner/b.c\nnew.c\n\n[2 files]", call("find", { pattern = "*.c" }))
    assert.equal("out/a.c\n\n[1 files]", call("find", { pattern = "*.c", path = "out" }))
  end)
end)

describe("the grep tool", function()
  it("finds lines in a tree or a file, but not in binary files", function()
    tree({ ["s/a.c"] = "one 1\r\n-two\n", ["s/b.h"] = "one\n", ["s/blob"] = "one\0" })
    assert.equal("s/a.c:1:one 1\ns/b.h:1:one\n\n[2 matches]", call("grep", { pattern = "one", path = "s" }))
    assert.equal("s/b.h:1:one\n\n[1 matches]", call("grep", { pattern = "one", path = "s", glob = "!*.c" }))
    assert.equal("s/a.c:2:-two\n\n[1 matches]", call("grep", { pattern = "-t\\w", path = "s/a.c" }))
    assert.equal("No matches found.", call("grep", { pattern = "$(: >ran)", path = "s" }))
    assert.is_false(fs.exists("s/ran"))
  end)

  it("bounds its result, and tells a bad pattern from no match", function()
    tree({ ["s/many"] = ("x\n"):rep(500), ["s/wide"] = ("y"):rep(1e5) })
    assert.matches("s/many:100:x\n\n%[100 matches, limit reached%]$", call("grep", { pattern = "x", path = "s" }))
    assert.is_true(#call("grep", { pattern = "y", path = "s" }) < 600)
    expect.contains(call("grep", { pattern = "(", path = "s" }), "Search failed with exit code 2")
  end)
end)

describe("ls, find and grep", function()
  it("do not reach a hidden directory, from above, by name or through a link", function()
    local key = fs.write(world.home .. "/.ssh/id_test", "private\n")
    fs.link(key, world.project .. "/s/file")
    fs.link(world.home .. "/.ssh", world.project .. "/directory")
    local function reached()
      local count = call("grep", { pattern = "privat.", path = "s" }):find("private") and 1 or 0
      for _, path in ipairs({ world.home, world.home .. "/.ssh", "directory" }) do
        local inputs = { ls = { max_depth = 3 }, find = { pattern = "id_*" }, grep = { pattern = "^private" } }
        for tool, input in pairs(inputs) do
          count = count + (call(tool, vim.tbl_extend("error", input, { path = path })):find("id_test") and 1 or 0)
        end
      end
      return count
    end
    assert.equal(0, reached())
    config.setup({ sandbox = { policy = { guards = { secrets = false } } } })
    assert.equal(10, reached())
  end)
end)
