-- Real podman, rootless unless the spec is root's, with a store that lasts for one spec file.
--
--   before_each(podman.use)   teardown(podman.finish)

local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

--- Debian, with git, python3 and apt.
M.BASE = "localhost/base:spec"

local directory = vim.env.SPEC_DIRECTORY .. "/podman"
local variables = {
  CONTAINERS_CONF = directory .. "/containers.conf",
  CONTAINERS_STORAGE_CONF = directory .. "/storage.conf",
  XDG_RUNTIME_DIR = vim.env.XDG_RUNTIME_DIR,
}

-- crun refuses a machine with both versions of cgroups. Root's defaults are limits that it may be unable to raise.
local CONTAINERS = [[
[containers]
default_ulimits = ["nofile=8192:8192", "nproc=8192:8192"]
[network]
network_config_dir = "$/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
tmp_dir = "$/tmp"
image_copy_tmp_dir = "$"
]]
local STORAGE = [[
[storage]
driver = "overlay"
runroot = "$/run"
graphroot = "$/store"
rootless_storage_path = "$/store"
]]

local started = false

--- Runs podman, which must succeed, and returns its output.
function M.output(...)
  return process.output({ "podman", "--log-level=error", ... })
end

--- Points this spec's environment at the store, which holds M.BASE.
function M.use()
  requires("podman")
  local image = world.checkout .. "/.tools/base.tar"
  if not vim.uv.fs_stat(image) then
    world.skip("there is no base image; run scripts/install optional")
  end
  for name, value in pairs(variables) do
    vim.env[name] = value
  end
  if not started then
    started = true
    fs.write(variables.CONTAINERS_CONF, (CONTAINERS:gsub("%$", directory)))
    fs.write(variables.CONTAINERS_STORAGE_CONF, (STORAGE:gsub("%$", directory)))
    M.output("import", "--quiet", image, M.BASE)
  end
end

--- The ids of all containers, running or not.
function M.containers()
  return vim.split(M.output("ps", "--all", "--quiet"), "\n", { trimempty = true })
end

--- Removes the store, whose files belong to subordinate ids, and ends the process that holds their namespace.
function M.finish()
  if not started then
    return
  end
  local function run(...)
    vim.system({ ... }, { env = variables }):wait(60000)
  end
  run("podman", "rm", "--all", "--force", "--time", "0")
  local clear = 'umount "$1/overlay"; rm -rf "$1"'
  if vim.uv.getuid() == 0 then
    return run("sh", "-c", clear, "sh", directory .. "/store")
  end
  run("podman", "unshare", "sh", "-c", clear, "sh", directory .. "/store")
  for _, file in ipairs(vim.fn.globpath(vim.env.SPEC_DIRECTORY, "{podman,run}/**/pause.pid", true, true)) do
    process.signal(tonumber(fs.read(file) or ""), "sigkill", { "catatonit", "podman pause", "podman" })
  end
end

return M
