local audit = require("spec.support.audit")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local ssh = require("spec.support.ssh")
local world = require("spec.support.world")

local ONLY = { mode = "proxied", block = { "*" }, except = { "allowed.test", "six.test" } }
local ANY = { mode = "proxied" }

describe("the proxy", function()
  it("carries plain HTTP, CONNECT and SOCKS5 to allowed hosts only, and looks no blocked name up", function()
    local rig = network.start()
    local urls = { "http://allowed.test/", "http://six.test/", "http://other.test/", "http://198.51.100.10/" }
    for _, options in ipairs({ "", "--proxytunnel", '--proxy "$SOCKS_PROXY"' }) do
      assert.same({ "198.51.100.10 80", "2001:db8:1::10 80", false, false }, (rig.fetch(ONLY, urls, options)))
    end
    assert.not_matches("other.test", rig.log())
    assert.same({ "198.51.100.11 80" }, (rig.fetch(ANY, { "http://other.test/" })))
  end)

  it("names the rule in a 403, a note and the log", function()
    local result = network.start().run(ONLY, "curl -si http://other.test/")
    expect.contains(result.stdout, "HTTP/1.1 403", "other.test:80 is blocked by the sandbox (policy.net.block: *)")
    expect.contains(result.stderr, "refused a connection to other.test:80", "Allowed by name: allowed.test, six.test")
    expect.contains(result.stderr, 'add "other.test:80" to policy.net.except')
    local refusal = { kind = "network", target = "other.test:80", rule = "policy.net.block: *", grantable = true }
    assert.same({ refusal }, audit.records("exit")[1].refusals)
  end)

  it("does not blame the sandbox for a host that is missing or down", function()
    local result = network.start().run(ANY, "curl -si http://nowhere.test/ http://allowed.test:81/")
    assert.equal(2, select(2, result.stdout:gsub("HTTP/1.1 502", "")))
    assert.equal("", result.stderr)
  end)

  it("applies the built-in blocks", function()
    local rig, urls = network.start(), { "http://pastebin.com/", "http://allowed.test:25/" }
    assert.same({ "198.51.100.11 80", "198.51.100.10 25" }, (rig.fetch(nil, urls)))
    assert.same({ false, false }, (rig.fetch(ANY, urls)))
  end)

  it("refuses a name that leads to a private address, unless a rule names the address", function()
    local rig = network.start()
    local urls = { "http://intranet.test/", "http://metadata.test/", "http://loop.test/", "http://[::ffff:10.9.0.5]/" }
    assert.same({ "10.9.0.5 80", "169.254.169.254 80", "127.0.0.1 80", "10.9.0.5 80" }, (rig.fetch(nil, urls)))
    local got, notes = rig.fetch({ mode = "proxied", except = { "intranet.test", "*.test" } }, urls)
    assert.same({ false, false, false, false }, got)
    expect.contains(notes, "private addresses: 10.0.0.0/8", 'add "10.9.0.5:80"')
    got = rig.fetch({ mode = "proxied", except = { "10.9.0.5:80" } }, urls)
    assert.same({ "10.9.0.5 80", false, false, "10.9.0.5 80" }, got)
  end)

  it("judges a name by its address too", function()
    local net = { mode = "proxied", block = { "198.51.100.0/24" }, except = { "allowed.test" } }
    local urls = { "http://allowed.test/", "http://other.test/", "http://far.test/" }
    assert.same({ "198.51.100.10 80", false, "203.0.113.5 80" }, (network.start().fetch(net, urls)))
  end)

  it("dials the address that it checked, though the name then changes", function()
    local rig = network.start()
    assert.same({ "198.51.100.10 80", false }, (rig.fetch(ANY, { "http://fickle.test/", "http://fickle.test/" })))
    assert.equal(2, select(2, rig.log():gsub("dns fickle.test A\n", "")))
  end)

  it("passes a body on, for the host that was judged and without the proxy's own headers", function()
    local script = "curl -s -H 'Host: other.test' -H 'X-Empty;' -H 'X-Kept: 1' -U a:b -d body 'http://allowed.test?q'"
    local echoed = network.start().run(ONLY, script).stdout
    expect.contains(
      echoed,
      "POST /?q HTTP/1.1\nHost: allowed.test\nConnection: close",
      "X-Empty: \nX-Kept: 1",
      "\nbody"
    )
    assert.not_matches("Proxy", echoed)
    assert.not_matches("other.test", echoed)
  end)

  it("escapes what curl leaves unescaped in a URL, and keeps the body whole", function()
    local echoed = network.start().run(ONLY, "curl -s -d body 'http://allowed.test/é?q=é'").stdout
    expect.contains(echoed:upper(), "POST /%C3%A9?Q=%C3%A9 HTTP/1.1\n", "\n\nBODY")
  end)

  it("has the server close after an upgrade that it declines, since the next request may be for another", function()
    local script = "curl -s -H 'Connection: Upgrade' -H 'Upgrade: websocket' -d body http://allowed.test/"
    expect.contains(network.start().run(ONLY, script).stdout, "Connection: Upgrade, close\n", "Upgrade: websocket")
  end)

  it("leaves no raw way out, and says when a client went around it", function()
    local rig = network.start()
    for _, host in ipairs({ "allowed.test", "198.51.100.10" }) do
      local script = "curl -sS --noproxy '*' " .. host
      assert.equal(0, rig.unconfined(script).code)
      local result = rig.run(ONLY, script)
      assert.not_equal(0, result.code)
      expect.contains(result.stderr, "gone around the proxy")
    end
  end)

  it("closes the network when the supervisor is killed", function()
    local rig = network.start()
    local script = "curl -s http://allowed.test/; exec sleep 61.25"
    local running = process.start(rig.argv(network.flags(ONLY), process.sh(script)))
    world.eventually(function()
      return running.stdout() ~= ""
    end)
    running.kill("sigkill")
    world.eventually(function()
      return #process.matching("61.25") == 0
    end)
  end)

  it("refuses to start when bwrap is told to share the host's network", function()
    local flags = network.flags(ONLY, { "--set", 'backends.bwrap.extra_args=["--share-net"]' })
    local result = process.run(network.start().argv(flags, { "echo", "ran" }))
    assert.same({ 125, "" }, { result.code, result.stdout })
    expect.contains(result.stderr, "shares the host's network")
  end)
end)

