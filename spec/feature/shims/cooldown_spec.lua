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

local pip_is_compiled

--- Debian's pip is too old to know the cooldown's variable.
local function use_recent_pip()
  local directory = world.checkout .. "/.tools/pip-26"
  if not fs.exists(directory) then
    world.skip("pip 26 is not installed; `scripts/install optional` takes it from conda-forge")
  end
  -- Once, or it would compile itself in every run, since it is read-only there.
  if not pip_is_compiled then
    pip_is_compiled = process.output({ "/usr/bin/python3", "-m", "compileall", "-q", directory })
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
      cool(100000)
      fs.write("none/package.json", "{}")
      expect.contains(confined.run(process.sh("cd none && " .. script, url)).stderr, "(policy.cooldown_days)")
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
      ("%s|%s|2001-01-01T00:00:00Z"):format(cutoff(14), cutoff(14)),
      inside({ UV_EXCLUDE_NEWER = "30 hours", PIP_UPLOADED_PRIOR_TO = "P3D", NPM_CONFIG_BEFORE = "2001-01-01" })
    )
    assert.matches(vim.pesc(cutoff(14)) .. "$", inside({ npm_config_before = "P30D" }))
  end)
end)

describe("a stricter cooldown in a manager's own settings wins:", function()
  local NPMRC, PNPM_RC, BUNFIG = "min-release-age=30", "minimum-release-age = 43200", "[install]\nminimumReleaseAge = "
  local date = os.date("!%Y-%m-%dT%H:%M:%SZ", os.time() - 30 * 86400)
  for _, case in ipairs({
    { "npm", "./.npmrc", NPMRC },
    { "npm", "./.npmrc", "\239\187\191before = " .. date .. " ; a month\r\n" },
    { "npm", "~/.npmrc", NPMRC },
    { "npm", "$npm_config_globalconfig", NPMRC },
    { "npx", "./.npmrc", NPMRC },
    { "pnpm", "./.npmrc", PNPM_RC },
    { "pnpm", "./pnpm-workspace.yaml", "minimumReleaseAge: 43200 # a month" },
    { "pnpm", "%/pnpm/rc", PNPM_RC },
    { "pnpm", "npm_config_minimum_release_age", "43200" },
    { "bun", "./bunfig.toml", BUNFIG .. "2_592_000" },
    { "bun", "%/.bunfig.toml", BUNFIG .. "2592000" },
    { "bunx", "BUN_OPTIONS", "--minimum-release-age=2592000" },
    { "uv", "./uv.toml", 'exclude-newer = "30 days"' },
    { "uv", "./pyproject.toml", ('[tool.uv.pip]\nexclude-newer = "%s"'):format(date) },
    { "uv", "%/uv/uv.toml", 'exclude-newer = "PT720H"' },
    { "uv", "*/uv/uv.toml", 'exclude-newer = "4 weeks"' },
    { "pip", "$PIP_CONFIG_FILE", "[install]\nuploaded-prior-to = P30D" },
    { "pip", "%/pip/pip.conf", "[global]\nuploaded-prior-to: " .. date },
    { "pip", "*/pip/pip.conf", "[global]\nuploaded-prior-to = P30D" },
  }) do
    local name, place, text = unpack(case)
    it(("%s's in %s, as %s"):format(name, place, text:match("[%a_-]+%s*[=:]") or text), function()
      if name == "pip" then
        use_recent_pip()
      end
      requires(name)
      local url = (name == "uv" or name == "pip") and registry.python() or use_npm_registry()
      local function installed(directory)
        fs.write(directory .. "/package.json", "{}")
        return confined.output(("cd %s && %s"):format(directory, MANAGERS[name]), url):match("%d%.0%.0")
      end
      cool(1)
      assert.equal("2.0.0", installed("without"))
      vim.env.XDG_CONFIG_DIRS = world.outside
      local roots = { ["."] = "with", ["~"] = world.home, ["%"] = world.config, ["*"] = world.outside }
      local root = roots[place:sub(1, 1)]
      if root then
        local path = root .. place:sub(2)
        fs.write(path, (fs.read(path) or "") .. text)
      else
        vim.env[place:match("[%w_]+")] = place:find("^%$") and fs.write(world.outside .. "/settings", text) or text
      end
      assert.equal("1.0.0", installed("with"))
    end)
  end
end)

