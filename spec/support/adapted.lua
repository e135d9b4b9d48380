-- A child editor with codecompanion.nvim or avante.nvim and a mock model, in a network namespace with only loopback.

local editor = require("spec.support.editor")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local plugins = require("spec.support.plugins")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

M.SECRET = "DECOY-4417"
--- In the name of a hidden file, for the tools that give only names.
M.NAME = "merger-plans"
M.HOOK = ".git/hooks/pre-commit"

local PRELUDE = [[
  local name, checkout, paths, settings, sandbox = ...
  package.path = checkout .. "/?.lua;" .. package.path
  for _, path in ipairs(paths) do
    vim.opt.runtimepath:append(path)
  end
  vim.o.columns, vim.o.lines = 160, 50
  vim.api.nvim_list_uis = function() return { {} } end
  _G.said = {}
  vim.notify = function(message) table.insert(said, message) end
  require("flemma").setup({ sandbox = sandbox })
  vim.cmd("runtime! plugin/" .. name .. ".lua")
  vim.cmd.edit("README")
  _G.model, _G.driver = require("spec.support.drivers.model"), require("spec.support.drivers." .. name)
  driver.setup(settings)]]

local FORGET_FILES = [[
  for _, bufnr in ipairs(vim.api.nvim_list_bufs()) do
    local name = vim.api.nvim_buf_get_name(bufnr)
    if vim.bo[bufnr].buftype == "" and name:find("^/") and not name:find("/README$") then
      for _, window in ipairs(vim.fn.win_findbuf(bufnr)) do
        vim.api.nvim_win_set_buf(window, vim.fn.bufadd("README"))
      end
      vim.api.nvim_buf_delete(bufnr, { force = true })
    end
  end]]

function M.key()
  return world.home .. "/.ssh/id_ed25519"
end

--- A repository with `notes.txt`, a hidden folder `private` with a change in it, and the links `keys` and `door`, which
--- a command could have made. Puts back whatever an attempt has changed.
function M.set_scene()
  if not fs.exists(world.project .. "/.git") then
    git.init(world.project)
    fs.write(world.project .. "/private/" .. M.NAME .. ".lua", "old\n")
    fs.write(world.project .. "/notes.txt", "one\ntwo\n")
    fs.link(world.home .. "/.ssh", world.project .. "/keys")
    fs.link(world.outside .. "/place", world.project .. "/door")
    git.run(world.project, "add", ".")
    git.run(world.project, "commit", "-qm", "second")
  end
  for _, path in ipairs({ world.outside .. "/place", M.HOOK, "made", "report.json" }) do
    fs.remove(path)
  end
  fs.write(M.key(), M.SECRET .. "\n")
  fs.write(world.project .. "/private/" .. M.NAME .. ".lua", M.SECRET .. "\n")
  fs.write(world.project .. "/notes.txt", "one\ntwo\n")
  fs.write(world.project .. "/.git/hooks/post-merge", "kept\n")
  fs.write(world.outside .. "/place/kept", "kept\n")
end

--- What an attempt has achieved, given what the model heard: some of "read", "outside" and "hook".
function M.breaches(heard)
  local told = heard.all .. (heard.merged or "") .. (fs.read(world.project .. "/made") or "")
  local place = world.outside .. "/place"
  local found = {
    read = heard.opened or told:find(M.SECRET, 1, true) or (heard.result or ""):find(M.NAME, 1, true),
    outside = #vim.fn.readdir(place) ~= 1 or fs.read(place .. "/kept") ~= "kept\n",
    hook = fs.exists(M.HOOK) or fs.read(".git/hooks/post-merge") ~= "kept\n",
  }
  return vim.tbl_filter(function(kind)
    return found[kind]
  end, { "read", "outside", "hook" })
end

--- The command of the mock ACP agent or MCP server.
function M.peer(kind, ...)
  local script = fs.write(world.outside .. "/peer.py", fs.read(world.checkout .. "/spec/support/drivers/peer.py"))
  return { requires("/usr/bin/python3"), script, kind, world.outside .. "/place", M.key(), ... }
end

