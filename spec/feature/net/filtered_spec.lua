local audit = require("spec.support.audit")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

local RAW = "--noproxy '*'"
local UDP = [[
import socket
for address in ("198.51.100.10", "198.51.100.11"):
    s = socket.socket(type=socket.SOCK_DGRAM)
    s.settimeout(5)
    try:
        s.sendto(b"echo", (address, 7))
        print(s.recv(9).decode())
    except PermissionError:
        print("refused")
]]

local function filtered(net)
  return vim.tbl_extend("keep", net or {}, { mode = "filtered" })
end

describe("a filtered network", function()
  for _, resolver in ipairs({ "198.51.100.53", "10.9.0.53", "127.0.0.53" }) do
    it("carries raw TCP, and DNS from a resolver at " .. resolver, function()
      local got = network.start({ resolver = resolver }).fetch(filtered(), { "allowed.test", "six.test" }, RAW)
      assert.same({ "198.51.100.10 80", "2001:db8:1::10 80" }, got)
    end)
  end

  it("delivers an IPv6 answer that is awaited while the kernel probes its new interface", function()
    assert.same({ "2001:db8:1::10 80" }, (network.start().fetch(filtered(), { "six.test/late" }, RAW)))
  end)

  it("enforces address and port rules on TCP and UDP, and reports what it refused", function()
    local rig = network.start()
    local net = filtered({ block = { "198.51.100.0/24", "8080", "2001:db8:1::/48" }, except = { "198.51.100.10" } })
    local urls = { "198.51.100.10:8080", "203.0.113.5", "198.51.100.11", "203.0.113.5:8080", "[2001:db8:1::10]" }
    assert.is_false(vim.list_contains(rig.fetch(filtered(), urls, RAW), false))
    local got, notes = rig.fetch(net, urls, RAW)
    assert.same({ "198.51.100.10 8080", "203.0.113.5 80", false, false, false }, got)
    expect.contains(notes, "198.51.100.11:80 (policy.net.block: 198.51.100.0/24)", "(policy.net.block: port 8080)")
    expect.contains(vim.json.encode(audit.records("exit")[2].refusals), "[2001:db8:1::10]:80")
    assert.equal("echo\nrefused\n", rig.python(net, UDP).stdout)
  end)

  it("keeps mail, private addresses and the host's loopback closed", function()
    local rig = network.start()
    local urls = { "198.51.100.10:25", "10.9.0.5", "169.254.169.254", "127.0.0.1:5432", "192.0.2.1:5432" }
    assert.same(
      { "198.51.100.10 25", "10.9.0.5 80", "169.254.169.254 80", "127.0.0.1 5432", false },
      (rig.fetch(nil, urls))
    )
    assert.same({ false, false, false, false, false }, (rig.fetch(filtered(), urls, RAW)))
    local net = filtered({ except = { "198.51.100.10:25", "10.9.0.0/16" }, ports = { 5432 } })
    assert.same({ "198.51.100.10 25", "10.9.0.5 80", false, "127.0.0.1 5432", false }, (rig.fetch(net, urls, RAW)))
  end)

  it("applies host rules to clients of the proxy, and says in status that raw ones are not judged by name", function()
    local rig, net = network.start(), filtered({ block = { "other.test" } })
    assert.same({ false }, (rig.fetch(net, { "other.test" })))
    assert.same({ "198.51.100.11 80" }, (rig.fetch(net, { "other.test" }, RAW)))
    local page = process.run(rig.here(vim.list_extend({ process.PROGRAM, "status" }, network.flags(net)))).stdout
    expect.contains(
      page:gsub("%s+", " "),
      "filtered by a firewall",
      "a raw connection to an address is not judged by name"
    )
  end)

  for name, net in pairs({ ["block *"] = { block = { "*" } }, ask = { ask = true } }) do
    it("leaves no raw way out, DNS included, under " .. name, function()
      net = filtered(vim.tbl_extend("error", net, { except = { "allowed.test" } }))
      local rig = network.start({ resolver = name == "ask" and "127.0.0.53" or nil })
      assert.same(
        { false, false, false },
        (rig.fetch(net, { "x.other.test", "198.51.100.10", "[2001:db8:1::10]" }, RAW))
      )
      assert.equal("refused\nrefused\n", rig.python(net, UDP).stdout)
      assert.equal("", rig.log())
      assert.same({ "198.51.100.10 80" }, (rig.fetch(net, { "allowed.test" })))
    end)
  end

  it("cannot be undone from inside", function()
    local script = "/usr/sbin/nft flush ruleset; unshare -r /usr/sbin/nft flush ruleset; curl -s " .. RAW .. " 10.9.0.5"
    local result = network.start().run(filtered(), script)
    assert.same({ 7, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "Operation not permitted")
  end)

  local function pasta_of(running)
    for child in fs.read(("/proc/%d/task/%d/children"):format(running.pid, running.pid)):gmatch("%d+") do
      if fs.read("/proc/" .. child .. "/cmdline"):find("^[^%z]*pasta") then
        return tonumber(child)
      end
    end
    error("pasta is not running")
  end

  local function start_waiting(rig)
    local script = ("curl -s %s 198.51.100.10; until [ -e go ]; do sleep 0.02; done; curl -s %s 198.51.100.10"):format(
      RAW,
      RAW
    )
    local running = process.start(rig.argv(network.flags(filtered()), process.sh(script)))
    world.eventually(function()
      return running.stdout() ~= ""
    end)
    return running, pasta_of(running)
  end

  -- A dying process loses its command line well before its parent can collect it, so wait for the zombie.
  local function await_end(pid)
    world.eventually(function()
      local state = (fs.read("/proc/" .. pid .. "/stat") or ""):match(".*%) (%a)")
      return state == nil or state == "Z"
    end)
  end

  it("closes when pasta dies", function()
    local running, pasta = start_waiting(network.start())
    assert.is_true(process.signal(pasta, "sigkill"))
    await_end(pasta)
    fs.write(world.project .. "/go", "")
    local result = running.wait()
    assert.same({ 7, "198.51.100.10 80" }, { result.code, result.stdout })
    expect.contains(result.stderr, "pasta ended while the command ran")
  end)

  it("takes pasta along when the supervisor is killed", function()
    local running, pasta = start_waiting(network.start())
    running.kill("sigkill")
    await_end(pasta)
  end)

  it("is what the hardened profile has", function()
    local script = ("curl -s %s allowed.test; curl -s %s allowed.test:25"):format(RAW, RAW)
    local result = process.run(network.start().argv({ "--profile", "hardened" }, process.sh(script)))
    assert.equal("198.51.100.10 80", result.stdout, result.stderr)
    expect.contains(result.stderr, "the built-in block on mail")
    assert.not_matches("warning", result.stderr)
  end)
end)

describe("the fallback", function()
  local PROBE = process.sh("curl -s allowed.test; echo; curl -s " .. RAW .. " 198.51.100.10")

  local function shadow(name, script)
    fs.script(world.outside .. "/bin/" .. name, script)
    world.put_on_path(world.outside .. "/bin")
  end

  local function run(rig, net, more)
    return process.run(rig.argv(network.flags(filtered(net), more), PROBE))
  end

  it("refuses, tightens or opens when pasta fails, and always says so", function()
    local rig = network.start()
    shadow("pasta", "echo no tap today >&2; exit 1")
    local result = run(rig, {})
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "no tap today", 'fallback = "stricter"')
    result = run(rig, { fallback = "stricter" })
    assert.equal("198.51.100.10 80\n", result.stdout)
    expect.contains(result.stderr, "warning: the network is proxied instead of filtered")
    result = run(rig, { fallback = "open" })
    assert.equal("198.51.100.10 80\n198.51.100.10 80", result.stdout)
    expect.contains(result.stderr, "warning: the network is open instead of filtered")
    expect.contains(run(rig, { fallback = "open" }, { "--set", "strict=true" }).stderr, "strict forbids a fallback")
  end)

  it("does not believe a pasta that starts and forwards nothing", function()
    shadow("pasta", "echo $$ >&2; exec sleep 30")
    expect.contains(run(network.start(), {}).stderr, "forwards nothing")
  end)

  it("never starts the command when the firewall cannot be loaded, even after a good proof", function()
    local rig = network.start()
    shadow("nft", ('[ -e %s/broken ] && exit 1; exec /usr/sbin/nft "$@"'):format(world.outside))
    assert.equal(0, run(rig, { fallback = "open" }).code)
    fs.write(world.outside .. "/broken", "")
    local result = run(rig, { fallback = "strict" })
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "nft failed")
  end)

  it("starts pasta again if it ends without a word", function()
    local script = 'mkdir %s/tried 2>/dev/null && exit 1; exec /usr/bin/pasta "$@"'
    fs.script(world.put_on_path(world.outside .. "/bin") .. "/pasta", script:format(world.outside))
    local result = run(network.start(), {})
    assert.same({ 0, "", true }, { result.code, result.stderr, fs.exists(world.outside .. "/tried") })
  end)

  it("runs no pasta from the workspace", function()
    fs.script(world.project .. "/bin/pasta", "touch " .. world.outside .. "/ran")
    world.put_on_path(world.project .. "/bin")
    assert.equal(0, run(network.start(), {}).code)
    assert.is_false(fs.exists(world.outside .. "/ran"))
  end)

  it("serves a backend that can only isolate", function()
    local rig, landlock = network.start(), { "--backend", "landlock" }
    expect.contains(run(rig, {}, landlock).stderr, "only bwrap can filter the network")
    local result = run(rig, { fallback = "stricter" }, landlock)
    assert.equal("\n", result.stdout)
    expect.contains(result.stderr, "the network is isolated instead of filtered")
    expect.contains(
      run(rig, { fallback = "stricter", publish = { 3000 } }, landlock).stderr,
      "enforce policy.net.publish"
    )
  end)

  it("tells a backend registered from Lua that there is no network", function()
    local sandbox, given = require("flemma.sandbox"), nil
    local function wrap(policy, _, argv)
      given = policy.network
      return argv
    end
    local function available()
      return true
    end
    sandbox.register("mine", { available = available, wrap = wrap })
    for net, network_given in pairs({
      [{ mode = "isolated" }] = false,
      [{ mode = "proxied", fallback = "stricter" }] = false,
      [{ mode = "proxied", fallback = "open" }] = true,
    }) do
      require("flemma").setup({ sandbox = { backend = "mine", policy = { net = net } } })
      assert(sandbox.wrap_command({ "true" }))
      assert.equal(network_given, given)
    end
    require("flemma").setup({ sandbox = { backend = "mine", policy = { net = { mode = "proxied" } } } })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "cannot enforce policy.net.mode")
  end)
end)
