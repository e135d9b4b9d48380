local chat = require("spec.support.chat")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

--- Answers each prompt with the next of these indexes, or cancels. Returns the prompts, as lists of labels.
local function answer(...)
  local choices, prompts = { ... }, {}
  world.replace(vim.ui, "select", function(items, opts, on_choice)
    table.insert(prompts, vim.tbl_map(opts.format_item or tostring, items))
    local index = choices[#prompts]
    on_choice(items[index], index)
  end)
  return prompts
end

local function allow(path)
  vim.cmd.Flemma("sandbox:allow " .. (path or ""))
end

describe("sandbox:allow", function()
  it("grants a path to this chat alone, until a reset", function()
    local other, bufnr = chat.open({}), chat.open({})
    allow(world.outside)
    local function writable(scope)
      return (sandbox.is_path_writable(world.outside .. "/file", scope))
    end
    assert.same({ true, false, false }, { writable(bufnr), writable(other), writable(nil) })
    assert.equal("sandbox:allow", sandbox.explain(world.outside, bufnr).layer)
    vim.cmd.Flemma("sandbox:reset")
    assert.is_false(writable(bufnr))
  end)

  it("takes a name literally", function()
    local bufnr, odd = chat.open({}), fs.mkdir(world.outside .. "/$HOME ${X:-y} `z` % |*")
    allow(odd)
    assert.is_true(sandbox.is_path_writable(odd .. "/file", bufnr))
    assert.is_false(sandbox.is_path_writable(world.outside .. "/file", bufnr))
  end)

  it("offers the last refusal, and then to run the call again, still confined", function()
    local _, bufnr = chat.run(chat.bash("touch ../outside/file && echo made && touch ~/other"))
    local prompts = answer(1, 1)
    allow()
    chat.wait(bufnr)
    assert.same({
      {
        world.outside .. "  (the whole directory)",
        world.outside .. "/file  (as a new, empty file)",
        world.outside .. "/file  (as a new directory)",
      },
      { "Run it again", "Not now" },
    }, prompts)
    expect.contains(chat.results(bufnr)[1].text, "made\n", "refused a write to " .. world.home .. "/other")
    assert.same({ true, false }, { fs.exists(world.outside .. "/file"), fs.exists(world.home .. "/other") })
  end)

  it("runs nothing again unasked, and grants nothing when cancelled", function()
    local _, bufnr = chat.run(chat.bash("touch ../outside/file"))
    answer()
    allow()
    assert.is_false(sandbox.is_path_writable(world.outside, bufnr))
    answer(1, 2)
    allow()
    chat.wait(bufnr)
    assert.is_true(sandbox.is_path_writable(world.outside, bufnr))
    assert.is_false(fs.exists(world.outside .. "/file"))
    allow()
    assert.is_true(chat.notified("No refusal here can be mended"))
  end)

  it("never offers all of home, but creates the one file", function()
    local _, bufnr = chat.run(chat.bash("echo text >~/.toolrc"))
    local prompts = answer(1, 1)
    allow()
    chat.wait(bufnr)
    assert.equal(2, #prompts[1])
    assert.equal("text\n", fs.read(world.home .. "/.toolrc"))
    assert.is_false(sandbox.is_path_writable(world.home .. "/.bashrc", bufnr))
  end)

  it("offers the first missing directory for a file tool's refusal", function()
    local result, bufnr = chat.run({ "write", { path = world.home .. "/.tool/deep/file", content = "text" } })
    expect.contains(result.text, "write denied", "sandbox:allow")
    local prompts = answer(1, 1)
    allow()
    chat.wait(bufnr)
    assert.same({ world.home .. "/.tool  (as a new directory)" }, prompts[1])
    assert.equal("text", fs.read(world.home .. "/.tool/deep/file"))
  end)

  it("asks what a named path is to be when it does not exist", function()
    chat.open({})
    answer(3)
    allow(world.outside .. "/new")
    assert.equal(1, vim.fn.isdirectory(world.outside .. "/new"))
    assert.is_true(sandbox.is_path_writable(world.outside .. "/new/file", 0))
  end)

  it("neither offers nor grants what a guard protects", function()
    git.init(world.project)
    chat.run(chat.bash("touch .git/hooks/pre-commit"))
    local prompts = answer(1)
    allow()
    allow(".git/hooks")
    assert.same({}, prompts)
    assert.is_true(chat.notified(("Cannot grant %s/.git/hooks: policy.guards.git"):format(world.project)))
  end)

  it("shows a name with control characters inertly", function()
    fs.write(world.outside .. "/a\27[2Jb")
    chat.run({ "write", { path = world.outside .. "/a\27[2Jb", content = "" } })
    local prompts = answer()
    allow()
    assert.matches("^[^%c]+2Jb$", prompts[1][1])
  end)
end)
