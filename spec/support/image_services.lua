-- Every service that an image is built from, on one loopback port that lasts for a spec file. Replies have the fields
-- that each service documents. Of everything there is a release that is 100 days old, and one that is 3 days old.
--
--   /hub        Docker Hub's API          /v2         an OCI registry
--   /snapshot   snapshot.debian.org       /mirror     today's Debian
--   /npm        an npm registry           /simple     a Python index (PEP 691 and 700), with its files in /files

local fs = require("spec.support.fs")
local http = require("spec.support.http")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

local OLD, YOUNG = 100, 3
local RELEASES = { ["1.0.0"] = OLD, ["2.0.0"] = YOUNG }
local directory = vim.env.SPEC_DIRECTORY .. "/services"
local routes, held, server = {}, {}, nil

--- Paths that have been asked for, and what to answer instead for those that match a pattern: a reply, or a function
--- that gives one or nil. A reply is { body, status = 200, type = ..., headers = {} }, or
--- { held = true } for none until `hang_up`.
M.asked, M.overrides = {}, {}

function M.ago(days, format)
  return os.date(format or "!%Y-%m-%dT%H:%M:%S.123456Z", os.time() - days * 86400)
end

function M.stamp(days)
  return M.ago(days, "!%Y%m%dT024512Z")
end

M.json = http.json

local function sha256(bytes)
  return process.output({ "sha256sum", fs.write(directory .. "/summed", bytes) }):sub(1, 64)
end

local function answer(target)
  local path, query = vim.uri_decode(target):match("^([^?]*)%??(.*)")
  local parameters = {}
  for key, value in query:gmatch("([^&=]+)=([^&]*)") do
    parameters[key] = value
  end
  table.insert(M.asked, vim.uri_decode(target))
  local function evaluate(route)
    if type(route) == "function" then
      return route(parameters)
    end
    return route
  end
  for pattern, override in pairs(M.overrides) do
    local reply = path:find(pattern) and evaluate(override)
    if reply then
      return reply
    end
  end
  return evaluate(routes[path]) or { '{"message":"not found"}', status = 404 }
end

local function answer_or_hold(target, client)
  local reply = answer(target)
  if reply.held then
    table.insert(held, client)
    return nil
  end
  return reply
end

--- An entry of Docker Hub's list of tags.
function M.tag(name, days, digest)
  local pushed = M.ago(days)
  local image = { architecture = "amd64", os = "linux", variant = vim.NIL, status = "active", last_pushed = pushed }
  return {
    name = name,
    digest = digest or "sha256:" .. ("0"):rep(64),
    last_updated = pushed,
    tag_last_pushed = pushed,
    tag_last_pulled = vim.NIL,
    tag_status = "active",
    images = { image },
    full_size = 123456,
    v2 = true,
  }
end

