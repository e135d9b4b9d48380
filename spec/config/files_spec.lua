local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local frontmatter = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function program_setting(key, ...)
  return vim.json.decode(process.program({ "status", "--json", ... }).stdout).settings[key]
end

local function files(count)
  return { policy = { limits = { open_files = count } } }
end

describe("config files", function()
  it("lie in name order between the defaults and setup() or the flags", function()
    local key, directory = "policy.limits.open_files", "~/.config/flemma-sandbox/"
    for index, name in ipairs({ "config.lua", "conf.d/10-a.lua", "conf.d/20-b.JSON" }) do
      policy.file(name:find("JSON") and vim.json.encode(files(100 + index)) or files(100 + index), name)
      local wanted = { value = 100 + index, layer = directory .. name }
      assert.same({ wanted, wanted }, { sandbox.status().settings[key], program_setting(key) })
    end
    local extra = fs.write(world.outside .. "/extra.lua", policy.source(files(200)))
    assert.same({ value = 200, layer = extra }, program_setting(key, "--config", extra))
    assert.equal(300, program_setting(key, "--set", key .. "=300", "--config", extra).value)
    assert.equal("400", policy.output(files(400), "ulimit -n"))
  end)

  it("replace lists, but add to those that protect", function()
    policy.file({ policy = { ro_paths = { "a" }, hidden_paths = { "a", "gone" }, env = { set = { A = "a" } } } })
    policy.file({ policy = { hidden_paths = { ["$remove"] = "gone" } } }, "conf.d/edit.lua")
    confined.setup({ policy = { ro_paths = { "b" }, hidden_paths = { "b" }, env = { set = { B = "b" } } } })
    local merged = frontmatter.policy()
    assert.same(
      { { "b" }, { "a", "b" }, { A = "a", B = "b" } },
      { merged.ro_paths, merged.hidden_paths, merged.env.set }
    )
  end)

  it("are read again when they, or the workspace, change", function()
    policy.file('return { policy = { network = project_dir:match("/project$") == nil } }')
    assert.is_false(sandbox.status().network)
    vim.api.nvim_set_current_dir(world.outside)
    assert.is_true(sandbox.status().network)
    policy.file({ policy = { network = false } })
    assert.is_false(sandbox.status().network)
  end)

  it("may use a name again where it is no repeated key", function()
    policy.file([==[
      local helpers = { pick = function(a) local b, c = 1, 2; b = 1; b = 2 if a then return { a = b } end end, a = 1 }
      -- { a = 1, a = 2 }
      local texts = { "{ a = 1, a = 2 }", [[, a = 1, a = 2]], helpers.a == 1, { a = 1 }, { a = 2 } } --[=[ , a = 1 ]=]
      return { policy = { network = #texts == 0 } }]==])
    assert.is_false(sandbox.status().network)
  end)

  it("may have a comma after the last item in JSON", function()
    policy.file('{ "policy": { "hidden_paths": ["a,]", ], },\n}', "config.json")
    assert.same({ "a,]" }, program_setting("policy.hidden_paths").value)
  end)

  for _, name in ipairs({
    "config.lua.txt",
    "config.txt",
    "Config.lua",
    "config.lua ",
    "config",
    "config.toml",
    "confg.lua",
    "config (1).lua",
    "init.lua",
    "settings.json",
    "conf.d/a.lua.txt",
    "conf.d/a.JSON.TXT",
    "config.d/a.lua",
    "../flemma-sandbox.lua",
    "../flemma_sandbox/config.lua",
  }) do
    it(("refuse every launch while one is named %q"):format(name), function()
      fs.mkdir(world.config .. "/flemma-sandbox")
      local file = policy.file({ policy = { network = false } }, name)
      expect.contains(
        expect.refusal(sandbox.wrap_command, { "true" }),
        name:match("^[./]*([^/]+)"),
        "would not be read"
      )
      assert.equal(2, process.program({ "run", "--", "true" }).code)
      assert(os.rename(file, world.config .. "/flemma-sandbox/config.lua"))
      assert.is_false(sandbox.status().network)
    end)
  end

  it("refuse every launch for a second main file under another name", function()
    policy.file({})
    policy.file({ policy = { network = false } }, "init.lua")
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "init.lua", "merge it into config.lua")
  end)

  for _, name in ipairs({ "flemma-sandbox", "flemma-sandbox/conf.d" }) do
    it("refuse every launch while " .. name .. " is a link to nothing", function()
      local link, target = world.config .. "/" .. name, world.outside .. "/dotfiles"
      fs.remove(link)
      fs.mkdir(vim.fs.dirname(link))
      assert(vim.uv.fs_symlink(target, link))
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), link .. " is a link to " .. target)
      assert.equal(2, process.program({ "run", "--", "true" }).code)
      fs.write(target .. "/config.lua", policy.source({ policy = { network = false } }))
      assert.is_false(sandbox.status().network)
    end)
  end

  it("refuse every launch when a file stands in for their directory", function()
    fs.remove(world.config .. "/flemma-sandbox")
    fs.write(world.config .. "/flemma-sandbox", "return {}")
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "has to be a directory")
  end)

  it("are held to the same as the admin floor #root", function()
    floor.set("return { policy = { network = false }, policy = {} }")
    expect.contains(floor.shell({}, "true").stderr, "admin floor", "repeats a key")
    floor.set("return {}")
    for _, name in ipairs({ "config.lua.txt", "conf.d/a.lua" }) do
      local file = floor.etc("flemma-sandbox/" .. name, "return {}")
      expect.contains(floor.shell({}, "true").stderr, "admin floor", "would not be read")
      assert(os.rename(file, file .. ".off"))
      assert.equal(0, floor.shell({}, "true").code)
    end
  end)

  it("leave out backups, notes, files for --config and files that are switched off", function()
    for _, name in ipairs({ "config.lua~", "config.lua.bak", "config.lua.off", ".config.lua.swp", "notes.txt" }) do
      policy.file("not Lua", name)
    end
    for _, name in ipairs({ "config.lua.rpmnew", "config.work.lua", "offline.lua", "conf.d/notes.txt" }) do
      policy.file("not Lua", name)
    end
    for _, name in ipairs({ "a.lua~", ".a.lua.swp", "a.lua.off", "README.md" }) do
      policy.file("not Lua", "conf.d/" .. name)
    end
    assert.equal("confined", sandbox.status().state)
  end)

  for title, save in pairs({
    ["CRLF"] = { "\n", "\r\n" },
    ["CR alone"] = { "\n", "\r" },
    ["a byte-order mark"] = { "^", "\239\187\191" },
    ["blanks at the ends of lines"] = { "\n", " \t\n" },
    ["no last newline"] = { "\n$", "" },
  }) do
    it("give the same policy when saved with " .. title, function()
      for name, text in pairs({
        ["config.lua"] = '-- Mine.\nreturn {\n  policy = { hidden_paths = { "privé" } }, -- a folder\n}\n',
        ["config.json"] = '{\n  "policy": { "hidden_paths": ["privé"] }\n}\n',
      }) do
        local file = policy.file((text:gsub(save[1], save[2])), name)
        assert.same({ "privé" }, frontmatter.policy().hidden_paths)
        assert.same({ "privé" }, program_setting("policy.hidden_paths").value)
        fs.remove(file)
      end
    end)
  end

  it("cannot be written from inside", function()
    local file = policy.file({ policy = { home = "write" } })
    assert.is_false(guard.writable(file))
    assert.is_false(guard.writable(vim.fs.dirname(file) .. "/conf.d/new.lua"))
    local extra = fs.write(world.project .. "/extra.lua", "return {}")
    assert.not_equal(0, process.program({ "run", "--config", extra, "--", "sh", "-c", "echo >extra.lua" }).code)
  end)

  it("have their places in status", function()
    local page = process.program({ "status" }).stdout
    expect.contains(page, "/etc/flemma-sandbox/config.lua", "~/.config/flemma-sandbox/config.lua", "conf.d")
  end)

  for title, case in pairs({
    ["a syntax error"] = { "return {\n  strict = true\n  quiet = true }", "config.lua:3:" },
    ["an unknown key"] = { "return {\n  policy = {\n    hiden_paths = {},\n  },\n}", "config.lua:3:", "hidden_paths" },
    ["a wrong type"] = { 'return {\n  policy = { home = "none" },\n}', "config.lua:2:", "tmpwrite" },
    ["a global in place of a return"] = { '\nprofile = "hardened"', "config.lua:2:", "return {" },
    ["a table that is never returned"] = { 'local settings = { profile = "hardened" }', "config.lua", "return" },
    ["a key given twice"] = { '{ "strict": true, "strict": false }', "repeats a key", name = "config.json" },
    ["a no-break space"] = { "return {\n\194\160strict = true }", "config.lua:2:", "no-break space" },
    ["colour codes"] = { "\27[32mreturn\27[0m {}", "colour code" },
    ["curly quotes"] = { "return { profile = “hardened” }", "config.lua:1:", "curly quote" },
    ["UTF-16"] = { "\255\254" .. ("return {}"):gsub(".", "%0\0"), "save it as UTF-8" },
    ["a comment in JSON"] = { '{\n// mine\n"strict": true }', "config.json:2:", "no comments", name = "config.json" },
    ["a repeated key"] = {
      'return {\n  policy = { network = false },\n  ["policy"] = {},\n}',
      "config.lua:3:",
      "repeats a key, policy",
    },
    ["a repeated variable"] = { 'return { policy = { env = { set = { A = "a"; A = "b" } } } }', "repeats a key, A" },
    ["a table that is left out"] = { "\nlocal policy = { network = false }\nreturn {}", "config.lua:2:", "never used" },
    ["a fence around JSON"] = { "```json\n{}\n```", "remove the backticks", name = "config.json" },
    ["more than 1 MB"] = { "return {} --" .. ("x"):rep(2 ^ 20), "config.lua", "limit of 1 MB" },
    ["too much memory"] = { "return { profile = ('x'):rep(2 ^ 30) }", "config.lua:1:", "memory limit of 32 MB" },
    ["too long a list"] = {
      "local list = {} for i = 1, 10001 do list[i] = 'a' end return { policy = { ro_paths = list } }",
      "policy.ro_paths",
      "the limit is 10000",
    },
    ["a call to the system"] = { 'os.execute("touch ran")', "config.lua:1:" },
    ["an endless loop"] = { "while true do end", "config.lua", "time limit of 250 ms" },
    ["a file that would not be read"] = { "return {}", "conf.d/project.conf", name = "conf.d/project.conf" },
  }) do
    it("refuse every launch for " .. title, function()
      policy.file(case[1], case.name)
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), unpack(case, 2))
      local result = process.program({ "run", "--profile", "off", "--", "touch", "ran" })
      expect.contains(result.stderr, unpack(case, 2))
      assert.same({ 2, false }, { result.code, fs.exists("ran") })
    end)
  end
