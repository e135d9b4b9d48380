local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local narrow = require("spec.support.narrow")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

describe("the note on saving a single granted file", function()
  for name, script in pairs({
    sed = 'sed -i s/old/new/ "$FILE"',
    mv = 'echo new >draft; mv draft "$FILE"',
    node = [[node -e 'f = process.env.FILE; fs.writeFileSync(f + ".1", ""); fs.renameSync(f + ".1", f)']],
    python3 = [[python3 -c 'import os, tempfile; f = os.environ["FILE"]
os.replace(tempfile.mkstemp(dir=os.path.dirname(f))[1], f)']],
  }) do
    it("names the cure after " .. name, function()
      requires(name)
      for _, file in ipairs({ world.outside .. "/settings", world.home .. "/.settings" }) do
        fs.write(file, "old\n")
        local grant = { "--set", ('policy.rw_paths=[".", "%s"]'):format(file) }
        for _, flags in ipairs({ grant, { narrow.HARDENED, grant } }) do
          local result = narrow.run(script, { FILE = file }, flags)
          expect.contains(result.stderr, file .. " is granted as a single file", "Write it in place")
        end
        assert.equal("", narrow.run('echo new >/dev/shm/new; cat /dev/shm/new >"$FILE"', { FILE = file }, grant).stderr)
        assert.equal("new\n", fs.read(file))
      end
    end)
  end
end)

describe("the note on what is merely out of sight", function()
  it("names a file, and the setting that shows it", function()
    local file = fs.write(world.home .. "/notes")
    expect.contains(narrow.run("cat ~/notes").stderr, "does not show the host's " .. file, "policy.ro_paths")
  end)

  for name, script in pairs({
    sh = "tool",
    bash = "bash -c tool",
    zsh = "zsh -fc tool",
    fish = "fish -Nc tool",
    env = "env tool",
  }) do
    it("names a program that " .. name .. " does not find", function()
      requires(name)
      local env = { PATH = world.home .. ":/usr/bin:/bin" }
      assert.is_nil(narrow.run(script, env).stderr:find("does not show"))
      local tool = fs.script(world.home .. "/tool", "")
      expect.contains(narrow.run(script, env).stderr, "does not show the host's " .. tool, "policy.ro_paths")
    end)
  end

  it("names a script's interpreter", function()
    local interpreter = fs.script(world.outside .. "/interpreter", "")
    fs.write("script", "#!" .. interpreter .. "\n", "755")
    for _, script in ipairs({ "./script", "bash -c ./script" }) do
      expect.contains(narrow.run(script).stderr, "does not show the host's " .. interpreter)
    end
  end)
end)

describe("the note on a snap", function()
  it("says how else to run it, once it has failed", function()
    fs.link(fs.script(world.outside .. "/usr/snap", 'exit "$1"'), world.outside .. "/snap/bin/tool")
    fs.script(world.outside .. "/snap/tool/current/bin/tool", "echo direct")
    local env = { PATH = world.outside .. "/snap/bin:/usr/bin:/bin" }
    expect.contains(narrow.run("tool 1", env).stderr, "is a snap", "/snap/NAME/current/bin")
    assert.equal("direct\n", narrow.alike("tool 0; ../outside/snap/tool/current/bin/tool", env, { "hardened" }))
  end)
end)
