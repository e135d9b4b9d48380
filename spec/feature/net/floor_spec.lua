local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local network = require("spec.support.network")

-- `why` connects to nothing. It reads the same rules as the proxy and the firewall.

local function why(target, net)
  return floor.program(vim.list_extend({ "why", target }, network.flags(net)))
end

local function status(net)
  return vim.json.decode(floor.program(vim.list_extend({ "status", "--json" }, network.flags(net))).stdout)
end

describe("under the admin floor #root", function()
  it("no exception, removal or question lifts a block, but the admin's own exception does", function()
    local net = { except = { "x.a.test:443", "ok.a.test" }, block = { ["$remove"] = "*.a.test" }, ask = true }
    floor.set({ policy = { net = { mode = "proxied" } } })
    assert.equal(0, why("x.a.test:443", net).code)
    floor.set({ policy = { net = { mode = "proxied", block = { "*.a.test" }, except = { "ok.a.test" } } } })
    expect.contains(why("x.a.test:443", net).stdout, "blocked (the admin floor's policy.net.block: *.a.test")
    assert.equal(0, why("ok.a.test:443", net).code)
    expect.contains(table.concat(status(net).warnings), "x.a.test:443 cannot lift the admin floor's block")
  end)

  it("neither the mode nor the fallback opens the network", function()
    for _, net in ipairs({ { mode = "filtered" }, { block = { "a.test" } } }) do
      floor.set({ backend = "landlock", policy = { net = vim.tbl_extend("error", net, { mail = "auto" }) } })
      local settings = status({ mode = "open", fallback = "open", mail = "off" }).settings
      local function value(name)
        return settings["policy.net." .. name].value
      end
      assert.same({ "filtered", "stricter", "auto" }, { value("mode"), value("fallback"), value("mail") })
    end
  end)

  it("the asking ends only for a block on everything", function()
    floor.set({ policy = { net = { mode = "proxied", ask = true } } })
    expect.contains(why("a.test:443", { ask = false }).stdout, "held until you answer")
    expect.contains(why("a.test:443", { ask = false, block = { "*" } }).stdout, "is blocked")
  end)

  it("only the admin's own exception leads the proxy to the host's loopback", function()
    local net = { mode = "proxied", except = { "127.0.0.1:3128", "10.9.0.5" } }
    local function reaches(target)
      return why(target, net).code == 0
    end
    floor.set({ policy = { net = { mode = "proxied", block = { "a.test" }, except = { "127.0.0.1:3128" } } } })
    assert.is_true(reaches("127.0.0.1:3128"))
    floor.set({ policy = { net = { mode = "proxied", block = { "a.test" } } } })
    assert.same({ false, true }, { reaches("127.0.0.1:3128"), reaches("10.9.0.5:80") })
    expect.contains(table.concat(status(net).warnings), "127.0.0.1:3128 is left out")
  end)

  it("a closed network has only the ports that the admin lists", function()
    floor.set({ policy = { network = false, net = { ports = { 5432 } } } })
    local report = status({ ports = { 5432, 3128 }, publish = { 3000 } })
    assert.same({ { 5432 }, {} }, { report.net.ports, report.net.publish })
    expect.contains(table.concat(report.warnings), "3128 is left out", "3000 is left out")
  end)
end)