end)

describe("the example", function()
  local function example(name)
    return fs.read(world.checkout .. "/doc/examples/" .. name)
  end

  it("config.lua does what its comments say", function()
    policy.file(example("config.lua"))
    vim.tbl_map(fs.write, { ".env.local", ".env.example" })
    vim.env.ACME_KEY, vim.env.SENTRY_DSN = "blocked", "kept"
    local script =
      'touch ~/scratch/file && cat .env.example && ! cat .env.local 2>&- && echo "$ACME_KEY$SENTRY_DSN $PAGER"'
    assert.equal("kept cat", policy.output({}, script))
  end)

  it("conf.d/project.lua applies to its project alone", function()
    policy.file(example("conf.d/project.lua"), "conf.d/project.lua")
    assert.is_true(confined.can_connect())
    vim.api.nvim_set_current_dir(fs.mkdir(world.project .. "/genomics"))
    fs.script("bin/align", "echo $REFERENCE")
    fs.mkdir("data/raw")
    assert.is_false(confined.can_connect())
    assert.equal("/srv/genomes/hg38", policy.output({}, "align && ! touch data/raw/file 2>&-"))
  end)

  it("admin.lua holds as a floor #root", function()
    floor.set(example("admin.lua"))
    floor.account_home(world.home)
    fs.write(world.home .. "/.ssh/key")
    expect.contains(floor.shell({}, "true").stderr, "outside policy.project_parents")
    vim.api.nvim_set_current_dir(fs.mkdir(world.home .. "/project"))
    assert.equal("4096\n", floor.shell({ enabled = false }, "cat ~/.ssh/key || ulimit -n").stdout)
  end)
end)
