local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

-- Addresses here are only text: explain_host connects to nothing and looks nothing up.

local function use(net)
  confined.setup({ policy = { net = vim.tbl_extend("keep", net, { mode = "proxied" }) } })
end

local function judges(net, verdicts)
  use(net)
  for target, reachable in pairs(verdicts) do
    local answer = assert(sandbox.explain_host(target))
    assert.equal(reachable, answer.reachable, answer.text)
  end
end

describe("a network rule", function()
  it("matches a host whatever its case or final dot, and no other", function()
    judges({ block = { "A.test." } }, { ["a.TEST:1"] = false, ["a.test.:1"] = false, ["b.a.test:1"] = true })
  end)

  it("matches a glob across dots, but not the bare domain or an address", function()
    judges({ block = { "*.a.test", "x.*.b.test:80", "*.*.*.*.*.*.*" } }, {
      ["p.q.a.test:1"] = false,
      ["a.test:1"] = true,
      ["xa.test:1"] = true,
      ["x.1.2.b.test:80"] = false,
      ["x.1.b.test:81"] = true,
      ["198.51.100.1:1"] = true,
    })
  end)

  it("matches addresses and ranges of both families, however IPv4 is wrapped", function()
    judges({ block = { "198.51.100.0/25", "[2001:db8::1]:80", "2001:db8:f::/48:22", "[2001:db8:e::]/48" } }, {
      ["198.51.100.127:1"] = false,
      ["198.51.100.128:1"] = true,
      ["[::ffff:198.51.100.1]:1"] = false,
      ["[64:ff9b::c633:6401]:1"] = false,
      ["[2001:DB8:0::1]:80"] = false,
      ["[2001:db8::1]:81"] = true,
      ["[2001:db8:f:1::1]:22"] = false,
      ["[2001:db8:f:1::1]:23456"] = true,
      ["2001:db8:e::9"] = false,
    })
  end)

  for target, ladder in pairs({
    ["x.a.test:80"] = { "*", "80", "*.test", "*.test:80", "*.a.test", "x.a.test", "x.a.test:80" },
    ["198.51.100.1:80"] = { "*", "*:80", "0.0.0.0/0", "198.51.100.0/24", "198.51.100.0/24:80", "198.51.100.1" },
  }) do
    it("wins over a less specific one, and blocks on a tie, for " .. target, function()
      for i, weaker in ipairs(ladder) do
        for j = i, #ladder do
          judges({ block = { weaker }, except = { ladder[j] } }, { [target] = j > i })
          judges({ block = { ladder[j] }, except = { weaker } }, { [target] = false })
        end
      end
    end)
  end

  it("lifts a built-in block only by naming the host and the port", function()
    local targets = { "a.test:25", "pastebin.com:443", "hooks.slack.com:443", "dns.google:443", "a.test:514" }
    for _, target in ipairs(targets) do
      judges({ except = { "*", "25", "*.com:443", "a.test", "pastebin.com" } }, { [target] = false })
      judges({ except = { target } }, { [target] = true, ["b.test:25"] = false })
    end
  end)

  it("opens a private address only by naming it, or a range within the private one", function()
    local targets = { "10.1.2.3", "169.254.169.254", "0.0.0.0", "::", "fd00::1", "fe80::1", "::ffff:192.168.0.1" }
    for _, target in ipairs(targets) do
      judges({ except = { "*", "443", "0.0.0.0/0", "::/0" } }, { [target] = false })
      judges({ except = { target } }, { [target] = true })
    end
    judges({ except = { "10.0.0.0/8:80" } }, { ["10.1.2.3:80"] = true, ["10.1.2.3:81"] = false })
  end)

  it("is refused when malformed, with the key and the cure", function()
    for rule, cure in pairs({
      ["https://a.test"] = "never a scheme",
      ["a.test/path"] = "never a scheme or a path",
      ["a.test:0"] = "write a host",
      ["a.test:65536"] = "write a host",
      ["a..test"] = "write a host",
      ["bücher.test"] = "in ASCII",
      ["0x7f.1"] = "write a host",
      ["2130706433"] = "write a host",
      ["010.0.0.1"] = "write a host",
      ["10.*"] = "range of addresses",
      ["10.0.0.1/8"] = "first address",
      ["10.0.0.0/33"] = "out of range",
      [""] = "write a host",
    }) do
      use({ block = { rule } })
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "policy.net.block", cure)
    end
  end)
end)

