-- Lays out a pass: a copy of the checkout that its user owns, and a clean home and environment for each file.
-- The copy serves a checkout that the user cannot read, and keeps a rebuild from disturbing a run.

local fs = require("spec.support.fs")

local M = {}

local NOT_COPIED = { [".git"] = true, [".tools"] = true, build = true }
local COOLDOWN_SPEC = "spec/feature/shims/cooldown_spec.lua"
local SETTINGS_SPEC = "spec/feature/settings/tools_spec.lua"
local TOOLS_SPEC = "spec/rules/tools_spec.lua"
local INHERITED = { "SPEC_SEEDS", "CI", "SPEC_SEED", "LUA_PATH", "LUA_CPATH" }

local function system(argv)
  local output = vim.fn.system(argv)
  if vim.v.shell_error ~= 0 then
    error(("%s failed: %s"):format(table.concat(argv, " "), output), 0)
  end
  return output
end

--- Not under /tmp, which the default policy makes writable, and short, because sockets live in it.
function M.create_scratch()
  local parent = vim.env.SPEC_SCRATCH or "/var/tmp"
  local scratch = assert(vim.uv.fs_realpath(assert(vim.uv.fs_mkdtemp(parent .. "/spec.XXXXXX"))))
  fs.chmod(scratch, "755")
  return scratch
end

--- Not `nobody`: inside a user namespace every other user's files look like that user's own.
function M.unprivileged_user()
  local name = vim.env.SPEC_USER or "bin"
  return { name = name, uid = tonumber(system({ "id", "-u", name })), gid = tonumber(system({ "id", "-g", name })) }
end

local function can_reach(user, path)
  if not user then
    return fs.exists(path)
  end
  local code
  local process = assert(vim.uv.spawn("test", { args = { "-x", path }, uid = user.uid, gid = user.gid }, function(c)
    code = c
  end))
  vim.wait(10000, function()
    return code ~= nil
  end, 1)
  process:close()
  return code == 0
end

local function copy_entries(from, to, wanted)
  local argv = { "cp", "-Rp" }
  for name, kind in vim.fs.dir(from) do
    if wanted(name, kind) then
      table.insert(argv, from .. "/" .. name)
    end
  end
  system(vim.list_extend(argv, { fs.mkdir(to) }))
end

local function copy_checkout(checkout, copy, build)
  copy_entries(checkout, copy, function(name)
    return not NOT_COPIED[name]
  end)
  copy_entries(build, copy .. "/build", function(_, kind)
    return kind == "file"
  end)
  if fs.exists(checkout .. "/.tools/fixtures") then
    system({ "cp", "-Rp", checkout .. "/.tools/fixtures", fs.mkdir(copy .. "/.tools") })
  end
end

--- The agents from npm are large, so they are copied only for a user who cannot reach them.
local function share_agents(checkout, copy, pass)
  local installed = checkout .. "/.tools/npm"
  if can_reach(pass.user, installed) then
    fs.link(installed, copy .. "/.tools/npm")
  elseif
    fs.exists(installed)
    and (
      vim.list_contains(pass.files, "spec/feature/agent/real_spec.lua")
      or vim.list_contains(pass.files, "spec/feature/agent/acp/real_spec.lua")
    )
  then
    system({ "cp", "-Rp", installed, fs.mkdir(copy .. "/.tools") })
  elseif vim.list_contains(pass.files, COOLDOWN_SPEC) then
    for _, npm in ipairs(vim.fn.glob(installed .. "/node_modules/npm-*", true, true)) do
      system({ "cp", "-Rp", npm, fs.mkdir(copy .. "/.tools/npm/node_modules") })
    end
  end
end

local function share_base_image(checkout, copy, pass)
  local image = checkout .. "/.tools/base.tar"
  if fs.exists(image) and can_reach(pass.user, vim.fs.dirname(vim.uv.fs_realpath(image))) then
    fs.link(vim.uv.fs_realpath(image), copy .. "/.tools/base.tar")
  elseif fs.exists(image) then
    system({ "cp", image, fs.mkdir(copy .. "/.tools") })
  end
end

--- Programs that scripts/install has taken from conda-forge for specs, by the name of their prefix.
local CONDA_PROGRAMS = { uv = { "uv" }, pnpm = { "pnpm" }, bun = { "bun", "bunx" } }

local function share_conda_programs(checkout, directory, pass)
  local needed = vim.list_contains(pass.files, COOLDOWN_SPEC) or vim.list_contains(pass.files, SETTINGS_SPEC)
  local managers = vim.list_contains(pass.files, TOOLS_SPEC) and { mise = { "mise" }, fnm = { "fnm" } } or {}
  for name, programs in pairs(vim.tbl_extend("error", needed and CONDA_PROGRAMS or {}, managers)) do
    local prefix = checkout .. "/.tools/conda/" .. name
    if fs.exists(prefix) and not can_reach(pass.user, prefix) then
      system({ "cp", "-Rp", prefix, fs.mkdir(directory .. "/conda") })
      prefix = directory .. "/conda/" .. name
    end
    for _, program in ipairs(fs.exists(prefix) and programs or {}) do
      fs.link(prefix .. "/bin/" .. program, directory .. "/bin/" .. program)
    end
  end
