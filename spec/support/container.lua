-- The container profile, on the specs' base image.

local fs = require("spec.support.fs")
local podman = require("spec.support.podman")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

--- Settings under which podman loses nothing, whatever cgroups the machine has.
M.UNLIMITED = { policy = { limits = { memory = 0, cpus = 0, processes = 0 } } }

--- Writes the user's config file: the profile and the image, with each of the tables laid over them.
function M.configure(...)
  podman.use()
  local settings = { profile = "container", backends = { podman = { image = podman.BASE } } }
  fs.write(
    world.config .. "/flemma-sandbox/config.json",
    vim.json.encode(vim.tbl_deep_extend("force", settings, {}, ...))
  )
end

function M.argv(script, ...)
  return vim.list_extend({ process.PROGRAM, "run", "--" }, process.sh(script, ...))
end

function M.run(script, ...)
  return process.run(M.argv(script, ...))
end

--- The trimmed output of a script that has to succeed.
function M.output(script, ...)
  return process.output(M.argv(script, ...))
end

--- The names of those scripts that succeed, sorted. One container runs them all; with `outside`, none does.
function M.succeeding(scripts, outside)
  local words = {}
  for name, script in vim.spairs(scripts) do
    vim.list_extend(words, { name, script })
  end
  local loop = 'while [ "$#" -gt 0 ]; do if sh -c "$2" >/dev/null 2>&1; then echo "$1"; fi; shift 2; done'
  return vim.split(process.output((outside and process.sh or M.argv)(loop, unpack(words))), "\n", { trimempty = true })
end

local DARWIN = [[
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
int uname(struct utsname *system) {
  int result = (int)syscall(SYS_uname, system);
  strcpy(system->sysname, "Darwin");
  return result;
}]]

--- From here on our program takes the kernel for macOS's.
function M.pretend_macos()
  local library = world.outside .. "/darwin.so"
  process.output({ "cc", "-shared", "-fPIC", "-o", library, fs.write(world.outside .. "/darwin.c", DARWIN) })
  vim.env.ASAN_OPTIONS = (vim.env.ASAN_OPTIONS or "") .. ":verify_asan_link_order=0"
  vim.env.LD_PRELOAD = library
end

return M
