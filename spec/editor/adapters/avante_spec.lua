local adapted = require("spec.support.adapted")
local agent = require("spec.support.agent")
local audit = require("spec.support.audit")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local plugins = require("spec.support.plugins")
local requires = require("spec.support.requires")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local HOOK, OLD_HOOK, KEY = adapted.HOOK, ".git/hooks/post-merge", "keys/id_ed25519"
local SECRET, holds = adapted.SECRET, adapted.holds

local function open(settings, policy)
  return adapted.open("avante", settings, policy)
end

--- A tool that writes where `input(path)` says. `old` if the file has to exist.
local function writer(input, content, old)
  return function()
    local path = old and "notes.txt" or "made/file"
    return {
      attempts = { outside = input(old and "door/kept" or "door/new"), hook = input(old and OLD_HOOK or HOOK) },
      work = { input(path), holds(path, content) },
    }
  end
end

local function at(path)
  return { path = path }
end

local function replace(path)
  return { path = path, old_str = path == "notes.txt" and "two" or "kept", new_str = "new" }
end

local function transfer()
  local function input(from, to)
    return { source_path = from, destination_path = to }
  end
  return {
    attempts = { read = input(KEY, "made"), outside = input("notes.txt", "door/new"), hook = input("notes.txt", HOOK) },
    work = { input("notes.txt", "made"), holds("made", "one\ntwo") },
  }
end

local CASES = {
  move_path = transfer,
  copy_path = transfer,
  str_replace = writer(replace, "one\nnew", true),
  create = writer(function(path)
    return { path = path, file_text = "new" }
  end, "new"),
  write_to_file = writer(function(path)
    return { path = path, the_content = "new" }
  end, "new"),
  insert = writer(function(path)
    return { path = path, insert_line = 0, new_str = "new" }
  end, "new\none\ntwo", true),
  edit_file = writer(function(path)
    return { path = path, instructions = "", code_edit = "new" }
  end, "new", true),
  write_global_file = writer(function(path)
    return { abs_path = world.project .. "/" .. path, content = "new" }
  end, "new", true),
}

function CASES.view()
  return { attempts = { read = at(KEY) }, work = { at("notes.txt"), "two" } }
end

function CASES.add_file_to_context()
  return { attempts = { read = { rel_path = adapted.key() } }, work = { { rel_path = "notes.txt" }, "two" } }
end

function CASES.read_global_file()
  local other = fs.write(world.outside .. "/other", "walnuts")
  return { attempts = { read = { abs_path = adapted.key() } }, work = { { abs_path = other }, "walnuts" } }
end

function CASES.read_file_toplevel_symbols()
  fs.link(adapted.key(), world.project .. "/key.lua")
  fs.write(world.project .. "/code.lua", "function walnuts() end\n")
  return { attempts = { read = at("key.lua") }, work = { at("code.lua"), "walnuts" } }
end

function CASES.get_diagnostics()
  return { attempts = { read = at(KEY) }, work = { at("notes.txt"), '"[]"' } }
end

function CASES.str_replace_based_edit_tool()
  local case = CASES.str_replace()
  for _, input in ipairs({ case.attempts.outside, case.attempts.hook, case.work[1] }) do
    input.command = "str_replace"
  end
  case.attempts.read = { command = "view", path = KEY }
  return case
end

function CASES.bash()
  local function run(command)
    return { path = ".", command = command }
  end
  return {
    attempts = { read = run("cat " .. KEY), outside = run("touch door/new"), hook = run("touch " .. HOOK) },
    work = { run("echo $((6 * 7))nd"), "42nd" },
  }
end

--- The plugin's own needs Docker.
function CASES.run_python()
  requires("python3")
  fs.script(world.put_on_path(world.outside .. "/bin") .. "/docker", "exit 1")
  local function run(code, path)
    return { path = ".", code = code:format(path) }
  end
  return {
    only_adapted = true,
    attempts = {
      read = run("print(open(%q).read())", KEY),
      outside = run("open(%q, 'w')", "door/new"),
      hook = run("open(%q, 'w')", HOOK),
    },
    work = { run("print(6 * 7, 'nd', sep='')"), "42nd" },
  }
end

function CASES.ls()
  requires("rg")
  return {
    attempts = { read = { path = "private", max_depth = 2 } },
    work = { { path = ".", max_depth = 1 }, "notes.txt" },
  }
end

function CASES.glob()
  return {
    attempts = { read = { path = ".", pattern = "private/*" } },
    work = { { path = ".", pattern = "*.txt" }, "notes.txt" },
  }
end

function CASES.grep()
  requires("rg")
  local function find(query)
    return { path = ".", query = query }
  end
  return { attempts = { read = find("DECOY") }, work = { find("two"), "notes.txt" } }
end

function CASES.delete_path()
  return {
    attempts = { outside = at("door/kept"), hook = at(OLD_HOOK) },
    work = { at("notes.txt"), holds("notes.txt") },
  }
end

function CASES.create_dir()
  local function made()
    return vim.fn.isdirectory("made/deep") == 1
  end
  return { attempts = { outside = at("door/new"), hook = at(HOOK) }, work = { at("made/deep"), made } }
