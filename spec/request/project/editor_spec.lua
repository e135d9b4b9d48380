-- .flemma-sandbox.json in the editor.
local agent = require("spec.support.agent")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local flemma = require("spec.support.flemma")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local project = require("spec.support.project")
local sandbox = require("flemma.sandbox")
local tmux = require("spec.support.tmux")
local world = require("spec.support.world")

local function trust(option)
  return vim.api.nvim_exec2("Flemma sandbox:trust " .. (option or ""), { output = true }).output
end

local function escapes()
  sandbox.run({ "touch", world.outside .. "/file" }):wait(20000)
  return os.remove(world.outside .. "/file") ~= nil
end

describe("a project's file in the editor", function()
  it("tightens at once, and as soon as it changes", function()
    fs.write("keys", "seen")
    assert.equal("success", chat.run({ "read", { path = "keys" } }).status)
    project.write({ policy = { hidden_paths = { "keys" } } })
    assert.equal("error", chat.run({ "read", { path = "keys" } }).status)
    assert.equal("error", chat.run(chat.bash("cat keys")).status)
    assert.equal("error", chat.run({ "write", { path = project.NAME, content = "{}" } }).status)
  end)

  it("lets nothing launch or write until it is trusted, and again once that is revoked", function()
    project.write(project.opening({ guards = { git = false } }))
    local bufnr = chat.open({ chat.bash(": >" .. world.outside .. "/ran") })
    expect.contains(chat.advance(bufnr), project.NAME, ":Flemma sandbox:trust")
    expect.contains(sandbox.run({ "true" }):wait(20000).error, "not trusted")
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "not trusted")
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }, { sandbox = false }), "not trusted")
    expect.contains(expect.refusal(sandbox.is_path_writable, "file"), "not trusted")
    local wrap = require("flemma.sandbox.backends.bwrap").wrap
    expect.contains(expect.refusal(wrap, {}, {}, { "true" }), "not trusted")
    expect.contains(expect.refusal(require("flemma.sandbox.run.agent").argv, { "claude" }), "not trusted")
    assert.same({ "untrusted", "sandbox: untrusted" }, { sandbox.status().state, sandbox.statusline() })

    expect.contains(trust(), "adds " .. world.outside)
    assert.equal("success", chat.settle(bufnr)[1].status)
    assert.is_true(confined.can_write(world.outside .. "/file"))
    assert.is_true(project.escapes())
    trust("--revoke")
    assert.same({ false, false }, { escapes(), project.escapes() })
    project.trust()
    assert.is_true(escapes())
  end)

  it("hides at once even while it is refused, for plugins that ask what they may read", function()
    fs.write("keys")
    project.write(project.opening({ hidden_paths = { "keys", "!~/.ssh" } }))
    assert.equal("hidden", sandbox.explain("keys").access)
    assert.equal("hidden", sandbox.explain(fs.write(world.home .. "/.ssh/id_ed25519")).access)
  end)

  it("does not keep the user from undoing, whether refused or broken", function()
    for _, content in ipairs({ project.opening(), "{", { policy = { hidden_paths = { "a " } } } }) do
      fs.write("work", "mine")
      assert.equal(0, sandbox.run({ "rm", "work" }):wait(20000).code)
      project.write(content)
      local report
      require("flemma.sandbox.review.undo").run({ paths = { world.project .. "/work" } }, function(given)
        report = given
      end)
      world.eventually(function()
        return report
      end)
      assert.is_nil(report.error)
      assert.equal("mine", fs.read("work"))
      assert.is_truthy(sandbox.run({ "true" }):wait(20000).error)
      os.remove(project.path())
    end
  end)

  it("lets frontmatter put no secret in a path either", function()
    vim.env.GH_TOKEN = "not-a-real-key"
    local frontmatter = 'flemma.opt.sandbox.policy.rw_paths = { "x-$GH_TOKEN" }'
    expect.contains(chat.advance(chat.open({ chat.bash("ls") }, { frontmatter = frontmatter })), "may be a secret")
  end)

  it("shows what setup() overrides, since trust holds for the program too", function()
    confined.setup({ policy = { guards = { git = true } } })
    project.write(project.opening({ guards = { git = false } }))
    expect.contains(trust(), "policy.guards.git")
  end)

  it("is weighed again for an agent that the editor starts", function()
    agent.install("claude", "cat " .. fs.write(world.home .. "/diary", "seen") .. " || echo refused")
    local argv = assert(require("flemma.sandbox.run.agent").argv({ "claude", "--set", "policy.net.mode=proxied" }))
    assert.equal("refused", process.output(argv))
    project.write({ profile = "workspace-write-network" })
    assert.equal("confined", sandbox.status().state)
    for _, each in ipairs({ argv, assert(require("flemma.sandbox.run.agent").argv({ "claude" })) }) do
      expect.contains(process.run(each).stderr, "sandbox of an agent", ":Flemma sandbox:trust")
    end
    expect.contains(trust(), "For agents")
    assert.equal("seen", process.output(argv))
  end)

  it("cannot loosen a locked editor, by a change or by being trusted", function()
    project.write({ policy = { network = false } })
    confined.setup({ locked = true })
    assert.equal("confined", sandbox.status().state)
    project.write("{}")
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "locked")
    project.write(project.opening({ network = false }))
    trust()
    assert.is_false(project.escapes())
    project.trust()
    assert.same({ true, false }, { project.escapes(), escapes() })
  end)

  it("gives a call that may only read no port", function()
    local port = world.listening_port()
    project.write({ policy = { net = { ports = { port } } } })
    local connect = { "bash", "-c", ": </dev/tcp/127.0.0.1/" .. port }
    assert.equal(0, sandbox.run(connect):wait(20000).code)
    assert.equal(1, sandbox.run(connect, { read_only = true }):wait(20000).code)
  end)

  it("is written by sandbox:allow --save", function()
    chat.open({})
    vim.cmd("Flemma sandbox:allow " .. world.outside)
    assert.is_false(project.escapes())
    expect.contains(vim.api.nvim_exec2("Flemma sandbox:allow --save", { output = true }).output, "Added to")
    assert.is_true(project.escapes())
  end)

  it("is asked about before the frontmatter, and both in plain lines", function()
    project.write(project.opening())
    local frontmatter = 'flemma.opt.sandbox.backends.bwrap.extra_args = { "--setenv", "A", "1" }'
    local talk = chat.lines({ chat.bash(": >" .. world.outside .. "/ran$A") }, frontmatter)
    fs.write("talk.chat", table.concat(talk, "\n"))
    local load = "set runtimepath^=" .. world.checkout
    local pane = tmux.start({ editors.program(), "--clean", "-n", "--cmd", load, "talk.chat" })
    pane.expect("talk.chat")
    pane.enter(":Flemma tool:run", "Trust this project's policy.*policy.rw_paths.*%* adds ")
    pane.keys("y")
    pane.expect('Trust this frontmatter.*%* none %-> "%-%-setenv", "A", "1"')
    assert.is_false(fs.exists(world.outside .. "/ran1"))
    pane.keys("y")
    world.eventually(function()
      return fs.exists(world.outside .. "/ran1")
    end)
    pane.enter(":qall!")
  end)

  it("holds beside flemma.nvim", function()
    local editor = flemma.start({ chat = "talk.chat" })
    local function run(script)
      local wrapped, problem = unpack(
        editor.lua(
          [[local argv, problem = require("flemma.sandbox").wrap_command({ "sh", "-c", ... }, vim.fn.bufnr())
          return { argv or false, problem }]],
          script
        )
      )
      return wrapped and process.run(wrapped).code or problem
    end
    assert.equal(0, run("cat " .. fs.write(world.project .. "/keys")))
    project.write({ policy = { hidden_paths = { "keys" } } })
    assert.equal(1, run("cat keys"))
    project.write(project.opening())
    expect.contains(run("true"), "not trusted")
    local function writes()
      editor.call("bash", { command = ": >" .. world.outside .. "/shell" }, true)
      editor.call("write", { path = "tool", content = "x" }, true)
      return { fs.exists(world.outside .. "/shell"), fs.exists("tool") }
    end
    assert.same({ false, false }, writes())
    expect.contains(editor.chat(), "not trusted")
    expect.contains(editor.command("FlemmaSandbox trust"), "adds " .. world.outside)
    assert.same({ true, true }, writes())
  end)
end)
