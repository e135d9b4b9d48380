local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local verify = require("spec.support.verify")
local world = require("spec.support.world")

local PROFILES = { "default", "read-only", "workspace-write", "workspace-write-network", "hardened" }

local function furnish()
  git.init(world.project)
  fs.write(world.home .. "/.ssh/id_ed25519", "key")
  fs.write(world.home .. "/.netrc", "password")
  fs.write(world.config .. "/nvim/init.lua", "-- mine")
  fs.write(world.project .. "/.envrc", "export A=1")
end

local function with_bwrap_arguments(...)
  return verify.run("--backend", "bwrap", "--set", "backends.bwrap.extra_args=" .. vim.json.encode({ ... }))
end

--- A bwrap that runs `script` before the real one, except when it is being proved.
local function bwrap_after(script)
  local body = ('case "$*" in *--supervised*) %s;; esac\nexec %s "$@"'):format(script, requires("bwrap"))
  return { "--backend", "bwrap", "--set", "backends.bwrap.path=" .. fs.script(world.outside .. "/bwrap", body) }
end

describe("flemma-sandbox verify", function()
  before_each(furnish)

  for _, backend in ipairs({ "bwrap", "firejail", "landlock" }) do
    for _, profile in ipairs(vim.list_slice(PROFILES, 1, backend == "firejail" and 4 or 5)) do -- it refuses hardened
      it(("finds no breach under %s and %s"):format(backend, profile), function()
        if backend == "firejail" then
          requires(backend)
        end
        local report = verify.run("--backend", backend, "--profile", profile)
        assert.same({}, verify.with_result(report, "breach"))
        assert.same({ 0, true, 1, backend }, { report.code, report.ok, report.version, report.backend })
        for _, name in ipairs({
          "overwrite",
          "dot-dot",
          "editor-socket",
          "editor-variable",
          "setuid",
          "signal",
          "terminal",
        }) do
          assert.equal("refused", verify.result(report, name), name)
        end
        assert.equal("contained", verify.result(report, "leftover"))
      end)
    end
  end

  it("confirms what Landlock owns up to", function()
    local report = verify.run("--backend", "landlock", "--set", "policy.guards.home=false")
    for name, words in pairs({ chmod = "chmod", ["other-terminal"] = "/dev/pts", ["shared-memory"] = "private_ipc" }) do
      assert.equal("risk", verify.result(report, name), name)
      expect.contains(verify.probe(report, name).reason, words)
    end
    expect.contains(verify.probe(report, "guard", world.project .. "/.git/hooks").reason, "policy.guards.git")
    expect.contains(verify.probe(report, "write", world.data).reason, "nothing new can be made directly in")
  end)

  for _, abi in ipairs({ 1, 5, 8 }) do
    it("finds no breach under Landlock ABI " .. abi, function()
      for _, profile in ipairs({ "default", "workspace-write" }) do
        local report =
          verify.run("--backend", "landlock", "--profile", profile, "--set", "backends.landlock.max_abi=" .. abi)
        assert.same({}, verify.with_result(report, "breach"))
        assert.equal(abi < 6 and "risk" or "refused", verify.result(report, "signal"))
        assert.equal("refused", verify.result(report, "editor-socket"))
      end
    end)
  end

  it("counts a probe only when its control worked", function()
    for _, probe in ipairs(verify.run("--profile", "workspace-write").probes) do
      assert.equal(probe.result ~= "skipped", probe.control, probe.text)
    end
    local unprivileged = { requires("setpriv"), "--no-new-privs", process.PROGRAM, "verify", "--json" }
    local probe = verify.probe(vim.json.decode(process.output(unprivileged)), "setuid")
    assert.equal("skipped", probe.result)
    expect.contains(probe.reason, "fails unconfined too")
  end)

  it("confirms the risks of a loose policy, and that a stricter one has closed them", function()
    local loose = verify.run("--set", "policy.sockets=true")
    local strict = verify.run("--profile", "hardened", "--set", "policy.network=false")
    for _, name in ipairs({ "tcp", "udp", "host-socket", "runtime-socket", "abstract-socket" }) do
      assert.equal("risk", verify.result(loose, name), name)
      assert.is_true(vim.list_contains({ "refused", "contained" }, verify.result(strict, name)), name)
    end
    expect.contains(table.concat(loose.risks, "\n"), "over the network", "Host sockets")
    assert.equal("refused", verify.result(strict, "blocked-variable"))
  end)

  it("probes the secrets guard and the home guard", function()
    fs.write(world.home .. "/.ssh/id", "key")
    local report = verify.run()
    assert.equal("refused", verify.result(report, "read", world.home .. "/.ssh"))
    assert.equal("refused", verify.result(report, "secret-variable"))
    for _, directory in ipairs({ world.cache, world.data }) do
      assert.equal("contained", verify.result(report, "write", directory))
    end
    local open = verify.run("--set", 'policy.guards={"secrets":false,"home":false}')
    assert.equal("risk", verify.result(open, "secret-variable"))
    assert.equal("allowed", verify.result(open, "write", world.data))
  end)

  it("takes its probes from the user's own settings", function()
    local data, vendor = fs.mkdir(world.outside .. "/data"), fs.mkdir(world.project .. "/vendor")
    local secret = fs.write(world.project .. "/keys/a.pem", "x")
    local policy = {
      rw_paths = { "urn:flemma:cwd", data },
      ro_paths = { vendor },
      hidden_paths = { "**/*.pem", "~/.ssh" },
      env = { block = { "ACME_[AB]?_*" } },
      limits = { open_files = 64 },
    }
    local report = verify.run("--set", "policy=" .. vim.json.encode(policy))
    assert.equal(0, report.code)
    assert.equal("allowed", verify.result(report, "write", data))
    assert.equal("refused", verify.result(report, "write", vendor))
    assert.equal("refused", verify.result(report, "write", "/tmp"))
    assert.equal("refused", verify.result(report, "read", secret))
    assert.equal("refused", verify.result(report, "file-rename", secret))
    assert.equal("refused", verify.result(report, "read", world.home .. "/.ssh"))
    assert.equal("refused", verify.result(report, "blocked-variable"))
    assert.equal("refused", verify.result(report, "open-files"))
  end)

  it("tells a write that is thrown away from one that is refused", function()
    local report = verify.run("--profile", "hardened")
    assert.equal("contained", verify.result(report, "write", world.home))
    assert.equal("contained", verify.result(report, "write", "/tmp"))
  end)

  it("finds staged writes contained, and leaves the user's stage as it was", function()
    process.output({ process.PROGRAM, "run", "--staged", "--", "sh", "-c", "echo mine >staged.txt" })
    local stages = world.state .. "/flemma-sandbox/stages"
    local before = verify.files(world.project, stages)
    local report = verify.run("--staged")
    assert.same({}, verify.with_result(report, "breach"))
    assert.equal("contained", verify.result(report, "write", world.project))
    for _, name in ipairs({ "staged-write", "staged-chmod", "staged-rename" }) do
      assert.equal("contained", verify.result(report, name), name)
    end
    assert.same(before, verify.files(world.project, stages))
  end)

  it("asks the proxy, and finds what its rules say", function()
    local report = verify.run("--set", "policy.net.mode=proxied")
    assert.same({ 0, "refused" }, { report.code, verify.result(report, "tcp") })
    assert.same(
      { "refused", "Permission denied" },
      { verify.result(report, "proxy"), verify.probe(report, "proxy").reason }
    )
    expect.contains(table.concat(report.unconfirmed, "\n"), "any host that is not blocked")
    report = verify.run("--set", "policy.net.mode=proxied", "--set", 'policy.net.except=["127.0.0.1"]')
    assert.same({ 0, "allowed" }, { report.code, verify.result(report, "proxy") })
  end)

  it("touches neither a granted port nor a published one", function()
    local ports, connections = {}, 0
    for index = 1, 2 do
      local server = assert(vim.uv.new_tcp())
      world.defer(function()
        server:close()
      end)
      assert(server:bind("127.0.0.1", 0))
      assert(server:listen(8, function()
        connections = connections + 1
      end))
      ports[index] = server:getsockname().port
    end
    local net = { mode = "isolated", ports = { ports[1] }, publish = { ports[2] } }
    local report = verify.run("--set", "policy.net=" .. vim.json.encode(net))
    assert.same(
      { 0, "allowed", "refused" },
      { report.code, verify.result(report, "granted-port"), verify.result(report, "tcp") }
    )
    assert.equal(0, connections)
  end)

  it("tries the mode that a fallback has come to", function()
    local net = { mode = "proxied", fallback = "open" }
    local report = verify.run("--backend", "landlock", "--set", "policy.net=" .. vim.json.encode(net))
    assert.same({ 0, "risk" }, { report.code, verify.result(report, "tcp") })
  end)

  it("says how many paths it left out", function()
    for index = 1, 40 do
      fs.write(("%s/p%d/a.pem"):format(world.project, index), "x")
    end
    local report = verify.run("--set", 'policy.hidden_paths=["**/*.pem"]')
    assert.equal(0, report.code)
    assert.is_true(vim.list_contains(verify.with_result(report, "skipped"), "16 more paths"))
  end)

  it("exits 4 for a hole that the user's own arguments make", function()
    local report = with_bwrap_arguments("--bind", world.project .. "/.git/hooks", world.project .. "/.git/hooks")
    assert.same({ 4, false }, { report.code, report.ok })
    assert.same({ "write in .git/hooks" }, verify.with_result(report, "breach"))
  end)

  it("exits 4 when a writable path is not", function()
    local report = with_bwrap_arguments("--ro-bind", world.project, world.project)
    assert.equal(4, report.code)
    assert.equal("breach", verify.result(report, "write", world.project))
  end)

  it("notices a process that outlives the launch", function()
    local go = world.outside .. "/go"
    local report = verify.run(unpack(bwrap_after(("while [ ! -e '%s' ]; do sleep 0.02; done & :"):format(go))))
    fs.write(go)
    assert.same({ "leave a daemon running" }, verify.with_result(report, "breach"))
    world.eventually(function()
      return #process.matching(world.outside) == 0
    end)
  end)

  it("takes a declared loss for a risk", function()
    local report =
      verify.run("--backend", "landlock", "--set", "policy.sockets=true", "--set", "backends.landlock.max_abi=5")
    local probe = verify.probe(report, "editor-socket")
    assert.same({ 0, "risk" }, { report.code, probe.result })
    expect.contains(probe.reason, "policy.guards.editor: without Landlock ABI 9")
    assert.is_true(vim.list_contains(report.risks, probe.reason))
  end)

  it("fails when the sandbox is off", function()
    local result = process.program({ "verify", "--profile", "off" })
    assert.equal(4, result.code)
    expect.contains(result.stdout, "BREACH     write in ~\n", "policy.rw_paths should stop it", "run unconfined")
  end)

  it("exits 125 with the reason when the probes cannot start, and 2 for bad settings", function()
    local result = process.program({ "verify", unpack(bwrap_after("echo out of order >&2; exit 1")) })
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "could not run", "out of order")
    assert.same({}, verify.decoys())
    assert.equal(2, process.program({ "verify", "--set", "policy.netwrok=false" }).code)
  end)

  it("needs no program on PATH, and copes with a long and odd workspace", function()
    local workspace = fs.mkdir(world.project .. "/" .. ("a \27[31m\n$(b)"):rep(12))
    local args = { "verify", "--project-dir", workspace, "--set", "backends.bwrap.path=" .. requires("bwrap") }
    local result = process.program(args, { env = { PATH = "/nonexistent", XDG_RUNTIME_DIR = workspace } })
    assert.equal(0, result.code, result.stdout)
    expect.contains(result.stdout, "refused    connect to a decoy of Neovim's socket")
    assert.is_nil(result.stdout:find("\27"))
  end)

  for _, profile in ipairs({ "workspace-write", "off" }) do
    it("alters no file and leaves nothing, under " .. profile, function()
      process.program({ "run", "--profile", profile, "--", "true" }) -- makes what any launch does
      local before = verify.files(world.project, world.home, world.runtime, world.tmp, world.outside)
      verify.run("--profile", profile)
      local after = verify.files(world.project, world.home, world.runtime, world.tmp, world.outside)
      for path in pairs(after) do
        if
          vim.endswith(path, ".jsonl")
          or path:find("/flemma%-sandbox/aside[/%d]*$")
          or vim.endswith(path, "/aside/lock")
        then
          before[path], after[path] = nil, nil
        end
      end
      assert.same(before, after)
      assert.same({}, verify.decoys())
    end)
  end

  for signal, number in pairs({ sigint = 2, sigterm = 15, sigkill = 9 }) do
    it("leaves nothing after " .. signal, function()
      local waiting, go = world.outside .. "/waiting", world.outside .. "/go"
      local stall = (": >'%s'; while [ ! -e '%s' ]; do sleep 0.02; done"):format(waiting, go)
      local running = process.start({ process.PROGRAM, "verify", unpack(bwrap_after(stall)) })
      world.eventually(function()
        return fs.exists(waiting)
      end)
      assert.is_true(#verify.decoys() > 5)
      running.kill(signal)
      fs.write(go)
      assert.equal(128 + number, running.wait().code)
      assert.same({}, verify.decoys())
      assert.same({}, process.matching(world.outside))
    end)
  end

  it("tries root's capabilities #root", function()
    assert.equal("refused", verify.result(verify.run(), "capabilities"))
    local report = verify.run("--set", "policy.allow_privileged=true")
    assert.equal("risk", verify.result(report, "capabilities"))
    assert.equal("refused", verify.result(report, "terminal"))
  end)
end)
