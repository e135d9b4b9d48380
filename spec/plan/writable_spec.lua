local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

describe("is_path_writable", function()
  before_each(function()
    confined.writable("urn:flemma:cwd")
    fs.write(world.project .. "/sub/file")
    fs.write(world.outside .. "/sub/file")
    fs.mkdir(world.root .. "/project-other")
    for link, target in pairs({
      ["project/out"] = "../outside/sub",
      ["project/dangling-out"] = world.outside .. "/new",
      ["project/dangling-in"] = "sub/new",
      ["project/chain"] = "dangling-out",
      ["project/loop"] = "loop",
      ["project/ping"] = "pong",
      ["project/pong"] = "ping",
      ["outside/in"] = world.project .. "/sub",
      ["outside/dangling-in"] = "../project/new",
    }) do
      fs.link(target, world.root .. "/" .. link)
    end
  end)

  -- Paths are relative to the world's root. These can be opened, so the kernel is asked as well.
  local OPENABLE = {
    ["project/new"] = true,
    ["project/sub/file"] = true,
    ["project//sub/./../new"] = true,
    ["project/dangling-in"] = true,
    ["outside/in/file"] = true,
    ["outside/in/../new"] = true,
    ["outside/dangling-in"] = true,
    ["outside/../project/new"] = true,
    ["outside/new"] = false,
    ["project-other/new"] = false,
    ["project.txt"] = false,
    ["project/../outside/new"] = false,
    ["project/out/file"] = false,
    ["project/out/../new"] = false,
    ["project/dangling-out"] = false,
    ["project/chain"] = false,
  }
  for path, expected in vim.spairs(OPENABLE) do
    it(("is %s for %s, as the kernel says"):format(expected, path), function()
      assert.equal(expected, (sandbox.is_path_writable(world.root .. "/" .. path)))
      assert.equal(expected, confined.can_write(world.root .. "/" .. path))
    end)
  end

  local OTHERS = {
    ["project"] = true,
    ["project/"] = true,
    ["project/missing/deeper/new"] = true,
    ["project/.."] = false,
    ["project/loop"] = false,
    ["project/ping/new"] = false,
    ["project/dangling-out/new"] = false,
    ["project/missing/../out/file"] = false,
    ["project/missing/../../outside/new"] = false,
  }
  for path, expected in vim.spairs(OTHERS) do
    it(("is %s for %s"):format(expected, path), function()
      assert.equal(expected, (sandbox.is_path_writable(world.root .. "/" .. path)))
    end)
  end

  it("reads a relative path from the current directory", function()
    assert.is_true(sandbox.is_path_writable("sub/file"))
    assert.is_false(sandbox.is_path_writable("../outside/new"))
  end)

  it("takes $NAME in a path literally", function()
    vim.env.UP = ".."
    assert.is_true(sandbox.is_path_writable(world.project .. "/$UP/new"))
  end)

  it("sees a link that changed since the last call", function()
    local link = fs.link("sub", world.project .. "/moving")
    assert.is_true(sandbox.is_path_writable(link .. "/file"))
    os.remove(link)
    fs.link(world.outside, link)
    assert.is_false(sandbox.is_path_writable(link .. "/file"))
  end)

  it("is false for a path longer than the kernel takes", function()
    assert.is_false(sandbox.is_path_writable(world.project .. ("/directory"):rep(10000)))
  end)
end)
