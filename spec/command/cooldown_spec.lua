local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local registry = require("spec.support.registry")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function cool(days)
  confined.setup({ policy = { cooldown_days = days, commands = { deny = days > 0 and { "all" } or {} } } })
end

local function use_npm_registry()
  local url = registry.npm()
  vim.env.npm_config_registry, vim.env.pnpm_config_registry, vim.env.BUN_CONFIG_REGISTRY = url, url, url
  fs.write(world.home .. "/.npmrc", "audit=false\nfund=false\nupdate-notifier=false\n")
  return url
end

--- Debian's pip is too old to know the cooldown's variable.
local function use_recent_pip()
  local directory = world.checkout .. "/.tools/pip-26"
  if not fs.exists(directory) then
    world.skip("pip 26 is not installed; `scripts/install optional` takes it from conda-forge")
  end
  fs.script(world.outside .. "/bin/pip", 'exec /usr/bin/python3 -m pip --disable-pip-version-check "$@"')
  vim.env.PATH, vim.env.PYTHONPATH = world.outside .. "/bin:" .. vim.env.PATH, directory
  vim.env.PIP_CONFIG_FILE = "/dev/null" -- so that no index of the machine's is asked
end

local INSTALLED = " >&2 && node_modules/.bin/sample"
local MANAGERS = {
  npm = "npm install sample" .. INSTALLED,
  npx = "npx --cache cache -y sample",
  pnpm = "pnpm add sample" .. INSTALLED,
  bun = "bun add sample" .. INSTALLED,
  ["bun x"] = 'TMPDIR="$PWD" bun x sample',
  bunx = 'TMPDIR="$PWD" bunx sample',
  uv = 'uv pip install -q --python /usr/bin/python3 --index-url "$1" --target . sample && ls',
  pip = 'pip install -q --index-url "$1" --target . sample && ls',
}

describe("cooldown_days", function()
  for name, script in pairs(MANAGERS) do
    it("makes " .. name .. " take the older release", function()
      if name == "pip" then
        use_recent_pip()
      end
      requires(name:match("%a+"))
      local url = (name == "uv" or name == "pip") and registry.python() or use_npm_registry()
      local function installed(days)
        cool(days)
        fs.write(("%s/%d/package.json"):format(world.project, days), "{}")
        return confined.output(("cd %d && %s"):format(days, script), url):match("%d%.0%.0")
      end
      assert.same({ "1.0.0", "2.0.0" }, { installed(14), installed(0) })
    end)
  end

  it("makes npm and npx refuse an override, and say how to make an exception", function()
    local npm = requires("npm")
    use_npm_registry()
    cool(14)
    for _, script in ipairs({
      "npm install sample --before=2999-01-01",
      '"$1" install sample --min-release-age 0',
      "npx --no-before sample",
      "npm_config_before= npm install sample",
      "NPM_CONFIG_MIN_RELEASE_AGE=0 npx sample",
    }) do
      local result = confined.run(process.sh(script, npm))
      assert.equal(126, result.code, script)
      assert.matches("^flemma%-sandbox: blocked: cooldown: [^\n]* or lower policy%.cooldown_days%)\n$", result.stderr)
    end
    assert.is_false(fs.exists("node_modules"))
  end)

  it("holds when npm's variable is dropped and the project's settings say otherwise", function()
    requires("npm")
    use_npm_registry()
    fs.write("package.json", "{}")
    fs.write(".npmrc", "min-release-age=0\n")
    cool(14)
    assert.equal("1.0.0", confined.output("env -u npm_config_before " .. MANAGERS.npm))
  end)

  it("holds for an npm that is a link to a version manager", function()
    fs.script(world.outside .. "/bin/manager", 'echo "$npm_config_before"')
    fs.link("manager", world.outside .. "/bin/npm")
    world.put_on_path(world.outside .. "/bin")
    cool(14)
    assert.matches("^%d+%-", confined.output("env -u npm_config_before npm install"))
    assert.equal(126, confined.run(process.sh("npm_config_before=2999-01-01 npm install")).code)
  end)

  it("leaves npm's own script runnable by node", function()
    local script = vim.uv.fs_realpath(requires("npm"))
    cool(14)
    assert.matches("^%d+%.%d+", confined.output('node "$1" --version', script))
  end)

  it("keeps a stricter variable of the user's, and replaces a looser one", function()
    vim.env.UV_EXCLUDE_NEWER, vim.env.PIP_UPLOADED_PRIOR_TO = "2001-01-01", "2999-01-01"
    vim.env.npm_config_min_release_age = "1"
    cool(14)
    local output = confined.output('echo "$UV_EXCLUDE_NEWER|$PIP_UPLOADED_PRIOR_TO|$npm_config_min_release_age|"')
    expect.contains(output, os.date("!2001-01-01|%Y-%m-%dT00:00:00Z||", os.time() - 14 * 86400))
  end)

  it("keeps a stricter one that is a length of time, or that npm knows by another name", function()
    local function inside(variables)
      local script = 'echo "$UV_EXCLUDE_NEWER|$PIP_UPLOADED_PRIOR_TO|$npm_config_before"'
      return process.output(
        { process.PROGRAM, "run", "--set", "policy.cooldown_days=14", "--", "sh", "-c", script },
        { env = variables }
      )
    end
    local function cutoff(days)
      return os.date("!%Y-%m-%dT00:00:00Z", os.time() - days * 86400)
    end
    assert.equal(
      "3 weeks|P30D|" .. cutoff(30),
      inside({ UV_EXCLUDE_NEWER = "3 weeks", PIP_UPLOADED_PRIOR_TO = "P30D", npm_config_min_release_age = "30" })
    )
    assert.equal(
      ("%s|%s|2001-01-01"):format(cutoff(14), cutoff(14)),
      inside({ UV_EXCLUDE_NEWER = "30 hours", PIP_UPLOADED_PRIOR_TO = "P3D", NPM_CONFIG_BEFORE = "2001-01-01" })
    )
    assert.matches(vim.pesc(cutoff(14)) .. "$", inside({ npm_config_before = "P30D" }))
  end)
end)
