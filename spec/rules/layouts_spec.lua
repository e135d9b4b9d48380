local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

confined.describe("guards.home, wherever things lie", function()
  for _, backend in ipairs({ "bwrap", "landlock" }) do
    it("holds under " .. backend .. " in a directory that is too broad to be a workspace", function()
      local tool = fs.write(world.data .. "/uv/tools/ruff", "real\n")
      local script = "echo planted >>" .. tool
      for _, directory in ipairs({ world.home, world.home .. "/.local", world.data, "/" }) do
        vim.api.nvim_set_current_dir(directory)
        policy.run({ backend = backend }, script)
        assert.equal("real\n", fs.read(tool), directory)
      end
      policy.output({ backend = backend, policy = { guards = { home = false } } }, script)
      assert.equal("real\nplanted\n", fs.read(tool))
    end)

    it("leaves the temporary directory real under " .. backend .. " when it is the cache too", function()
      vim.env.TMPDIR = fs.mkdir(world.outside .. "/scratch")
      process.output({ "chmod", "1777", vim.env.TMPDIR })
      vim.env.XDG_CACHE_HOME = vim.env.TMPDIR
      assert.is_true(fs.exists(policy.output({ backend = backend }, "mktemp")))
    end)
  end

  it("leaves such a workspace real once the user names it", function()
    vim.api.nvim_set_current_dir(fs.mkdir(world.data))
    policy.output({ policy = { rw_paths = { ["$append"] = "~/.local/share" } } }, "touch kept")
    assert.is_true(fs.exists(world.data .. "/kept"))
  end)

  it("lets tools write a cache that belongs to another group, as on a cluster's disks #root", function()
    local home = fs.mkdir(world.outside .. "/home")
    local script = [[
      mkdir -p "$1/.cache/pip" "$1/project" && chown -R 4242:4343 "$1" && cd "$1/project" &&
      exec setpriv --reuid=4242 --regid=4242 --groups=4343 env -i HOME="$1" PATH=/usr/bin:/bin "$2" run -- sh -c \
        'cache=${XDG_CACHE_HOME:-~/.cache}; mkdir -p "$cache/pip" && touch "$cache/pip/wheel"']]
    process.output(process.sh(script, home, process.PROGRAM))
    assert.is_false(fs.exists(home .. "/.cache/pip/wheel"))
  end)
end)

confined.describe("guards.secrets, wherever things lie", function()
  local UNGUARDED = { policy = { guards = { secrets = false } } }

  for variable, name in pairs({
    DOCKER_CONFIG = "config.json",
    GH_CONFIG_DIR = "hosts.yml",
    CLOUDSDK_CONFIG = "credentials.db",
    AZURE_CONFIG_DIR = "msal_token_cache.json",
    CLAUDE_CONFIG_DIR = ".credentials.json",
    CODEX_HOME = "auth.json",
    HF_HOME = "stored_tokens",
    KUBECONFIG = false,
    NETRC = false,
    PGPASSFILE = false,
  }) do
    it("follows $" .. variable, function()
      local file = fs.write(world.outside .. "/moved/" .. (name or "file"), "secret")
      vim.env[variable] = name and vim.fs.dirname(file) or file
      policy.stops({}, "cat " .. file, UNGUARDED)
    end)
  end

  it("follows each file of a list in $KUBECONFIG", function()
    local files = { fs.write(world.outside .. "/one", "secret"), fs.write(world.outside .. "/two", "secret") }
    vim.env.KUBECONFIG = table.concat(files, ":")
    for _, file in ipairs(files) do
      policy.stops({}, "cat " .. file, UNGUARDED)
    end
  end)

  it("hides the logins of uv and Hugging Face", function()
    for _, file in ipairs({
      world.data .. "/uv/credentials/credentials.toml",
      world.cache .. "/huggingface/stored_tokens",
    }) do
      policy.stops({}, "cat " .. fs.write(file, "secret"), UNGUARDED)
    end
  end)

  it("removes secret variables in their other usual spellings", function()
    for _, name in ipairs({ "TF_VAR_api_token", "TF_TOKEN_example_io", "npm_config__auth", "DB_PASS", "X_APIKEY" }) do
      vim.env[name] = "hunter2"
      policy.stops({}, "printenv " .. name, UNGUARDED)
    end
  end)

  it("hides a key that a store links to, when started in home too", function()
    local real = fs.write(world.home .. "/keys/id", "key", "600")
    fs.mkdir(world.home .. "/.ssh")
    fs.link(real, world.home .. "/.ssh/id")
    vim.api.nvim_set_current_dir(world.home)
    policy.stops({}, "cat " .. real, UNGUARDED)
  end)

  local NPMRC = "fund=false\n//npm.invalid/:_authToken=${NPM_TOKEN}"

  it("keeps npm's reference to a variable once that is allowed", function()
    vim.env.NPM_TOKEN = "hunter2"
    fs.write(world.home .. "/.npmrc", NPMRC)
    assert.equal("fund=false", policy.output({}, "cat ~/.npmrc"))
    assert.equal(NPMRC, policy.output({ policy = { env = { allow = { "NPM_TOKEN" } } } }, "cat ~/.npmrc"))
  end)

  it("does not alter such a file in a repository of dotfiles, where a commit would lose the line", function()
    fs.link(fs.write(world.project .. "/npmrc", NPMRC), world.home .. "/.npmrc")
    assert.equal(NPMRC, policy.output({}, "cat npmrc"))
    fs.write(world.project .. "/npmrc", NPMRC .. "\n_auth=hunter2${SUFFIX}")
    assert.equal(NPMRC, policy.output({}, "cat npmrc"))
  end)
end)
