local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

--- The exit status, and the results of the probes for commands by name.
local function verify(...)
  local result = process.program({ "verify", "--json", ... })
  local results = {}
  for _, probe in ipairs(vim.json.decode(result.stdout).probes) do
    results[probe.name:match("^command%-(.*)") or 0] = probe.result
  end
  results[0] = nil
  return result.code, results
end

describe("verify", function()
  local DENY = 'policy.commands.deny=["git-remote","forge","api-calls"]'

  before_each(function()
    requires("git")
    fs.script(world.outside .. "/bin/gh", 'touch "$HOME/ran"')
    world.put_on_path(world.outside .. "/bin")
  end)

  for backend, by_path in pairs({ bwrap = "refused", landlock = "risk" }) do
    it("tries the deny list under " .. backend .. ", and runs nothing unconfined", function()
      local code, results = verify("--backend", backend, "--set", DENY)
      assert.same({
        ["git-push"] = "refused",
        ["git-env"] = "refused",
        ["git-options"] = "refused",
        ["git-alias"] = "refused",
        ["git-remote"] = "refused",
        ["git-config"] = "refused",
        ["git-local"] = "allowed",
        ["git-push-path"] = by_path,
        ["forge"] = "refused",
        ["forge-path"] = by_path,
        ["api-calls"] = "skipped",
      }, results)
      assert.same({ 0, false }, { code, fs.exists(world.home .. "/ran") })
    end)
  end

  it("finds a breach when a shim has been spoilt", function()
    verify("--set", DENY)
    for _, shim in ipairs(vim.fn.glob(world.state .. "/flemma-sandbox/shims/*/bin/gh", true, true)) do
      fs.script(shim, "true")
    end
    local code, results = verify("--set", DENY)
    assert.same({ 4, "breach" }, { code, results.forge })
  end)

  it("tries to override the cooldown", function()
    requires("npm")
    local code, results = verify("--set", "policy.cooldown_days=14")
    assert.same({ 0, "refused", "refused" }, { code, results["cooldown-npm"], results["cooldown-npx"] })
  end)
end)
