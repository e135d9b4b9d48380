local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function demo(chat)
  return { world.checkout .. "/scripts/demo", editor.program(), world.checkout .. "/doc/examples/" .. chat }
end

local function printed(chat)
  return process.output(demo(chat))
end

describe("the demo", function()
  it("prints the results, with the writes outside the project refused", function()
    local output = printed("demo.chat")
    expect.contains(
      output,
      "**Tool Result:** `count`\n\n```\n3\n\nHistory, entry 1: added count.txt.\n```",
      "Fix the gate"
    )
    expect.contains(output, "`copy` (error)", "Read-only file system", "`overwrite` (error)", "Sandbox: write denied")
    assert.matches("outside/precious.txt +Still here%.", output)
    assert.is_nil(output:find("\n  outside/copy.txt", 1, true))
    expect.contains(fs.read(world.checkout .. "/doc/examples/project/todo.txt"), "teh")
  end)

  it("shows the guards at work", function()
    local output = printed("demo.chat")
    expect.contains(
      output,
      "token: none",
      "policy.guards.secrets",
      "As you left it.\nplanted",
      "core.fsmonitor",
      "set aside"
    )
    assert.matches("home/.local/share/tool +As you left it%.$", output)
    assert.is_nil(output:find("made-up", 1, true))
  end)

  it("destroys the project, and brings it back", function()
    requires("git")
    local before, after = printed("demo.chat"):match("(.*)The project is empty(.*)")
    expect.contains(before, "Much is gone", "deleted a git repository")
    expect.contains(after, "The user has undone this call.", "git log: Start a to-do list", "Fix the gate")
  end)

  it("confines on Landlock where user namespaces are forbidden, and says what was lost", function()
    local forbidding = { "bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/", "--" }
    local result = process.run(vim.list_extend(forbidding, demo("demo.chat")))
    expect.contains(result.stdout, "Fix the gate", "`copy` (error)", "The sandbox refused a write", "Still here.")
    expect.contains(result.stdout .. result.stderr, "backend landlock cannot keep exactly to", "policy.private_ipc")
    assert.is_nil(result.stdout:find("\n  outside/copy.txt", 1, true))
  end)

  it("applies the strict example's frontmatter", function()
    expect.contains(printed("strict.chat"), "project/sorted.txt", "`temporary` (error)", "`network`\n\n```\nlo\n")
  end)

  it("waits for the user on a terminal", function()
    local start = vim.fn.has("nvim-0.11") == 1 and vim.fn.jobstart or vim.fn.termopen
    local job = start(demo("demo.chat"), { term = true })
    local function wait_for(text)
      world.eventually(function()
        return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true)):find(text, 1, true)
      end)
    end
    wait_for("Enter: run the calls")
    vim.fn.chansend(job, "\r")
    local steps = { { "set aside", "\r" }, { "Much is gone", "\r" }, { "entry 4", "GU" }, { "Undid", "\r" } }
    for _, step in ipairs(steps) do
      wait_for(step[1])
      vim.fn.chansend(job, step[2])
    end
    vim.fn.chansend(job, ":q!\r")
    assert.same({ 0 }, vim.fn.jobwait({ job }, 20000))
  end)
end)
