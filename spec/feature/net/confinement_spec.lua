-- The proxy's own process.

local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local http = require("spec.support.http")
local keyed = require("spec.support.keyed")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

local PAUSE = "; echo paused; read -r _; "

--- Starts a script that has PAUSE in it, and returns it there, with the id of its proxy.
local function pause(argv)
  local running = process.start(argv, { stdin = true })
  world.eventually(function()
    return running.stdout():find("paused\n")
  end)
  return running, network.proxy_of(running.pid)
end

local function resume(running)
  running.stdin:write("\n")
  return running.wait()
end

local function await_end(pid)
  world.eventually(function()
    return not (fs.read("/proc/" .. pid .. "/stat") or ""):find("%) [^Z]")
  end)
end

describe("the proxy's process", function()
  it("is confined, and ends with the supervisor, however that ends", function()
    local rig = keyed.start()
    for _, finish in ipairs({
      resume,
      function(running)
        running.kill("sigkill")
      end,
    }) do
      local running, proxy = pause(rig.script_argv("ask https://api.test/" .. PAUSE))
      expect.contains(fs.read("/proc/" .. proxy .. "/status"), "NoNewPrivs:\t1\n", "Seccomp:\t2\n")
      assert.not_matches(keyed.MARK, fs.read("/proc/" .. proxy .. "/cmdline"))
      finish(running)
      await_end(proxy)
    end
  end)

  it("is started again after it is killed, with a warning, and nothing goes around it meanwhile", function()
    local script = "ask https://api.test/; curl -sS other.test; echo; code pastebin.com"
    local running, proxy = pause(keyed.start().script_argv(script .. PAUSE .. script))
    assert.is_true(process.signal(proxy, "sigkill"))
    await_end(proxy)
    local answers = "welcome\n198.51.100.11 80\n403 "
    expect.contains(keyed.prints(answers .. "paused\n" .. answers, resume(running)).stderr, "The proxy has ended")
  end)

  it("does not exist under the open network unless a credential has a value", function()
    local rig = keyed.start()
    vim.env.API_KEY = nil
    local script = 'echo "${HTTPS_PROXY-unset} $SSL_CERT_FILE"' .. PAUSE
    local running, proxy = pause(rig.script_argv(script, { net = { mode = "open" } }))
    assert.is_nil(proxy)
    keyed.prints(("unset %s\npaused\n"):format(rig.authority.certificate), resume(running))
  end)
end)

describe("under the open network, the proxy #root", function()
  local function as(user, argv)
    return vim.list_extend({ "setpriv", "--reuid=" .. user, "--regid=" .. floor.USER, "--clear-groups" }, argv)
  end

  --- Returns the proxy's id, and its URL.
  local function start()
    vim.env.API_KEY = keyed.KEY
    floor.hand_over()
    local argv = vim.list_extend({ process.PROGRAM, "run" }, keyed.flags({ credentials = keyed.CREDENTIALS }, { "--" }))
    local running, proxy = pause(as(floor.USER, vim.list_extend(argv, process.sh('echo "$HTTPS_PROXY"' .. PAUSE))))
    world.defer(function()
      resume(running)
    end)
    return proxy, running.stdout():match("^%S+")
  end

  it("has no variables and no files, and its own user cannot read its memory", function()
    local directory = "/proc/" .. start()
    assert.equal("", fs.read(directory .. "/environ"))
    assert.equal("/", vim.uv.fs_readlink(directory .. "/cwd"))
    local descriptors = vim.fn.readdir(directory .. "/fd")
    assert.is_true(#descriptors > 0)
    for _, descriptor in ipairs(descriptors) do
      local target = vim.uv.fs_readlink(directory .. "/fd/" .. descriptor)
      assert.is_truthy(target:find("^[%a_]+:") or target:find("^/memfd:") or target == "/dev/null", target)
    end
    expect.contains(process.run(as(floor.USER, { "cat", directory .. "/mem" })).stderr, "Permission denied")
  end)

  it("serves its own user and no other", function()
    local server, address = http.serve(function()
      return { "served" }
    end)
    world.defer(function()
      server:close()
    end)
    local argv = { "curl", "-sS", "-m", "10", "--noproxy", "", "--proxy", select(2, start()), address }
    keyed.prints("served", process.run(as(floor.USER, argv)))
    assert.not_equal("served", process.run(as("65534", argv)).stdout)
  end)
end)
