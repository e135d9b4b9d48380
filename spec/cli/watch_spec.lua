local agent = require("spec.support.agent")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local pty = require("spec.support.terminal")
local world = require("spec.support.world")

local ASKING = { mode = "proxied", ask = true, block = { "far.test" } }
local REACHED = "198.51.100.11 80"
--- Longer than either face ignores a key for.
local SETTLED_MS = 750

--- Says once why it fails, and tries until it does not.
local function insist(command)
  return ("%s; until %s 2>/dev/null; do sleep 0.02; done; touch through"):format(command, command)
end

local function job(script, ...)
  local argv = vim.list_extend({ process.PROGRAM, "run", "--name", "dev", "--detach" }, { ... })
  return process.output(vim.list_extend(argv, { "--", "sh", "-c", script }))
end

local function appears(path)
  world.eventually(function()
    return fs.exists(path)
  end)
end

local function watch(prefix)
  local watcher =
    process.start(vim.list_extend(prefix or {}, { process.PROGRAM, "ps", "--watch", "--json" }), { stdin = true })
  function watcher.events()
    return vim.iter(watcher.stdout():gmatch("[^\n]*\n")):map(vim.json.decode):totable()
  end
  function watcher.await(field, value)
    return world.eventually(function()
      return vim.iter(watcher.events()):find(function(event)
        return event[field] == value
      end)
    end)
  end
  function watcher.answer(event, word)
    watcher.stdin:write(("%d %s\n"):format(event.id, word))
  end
  return watcher
end

