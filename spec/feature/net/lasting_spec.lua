local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local terminal = require("spec.support.terminal")
local world = require("spec.support.world")

local RAW = "curl -s -m 5 --noproxy '*' "
local SERVER = "exec " .. network.PYTHON .. " -u -m http.server --bind 127.0.0.1 3000"

--- One chat buffer's sandbox, in an editor on the rig's machine.
local function open(rig, net)
  local child, chat = editor.start({ prefix = rig.here({}) }), {}
  function chat.set(policy)
    child.lua([[require("flemma").setup({ sandbox = { policy = ... } })]], policy)
  end
  function chat.run(script, background)
    return child.lua(
      [[local script, background = ...
      return require("flemma.sandbox").run({ "sh", "-c", script }, { bufnr = 1, background = background }):wait()]],
      script,
      background or false
    )
  end
  function chat.serve()
    fs.write(world.project .. "/page", "inside")
    local output = chat.run(SERVER, true).output
    world.eventually(function()
      return fs.read(output):find("Serving")
    end)
  end
  chat.set(net.net and net or { net = net })
  return chat
end

local function holder_pid()
  return vim.json.decode(process.output({ process.PROGRAM, "ps", "--json" })).sandboxes[1].pid
end

local function targets(result)
  return vim.tbl_map(function(refusal)
    return refusal.target
  end, result.refusals)
end

local function children(pid)
  local listed = fs.read(("/proc/%d/task/%d/children"):format(pid, pid))
  return vim.tbl_map(tonumber, vim.split(listed, " ", { trimempty = true }))
end

