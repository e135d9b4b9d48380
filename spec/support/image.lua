-- The image commands in real podman, with every address pointing at image_services.
--
--   before_each(image.use)   teardown(image.finish)

local assert = require("luassert")
local fs = require("spec.support.fs")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local services = require("spec.support.image_services")
local world = require("spec.support.world")

local M = {}

--- The specs' base, with this machine's node and npm. Its apt knows only the services' mirror and key.
M.BASE = "localhost/base:services"

local prepared = false

--- Makes an image from another with some paths of this machine, and more lines of a Containerfile.
function M.derive(name, from, paths, files, more)
  local context = fs.mkdir(world.root .. "/context")
  local list = fs.write(context .. "/list", table.concat(paths, "\n"))
  process.output({ "tar", "-cf", context .. "/host.tar", "--files-from", list })
  local lines = { "FROM " .. from, "ADD host.tar /", more or "" }
  for path, text in pairs(files) do
    fs.write(context .. "/" .. vim.fs.basename(path), text, "644")
    table.insert(lines, ("COPY %s %s"):format(vim.fs.basename(path), path))
  end
  fs.write(context .. "/Containerfile", table.concat(lines, "\n"))
  podman.output("build", "--quiet", "--layers=false", "--pull=never", "--network=none", "--tag", name, context)
end

local function node_paths()
  local node, npm = vim.uv.fs_realpath(requires("node")), vim.uv.fs_realpath(requires("npm"))
  local paths = { node, vim.fs.dirname(vim.fs.dirname(npm)) }
  if npm:find("^/usr/share/nodejs/") then -- Debian's is in many parts
    paths[2] = "/usr/share/nodejs"
    for library in process.output({ "ldd", node }):gmatch("=> (%S+)") do
      local real = vim.uv.fs_realpath(library)
      vim.list_extend(paths, { real, vim.fs.dirname(real) .. "/" .. vim.fs.basename(library) })
    end
  end
  return paths, ("ln -s %s /usr/local/bin/npm; ln -s %s /usr/local/bin/node"):format(npm, node)
end

local function prepare(with_node)
  local facts = ". /etc/os-release; echo $VERSION_CODENAME; dpkg --print-architecture"
  local suite, architecture = unpack(vim.split(M.inside(podman.BASE, facts), "\n"))
  local paths, links = { "/etc/shells" }, "true"
  if with_node then
    paths, links = node_paths()
  end
  M.architecture = architecture
  M.derive(M.BASE, podman.BASE, paths, {
    ["/etc/apt/trusted.gpg.d/services.asc"] = services.debian(suite, architecture),
    ["/etc/apt/sources.list"] = ("deb %s/mirror %s main\n"):format(services.url, suite),
  }, "ENV npm_config_fetch_retries=0\nRUN rm -f /etc/apt/sources.list.d/*; " .. links)
  services.uv()
end

--- With `with_node`, the base can install from npm.
function M.use(with_node)
  podman.use()
  requires("gpg")
  services.use()
  vim.env.npm_config_registry = services.url .. "/npm/"
  local registries = ('[[registry]]\nlocation = "%s"\ninsecure = true\n'):format(services.host)
  vim.env.CONTAINERS_REGISTRIES_CONF = fs.write(world.root .. "/registries.conf", registries)
  if not prepared then
    prepare(with_node == true)
    prepared = true
  end
end

function M.finish()
  services.finish()
  podman.finish()
end

function M.with(settings, more)
  return vim.tbl_extend("force", settings, more)
end

--- The config for an image of the base alone, changed by `settings`: keys of sandbox.image, and `days`.
function M.config(settings)
  local url = services.url
  local plain = { base = M.BASE, packages = {}, agents = {}, uv = false, registry = services.host }
  local addresses = { hub = url .. "/hub", snapshot = url .. "/snapshot", pypi = url .. "/simple" }
  local keys = vim.tbl_extend("force", plain, addresses, { pypi_files = url .. "/files" }, settings or {})
  local policy = keys.days and { cooldown_days = keys.days }
  keys.days = nil
  return { image = keys, policy = policy }
end

--- The same, as flags.
function M.flags(settings)
  local flags = {}
  for section, keys in pairs(M.config(settings)) do
    for key, value in pairs(keys) do
      vim.list_extend(flags, { "--set", ("%s.%s=%s"):format(section, key, vim.json.encode(value)) })
    end
  end
  return flags
end

--- The argv of `flemma-sandbox image WORDS...`.
function M.argv(words, settings)
  return vim.list_extend({ process.PROGRAM, "image", unpack(vim.split(words, " ")) }, M.flags(settings))
end

local function succeed(words, settings)
  local result = process.run(M.argv(words .. " --json", settings))
  assert.equal(0, result.code, result.stderr)
  return vim.json.decode(result.stdout), result.stderr
end

--- Builds, and returns the report and the progress.
function M.build(settings, flag)
  return succeed(flag and "build " .. flag or "build", settings)
end

--- Locks, and returns the lock, the progress and the file's path.
function M.lock(settings)
  local report, progress = succeed("lock", settings)
  return vim.json.decode(fs.read(report.path)), progress, report.path
end

--- Runs a verb that must fail with status 3, and returns what it said.
function M.refusal(verb, settings)
  local result = process.run(M.argv(verb, settings))
  assert.same({ 3, "" }, { result.code, result.stdout }, result.stderr)
  return result.stderr
end

--- What a shell script prints in an image, as somebody who cannot change it.
function M.inside(name, script)
  local options = { "--rm", "--pull=never", "--network=none", "--read-only", "--user=1234:1234", "--env=HOME=/tmp" }
  return podman.output("run", unpack(vim.list_extend(options, { name, "sh", "-ec", script })))
end

--- The ids and names of all images, those without a name too.
function M.all()
  return podman.output("images", "--all", "--format={{.ID}} {{.Repository}}")
end

return M