describe("policy.net", function()
  it("takes ports as numbers, in lists and in operators", function()
    use({ block = { 22 }, ports = { ["$set"] = { 5432, "80" }, ["$remove"] = 80, ["$append"] = 81 } })
    assert.same({ 5432, 81 }, sandbox.status().net.ports)
    assert.is_false(sandbox.explain_host("a.test:22").reachable)
    for _, port in ipairs({ 0, 65536, 1.5, "http", true }) do
      use({ publish = { port } })
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "policy.net.publish", "1 to 65535")
    end
  end)

  it("refuses blocks that an open network would ignore, and a port that leads both ways", function()
    use({ mode = "open", block = { "a.test" } })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "policy.net.block needs policy.net.mode")
    use({ ports = { 80 }, publish = { 80 } })
    expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), "80 is in both")
  end)

  it("is isolated by network = false, whatever the mode", function()
    confined.setup({ policy = { network = false, net = { mode = "proxied" } } })
    expect.contains(sandbox.explain_host("a.test:443").text, "blocked (policy.network is false")
    assert.equal("", confined.output("echo $HTTPS_PROXY"))
  end)

  it("never runs unconfined for want of a backend", function()
    vim.env.PATH = world.outside
    sandbox.clear()
    for _, mode in ipairs({ "isolated", "proxied" }) do
      use({ mode = mode, fallback = "open" })
      expect.contains(sandbox.run({ "/bin/true" }, {}):wait().error, "No sandbox backend available")
    end
  end)

  local function difference(net)
    local settings = vim.json.encode({ flemma = { sandbox = { policy = { net = net } } } })
    local bufnr = world.edit(vim.uv.hrtime() .. ".chat", { "```json", settings, "```" })
    return sandbox.status(bufnr).difference
  end

  it("needs trust for frontmatter that stops the asking, unless it blocks what was asked about", function()
    use({ ask = true, except = { "a.test" } })
    expect.contains(table.concat(difference({ ask = false })), "policy.net.ask: true -> false")
    assert.same({}, difference({ ask = false, block = { "*" } }))
  end)

  it("needs trust for frontmatter that loosens it, and none for one that tightens it", function()
    assert.same({}, difference({ mode = "proxied", block = { "*" }, except = { "a.test" }, ports = { 80 } }))
    use({ block = { "*" }, except = { "a.test" } })
    assert.same({}, difference({ mode = "isolated", block = { "b.test" }, except = {}, mail = "on" }))
    for _, looser in ipairs({
      { mode = "filtered" },
      { fallback = "stricter" },
      { block = { ["$remove"] = "*" } },
      { except = { "b.test" } },
      { ask = true },
      { ports = { 80 } },
      { publish = { 80 } },
      { mail = "off" },
    }) do
      expect.contains(table.concat(difference(looser)), "policy.net." .. next(looser))
    end
  end)
end)

describe("why", function()
  local flags = network.flags({ mode = "proxied", block = { "*" }, except = { "a.test" }, ports = { 5432 } })
  local function why(target)
    return process.program(vim.list_extend({ "why", target }, flags))
  end

  it("names the rule, and exits 0 only for what is reachable", function()
    for target, wanted in pairs({
      ["a.test:443"] = { 0, "a.test:443 is reachable (policy.net.except: a.test" },
      ["https://user@b.test/x"] = { 1, '"b.test:443" in policy.net.except would allow it' },
      ["a.test:25"] = { 1, "the built-in block on mail: port 25" },
      ["localhost:5432"] = { 0, "policy.net.ports lists the port" },
      ["[::1]:5433"] = { 1, "policy.net.ports does not list" },
    }) do
      local result = why(target)
      assert.equal(wanted[1], result.code, target)
      expect.contains(result.stdout, wanted[2])
    end
  end)

  it("knows that an exception leads the proxy to the host's loopback", function()
    judges(
      { except = { "127.0.0.1:80" } },
      { ["127.0.0.1:80"] = true, ["localhost:80"] = true, ["127.0.0.1:81"] = false }
    )
    expect.contains(sandbox.explain_host("127.0.0.1:80").text, "through the proxy only")
  end)

  it("takes a bare name, and a file that exists, for a path", function()
    fs.write(world.project .. "/b.test:1", "")
    expect.contains(why("b.test").stdout, "is writable")
    expect.contains(why("b.test:1").stdout, "is writable")
  end)

  it("answers in the editor too", function()
    use({ block = { "*.test" } })
    vim.cmd("Flemma sandbox:why a.test:443")
    expect.contains(
      world.notifications[#world.notifications].message,
      "blocked (policy.net.block: *.test; layer: setup()"
    )
  end)
end)
