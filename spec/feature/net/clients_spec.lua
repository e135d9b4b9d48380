-- Clients that know nothing of the proxy's variables reach what is allowed, and nothing else.

local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local maven = require("spec.support.maven")
local network = require("spec.support.network")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local NET = { mode = "proxied", block = { "*" }, except = { "allowed.test" } }

local function run(rig, profile, script)
  return process.run(rig.argv(network.flags(NET, { "--profile", profile }), process.sh(script)))
end

for _, profile in ipairs({ "default", "hardened" }) do
  it("Node's fetch, http, https and sockets go through the proxy under " .. profile, function()
    requires("node")
    local rig = network.start({ tls = true })
    vim.env.NODE_EXTRA_CA_CERTS, vim.env.NODE_OPTIONS = rig.certificate, "--title=mine"
    fs.write(
      "main.mjs",
      [[
        import http from "http"; import https from "https"; import net from "net";
        import { text } from "stream/consumers";
        const get = (module, url) =>
          new Promise((done, fail) => module.get(url, (r) => done(text(r))).on("error", fail));
        const own = http.createServer((_, reply) => reply.end("own")).listen(3000).unref();
        console.log(await (await fetch("https://allowed.test/")).text());
        console.log(await get(http, "http://allowed.test:8080/"), await get(https, "https://allowed.test/"));
        console.log(await text(net.connect(7, "allowed.test").end("raw")), await get(http, "http://localhost:3000/"));
        console.log(process.title, await fetch("https://other.test/").catch(() => "refused"));
      ]]
    )
    local result = run(rig, profile, "node main.mjs")
    assert.equal(
      "198.51.100.10 443\n198.51.100.10 8080 198.51.100.10 443\nraw|end own\nmine refused\n",
      result.stdout,
      result.stderr
    )
    expect.contains(result.stderr, "refused a connection to other.test:443")
  end)
end

it("Node's script leaves a program its own lookup and its own SOCKS_PROXY", function()
  requires("node")
  fs.write(
    "main.js",
    [[
      const http = require("http");
      const get = (url, address) => {
        const lookup = (_, { all }, found) => (all ? found(null, [{ address, family: 4 }]) : found(null, address, 4));
        return new Promise((done) => http.get(url, { lookup }, (reply) => reply.on("data", (d) => done(`${d}`))));
      };
      http.createServer((_, reply) => reply.end("own")).listen(3000, "127.0.0.1", async () => {
        console.log(await get("http://made-up.test:3000/", "127.0.0.1"));
        console.log(await get("http://allowed.test/", "198.51.100.10"));
      }).unref();
    ]]
  )
  local result = run(network.start(), "default", "SOCKS_PROXY=127.0.0.1:9 node main.js")
  assert.equal("own\n198.51.100.10 80\n", result.stdout, result.stderr)
end)

it("the login of the host's proxy stays outside when the sandbox has its own", function()
  vim.env.ftp_proxy = "http://me:hunter2@proxy.invalid"
  local script = "cat /proc/[0-9]*/environ 2>/dev/null | grep -ac 'hunte[r]2'; echo $ftp_proxy"
  assert.equal("0\nhttp://proxy.invalid\n", run(network.start(), "default", script).stdout)
end)

it("axios does its own TLS, and checks the certificate", function()
  requires("node")
  local axios = vim.uv.fs_realpath(world.checkout .. "/.tools/npm/js/node_modules/axios")
  if not axios then
    world.skip("axios is not installed")
  end
  local rig = network.start({ tls = true })
  local program = 'require(%q).get("https://allowed.test/").then((r) => r.data, (e) => e.code).then(console.log)'
  fs.write("main.js", program:format(axios .. "/dist/node/axios.cjs"))
  local result = run(rig, "default", "node main.js; NODE_EXTRA_CA_CERTS=" .. rig.certificate .. " node main.js")
  assert.same({ "DEPTH_ZERO_SELF_SIGNED_CERT\n198.51.100.10 443\n", "" }, { result.stdout, result.stderr })
end)

it("what is meant for TLS is never sent on in clear", function()
  local rig = network.start()
  local result = rig.run(NET, 'curl -s --noproxy "*" --request-target https://allowed.test:80/ "$http_proxy"')
  expect.contains(result.stdout, "nothing was sent to allowed.test:80")
  assert.not_matches("http", rig.log())
end)

it("Java and Maven go through the proxy, and say nothing of it", function()
  requires("javac")
  local rig = network.start()
  fs.write(rig.www .. maven.PATH, maven.POM)
  maven.project("http://allowed.test:8080")
  fs.write(
    "Get.java",
    [[class Get { public static void main(String[] words) throws Exception {
      System.out.write(java.net.URI.create("http://allowed.test/").toURL().openStream().readAllBytes());
    } }]]
  )
  local result = run(rig, "hardened", maven.BUILD .. " >&2 && java -XX:TieredStopAtLevel=1 Get.java")
  assert.same({ 0, "198.51.100.10 80", "" }, { result.code, result.stdout, (result.stderr:gsub("\27%[0m", "")) })
end)

it("Yarn 4 goes through the proxy", function()
  local rig = network.start()
  require("spec.support.yarn").project("http://allowed.test")
  fs.write(
    rig.www .. "/sample",
    '{ "name": "sample", "dist-tags": { "latest": "7.0.0" }, "versions": { "7.0.0": {} } }'
  )
  local result = run(rig, "default", "yarn npm info sample --fields version --json")
  expect.contains(result.stdout, "7.0.0")
end)
