-- How the cost grows with the number of rules, the size of a chat and the size of the project.

local compare = require("spec.bench.compare")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function plan_of(count)
  local policy = { rw_paths = {}, ro_paths = {} }
  for i = 1, count / 2 do
    policy.rw_paths[i] = fs.mkdir(("%s/%d"):format(world.outside, i))
    policy.ro_paths[i] = fs.mkdir(policy.rw_paths[i] .. "/kept")
  end
  return function()
    assert(sandbox.is_path_writable(policy.rw_paths[1], nil, { sandbox = { policy = policy } }))
  end
end

local function chat_of(megabytes)
  local lines, size, calls = {}, 0, 0
  while size < megabytes * 1e6 do
    calls = calls + 1
    local turn = ('@Assistant:\n**Tool Use:** `bash` (`c%d`)\n\n```json\n{"command": "ls"}\n```\n\n@You:\n'):format(
      calls
    ) .. ("**Tool Result:** `c%d`\n\n```\n%s```\n"):format(calls, ("a line of output\n"):rep(50))
    size = size + #turn
    vim.list_extend(lines, vim.split(turn, "\n"))
  end
  -- Every sample reads 10 MB from a clean heap. Few single runs of 1 MB meet the collector, and the median none.
  return function()
    collectgarbage()
    local started, runs = vim.uv.hrtime(), 10 / megabytes
    for _ = 1, runs do
      assert(#require("flemma.sandbox.chat.parser").parse(lines).calls == calls)
    end
    return (vim.uv.hrtime() - started) / 1000 / runs
  end
end

local function launch_among(files)
  local project = fs.mkdir(world.root .. "/files-" .. files)
  process.output({ "git", "init", "--quiet", project })
  for i = 0, files - 1 do
    local directory = ("%s/%d"):format(project, i / 500)
    vim.uv.fs_mkdir(directory, tonumber("755", 8))
    vim.uv.fs_close(assert(vim.uv.fs_open(directory .. "/" .. i, "w", tonumber("644", 8))))
  end
  -- The history's walk has a group of its own.
  local options = { "--project-dir", project, "--profile", "workspace-write", "--set", "policy.history.enabled=false" }
  return compare.launcher(vim.iter({ process.PROGRAM, "run", options, "true" }):flatten():totable())
end

--- A repository of 20 files to a directory, with two hidden env files.
local function env_files_among(files)
  local project = fs.mkdir(world.root .. "/env-" .. files)
  for i = 0, files - 1 do
    fs.write(("%s/packages/%d/src/%d/%d"):format(project, i / 2000, i / 20, i % 20), "")
  end
  for i = 0, (files - 1) / 2000 do
    fs.write(("%s/packages/%d/package.json"):format(project, i))
  end
  fs.write(project .. "/.gitignore", ".env\n")
  process.output(process.sh("git init -q && git add ."), { cwd = project })
  vim.tbl_map(fs.write, { project .. "/.env", project .. "/packages/0/.env" })
  local options = { "--project-dir", project, "--set", "policy.history.enabled=false" }
  return compare.launcher(vim.iter({ process.PROGRAM, "run", options, "true" }):flatten():totable())
end

local function launch_with(name, policy, project)
  local config = fs.write(("%s/%s.json"):format(world.root, name), vim.json.encode({ policy = policy }))
  return compare.launcher({ process.PROGRAM, "run", "--project-dir", project, "--config", config, "true" })
end

local function launch_writing(count)
  local paths = {}
  for i = 1, count do
    paths[i] = fs.mkdir(("%s/%d"):format(world.outside, i))
  end
  return launch_with("writing-" .. count, { rw_paths = paths }, world.project)
end

local function launch_hiding(count)
  local project = world.root .. "/hiding-" .. count
  for i = 1, count do
    fs.write(("%s/%d/%d.key"):format(project, i / 10, i))
  end
  return launch_with("hiding-" .. count, { hidden_paths = { "**/*.key" } }, project)
end

return function()
  compare.run({
    { "bare bwrap", compare.launcher(compare.bare_bwrap()) },
    { "run with 1,000 rw_paths", launch_writing(1000) },
    { "with 10,000", launch_writing(10000), 5 },
    { "with 1,000 hidden files", launch_hiding(1000) },
    { "with 10,000", launch_hiding(10000), 5 },
  }, 30)
  compare.run({ { "a Plan of 100 path rules", plan_of(100) }, { "of 1,000", plan_of(1000) } }, 50)
  compare.run({ { "parsing a chat of 1 MB", chat_of(1) }, { "of 10 MB", chat_of(10) } }, 21)
  compare.run(
    { { "workspace-write in an empty project", launch_among(0) }, { "among 250,000 files", launch_among(250000) } },
    100
  )
  compare.run({ { "env files among 100 files", env_files_among(100) }, { "100,000", env_files_among(100000) } }, 100)
end
