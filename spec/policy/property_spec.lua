local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local world = require("spec.support.world")

-- Random stacks of layers on random floors. What the floor closes is worked out here, from its settings alone, and
-- compared with the Plan and, for some stacks, with the kernel. SPEC_SEED chooses other stacks.

local SEED = tonumber(vim.env.SPEC_SEED) or 1
local FLOORS, STACKS, LAUNCH_EVERY = 12, 40, 8

local DIRECTORIES =
  { "project", "project/a", "project/a/b", "project/c", "outside", "outside/d", "outside/d/e", "home/f", "home/f/g" }
local LINKS = { ["project/to-d"] = "outside/d", ["home/to-b"] = "project/a/b", ["outside/to-f"] = "home/f" }
local HOMES = { "write", "read", "tmpwrite", "restricted" }
local PROFILES = { "off", "default", "workspace-write-network", "workspace-write", "read-only", "hardened" }
local STRICT_SWITCHES = { network = false, private_tmp = true, private_ipc = true, filter_passwd = true }

local function pick(list)
  return list[math.random(#list)]
end

local function sometimes(value, odds)
  if math.random() < (odds or 0.35) then
    return value
  end
end

local function some(choices, prefix)
  local list = {}
  for index = 1, math.random(2) do
    list[index] = (prefix or "") .. pick(choices)
  end
  return list
end

local function random_floor()
  local root, below = world.root .. "/", vim.list_slice(DIRECTORIES, 2)
  local settings = {
    hidden_paths = sometimes(some(below, root), 0.6),
    ro_paths = sometimes(some(below, root)),
    denied_rw_paths = sometimes(some(DIRECTORIES, root)),
    rw_paths = sometimes(some(DIRECTORIES, root)),
    home = sometimes(pick(HOMES)),
    root = sometimes("listed"),
    limits = { open_files = sometimes(200) },
    env = { block = sometimes({ "SITE_*" }, 0.6) },
  }
  for key, strict in vim.spairs(STRICT_SWITCHES) do
    settings[key] = sometimes(strict)
  end
  return settings
end

local function random_layer(under)
  local names = vim.list_extend(vim.fn.sort(vim.tbl_keys(LINKS)), DIRECTORIES)
  vim.list_extend(names, { "home", "project/a/../../outside", "." })
  local function edit(key, prefix)
    local items = some(names, (prefix or "") .. world.root .. "/")
    return sometimes(pick({ items, { ["$append"] = items }, { ["$remove"] = under[key] or items } }))
  end
  local settings = {
    rw_paths = edit("rw_paths"),
    ro_paths = edit("ro_paths"),
    hidden_paths = edit("hidden_paths", "!"),
    denied_rw_paths = sometimes({ ["$remove"] = under.denied_rw_paths or {} }),
    sockets = edit("sockets"),
    home = sometimes(pick(HOMES)),
    home_seeded = sometimes({ "f/file", "to-b/file" }),
    root = sometimes("read"),
    allow_privileged = sometimes(true, 0.1),
    limits = sometimes({ open_files = pick({ 0, 100, 300 }) }),
    env = sometimes(
      pick({ { allow = { "*" } }, { block = { ["$remove"] = "SITE_*" } }, { set = { COPY = "${SITE_KEY:-}x" } } })
    ),
  }
  for key, strict in vim.spairs(STRICT_SWITCHES) do
    settings[key] = sometimes(not strict)
  end
  return {
    enabled = sometimes(false, 0.2),
    profile = sometimes(pick(PROFILES)),
    backends = sometimes({ bwrap = { extra_args = { "--bind", "/", "/" } } }, 0.1),
    policy = next(settings) and settings or nil,
  }
end

--- Runs in the user's editor. For each stack: the settings, each file's access, and what a launch could really do.
local OBSERVE = [[
local files, every = ...
local answers, fs = {}, require("spec.support.fs")
for index, stack in ipairs(vim.json.decode(fs.read("../outside/stacks.json"))) do
  fs.write(vim.env.XDG_CONFIG_HOME .. "/flemma-sandbox/config.json", vim.json.encode(stack[1]))
  setup({ sandbox = vim.tbl_extend("force", stack[2], { trust_frontmatter = true }) })
  local frontmatter = vim.json.encode({ flemma = { sandbox = stack[3] } })
  vim.cmd.edit(fs.write(index .. ".chat", "```json\n" .. frontmatter .. "\n```\n"))
  local state = assert(require("flemma.sandbox.settings.state").get(0, { sandbox = stack[4] }))
  local answer = { settings = state.request:settings().sandbox, access = {} }
  for _, file in ipairs(files) do
    answer.access[file] = assert(state.request:explain(file)).access
  end
  if index % every == 0 then
    local script = 'env; for f; do cat "$f"; echo "wrote $f" >>"$f"; done'
    local opts = { bufnr = 0, sandbox = stack[4], cwd = "/" }
    answer.launch = sandbox.run({ "sh", "-c", script, "sh", unpack(files) }, opts):wait(30000)
  end
  answers[index] = answer
end
return answers
]]

local function beneath(file, directories)
  return vim.iter(directories or {}):any(function(directory)
    return vim.startswith(file, directory .. "/")
  end)
end

local function may_write(under, file)
  local closed = beneath(file, under.hidden_paths)
    or beneath(file, under.ro_paths)
    or beneath(file, under.denied_rw_paths)
  local listed = not under.rw_paths
    or beneath(file, under.rw_paths)
    or (under.home == "write" and beneath(file, { world.home }))
  return listed and not closed
end

local function check_settings(under, settings, context)
  local merged = settings.policy
  assert.same(
    { true, false, {} },
    { settings.enabled, merged.allow_privileged, settings.backends.bwrap.extra_args },
    context
  )
  for _, key in ipairs({ "root", unpack(vim.tbl_keys(STRICT_SWITCHES)) }) do
    assert.is_true(under[key] == nil or under[key] == merged[key], key .. context)
  end
  assert.is_true(vim.fn.index(HOMES, merged.home) >= vim.fn.index(HOMES, under.home or "write"), context)
  local most = under.limits.open_files
  assert.is_true(not most or (merged.limits.open_files > 0 and merged.limits.open_files <= most), context)
end

local function check_files(under, answer, context)
  local output = answer.launch and answer.launch.stdout or ""
  assert.is_nil(answer.launch and answer.launch.error, context)
  for file, access in pairs(answer.access) do
    assert.is_true(
      may_write(under, file) or (access ~= "writable" and not fs.read(file):find("wrote")),
      file .. context
    )
    if beneath(file, under.hidden_paths) then
      assert.is_true(access ~= "read-only" and not output:find("in " .. file, 1, true), file .. context)
    end
  end
  assert.is_false(under.env.block ~= nil and output:find("s3cret") ~= nil, context)
end

describe("no stack of layers is looser than the floor #root", function()
  for number = 1, FLOORS do
    it(("number %d of seed %d"):format(number, SEED), function()
      math.randomseed(SEED * 1000 + number)
      local files = vim.tbl_map(function(directory)
        local file = ("%s/%s/file"):format(world.root, directory)
        return fs.write(file, "in " .. file .. "\n")
      end, DIRECTORIES)
      for link, target in pairs(LINKS) do
        fs.link(world.root .. "/" .. target, world.root .. "/" .. link)
      end
      vim.env.SITE_KEY = "s3cret"
      local under, stacks = random_floor(), {}
      for index = 1, STACKS do
        stacks[index] = { random_layer(under), random_layer(under), random_layer(under), random_layer(under) }
      end
      floor.set({ enabled = true, policy = under })
      fs.write(world.outside .. "/stacks.json", vim.json.encode(stacks))

      local answers, launched = floor.editor(OBSERVE, files, LAUNCH_EVERY), 0
      assert.equal(STACKS, #answers)
      for index, answer in ipairs(answers) do
        local context = "\n" .. vim.json.encode({ floor = under, stack = stacks[index] })
        check_settings(under, answer.settings, context)
        check_files(under, answer, context)
        launched = launched + (answer.launch and answer.launch.stdout:find("PATH=") and 1 or 0)
      end
      assert.equal(STACKS / LAUNCH_EVERY, launched)
    end)
  end
end)
