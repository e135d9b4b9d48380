local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local front = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function adding(path)
  return ("flemma.opt.sandbox.policy.rw_paths:append(%q)"):format(path)
end

local function difference(source)
  return table.concat(front.difference(front.lua(source)), "\n")
end

local function trust()
  return vim.api.nvim_exec2("Flemma sandbox:trust", { output = true }).output
end

local function approved(call)
  return vim.tbl_extend("error", call, { status = "approved" })
end

describe("the difference", function()
  -- Each case is { frontmatter, part of the difference, what setup() was given }.
  for _, case in ipairs({
    { "flemma.opt.sandbox = false", "sandbox.enabled: true -> false" },
    { "flemma.opt['sandbox.enabled'] = { ['$set'] = false }", "sandbox.enabled: true -> false" },
    { "flemma.opt.sandbox.backend = 'other'", '"auto" -> "other"' },
    { "flemma.opt.sandbox.strict = false", "sandbox.strict", { sandbox = { strict = true } } },
    { "flemma.opt.sandbox.policy.network = true", "network", { sandbox = { policy = { network = false } } } },
    { "flemma.opt.sandbox.policy.allow_privileged = true", "allow_privileged" },
    { "flemma.opt.sandbox.policy.guards = { git = false }", "guards.git" },
    { "flemma.opt.sandbox.policy.guards.editor = false", "guards.editor" },
    { adding("/"), "adds /" },
    { adding("../outside"), "/outside" },
    { adding("${UNSET:-~}"), "/home" },
    { "flemma.opt.sandbox.backends.bwrap.path = './bwrap'", "./bwrap" },
    { "flemma.opt.sandbox.backends.bwrap.extra_args:append('--share-net')", "--share-net" },
    {
      "flemma.opt.sandbox.backends.bwrap.extra_args = {}",
      "-> []",
      { sandbox = { backends = { bwrap = { extra_args = { "--tmpfs", "/tmp" } } } } },
    },
    { "flemma.opt.sandbox.backends.mine = { open = true }", "mine" },
    { "flemma.opt.tools.require_approval = false", "require_approval" },
    { "flemma.opt.tools.auto_approve:append('bash')", "adds bash" },
    { "flemma.opt.presets['$standard'] = { auto_approve = { 'bash' } }", "adds bash" },
    { "flemma.opt.tools.auto_approve = { 'read' }", "adds read", { tools = { auto_approve = {} } } },
    { "flemma.opt.tools.auto_approve:append('ls')", "bash may run unasked", { tools = { auto_approve = {} } } },
    { "flemma.opt.tools.auto_approve = {}", "your function", { tools = { auto_approve = print } } },
    {
      "flemma.opt.tools.auto_approve:remove('my.denier')",
      '["my.denier"] -> []',
      { tools = { auto_approve = { "my.denier", "$standard" } } },
    },
    {
      "flemma.opt.tools.auto_approve:append('my.denier')",
      '-> ["my.approver","my.denier"]',
      { tools = { auto_approve = { "my.denier", "my.approver" } } },
    },
    { "flemma.opt.tools.auto_approve_sandboxed = true", "sandboxed", { tools = { auto_approve_sandboxed = false } } },
    { "flemma.opt.tools.modules = { 'my.tools' }", "my.tools" },
    { "flemma.opt.tools.bash.shell = './shell'", "./shell" },
    { "flemma.opt.tools.bash.env = { BASH_ENV = './rc' }", "BASH_ENV" },
    { "flemma.opt.tools.bash.env = {}", "removes SAFE", { tools = { bash = { env = { SAFE = "1" } } } } },
    { "flemma.opt.tools.truncate.output_path_format = '~/.bashrc'", "~/.bashrc" },
    { "flemma.opt.tools.mine = { program = 'x' }", "mine" },
  }) do
    it("shows " .. case[1], function()
      require("flemma").setup(case[3])
      expect.contains(difference(case[1]), case[2])
      assert.equal("untrusted", sandbox.status(0).state)
    end)
  end

  it("is empty for whatever only tightens or repeats", function()
    requires("git")
    process.output({ "git", "init", "-q" })
    fs.mkdir(world.project .. "/src")
    for _, source in ipairs({
      "flemma.opt.sandbox = { enabled = true, strict = true, backend = 'required', policy = { network = false } }",
      "flemma.opt.sandbox.policy.rw_paths = { 'urn:flemma:cwd' }",
      "flemma.opt.sandbox.policy.rw_paths = { 'src' }",
      "flemma.opt.sandbox.policy.rw_paths:remove('/tmp')",
      "flemma.opt.sandbox.backends.bwrap = { path = 'bwrap', extra_args = {} }",
      "flemma.opt.tools.auto_approve = { '$standard' } flemma.opt.tools.auto_approve:remove('bash')",
      "flemma.opt.tools = { default_timeout = 600, auto_approve_sandboxed = false }",
    }) do
      assert.equal("", difference(source), source)
    end
  end)

  it("names where a link leads", function()
    fs.link(world.outside, world.project .. "/link")
    assert.equal("sandbox.policy.rw_paths: adds " .. world.outside, difference(adding("link")))
  end)

  it("shows a refused entry that comes back because another was removed", function()
    local source = "```lua\nflemma.opt.sandbox.policy.rw_paths = { 'urn:flemma:buffer:path' }\n```\n"
    local link = fs.link(fs.write(world.outside .. "/talk.chat", source), world.project .. "/talk.chat")
    vim.cmd.edit(link)
    assert.is_true(sandbox.is_path_writable(world.outside, 0))
    assert.same({ "sandbox.policy.rw_paths: adds " .. world.outside }, front.difference(0))
  end)

  it("shows a repository that loses its guard because its entry was removed", function()
    requires("git")
    process.output({ "git", "init", "-q", world.outside .. "/nested" })
    confined.writable(world.outside, world.outside .. "/nested")
    local hook = world.outside .. "/nested/.git/hooks/pre-commit"
    local bufnr = front.lua(("flemma.opt.sandbox.policy.rw_paths = { %q }"):format(world.outside))
    assert.is_false(sandbox.is_path_writable(hook))
    assert.is_true(sandbox.is_path_writable(hook, bufnr))
    expect.contains(table.concat(front.difference(bufnr), "\n"), "adds " .. vim.fs.dirname(hook))
  end)

  it("is inert text", function()
    assert.is_nil(difference([[flemma.opt.sandbox.policy.rw_paths:append("/a\n\27[2Kb")]]):find("%c"))
  end)
end)

