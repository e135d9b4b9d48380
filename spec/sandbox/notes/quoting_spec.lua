local guard = require("spec.support.guard")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local WRITERS = {
  touch = 'touch "$1"',
  mkdir = 'mkdir "$1"',
  cp = 'cp /etc/passwd "$1"',
  tee = 'tee "$1" </dev/null',
  tar = 'tar cf "$1" --force-local -T /dev/null',
  sh = 'sh -c \'echo >"$0"\' "$1"',
  bash = 'bash -c \'echo >"$0"\' "$1"',
  zsh = 'zsh -fc \'echo >"$0"\' "$1"',
  git = 'git init -q "$1"',
  python3 = [[python3 -c 'import sys; open(sys.argv[1], "w")' "$1"]],
  ["python3 with bytes"] = [[python3 -c 'import os, sys; open(os.fsencode(sys.argv[1]), "w")' "$1"]],
  ["python3 in ASCII"] = [[PYTHONIOENCODING=ascii python3 -c 'import sys; open(sys.argv[1], "w")' "$1"]],
  node = [[node -e 'fs.writeFileSync(process.argv[1], "")' "$1"]],
}
local NAMES = { "é.txt", "日本 語", "'quoted' name", "it's", '"x" y', ":colon", " ", "tab\there", "a\\y", "’s" }

local function targets(script, target, locale)
  local result = guard.run('set -- "$TARGET"; ' .. script, { env = { TARGET = target, LC_ALL = locale } })
  return vim.tbl_map(function(refusal)
    return refusal.target
  end, result.refusals)
end

describe("a refusal names the whole of an awkward path, as it is spelt by", function()
  for writer, script in pairs(WRITERS) do
    for _, locale in ipairs({ "C", "C.UTF-8" }) do
      it(writer .. " under " .. locale, function()
        requires(writer:match("%w+"))
        for _, name in ipairs(NAMES) do
          local target = world.home .. "/" .. name
          assert.same({ target }, targets(script, target, locale))
          process.output(process.sh(script, target))
        end
      end)
    end
  end
end)

describe("a refusal never names the parent of", function()
  for writer, script in pairs(WRITERS) do
    it("a path that " .. writer .. " leaves hard to read", function()
      requires(writer:match("%w+"))
      for _, name in ipairs({ "\nx", "': x", ": x", "\\056", "\255", "' '" }) do
        for _, target in ipairs(targets(script, world.home .. "/" .. name, "C")) do
          assert.is_false(vim.startswith(world.home .. "/", (target:gsub("/$", "")) .. "/"), name .. " gave " .. target)
        end
      end
    end)
  end

  it("a path that is cut off with its line", function()
    local script = 'printf "%s: read-only file system: %s\\n" zsh "$1" >&2'
    local padding = ("/"):rep(1023 - #"zsh: read-only file system: " - #world.home - 1)
    assert.same({ world.home .. "/file" }, targets(script, world.home .. "/file", "C"))
    assert.same({}, targets(script, padding .. world.home .. "/file", "C"))
  end)
end)
