-- Random policies on one tree: what the kernel lets a command do is compared with what the Plan says.

local api = require("flemma.sandbox.api")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local ROUNDS = 20
local DIRECTORIES = { "a", "a/a", "a/b", "a/a/a", "b" }

-- Prints what worked. A rename is undone at once, and a path is also tried by way of the root's "..".
local PROBE = [[
for directory; do
  for root in "" /..; do
    path=$root$directory
    { read -r line <"$path/file" && echo "read $directory"; } 2>/dev/null
    for name in "$path"/fil*; do [ "$name" = "$path/file" ] && echo "list $directory"; done
    { true >>"$path/file" && echo "append $directory"; } 2>/dev/null
    { true >"$path/new" && echo "create $directory"; } 2>/dev/null
  done
  mv "$directory" "$directory.moved" 2>/dev/null && mv "$directory.moved" "$directory" && echo "rename $directory"
done
exit 0]]

local function generator(seed)
  return function(limit)
    seed = seed * 48271 % 2147483647
    return seed % limit + 1
  end
end

local function plant(bases)
  local directories = {}
  for _, base in ipairs(bases) do
    for _, name in ipairs(DIRECTORIES) do
      table.insert(directories, vim.fs.dirname(fs.write(("%s/%s/file"):format(base, name), "text\n")))
    end
  end
  return directories
end

local function random_policy(random, directories)
  local policy = { rw_paths = { world.project, world.data }, ro_paths = {}, hidden_paths = {}, denied_rw_paths = {} }
  local kinds = { "rw_paths", "rw_paths", "ro_paths", "hidden_paths", "hidden_paths", "denied_rw_paths", "!" }
  for _ = 1, 2 do
    local first = (random(#directories / #DIRECTORIES) - 1) * #DIRECTORIES
    for _ = 1, random(4) do
      local kind = kinds[random(#kinds)]
      local path = directories[first + random(#DIRECTORIES)] .. (random(4) == 1 and "/file" or "")
      table.insert(policy[kind] or policy.hidden_paths, (policy[kind] and "" or kind) .. path)
    end
  end
  return policy
end

local function holds_closed_path(directory, directories, access)
  return vim.iter(directories):any(function(other)
    return vim.startswith(other .. "/", directory .. "/") and access(other .. "/file") ~= "writable"
  end)
end

--- `access` answers for the paths alone, `exact` for the whole policy, in which some are out of sight anyway.
local function faults(done, directories, access, exact)
  local found = {}
  for _, directory in ipairs(directories) do
    local file, whole = access(directory .. "/file"), access(directory)
    local forbidden = {
      read = file == "hidden",
      list = whole == "hidden" and file == "hidden",
      append = file ~= "writable",
      create = whole ~= "writable",
      rename = holds_closed_path(directory, directories, access),
    }
    local promised = exact(directory .. "/file")
    local due = { read = promised == "writable" or promised == "read-only", append = promised == "writable" }
    for action, refused in pairs(forbidden) do
      local worked = done:find(("%s %s\n"):format(action, directory), 1, true)
      if worked and refused or not worked and due[action] then
        table.insert(found, ("%s %s %s"):format(worked and "could" or "could not", action, directory))
      end
    end
  end
  return found
end

for _, backend in ipairs({ "firejail", "landlock" }) do
  it(backend .. " does what the Plan says with random paths, or refuses to start", function()
    requires(backend == "landlock" and "sh" or backend)
    local directories = plant({ world.project, world.outside, world.data, world.runtime, world.host_tmp() })
    local started = 0
    for seed = 1, ROUNDS do
      local random = generator(seed * 7919)
      local paths = { backend = backend, policy = random_policy(random, directories) }
      local settings = vim.deepcopy(paths)
      settings.policy.private_tmp = random(2) == 1
      if random(2) == 1 then
        settings.policy.sockets, settings.backends = {}, { landlock = { max_abi = 8 } }
      end
      local function judge(sandbox)
        return function(path)
          return assert(api.explain(path, nil, { sandbox = sandbox })).access
        end
      end
      local result = api.run(process.sh(PROBE, unpack(directories)), { sandbox = settings }):wait(60000)
      if result.error then
        assert.matches("cannot enforce", result.error, vim.inspect(settings))
      else
        started = started + 1
        local found = faults(result.stdout, directories, judge(paths), judge(settings))
        assert.same({}, found, ("seed %d: %s"):format(seed, vim.inspect(settings)))
      end
    end
    assert.is_true(started > ROUNDS / 3)
  end)
end