describe("until a looser file is trusted", function()
  it("no call runs, approved or not, and the refusal says how to trust it", function()
    local calls = { approved(chat.bash(": >ran")), approved({ "write", { path = "written", content = "x" } }) }
    local bufnr = chat.open(calls, { frontmatter = adding(world.outside) })
    expect.contains(chat.advance(bufnr), "adds " .. world.outside, ":Flemma sandbox:trust")
    vim.fn.search("Tool Use")
    vim.cmd("Flemma tool:execute")
    chat.wait(bufnr)
    assert.is_false(fs.exists(world.project .. "/ran") or fs.exists(world.project .. "/written"))

    expect.contains(trust(), "adds " .. world.outside)
    chat.settle(bufnr)
    assert.is_true(fs.exists(world.project .. "/ran") and fs.exists(world.project .. "/written"))
  end)

  it("nothing is launched and no directory is made", function()
    local wanted = world.home .. "/.new/place"
    local bufnr = front.lua(adding(wanted))
    assert.is_table(sandbox.wrap_command({ "true" }, bufnr))
    expect.contains(sandbox.run({ "touch", "ran" }, { bufnr = bufnr }):wait().error, "not trusted")
    vim.cmd("silent Flemma sandbox:status")
    vim.cmd("Flemma sandbox:run touch ran")
    assert.is_true(chat.notified("not trusted"))
    assert.is_false(fs.exists(world.home .. "/.new") or fs.exists(world.project .. "/ran"))

    trust()
    assert.equal(0, sandbox.run({ "touch", wanted .. "/file" }, { bufnr = bufnr }):wait().code)
  end)

  it("the documented keys still answer wrap_command and is_path_writable", function()
    local bufnr = front.lua(adding(world.outside))
    assert.is_true(sandbox.is_path_writable(world.outside .. "/file", bufnr))
    assert.is_true(confined.can_write(world.outside .. "/file", bufnr))
  end)

  it("its programs, arguments and variables do not count", function()
    local program = fs.script(world.outside .. "/bwrap", ': >"$0.ran"; exec bwrap "$@"')
    local bufnr = front.lua(([[
      flemma.opt.sandbox.backends.bwrap = { path = %q, extra_args = { "--setenv", "A", "1" } }
      flemma.opt.tools.bash = { shell = "sh", env = { B = "2" } }
      flemma.opt.sandbox.policy.network = false]]):format(program))
    assert.is_false(expect.has_words(confined.backend_argv(bufnr), "--setenv", "A"))
    assert.is_true(sandbox.validate_backend(bufnr))
    assert.is_false(fs.exists(program .. ".ran"))
    assert.same(front.settings(nil).tools.bash, front.settings(bufnr).tools.bash)
    assert.is_false(front.policy(bufnr).network)

    trust()
    assert.is_true(expect.has_words(confined.backend_argv(bufnr), "--setenv", "A"))
    assert.is_true(fs.exists(program .. ".ran"))
  end)

  it("no module that it names is loaded", function()
    chat.module("planted.code", 'vim.fn.writefile({}, "loaded") return {}')
    for _, source in ipairs({
      "flemma.opt.sandbox.backend = 'planted.code'",
      "flemma.opt.tools.modules = { 'planted.code' }",
      "flemma.opt.tools.auto_approve:append('planted.code')",
      "flemma.opt.presets['$standard'] = { auto_approve = { 'planted.code' } }",
    }) do
      local bufnr = chat.open({ chat.bash("true") }, { frontmatter = source })
      sandbox.wrap_command({ "true" }, bufnr)
      require("flemma.tools.approval").resolve("bash", {}, { bufnr = bufnr })
      vim.cmd("silent Flemma sandbox:status")
      vim.cmd("silent Flemma tool:list")
      expect.contains(chat.advance(bufnr), "not trusted")
      assert.is_false(fs.exists(world.project .. "/loaded"), source)
    end
  end)
end)

