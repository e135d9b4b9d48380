-- Runs the same steps outside the sandbox, under `default` and as an agent, each time from the same files at the same
-- paths, and compares the status, the output and the files left after every step.
--
-- A step is a shell script, or { script, status = 0, cwd = "relative/to/the/project" }. It has to end with that status
-- outside, so that two failures cannot agree. Each step is a launch of its own.

local fs = require("spec.support.fs")
local http = require("spec.support.http")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

local MODES = { default = {}, agent = { "--agent", "claude", "--set", 'policy.net.block=["*"]' } }

-- Beneath home. The sandbox keeps its own files there, and sends what tools write there to the project's own caches.
local CACHES = {
  ".cache",
  ".cargo/.global-cache",
  ".cargo/.package-cache",
  ".cargo/.package-cache-mutate",
  ".cargo/registry",
  ".bun",
  ".config/chromium",
  ".local/share",
  ".local/state",
  ".m2/repository",
  ".npm",
  ".pki",
  ".yarn",
  "go",
}

-- These hold times or the path of a cache, so two runs outside would differ too. Only their existence is compared.
local UNSTABLE =
  { "target", "__pycache__", ".modules.yaml", ".pnpm-workspace-state-v1.json", "install-state.gz", ".pnp.cjs" }

local ports

--- Makes ~/src/app the project, in a home with no XDG variables and a git identity. Commits get a fixed time.
local function prepare()
  for _, name in ipairs({ "CONFIG", "CACHE", "DATA", "STATE" }) do
    vim.env["XDG_" .. name .. "_HOME"] = nil
  end
  vim.env.GIT_AUTHOR_DATE, vim.env.GIT_COMMITTER_DATE = "2024-01-01T00:00:00Z", "2024-01-01T00:00:00Z"
  vim.env.LC_ALL = "C.UTF-8"
  -- A tool that has lost its settings would turn to a public registry.
  local refuser, address = http.serve(function()
    return { "", status = 403 }
  end)
  world.defer(function()
    refuser:close()
  end)
  vim.env.https_proxy, vim.env.no_proxy = "http://" .. address, "127.0.0.1,localhost"
  world.project, ports = fs.mkdir(world.home .. "/src/app"), {}
  vim.api.nvim_set_current_dir(world.project)
  M.home({ [".gitconfig"] = M.IDENTITY })
end

M.IDENTITY = "[user]\n\tname = Spec\n\temail = spec@example.invalid\n[init]\n\tdefaultBranch = main\n"

--- Writes files beneath a directory. One that starts with "#!" is executable.
function M.files(directory, files)
  for name, text in pairs(files) do
    fs.write(directory .. "/" .. name, text, vim.startswith(text, "#!") and "755" or nil)
  end
end

function M.home(files)
  M.files(world.home, files)
end

function M.project(files)
  M.files(world.project, files)
end

--- Runs a script of the set-up, in the project.
function M.sh(script, ...)
  return process.output(process.sh("set -e; " .. script, ...), { cwd = world.project })
end

--- Lets the agent reach a server of the spec's, which stands for one on the internet. Returns the URL.
function M.public(url)
  table.insert(ports, tonumber(url:match(":(%d+)")))
  return url
end