describe("unconfigured, through the proxy,", function()
  local function make_repository(path)
    local script = [[
      git init -q seed && git -C seed -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m first &&
      git clone -q --bare seed "$1" && git -C "$1" update-server-info]]
    process.output(process.sh(script, path))
  end

  it("curl, Python and git speak TLS", function()
    local rig = network.start({ tls = true })
    make_repository(rig.www .. "/r.git")
    vim.env.SSL_CERT_FILE, vim.env.GIT_SSL_CAINFO = rig.certificate, rig.certificate
    local fetch = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())"
    for script, wanted in pairs({
      ['curl -sS "https://$1/"'] = "198.51.100.10 443",
      [network.PYTHON .. ' -c "$2" "https://$1/"'] = "198.51.100.10 443",
      ['git clone -q "https://$1/r.git" "$1" && git -C "$1" log --format=%s'] = "first",
    }) do
      local result = rig.run(ONLY, script, "allowed.test", fetch)
      assert.equal(wanted, vim.trim(result.stdout), result.stderr)
      expect.contains(
        rig.run(ONLY, script, "other.test", fetch).stderr,
        "403",
        "refused a connection to other.test:443"
      )
    end
  end)

  it("npm reads a registry, and Node's own fetch works or is explained", function()
    requires("npm")
    local rig = network.start()
    local versions = { ["1.2.3"] = { name = "thing", version = "1.2.3" } }
    local document = { name = "thing", ["dist-tags"] = { latest = "1.2.3" }, versions = versions }
    fs.write(rig.www .. "/thing", vim.json.encode(document))
    local result = rig.run(ONLY, "npm view --no-update-notifier --registry http://allowed.test/ thing version")
    assert.equal("1.2.3\n", result.stdout, result.stderr)
    result = rig.run(ONLY, [[node -e 'fetch("http://allowed.test/").then(r => r.text()).then(console.log)']])
    assert.is_truthy(
      result.stdout == "198.51.100.10 80\n" or result.stderr:find("gone around the proxy"),
      result.stderr
    )
  end)

  it("git clones over ssh, with the user's own ssh command", function()
    local rig = network.start()
    make_repository(world.project .. "/r.git")
    ssh.server("0.0.0.0:2222", ssh.key(world.project .. "/user"), rig.there)
    local script = [[git -c core.sshCommand="ssh -i user -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null" \
      clone -q "ssh://$1:2222$PWD/r.git" "$1" && git -C "$1" log --format=%s]]
    local result = rig.run(ONLY, script, "allowed.test")
    assert.equal("first\n", result.stdout, result.stderr)
    expect.contains(rig.run(ONLY, script, "other.test").stderr, "other.test:2222 is blocked by the sandbox")
  end)
end)
