local agent = require("spec.support.agent")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

local ASKING = { mode = "proxied", ask = true, block = { "far.test" }, except = { "allowed.test" } }
local REACHED = "198.51.100.11 80"

local PRELUDE = [[
  local policy, with_screen = ...
  require("flemma").setup({ sandbox = { policy = policy } })
  if with_screen then
    vim.api.nvim_list_uis = function() return { {} } end
  end
  function _G.begin(script, chat, background)
    local bufnr = vim.fn.bufadd(chat)
    vim.fn.bufload(bufnr)
    _G.running = require("flemma.sandbox").run({ "sh", "-c", script }, { bufnr = bufnr, background = background })
  end]]

local function open(rig, policy, with_screen)
  local child = editor.start({ prefix = rig.here({}) })
  child.lua(PRELUDE, policy or { net = ASKING }, with_screen ~= false)
  function child.begin(script, chat, background)
    child.lua("begin(...)", script, chat or "a.chat", background or false)
  end
  function child.question()
    return child.lua([[return vim.bo.filetype == "flemma-sandbox"]]) and table.concat(child.lines(), "\n")
  end
  function child.result(seconds)
    return world.eventually(function()
      return child.lua("return running.result")
    end, seconds)
  end
  --- Presses a key once the window has been up for long enough to have been read.
  function child.answer(key)
    local question = world.eventually(child.question)
    vim.wait(450)
    child.input(key)
    return question
  end
  function child.fetch(chat, key)
    child.begin("curl -sf other.test", chat)
    if key then
      child.answer(key)
    end
    return child.result().stdout
  end
  return child
end

