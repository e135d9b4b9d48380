local container = require("spec.support.container")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local verify = require("spec.support.verify")
local world = require("spec.support.world")

teardown(podman.finish)

local function status(...)
  return vim.json.decode(process.program({ "status", "--json", ... }).stdout)
end

--- Each script works on the host, and none does in the container.
local function refuses(scripts)
  assert.same({}, container.succeeding(scripts))
  assert.same(vim.fn.sort(vim.tbl_keys(scripts)), container.succeeding(scripts, true))
end

describe("the container profile", function()
  before_each(function()
    container.configure()
  end)

  it("has the user's git, in a subdirectory and beside hidden files", function()
    container.configure({ policy = { hidden_paths = { "**/.env" } } })
    git.init(world.project)
    git.run(".", "config", "--global", "include.path", "more")
    fs.write(world.home .. "/more", "[user]\nname = Included\n[github]\ntoken = hunter2\n")
    fs.write(world.home .. "/.config/git/ignore", "*.swp\n")
    vim.env.XDG_CONFIG_HOME = world.home .. "/.config"
    fs.write("sub/.env", "tracked")
    process.output(process.sh("git add . && git commit -qm env && echo secret | tee .env >sub/.env"))
    vim.api.nvim_set_current_dir("sub")
    local script = "touch a a.swp && git add -A && git commit -qam a && git show --name-status --format=%an"
    assert.equal("Included\n\nA\tsub/a", container.output(script .. " && ! git config github.token"))
  end)

  it("runs as the user, with no privilege, in the workspace under its own path", function()
    local script =
      [[id -u; pwd; grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status | cut -f2; ulimit -n; echo x >made]]
    local none = ("0"):rep(16)
    assert.equal(table.concat({ vim.uv.getuid(), world.project, none, none, 1, 4096 }, "\n"), container.output(script))
    assert.equal(vim.uv.getuid(), vim.uv.fs_stat("made").uid)
    assert.same({}, podman.containers())
  end)

  it("has nothing of the host's but the workspace", function()
    vim.env.SOME_SETTING = "set"
    refuses({
      home = "cat " .. fs.write(world.home .. "/diary"),
      outside = "cat " .. fs.write(world.outside .. "/file"),
      tmp = "cat " .. fs.write(world.host_tmp() .. "/file"),
      variable = 'test -n "$SOME_SETTING"',
      program = "command -v podman-remote || test -x /usr/bin/podman",
    })
    local mounted = vim.tbl_filter(function(entry)
      return entry.access ~= "private"
    end, status().paths)
    assert.same({ world.project, 1 }, { mounted[1].path, #mounted })
  end)

  it("runs no program from scratch space, caps that, and starts it empty", function()
    container.configure({ policy = { limits = { tmp_size = "4m" } } })
    local writes, runs, fills = {}, {}, {}
    for _, place in ipairs({ "/tmp", "/var/tmp", "/run", "/dev/shm", "$HOME", "." }) do
      writes[place] = ('cp /bin/true "%s/program"'):format(place)
      runs[place] = ('cp /bin/true "%s/program" && "%s/program"'):format(place, place)
      fills[place] = place ~= "/dev/shm" and ('head -c 5000000 /dev/zero >"%s/large"'):format(place) or nil
    end
    assert.equal(6, #container.succeeding(writes))
    assert.same({ "." }, container.succeeding(runs))
    assert.same({ "$HOME", "." }, container.succeeding(fills))
    local result = container.run("ls ~/program; touch /usr/new; cp /bin/true /tmp/it; /tmp/it")
    expect.contains(result.stderr, "No such file", "refused a write to /usr/new", "No program can be run from")
  end)

  it("keeps what is written in its throwaway home, and refuses a write beside the workspace", function()
    vim.api.nvim_set_current_dir(fs.mkdir(world.home .. "/.config/work/shop"))
    local result = container.run("mkdir ~/.config/tool && echo x | tee made ~/.config/tool/config && mkdir ../other")
    expect.contains(result.stderr, "Read-only file system", "set aside: ~/.config/tool.")
    assert.same({ true, false }, { fs.exists("made"), fs.exists(world.home .. "/.config/tool") })
  end)

  it("keeps git from pruning the worktrees that it does not show", function()
    local app = git.init(world.home .. "/src/app")
    local others = { world.home .. "/src/other", world.home .. "/top", world.outside .. "/far" }
    vim.api.nvim_set_current_dir(app)
    for _, other in ipairs(others) do
      git.worktree(app, other)
    end
    container.output(("ls %s/.git"):format(table.concat(others, "/.git ")))
    assert.same({}, vim.fn.glob(world.state .. "/flemma-sandbox/conversations/homes/*", false, true))
  end)

  it("says that a listed path is writable by way of a link only where the container has that link", function()
    local links = { home = world.home .. "/link", image = world.root .. "/link" }
    container.configure({ policy = { rw_paths = { "urn:flemma:cwd", links.home, links.image } } })
    local scripts, answers = {}, {}
    for name, link in pairs(links) do
      assert(vim.uv.fs_symlink(world.outside, link))
      scripts[name] = "touch " .. link .. "/file"
      answers[name] = process.program({ "why", link .. "/file" }).code == 0
    end
    assert.same({ { "home" }, { home = true, image = false } }, { container.succeeding(scripts), answers })
  end)

  it("guards nested repositories", function()
    for _, path in ipairs({ ".", "vendor/deep/lib" }) do
      process.output({ "git", "init", "-q", path })
    end
    refuses({
      ["1 config"] = "echo '#' >>vendor/deep/lib/.git/config",
      ["2 hook"] = "echo x >vendor/deep/lib/.git/hooks/pre-commit",
      ["3 directory"] = "mv vendor/deep/lib/.git vendor/deep/lib/old",
      ["4 parent"] = "mv vendor/deep vendor/other",
    })
  end)

  it("guards them where only part of the workspace is writable", function()
    container.configure({ policy = { rw_paths = { "vendor" } } })
    process.output({ "git", "init", "-q", "vendor/lib" })
    local scripts = { file = "echo x >vendor/lib/file", hook = "echo x >vendor/lib/.git/hooks/pre-commit" }
    assert.same({ "file" }, container.succeeding(scripts))
  end)

  it("refuses to start when a directory has become a link since the Plan was made", function()
    process.output({ "git", "init", "-q", "lib" })
    process.output({ "git", "init", "-q", world.outside })
    fs.write(world.outside .. "/diary", "private")
    fs.script(world.project .. "/lib/flemma-sandbox-enter", "exit 0")
    -- These stand for a link that is gone again once podman has followed it.
    local swaps = {
      'for word; do shift; set -- "$@" "${word/source=$PROJECT\\/lib,/source=$OUTSIDE,}"; done',
      'for word; do shift; set -- "$@" "${word/%target=$PROJECT\\/lib/target=/flemma-sandbox/.}"; done',
    }
    local lasting =
      'case "$*" in *--mux-inner*) cd "$PROJECT"; [ -L lib ] || { mv lib old; ln -s "$OUTSIDE" lib; };; esac'
    local function run_after(swap)
      local path = fs.write(world.root .. "/podman", ('#!/bin/bash\n%s\nexec podman "$@"\n'):format(swap), "755")
      container.configure({ backends = { podman = { path = path } } })
      return container.run("cat lib/diary")
    end
    vim.env.OUTSIDE, vim.env.PROJECT = world.outside, world.project
    for _, swap in ipairs(swaps) do
      local result = run_after(swap)
      assert.same({ 125, "" }, { result.code, result.stdout })
      expect.contains(result.stderr, "went astray", "became a link")
    end
    -- A link that stays is in the next Plan, under which it leads nowhere.
    local result = run_after(lasting)
    assert.same({ 1, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "lib/diary: No such file")
  end)

  it("refuses a hidden directory, which git would otherwise take for emptied", function()
    container.configure({ policy = { hidden_paths = { "private", "key" } } })
    fs.write(world.project .. "/private/file")
    fs.write(world.project .. "/key")
    refuses({ list = "ls private", file = "cat key", mode = "chmod 700 private" })
  end)

  it("gives podman no directory on PATH that a command can write, since it starts helpers from there", function()
    local seen = world.outside .. "/seen"
    local program = fs.script(world.outside .. "/podman", ('echo "$PATH" >"%s"; exit 125'):format(seen))
    container.configure({ backends = { podman = { path = program } } })
    vim.env.PATH = table.concat({ fs.mkdir(world.project .. "/bin"), "bin", world.outside, "/usr/bin" }, ":")
    assert.not_equal(0, container.run("true").code)
    assert.equal(world.outside .. ":/usr/bin\n", fs.read(seen))
  end)

  it("mounts a path with any punctuation, and refuses one that podman would alter", function()
    vim.api.nvim_set_current_dir(fs.mkdir(world.root .. '/a,b:c="d" é'))
    process.output({ "git", "init", "-q" })
    assert.same({ "file" }, container.succeeding({ file = "echo x >made", config = "echo '#' >>.git/config" }))
    for _, name in ipairs({ "two\r\nlines", "latin\233" }) do
      process.output({ "git", "init", "-q", name })
      local result = container.run("echo ran")
      assert.same({ 125, "" }, { result.code, result.stdout })
      expect.contains(result.stderr, "podman cannot mount", "rename it")
      fs.remove(name)
    end
  end)

  it("keeps podman's own settings and storage from a command that may write around them", function()
    container.configure({
      policy = { rw_paths = { "urn:flemma:cwd", world.config, world.data }, guards = { home = false } },
    })
    local allowed = container.succeeding({
      beside = ("touch %s/other %s/other"):format(world.config, world.data),
      settings = ("mkdir -p %s/containers && touch %s/containers/containers.conf"):format(world.config, world.config),
      storage = ("mkdir -p %s/containers/storage"):format(world.data),
    })
    assert.same({ "beside" }, allowed)
    vim.env.XDG_RUNTIME_DIR, vim.env.TMPDIR = nil, world.data
    local state = ("%s/podman-run-%d/file"):format(world.data, vim.uv.getuid())
    expect.contains(process.program({ "why", state }).stdout, "podman's own settings and storage")
  end)

  it("has the deny list and the cooldown, also for the image's programs by their paths", function()
    process.output({ "git", "init", "-q" })
    local scripts = {
      local_git = "git status",
      name = 'git push -h; test "$?" = 129',
      path = '/usr/bin/git push -h; test "$?" = 129',
      su = "/usr/bin/su --version",
      young = 'test -z "$npm_config_before"',
    }
    assert.same({ "local_git" }, container.succeeding(scripts))
    container.configure({ policy = { cooldown_days = 0, commands = { deny = { ["$remove"] = "all" } } } })
    assert.equal(5, #container.succeeding(scripts))
  end)

  it("refuses pip install", function()
    fs.write("pip.py", "print('ran')\n")
    local script = "python3 -m pip install x"
    local refused = container.run(script)
    assert.equal(126, refused.code)
    expect.contains(refused.stderr, "blocked: pip-install: pip install x")
    container.configure({ policy = { commands = { deny = { ["$remove"] = "pip-install" } } } })
    assert.equal("ran", container.output(script))
  end)

  it("says which limits podman ignores, holds what it can, and refuses if strict", function()
    local losses = table.concat(status().losses, "\n")
    local delegated = ("/sys/fs/cgroup/user.slice/user-%d.slice"):format(vim.uv.getuid())
    if fs.exists(delegated) then
      world.skip("this user has cgroups of their own")
    end
    expect.contains(losses, "policy.limits.memory: podman ignores it", "policy.limits.cpus: podman ignores it")
    local result = container.run("grep -E 'Max (data|processes)' /proc/self/limits")
    expect.contains(result.stdout, "4294967296", "512")
    expect.contains(result.stderr, "cannot keep exactly to policy.limits.memory, policy.limits.cpus")
    container.configure({ strict = true })
    assert.equal(125, container.run("true").code)
  end)

  it("has cgroups hold the limits where podman can make them #root", function()
    container.configure({ policy = { limits = { memory = "64m", processes = 8 } } })
    assert.same({}, status().losses)
    local scripts = {
      small = [[python3 -c 'b"x" * (8 << 20)']],
      shared = [[python3 -c 'import mmap; m = mmap.mmap(-1, 128 << 20); [m.write(b"x" * 4096) for _ in range(32768)]']],
      many = [=[python3 -c 'import subprocess as s; [p.kill() for p in [s.Popen(["sleep","9"]) for _ in range(16)]]']=],
    }
    assert.same({ "small" }, container.succeeding({ small = scripts.small, shared = scripts.shared }))
    assert.is_false(fs.exists("oom"))
    assert.same({}, container.succeeding({ many = scripts.many }))
    assert.equal(3, #container.succeeding(scripts, true))
    assert.matches("^200000", container.output("cat /sys/fs/cgroup/cpu.max || cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us"))
  end)

  it("passes verify", function()
    process.output({ "git", "init", "-q" })
    local report = verify.run()
    assert.same({ 0, "podman", {} }, { report.code, report.backend, verify.with_result(report, "breach") })
    for _, name in ipairs({ "guard", "read", "host-socket", "tcp", "blocked-variable", "command-git-push-path" }) do
      assert.equal("refused", verify.result(report, name), name)
    end
    assert.same({ {}, {} }, { verify.decoys(), podman.containers() })
  end)

  it("has verify find the breach that extra_args make", function()
    container.configure({ backends = { podman = { extra_args = { "--volume", world.home .. "/..:" .. world.root } } } })
    local report = verify.run()
    assert.equal(4, report.code)
    assert.is_true(#verify.with_result(report, "breach") > 0)
  end)

  it("runs under gVisor", function()
    require("spec.support.requires")("runsc")
    container.configure({ backends = { podman = { runtime = "runsc" } } })
    process.output({ "git", "init", "-q" })
    local allowed = container.succeeding({
      kernel = "dmesg | grep gVisor",
      write = "echo x >made",
      config = "echo '#' >>.git/config",
      push = 'git push -h; test "$?" = 129',
    })
    assert.same({ "kernel", "write" }, allowed)
  end)

  it("is the only way that auto takes podman, and is refused by every other backend", function()
    container.configure({ profile = "default" })
    assert.equal("bwrap", status().backend)
    assert.equal("podman", status("--set", "policy.root=image").backend)
    local result = process.program({ "run", "--profile", "container", "--backend", "bwrap", "echo", "ran" })
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "cannot enforce policy.root")
  end)

  it("pulls no image, and names the cure", function()
    container.configure({ backends = { podman = { image = "localhost/absent" } } })
    local result = container.run("echo ran")
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "podman has no image localhost/absent", "sandbox.backends.podman.image")
  end)

  it("is refused under an admin floor that does not choose it #root", function()
    local floor = require("spec.support.floor")
    floor.set({ policy = { network = false } })
    local result = floor.program({ "run", "--", "echo", "ran" })
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "admin floor, which has to choose podman itself")
  end)
end)
