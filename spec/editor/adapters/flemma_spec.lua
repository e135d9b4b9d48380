local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local flemma = require("spec.support.flemma")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local NAMES = { "flemma", "flemma.sandbox", "flemma.sandbox.backends.bwrap", "flemma.tools", "flemma.tools.approval" }

local editor
local calls = 0

--- Options: `theirs` and `ours` (sandbox settings), `place` ("prepend" or "append"), `checkout`, `chat`.
local function start(opts)
  opts = opts or {}
  local theirs, ours = { sandbox = opts.theirs }, opts.ours and { sandbox = opts.ours }
  editor = flemma.start(vim.tbl_extend("force", opts, { theirs = theirs, ours = ours }))
end

--- Somebody else's tool has flemma.nvim wrap a command. The function returned runs it and ends the call.
local START = [[
  function start(id, command)
    local call = { bufnr = vim.api.nvim_get_current_buf(), tool_id = id, tool_name = "theirs" }
    vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaToolExecuting", data = call })
    local argv, err = require("flemma.sandbox").wrap_command({ "bash", "-c", "exec 2>&1\n" .. command }, call.bufnr)
    return function()
      local result = argv and vim.system(argv):wait()
      vim.api.nvim_exec_autocmds("User", { pattern = "FlemmaToolFinished", data = call })
      return result and { code = result.code, output = result.stdout } or { error = err }
    end
  end
]]

local function bash(command)
  calls = calls + 1
  return editor.lua(START .. "return start(...)()", "call" .. calls, command)
end

local function can_write(path)
  local result = bash("echo started; : >" .. vim.fn.shellescape(path))
  expect.contains(result.output or result.error, "started")
  return os.remove(path) ~= nil
end

local function can_connect()
  local port = editor.lua([[
    listener = vim.uv.new_tcp()
    listener:bind("127.0.0.1", 0)
    listener:listen(8, function() end)
    return listener:getsockname().port
  ]])
  local result = bash("echo started; : <>/dev/tcp/127.0.0.1/" .. port)
  expect.contains(result.output or result.error, "started")
  return result.code == 0
end

local function said()
  return table.concat(editor.lua("return said"), "\n")
end

local function status()
  return editor.lua([[return require("flemma.sandbox.api").status(0)]])
end

local function writable(...)
  return { policy = { rw_paths = { ... } } }
end

local function defaults_and(...)
  return writable("urn:flemma:cwd", "urn:flemma:buffer:path", "/tmp", world.tmp, world.cache, world.data, ...)
end

for place, order in pairs({ prepend = "before", append = "after" }) do
  describe("with flemma.nvim " .. order .. " us on the runtimepath", function()
    it("leaves it the shared module names and :Flemma", function()
      start({ place = place })
      local files = [[
        return vim.iter(require(...)):fold("", function(files, _, value)
          return files .. (type(value) == "function" and debug.getinfo(value, "S").source or "")
        end)
      ]]
      for _, name in ipairs(NAMES) do
        expect.contains(editor.lua(files, name), flemma.ROOT .. "/lua/")
      end
      assert.equal("", said())
      editor.command("Flemma sandbox:disable")
      assert.is_false(editor.lua([[return require("flemma.sandbox").get_override()]]))
    end)

    it("does not open home because a window has changed to it", function()
      start({ place = place })
      editor.command("lcd " .. world.home)
      assert.is_false(can_write(world.home .. "/.bashrc"))
      editor.command("lcd - | cd " .. world.home)
      assert.is_false(can_write(world.home .. "/.bashrc"))
      start({ place = place, theirs = defaults_and(world.home) })
      assert.is_true(can_write(world.home .. "/.bashrc"))
    end)

    it("confines its commands, guards included", function()
      requires("git")
      process.output({ "git", "init", "-q" })
      local plugin = fs.mkdir(world.data .. "/nvim/site") .. "/planted.lua"
      start({ place = place })
      assert.is_true(can_write(world.project .. "/file"))
      assert.is_false(can_write(world.outside .. "/file"))
      assert.is_false(can_write(world.project .. "/.git/hooks/pre-commit"))
      assert.is_false(can_write(plugin))
      assert.equal("none\n", bash("echo ${NVIM:-none}").output)

      editor.lua([[require("flemma").setup({ sandbox = { enabled = false } })]])
      assert.is_true(can_write(world.outside .. "/file"))
      assert.is_true(can_write(plugin))
    end)

    it("has :FlemmaSandbox and :checkhealth flemma", function()
      start({ place = place })
      expect.contains(editor.command("FlemmaSandbox status"), "commands are confined", "runs through this sandbox")
      editor.command("checkhealth flemma")
      expect.contains(table.concat(editor.lines(), "\n"), "flemma.nvim's tools run through this sandbox")
    end)
  end)
