-- A machine with no route and no DNS beyond its company, whose proxy is spec/support/company.py.

local authority = require("spec.support.authority")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local keyed = require("spec.support.keyed")
local network = require("spec.support.network")
local requires = require("spec.support.requires")
local ssh = require("spec.support.ssh")
local world = require("spec.support.world")

local prints = keyed.prints
local LOGIN = "staff:" .. keyed.MARK .. "%3Ap%40ss@"
local WALLED = { walled = true, names = { ["proxy.test"] = "10.9.0.8" } }
local EVERY_PATH = [[
  curl -sS http://allowed.test/; echo
  curl -sS --proxytunnel http://allowed.test:8080/; echo
  curl -sS --proxy "socks5h:${HTTPS_PROXY#http:}" http://other.test/; echo
  ask https://plain.test/; ask https://api.test/]]
local EVERY_ANSWER = "198.51.100.10 80\n198.51.100.10 8080\n198.51.100.11 80\nstranger\nwelcome\n"
local SEARCH = ([[; grep -lsE '%s|c3RhZm[Y]6' /proc/[0-9]*/environ /proc/[0-9]*/cmdline]]):format(keyed.PATTERN)

--- Returns the rig, and a function that lists what the company's proxy has been asked for.
local function start()
  local rig, company, log = keyed.start(WALLED), authority.new("company").trust(), world.root .. "/company.log"
  local leaf, script = company.issue({ "api.test", "plain.test" }), world.checkout .. "/spec/support/company.py"
  rig.serve({ network.PYTHON, script, log, leaf.certificate, leaf.key, rig.authority.certificate }, 3128)
  vim.env.HTTPS_PROXY = "http://" .. LOGIN .. "proxy.test:3128"
  vim.env.http_proxy = vim.env.HTTPS_PROXY
  return rig, function()
    return vim.split(fs.read(log) or "", "\n", { trimempty = true })
  end
end

local function net(settings)
  return { net = vim.tbl_extend("keep", settings, { mode = "proxied" }) }
end

describe("a company's proxy", function()
  it("carries every path under each network, and its password stays outside", function()
    local rig, asked = start()
    for _, case in ipairs({ { "proxied" }, { "filtered" }, { "open" }, { "open", { "--backend", "landlock" } } }) do
      prints(EVERY_ANSWER, rig.script(EVERY_PATH .. SEARCH, net({ mode = case[1] }), case[2]))
    end
    assert.same({ 20, "GET http://allowed.test/", "CONNECT api.test:443" }, { #asked(), asked()[1], asked()[5] })
    assert.equal("", keyed.leaks())
    prints("502 502 ", rig.script("code http://allowed.test/; code http://198.51.100.10/", net({ upstream = false })))
  end)

  it("needs no credential, and its authority is seen under the hardened profile, by Node too", function()
    requires("node")
    local rig, policy = start(), { credentials = { API_KEY = false }, net = {} }
    local script = "curl -sS https://plain.test/" .. SEARCH
    vim.env.API_KEY = nil
    prints("stranger\n", rig.script(script, policy))
    script = script .. [[; node -e 'fetch("https://plain.test/").then((reply) => console.log(reply.status))']]
    prints("stranger\n401\n", rig.script(script, policy, { "--profile", "hardened" }))
  end)

  it("carries ssh", function()
    local rig, asked = start()
    ssh.server("0.0.0.0:2222", ssh.key(world.project .. "/user"), rig.there)
    local script =
      "ssh -i user -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -p 2222 allowed.test echo in"
    prints("in\n", rig.script(script))
    assert.same({ "CONNECT allowed.test:2222" }, asked())
  end)

  it("may speak SOCKS5", function()
    local rig, asked = start()
    vim.env.HTTPS_PROXY, vim.env.http_proxy, vim.env.ALL_PROXY = nil, nil, "socks5h://" .. LOGIN .. "proxy.test"
    prints(EVERY_ANSWER .. "502 ", rig.script(EVERY_PATH .. "; code http://forbidden.test/" .. SEARCH))
    assert.same({ "SOCKS allowed.test:80", "SOCKS api.test:443" }, { asked()[1], asked()[5] })
  end)

  it("is not asked for what our rules block, by name or by address", function()
    local rig, asked = start()
    local script = [[for host in other.test pastebin.com allowed.test:25 intranet.test 10.9.0.5 proxy.test:3128; do
      code "http://$host/"; code --proxytunnel -w '%{http_connect} ' "http://$host/"
    done]]
    prints(("403 "):rep(12), rig.script(script, net({ block = { "other.test" } })))
    assert.same({}, asked())
  end)

  it("is passed over for the hosts in NO_PROXY", function()
    local rig, asked = start()
    local script = "curl -sS http://www.intranet.test/ http://10.9.0.5:8080/ http://allowed.test/"
    vim.env.NO_PROXY = "localhost, .intranet.test,10.9.0.0/24"
    for _, policy in ipairs({ net({ except = { "10.9.0.5" } }), net({ mode = "open" }) }) do
      prints("10.9.0.5 8010.9.0.5 8080198.51.100.10 80", rig.script(script, policy))
    end
    assert.same({ "GET http://allowed.test/", "GET http://allowed.test/" }, asked())
  end)

  it("is named when it refuses, rejects the password or is down, and no password is shown", function()
    local rig = start()
    local function answer(host)
      local result =
        rig.script(("printf 'CONNECT %s:443 HTTP/1.1\\r\\n\\r\\n' | socat -t 9 - TCP:${HTTPS_PROXY#*//}"):format(host))
      assert.not_matches(keyed.MARK, result.stdout .. result.stderr)
      return result.stdout
    end
    expect.contains(answer("forbidden.test"), "HTTP/1.1 502", "451", "proxy.test")
    vim.env.HTTPS_PROXY = "http://staff:" .. keyed.MARK .. "@proxy.test:3128"
    expect.contains(answer("plain.test"), "HTTP/1.1 502", "407", "proxy.test")
    vim.env.HTTPS_PROXY = "http://" .. LOGIN .. "proxy.test:3129"
    expect.contains(answer("plain.test"), "HTTP/1.1 502", "proxy.test:3129")
  end)

  it("is gone around when it refuses a port that is not the web's, unless the policy names it", function()
    local rig, asked = start()
    local script = "for port in 80 8080; do curl -fsp http://forbidden.intranet.test:$port/ || printf 'no '; done"
    prints("no 10.9.0.5 8080", rig.script(script, net({ except = { "10.9.0.5" } })))
    assert.equal(2, #asked())
    prints("no no ", rig.script(script, net({ except = { "10.9.0.5" }, upstream = "http://proxy.test:3128" })))
  end)

  it("gets no key if it signs with an authority that the machine does not trust", function()
    local rig = start()
    rig.authority.trust()
    prints("502 ", rig.script("code https://api.test/"))
    assert.same({}, rig.requests())
  end)
end)

it("tinyproxy carries every path, when policy.net.upstream names it", function()
  local program, rig = requires("tinyproxy"), keyed.start(WALLED)
  rig.serve({ program, "-d", "-c", fs.write(world.outside .. "/tinyproxy.conf", "Port 8888\nListen 10.9.0.8\n") }, 8888)
  vim.env.HTTPS_PROXY = "http://proxy.test:9"
  prints(EVERY_ANSWER, rig.script(EVERY_PATH, net({ upstream = "http://proxy.test:8888" })))
end)
