-- A package registry on loopback, for npm's protocol and Python's. It has one package, "sample", whose release 1.0.0
-- is 100 days old and whose release 2.0.0 is 3 days old.

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

local AGES = { ["1.0.0"] = 100, ["2.0.0"] = 3 }

local function released(version)
  return os.date("!%Y-%m-%dT%H:%M:%S.000Z", os.time() - AGES[version] * 86400)
end

local function serve(routes)
  local server = assert(vim.uv.new_tcp())
  assert(server:bind("127.0.0.1", 0))
  assert(server:listen(16, function()
    local client, request = assert(vim.uv.new_tcp()), ""
    server:accept(client)
    client:read_start(function(_, chunk)
      request = request .. (chunk or "")
      if chunk and not request:find("\r\n\r\n", 1, true) then
        return
      end
      client:read_stop()
      local route = routes[request:match("^%u+ (%S+)")] or { "text/plain", "", status = 404 }
      local head = "HTTP/1.1 %d X\r\nContent-Type: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
      local body = vim.startswith(request, "HEAD") and "" or route[2]
      client:write(head:format(route.status or 200, route[1], #route[2]) .. body, function()
        client:close()
      end)
    end)
  end))
  world.defer(function()
    server:close()
  end)
  return "http://127.0.0.1:" .. server:getsockname().port
end

--- The package has one program, which prints its version. Returns the registry's address.
function M.npm()
  local routes, listing = {}, { name = "sample", ["dist-tags"] = { latest = "2.0.0" }, versions = {}, time = {} }
  local url = serve(routes)
  for version in pairs(AGES) do
    local directory, path = world.outside .. "/" .. version, "/sample/-/sample-" .. version .. ".tgz"
    local manifest = { name = "sample", version = version, bin = { sample = "cli" } }
    fs.write(directory .. "/package/package.json", vim.json.encode(manifest))
    fs.script(directory .. "/package/cli", "echo " .. version)
    routes[path] = { "application/gzip", process.run({ "tar", "-C", directory, "-cz", "package" }).stdout }
    manifest.dist = { tarball = url .. path }
    listing.versions[version], listing.time[version] = manifest, released(version)
  end
  routes["/sample"] = { "application/json", vim.json.encode(listing) }
  return url
end

--- Makes a wheel in world.outside, whose module prints its version. Returns the file's name.
function M.wheel(version)
  local name, info = "sample-" .. version .. "-py3-none-any.whl", "sample-" .. version .. ".dist-info"
  local directory = world.outside .. "/" .. info
  fs.write(directory .. "/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: " .. version .. "\n")
  fs.write(directory .. "/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
  fs.write(directory .. "/RECORD", "")
  fs.write(world.outside .. "/sample.py", ("print(%q)"):format(version))
  process.output({ "/usr/bin/python3", "-m", "zipfile", "-c", name, info, "sample.py" }, { cwd = world.outside })
  return name
end

--- Returns the address of the index.
function M.python()
  local routes, files = {}, {}
  local url = serve(routes)
  for version in pairs(AGES) do
    local name = M.wheel(version)
    routes["/" .. name] = { "application/zip", fs.read(world.outside .. "/" .. name) }
    local file = { filename = name, url = url .. "/" .. name, hashes = vim.empty_dict() }
    table.insert(files, vim.tbl_extend("error", file, { ["upload-time"] = released(version) }))
  end
  local listing = { meta = { ["api-version"] = "1.1" }, name = "sample", files = files, versions = vim.tbl_keys(AGES) }
  routes["/simple/sample/"] = { "application/vnd.pypi.simple.v1+json", vim.json.encode(listing) }
  return url .. "/simple"
end

return M
