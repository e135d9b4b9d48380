local backend = require("spec.support.backend")
local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local files = require("flemma.sandbox.run.files")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local function through(operation, ...)
  local outcome
  local arguments = { ... }
  vim.list_extend(arguments, {
    {},
    function(result)
      outcome = result
    end,
  })
  files[operation](unpack(arguments))
  return world.eventually(function()
    return outcome
  end)
end

describe("the staged view", function()
  before_each(staged.require)

  it("lasts across runs, and leaves the project alone", function()
    fs.write("a", "real\n")
    staged.sh("echo staged >a; echo new >b")
    assert.equal("staged\nnew", staged.sh("cat a b"))
    assert.same({ "a" }, vim.tbl_keys(staged.tree()))
    assert.equal("real\n", fs.read("a"))
  end)

  for _, guard in ipairs({ "true", "false" }) do
    it("survives rm -rf of the project and .git, with guards.git = " .. guard, function()
      git.init(world.project)
      git.submodule(world.project, "module")
      local before = staged.tree()
      staged.run('rm -rf "$PWD"', { "--set", "policy.guards.git=" .. guard })
      assert.equal("gone", staged.sh("[ -e README ] || [ -e .git/objects ] || echo gone"))
      assert.same(before, staged.tree())
      staged.must("discard")
      assert.same(before, staged.tree())
      assert.same({}, staged.listed())
      assert.equal("", staged.sh("git status --short"))
    end)
  end

  it("holds for a workspace beneath another writable path, which cannot be moved away either", function()
    local parent = world.host_tmp() .. "/parent"
    local project = fs.mkdir(parent .. "/project")
    fs.write(project .. "/a", "real")
    local moves = ("! mv %q %q || exit; ! mv ../project ../moved || exit"):format(parent, parent .. "2")
    local script = "echo x | tee a ../beside; " .. moves .. "; rm -rf ../project || :"
    staged.sh(script, { "--project-dir", project })
    assert.equal("real", fs.read(project .. "/a"))
    assert.equal("x\n", fs.read(parent .. "/beside"))
  end)

  it("binds nothing within the workspace writable", function()
    fs.write("vendor/open/a", "real")
    local result = staged.run("echo x >vendor/open/a", {
      "--set",
      'policy.ro_paths=["vendor"]',
      "--set",
      'policy.rw_paths=[".", "vendor/open"]',
    })
    expect.contains(result.stderr, "vendor/open is read-only: it cannot be staged")
    assert.equal("real", fs.read("vendor/open/a"))
    result = staged.run("true", { "--set", ('backends.bwrap.extra_args=["--bind", %q, "/mnt"]'):format(world.project) })
    expect.contains(result.stderr, "would get round policy.staged")
  end)

  it("shows what is staged to a read-only run, which adds nothing", function()
    staged.sh("echo staged >a")
    assert.equal("staged", staged.sh("cat a; ! touch b 2>/dev/null", { "--profile", "read-only" }))
    assert.same({ "added a" }, staged.listed())
  end)

  it("keeps a worktree's repository from being written, wherever that lies", function()
    for _, place in ipairs({ world.outside, world.tmp }) do
      local main = git.init(fs.mkdir(place .. "/main"))
      local options = { "--project-dir", git.worktree(main, place .. "/linked") }
      local before = staged.tree(main)
      assert.equal("M README", staged.sh("echo x >README; git status --short; ! git commit -qam x", options))
      assert.same(before, staged.tree(main))
    end
  end)

  it("keeps guarded and hidden paths closed", function()
    git.init(world.project)
    fs.write("deep/secret", "key")
    local hide = { "--set", 'policy.hidden_paths=["deep/secret"]' }
    assert.equal("key", staged.sh("cat deep/secret"))
    assert.equal("ran\n", staged.run("cat deep/secret; mv deep moved; cat moved/secret; echo ran", hide).stdout)
    for _, script in ipairs({ "echo x >.git/hooks/pre-commit", "echo '# x' >>.git/config" }) do
      staged.sh("! " .. script)
      staged.sh(script, { "--set", "policy.guards.git=false" })
      staged.must("discard")
    end
  end)

  it("makes no mount point where the stage has something else", function()
    fs.write("deep/secret", "key")
    fs.write("gone", "key")
    staged.sh(("rm -r deep gone; ln -s %q deep"):format(world.tmp))
    local before = staged.listed()
    staged.sh("true", { "--set", 'policy.hidden_paths=["deep/secret", "gone"]' })
    assert.same(before, staged.listed())
    assert.is_false(fs.exists(world.tmp .. "/secret"))
  end)

  it("is kept out of reach, with the guards off and the state directory writable", function()
    staged.sh("echo staged >a")
    local stage = staged.must("list").stage
    local loose = { "--set", "policy.guards.editor=false", "--set", ('policy.rw_paths=[".", %q]'):format(world.home) }
    local script = ("touch %q/probe; ! echo x >%q/upper/a; ! mv %q %q"):format(
      world.state,
      stage,
      world.state,
      world.home .. "/moved"
    )
    staged.sh(script, loose)
    process.output(vim.list_extend({ process.PROGRAM, "run", unpack(loose) }, { "--", "bash", "-ec", script }))
    assert.equal("staged\n", fs.read(stage .. "/upper/a"))
    assert.is_true(fs.exists(world.state .. "/probe"))
  end)

  it("answers EXDEV to renaming a real directory, which mv copes with", function()
    fs.write("old/a", "a")
    expect.contains(staged.sh([[perl -e 'rename "old", "new" or print $!']]), "cross-device")
    staged.sh("mv old new")
    assert.same({ "renamed new/a" }, staged.listed())
  end)

  it("follows the project where a file was only touched", function()
    fs.write("a", "first")
    staged.sh("touch a")
    fs.write("a", "second")
    assert.same({}, staged.listed())
    assert.equal("second", staged.sh("cat a"))
  end)

  it("is shared by the file tools and wrap_command", function()
    confined.setup({ policy = { staged = true } })
    assert.is_nil(through("write", world.project .. "/new/a", "tool\n").error)
    assert.equal("tool", confined.output("cat new/a; echo shell >b"))
    assert.equal("shell\n", through("read", world.project .. "/b").content)
    assert.same({}, staged.tree())
  end)

  it("is shared by a chat's calls, and by another Neovim", function()
    confined.setup({ policy = { staged = true } })
    fs.write("a", "real\n")
    local bufnr = chat.open({
      { "edit", { path = "a", oldText = "real", newText = "edited" } },
      { "write", { path = "b", content = "written\n" } },
      chat.bash("cat a b | tee c"),
    })
    chat.settle(bufnr)
    assert.same({ "success", "success", "success" }, chat.statuses(bufnr))
    assert.same({ "real\n", false, false }, { fs.read("a"), fs.exists("b"), fs.exists("c") })
    local code = [[vim.opt.runtimepath:prepend(arg[1])
      local opts = { sandbox = { policy = { staged = true } } }
      io.write(require("flemma.sandbox").run({ "cat", "c" }, opts):wait(30000).stdout)]]
    local argv =
      { editor.program(), "--clean", "-n", "-l", fs.write(world.outside .. "/again.lua", code), world.checkout }
    assert.equal("edited\nwritten", process.output(argv))
  end)

  it("is not writable for those who would write the real file", function()
    confined.setup({ policy = { staged = true } })
    assert.is_false(sandbox.is_path_writable("a"))
    assert.is_true(sandbox.is_path_writable(world.tmp .. "/a"))
    assert.equal("staged", sandbox.explain("a").access)
    assert.equal(0, process.program({ "why", "--staged", "a" }).code)
    local fd, name = files.create_readable(world.project .. "/output.txt")
    vim.uv.fs_close((assert(fd, name)))
    assert.same({}, staged.tree())
  end)

  it("is named by status, with what is still written directly", function()
    local page = process.program({ "status", "--staged" }).stdout
    assert.matches("staged +" .. vim.pesc(world.project), page)
    assert.matches("Direct [^\n]*~/%.cache", page)
  end)
end)

