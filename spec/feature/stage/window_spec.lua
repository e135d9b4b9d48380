local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local SETUP = [[
  require("flemma").setup({ sandbox = { policy = { staged = true } } })
  Messages, Questions, Answer = {}, {}, 1
  vim.notify = function(message) table.insert(Messages, message) end
  vim.fn.confirm = function(question) table.insert(Questions, question) return Answer end]]

local WINDOWS = [[return vim.tbl_map(function(window)
  local bufnr = vim.api.nvim_win_get_buf(window)
  return { lines = vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), diff = vim.wo[window].diff }
end, vim.api.nvim_tabpage_list_wins(0))]]

local nvim

local function eventually_same(expected, actual)
  vim.wait(20000, function()
    return vim.deep_equal(expected, actual())
  end, 5)
  assert.same(expected, actual())
end

local function shows(window, ...)
  eventually_same({ ... }, function()
    return (nvim.lua(WINDOWS)[window] or {}).lines
  end)
end

--- Does something that ends in a message, and returns the message once the list is current again.
local function told(action, ...)
  nvim.lua("Messages = {}")
  action(...)
  local message = world.eventually(function()
    return nvim.lua("return Messages[1]")
  end)
  world.eventually(function()
    return nvim.lua("return not require('flemma.sandbox.review.window').is_busy()")
  end)
  return message
end

local function press(keys)
  return told(nvim.input, keys)
end

local function command(text)
  return told(nvim.command, "Flemma sandbox:" .. text)
end

local function review(...)
  nvim.command("Flemma sandbox:review")
  shows(1, ...)
end

local function start()
  staged.require()
  nvim = editor.start()
  nvim.lua(SETUP)
end

