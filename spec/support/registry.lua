-- Package registries on loopback. Those for npm and Python have one package, "sample", whose release 1.0.0
-- is 100 days old and whose release 2.0.0 is 3 days old.

local fs = require("spec.support.fs")
local git = require("spec.support.git")
local http = require("spec.support.http")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

local AGES = { ["1.0.0"] = 100, ["2.0.0"] = 3 }

local function released(version)
  return os.date("!%Y-%m-%dT%H:%M:%S.000Z", os.time() - AGES[version] * 86400)
end

local function serve(routes)
  local server, host = http.serve(function(target)
    return routes[target] or { "", status = 404 }
  end)
  world.defer(function()
    server:close()
  end)
  return "http://" .. host
end

--- The package has one program, which prints its version. Returns the registry's address.
function M.npm()
  local routes, listing = {}, { name = "sample", ["dist-tags"] = { latest = "2.0.0" }, versions = {}, time = {} }
  local url = serve(routes)
  for version in pairs(AGES) do
    local directory, path = world.outside .. "/" .. version, "/sample/-/sample-" .. version .. ".tgz"
    local manifest = { name = "sample", version = version, bin = { sample = "cli" } }
    fs.write(directory .. "/package/package.json", vim.json.encode(manifest))
    fs.write(directory .. "/package/cli", ("#!/usr/bin/env node\nconsole.log(%q)\n"):format(version), "755")
    routes[path] = { process.run({ "tar", "-C", directory, "-cz", "package" }).stdout }
    local shasum = process.output({ "sha1sum", fs.write(directory .. ".tgz", routes[path][1]) }):match("^%x+")
    manifest.dist = { tarball = url .. path, shasum = shasum }
    listing.versions[version], listing.time[version] = manifest, released(version)
  end
  routes["/sample"] = http.json(listing)
  return url
end

--- Makes a wheel in world.outside, whose module prints its version. Returns the file's name.
function M.wheel(version, package)
  package = package or "sample"
  local stem = package .. "-" .. version
  local name, info = stem .. "-py3-none-any.whl", stem .. ".dist-info"
  local directory = world.outside .. "/" .. info
  fs.write(directory .. "/METADATA", "Metadata-Version: 2.1\nName: " .. package .. "\nVersion: " .. version .. "\n")
  fs.write(directory .. "/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
  fs.write(directory .. "/RECORD", "")
  fs.write(world.outside .. "/" .. package .. ".py", ("print(%q)"):format(version))
  process.output({ "/usr/bin/python3", "-m", "zipfile", "-c", name, info, package .. ".py" }, { cwd = world.outside })
  return name
end

--- Serves the packages named, or else "sample". Returns the address of the index.
function M.python(...)
  local routes = {}
  local url = serve(routes)
  for _, package in ipairs(... and { ... } or { "sample" }) do
    local files = {}
    for version in pairs(AGES) do
      local name = M.wheel(version, package)
      routes["/" .. name] = { fs.read(world.outside .. "/" .. name) }
      local file = { filename = name, url = url .. "/" .. name, hashes = vim.empty_dict() }
      table.insert(files, vim.tbl_extend("error", file, { ["upload-time"] = released(version) }))
    end
    local listing = { meta = { ["api-version"] = "1.1" }, name = package, files = files, versions = vim.tbl_keys(AGES) }
    routes["/simple/" .. package .. "/"] = http.json(listing, "application/vnd.pypi.simple.v1+json")
  end
  return url .. "/simple"
end

--- An index with the crate "sample" 1.0.0, whose VERSION says so. Returns its address. Debian 12's cargo has no sparse
--- protocol, so it is a repository of plain files, which needs net.git-fetch-with-cli.
function M.cargo()
  local routes, directory = {}, world.root .. "/crate"
  local url = serve(routes)
  fs.write(directory .. "/sample-1.0.0/Cargo.toml", '[package]\nname = "sample"\nversion = "1.0.0"\n')
  fs.write(directory .. "/sample-1.0.0/src/lib.rs", 'pub const VERSION: &str = "1.0.0";')
  local sum = process.output(process.sh("tar -czf crate sample-1.0.0 && sha256sum crate"), { cwd = directory })
  routes["/crates/sample/1.0.0/download"] = { fs.read(directory .. "/crate") }
  local release = { name = "sample", vers = "1.0.0", deps = {}, features = vim.empty_dict(), cksum = sum:match("%x+") }
  local index = git.init(directory .. "/index")
  fs.write(index .. "/config.json", vim.json.encode({ dl = url .. "/crates" }))
  fs.write(index .. "/sa/mp/sample", vim.json.encode(release))
  process.output(process.sh("git add . && git commit -qm sample && git update-server-info"), { cwd = index })
  for name, kind in vim.fs.dir(index .. "/.git", { depth = 3 }) do
    routes["/index/" .. name] = kind == "file" and { fs.read(index .. "/.git/" .. name) } or nil
  end
  routes["/index/info/refs?service=git-upload-pack"] = routes["/index/info/refs"]
  return url .. "/index"
end

--- A module proxy with example.test/sample v1.0.0, whose Version says so. Returns the proxy's address.
function M.go()
  local directory, manifest = world.root .. "/module", "module example.test/sample\n"
  local source = "example.test/sample@v1.0.0/sample.go"
  fs.write(directory .. "/" .. source, 'package sample\nconst Version = "1.0.0"\n')
  local zip = 'import sys, zipfile; zipfile.ZipFile("sample.zip", "w").write(sys.argv[1])'
  process.output({ "/usr/bin/python3", "-c", zip, source }, { cwd = directory })
  return serve({
    ["/example.test/sample/@v/list"] = { "v1.0.0\n" },
    ["/example.test/sample/@v/v1.0.0.info"] = http.json({ Version = "v1.0.0", Time = released("1.0.0") }),
    ["/example.test/sample/@v/v1.0.0.mod"] = { manifest },
    ["/example.test/sample/@v/v1.0.0.zip"] = { fs.read(directory .. "/sample.zip") },
  })
end

return M
