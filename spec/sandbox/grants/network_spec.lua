local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local grants = require("spec.support.grants")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

describe("allow", function()
  local rig

  local function allow(...)
    local result = process.run(rig.here({ process.PROGRAM, "allow", ... }))
    return result.code == 0, result.stdout .. result.stderr
  end

  before_each(function()
    rig = network.start()
  end)

  it("opens one host to the agent that is running", function()
    local try = grants.converse(rig.here(grants.agent_argv("--set", 'policy.net.block=["*.test"]')))
    local fetch = "curl -fs -m 10 %s"
    assert.is_false(try(fetch, "http://allowed.test/"))
    expect.contains(select(2, allow("allowed.test:80")), "allowed.test:80 is reachable in the sandbox claude")
    assert.same({ true, false }, { try(fetch, "http://allowed.test/"), (try(fetch, "http://other.test/")) })
    assert.is_true(allow("--always", "http://other.test/page"))
    assert.is_true(try(fetch, "http://other.test/"))
  end)

  it("remembers a host although the network is open, for a sandbox that is stricter", function()
    local net = { mode = "proxied", block = { "*" } }
    assert.same({ false }, (rig.fetch(net, { "http://allowed.test/" })))
    assert.is_true(allow("--always", "allowed.test:80"))
    assert.is_string(rig.fetch(net, { "http://allowed.test/" })[1])
  end)

  it("lists and takes back a host that was allowed for the project when asked", function()
    local net = { mode = "proxied", ask = true }
    local directory = world.state .. "/flemma-sandbox/hosts/" .. vim.fn.sha256(world.project):sub(1, 32)
    fs.write(directory .. "/allowed.test:80", '{"version":1}')
    assert.is_string(rig.fetch(net, { "http://allowed.test/" })[1])
    expect.contains(select(2, allow("--list")), "allowed.test:80")
    assert.is_true(allow("--revoke", "allowed.test:80"))
    assert.same({ false }, (rig.fetch(net, { "http://allowed.test/" })))
  end)

  it("publishes a port, and leads one to the host's loopback, with the network off", function()
    local serve = network.PYTHON .. " -m http.server --bind 127.0.0.1 "
    local try = grants.converse(rig.argv({ "--name", "box", "--set", "policy.network=false" }, process.sh(grants.LOOP)))
    world.defer(function()
      process.run(rig.here({ process.PROGRAM, "stop", "box" }))
    end)
    process.start(rig.here(vim.split(serve .. "8102", " ")))
    assert(try(serve .. "8101 >/dev/null 2>&1 &"))
    local function fetched(port)
      return rig.unconfined("curl -fs -m 10 http://127.0.0.1:$1/", tostring(port)).code == 0
    end
    world.eventually(function()
      return try("curl -fs http://127.0.0.1:8101/") and fetched(8102)
    end, 20)
    assert.same({ false, false }, { fetched(8101), (try("curl -fs http://127.0.0.1:8102/")) })
    expect.contains(select(2, allow("--publish", "8102")), "Cannot grant port 8102", "in use")
    assert.same({ true, true }, { allow("--publish", "8101"), (allow("localhost:8102")) })
    assert.same({ true, true }, { fetched(8101), (try("curl -fs http://127.0.0.1:8102/")) })
    expect.contains(select(2, allow("localhost:8101")), "only one way")
  end)
end)