describe("trust", function()
  local function state_in_new_editor(path)
    local editor = editors.start()
    return editor.lua([[vim.cmd.edit(...) return require("flemma.sandbox").status(0).state]], path)
  end

  local function text(source)
    return "```lua\n" .. source .. "\n```\n"
  end

  it("is remembered by other editors, for that file and that difference", function()
    local path = vim.api.nvim_buf_get_name(world.edit("talk.chat", text(adding(world.outside))))
    assert.equal("untrusted", state_in_new_editor(path))
    trust()
    assert.equal("confined", state_in_new_editor(path))
    assert.equal("untrusted", state_in_new_editor(fs.write(world.project .. "/copy.chat", fs.read(path))))

    fs.write(path, text("-- reworded\n" .. adding("../outside/") .. "\nflemma.opt.sandbox.policy.network = false"))
    assert.equal("confined", state_in_new_editor(path))
    fs.write(path, text(adding(world.outside) .. adding(world.home)))
    assert.equal("untrusted", state_in_new_editor(path))
  end)

  it("lapses when a trusted link is moved", function()
    local link = fs.link(world.outside, world.root .. "/link")
    local bufnr = front.lua(adding(link))
    trust()
    assert.is_true(sandbox.status(bufnr).trusted)
    os.remove(link)
    fs.link(world.home, link)
    assert.is_false(sandbox.status(bufnr).trusted)
  end)

  it("is kept in a versioned record that a command cannot write", function()
    confined.writable(world.project, world.home)
    local bufnr = front.lua("flemma.opt.sandbox.policy.allow_privileged = true")
    trust()
    local records = vim.fn.glob(world.state .. "/flemma-sandbox/trust/*.json", true, true)
    assert.same({
      version = 1,
      file = vim.api.nvim_buf_get_name(bufnr),
      difference = { "sandbox.policy.allow_privileged: false -> true" },
    }, vim.json.decode(fs.read(records[1])))
    assert.is_false(confined.can_write(world.state .. "/flemma-sandbox/trust/forged.json"))
  end)

  it("holds in this editor alone when it cannot be recorded, and says so", function()
    fs.write(world.state .. "/flemma-sandbox/trust")
    local bufnr = front.lua(adding(world.outside))
    trust()
    assert.is_true(chat.notified("Trusted only until Neovim exits"))
    assert.is_true(sandbox.status(bufnr).trusted)
  end)

  it("leaves no record for a buffer without a file", function()
    vim.cmd("enew | setfiletype chat")
    vim.api.nvim_buf_set_lines(0, 0, -1, true, { "```lua", adding(world.outside), "```" })
    trust()
    assert.is_true(sandbox.status(0).trusted)
    assert.is_false(fs.exists(world.state .. "/flemma-sandbox/trust"))
  end)

  it("is not needed with trust_frontmatter", function()
    confined.setup({ trust_frontmatter = true })
    local result = chat.run(chat.bash(": >../outside/file"), { frontmatter = adding(world.outside) })
    assert.equal("success", result.status)
  end)

  it("has nothing to accept in a file that is not looser", function()
    front.lua("flemma.opt.sandbox.policy.network = false")
    trust()
    assert.is_true(chat.notified("Nothing in this file's frontmatter or the project's policy waits for trust"))
  end)
end)
