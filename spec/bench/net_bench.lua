local authority = require("spec.support.authority")
local editor = require("spec.support.editor")
local fs = require("spec.support.fs")
local keyed = require("spec.support.keyed")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

-- In namespaces of its own, joined by a veth. The candidates take turns, so that a busy spell slows them all.

local PROXIED = network.flags({ mode = "proxied" })
local SERVER = { "198.51.100.10", "1919" }

local function report(name, value, unit)
  io.write(("  %-52s %10.1f %s\n"):format(name, value, unit))
end

--- Prints each candidate's median, and returns them.
local function compare(candidates, rounds, unit, sample)
  local samples, medians = {}, {}
  for round = 1, rounds do
    for index, candidate in ipairs(candidates) do
      samples[index] = samples[index] or {}
      samples[index][round] = sample(candidate[2])
    end
  end
  for index, candidate in ipairs(candidates) do
    table.sort(samples[index])
    medians[index] = samples[index][math.ceil(rounds / 2)]
    report(candidate[1], medians[index], unit)
  end
  return medians
end

local function printed(argv)
  return tonumber(process.output(argv))
end

local function with_credential(mode)
  return keyed.flags({ credentials = keyed.CREDENTIALS, net = { mode = mode } })
end

local function launches(rig)
  local candidates = {}
  for _, mode in ipairs({ "open", "isolated", "proxied", "filtered" }) do
    table.insert(candidates, { "launch, " .. mode, rig.argv(network.flags({ mode = mode }), { "true" }) })
  end
  for _, mode in ipairs({ "open", "proxied" }) do
    table.insert(
      candidates,
      { "launch, " .. mode .. ", with a credential", rig.argv(with_credential(mode), { "true" }) }
    )
  end
  compare(candidates, 31, "ms", function(argv)
    local started = vim.uv.hrtime()
    assert(vim.system(argv):wait().code == 0)
    return (vim.uv.hrtime() - started) / 1e6
  end)
end

--- The editor has to be on the rig's machine, so it does the timing too.
local function later_calls(rig)
  process.output({ "git", "init", "--quiet" })
  local child = editor.start({ prefix = rig.here({}) })
  io.write(child.lua(
    [[
    local compare, sandbox = dofile(... .. "/spec/bench/compare.lua"), require("flemma.sandbox")
    local bare, lines = compare.launcher(compare.bare_bwrap()), {}
    require("flemma").setup({ sandbox = { profile = "hardened" } })
    assert(sandbox.status().net.mode == "filtered")
    local function call()
      assert(sandbox.run({ "true" }):wait(10000).code == 0)
    end
    local entries = { { "bare bwrap", bare }, { "run() under hardened, filtered, after the first", call } }
    compare.run(entries, 200, function(line)
      table.insert(lines, line)
    end)
    return table.concat(lines)]],
    world.checkout
  ))
  child.stop()
end

local function await(running, text)
  world.eventually(function()
    return running.stdout():find(text)
  end)
end

local function throughput(rig)
  local function transfer(...)
    return { network.PYTHON, world.checkout .. "/spec/bench/transfer.py", ... }
  end
  await(process.start(rig.there(transfer("serve"))), "listening")
  local relay = "exec socat -d -d TCP-LISTEN:1920,fork,bind=127.0.0.1 TCP:$1:$2 2>&1"
  await(process.start(rig.here(process.sh(relay, unpack(SERVER)))), "listening")
  local candidates = {
    { "download, direct", rig.here(transfer(unpack(SERVER))) },
    { "download, socat relay", rig.here(transfer("127.0.0.1", "1920")) },
    { "download, proxied", rig.argv(PROXIED, transfer(unpack(SERVER))) },
  }
  compare(candidates, 3, "MB/s", printed)
end

--- The server demands the real key, so a request that was not decrypted would fail.
local function decryption(rig)
  local script, leaf = world.checkout .. "/spec/bench/tls.py", authority.new().trust().issue({ "api.test" })
  rig.serve({ network.PYTHON, script, "serve", leaf.certificate, leaf.key, keyed.KEY }, 443)
  local function both(what, title, unit)
    local client = { network.PYTHON, script, what, "api.test" }
    local direct, decrypted = rig.here(client), rig.argv(with_credential("proxied"), client)
    return unpack(compare({ { title .. ", direct", direct }, { title .. ", decrypted", decrypted } }, 5, unit, printed))
  end
  for _, case in ipairs({ { "request", "kept" }, { "connection", "new" } }) do
    local direct, decrypted = both(case[1], ("1 KB each way, %s TLS connection"):format(case[2]), "µs")
    report("  added", decrypted - direct, "µs")
  end
  for _, what in ipairs({ "download", "upload" }) do
    local direct, decrypted = both(what, "TLS " .. what, "MB/s")
    report("  share of direct", 100 * decrypted / direct, "%")
  end
end

local function memory(rig)
  local running =
    process.start(rig.argv(PROXIED, { network.PYTHON, world.checkout .. "/spec/support/clients.py", "crowd" }))
  await(running, "500 490")
  for _, each in ipairs({ { "supervisor", running.pid }, { "proxy", network.proxy_of(running.pid) } }) do
    local kilobytes = fs.read(("/proc/%d/status"):format(each[2])):match("VmHWM:%s*(%d+)")
    report(each[1] .. "'s peak memory with 500 connections", kilobytes / 1024, "MB")
  end
  fs.write(world.project .. "/go", "")
  running.wait()
end

return function()
  local rig = network.start({ names = { "api.test" } })
  vim.env.API_KEY = keyed.KEY
  launches(rig)
  later_calls(rig)
  throughput(rig)
  memory(rig)
  decryption(rig)
end
