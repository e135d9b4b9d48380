-- Runs spec files, each in a headless Neovim of its own, and prints one closing count.
--
--   nvim --clean -l spec/runner/main.lua [--sanitized BUILD_DIR] [--filter PATTERN] [--quick] PATH...
--
-- Every file runs as a normal user. Started as root, specs tagged #root run in a second pass as root.

local checkout = vim.fs.dirname(vim.fs.dirname(vim.fs.dirname(assert(vim.uv.fs_realpath(arg[0])))))
package.path = checkout .. "/?.lua;" .. package.path

local pool = require("spec.runner.pool")
local report = require("spec.runner.report")
local stage = require("spec.runner.stage")
local times = require("spec.runner.times")

local FLAGS = { ["--sanitized"] = "sanitized", ["--filter"] = "filter" }

local function parse_arguments()
  local options = { paths = {} }
  local index = 1
  while arg[index] do
    local flag = FLAGS[arg[index]]
    if flag then
      index = index + 1
      options[flag] = arg[index]
    elseif arg[index] == "--quick" then
      options.quick = true
    else
      table.insert(options.paths, arg[index])
    end
    index = index + 1
  end
  return options
end

local function find_specs(paths)
  local files = {}
  for _, path in ipairs(paths) do
    local real = vim.uv.fs_realpath(path)
    if not real or not vim.startswith(real, checkout .. "/") then
      error(("no spec file or directory %s in this checkout"):format(path), 0)
    end
    local found = vim.fn.isdirectory(real) == 1 and vim.fn.globpath(real, "**/*_spec.lua", true, true) or { real }
    for _, file in ipairs(found) do
      table.insert(files, file:sub(#checkout + 2))
    end
  end
  return files
end

--- A file may take its specs from a module that several share.
local function mentions_root(file)
  local text = table.concat(vim.fn.readfile(checkout .. "/" .. file), "\n")
  return text:find("#root", 1, true) ~= nil
    or vim.iter(text:gmatch('\nlocal [%w_]+ = require%("(spec%.[%w_.]+)"%)')):any(function(module)
      return not vim.startswith(module, "spec.support.") and mentions_root(module:gsub("%.", "/") .. ".lua")
    end)
end

--- The passes to make: who runs which files, and what becomes of the specs tagged #root.
local function plan_passes(files)
  if vim.uv.getuid() ~= 0 then
    return { { name = "user", files = files, root_specs = "skip" } }
  end
  return {
    { name = "user", files = files, root_specs = "exclude", user = stage.unprivileged_user() },
    { name = "root", files = vim.tbl_filter(mentions_root, files), root_specs = "only" },
  }
end

local function run(scratch, options)
  local jobs, files, seconds = {}, find_specs(options.paths), times.read(checkout)
  for _, pass in ipairs(plan_passes(options.quick and times.quick(files, seconds) or files)) do
    if #pass.files > 0 then
      vim.list_extend(jobs, stage.prepare(checkout, scratch .. "/" .. pass.name, pass, options))
    end
  end
  times.longest_first(jobs, seconds)
  pool.run(jobs, report.file)
  if vim.env.SPEC_RECORD == "true" and not options.filter and not options.sanitized then
    times.record(checkout, jobs)
  end
  return report.close()
end

local scratch = stage.create_scratch()
vim.api.nvim_create_autocmd("VimLeave", {
  callback = function()
    require("spec.support.fs").remove(scratch)
  end,
})
local ran, passed = pcall(run, scratch, parse_arguments())
if not ran then
  io.stderr:write("cannot run the specs: ", tostring(passed), "\n")
end
vim.cmd.cquit({ count = ran and passed and 0 or 1 })