describe("a looser cooldown in the project's settings gives way:", function()
  for name, file in pairs({
    pnpm = { "pnpm-workspace.yaml", "minimumReleaseAge: 1" },
    bun = { "bunfig.toml", "[install]\nminimumReleaseAge = 1" },
    uv = { "uv.toml", 'exclude-newer = "1 day"' },
  }) do
    it(name .. "'s", function()
      requires(name)
      local url = name == "uv" and registry.python() or use_npm_registry()
      fs.write("package.json", "{}")
      fs.write(unpack(file))
      cool(14)
      assert.equal("1.0.0", confined.output(MANAGERS[name], url):match("%d%.0%.0"))
    end)
  end
end)

for _, version in ipairs({ "11.10", "11.12" }) do
  describe("npm " .. version .. ", which takes a date or an age but not both,", function()
    before_each(function()
      local script = ("%s/.tools/npm/node_modules/npm-%s/bin/npm-cli.js"):format(world.checkout, version)
      if not fs.exists(script) then
        world.skip("this npm is not installed; `scripts/install optional` fetches it")
      end
      fs.link(script, world.outside .. "/bin/npm")
      world.put_on_path(world.outside .. "/bin")
      use_npm_registry()
      fs.write("package.json", '{"scripts": {"nested": "npm install sample"}}')
    end)

    for _, case in ipairs({ { 1, 1, "2.0.0" }, { 14, 1, "1.0.0" }, { 1, 30, "1.0.0" } }) do
      local ours, theirs, expected = unpack(case)
      it(("takes %s with a cooldown of %d and a min-release-age of %d"):format(expected, ours, theirs), function()
        fs.write(".npmrc", "min-release-age=" .. theirs)
        cool(ours)
        assert.equal(expected, confined.output(MANAGERS.npm))
        assert.equal(expected, confined.output("rm -r node_modules package-lock.json && npm run nested" .. INSTALLED))
      end)
    end

    it("takes a stricter age as an option", function()
      cool(1)
      assert.equal("1.0.0", confined.output("npm install sample --min-release-age=30" .. INSTALLED))
    end)
  end)
end

describe("a lock that holds a recent release is used and left as it is by", function()
  for name, case in pairs({
    npm = { "package-lock.json", "npm ci", "npm install" },
    pnpm = { "pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm install" },
    bun = { "bun.lock", "bun install --frozen-lockfile", "bun install" },
  }) do
    it(name, function()
      requires(name)
      use_npm_registry()
      fs.write("package.json", "{}")
      assert.equal("2.0.0", confined.output(MANAGERS[name]))
      local lock = assert(fs.read(case[1]))
      cool(14)
      for _, command in ipairs(vim.list_slice(case, 2)) do
        assert.equal("2.0.0", confined.output("rm -r node_modules && " .. command .. INSTALLED))
        assert.equal(lock, fs.read(case[1]))
      end
    end)
  end
end)