describe("the network of a lasting sandbox", function()
  it("tells each call of the refusals in its own time, without running nft, and even amid a flood", function()
    local rig, runs = network.start(), world.outside .. "/runs"
    fs.script(world.put_on_path(world.outside .. "/bin") .. "/nft", ('echo >>%s; exec /usr/sbin/nft "$@"'):format(runs))
    local chat = open(rig, { mode = "filtered", block = { "198.51.100.11", "2001:db8:1::10", "far.test" } })
    local script = RAW .. "198.51.100.11; " .. RAW .. "-g '[2001:db8:1::10]'; curl -s far.test"
    local refused = { "198.51.100.11:80", "[2001:db8:1::10]:80", "far.test:80" }
    assert.same(refused, targets(chat.run(script)))
    local before = fs.read(runs)
    assert.same({}, targets(chat.run("true")))
    assert.same(refused, targets(chat.run(script)))
    fs.write(
      world.project .. "/flood.py",
      [[
import socket
s = socket.socket(type=socket.SOCK_DGRAM)
for port in [7] * 20000 + [8] + list(range(10000, 20000)):
    try:
        s.sendto(b"x", ("198.51.100.11", port))
    except PermissionError:
        pass
]]
    )
    local flooded = chat.run(network.PYTHON .. " flood.py")
    assert.same({ 0, 32 }, { flooded.code, #flooded.refusals })
    assert.same({ "198.51.100.11:7", "198.51.100.11:8" }, vim.list_slice(targets(flooded), 1, 2))
    assert.same(refused, targets(chat.run(script)))
    assert.equal(before, fs.read(runs))
  end)

  it("follows new exceptions and ports while a job runs", function()
    local net = { mode = "filtered", block = { "*" } }
    local chat = open(network.start(), net)
    local urls = "curl -sf other.test; echo; " .. RAW .. "203.0.113.5; echo; curl -sf 127.0.0.1:5432; echo; "
    local script = urls .. RAW .. "198.51.100.10; echo; curl -sf 127.0.0.1:3000/page"
    chat.serve()
    assert.equal("\n\n\n\ninside", chat.run(script).stdout)
    chat.set({ net = vim.tbl_extend("error", net, { except = { "other.test", "203.0.113.5" }, ports = { 5432 } }) })
    local result = chat.run(script)
    assert.equal("198.51.100.11 80\n203.0.113.5 80\n127.0.0.1 5432\n\ninside", result.stdout)
    assert.same({ "198.51.100.10:80" }, targets(result))
  end)

  it("publishes a job's port with the network off, only once told to, and says when it is taken", function()
    local rig = network.start()
    local chat = open(rig, { network = false, net = vim.empty_dict() })
    local function from_host()
      return rig.fetch(nil, { "127.0.0.1:3000/page" })[1]
    end
    chat.serve()
    assert.same({ "inside", false }, { chat.run("curl -s 127.0.0.1:3000/page").stdout, from_host() })
    chat.set({ network = false, net = { publish = { 3000 } } })
    assert.same({}, chat.run("true").notes)
    assert.equal("inside", from_host())
    chat.set({ network = false, net = { publish = { 3000, 3001, 5432 } } })
    expect.contains(chat.run("true").notes[1], "port 5432 cannot be published, since another program on the host")
    assert.same({ "inside", "" }, { from_host(), rig.unconfined("grep 0100007F:0BB9 /proc/net/tcp").stdout })
  end)

  it("publishes a port that was taken at first, and leaves it to the host while idle", function()
    local rig = network.start()
    local function serve_on_host()
      local running = process.start(rig.here(process.sh(SERVER .. " --directory /usr")))
      world.eventually(function()
        return running.stdout():find("Serving")
      end)
      return running
    end
    local chat = open(rig, { mode = "isolated", publish = { 3000 } })
    assert.same({}, chat.run("true").notes)
    local rival = serve_on_host()
    chat.serve()
    expect.contains(chat.run("true").notes[1], "Port 3000 was not published")
    rival.kill("sigkill")
    rival.wait()
    assert.same({}, chat.run("true").notes)
    assert.same({ "inside" }, (rig.fetch(nil, { "127.0.0.1:3000/page" })))
  end)

  it("delivers what a call sent just before it ended", function()
    local rig = network.start()
    local code = "import os, socket; socket.create_connection(('127.0.0.1', 9)).sendall(bytes(5000000)); os._exit(0)"
    assert.equal(
      0,
      open(rig, { mode = "isolated", ports = { 9 } }).run(('%s -c "%s"'):format(network.PYTHON, code)).code
    )
    world.eventually(function()
      return rig.log() == "sink 5000000\n"
    end)
  end)

  it("is opened again when pasta has died or the routes have changed, with the limit on files as it was", function()
    local rig = network.start()
    local argv = rig.argv(network.flags({ mode = "filtered" }, { "--name", "dev" }), {})
    local function run()
      local script = process.sh("ulimit -n; " .. RAW .. "198.51.100.10")
      local result =
        process.run(process.sh('ulimit -Sn 500; exec "$@"', unpack(vim.list_extend({ unpack(argv) }, script))))
      assert.same({ "500\n198.51.100.10 80", "" }, { result.stdout, result.stderr })
      return vim.iter(children(holder_pid())):find(function(pid)
        return fs.read("/proc/" .. pid .. "/cmdline"):find("^[^%z]*pasta")
      end)
    end
    local first = run()
    assert.equal(first, run())
    assert.is_true(process.signal(first, "sigkill", { "pasta", "pasta.avx2", "passt.avx2" }))
    world.eventually(function()
      return not fs.exists("/proc/" .. first)
    end)
    local second = run()
    rig.add_route()
    assert.not_equal(second, run())
  end)

  it("does without pasta once it has been idle for a while, and has it again for the next call", function()
    local rig = network.start()
    local flags = network.flags({ mode = "filtered" }, { "--name", "dev", "--set", "idle_timeout=10" })
    local function run(script)
      local result = process.run(rig.argv(flags, process.sh(script .. RAW .. "198.51.100.10")))
      assert.same({ "198.51.100.10 80", "" }, { result.stdout, result.stderr })
    end
    local function has_pasta()
      return vim.iter(children(holder_pid())):any(function(pid)
        return (fs.read("/proc/" .. pid .. "/cmdline") or ""):find("^[^%z]*pasta") ~= nil
      end)
    end
    run("touch /dev/shm/same; ")
    world.eventually(function()
      return not has_pasta()
    end)
    run("cat /dev/shm/same; ")
    assert.is_true(has_pasta())
  end)

  it("lets a running command reach a new name server", function()
    local rig = network.start()
    local chat = open(rig, { mode = "filtered" })
    local script = "until [ -e moved ]; do sleep 0.02; done; until " .. RAW .. "allowed.test; do sleep 0.02; done"
    local output = chat.run(script, true).output
    fs.write(world.root .. "/network/resolv.conf", "nameserver 10.9.0.53\noptions timeout:1 attempts:1\n")
    fs.write(world.project .. "/moved", "")
    terminal.waiter(function()
      return fs.read(output)
    end)("198.51.100.10 80")
  end)

  it("keeps no helper and no descriptor from its calls, and sleeps while idle", function()
    local chat =
      open(network.start(), { mode = "proxied", block = { "far.test" }, ports = { 5432 }, publish = { 3000 } })
    chat.run("true")
    local holder = holder_pid()
    local function holdings()
      return { #vim.fn.readdir(("/proc/%d/fd"):format(holder)), children(holder) }
    end
    local function wakes()
      return fs.read(("/proc/%d/status"):format(holder)):match("\nvoluntary_ctxt_switches:%s*(%d+)")
    end
    local function rests_for(milliseconds)
      local before = wakes()
      vim.wait(milliseconds)
      return before == wakes()
    end
    world.eventually(function()
      return rests_for(50)
    end)
    local before = holdings()
    for _ = 1, 3 do
      local script = "curl -sf far.test; curl -sf allowed.test; curl -sf 127.0.0.1:5432"
      assert.equal("198.51.100.10 80127.0.0.1 5432", chat.run(script).stdout)
    end
    world.eventually(function()
      return rests_for(600)
    end)
    assert.same(before, holdings())
    for _, pid in ipairs(children(holder)) do -- one that makes sockets would be in the sandbox's network
      assert.equal(
        vim.uv.fs_readlink("/proc/" .. holder .. "/ns/net"),
        vim.uv.fs_readlink("/proc/" .. pid .. "/ns/net")
      )
    end
  end)
end)
