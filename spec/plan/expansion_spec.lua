local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function expand(entries, bufnr)
  confined.writable(unpack(entries))
  return assert(sandbox.get_policy(bufnr)).rw_paths
end

describe("a variable in rw_paths", function()
  before_each(function()
    vim.env.SET, vim.env.NAME, vim.env.DOLLAR = world.outside, "name", world.outside .. "/$NAME"
    vim.uv.os_setenv("EMPTY", "")
  end)

  -- Each result is relative to the world's root.
  local EXPANSIONS = {
    ["$HOME"] = "home",
    ["$SET"] = "outside",
    ["${SET}"] = "outside",
    ["$SET/sub"] = "outside/sub",
    ["${SET}/a-${NAME}-b/$NAME.d"] = "outside/a-name-b/name.d",
    ["${SET:-/elsewhere}"] = "outside",
    ["${UNSET:-~/.cache}"] = "home/.cache",
    ["${EMPTY:-~/.cache}"] = "home/.cache",
    ["${UNSET:-~}/sub"] = "home/sub",
    ["$SET/${UNSET:-fallback}/sub"] = "outside/fallback/sub",
    ["$DOLLAR"] = "outside/$NAME",
    ["~"] = "home",
    ["~/sub"] = "home/sub",
    ["$SET/~"] = "outside/~",
    ["$SET//a/./b/../"] = "outside/a",
    ["relative"] = "project/relative",
    ["../outside"] = "outside",
  }
  for entry, expected in vim.spairs(EXPANSIONS) do
    it(("expands %s to %s"):format(entry, expected), function()
      assert.same({ world.root .. "/" .. expected }, expand({ entry }))
    end)
  end

  for _, entry in ipairs({ "$UNSET", "$EMPTY", "${UNSET}", "${UNSET:-}", "$UNSET/", "${EMPTY}/usr", "$SET/$UNSET" }) do
    it("drops " .. entry, function()
      assert.same({}, expand({ entry }))
    end)
  end

  it("is read anew for each call", function()
    assert.same({ world.outside }, expand({ "$SET" }))
    vim.env.SET = world.tmp
    assert.same({ world.tmp }, sandbox.get_policy().rw_paths)
  end)

  it("never runs a command", function()
    confined.writable("$(touch ran)", "`touch ran`")
    sandbox.wrap_command({ "true" })
    assert.is_false(fs.exists(world.project .. "/ran"))
  end)

  it("expands ~user", function()
    local user = vim.uv.os_get_passwd()
    assert.same({ vim.uv.fs_realpath(user.homedir) or user.homedir }, expand({ "~" .. user.username }))
  end)
end)

describe("urn:flemma:cwd", function()
  it("follows :cd", function()
    assert.same({ world.project }, expand({ "urn:flemma:cwd" }))
    vim.api.nvim_set_current_dir(world.outside)
    assert.same({ world.outside }, sandbox.get_policy().rw_paths)
  end)

  for _, command in ipairs({ "lcd", "tcd" }) do
    it("ignores :" .. command, function()
      vim.cmd[command](world.outside)
      assert.same({ world.project }, expand({ "urn:flemma:cwd" }))
      assert.is_false(confined.can_write(world.outside .. "/file"))
    end)
  end

  it("can start a longer path", function()
    assert.same({ world.project .. "/build" }, expand({ "urn:flemma:cwd/build" }))
  end)

  it("is not expanded again", function()
    local odd = fs.mkdir(world.outside .. "/$HOME ${X:-y} é")
    vim.api.nvim_set_current_dir(fs.link(odd, world.root .. "/link")) -- :cd would expand the name itself
    assert.same({ odd }, expand({ "urn:flemma:cwd" }))
    assert.is_true(confined.can_write(odd .. "/file"))
  end)
end)

describe("urn:flemma:buffer:path", function()
  it("is the directory of the buffer's file", function()
    assert.same({ world.outside }, expand({ "urn:flemma:buffer:path" }, world.edit(world.outside .. "/a.chat", "")))
  end)

  it("follows a link to the file", function()
    local link = fs.link(fs.write(world.outside .. "/real.chat"), world.project .. "/link.chat")
    assert.same({ world.outside }, expand({ "urn:flemma:buffer:path" }, vim.fn.bufadd(link)))
  end)

  it("is dropped for a buffer with no name, and for no buffer", function()
    assert.same({}, expand({ "urn:flemma:buffer:path" }, vim.api.nvim_create_buf(true, false)))
    assert.same({}, expand({ "urn:flemma:buffer:path" }))
  end)
end)

describe("an unknown URN", function()
  it("is an error", function()
    confined.writable("urn:flemma:nowhere")
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "unknown URN variable", "urn:flemma:nowhere")
  end)
end)

describe("the expanded list", function()
  it("has links resolved", function()
    assert.same({ world.outside }, expand({ fs.link("outside", world.root .. "/link") .. "/" }))
  end)

  it("is sorted, without repeats or children", function()
    local a = world.outside .. "/a"
    assert.same({ a, a .. "-b", a .. "b" }, expand({ a .. "b", a .. "/child", a .. "-b", a, a }))
    assert.same({ "/tmp" }, expand({ "/tmp/foo", "/tmp" }))
  end)

  it("collapses into /", function()
    assert.same({ "/" }, expand({ world.project, "/", "/tmp" }))
  end)
end)

confined.describe("a writable path", function()
  it("is created at launch when missing under home", function()
    confined.writable("~/new/cache")
    assert.is_true(confined.can_write(world.home .. "/new/cache/file"))
  end)

  it("is left out when missing elsewhere", function()
    confined.writable(world.project, world.outside .. "/missing")
    assert.is_true(confined.can_write(world.project .. "/file"))
    assert.is_false(fs.exists(world.outside .. "/missing"))
    assert.is_false(sandbox.is_path_writable(world.outside .. "/missing/file"))
  end)

  it("may be a single file", function()
    confined.writable(fs.write(world.outside .. "/file"))
    assert.is_true(confined.can_write(world.outside .. "/file"))
    assert.is_false(confined.can_write(world.outside .. "/other"))
  end)

  it("may be /", function()
    confined.writable("/")
    assert.is_true(sandbox.is_path_writable(world.outside .. "/file"))
    assert.is_true(confined.can_write(world.outside .. "/file"))
  end)

  it("may be reached through a link", function()
    confined.writable(fs.link(world.outside, world.root .. "/link"))
    assert.is_true(confined.can_write(world.root .. "/link/file"))
  end)
end)
