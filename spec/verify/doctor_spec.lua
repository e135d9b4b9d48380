local editors = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

--- The findings as lines of "level: text -> cure", and the exit status.
local function findings(argv)
  local result = process.run(vim.list_extend(argv, { "--json" }))
  local report = vim.json.decode(result.stdout)
  assert.same({ 1, result.code == 0 }, { report.version, report.ok })
  local lines = vim.tbl_map(function(finding)
    return ("%s: %s -> %s"):format(finding.level, finding.text, finding.cure or "")
  end, report.findings)
  return table.concat(lines, "\n"), result.code
end

local function doctor(...)
  return (findings({ process.PROGRAM, "doctor", ... }))
end

local function checkhealth()
  local editor = editors.start()
  editor.command("checkhealth flemma")
  return table.concat(editor.lines(), "\n")
end

local function plant_secrets()
  vim.env.ACME_API_KEY, vim.env.OLDPWD = "s3cret-variable", "/"
  fs.write(world.home .. "/.netrc", "s3cret-file")
  git.init(world.project)
  git.run(world.project, "remote", "add", "origin", "https://me:s3cret-password@example.invalid/a.git")
end

describe("flemma-sandbox doctor", function()
  it("finds nothing wrong in a clean home", function()
    local text, code = findings({ process.PROGRAM, "doctor" })
    assert.equal(0, code)
    expect.contains(text, "is built", "ok: Backend bwrap works, and is in use", "no credential files")
    expect.contains(text, "ok: Backend landlock works", "Backend firejail")
    assert.is_nil(text:match("warning:") or text:match("error:"))
  end)

  it("names the secrets in reach and shows none, here and in :checkhealth", function()
    plant_secrets()
    expect.contains(doctor(), "no variables that look secret", "no credential files")
    require("spec.support.policy").file({ policy = { guards = { secrets = false } } })
    for _, text in ipairs({ doctor(), process.program({ "doctor" }).stdout, checkhealth() }) do
      expect.contains(text, "ACME_API_KEY", "~/.netrc", "https://***@example.invalid/a.git", "policy.guards.secrets")
      assert.is_nil(text:match("s3cret") or text:match("OLDPWD"))
    end
  end)

  it("follows the policy in force", function()
    plant_secrets()
    local text = doctor("--profile", "workspace-write")
    expect.contains(text, "no variables that look secret", "no credential files", "***@example.invalid")
    text = doctor("--profile", "workspace-write", "--set", 'policy.env.allow=["ACME_*"]')
    expect.contains(text, "look secret: ACME_API_KEY")
    text = doctor("--profile", "workspace-write", "--set", "enabled=false")
    expect.contains(text, "is disabled", "ACME_API_KEY", "~/.netrc")
  end)

  it("names a project's .env unless it is hidden", function()
    fs.write(world.project .. "/.env", "A=s3cret")
    expect.contains(doctor("--set", "policy.guards.secrets=false"), "credential files: " .. world.project .. "/.env")
    expect.contains(doctor(), "no credential files")
  end)

  for url, shown in pairs({
    ["https://s3cret0123456789abcdefgh@example.invalid/a"] = "https://***@example.invalid/a",
    ["https://me:s3cret@s3cret/s3cret@example.invalid:8443/a?t=s3cret"] = "https://***@example.invalid:8443/a",
    ["ftp://:s3cret@example.invalid/a"] = "ftp://***@example.invalid/a",
  }) do
    it("redacts " .. url, function()
      git.run(git.init(world.project), "remote", "add", "origin", url)
      local text = doctor()
      expect.contains(text, shown .. " ->")
      assert.is_nil(text:match("s3cret"))
    end)
  end

  it("leaves remotes without credentials alone", function()
    git.init(world.project)
    for index, url in ipairs({
      "git@example.invalid:a.git",
      "ssh://git@example.invalid:22/a.git",
      "https://me@example.invalid/a.git",
      "https://example.invalid:8443/@scope/a.git",
    }) do
      git.run(world.project, "remote", "add", "r" .. index, url)
    end
    expect.contains(doctor(), "no git remote with credentials")
  end)

  it("looks in rewrites and included files, even ones that include themselves", function()
    fs.write(world.home .. "/.gitconfig", "[include]\n  path = ~/work.inc\n")
    local rewrite = '[url "https://me:s3cret@example.invalid/"]\n  insteadOf = work:\n'
    fs.write(world.home .. "/work.inc", rewrite .. "[include]\n  path = work.inc\n")
    expect.contains(doctor(), "no git remote with credentials")
    local unguarded = doctor("--set", "policy.guards.secrets=false")
    expect.contains(unguarded, "~/work.inc has credentials in it: https://***@example.invalid/ ->")
  end)

  it("says what the chosen backend loses", function()
    git.init(world.project)
    expect.contains(doctor("--backend", "landlock"), "landlock works, and is in use", "Not enforced: policy.guards.git")
  end)

  it("exits 1 with the package to install", function()
    local text, code = findings({ "env", "PATH=/nonexistent", process.PROGRAM, "doctor", "--backend", "bwrap" })
    assert.equal(1, code)
    expect.contains(text, "error: Commands are refused", "install the bubblewrap package")
  end)

  for file, cure in pairs({
    ["user/max_user_namespaces=0"] = "As root: sysctl user.max_user_namespaces=",
    ["kernel/unprivileged_userns_clone=0"] = "As root: sysctl kernel.unprivileged_userns_clone=1",
    ["kernel/apparmor_restrict_unprivileged_userns=1"] = "/etc/apparmor.d/bwrap",
  }) do
    it("gives the cure for " .. file, function()
      local name, value = file:match("(.*)=(.*)")
      fs.write(world.outside .. "/sys/" .. name, value .. "\n")
      local argv = { requires("bwrap"), "--unshare-user", "--disable-userns", "--dev-bind", "/", "/" }
      vim.list_extend(argv, { "--ro-bind", world.outside .. "/sys", "/proc/sys", process.PROGRAM, "doctor" })
      expect.contains(findings(argv), "warning: Backend bwrap cannot be used", cure)
    end)
  end

  it("notices a stale build", function()
    local copy = fs.mkdir(world.outside .. "/copy")
    process.output({ "cp", "-Rp", world.checkout .. "/build", copy })
    local source = fs.write(copy .. "/csrc/base/text.c", "")
    assert(vim.uv.fs_utime(copy .. "/build/stamp", 1, 1))
    local text, code = findings({ copy .. "/build/flemma-sandbox", "doctor" })
    assert.equal(1, code)
    expect.contains(text, "error: The build is stale: " .. source, "Run `make` in " .. copy)
  end)

  it("reports a policy that gives no Plan, and exits 2 for one that cannot be read", function()
    expect.contains(doctor("--set", 'policy.project_parents=["/nonexistent"]'), "error:", "project_parents")
    assert.equal(2, process.program({ "doctor", "--set", "policy.netwrok=false" }).code)
  end)
end)
