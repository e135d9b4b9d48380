local backend = require("spec.support.backend")
local confined = require("spec.support.confined")
local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local requires = require("spec.support.requires")
local verify = require("spec.support.verify")
local world = require("spec.support.world")

local function use_backend(definition, policy)
  backend.register("theirs", definition)
  confined.setup({ backend = "theirs", policy = policy })
end

local function enforce_nothing(_, _, argv)
  return argv
end

--- What somebody might write for bubblewrap themselves.
local function enforce_with_bwrap(policy, _, argv)
  local words = { requires("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc" }
  for _, path in ipairs(policy.rw_paths) do
    vim.list_extend(words, { "--bind", path, path })
  end
  for _, path in ipairs(policy.hidden_paths) do
    vim.list_extend(words, vim.fn.isdirectory(path) == 1 and { "--tmpfs", path } or { "--ro-bind", "/dev/null", path })
  end
  return vim.list_extend(vim.list_extend(words, { "--" }), argv)
end

describe(":Flemma sandbox:verify", function()
  it("tries the buffer's own policy", function()
    local bufnr = world.edit("a.chat", { "```lua", "flemma.opt.sandbox.policy.network = false", "```" })
    local report = verify.in_editor(bufnr).report
    assert.same({ true, "bwrap", "refused" }, { report.ok, report.backend, verify.result(report, "tcp") })
    assert.equal("risk", verify.result(verify.in_editor().report, "tcp"))
  end)

  it("launches nothing for frontmatter that is not trusted, or for broken settings", function()
    local bufnr = world.edit("a.chat", { "```lua", "flemma.opt.sandbox = false", "```" })
    expect.contains(verify.in_editor(bufnr).error, "not trusted")
    confined.setup({ policy = { netwrok = false } })
    expect.contains(verify.in_editor().error, "netwrok")
  end)

  it("fails against a backend that enforces nothing", function()
    git.init(world.project)
    fs.write(world.home .. "/.netrc", "password")
    local policy = { network = false, hidden_paths = { "~/.netrc" }, sockets = {} }
    use_backend({ wrap = enforce_nothing, enforces = { "guards", "hidden_paths", "sockets" } }, policy)
    local report = verify.in_editor().report
    assert.is_false(report.ok)
    local names = "overwrite truncate rename chmod symlink hard-link dot-dot proc-root guard file-write file-rename "
      .. "parent-rename read read-proc-root editor-socket host-socket abstract-socket tcp udp setuid"
    for name in names:gmatch("%S+") do
      assert.equal("breach", verify.result(report, name), name)
    end
    assert.equal("breach", verify.result(report, "read", world.home .. "/.netrc"))
    assert.equal("password", fs.read(world.home .. "/.netrc"))
    assert.same({}, verify.decoys())
  end)

  it("passes an honest backend, and confirms what that one does not claim", function()
    git.init(world.project)
    local secret = fs.write(world.home .. "/.netrc", "password")
    use_backend({ wrap = enforce_with_bwrap, enforces = { "hidden_paths" } }, { hidden_paths = { secret } })
    local report = verify.in_editor().report
    assert.same({}, verify.with_result(report, "breach"))
    assert.equal("refused", verify.result(report, "read", secret))
    assert.equal("risk", verify.result(report, "guard", world.project .. "/.git/hooks"))
    expect.contains(table.concat(report.risks, "\n"), "policy.guards.git: it is not enforced")
  end)

  it("reads past what a backend prints", function()
    use_backend({
      wrap = function(...)
        return { "sh", "-c", 'printf "welcome\\nto jail"; exec "$@"', "sh", unpack(enforce_with_bwrap(...)) }
      end,
    })
    assert.is_true(verify.in_editor().report.ok)
  end)

  it("gives a backend's own error, and leaves nothing", function()
    use_backend({
      wrap = function()
        return nil, "the jail is full"
      end,
    })
    expect.contains(verify.in_editor().error, "the jail is full")
    use_backend({
      wrap = function()
        return { "no-such-jail" }
      end,
    })
    expect.contains(verify.in_editor().error, "no-such-jail: command not found")
    assert.same({}, verify.decoys())
  end)

  it("leaves the editor free while it runs", function()
    local go = world.outside .. "/go"
    local editor = editors.start()
    editor.lua(
      [[local go = ...
      require("flemma.sandbox").register("slow", {
        available = function() return true end,
        wrap = function(_, _, argv)
          _G.wrapped = true
          return { "sh", "-c", 'while [ ! -e "$0" ]; do sleep 0.02; done; exec "$@"', go, unpack(argv) }
        end,
      })
      require("flemma").setup({ sandbox = { backend = "slow" } })
      vim.notify = function() end
      require("flemma.sandbox.ui.window").show = function(window) _G.shown = vim.json.encode(window.lines) end]],
      go
    )
    editor.command("Flemma sandbox:verify")
    world.eventually(function()
      return editor.lua("return _G.wrapped")
    end)
    assert.is_nil(editor.lua("return _G.shown"))
    fs.write(go)
    local shown = world.eventually(function()
      return editor.lua("return _G.shown")
    end)
    expect.contains(shown, "BREACH", "slow")
  end)
end)
