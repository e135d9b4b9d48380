-- What release 0.1.0 stored still opens.
--
-- The files in 0.1.0/ were written by a build of commit 76ed931, driven through that commit's own spec helpers; each
-- spec here says how. Never regenerate them with a later build. The lock is as it was written. The others list a
-- directory tree, less caches and the files made at each launch, with "host" for the machine's name and with these in
-- place of what depends on where the tree lies:
--
--   {root}      world.root
--   {project}   32 digits of the SHA-256 of the project's path
--   {text}      the SHA-256 of the file's own text
--   {secret}    the end of each token that the mock model issues

local agent = require("spec.support.agent")
local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local model = require("spec.support.model")
local network = require("spec.support.network")
local process = require("spec.support.process")
local staged = require("spec.support.staged")
local world = require("spec.support.world")

local bit, ffi = require("bit"), require("ffi")

local FIXTURES = world.checkout .. "/spec/stored/0.1.0/"

local function project_digest()
  return vim.fn.sha256(world.project):sub(1, 32)
end

local function stage_file(name)
  return ("%s/flemma-sandbox/stages/%s/%s"):format(world.state, project_digest(), name)
end

local function restore(name)
  for _, entry in ipairs(vim.json.decode(fs.read(FIXTURES .. name .. ".json"))) do
    local text = entry.text and entry.text:gsub("{root}", world.root):gsub("{secret}", model.SECRET)
    local path = world.root
      .. "/"
      .. entry.path:gsub("{project}", project_digest):gsub("{text}", function()
        return vim.fn.sha256(text)
      end)
    if entry.link then
      fs.link(entry.link, path)
    elseif entry.whiteout then
      process.output({ "mknod", path, "c", "0", "0" })
    elseif text then
      fs.write(path, text, entry.mode)
    else
      fs.mkdir(path, entry.mode)
    end
  end
end