describe("ps --watch --json", function()
  it("shows what a sandbox that opens later is refused, and grants it to the running job", function()
    local watcher = watch()
    job(insist("touch " .. world.outside .. "/new"))
    local event = watcher.await("kind", "write")
    assert.same({ 1, "dev", world.outside .. "/new" }, { event.version, event.sandbox, event.target })
    assert.same({ world.outside, true }, { event.offer, event.directory })
    watcher.stdin:write("99 allow\n1 perhaps\n")
    watcher.await("text", "an answer is an event's number, and then allow, always or no")
    assert.is_false(fs.exists("through"))
    watcher.answer(event, "allow")
    expect.contains(watcher.await("kind", "done").text, world.outside .. " is writable")
    appears("through")
  end)

  it("reads an error that is in colour", function()
    local watcher = watch()
    job(([[printf '\033[1;31m%s/a\033[m\033[K: Read-only file system\033[0m\r\n']]):format(world.outside))
    assert.equal(world.outside .. "/a", watcher.await("kind", "write").target)
  end)

  it("offers a file that is out of sight for reading only", function()
    local file = fs.write(world.home .. "/notes/a.txt", "text")
    local watcher = watch()
    job(insist("cat " .. file) .. "; echo x >>" .. file .. "; touch tried", "--set", "policy.home=restricted")
    watcher.answer(watcher.await("kind", "read"), "allow")
    appears("tried")
    assert.equal("text", fs.read(file))
  end)

  it("offers neither home nor a credential nor what holds one, whatever a command prints", function()
    fs.write(world.home .. "/.ssh/key")
    fs.write(world.config .. "/gh/hosts.yml")
    local targets = { world.home .. "/new", world.home .. "/.ssh/key", world.config .. "/new", world.outside .. "/a" }
    local watcher = watch()
    local lines = vim.tbl_map(function(target)
      return ("echo 'touch: %s: Read-only file system'"):format(target)
    end, targets)
    job(table.concat(lines, ";") .. "; sleep 600", "--set", "policy.guards.home=false")
    watcher.await("target", targets[4])
    local offers = vim.tbl_map(function(event)
      return event.offer or false
    end, watcher.events())
    assert.same({ false, false, false, world.outside }, offers)
    watcher.answer(watcher.events()[2], "allow")
    watcher.await("text", "no open question or offer has that number")
  end)

  it("goes on past the refusals that a note has room for, and shows a latecomer the last few", function()
    local first = watch()
    job(("for n in $(seq 40); do touch %s/$n; done; sleep 600"):format(world.outside))
    first.await("target", world.outside .. "/40")
    local late = watch()
    local last = late.await("target", world.outside .. "/40")
    assert.same({ 16, true }, { #late.events(), last.earlier })
    process.output({ process.PROGRAM, "stop", "dev" })
    late.await("text", "its sandbox has closed")
    job("sleep 600")
    late.answer(last, "allow")
    late.await("text", "no open question or offer has that number")
  end)

  it("takes an agent's questions, which never show on the agent's screen", function()
    local rig = network.start()
    agent.install(
      "wren",
      "until [ -e go ]; do touch /x; sleep 0.05; done 2>&1; curl -s other.test; curl -sf far.test || :"
    )
    agent.configure({ agents = { wren = { quiet = true } }, policy = { net = ASKING } })
    local watcher = watch(rig.here({}))
    local running = process.start(rig.here({ process.PROGRAM, "agent", "wren" }))
    world.eventually(function()
      return process.program({ "ps", "--names" }).stdout == "wren\n"
    end)
    fs.write("go")
    local question = watcher.await("kind", "question")
    assert.same({ "wren", "other.test:80" }, { question.sandbox, question.target })
    assert.equal("", rig.log())
    watcher.answer(question, "allow")
    assert.equal("far.test:80", watcher.await("kind", "network").target)
    local result = running.wait()
    expect.contains(result.stdout, REACHED)
    assert.is_nil((result.stdout .. result.stderr):find("other.test", 1, true))
  end)
end)

describe("ps --watch on a terminal", function()
  it("shows inert text, ignores a key that came with the change, and grants on the next", function()
    local directory = fs.mkdir(world.outside .. "/a\27[2Jb")
    local terminal = pty.start({ process.PROGRAM, "ps", "--watch" }, { TERM = "xterm" })
    terminal.expect("no sandbox is open")
    job(insist(("(: >'%s/new')"):format(directory)))
    terminal.expect("make the whole directory")
    local screen = terminal.type("y", "did nothing")
    assert.is_nil(screen:find("\27[2J", 1, true))
    vim.wait(SETTLED_MS)
    terminal.type("yy", "q quits")
    assert.is_false(fs.exists("through"))
    terminal.type("y", "[granted]")
    appears("through")
    assert.equal(0, terminal.exit("q"))
  end)

  it("gives the terminal back when it is interrupted", function()
    local script = 'trap : INT; before=$(stty -g); "$1" ps --watch; [ "$(stty -g)" = "$before" ] && echo as it was'
    local terminal = pty.start(process.sh(script, process.PROGRAM), { TERM = "xterm" })
    terminal.expect("q quits")
    expect.contains(terminal.type("\3", "as it was"), "\27[?25h\27[?1049l")
  end)
end)

describe("Neovim", function()
  local PRELUDE = [[
    require("flemma").setup({ sandbox = ... })
    Said = {}
    vim.api.nvim_list_uis = function() return { {} } end
    vim.notify = function(message) table.insert(Said, message) end
    vim.ui.select = function(items, opts, choose)
      Offered = vim.tbl_map(opts.format_item, items)
      choose(items[1], 1)
    end]]

  local function open(rig, sandbox)
    local child = editor.start({ prefix = rig and rig.here({}) })
    child.lua(PRELUDE, vim.tbl_extend("force", sandbox, { agents = { wren = { quiet = true } } }))
    function child.answer(key)
      local question = world.eventually(function()
        return child.lua([[return vim.bo.filetype == "flemma-sandbox"]]) and table.concat(child.lines(), "\n")
      end)
      vim.wait(SETTLED_MS)
      child.input(key)
      return question
    end
    function child.notice()
      return world.eventually(function()
        return child.lua("return Said[1]")
      end)
    end
    return child
  end

  local function fetched()
    return world.eventually(function()
      return fs.read("got") ~= "" and fs.read("got")
    end)
  end

  it("asks for an agent that it has started", function()
    agent.install("wren", "curl -s other.test >got")
    local child = open(network.start(), { policy = { net = ASKING } })
    child.command("Flemma sandbox:agent wren")
    child.input([[<C-\><C-N>]])
    expect.contains(child.answer("o"), "other.test:80", "wren")
    assert.equal(REACHED, fetched())
  end)

  it("asks for an ACP agent and a chat's job, but not for a sandbox that is not its own", function()
    local rig = network.start()
    local child = open(rig, { policy = { net = ASKING } })
    child.lua(
      [[vim.fn.jobstart(require("flemma.sandbox.adapters.programs").acp({}, ...))]],
      process.sh("curl -s other.test >got")
    )
    child.answer("o")
    assert.equal(REACHED, fetched())
    os.remove("got")
    child.lua([[require("flemma.sandbox").run(..., { background = true })]], process.sh("curl -s other.test >got"))
    expect.contains(child.answer("o"), "curl -s other.test")
    assert.equal(REACHED, fetched())
    local other = rig.argv(network.flags(ASKING, { "--name", "dev" }), process.sh("sleep 0.2; curl -sf other.test"))
    expect.contains(process.run(other).stderr, "refused a connection to other.test:80")
  end)

  it("gives notice of an agent's refusal, and grants it to that agent alone", function()
    agent.install("wren", insist("touch " .. world.outside .. "/data/new"))
    fs.mkdir(world.outside .. "/data")
    local child = open(nil, { profile = "default" })
    child.command("Flemma sandbox:agent wren")
    child.input([[<C-\><C-N>]])
    assert.matches("^wren was refused a write to .*/new; see :Flemma sandbox:allow$", child.notice())
    child.command("new a.chat")
    child.command("Flemma sandbox:allow")
    assert.same({ "wren: " .. world.outside .. "/data  (the whole directory)" }, child.lua("return Offered"))
    appears("through")
    assert.is_false(child.lua([[return require("flemma.sandbox").is_path_writable(..., 0)]], world.outside .. "/data"))
  end)

  it("offers what a chat's job is refused", function()
    local child = open(nil, {})
    child.command("edit a.chat")
    local argv = process.sh(insist("touch " .. world.outside .. "/new"))
    child.lua([[require("flemma.sandbox").run(..., { bufnr = 0, background = true })]], argv)
    expect.contains(child.notice(), "A command was refused a write")
    child.command("Flemma sandbox:allow")
    appears("through")
  end)
end)
