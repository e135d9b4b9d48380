local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

describe("policy.net.ports", function()
  for _, mode in ipairs({ "isolated", "proxied" }) do
    it("reaches the listed ports of the host's loopback and no other, when " .. mode, function()
      local rig = network.start()
      local urls = { "127.0.0.1:5432", "localhost:80", "[::1]:5434", "127.0.0.1:5433" }
      assert.same({ "127.0.0.1 5432", "127.0.0.1 80", "::1 5434", "127.0.0.1 5433" }, (rig.fetch(nil, urls)))
      local got, notes = rig.fetch({ mode = mode, ports = { 5432, 80, 5434 } }, urls, "-S")
      assert.same({ "127.0.0.1 5432", "127.0.0.1 80", "::1 5434", false }, got)
      expect.contains(notes, "policy.net.ports")
    end)
  end

  it("delivers what a command sent just before it ended", function()
    local rig = network.start()
    local code =
      "import os, socket; s = socket.create_connection(('127.0.0.1', 9)); s.sendall(bytes(5000000)); os._exit(0)"
    assert.equal(0, rig.python({ mode = "isolated", ports = { 9 } }, code).code)
    world.eventually(function()
      return rig.log() ~= ""
    end)
    assert.equal("sink 5000000\n", rig.log())
  end)

  it("gives a read-only call none", function()
    local editor = require("spec.support.editor").start({ prefix = network.start().here({}) })
    local codes = editor.lua([[
      require("flemma").setup({ sandbox = { policy = { net = { mode = "proxied", ports = { 5432 } } } } })
      return vim.tbl_map(function(read_only)
        return require("flemma.sandbox").run({ "curl", "127.0.0.1:5432" }, { read_only = read_only }):wait().code
      end, { false, true })]])
    assert.same({ 0, 7 }, codes)
  end)
end)

describe("policy.net.publish", function()
  local function serve(rig, net, address)
    local argv = { network.PYTHON, "-u", "-m", "http.server", "--bind", address, "3000" }
    fs.write(world.project .. "/page", "inside")
    local running = process.start(rig.argv(network.flags(net), argv))
    world.eventually(function()
      return running.stdout():find("Serving")
    end)
    return running
  end

  for mode, address in pairs({ isolated = "127.0.0.1", proxied = "::1", filtered = "0.0.0.0" }) do
    it(("shows a server on %s to the host's loopback alone, when %s"):format(address, mode), function()
      local rig = network.start()
      local running = serve(rig, { mode = mode, publish = { 3000 } }, address)
      assert.same({ "inside", false }, (rig.fetch(nil, { "127.0.0.1:3000/page", "192.0.2.2:3000/page" })))
      running.kill("sigterm")
      running.wait()
      serve(rig, { mode = mode }, address)
      assert.same({ false }, (rig.fetch(nil, { "127.0.0.1:3000/page" })))
    end)
  end

  it("says when the host's port is taken", function()
    local result = network.start().run({ mode = "isolated", publish = { 5432 } }, "echo ran")
    assert.equal("ran\n", result.stdout)
    expect.contains(result.stderr, "Port 5432 was not published", "Address already in use")
  end)
end)