end

--- pip's own script names its interpreter by a path that the user may not reach, so specs get the package alone.
local function share_pip(checkout, copy, pass)
  local package = vim.fn.glob(checkout .. "/.tools/conda/pip-26/lib/python3*/site-packages/pip", true, true)[1]
  if package and vim.list_contains(pass.files, COOLDOWN_SPEC) then
    system({ "cp", "-Rp", package, fs.mkdir(copy .. "/.tools/pip-26") })
  end
end

--- This Neovim, copied with its libraries and runtime files if the user cannot reach it.
local function reachable_neovim(directory, user)
  local nvim = assert(vim.uv.fs_realpath(vim.v.progpath))
  if can_reach(user, nvim) then
    return nvim
  end
  local prefix = vim.fs.dirname(vim.fs.dirname(nvim))
  system({ "cp", "-Rp", prefix .. "/lib", fs.mkdir(directory .. "/nvim") })
  system({ "cp", "-p", nvim, fs.mkdir(directory .. "/nvim/bin") .. "/nvim" })
  system({ "cp", "-Rp", prefix .. "/share/nvim", fs.mkdir(directory .. "/nvim/share") })
  return directory .. "/nvim/bin/nvim"
end

--- A directory that the user cannot search would turn "not found" into "permission denied".
local function search_path(bin, user)
  local directories = vim.tbl_filter(function(directory)
    return vim.startswith(directory, "/") and can_reach(user, directory)
  end, vim.split(vim.env.PATH, ":"))
  return bin .. ":" .. table.concat(directories, ":")
end

--- Specs would fall back to the stand-ins, unnoticed, if the directory were out of reach.
local function real_plugins(user)
  local given = vim.env.SPEC_PLUGINS
  local directory = given and vim.uv.fs_realpath(given)
  if given and not (directory and can_reach(user, directory)) then
    error(("SPEC_PLUGINS: %s is not a directory that the specs' user can read"):format(given), 0)
  end
  return directory
end

local function shared_environment(directory, pass, options)
  local name = pass.user and pass.user.name or vim.uv.os_get_passwd().username
  local env = {
    PATH = search_path(directory .. "/bin", pass.user),
    USER = name,
    LOGNAME = name,
    SHELL = "/bin/sh",
    LANG = "C.UTF-8",
    SPEC_ROOT_SPECS = pass.root_specs,
    SPEC_FILTER = options.filter,
  }
  for _, key in ipairs(INHERITED) do
    env[key] = vim.env[key]
  end
  env.SPEC_PLUGINS = real_plugins(pass.user)
  if options.sanitized then
    env.LD_PRELOAD = vim.trim(system({ vim.env.CC or "cc", "-print-file-name=libasan.so" }))
    env.LSAN_OPTIONS = "print_suppressions=0:suppressions=" .. directory .. "/plugin/spec/runner/leaks.supp"
  end
  return env
end

local function file_environment(shared, directory)
  return vim.tbl_extend("error", shared, {
    SPEC_DIRECTORY = directory,
    HOME = fs.mkdir(directory .. "/home"),
    TMPDIR = fs.mkdir(directory .. "/tmp"),
    XDG_RUNTIME_DIR = fs.mkdir(directory .. "/run", "700"),
    -- Reports go to files, so that one from a program whose failure a spec expects is still seen.
    -- GCC 12's runtime can misjudge a loaded library's thread-local block, and crash in the leak check.
    ASAN_OPTIONS = shared.LD_PRELOAD and "intercept_tls_get_addr=0:log_path=" .. directory .. "/sanitizer",
    -- Under GCC only the summary of this one reaches the file, and a holder's stderr leads nowhere.
    UBSAN_OPTIONS = shared.LD_PRELOAD
      and "halt_on_error=1:print_stacktrace=1:print_summary=1:log_path=" .. directory .. "/sanitizer",
  })
end

--- Returns one job for each file of the pass.
function M.prepare(checkout, directory, pass, options)
  local copy = directory .. "/plugin"
  copy_checkout(checkout, copy, options.sanitized or checkout .. "/build")
  share_agents(checkout, copy, pass)
  share_base_image(checkout, copy, pass)
  share_conda_programs(checkout, directory, pass)
  share_pip(checkout, copy, pass)
  -- Specs tagged #root start editors as the normal user too.
  local nvim = reachable_neovim(directory, vim.uv.getuid() == 0 and M.unprivileged_user() or nil)
  fs.link(nvim, directory .. "/bin/nvim")

  local shared = shared_environment(directory, pass, options)
  local jobs = {}
  for index, file in ipairs(pass.files) do
    jobs[index] = {
      file = file,
      title = pass.name == "root" and file .. " (as root)" or file,
      argv = { nvim, "--clean", "-l", "spec/runner/worker.lua", file },
      cwd = copy,
      directory = directory .. "/" .. index,
      env = file_environment(shared, directory .. "/" .. index),
      user = pass.user,
    }
  end
  local owner = pass.user or { uid = vim.uv.getuid(), gid = vim.uv.getgid() }
  system({ "chown", "-Rh", owner.uid .. ":" .. owner.gid, directory })
  return jobs
end

return M
