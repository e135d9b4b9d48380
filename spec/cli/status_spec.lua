local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function status(...)
  return process.program({ "status", ... }).stdout
end

--- The sentences under a heading, on one line.
local function part(page, heading)
  return ((page:match("\n" .. heading .. "\n(.-)\n\n") or ""):gsub("%s+", " "))
end

local function opening(...)
  local page = status(...)
  return part(page, "Protected"), part(page, "At risk")
end

local function lacks(text, ...)
  for _, words in ipairs({ ... }) do
    assert.is_nil(text:find(words, 1, true), text)
  end
end

describe("the opening of status", function()
  it("says what is protected, then what is at risk, before any detail", function()
    fs.write(world.home .. "/.ssh/id_ed25519")
    fs.write(".env")
    assert.matches("^The sandbox is on%.\n\nProtected\n.-\n\nAt risk\n.-\n\nSandbox\n", status())
    local safe, risks = opening()
    expect.contains(safe, "change your files only in " .. world.project, "~/.cache and ~/.local/share go to")
    expect.contains(safe, "Credentials are hidden in ~/.ssh.", "git's hooks and config", "Host sockets")
    expect.contains(risks, "change or delete files in " .. world.project, "over the network")
    expect.contains(safe, "env files are hidden: " .. world.project .. "/.env.")
    lacks(risks, ".env")
    lacks(safe, "network")
  end)

  it("follows a stricter policy", function()
    fs.write(".env")
    local safe, risks = opening("--profile", "read-only", "--set", 'policy.hidden_paths=[".env"]')
    expect.contains(safe, "cannot change your files", "The network is blocked.", "hides " .. world.project .. "/.env")
    lacks(risks, "delete", "network", ".env")
    safe, risks = opening("--set", "policy.home=tmpwrite")
    expect.contains(safe, "Your home directory is hidden")
    lacks(risks, "any file of yours")
  end)

  it("has a feature's sentence", function()
    local safe, risks = opening("--staged")
    expect.contains(safe, "Writes to " .. world.project .. " wait for your review.")
    lacks(risks, world.project)
  end)

  it("moves a guard that is off to the risks", function()
    fs.write(".env")
    fs.write(world.home .. "/.ssh/id_ed25519")
    local safe, risks = opening("--set", "policy.guards.git=false", "--set", "policy.guards.secrets=false")
    expect.contains(risks, "The git guard is off", "The secrets guard is off", "this project's .env")
    expect.contains(safe, "Guards protect editor and agent settings.")
    lacks(safe, "Credentials")
  end)

  it("owns that a backend's extra arguments can open more", function()
    local _, risks = opening("--set", 'backends.bwrap.extra_args=["--share-net"]')
    expect.contains(risks, "extra_args can open more")
  end)

  it("promises nothing when the sandbox is off or cannot start", function()
    local safe, risks = opening("--profile", "off")
    assert.equal("", safe)
    expect.contains(risks, "anything that you can")
    local page = status("--backend", "absent")
    assert.matches("^No command runs until this is fixed:\n  Unknown sandbox backend: absent", page)
    lacks(page, "Protected")
  end)

  it("is in --json, beside the risks", function()
    local data = vim.json.decode(status("--json", "--set", "policy.network=false"))
    assert.is_true(vim.list_contains(data.protected, "The network is blocked."))
    data = vim.json.decode(status("--json"))
    assert.is_true(vim.list_contains(data.at_risk, data.risks[1]))
  end)
end)

describe("flemma-sandbox status", function()
  it("shows the state, the backend, the network and the paths", function()
    local text = status()
    for _, pattern in ipairs({ "State +enabled", "Backend +bwrap", "Network +allowed" }) do
      assert.matches(pattern, text)
    end
    assert.matches("writable +" .. vim.pesc(world.project) .. " +%(urn:flemma:cwd; default%)", text)
  end)

  it("--json says the same as data, with the layer of each value", function()
    local data = vim.json.decode(status("--json", "--set", "policy.network=false"))
    assert.same({ true, "bwrap", false, world.project }, { data.enabled, data.backend, data.network, data.workspace })
    assert.equal("default", data.settings.enabled.layer)
    assert.are_not.equal("default", data.settings["policy.network"].layer)
  end)

  it("shows settings in words", function()
    local page = status("--profile", "read-only", "--set", 'policy.env.allow=["ONE","TWO"]')
    expect.contains(page, "  profile = read-only  (", "  policy.rw_paths = none  (", "policy.env.allow = ONE, TWO  (")
    assert.matches("policy.hidden_paths = %d+ items, ending with ", page)
    lacks(page, "[", '"')
  end)

  it("agrees with the editor about what is writable", function()
    assert.same(sandbox.get_policy().rw_paths, vim.json.decode(status("--json")).rw_paths)
  end)

  it("says why a backend was passed over", function()
    expect.contains(status("--set", "backends.bwrap.path=/no/such/bwrap"), "/no/such/bwrap", "not found")
  end)

  it("sends no control character from a path to the terminal", function()
    local project = fs.mkdir(world.outside .. "/a\27[2Jb")
    assert.is_nil(status("--project-dir", project):find("\27", 1, true))
    assert.equal(project, vim.json.decode(status("--json", "--project-dir", project)).workspace)
  end)
end)