describe("runs on one stage", function()
  before_each(staged.require)

  it("take turns", function()
    local release = staged.hold("echo first >log")
    local second = process.start(staged.argv("echo second >>log; cat log"))
    confined.setup({ policy = { staged = true } })
    expect.contains(sandbox.run({ "true" }, { timeout = 0.1 }):wait().error, "another run has held")
    assert.equal("", second.stdout())
    release()
    assert.equal("first\nsecond\n", second.wait().stdout)
  end)

  it("can be cancelled while they wait", function()
    local release = staged.hold("true")
    confined.setup({ policy = { staged = true } })
    local handle = sandbox.run({ "touch", "a" })
    vim.wait(50)
    handle:cancel()
    assert.is_true(handle:wait(10000).cancelled)
    release()
    assert.same({}, staged.listed())
  end)

  it("can be listed, but keep apply, discard and undo waiting", function()
    local release = staged.hold("echo x >a")
    assert.same({ "added a" }, staged.listed())
    for _, verb in ipairs({ "apply", "discard", "undo" }) do
      expect.contains(staged.review(verb).error, "a run is using")
    end
    release()
    staged.must("apply")
  end)
end)

describe("staging is refused", function()
  it("with no backend, and the file tools write nothing", function()
    confined.setup({ policy = { staged = true }, backends = { bwrap = { path = "/nonexistent" } } })
    expect.refusal(sandbox.wrap_command, { "true" })
    assert.is_string(through("write", world.project .. "/a", "x").error)
    assert.same({}, staged.tree())
  end)

  it("by another backend, whatever it claims", function()
    backend.register("other", { enforces = { "staged" } })
    confined.setup({ backend = "other", policy = { staged = true } })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "cannot enforce policy.staged")
  end)

  it("by a bwrap without overlays", function()
    local old = world.checkout .. "/.tools/fixtures/bwrap-0.8"
    if not fs.exists(old) then
      world.skip("bwrap 0.8 is not installed; `scripts/install optional` unpacks it")
    end
    local result = staged.run("touch a", { "--set", "backends.bwrap.path=" .. old })
    assert.equal(125, result.code)
    expect.contains(result.stderr, "needs bubblewrap 0.11")
  end)

  it("in a project that holds a mount", function()
    staged.require()
    local project = world.root .. "/my project"
    local mounted = { "bwrap", "--dev-bind", "/", "/", "--tmpfs", fs.mkdir(project .. "/volume") }
    local result = process.run(vim.list_extend(mounted, staged.argv("touch a")), { cwd = project })
    assert.equal(125, result.code)
    expect.contains(result.stderr, "holds a mount", "/my project/volume")
  end)

  it("in a workspace that holds the stage, or with the sandbox off", function()
    expect.contains(staged.run("true", { "--project-dir", world.home }).stderr, "the stage would be kept there too")
    expect.contains(staged.run("touch a", { "--profile", "off" }).stderr, "--staged needs the sandbox")
    assert.same({}, staged.tree())
  end)

  it("on a stage of another format", function()
    fs.write(staged.must("list").stage .. "/format", "flemma-sandbox stage 2\n")
    expect.contains(staged.run("true").stderr, "a format that this version does not know")
    assert.equal(1, staged.review("discard").code)
  end)
end)