describe("uv's lock under a cooldown", function()
  local SHOW = " python -c 'import sample, other'"

  local function project(dependencies, more)
    local head = '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = '
    fs.write("pyproject.toml", head .. vim.json.encode(dependencies) .. "\n" .. (more or ""))
  end

  --- What uv says of it with no cooldown.
  local function is_current()
    local before = fs.read("uv.lock")
    process.output({ "uv", "lock" })
    return before == fs.read("uv.lock")
  end

  before_each(function()
    requires("uv")
    vim.env.UV_DEFAULT_INDEX, vim.env.UV_PYTHON = registry.python("sample", "other"), "/usr/bin/python3"
    vim.env.PYTHONDONTWRITEBYTECODE = "1" -- the two releases' files can be alike in size and time
    project({ "sample" })
    process.output({ "uv", "lock" })
    cool(14)
  end)

  it("is used and left as it is, though it holds a recent release", function()
    local lock, stamp = fs.read("uv.lock"), vim.uv.fs_stat("uv.lock").mtime
    assert.are_not.equal(0, confined.run(process.sh("UV_EXCLUDE_NEWER=P14D uv sync --locked")).code)
    for _, command in ipairs({
      "uv sync --locked",
      "UV_LOCKED=1 uv sync",
      "uv -q sync",
      "uv lock",
      "uv lock --check",
      "uv tree",
      "uv sync --dry-run",
      "mkdir sub; cd sub; uv run --locked true",
      'cd / && uv --directory "$1" sync --locked',
    }) do
      confined.output(command, world.project)
      assert.same({ lock, stamp }, { fs.read("uv.lock"), vim.uv.fs_stat("uv.lock").mtime }, command)
    end
    assert.equal("2.0.0", confined.output("uv run python -m sample"))
    assert.equal(process.output({ "uv", "export", "--locked" }), confined.output("uv export --locked"))
  end)

  it("does not lift the cooldown from what is resolved beside it", function()
    assert.equal("2.0.0\n1.0.0", confined.output("uv run --with other" .. SHOW))
    assert.equal("1.0.0", confined.output("uv run uv run --no-project --with other python -m other"))
  end)

  it("leaves the arguments of the program that is run alone", function()
    assert.equal("-U --locked -P x", confined.output("uv run -qU -P sample --no-dev echo -U --locked -P x"))
  end)

  for _, command in ipairs({ "uv add other", "uv lock", "uv sync", "uv run true", "uv sync -U", "uv export" }) do
    it("gains an older release by " .. command .. ", keeps the recent one, and records no cutoff", function()
      project(command:find("add") and { "sample" } or { "sample", "other" })
      confined.output(command)
      assert.is_nil(fs.read("uv.lock"):find("exclude%-newer"))
      assert.is_true(is_current())
      assert.equal("2.0.0\n1.0.0", process.output(process.sh("uv run --locked" .. SHOW)))
    end)
  end

  it("is made with older releases when there is none", function()
    project({ "sample", "other" })
    fs.remove("uv.lock")
    assert.equal("1.0.0\n1.0.0", confined.output("uv run" .. SHOW))
    assert.is_true(is_current())
  end)

  it("is refused by --locked when it is out of date, and left as it is", function()
    local lock = fs.read("uv.lock")
    project({ "sample", "other" })
    for _, command in ipairs({ "uv sync --locked", "uv lock --check", "UV_LOCKED=1 uv run true" }) do
      local result = confined.run(process.sh(command))
      assert.same({ 1, lock }, { result.code, (fs.read("uv.lock")) })
      expect.contains(result.stderr, "needs to be updated")
    end
  end)

  it("is left as it is when resolving fails, and uv says why", function()
    local lock = fs.read("uv.lock")
    project({ "sample", "other>=2" })
    local result = confined.run({ "uv", "sync" })
    assert.same({ 1, lock }, { result.code, (fs.read("uv.lock")) })
    expect.contains(result.stderr, "No solution found")
  end)

  for own, days in pairs({ ["1 day"] = 14, ["30 days"] = 1 }) do
    it("records the project's own cutoff of " .. own .. ", and obeys the stricter", function()
      project({ "other" }, ('[tool.uv]\nexclude-newer = "%s"'):format(own))
      cool(days)
      assert.equal("1.0.0", confined.output("uv run python -m other"))
      expect.contains(fs.read("uv.lock"), ('exclude-newer-span = "P%sD"'):format(own:match("%d+")))
      assert.is_true(is_current())
      confined.output("uv sync --locked")
    end)
  end

  it("is good for a user whose own variable is looser", function()
    vim.env.UV_EXCLUDE_NEWER = "1 day"
    process.output({ "uv", "lock" })
    confined.output("uv sync --locked && uv add other")
    assert.is_true(is_current())
    assert.equal("2.0.0\n1.0.0", confined.output("uv run --locked" .. SHOW))
  end)

  it("is treated alike when it is a script's", function()
    fs.write("s.py", '# /// script\n# requires-python = ">=3.8"\n# dependencies = ["sample"]\n# ///\nimport sample\n')
    assert.equal("1.0.0", confined.output("uv run s.py"))
    assert.is_false(fs.exists("s.py.lock"))
    process.output({ "uv", "lock", "--script", "s.py" })
    local lock = fs.read("s.py.lock")
    assert.same({ "2.0.0", lock }, { confined.output("uv run --locked s.py"), (fs.read("s.py.lock")) })
  end)

  it("is not made for a project that uv does not manage", function()
    fs.remove("uv.lock")
    project({ "sample" }, "[tool.uv]\nmanaged = false")
    assert.same({ "ran", false }, { confined.output("uv run echo ran"), fs.exists("uv.lock") })
  end)
end)
