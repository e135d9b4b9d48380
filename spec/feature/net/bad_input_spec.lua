local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

-- What each client sends is in spec/support/clients.py.

local function start(rig, case)
  local argv = { network.PYTHON, world.checkout .. "/spec/support/clients.py", case }
  return process.start(rig.argv(network.flags({ mode = "proxied" }), argv))
end

local function answers(case)
  local rig = network.start()
  local result = start(rig, case).wait()
  assert.equal(0, result.code, result.stderr)
  return result.stdout, rig.log()
end

describe("the proxy", function()
  it("answers 400 to malformed and oversized requests, and passes none on", function()
    assert.same({ ("400\n"):rep(7), "" }, { answers("malformed") })
  end)

  it("answers 400 to a header that a lenient server would take for a second Host", function()
    assert.same({ ("400\n"):rep(4), "" }, { answers("second_host") })
  end)

  it("answers 400 to odd spellings of an address or a port", function()
    assert.same({ ("400\n"):rep(12), "" }, { answers("spellings") })
  end)

  it("refuses SOCKS requests that are unsupported, malformed or blocked, each with its code", function()
    assert.same({ "05ff\n05000507\n05000508\n05000508\n05000508\n05000502\n", "" }, { answers("socks") })
  end)

  it("keeps bytes sent ahead of its reply, and carries a half-closed connection to its end", function()
    assert.equal("early|end\nearly|end\n", (answers("early")))
  end)

  it("carries 32 MB both ways at once, unchanged", function()
    assert.equal("True\n", (answers("bulk")))
  end)

  it("times slow clients out, and serves others meanwhile", function()
    assert.equal("200\n408 closed\n", (answers("slow")))
  end)

  it("serves 500 connections at once, though some never read", function()
    fs.write(world.project .. "/go", "")
    assert.equal("500 490\n", (answers("crowd")))
  end)
end)
