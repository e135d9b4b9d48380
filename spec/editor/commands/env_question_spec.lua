local chat = require("spec.support.chat")
local editor = require("spec.support.editor")
local fs = require("spec.support.fs")
local grants = require("spec.support.grants")
local tmux = require("spec.support.tmux")
local world = require("spec.support.world")

local TITLE = "Let commands use this env file"

--- A Neovim in a terminal, which has run one call.
local function after(call)
  local file = fs.write(("talk%d.chat"):format(vim.uv.hrtime() % 1e9), table.concat(chat.lines({ call }), "\n"))
  local setup = ("lua vim.opt.runtimepath:prepend(%q)"):format(world.checkout)
  local pane = tmux.start({ editor.program(), "--clean", "-n", "--cmd", setup, file })
  pane.expect("Tool Use")
  pane.enter(":Flemma tool:run", "Tool Result")
  return pane
end

local function answer(pane, key)
  pane.expect(TITLE)
  vim.wait(500)
  pane.keys(key)
end

local function answers()
  return #vim.fn.glob(world.state .. "/flemma-sandbox/env-files/answer-*", false, true)
end

local function assert_unasked(call)
  local pane = after(call)
  pane.expect("an env file")
  vim.wait(300)
  assert.is_nil(pane.screen():match(TITLE))
end

describe("the first refusal of an env file", function()
  before_each(function()
    fs.write(".env", "API_KEY=s3cret")
    fs.write("web/.env.local", "API_KEY=other")
  end)

  it("asks, and a yes grants it to the project and offers to run the call again", function()
    local pane = after(chat.bash("cat .env"))
    pane.expect("Others  web/%.env%.local")
    answer(pane, "y")
    pane.expect("Run it again")
    pane.enter("1", "API_KEY=s3cret")
    assert.same(
      { { "project", world.project .. "/.env" } },
      vim.tbl_map(function(grant)
        return { grant.scope, grant.target }
      end, grants.listed())
    )
    grants.granted("--revoke", ".env")
    assert_unasked(chat.bash("cat .env"))
  end)

  it("can grant all of them, also for a file tool", function()
    answer(after({ "read", { path = ".env" } }), "A")
    world.eventually(function()
      return #grants.listed() == 2
    end)
  end)

  it("does not ask another Neovim after a no", function()
    answer(after(chat.bash("cat .env")), "n")
    world.eventually(function()
      return answers() == 1
    end)
    assert_unasked(chat.bash("cat web/.env.local"))
    assert.same({}, grants.listed())
  end)
end)