--- git's index holds inode numbers, so it counts by what it lists.
local function contents_of(path)
  local directory = path:match("^(.*%.git.*)/index$")
  if directory then
    return process.run({ "git", "--git-dir", directory, "--work-tree", directory, "ls-files", "-sv" }).stdout
  end
  local text = fs.read(path) or "unreadable"
  return (#text > 400 or text:find("%z")) and vim.fn.sha256(vim.base64.encode(text)) or text
end

local function files_left()
  local found = {}
  local function visit(directory)
    for name, kind in vim.fs.dir(directory) do
      local path = directory .. "/" .. name
      local key = path:sub(#world.root + 2)
      if vim.list_contains(UNSTABLE, name) then
        found[key] = kind
      elseif kind == "link" then
        found[key] = "-> " .. vim.uv.fs_readlink(path)
      elseif vim.list_contains(CACHES, key:match("^home/(.*)")) then
        found[key] = nil
      elseif kind == "directory" then
        visit(path)
      else
        found[key] = ("%o %s"):format(vim.uv.fs_lstat(path).mode, kind == "file" and contents_of(path) or kind)
      end
    end
  end
  visit(world.home)
  visit(world.outside)
  return found
end

--- Returns a function that puts home and world.outside back as they are now.
local function checkpoint()
  local saved = fs.mkdir(world.root .. "/saved")
  process.output({ "cp", "-a", world.home, world.outside, saved })
  return function()
    world.end_daemons()
    vim.api.nvim_set_current_dir(world.root)
    fs.remove(world.home)
    fs.remove(world.outside)
    process.output({ "cp", "-a", saved .. "/home", saved .. "/outside", world.root })
    process.run({ "git", "-C", world.project, "update-index", "--refresh" }) -- the files have new inodes
  end
end

local function as_step(step)
  return type(step) == "table" and step or { step }
end

--- `flags` is nil outside.
local function take(step, flags)
  local argv = process.sh(step[1])
  if flags then
    local reach = vim.list_contains(flags, "--agent") and { "--set", "policy.net.ports=" .. vim.json.encode(ports) }
    argv = vim.iter({ { process.PROGRAM, "run" }, ports[1] and reach or {}, flags, { "--" }, argv }):flatten():totable()
  end
  local cwd = vim.fs.normalize(world.project .. "/" .. (step.cwd or ""))
  local result = process.run(argv, { cwd = cwd, env = { PWD = cwd } })
  -- Said once for a project, and about the history, not the step.
  result.stderr = result.stderr:gsub("flemma%-sandbox: undo does not cover [^\n]*\n", "")
  result.files = files_left()
  return result
end

local function take_outside(step)
  local result = take(step)
  assert(result.code == (step.status or 0), ("outside, %s: %s%s"):format(step[1], result.stdout, result.stderr))
  return result
end

local function differences(outside, inside)
  local lines = {}
  local function compare(name, expected, got)
    if expected ~= got then
      table.insert(
        lines,
        ("  %s\n    outside: %s\n    inside:  %s"):format(name, vim.inspect(expected), vim.inspect(got))
      )
    end
  end
  for _, field in ipairs({ "code", "stdout", "stderr" }) do
    compare(field, outside[field], inside[field])
  end
  for path in vim.spairs(vim.tbl_extend("force", outside.files, inside.files)) do
    compare(path, outside.files[path], inside.files[path])
  end
  return table.concat(lines, "\n", 1, math.min(#lines, 5))
end

--- The body of a spec in which no step may differ. `flags` are for every launch.
function M.same(set_up, steps, flags)
  return function()
    prepare()
    set_up()
    local reset = checkpoint()
    local expected = vim.tbl_map(take_outside, vim.tbl_map(as_step, steps))
    local faults = {}
    for mode, own in vim.spairs(MODES) do
      reset()
      for index, step in ipairs(vim.tbl_map(as_step, steps)) do
        local found = differences(expected[index], take(step, vim.list_extend(vim.list_slice(own), flags or {})))
        if found ~= "" then
          table.insert(faults, ("%s: %s\n%s"):format(mode, step[1], found))
          break
        end
      end
    end
    assert(#faults == 0, table.concat(faults, "\n"))
  end
end

--- The body of a spec for one step that the policy changes, in the modes that `step.notes` names. There the sandbox has
--- to say that text, and with the settings in `step.cure` the step has to be as it is outside. In any other mode it may
--- not differ.
function M.differs(set_up, step)
  return function()
    prepare()
    set_up()
    local reset = checkpoint()
    local expected = take_outside(step)
    for mode, own in vim.spairs(MODES) do
      reset()
      local got, flags = take(step, own), vim.list_slice(own)
      if step.notes[mode] then
        local said = got.stderr:match("flemma%-sandbox: .*") or ""
        assert(said:find(step.notes[mode], 1, true), ("%s lacks %q: %s"):format(mode, step.notes[mode], got.stderr))
        got.stderr = got.stderr:sub(1, -#said - 1)
        assert(differences(expected, got) ~= "", mode .. " has a note, and does not differ")
        for _, setting in ipairs(step.cure or {}) do
          vim.list_extend(flags, { "--set", setting })
        end
        reset()
        got = step.cure and take(step, flags) or expected
      end
      local found = differences(expected, got)
      assert(found == "", ("%s %s\n%s"):format(mode, table.concat(flags, " "), found))
    end
  end
end

return M
