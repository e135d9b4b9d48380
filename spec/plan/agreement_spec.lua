local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

-- Builds random trees with links, and compares is_path_writable with real writes. SPEC_SEED tries other trees.

local FIRST_SEED = tonumber(vim.env.SPEC_SEED) or 1
local TREES, PROBES = 25, 60
local NAMES = { "a", "ab", "b", "c" }

-- Prints 1 or 0 for each path: whether it can be written, making its parents if need be.
local TRY_WRITES = [[
for path; do
  if (test -d "${path%/*}" || mkdir -p "${path%/*}"; : >>"$path") 2>/dev/null; then printf 1; else printf 0; fi
done]]

local function pick(list)
  return list[math.random(#list)]
end

--- A link to something in the tree, or to nothing, by an absolute or a relative name.
local function link_target(tree, directory)
  local target = pick(tree.entries) .. pick({ "", "", "", "/" .. pick(NAMES), "/absent" })
  if math.random(2) == 1 then
    return target
  end
  local _, depth = directory:sub(#tree.root + 1):gsub("/", "")
  return ("../"):rep(depth) .. "." .. target:sub(#tree.root + 1)
end

local function grow_tree(root)
  local tree = { root = fs.mkdir(root), directories = { root }, entries = { root } }
  for _ = 1, 40 do
    local directory = pick(tree.directories)
    local path, kind = directory .. "/" .. pick(NAMES), pick({ "directory", "directory", "link", "link", "file" })
    if not fs.exists(path) then
      table.insert(tree.entries, path)
      if kind == "directory" then
        table.insert(tree.directories, fs.mkdir(path))
      elseif kind == "link" then
        fs.link(link_target(tree, directory), path)
      else
        fs.write(path)
      end
    end
  end
  return tree
end

--- At most two steps go up. New names are unique to the probe, so that one write does not disturb the next.
local function random_path(tree, index)
  local path = pick(tree.entries)
  for _ = 1, math.random(0, 2) do
    path = path .. "/" .. pick({ "..", ".", pick(NAMES) })
  end
  return path .. pick({ "", "/new" .. index, "/new" .. index, "/missing" .. index .. "/new" })
end

local function compare(seed, tally)
  math.randomseed(seed)
  local tree = grow_tree(("%s/%d/above/above/tree"):format(world.outside, seed))
  local writable = { pick(tree.directories), pick(tree.directories), pick(tree.directories) }
  confined.writable(unpack(writable))

  local paths, predictions = {}, {}
  while #paths < PROBES do
    local path = random_path(tree, #paths)
    -- A path that needs a shared name made would change the tree under the other probes.
    local parent = path:gsub("/missing%d+/new$", "/new"):match("^(.*)/")
    if vim.uv.fs_stat(parent) and (path:match("new%d*$") or fs.exists(path)) then
      table.insert(paths, path)
      predictions[#paths] = sandbox.is_path_writable(path)
    end
  end
  local inside = confined.output(TRY_WRITES, unpack(paths))
  local unconfined = process.output(process.sh(TRY_WRITES, unpack(paths)))

  for index, path in ipairs(paths) do
    -- Where nobody can write, such as beneath a file, the policy makes no difference.
    if unconfined:sub(index, index) == "1" then
      local written = inside:sub(index, index) == "1"
      local context = ("seed %d, %s, writable %s"):format(seed, path, table.concat(writable, " "))
      assert.equal(written, predictions[index], context)
      tally[written] = tally[written] + 1
    end
  end
end

describe("is_path_writable", function()
  it("agrees with real writes in random trees", function()
    local tally = { [true] = 0, [false] = 0 }
    for seed = FIRST_SEED, FIRST_SEED + TREES - 1 do
      compare(seed, tally)
    end
    assert.is_true(tally[true] > 100 and tally[false] > 100, "too few cases: " .. vim.inspect(tally))
  end)
end)