end

describe("beside flemma.nvim", function()
  it("attaches when it arrives late, with the first chat", function()
    editor = editors.start()
    editor.lua([[vim.opt.runtimepath:append(...); require("flemma.sandbox"); vim.cmd.edit("talk.chat")]], flemma.ROOT)
    assert.equal("flemma-sandbox", editor.lua([[return require("flemma.sandbox").get_all()[1].name]]))
  end)

  it("does not register with itself when the names were taken before it arrived", function()
    editor = editors.start()
    editor.lua([[require("flemma.sandbox"); vim.opt.runtimepath:append(...); vim.cmd.edit("talk.chat")]], flemma.ROOT)
    assert.is_false(editor.lua([[return require("flemma.sandbox").has("flemma-sandbox")]]))
    assert.equal("confined", status().state)
  end)

  describe("where our layers set nothing", function()
    it("appends its extra paths, and keeps the grants that we derive", function()
      local extra = fs.mkdir(world.outside .. "/$HOME")
      start({ theirs = defaults_and(extra) })
      assert.is_true(can_write(extra .. "/file"))
      assert.is_false(can_write(world.outside .. "/file"))
      expect.contains(bash("echo $npm_config_cache").output, world.cache .. "/flemma-sandbox/")
    end)

    it("takes a narrowed list as it is", function()
      start({ theirs = writable(world.outside) })
      assert.is_true(can_write(world.outside .. "/file"))
      assert.is_false(can_write(world.project .. "/file"))
      assert.is_false(can_write(world.cache .. "/file"))
      assert.same({ world.outside }, status().rw_paths)
    end)

    it("takes an empty list as it is", function()
      start({ theirs = writable() })
      assert.is_false(can_write(world.project .. "/file"))
    end)

    it("makes the chat's directory writable, unless a link in the project leads there", function()
      start({ chat = fs.write(world.outside .. "/talk.chat") })
      assert.is_true(can_write(world.outside .. "/file"))
      start({ chat = fs.link(world.outside .. "/talk.chat", world.project .. "/link.chat") })
      assert.is_false(can_write(world.outside .. "/file"))
      expect.contains(said(), "a link that a command could have made")
    end)

    it("follows its network and allow_privileged", function()
      start()
      assert.is_true(can_connect())
      editor.lua([[require("flemma").setup({ sandbox = { policy = { network = false, allow_privileged = true } } })]])
      assert.is_false(can_connect())
      assert.same({ value = true, layer = "flemma.nvim" }, status().settings["policy.allow_privileged"])
    end)

    it("keeps the extra_args of its setup()", function()
      local secret = fs.write(world.outside .. "/secret", "x")
      start({ theirs = { backends = { bwrap = { extra_args = { "--tmpfs", world.outside } } } } })
      assert.equal(1, bash("test -e " .. secret).code)
      assert.is_false(can_write(world.home .. "/file"))
    end)
  end)

  describe("where our layers set a key", function()
    it("does not let its defaults or extras widen our paths", function()
      local ours = fs.mkdir(world.root .. "/ours")
      start({ ours = writable(ours), theirs = defaults_and(world.outside) })
      assert.is_true(can_write(ours .. "/file"))
      for _, directory in ipairs({ world.project, world.cache, world.outside }) do
        assert.is_false(can_write(directory .. "/file"), directory)
      end
    end)

    it("intersects a narrowed list with ours", function()
      local source, ours = fs.mkdir(world.project .. "/src"), fs.mkdir(world.outside .. "/ours")
      start({
        ours = writable("urn:flemma:cwd", ours, world.tmp),
        theirs = writable(source, world.outside, world.cache),
      })
      assert.same({ ours, source }, status().rw_paths)
      assert.is_true(can_write(source .. "/file"))
      assert.is_false(can_write(world.project .. "/file"))
    end)

    it("lets it close the network but not open it", function()
      start({ ours = { policy = { network = false } } })
      assert.is_false(can_connect())
      start({ ours = { policy = { network = true } }, theirs = { policy = { network = false } } })
      assert.is_false(can_connect())
    end)

    it("grants privileges only when both do", function()
      for _, ours in ipairs({ true, false }) do
        local theirs = { policy = { allow_privileged = not ours } }
        start({ ours = { policy = { allow_privileged = ours } }, theirs = theirs })
        assert.is_false(status().allow_privileged)
      end
    end)

    it("stays confined when only our switch is off", function()
      start({ ours = { enabled = false } })
      assert.is_false(can_write(world.outside .. "/file"))
    end)
  end)

  describe("refuses from wrap, rather than let it fall back,", function()
    local function refusal()
      local result = bash(": >ran")
      assert.is_false(fs.exists(world.project .. "/ran"))
      return result.error
    end

    it("when our settings are broken", function()
      start({ ours = { policy = { netwrok = false } } })
      expect.contains(refusal(), "netwrok")
    end)

    for text, cause in pairs({
      ['```lua\nprofile = "read-only"\n```\n'] = "only a variable",
      ["\n```lua\nflemma.opt.sandbox.policy.network = false\n```\n"] = "starts on line 1",
      ["@System:\nflemma.opt.sandbox.policy.network = false\n"] = "outside the frontmatter",
    }) do
      it("when it would drop the settings in " .. vim.inspect(text), function()
        start({ chat = fs.write(world.project .. "/set.chat", text) })
        expect.contains(refusal(), cause)
        editor.lua([[vim.api.nvim_buf_set_lines(0, 0, -1, true, { "```lua", "title = 1", "```" })]])
        assert.equal(0, bash("true").code)
      end)
    end

    it("when no backend works", function()
      start({ ours = { backends = { bwrap = { path = "/nonexistent/bwrap" } } } })
      editor.lua([[
        local api = require("flemma.sandbox.api")
        for _, backend in ipairs(api.get_all()) do
          if backend.name ~= "bwrap" then api.unregister(backend.name) end
        end
      ]])
      expect.contains(refusal(), "No sandbox backend available", ":Flemma sandbox:disable")
      assert.equal("refusing", status().state)
    end)

    it("when the module is not built", function()
      local copy = fs.mkdir(world.root .. "/unbuilt")
      process.output({ "cp", "-R", world.checkout .. "/lua", world.checkout .. "/plugin", copy })
      start({ checkout = copy })
      expect.contains(refusal(), "is not built", "make")
    end)

    it("when the policy is not what the contract promises", function()
      start()
      local wrap = [[return select(2, require("flemma.sandbox").get("flemma-sandbox").wrap(..., {}, { "true" }))]]
      expect.contains(editor.lua(wrap, { rw_paths = { "relative" } }), "absolute paths")
      expect.contains(editor.lua(wrap, { rw_paths = {}, network = "no" }), "network must be true or false")
    end)
  end)

  describe("after a call", function()
    it("reports a planted file once, and sets it aside", function()
      start()
      bash("true")
      assert.equal("", said())
      bash("echo x >.nvim.lua")
      bash("true")
      assert.equal(1, #editor.lua("return said"))
      expect.contains(said(), ".nvim.lua was created")
      assert.is_false(fs.exists(world.project .. "/.nvim.lua"))
    end)

    it("keeps watching a call that outlasts another", function()
      start()
      editor.lua(START .. [[
        local slow, quick = start("slow", ": >.envrc"), start("quick", "true")
        quick()
        slow()
      ]])
      expect.contains(said(), ".envrc was created")
    end)

    it("does not blame a finished call for the user's own file", function()
      start()
      bash("true")
      fs.write(world.project .. "/.envrc")
      bash("true")
      assert.equal("", said())
    end)
  end)

  describe(":FlemmaSandbox", function()
    it("why answers for the policy that its commands get", function()
      start({ theirs = defaults_and(world.outside) })
      editor.command("FlemmaSandbox why " .. world.outside)
      expect.contains(said(), "is writable", "flemma.nvim")
    end)

    it("allow grants a path to that chat alone, until reset", function()
      start()
      editor.command("FlemmaSandbox allow " .. world.outside)
      assert.is_true(can_write(world.outside .. "/file"))
      editor.command("split other.chat")
      assert.is_false(can_write(world.outside .. "/file"))
      editor.command("close | FlemmaSandbox reset")
      assert.is_false(can_write(world.outside .. "/file"))
    end)

    it("leaves the switch and tools to flemma.nvim", function()
      start()
      for _, name in ipairs({ "enable", "disable" }) do
        editor.command("FlemmaSandbox " .. name)
      end
      editor.command([[execute "normal \<Plug>(flemma-tool-run)"]])
      local messages = editor.lua("return said")
      assert.equal(3, #messages)
      for _, message in ipairs(messages) do
        expect.contains(message, "flemma.nvim")
      end
      assert.is_false(can_write(world.outside .. "/file"))
    end)

    it("status tells when flemma.nvim is off, or names another backend", function()
      start({ theirs = { enabled = false } })
      expect.contains(editor.command("FlemmaSandbox status"), "commands run unconfined  (flemma.nvim)")
      start({ theirs = { backend = "bwrap" } })
      expect.contains(editor.command("FlemmaSandbox status"), "serves only tools that are not ours", '"flemma-sandbox"')
    end)
  end)
end)