describe("the review window", function()
  before_each(start)

  it("lists the changes, and shows the one under the cursor in diff mode", function()
    fs.write("a", "one\n")
    staged.sh([[echo two >a; printf '\0' >b; ln -s a c; echo '# vim: set tw=7:' >$'d\n%{x}\xff']])
    review("M a            +1 -1", "A b            binary", "A c            +1 link", "A d\\n%{x}\\xff  +1")
    local windows = nvim.lua(WINDOWS)
    assert.same({ { lines = { "one" }, diff = true }, { lines = { "two" }, diff = true } }, { windows[2], windows[3] })
    nvim.input("j")
    shows(3, "(binary, 1 bytes)")
    nvim.input("<Tab>")
    shows(3, "(link to a)")
    nvim.input("j<CR>")
    shows(3, "# vim: set tw=7:")
    assert.same({ 3, 0, "" }, nvim.lua("return { vim.fn.winnr(), vim.bo.textwidth, vim.bo.filetype }"))
    assert.equal("flemma-sandbox: Applied 1 change", press("A"))
    assert.is_true(fs.exists("d\n%{x}\255"))
    nvim.input("q")
    eventually_same({ 1, 1 }, function()
      return nvim.lua("return { vim.fn.tabpagenr('$'), #vim.api.nvim_list_bufs() }")
    end)
  end)

  it("applies, discards and undoes files, selections and everything", function()
    staged.sh("touch a b c d e")
    review("A a", "A b", "A c", "A d", "A e")
    press("a")
    shows(1, "A b", "A c", "A d", "A e")
    press("u")
    shows(1, "A a", "A b", "A c", "A d", "A e")
    press("ggVjx")
    shows(1, "A c", "A d", "A e")
    nvim.lua("Answer = 2")
    nvim.input("X")
    assert.equal("flemma-sandbox: Applied 3 changes", press("A"))
    assert.same({ "Discard 2 changes for good?", "Discard all 3 changes for good?" }, nvim.lua("return Questions"))
    assert.equal("c\nd\ne", staged.direct("ls"))
    assert.equal(1, #nvim.lua(WINDOWS))
  end)

  it("applies and discards hunks, byte for byte", function()
    local function text(first, second, third)
      return ("%s\r\n1\n2\n\255\n%s\n4\n5\n6\n%s"):format(first, second, third)
    end
    fs.write("f", text("a", "b", "c"), "755")
    fs.write(world.tmp .. "/new", text("A", "B", "C\n"))
    staged.sh('cat "$TMPDIR/new" >f')
    review("M f  +3 -3")
    assert.equal("flemma-sandbox: Applied a hunk", press("<CR>a"))
    assert.equal("file 755 " .. text("A", "b", "c"), staged.tree().f)
    expect.contains(press("2Ga"), "no hunk here")
    assert.equal("flemma-sandbox: Discarded a hunk", press("5Gx"))
    shows(1, "M f  +1 -1")
    press("u")
    shows(1, "M f  +2 -2")
    assert.equal(text("a", "b", "c"), fs.read("f"))
    press("ggVGa")
    assert.equal(text("A", "b", "C\n"), fs.read("f"))
    assert.same({}, staged.listed())
  end)

  it("overwrites a conflict only when told to", function()
    fs.write("a", "old\n")
    staged.sh("echo staged >a")
    fs.write("a", "mine\n")
    review("M a  +1 -1  conflict")
    expect.contains(press("A"), "a is held back: it has changed in the project")
    assert.equal("mine\n", fs.read("a"))
    press("a")
    expect.contains(nvim.lua("return Questions[1]"), "Overwrite it?")
    assert.equal("staged\n", fs.read("a"))
  end)

  it("names the guard too, when force would overrule both", function()
    staged.sh("echo staged >.nvim.lua")
    staged.direct("ln -s elsewhere .nvim.lua")
    review("M .nvim.lua  +1 -1 link -> file  conflict  runs later: editor or shell setup  guarded")
    press("a")
    expect.contains(nvim.lua("return Questions[1]"), "since it was staged, and is guarded (")
  end)

  it("follows runs, opens folds, and shows its keys", function()
    git.init(world.project)
    staged.sh("git tag v1")
    review("G .git  1 change")
    staged.sh("touch a")
    shows(1, "A a", "G .git  1 change")
    nvim.input("G<CR>")
    shows(1, "A .git/refs/tags/v1  +1", "A a")
    expect.contains(nvim.command("normal g?"), "In the diff", "Apply this hunk")
  end)
end)

describe("the editor", function()
  before_each(start)

  it("reloads buffers after an apply and an undo, and never overwrites unsaved edits", function()
    staged.direct("echo old | tee saved unsaved; ln -s unsaved alias")
    staged.sh("echo new | tee saved unsaved")
    nvim.command("edit alias | call setline(1, 'mine') | split saved")
    expect.contains(command("apply --force"), "Applied 1 change", "unsaved is held back: it has unsaved edits")
    shows(1, "new")
    shows(2, "mine")
    assert.equal("old\n", fs.read("unsaved"))
    nvim.command("call setline(1, 'later')")
    expect.contains(command("undo --force"), "saved has unsaved edits")
    nvim.command("edit!")
    command("undo")
    shows(1, "old")
  end)

  it("applies and discards by path, and counts what is pending in the statusline", function()
    local function statusline()
      return nvim.lua([[return require("flemma.sandbox").statusline()]])
    end
    expect.contains(command("review"), "Nothing is staged")
    eventually_same("sandbox: bwrap, 0 staged", statusline)
    nvim.lua([[require("flemma.sandbox").run({ "touch", "a b", "c", "d" }):wait()]])
    eventually_same("sandbox: bwrap, 3 staged", statusline)
    command("apply a b")
    command("discard c")
    eventually_same("sandbox: bwrap, 1 staged", statusline)
    assert.same({ "added d" }, staged.listed())
    assert.same({ "a b" }, vim.tbl_keys(staged.tree()))
    nvim.lua([[require("flemma").setup({ sandbox = { policy = { staged = false } } })]])
    eventually_same("sandbox: bwrap, 1 staged", statusline)
    command("discard")
    eventually_same("sandbox: bwrap", statusline)
  end)
end)