describe("from release 0.1.0", function()
  -- By `:Flemma sandbox:trust` in each chat.
  it("trust holds for Lua and for JSON frontmatter", function()
    restore("trust")
    local editor = editors.start()
    local function state(path)
      return editor.lua([[vim.cmd.edit(...) return require("flemma.sandbox").status(0).state]], path)
    end
    for _, name in ipairs({ "lua.chat", "json.chat" }) do
      assert.equal("confined", state(name))
      assert.equal("untrusted", state(fs.write(world.project .. "/other-" .. name, fs.read(name))))
    end
  end)

  -- By answering a question about other.test with "for this project".
  it("a remembered host is reached", function()
    local rig, asking = network.start(), { mode = "proxied", ask = true }
    assert.same({ false }, (rig.fetch(asking, { "other.test" })))
    restore("hosts")
    assert.same({ "198.51.100.11 80" }, (rig.fetch(asking, { "other.test" })))
  end)

  -- By a script that ran as Codex, and wrote these two files.
  it("an agent finds its login and its sessions", function()
    restore("agent")
    local said = agent.output("codex", 'cd "$CODEX_HOME"; cat auth.json sessions/one')
    assert.equal('{"login":"made inside"}\nhello', said)
  end)

  -- By the real Claude Code and Codex, which logged in at the mock model.
  it("a login still works, and is sealed from now on", function()
    restore("logins")
    model.mock().round = 1
    for name, use in pairs({
      claude = { '"$CLAUDE_CONFIG_DIR/.credentials.json"', "api.anthropic.com/api/oauth/profile" },
      codex = { '"$CODEX_HOME/auth.json"', "chatgpt.com/backend-api/wham/accounts/check" },
    }) do
      local token = [[$(sed -n 's/.*"access_*[tT]oken": *"\([^"]*\).*/\1/p' %s)]]
      agent.install(name, ('curl -fsS -H "Authorization: Bearer %s" https://%s'):format(token:format(use[1]), use[2]))
      local allow_curl = [[policy.commands.deny={"$remove": "api-calls"}]]
      expect.contains(model.run({ process.PROGRAM, "agent", name, "--set", allow_curl }, {}).stdout, "account")
    end
    assert.same({}, model.found(agent.output("claude", model.search())))
  end)

  -- By three runs.
  it("the audit log is shown", function()
    restore("log")
    local shown = vim.tbl_map(function(record)
      return { record.command, record.exit, record.backend }
    end, vim.json.decode(process.program({ "log", "--json" }).stdout))
    assert.same(
      { { "sh -c exit 3", 3, "bwrap" }, { "git push", 128, "bwrap" }, { "touch ../outside/file", 1, "bwrap" } },
      shown
    )
    expect.contains(process.program({ "log" }).stdout, "refused write: " .. world.outside .. "/file")
  end)

  -- By `image lock`, with real podman and the specs' own services.
  it("an image lock is accepted, and its base is asked for", function()
    local lock, asked = FIXTURES .. "flemma-sandbox.lock.json", world.outside .. "/asked"
    local podman = fs.script(world.outside .. "/podman", ('echo "$*" >>%q; [ "$2" = images ]'):format(asked))
    local image = { lock = lock, base = "localhost/base:services", packages = {}, agents = {}, uv = true }
    image.pypi_files = fs.read(lock):match('"(http://[^"]+/files)/')
    agent.configure({ image = image, backends = { podman = { path = podman } }, policy = { cooldown_days = 0 } })
    local result = process.program({ "image", "build" })
    assert.is_nil(result.stderr:find("cannot be used"), result.stderr)
    expect.contains(fs.read(asked), "localhost/base")
    expect.contains(process.program({ "image", "build", "--set", "image.uv=false" }).stderr, "made for uv = true")
  end)

  -- Each file first held "NAME before". One staged run was applied: it wrote `applied` and `created`, deleted `removed`
  -- and redirected `link`. A second was left staged, and then `conflict` and `reverted` were changed outside.
  describe("a stage", function()
    local LISTED = { "changed changed", "changed conflict !", "deleted deleted", "added folder/added" }

    local function wide(high, low)
      return ffi.cast("uint64_t", high) * 2 ^ 32 + low
    end

    local function old_hash(words)
      local sum = wide(0, 1)
      for _, word in ipairs(words) do
        sum = bit.bxor(sum, word) * wide(0x9e3779b9, 0x7f4a7c15)
        sum = bit.bxor(sum, bit.rshift(sum, 32)) * wide(0xd6e8feb8, 0x6659fd93)
        sum = bit.bxor(sum, bit.rshift(sum, 29))
      end
      return sum
    end

    -- A deleted file is known only by its inode and times, which no copy keeps. So its stamp is made anew, by a
    -- function that is first checked against a sum in the release's journal.
    before_each(function()
      staged.require()
      restore("stage")
      local of_new = bit.tohex(bit.bor(old_hash({ 0x0a77656e }), 1)):gsub("^0+", "")
      expect.contains(fs.read(stage_file("last/steps")), of_new .. " -- created")
      local info = assert(vim.uv.fs_lstat("deleted"))
      local changed = wide(0, 1e9) * info.ctime.sec + info.ctime.nsec
      local stamp = bit.tohex(old_hash({ info.ino, info.size, info.mtime.sec, info.mtime.nsec, changed }))
      local baseline = fs.read(stage_file("baseline")):gsub("%x+( 0 %S+ deleted)", stamp .. "%1")
      fs.write(stage_file("baseline"), baseline)
    end)

    it("lists the same changes and conflicts, before and after another run, and applies them", function()
      assert.same(LISTED, staged.listed())
      assert.equal("after", staged.sh("cat changed; touch changed"))
      assert.same(LISTED, staged.listed())
      staged.must("apply", "changed", "deleted", "folder/added")
      assert.same({ "after\n", "new\n" }, { fs.read("changed"), fs.read("folder/added") })
      assert.same({ false, "mine\n", "mine\n" }, { fs.exists("deleted"), fs.read("conflict"), fs.read("reverted") })
    end)

    it("takes no setgid bit, which that release did not record, for a change", function()
      staged.direct("mkdir -m 2755 shared; mkdir -m 2755 tree")
      fs.mkdir(stage_file("upper/shared"), "755") -- as its undo made one
      staged.direct("mkdir -m 2700 tree", stage_file("upper"))
      fs.write(
        stage_file("baseline"),
        fs.read(stage_file("baseline")) .. "d 1ed 0 0 0 --e- shared\0d 1ed 0 0 0 --e- tree\0"
      )
      assert.same(vim.list_extend(vim.list_slice(LISTED), { "mode tree" }), staged.listed())
    end)

    it("shows a conflict where the project has changed since", function()
      fs.write("changed", "changed BEFORE\n")
      fs.write("deleted", "mine\n")
      assert.same(
        { "changed changed !", "changed conflict !", "deleted deleted !", "added folder/added" },
        staged.listed()
      )
    end)

    it("undoes its last apply, unless that would lose an edit", function()
      fs.write("applied", "AFTER\n")
      assert.not_equal(0, staged.review("undo").code)
      fs.write("applied", "after\n")
      staged.must("undo")
      assert.same({ "applied before\n", "removed before\n" }, { fs.read("applied"), fs.read("removed") })
      assert.same({ false, "applied" }, { fs.exists("created"), vim.uv.fs_readlink("link") })
      assert.is_true(vim.list_contains(staged.listed(), "changed applied"))
    end)

    it("rolls back an apply that was interrupted", function()
      assert(vim.uv.fs_rename(stage_file("last"), stage_file("applying")))
      staged.listed()
      assert.same({ "applied before\n", false }, { fs.read("applied"), fs.exists("created") })
    end)
  end)
end)
