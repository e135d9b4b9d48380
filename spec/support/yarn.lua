-- The real Yarn, from .tools/. It can install from registry.npm().

local fs = require("spec.support.fs")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local M = {}

local PACKAGES = { [1] = "yarn", [4] = "@yarnpkg/cli-dist" }

--- Puts that major version on PATH as `yarn`, or skips the spec. Returns the directory that was added.
function M.install(major, name)
  requires("node")
  local package = vim.uv.fs_realpath(world.checkout .. "/.tools/npm/js/node_modules/" .. PACKAGES[major])
  if not package then
    world.skip("Yarn " .. major .. " is not installed")
  end
  local directory = fs.mkdir(("%s/%s/bin"):format(world.outside, name or "yarn"))
  fs.link(package .. "/bin/yarn.js", directory .. "/yarn")
  vim.env.PATH = directory .. ":" .. vim.env.PATH
  vim.env.YARN_ENABLE_TELEMETRY, vim.env.YARN_ENABLE_IMMUTABLE_INSTALLS = "0", "false"
  return directory
end

--- Makes the current directory a Yarn 4 project that needs "sample", and writes a ~/.yarnrc.yml with `url` as the
--- registry. `more` goes into that file too. Returns its path. After `yarn install`, `yarn sample` prints the version.
function M.project(url, more)
  M.install(4)
  fs.write("package.json", '{ "name": "app", "dependencies": { "sample": "*" } }')
  fs.write("yarn.lock", "")
  local settings = 'npmRegistryServer: "%s"\nunsafeHttpWhitelist: ["%s"]\n'
  return fs.write(world.home .. "/.yarnrc.yml", settings:format(url, url:match("//([^:/]+)")) .. (more or ""))
end

return M
