local confined = require("spec.support.confined")
local frontmatter = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local guard = require("spec.support.guard")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

--- For each key: a value other than its default, and how status shows it if that differs.
local SAMPLES = {
  enabled = { false },
  backend = { "bwrap" },
  profile = { "workspace-write" },
  strict = { true },
  trust_frontmatter = { true, frontmatter = false },
  locked = { true },
  quiet = { true },
  modules = { { "tool" } },
  ["policy.rw_paths"] = { { "urn:flemma:cwd" } },
  ["policy.network"] = { false },
  ["policy.allow_privileged"] = { true },
  ["policy.guards.editor"] = { false },
  ["policy.guards.git"] = { false },
  ["policy.guards.secrets"] = { false },
  ["policy.guards.home"] = { false },
  ["policy.ro_paths"] = { { "vendor" } },
  ["policy.hidden_paths"] = { { ".env" } },
  ["policy.root"] = { "listed" },
  ["policy.home"] = { "tmpwrite" },
  ["policy.home_seeded"] = { { ".inputrc" } },
  ["policy.private_tmp"] = { true },
  ["policy.private_ipc"] = { false },
  ["policy.filter_passwd"] = { true },
  ["policy.sockets"] = { { "/run/app.sock" } },
  ["policy.devices"] = { { "/dev/accel*" } },
  ["policy.devices_deny"] = { { ["$append"] = "/dev/accel*" }, last = "/dev/accel*" },
  ["policy.signing"] = { false },
  ["policy.ssh_hosts"] = { { "forge.example.com" } },
  ["policy.env.block"] = { { "APP_*" } },
  ["policy.env.allow"] = { { "APP_NAME" } },
  ["policy.env.set"] = { { APP = "value" }, shown = { "APP" } },
  ["policy.credentials"] = { { APP_KEY = { hosts = { "api.example.com" } } } },
  ["policy.net.upstream"] = { "http://proxy.example.com:3128" },
  ["policy.limits.memory"] = { "1g", shown = 2 ^ 30 },
  ["policy.limits.processes"] = { 100 },
  ["policy.limits.open_files"] = { 100 },
  ["policy.limits.cpus"] = { 1.5 },
  ["policy.limits.tmp_size"] = { "1m", shown = 2 ^ 20 },
  ["policy.project_parents"] = { { "urn:flemma:cwd" } },
  ["policy.denied_rw_paths"] = { { "/srv" } },
  ["backends.bwrap.path"] = { "/usr/bin/bwrap" },
  ["backends.bwrap.extra_args"] = { { "--hostname", "box" } },
  ["backends.landlock.max_abi"] = { 8 },
}

local function program_status(...)
  local result = process.program({ "status", "--json", ... })
  assert.matches("^{", result.stdout, result.stderr)
  return vim.json.decode(result.stdout)
end

--- Each source puts one key in force, and returns a status.
local SOURCES = {
  ["setup()"] = function(key, value)
    confined.setup(policy.nest(key, value))
    return sandbox.status()
  end,
  frontmatter = function(key, value)
    confined.setup({ trust_frontmatter = true })
    return sandbox.status(frontmatter.lua(("flemma.opt.sandbox.%s = %s"):format(key, vim.inspect(value))))
  end,
  ["~/.config/flemma-sandbox/config.lua"] = function(key, value)
    policy.file(policy.nest(key, value))
    local status = sandbox.status()
    assert.same(status.settings[key], program_status().settings[key])
    return status
  end,
  ["command line"] = function(key, value)
    return program_status("--set", key .. "=" .. vim.json.encode(value))
  end,
}

for layer, apply in pairs(SOURCES) do
  describe("from " .. layer, function()
    for key, sample in vim.spairs(SAMPLES) do
      if sample[layer] ~= false then
        it(key .. " shows in status with its origin", function()
          vim.env.MODULEPATH = vim.fs.dirname(fs.write(world.outside .. "/modules/tool.lua"))
          if key == "modules" then
            requires("/usr/share/lmod/lmod/libexec/lmod")
          end
          local setting = apply(key, sample[1]).settings[key]
          assert.equal(layer, setting.layer)
          assert.same(
            sample.last or sample.shown or sample[1],
            sample.last and setting.value[#setting.value] or setting.value
          )
        end)
      end
    end

    it("every other key does too", function()
      for key, default in pairs(sandbox.status().settings) do
        if not SAMPLES[key] and not vim.startswith(key, "tools.") then
          assert.equal(layer, apply(key, default.value).settings[key].layer, key)
        end
      end
    end)
  end)
end

describe("the kernel enforces what comes from", function()
  local SETTINGS = {
    ro_paths = { "vendor" },
    hidden_paths = { ".env" },
    root = "listed",
    home = "tmpwrite",
    home_seeded = { ".inputrc" },
    private_tmp = true,
    sockets = false,
    env = { block = { "APP_PIN" }, set = { APP = "set" } },
    limits = { open_files = 99 },
    denied_rw_paths = { "raw" },
  }
  local PROBES = {
    ro_paths = "! touch vendor/file",
    hidden_paths = "! cat .env",
    root = "! ls ../outside",
    home = "touch ~/new",
    home_seeded = "echo >>~/.inputrc && grep seed ~/.inputrc",
    private_tmp = '! ls "$HOST_TMP"',
    sockets = "! " .. policy.connect("socket"),
    block = "! printenv APP_PIN",
    set = "printenv APP",
    limits = "ulimit -n | grep -x 99",
    denied_rw_paths = "! touch raw/file",
  }

  local script, names = "", vim.fn.sort(vim.tbl_keys(PROBES))
  for _, name in ipairs(names) do
    script = script .. ("(%s) >/dev/null 2>&1 && echo %s\n"):format(PROBES[name], name)
  end

  local function assert_enforced(result)
    assert.same(names, vim.split(result.stdout, "\n", { trimempty = true }))
  end

  before_each(function()
    vim.tbl_map(fs.write, { "vendor/file", "raw/file", ".env" })
    fs.write(world.home .. "/.inputrc", "seed")
    policy.listen(world.project .. "/socket")
    vim.env.APP_PIN, vim.env.HOST_TMP = "secret", world.host_tmp()
    assert.equal("", policy.run({ policy = { sockets = true, guards = { secrets = false } } }, script).stdout)
    require("flemma").setup({})
  end)

  it("setup()", function()
    assert_enforced(policy.run({ policy = SETTINGS }, script))
  end)

  it("frontmatter", function()
    local bufnr = frontmatter.json(vim.json.encode({ flemma = { sandbox = { policy = SETTINGS } } }))
    assert_enforced(policy.run({ trust_frontmatter = true }, script, { bufnr = bufnr }))
  end)

  it("a config file, in the editor and the program", function()
    policy.file({ policy = SETTINGS })
    assert_enforced(guard.run(script))
    assert_enforced(process.program({ "run", "--", "sh", "-c", script }))
  end)

  it("--set", function()
    assert_enforced(process.program({ "run", "--set", "policy=" .. vim.json.encode(SETTINGS), "sh", "-c", script }))
  end)
end)

describe("the option reference", function()
  it("is what the schema gives; `make docs` writes it", function()
    assert.equal(process.program({ "options" }).stdout, fs.read(world.checkout .. "/doc/flemma-sandbox-options.txt"))
  end)
end)