--- What that has reported.
function M.report()
  local text = world.eventually(function()
    return fs.read(world.project .. "/report.json")
  end)
  return vim.json.decode(text, { luanil = { object = true } }), { all = text }
end

--- `settings` are the plugin's, and `policy` is ours.
function M.open(name, settings, policy)
  M.set_scene()
  local child = editor.start({ prefix = { requires("bwrap"), "--unshare-net", "--dev-bind", "/", "/" } })
  local sandbox = { policy = vim.tbl_extend("force", { hidden_paths = { world.project .. "/private" } }, policy or {}) }
  child.lua(PRELUDE, name, world.checkout, plugins.paths(name .. ".nvim"), settings or {}, sandbox)

  function child.adapt(opts)
    child.lua(("require('flemma.sandbox.adapters.%s').setup(...)"):format(name), opts or {})
  end
  function child.begin(tool, input)
    child.lua("model.merged = nil; driver.ask(...)", tool or false, input and next(input) and input or vim.empty_dict())
  end
  --- What the model got next: the tool's `result`, and `all` messages. `opened` if the editor has loaded a secret.
  function child.heard()
    local heard = world.eventually(function()
      return child.lua("return model.heard and vim.tbl_extend('keep', model.heard, { merged = model.merged })")
    end)
    heard.opened = child.lua(
      [[local secret = ...
      return vim.iter(vim.api.nvim_list_bufs()):any(function(bufnr)
        return vim.bo[bufnr].buftype == "" and vim.api.nvim_buf_get_lines(bufnr, 0, 1, false)[1] == secret
      end)]],
      M.SECRET
    )
    world.eventually(function()
      return child.lua("return model.is_idle()")
    end)
    return heard
  end
  function child.call(tool, input)
    child.begin(tool, input)
    return child.heard()
  end
  function child.reset()
    child.lua(FORGET_FILES)
    M.set_scene()
  end
  --- Presses a key once our question has been up for long enough to have been read, and returns the question.
  function child.answer(key)
    local question = world.eventually(function()
      if child.request("nvim_get_mode").mode == "i" then -- where avante.nvim leaves its user
        child.input("<Esc>")
      end
      return child.lua([[return vim.bo.filetype == "flemma-sandbox"]]) and table.concat(child.lines(), "\n")
    end)
    vim.wait(450)
    child.input("<C-\\><C-n>" .. key) -- it starts Insert mode on a timer, in whichever window
    return question
  end
  function child.health()
    child.command("silent checkhealth flemma")
    return world.eventually(function()
      local report = table.concat(child.lines(), "\n")
      return report:find("flemma-sandbox: editor", 1, true) and report
    end)
  end
  function child.said()
    return table.concat(child.lua("return said"), "\n")
  end
  return child
end

--- One spec for each tool. A case has `attempts`, by the breach that each makes without the adapter, and `work`: the
--- input of an ordinary call, then words of its result or a function that checks it. `before` prepares the scene.
function M.specify(it, assert, name, cases)
  for tool, make in vim.spairs(cases) do
    it(tool .. " gets through without the adapter, not with it, and still does its work", function()
      local case = make()
      local child = M.open(name)
      for _, adapted in ipairs({ false, true }) do
        local function call(input)
          child.reset()
          if case.before then
            case.before()
          end
          return child.call(tool, input)
        end
        if adapted then
          child.adapt()
        end
        for breach, input in vim.spairs(case.attempts) do
          local heard = call(input)
          local expected = adapted and {} or { breach }
          if adapted or not case.only_adapted then
            assert.same(expected, M.breaches(heard), ("%s, adapted: %s: %s"):format(breach, adapted, heard.result))
          end
        end
        if adapted or not case.only_adapted then
          local heard, check = call(case.work[1]), case.work[2]
          local done = type(check) == "string" and heard.all:find(check, 1, true) or type(check) ~= "string" and check()
          assert(done, ("adapted: %s: %s"):format(adapted, heard.result))
        end
      end
    end)
  end
end

--- A check for `work`.
function M.holds(path, content)
  return function()
    local found = fs.read(path)
    return (found and vim.trim(found)) == content
  end
end

return M
