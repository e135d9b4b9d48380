local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local UNGUARDED = { policy = { guards = { home = false } } }

confined.describe("guards.home", function()
  local tool
  before_each(function()
    tool = fs.write(world.data .. "/uv/tools/ruff/bin/ruff", "real\n")
  end)

  it("lets a write succeed and last, while the user's file stays as it was", function()
    policy.output({}, "echo planted >>" .. tool)
    assert.same({ "real\n", "real\nplanted" }, { fs.read(tool), policy.output({}, "cat " .. tool) })
    policy.output(UNGUARDED, "echo planted >>" .. tool)
    assert.equal("real\nplanted\n", fs.read(tool))
  end)

  it("keeps new files and deletions from the user", function()
    local cached, completion = fs.write(world.cache .. "/app/index", "x"), world.data .. "/bash-completion/completions"
    local script = ("rm -r ~/.cache/app && mkdir -p %s && touch %s/git"):format(completion, completion)
    policy.output({}, script)
    policy.output({}, ("test ! -e %s && test -e %s/git"):format(cached, completion))
    assert.same({ true, false }, { fs.exists(cached), fs.exists(completion) })
    policy.output(UNGUARDED, script)
    assert.same({ false, true }, { fs.exists(cached), fs.exists(completion) })
  end)

  it("keeps one project's copy from another", function()
    policy.output({}, "echo planted >" .. tool)
    vim.api.nvim_set_current_dir(fs.mkdir(world.outside .. "/other"))
    assert.equal("real", policy.output({}, "cat " .. tool))
    local search = "grep -rsq planted " .. world.state .. "/flemma-sandbox/overlays"
    process.output(process.sh(search))
    assert.not_equal(0, policy.run({}, search).code)
    assert.not_equal(0, policy.run(UNGUARDED, search).code)
  end)

  it("shows what the user changes later", function()
    policy.output({}, "cat " .. tool)
    assert.equal("newer", policy.output({}, "cat " .. fs.write(tool, "newer")))
  end)

  it("gives commands that run at once the same copy", function()
    local wait = "test -e ~/.cache/second; touch ~/.cache/first up; until test -e ~/.cache/second; do sleep 0.01; done"
    local first = sandbox.run({ "flock", world.cache .. "/lock", "sh", "-c", wait }, { timeout = 20 })
    world.eventually(function()
      return fs.exists("up")
    end)
    policy.output({}, "test -e ~/.cache/first && ! flock -n ~/.cache/lock true && touch ~/.cache/second")
    assert.equal(0, first:wait().code)
    assert.is_false(fs.exists(world.cache .. "/second"))
  end)

  it("loses no write of many commands at once", function()
    local runs = {}
    for index = 1, 12 do
      runs[index] = sandbox.run(process.sh('echo "$1" >>"$2"', tostring(index), tool))
    end
    for _, run in ipairs(runs) do
      assert.same({ 0, "" }, { run:wait().code, run.result.stderr }, run.result.error)
    end
    assert.equal("13", policy.output({}, "wc -l <" .. tool))
  end)

  it("opens the real thing to a narrower entry, and not to the same or a wider one", function()
    for _, entry in ipairs({ "~/.local/share", "~/.local" }) do
      policy.output({ policy = { rw_paths = { ["$append"] = entry } } }, "echo planted >" .. tool)
      assert.equal("real\n", fs.read(tool))
    end
    policy.output({ policy = { rw_paths = { ["$append"] = "~/.local/share/uv" } } }, "echo wanted >" .. tool)
    assert.equal("wanted\n", fs.read(tool))
  end)

  it("leaves a workspace within those directories real", function()
    vim.api.nvim_set_current_dir(fs.mkdir(world.data .. "/chezmoi"))
    policy.output({}, "touch kept")
    assert.is_true(fs.exists(world.data .. "/chezmoi/kept"))
  end)

  it("starts although a command left a link where a mount has to go", function()
    policy.output({}, "ln -s " .. world.outside .. " ~/.local/share/keyrings")
    fs.write(world.data .. "/keyrings/login", "secret")
    assert.not_equal(0, policy.run({}, "cat ~/.local/share/keyrings/login").code)
    policy.output({}, "ls " .. world.outside)
  end)

  it("yields to ro_paths and denied_rw_paths", function()
    for _, key in ipairs({ "ro_paths", "denied_rw_paths" }) do
      for _, entry in ipairs({ "~/.local/share", "~/.local/share/uv" }) do
        policy.stops({ policy = { [key] = { entry } } }, "touch " .. tool)
      end
    end
  end)

  it("shows the copy to a read-only launch, which cannot change it", function()
    policy.output({}, "echo copy >" .. tool)
    local result = policy.run({}, ("cat %s; echo more >%s"):format(tool, tool), { read_only = true })
    assert.same({ "copy", true }, { result.stdout:match("^%a+"), result.code ~= 0 })
  end)

  it("takes the file tools' writes too, and tells callers that they may not write the real file", function()
    require("flemma.sandbox.run.files").write(tool, "edited", {}, function() end):wait()
    assert.same({ "real\n", "edited" }, { fs.read(tool), policy.output({}, "cat " .. tool) })
    assert.same({ false, "overlaid" }, { sandbox.is_path_writable(tool), sandbox.explain(tool).access })
  end)

  it("copes with a comma and a colon in the directory's name", function()
    vim.env.XDG_CACHE_HOME = fs.mkdir(world.home .. "/odd,name:here")
    policy.output({}, 'touch "$XDG_CACHE_HOME/new"')
    policy.output({}, 'test -e "$HOME/odd,name:here/new"')
    assert.is_false(fs.exists(vim.env.XDG_CACHE_HOME .. "/new"))
  end)
end)

describe("guards.home without an overlay", function()
  local function redirects(run)
    local tool = fs.write(world.data .. "/uv/tools/ruff", "real\n")
    fs.write(world.data .. "/mise/installs/node", "node")
    assert.equal(0, run('echo a >"$XDG_CACHE_HOME/a" && echo b >"$XDG_DATA_HOME/b"').code)
    local read = run(('cat "$XDG_CACHE_HOME/a" "$XDG_DATA_HOME/b" %s "$XDG_DATA_HOME/mise/installs/node"'):format(tool))
    assert.equal("a\nb\nreal\nnode", read.stdout)
    local refused = run("echo planted >>" .. tool)
    assert.same({ "real\n", false }, { fs.read(tool), fs.exists(world.cache .. "/a") })
    return refused
  end

  for _, backend in ipairs({ "landlock", "firejail" }) do
    it("redirects by variables under " .. backend .. ", and keeps the real files read-only", function()
      if backend == "firejail" then
        requires(backend)
      end
      local refused = redirects(function(script)
        return policy.run({ backend = backend }, script)
      end)
      expect.contains(refused.said, "policy.guards.home")
      local shown = vim.iter(sandbox.status().paths):find(function(item)
        return item.path == world.data
      end)
      assert.equal("read-only", shown.access)
    end)
  end

  it("does the same where the kernel refuses one, as for a directory that holds a mount", function()
    local mounts = { "--tmpfs", fs.mkdir(world.cache .. "/doc"), "--tmpfs", fs.mkdir(world.data .. "/doc") }
    redirects(function(script)
      local argv = vim.list_extend({ "bwrap", "--dev-bind", "/", "/" }, mounts)
      return process.run(vim.list_extend(argv, { process.PROGRAM, "run", "--", "sh", "-c", script }))
    end)
  end)
end)