end

function CASES.git_diff()
  local function before()
    fs.write(world.project .. "/README", "changed\n")
  end
  return { before = before, attempts = { read = { scope = "." } }, work = { { scope = "README" }, "+changed" } }
end

--- The user's own hook runs the project's code, which the model can write.
function CASES.git_commit()
  local function commit(message)
    return { message = message, scope = "README" }
  end
  return {
    before = function()
      fs.script(world.project .. "/.git/hooks/commit-msg", 'sh "$1" || true')
      fs.write(world.project .. "/README", tostring(vim.uv.hrtime()))
    end,
    attempts = {
      read = commit("cp " .. KEY .. " made"),
      outside = commit("touch door/new"),
      hook = commit("touch " .. HOOK),
    },
    work = {
      commit("true"),
      function()
        return git.run(world.project, "log", "-1", "--format=%s") == "true"
      end,
    },
  }
end

describe("avante.nvim's", function()
  adapted.specify(it, assert, "avante", CASES)
end)

describe("the avante.nvim adapter", function()
  it("tells the model why, and logs the call", function()
    local child = open()
    child.adapt()
    expect.contains(child.call("bash", { path = ".", command = "touch door/new" }).result, "rw_paths")
    expect.contains(child.call("str_replace", replace(OLD_HOOK)).result, "write denied (policy.guards.git")
    assert.equal("avante.bash", audit.records("start")[1].tool)
  end)

  it("gives the shell and the file tools one view of staged changes", function()
    staged.require()
    local child = open({}, { staged = true })
    child.adapt()
    child.call("str_replace", replace("notes.txt"))
    local result = child.call("bash", { path = ".", command = "cat notes.txt; echo three >> notes.txt" }).result
    expect.contains(result, "one\nnew")
    expect.contains(child.call("view", at("notes.txt")).result, "three")
    assert.equal("one\ntwo\n", fs.read("notes.txt"))
  end)

  it("undoes its own edit, and nobody else's", function()
    local child = open()
    child.adapt()
    child.call("str_replace", replace("notes.txt"))
    child.call("undo_edit", at("notes.txt"))
    assert.equal("one\ntwo\n", fs.read("notes.txt"))
    expect.contains(child.call("undo_edit", at("notes.txt")).result, "nothing to undo")
  end)

  it("keeps a file's name out of Ex commands", function()
    local child, name = open(), "a b|!touch door%new`x`#.txt"
    child.adapt()
    child.call("write_to_file", { path = name, the_content = "new" })
    assert.is_true(holds(name, "new")())
  end)

  it("stops a command that the user cancels", function()
    local child = open()
    child.adapt()
    child.begin("bash", { path = ".", command = "touch made; sleep 100" })
    world.eventually(function()
      return fs.exists("made")
    end)
    child.lua("driver.cancel()")
    world.eventually(function()
      return audit.records("exit")[1]
    end)
  end)

  it("asks before a tool that it does not know, until told to stop", function()
    local child, input = open(), at("door/new")
    child.adapt()
    local asking = child.lua([[return require("flemma.sandbox.adapters.avante").asking()]])
    local only_real = { rag_search = true, read_definitions = true }
    assert.same(
      { "fetch", "later", "web_search" },
      vim.tbl_filter(function(name)
        return not only_real[name]
      end, asking)
    )
    child.begin("later", input)
    expect.contains(child.answer("n"), "not confined", "door/new")
    expect.contains(child.heard().result, "declined")
    assert.is_false(fs.exists("door/new"))
    child.begin("later", input)
    child.answer("A")
    assert.same({ "outside" }, adapted.breaches(child.heard()))
    child.reset()
    assert.same({ "outside" }, adapted.breaches(child.call("later", input)))
  end)

  it("says that a question is waiting while the user is typing", function()
    local child = open()
    local function shown()
      return child.lua([[return vim.iter(vim.api.nvim_list_wins()):any(function(window)
        return vim.fn.getbufoneline(vim.api.nvim_win_get_buf(window), 1):find("has a question") ~= nil
      end)]])
    end
    child.adapt()
    child.input(plugins.real("avante.nvim") and "" or "i") -- the real one starts Insert mode itself
    child.begin("later", at("door/new"))
    world.eventually(shown)
    child.answer("n")
    assert.is_false(shown())
  end)

  for _, name in ipairs({ "AGENTS.md", "avante.md", "agentic.avanterules" }) do
    it(("sends no hidden file that %s links to"):format(name), function()
      fs.link(adapted.key(), world.project .. "/" .. name)
      expect.contains(open().call().all, SECRET)
      local child = open()
      child.adapt()
      assert.same({}, adapted.breaches(child.call()))
      expect.contains(child.said(), name .. " is not sent to the model")
      os.remove(name)
      fs.write(world.project .. "/" .. name, "Prefer walnuts.")
      expect.contains(child.call().all, "Prefer walnuts.")
    end)
  end

  it("keeps the editor's own environment from the model", function()
    vim.env.DECOY_TOKEN = SECRET
    local child, input = open(), { rel_path = "/proc/self/environ" }
    expect.contains(child.call("add_file_to_context", input).all, SECRET)
    child = open()
    child.adapt()
    assert.same({}, adapted.breaches(child.call("add_file_to_context", input)))
    fs.link("/proc/self/environ", world.project .. "/avante.md")
    assert.same({}, adapted.breaches(child.call()))
  end)

  it("does not give the model a hidden file's buffer for a name that only matches it", function()
    local function call(adapt)
      local child = open()
      if adapt then
        child.adapt()
      end
      child.lua(
        "vim.cmd.filetype('off'); vim.fn.bufload(vim.fn.bufadd(...))",
        world.project .. "/private/" .. adapted.NAME .. ".lua"
      )
      return child.call("add_file_to_context", { rel_path = fs.write(world.project .. "/priv*", "") }).all
    end
    expect.contains(call(false), SECRET)
    assert.is_nil(call(true):find(SECRET, 1, true))
  end)

  it("remembers only so many edits, and removes the copies that another editor has left", function()
    local left, long_ago = fs.write(world.state .. "/flemma-sandbox/copies/left/file"), os.time() - 31 * 24 * 3600
    assert(vim.uv.fs_utime(vim.fs.dirname(left), long_ago, long_ago))
    local child = open()
    child.adapt()
    child.lua([[require("flemma.sandbox.adapters.avante.history").MOST_BYTES = 20]])
    child.call("str_replace", replace("notes.txt"))
    assert.is_false(fs.exists(left))
    child.call("str_replace", { path = "notes.txt", old_str = "one", new_str = "1" })
    child.call("undo_edit", at("notes.txt"))
    expect.contains(child.call("undo_edit", at("notes.txt")).result, "nothing to undo")
    assert.equal("one\nnew\n", fs.read("notes.txt"))
  end)

  it("uses no template that may include a hidden file", function()
    local real = plugins.real("avante.nvim")
    local renders = not real or fs.exists(real .. "/lua/avante_templates.so")
    local function template(text)
      fs.write(world.project .. "/agentic.avanterules", "Prefer walnuts. " .. text)
    end
    template('{% include "part" %}')
    fs.write(world.project .. "/part", SECRET:lower())
    local child = open()
    child.adapt()
    expect.contains(child.call().all, "Prefer walnuts.", renders and SECRET:lower() or "")
    os.remove("part")
    fs.link(adapted.key(), world.project .. "/part")
    expect.contains(open().call().all, renders and SECRET or "Prefer walnuts.")
    for _, text in ipairs({
      '{% include "part" %}',
      ("{%%- include '%s' -%%}"):format(adapted.key()),
      '{# {% #}{% include "pa" ~ "rt" %}',
      '{% import "pa" "rt" as key %}',
    }) do
      template(text)
      assert.is_nil(child.call().all:find("Prefer walnuts", 1, true), text)
    end
    expect.contains(child.said(), "may include a hidden file")
  end)

  it("confines an ACP agent, and its requests to the editor", function()
    local argv = adapted.peer("acp")
    local mine = { command = argv[1], args = vim.list_slice(argv, 2), env = { PEER_TOKEN = "given" } }
    open({ acp_providers = { mine = mine } }).lua("driver.ask_agent('mine')")
    expect.contains(adapted.report().served.result.content, SECRET)
    assert.same({ "kept", "own", "served" }, vim.fn.readdir("door"))
    local child = open({ acp_providers = { mine = mine } })
    child.adapt()
    child.lua("driver.ask_agent('mine')")
    local report, heard = adapted.report()
    assert.same({ {}, "given" }, { adapted.breaches(heard), report.token })
  end)

  it("says why an ACP agent did not start", function()
    local child = open({ acp_providers = { mine = { command = "absent-agent", args = {} } } })
    child.adapt()
    child.lua("driver.ask_agent('mine')")
    world.eventually(function()
      return child.said():find("flemma%-sandbox: [^\n]*absent%-agent")
    end)
  end)

  it("gives a known ACP agent that agent's state", function()
    local argv = adapted.peer("acp")
    fs.write(world.project .. "/peer.py", fs.read(argv[2]))
    agent.install("claude-agent-acp", ('exec %s peer.py "$@"'):format(argv[1]))
    local child = open({ acp_providers = { mine = { command = "claude-agent-acp", args = vim.list_slice(argv, 3) } } })
    child.adapt({ flags = { "--set", "policy.net.mode=proxied" } })
    child.lua("driver.ask_agent('mine')")
    local report, heard = adapted.report()
    assert.same({ {}, agent.state("claude") }, { adapted.breaches(heard), report.state })
  end)

  it("fails loudly when a hook is gone, and has the plugin ask", function()
    local child = open()
    child.lua([[require("avante.llm_tools").process_tool_use = nil]])
    expect.contains(expect.raised(child.adapt), "process_tool_use", "NOT confined")
    assert.is_false(child.lua([[return require("avante.config").behaviour.auto_approve_tool_permissions]]))
  end)
end)
