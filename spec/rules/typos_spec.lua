local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

--- The editor and the program both refuse, and say the same.
local function refusal(key, entries)
  local file = policy.file(policy.nest("policy." .. key, entries))
  local message = expect.refusal(sandbox.wrap_command, { "true" })
  local result = process.program({ "run", "--", "touch", "ran" })
  expect.contains(result.stderr, message)
  assert.is_false(fs.exists("ran"))
  fs.remove(file)
  return message
end

local UNGUARDED = { policy = { guards = { secrets = false } } }

describe("a slip in a protecting list", function()
  before_each(function()
    vim.tbl_map(fs.write, { ".env", "Secrets/key.pem", "My Notes/a", world.home .. "/Documents/tax" })
  end)

  -- The entry, the file that it was meant for, and the entries that cure it.
  for _, case in ipairs({
    { ".env ", ".env", ".env" },
    { " ~/Documents", "~/Documents/tax", "~/Documents" },
    { ".env\194\160", ".env", ".env" },
    { "Secrets/ key.pem", "Secrets/key.pem", "Secrets/key.pem" },
    { "**/*.pem ", "Secrets/key.pem", "**/*.pem" },
    { "**/*.{pem,key}", "Secrets/key.pem", "**/*.pem", "**/*.key" },
    { "{.env, other}", ".env", ".env", "other" },
    { "{.env}", ".env", ".env" },
    { "'.env'", ".env", ".env" },
    { ".ENV", ".env", ".env" },
    { "secrets/*.pem", "Secrets/key.pem", "Secrets/*.pem" },
    { "~/documents", "~/Documents/tax", "~/Documents" },
    { "/.env", ".env", ".env" },
    { "/.env*", ".env", ".env*" },
    { "/Secrets/**", "Secrets/key.pem", "Secrets/**" },
    { "Secrets\\key.pem", "Secrets/key.pem", "Secrets/key.pem" },
    { "My\\ Notes", "My*/a", "My Notes" },
    { ".env, other", ".env", ".env", "other" },
    { ".env;other", ".env", ".env", "other" },
    { ".env Secrets", ".env", ".env", "Secrets" },
  }) do
    it(("refuses hidden_paths = %q, and names what does hide the file"):format(case[1]), function()
      local cure = vim.list_slice(case, 3)
      expect.contains(
        refusal("hidden_paths", { case[1] }),
        "hidden_paths",
        ('write "%s"'):format(table.concat(cure, '", "'))
      )
      policy.stops({ policy = { hidden_paths = cure, guards = { secrets = false } } }, "cat " .. case[2], UNGUARDED)
    end)
  end

  for _, entry in ipairs({ "**/*.PEM", "**/secrets/key.pem", "*/KEY*" }) do
    it("refuses " .. entry .. ", which misses only by case", function()
      expect.contains(refusal("hidden_paths", { entry }), entry, "Secrets/key.pem only by case")
    end)
  end

  for _, key in ipairs({ "ro_paths", "denied_rw_paths" }) do
    it("is refused in " .. key .. " too", function()
      for _, entry in ipairs({ "Secrets ", "secrets", "/Secrets", "{Secrets,other}" }) do
        expect.contains(refusal(key, { entry }), key, 'write "Secrets"')
      end
      policy.stops({ policy = { [key] = { "Secrets" } } }, "touch Secrets/new")
    end)
  end

  it("is refused in a file saved as Latin-1", function()
    fs.write("privé")
    expect.contains(refusal("hidden_paths", { "priv\233" }), "save the file as UTF-8")
    policy.stops({ policy = { hidden_paths = { "privé" } } }, "cat privé")
  end)

  it("is refused in devices_deny", function()
    expect.contains(refusal("devices_deny", { "/dev/fuse " }), 'write "/dev/fuse"')
  end)

  it("is refused in env.block", function()
    vim.env.ACME_THING = "kept"
    expect.contains(refusal("env.block", { "acme_*" }), 'write "ACME_THING", or "acme_*/i"')
    expect.contains(refusal("env.block", { "ACME_{THING,OTHER}" }), 'write "ACME_THING", "ACME_OTHER"')
    expect.contains(refusal("env.block", { "$ACME_THING" }), "bare name")
    policy.stops({ policy = { env = { block = { "acme_*/i" } } } }, "printenv ACME_THING")
  end)

  it("is not seen in an entry that does not exist yet, or whose odd name is real", function()
    vim.tbl_map(fs.write, { "odd /a", "{a,b}/c.pem", "SecretStore.java" })
    local entries = { "later", "/later", "Later Notes", "**/*.key", "**/secret*", "**/*.[P]EM", "${UNSET:-a,b}" }
    policy.output(
      { policy = { hidden_paths = entries, ro_paths = { "later" } } },
      "cat Secrets/key.pem SecretStore.java"
    )
    policy.stops({ policy = { hidden_paths = { "odd " } } }, "cat 'odd /a'")
    policy.stops({ policy = { hidden_paths = { "{a,b}/*.pem" } } }, "cat '{a,b}/c.pem'")
  end)

  it("is not seen where another entry protects the file", function()
    policy.stops({ policy = { hidden_paths = { ".env", ".ENV", "**/*.pem", "**/*.PEM" } } }, "cat .env", UNGUARDED)
  end)

  it("is noticed once the file exists", function()
    confined.setup({ policy = { hidden_paths = { "/later" } } })
    assert.is_table(sandbox.wrap_command({ "true" }))
    fs.write("later")
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), 'write "later"')
  end)
end)