--- Lists these tags, latest first, for library/node.
function M.hub(tags)
  local path = "/hub/v2/namespaces/library/repositories/node/tags"
  routes[path] = function(query)
    local page, size = tonumber(query.page or 1), math.min(tonumber(query.page_size or 10), 100)
    local named = vim.tbl_filter(function(tag)
      return tag.name:find(query.name or "", 1, true) ~= nil
    end, tags)
    local following = page * size < #named and ("%s%s?page=%d&page_size=%d"):format(M.url, path, page + 1, size)
    local results = vim.list_slice(named, (page - 1) * size + 1, page * size)
    return M.json({ count = #named, next = following or vim.NIL, previous = vim.NIL, results = results })
  end
  for _, tag in ipairs(tags) do
    routes[path .. "/" .. tag.name] = M.json(tag)
  end
end

--- Serves library/node:TAG, made of layers that podman has already. Returns its digest.
function M.registry(tag, layers, architecture)
  local settings = { Env = { "PATH=/usr/local/bin:/usr/bin:/bin", "BASE_TAG=" .. tag } }
  local rootfs = { type = "layers", diff_ids = layers }
  local config = vim.json.encode({ architecture = architecture, os = "linux", config = settings, rootfs = rootfs })
  local manifest = {
    schemaVersion = 2,
    mediaType = "application/vnd.oci.image.manifest.v1+json",
    config = { mediaType = "application/vnd.oci.image.config.v1+json", size = #config },
    layers = vim.tbl_map(function(layer)
      return { mediaType = "application/vnd.oci.image.layer.v1.tar", digest = layer, size = 1 }
    end, layers),
  }
  manifest.config.digest = "sha256:" .. sha256(config)
  local reply = M.json(manifest, manifest.mediaType)
  local digest = "sha256:" .. sha256(reply[1])
  routes["/v2/"] = { "{}" }
  routes["/v2/library/node/blobs/" .. manifest.config.digest] = { config }
  routes["/v2/library/node/manifests/" .. digest], routes["/v2/library/node/manifests/" .. tag] = reply, reply
  return digest
end

local function deb(name, version, depends)
  local root = ("%s/%s_%s"):format(directory, name, version)
  local control = "Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: Nobody\n%sDescription: a sample\n"
  control = control:format(name, version, depends and "Depends: " .. depends .. "\n" or "")
  fs.write(root .. "/DEBIAN/control", control)
  fs.chmod(fs.script(root .. "/usr/bin/" .. name, "echo " .. version), "4755")
  process.output({ "dpkg-deb", "--root-owner-group", "-Znone", "--build", root })
  local bytes, path = fs.read(root .. ".deb"), ("pool/%s_%s_all.deb"):format(name, version)
  local entry = ("%sFilename: %s\nSize: %d\nSHA256: %s\n\n"):format(control, path, #bytes, sha256(bytes))
  return { path = path, bytes = bytes, entry = entry }
end

local function gpg(arguments, input)
  local home = fs.mkdir(directory .. "/gpg", "700")
  local argv = vim.list_extend({ "gpg", "--homedir", home, "--batch", "--quiet", "--passphrase", "" }, arguments)
  return process.output(argv, { stdin = input }) .. "\n"
end

local function publish(root, suite, architecture, debs, more)
  local index, name = "", ("main/binary-%s/Packages"):format(architecture)
  for _, package in ipairs(debs) do
    index = index .. package.entry
    routes[root .. "/" .. package.path] = { package.bytes }
  end
  local release = "Codename: %s\nDate: %s\n%sArchitectures: %s\nComponents: main\nSHA256:\n %s %d %s\n"
  local date = M.ago(OLD, "!%a, %d %b %Y %H:%M:%S UTC")
  release = release:format(suite, date, more or "", architecture, sha256(index), #index, name)
  routes[("%s/dists/%s/%s"):format(root, suite, name)] = { index }
  routes[("%s/dists/%s/InRelease"):format(root, suite)] = { gpg({ "--clearsign" }, release) }
end

--- Signed archives of "greeter", which is setuid and needs "greeting". The old snapshot has greeter 1.0, and
--- greeting 1.0 with 1.1 as a security update; the young one and the mirror have 2.0 of both. Returns the public key.
function M.debian(suite, architecture)
  gpg({ "--quick-generate-key", "archive@example.test", "ed25519", "sign", "never" })
  local young = { deb("greeter", "2.0", "greeting"), deb("greeting", "2.0") }
  local expired = M.ago(1, "!Valid-Until: %a, %d %b %Y %H:%M:%S UTC\n")
  for days, debs in pairs({ [OLD] = { deb("greeter", "1.0", "greeting"), deb("greeting", "1.0") }, [YOUNG] = young }) do
    local security = "/snapshot/archive/debian-security/" .. M.stamp(days + 1)
    publish("/snapshot/archive/debian/" .. M.stamp(days), suite, architecture, debs)
    publish("/snapshot/archive/debian/" .. M.stamp(days), suite .. "-updates", architecture, {}, expired)
    publish(security, suite .. "-security", architecture, { deb("greeting", "1.1") }, expired)
  end
  publish("/mirror", suite, architecture, young)
  routes["/snapshot/mr/timestamp/"] = function()
    local result = {
      ["debian"] = { M.stamp(400), M.stamp(OLD), M.stamp(YOUNG) },
      ["debian-security"] = { M.stamp(401), M.stamp(OLD + 1), M.stamp(YOUNG + 1) },
    }
    return M.json({ _comment = "foo", result = result })
  end
  local key = gpg({ "--armor", "--export" })
  process.output({ "gpgconf", "--homedir", directory .. "/gpg", "--kill", "all" })
  return key
end

--- A package in the npm registry. `files` may hold $VERSION. Returns its listing, which a spec may change.
function M.npm(name, manifest, files)
  local listing = { name = name, ["dist-tags"] = { latest = "2.0.0" }, versions = {}, time = {} }
  for version, days in pairs(RELEASES) do
    local root, path = directory .. "/npm", ("/npm/%s/-/%s-%s.tgz"):format(name, vim.fs.basename(name), version)
    local release = vim.tbl_extend("error", manifest, { name = name, version = version })
    fs.remove(root)
    fs.write(root .. "/package/package.json", vim.json.encode(release))
    for file, text in pairs(files) do
      fs.write(root .. "/package/" .. file, (text:gsub("%$VERSION", version)), "755")
    end
    process.output({ "tar", "-czf", "packed", "package" }, { cwd = root })
    local sum = process.output(process.sh("openssl dgst -sha512 -binary packed | base64 -w0"), { cwd = root })
    routes[path] = { fs.read(root .. "/packed") }
    release.dist = { tarball = M.url .. path, integrity = "sha512-" .. sum }
    listing.versions[version], listing.time[version] = release, M.ago(days, "!%Y-%m-%dT%H:%M:%S.000Z")
  end
  routes["/npm/" .. name] = function()
    return M.json(listing)
  end
  return listing
end

--- An entry of a Python index's list of files.
function M.file(name, days, checksum)
  return {
    filename = name,
    url = M.url .. "/files/" .. name,
    hashes = { sha256 = checksum or ("0"):rep(64) },
    ["upload-time"] = M.ago(days),
    ["requires-python"] = ">=3.8",
    ["core-metadata"] = false,
    provenance = vim.NIL,
    size = 1,
    yanked = false,
  }
end

function M.index(name, files)
  local page = { meta = { ["api-version"] = "1.1" }, name = name, files = files, versions = {} }
  return M.json(page, "application/vnd.pypi.simple.v1+json")
end

local function wheel(filename, days, files)
  local root = directory .. "/wheel"
  fs.remove(root)
  for file, text in pairs(files) do
    fs.write(root .. "/" .. file, text, "755")
  end
  local zip = "import sys, zipfile\nwith zipfile.ZipFile('../packed', 'w') as z: [z.write(f) for f in sys.argv[1:]]"
  process.output({ "/usr/bin/python3", "-c", zip, unpack(vim.tbl_keys(files)) }, { cwd = root })
  routes["/files/" .. filename] = { fs.read(directory .. "/packed") }
  return M.file(filename, days, sha256(routes["/files/" .. filename][1]))
end

function M.uv_wheel(version)
  local machine = vim.uv.os_uname().machine
  return ("uv-%s-py3-none-manylinux_2_17_%s.manylinux2014_%s.whl"):format(version, machine, machine)
end

--- Wheels of uv. The program in them prints their version, but the old one's is `real` if that is given.
function M.uv(real)
  local files = {}
  for version, days in pairs(RELEASES) do
    local program = days == OLD and real or "#!/bin/sh\necho " .. version .. "\n"
    table.insert(files, wheel(M.uv_wheel(version), days, { ["uv-" .. version .. ".data/scripts/uv"] = program }))
  end
  routes["/simple/uv/"] = M.index("uv", files)
end

--- A Python package whose program prints its version, and that of the package that it requires, if any.
function M.python(name, program, requirement)
  local files, module = {}, name:gsub("-", "_")
  for version, days in pairs(RELEASES) do
    local info = ("%s-%s.dist-info/"):format(module, version)
    local metadata = ("Metadata-Version: 2.1\nName: %s\nVersion: %s\n"):format(name, version)
    local source = ("def main():\n  print('%s')\n"):format(version)
    local file = wheel(("%s-%s-py3-none-any.whl"):format(module, version), days, {
      [module .. ".py"] = source .. (requirement and ("  __import__('%s').main()\n"):format(requirement) or ""),
      [info .. "METADATA"] = metadata .. (requirement and "Requires-Dist: " .. requirement .. "\n" or ""),
      [info .. "WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
      [info .. "entry_points.txt"] = ("[console_scripts]\n%s = %s:main\n"):format(program, module),
      [info .. "RECORD"] = "",
    })
    file.size = #routes["/files/" .. file.filename][1]
    table.insert(files, file)
  end
  routes["/simple/" .. name .. "/"] = M.index(name, files)
end

--- Starts the server unless it runs, and forgets what was asked and overridden.
function M.use()
  M.asked, M.overrides = {}, {}
  if not server then
    server, M.host = http.serve(answer_or_hold)
    M.url = "http://" .. M.host
  end
end

function M.hang_up()
  M.overrides = {}
  while held[1] do
    table.remove(held):shutdown()
  end
end

function M.finish()
  if server then
    server:close()
  end
end

--- An address that refuses connections until the spec ends: its port is ours, and does not listen.
function M.closed()
  local socket = assert(vim.uv.new_tcp())
  assert(socket:bind("127.0.0.1", 0))
  world.defer(function()
    socket:close()
  end)
  return "http://127.0.0.1:" .. socket:getsockname().port
end

--- How many requests match a pattern.
function M.count(pattern)
  return #vim.tbl_filter(function(path)
    return path:find(pattern) ~= nil
  end, M.asked)
end

return M
