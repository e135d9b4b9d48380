local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local frontmatter = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local BENEATH = {
  profile = "hardened",
  strict = true,
  policy = {
    hidden_paths = { "keys", "**/*.pem" },
    ro_paths = { ["$append"] = { "vendor", "not-yet" } },
    denied_rw_paths = { "raw" },
    limits = { memory = "1g", processes = 100, open_files = 100, tmp_size = "8m" },
  },
}

local function difference(line)
  vim.tbl_map(fs.write, { "keys/inner/key", "a.pem", "vendor/lib/file", "raw/file", world.home .. "/notes" })
  confined.setup(BENEATH)
  local bufnr = frontmatter.lua("local s = flemma.opt.sandbox; local p = s.policy; " .. line)
  return table.concat(frontmatter.difference(bufnr), "\n"), bufnr
end

describe("frontmatter needs trust for", function()
  for line, shown in
    vim.spairs({
      ['s.profile = "off"'] = "sandbox.enabled",
      ['s.profile = "default"'] = "hidden_paths: removes ~/.ssh",
      ['s.profile = "workspace-write"'] = "policy.root",
      ["s.strict = false"] = "sandbox.strict",
      ['s.modules = { "tool" }'] = "sandbox.modules",
      ["s.backends.landlock.max_abi = 1"] = "max_abi",
      ['p.ro_paths:append("../outside")'] = "shows $ROOT/outside",
      ['p.ro_paths:append("~/notes")'] = "shows $ROOT/home/notes",
      ['p.ro_paths:append("keys/inner")'] = "$ROOT/project/keys/inner",
      ['p.ro_paths:remove("vendor")'] = "adds $ROOT/project/vendor",
      ['p.ro_paths:remove("not-yet")'] = "removes $ROOT/project/not-yet",
      ['p.rw_paths:append("vendor/lib")'] = "adds $ROOT/project/vendor/lib",
      ['p.rw_paths:append("keys/inner")'] = "adds $ROOT/project/keys/inner",
      ['p.rw_paths:append("/dev/shm")'] = "adds /dev/shm",
      ['p.hidden_paths:remove("keys")'] = "removes keys",
      ['p.hidden_paths:append("!a.pem")'] = "adds !a.pem",
      ['p.denied_rw_paths:remove("raw")'] = "removes raw",
      ['p.root = "read"'] = "policy.root",
      ['p.home = "read"'] = "policy.home",
      ['p.home_seeded:append("notes")'] = "shows $ROOT/home/notes",
      ["p.private_tmp = false"] = "private_tmp",
      ["p.private_ipc = false"] = "private_ipc",
      ["p.filter_passwd = false"] = "filter_passwd",
      ["p.sockets = true"] = "policy.sockets",
      ['p.sockets = { "/run" }'] = "adds /run",
      ['p.devices:append("/dev/zero")'] = "adds /dev/zero",
      ['p.devices_deny:remove("/dev/mem")'] = "removes /dev/mem",
      ['p.env.block:remove("*_TOKEN")'] = "removes *_TOKEN",
      ['p.env.allow = { "*" }'] = "adds *",
      ['p.env.set = { COPY = "$FORGE_TOKEN" }'] = "COPY",
      ["p.limits.memory = 0"] = "limits.memory",
      ["p.limits.processes = 101"] = "limits.processes",
      ["p.limits.open_files = 0"] = "limits.open_files",
      ['p.limits.tmp_size = "9m"'] = "limits.tmp_size",
    })
  do
    it(line, function()
      local lines, bufnr = difference(line)
      expect.contains(lines, (shown:gsub("$ROOT", world.root)))
      expect.contains(sandbox.run({ "true" }, { bufnr = bufnr }):wait(20000).error, "not trusted")
    end)
  end

  it("a list of sockets that is stricter than all, but uncovers a directory", function()
    fs.write(world.outside .. "/keys/inner/key")
    confined.setup({ policy = { hidden_paths = { "../outside/keys" } } })
    local bufnr = frontmatter.lua('flemma.opt.sandbox.policy.sockets = { "../outside/keys/inner" }')
    expect.contains(table.concat(frontmatter.difference(bufnr)), "shows " .. world.outside .. "/keys/inner")
  end)
end)

describe("frontmatter needs no trust for", function()
  for _, line in ipairs({
    'p.home = "restricted"',
    'p.hidden_paths = { "vendor" }',
    'p.ro_paths:append("src")',
    'p.env.block = { "APP_*" }',
    "p.home_seeded = {}; p.devices = {}",
    'p.limits = { memory = "512m", cpus = 1, tmp_size = "1m" }',
    "s.quiet = true; s.locked = true",
  }) do
    it(line, function()
      assert.equal("", (difference(line)))
    end)
  end

  for _, profile in ipairs({ "read-only", "workspace-write", "workspace-write-network" }) do
    it("the profile " .. profile .. " over the defaults", function()
      assert.same({}, frontmatter.difference(frontmatter.lua(("flemma.opt.sandbox.profile = %q"):format(profile))))
    end)
  end
end)