describe("policy.net.ask", function()
  it("holds connections to an unlisted host, unresolved, behind one question that lasts for the command", function()
    local rig = network.start()
    local child = open(rig)
    child.begin("curl -s other.test & curl -s other.test; wait; curl -s other.test")
    expect.contains(world.eventually(child.question), "other.test:80", "curl -s other.test")
    assert.equal("", rig.log())
    child.answer("o")
    assert.equal(REACHED:rep(3), child.result().stdout)
    assert.equal("", child.fetch("a.chat", "n"))
    expect.contains(child.result().notes[1], "other.test:80 (policy.net.ask: the user did not allow it)")
  end)

  it("remembers an answer for the buffer, or for the project", function()
    local rig = network.start()
    local child = open(rig)
    assert.equal(REACHED, child.fetch("a.chat", "b"))
    assert.equal(REACHED, child.fetch("a.chat"))
    assert.equal(REACHED, child.fetch("b.chat", "A"))
    assert.same({ REACHED, false }, (rig.fetch(ASKING, { "other.test", "other.test:8080" })))
    local answers = child.lua([[return require("flemma.sandbox").status().net.answers]])
    assert.same({ "other.test:80", "project" }, { answers[1].target, answers[1].scope })
    child.lua("vim.fn.chdir(...)", fs.mkdir(world.outside .. "/another"))
    assert.equal("", child.fetch("c.chat", "q"))
  end)

  it("keeps an answer for an agent from the editor's other agents, and takes the question off every screen", function()
    agent.install("wren", "curl -s other.test >>got; exec sleep 600")
    local rig = network.start()
    local child = open(rig)
    local watcher = process.start(rig.here({ process.PROGRAM, "ps", "--watch", "--json" }), { stdin = true })
    local function question_of(sandbox)
      return world.eventually(function()
        return vim.iter(watcher.stdout():gmatch("[^\n]*\n")):map(vim.json.decode):find(function(event)
          return event.kind == "question" and event.sandbox == sandbox
        end)
      end)
    end
    child.lua(
      "require('flemma').setup({ sandbox = ... })",
      { policy = { net = ASKING }, agents = { wren = { quiet = true } } }
    )
    child.command("Flemma sandbox:agent wren")
    child.input([[<C-\><C-N>]])
    world.eventually(child.question)
    watcher.stdin:write(("%d buffer\n"):format(question_of("wren").id))
    world.eventually(function()
      return fs.read("got") == REACHED and not child.question()
    end)
    assert.equal(REACHED, process.output(rig.argv({ "--name", "wren" }, { "curl", "-s", "other.test" })))
    child.command("Flemma sandbox:agent wren")
    assert.equal("other.test:80", question_of("wren-2").target)
  end)

  it("drops the answers for buffers on sandbox:reset", function()
    local child = open(network.start())
    assert.equal(REACHED, child.fetch("a.chat", "b"))
    child.command("Flemma sandbox:reset")
    assert.equal("", child.fetch("a.chat", "n"))
  end)

  it("never asks about what a rule decides, and an answer opens no private address", function()
    local child = open(network.start())
    child.begin(
      "curl -sf allowed.test; curl -sf far.test; curl -sf pastebin.com; curl -sf 10.9.0.5; curl -sf intranet.test"
    )
    expect.contains(child.answer("o"), "Host     intranet.test:80")
    assert.equal("198.51.100.10 80", child.result().stdout)
    assert.equal(4, #child.result().refusals)
  end)

  it("means no without an editor or a screen, and withdraws the question when the command ends", function()
    local rig = network.start()
    local got, notes = rig.fetch(ASKING, { "other.test" })
    assert.same({ false }, got)
    expect.contains(notes, "there is no editor to ask")
    assert.equal("", open(rig, nil, false).fetch())
    local child = open(rig)
    child.begin("curl -sf other.test")
    world.eventually(child.question)
    child.lua("running:cancel()")
    assert.is_true(child.result().cancelled)
    expect.contains(child.result().notes[1], "did not answer in time")
    assert.is_false(child.question())
    assert.equal("", rig.log())
  end)

  it("means no when the question stays unanswered", function()
    local rig = network.start()
    local child = open(rig)
    child.begin("curl -s other.test; echo went on")
    world.eventually(child.question)
    expect.contains(child.result(120).stdout, "did not answer in time", "went on")
    assert.is_false(child.question())
    assert.equal("", rig.log())
  end)

  it("asks no more than 32 questions at once", function()
    local rig = network.start()
    local child = open(rig)
    child.begin("for port in $(seq 8001 8033); do { curl -s other.test:$port; echo; } >>said & done; wait")
    local said = world.eventually(function()
      return (fs.read(world.project .. "/said") or ""):match(".+\n")
    end)
    child.lua("running:cancel()")
    expect.contains(said, "asked about too many hosts")
    assert.is_true(child.result().cancelled)
    assert.equal(1, select(2, fs.read(world.project .. "/said"):gsub("too many hosts", "")))
    assert.equal("", rig.log())
  end)

  it("lets no later call use an answer for one command, though a job outlasts both", function()
    local child = open(network.start())
    child.begin("exec sleep 600", nil, true)
    child.result()
    assert.equal(REACHED, child.fetch("a.chat", "o"))
    assert.equal("", child.fetch("a.chat", "n"))
    child.begin("curl -sf other.test")
    world.eventually(child.question)
    child.lua("running:cancel()")
    expect.contains(child.result().notes[1], "did not answer in time")
    assert.equal(REACHED, child.fetch("a.chat", "o"))
  end)

  it("asks again when the call that showed the question ends before the one that waits", function()
    local child = open(network.start())
    child.begin("touch started; until [ -e second ]; do sleep 0.02; done; curl -sf other.test")
    child.lua("_G.first = running")
    world.eventually(function()
      return fs.exists(world.project .. "/started")
    end)
    child.begin("touch second; sleep 600")
    expect.contains(world.eventually(child.question), "sleep 600")
    child.lua("running:cancel(); running:wait(); _G.running = first")
    world.eventually(function()
      return (child.question() or ""):find("curl -sf", 1, true)
    end)
    child.answer("o")
    assert.equal(REACHED, child.result().stdout)
  end)

  it("tells the user of a named sandbox how to be asked", function()
    local result =
      process.run(network.start().argv(network.flags(ASKING, { "--name", "dev" }), { "curl", "other.test" }))
    expect.contains(result.stdout, "flemma-sandbox ps --watch", "flemma-sandbox allow other.test:80 --name dev")
  end)

  it("does not open over typing", function()
    local child = open(network.start())
    child.input("i")
    child.begin("touch started; curl -sf other.test")
    world.eventually(function()
      return fs.exists(world.project .. "/started")
    end)
    vim.wait(300)
    child.input("oA")
    assert.same({ "oA" }, child.lines())
    child.input("<Esc>")
    child.answer("n")
    assert.equal("", child.result().stdout)
  end)

  it("cannot be answered from inside", function()
    local rig = network.start()
    local child = open(rig)
    child.begin([[
      curl -sf other.test & sleep 0.3
      for fd in /proc/[0-9]*/fd/[3-9] /dev/stdin; do (echo "0 project" >"$fd"); done 2>/dev/null
      echo "0 project" >&2; printf '{"ask":0,"target":"x:1"}\n' >&2; mkdir -p "$XDG_STATE_HOME/flemma-sandbox/hosts"
      touch tried; wait]])
    world.eventually(function()
      return fs.exists(world.project .. "/tried")
    end)
    child.answer("n")
    expect.contains(child.result().stderr, "Read-only file system")
    assert.equal("", rig.log())
  end)

  it("warns when an exception leads to the editor's own TCP address", function()
    local child = editor.start({ prefix = network.start().here({}), args = { "--listen", "127.0.0.1:6666" } })
    local function warnings(except)
      child.lua(PRELUDE, { net = { mode = "proxied", ask = true, except = except } })
      return table.concat(child.lua([[return require("flemma.sandbox").status().warnings]]))
    end
    assert.not_matches("Neovim listens", warnings({ "127.0.0.1:80" }))
    expect.contains(warnings({ "127.0.0.1" }), "Neovim listens on 127.0.0.1:6666")
  end)

  it("believes no remembered answer in another format", function()
    local rig = network.start()
    assert.equal(REACHED, open(rig).fetch("a.chat", "A"))
    local path = vim.fn.glob(world.state .. "/flemma-sandbox/hosts/*/other.test:80")
    fs.write(path, (fs.read(path):gsub('"version":1', '"version":10')))
    assert.same({ false }, (rig.fetch(ASKING, { "other.test" })))
  end)

  it("believes no remembered answer where commands can write", function()
    local rig = network.start()
    assert.equal(REACHED, open(rig).fetch("a.chat", "A"))
    local exposed = { net = ASKING, guards = { editor = false }, rw_paths = { world.state } }
    assert.equal("", open(rig, exposed).fetch("a.chat", "n"))
  end)
end)
