local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local narrow = require("spec.support.narrow")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function path_with(...)
  return { PATH = table.concat({ ... }, ":") .. ":/usr/bin:/bin" }
end

--- Which of these files a hardened command can read.
local function readable(env, ...)
  local script = 'echo started; for file in %s; do cat "$file" >/dev/null 2>&1 && echo "$file"; done'
  local lines = vim.split(narrow.run(script:format(table.concat({ ... }, " ")), env).stdout, "\n", { trimempty = true })
  assert.equal("started", table.remove(lines, 1))
  return lines
end

--- A Python of its own, as far as its files tell.
local function install_python(prefix)
  fs.write(prefix .. "/lib/python3.12/os.py", "library\n")
  fs.script(prefix .. "/bin/python3.12", ("cat %s/lib/python3.12/os.py"):format(prefix))
  return fs.link("python3.12", prefix .. "/bin/python3")
end

describe("what is on PATH", function()
  it("runs with the code beside it, from home or another disk, and cannot be changed", function()
    for _, prefix in ipairs({ world.home .. "/.tool", world.outside .. "/tool" }) do
      fs.script(prefix .. "/bin/tool", 'cat "${0%/*}/../lib/one" "${0%/*}/../share/tool/two"')
      fs.write(prefix .. "/lib/one", "1\n")
      fs.write(prefix .. "/share/tool/two", "2\n")
      local env = path_with(prefix .. "/bin")
      assert.equal("1\n2\n", narrow.alike("tool", env))
      assert.same({}, readable(env, fs.write(prefix .. "/credentials.json")))
      expect.contains(narrow.run("touch " .. prefix .. "/bin/new", env).stderr, "refused a write to " .. prefix)
    end
  end)

  it("is followed through links, interpreters and wrappers", function()
    local bin, venv = world.home .. "/bin", world.outside .. "/venvs/tool"
    fs.write(world.outside .. "/maven-3.9/conf/settings", "release\n")
    fs.link(fs.script(world.outside .. "/maven-3.9/bin/a", "cat ../outside/maven-3.9/conf/settings"), bin .. "/a")
    fs.write(venv .. "/pyvenv.cfg")
    fs.link(install_python(world.home .. "/opt/python"), venv .. "/bin/python")
    fs.write(bin .. "/b", ("#!%s/bin/python\n"):format(venv), "755")
    fs.write(world.home .. "/apps/c/c.jar", "wrapped\n")
    fs.script(world.home .. "/apps/c/c.sh", 'cat "${0%/*}/c.jar"')
    fs.script(bin .. "/c", 'exec "$HOME/apps/c/c.sh" "$@"')
    assert.equal("release\nlibrary\nwrapped\n", narrow.alike("a; b; c", path_with(bin)))
  end)

  it("is found where env.set puts it, with what variables name", function()
    fs.script(world.outside .. "/jdk/bin/tool", 'cat "$JAVA_HOME/conf/a" "${LD_LIBRARY_PATH#*:}/b"')
    fs.write(world.outside .. "/jdk/conf/a", "a\n")
    fs.write(world.home .. "/libraries/b", "b\n")
    local env = { JAVA_HOME = world.outside .. "/jdk", LD_LIBRARY_PATH = ":" .. world.home .. "/libraries" }
    fs.script(world.home .. "/set/other", "$JAVA_HOME/bin/tool")
    local set = 'policy.env.set={"PATH":"~/set:$PATH"}'
    assert.equal("a\nb\n", narrow.run("other", env, { narrow.HARDENED, { "--set", set } }).stdout)
  end)

  it("opens neither home, nor ~/.local, nor credentials, nor another project", function()
    local home, other = world.home, world.home .. "/src/other"
    fs.mkdir(other .. "/.git")
    local closed = vim.tbl_map(fs.write, {
      home .. "/diary",
      home .. "/share/photo",
      home .. "/.local/share/app/data",
      home .. "/.local/notes",
      home .. "/.docker/key.pem",
      home .. "/go/src/other/main.go",
      other .. "/lib/source.rb",
      other .. "/.env",
    })
    for _, bin in ipairs({ home .. "/bin", home .. "/.local/bin", home .. "/.docker/bin", home .. "/go/bin" }) do
      fs.script(bin .. "/tool", "")
    end
    local open = { fs.script(other .. "/bin/tool", ""), fs.script(other .. "/configure", "") }
    local directories = "~:~/bin:~/.local:~/.local/bin:~/.docker/bin:~/go/bin:~/src:~/src/other/bin:~/src/other:.::..:/"
    local env = path_with((directories:gsub("~", home)))
    assert.same(open, readable(env, unpack(vim.list_extend(closed, open))))
  end)

  it("is not followed where a command could have made the link or the script", function()
    local private = fs.script(world.home .. "/private/bin/tool", "")
    local other = world.outside .. "/other"
    fs.mkdir(other .. "/.git")
    for _, bin in ipairs({ world.project .. "/node_modules/.bin", world.project .. "/.venv/bin", other .. "/bin" }) do
      fs.link(private, bin .. "/python")
      fs.write(bin .. "/script", ("#!%s\nexec %s\n"):format(private, private), "755")
      fs.write(bin .. "/../pyvenv.cfg")
      fs.link(world.home .. "/private/bin", bin .. "-link")
      local env = path_with(bin, bin .. "-link")
      env.VIRTUAL_ENV = vim.fs.dirname(bin)
      assert.same({}, readable(env, private))
    end
    fs.link(private, world.home .. "/bin/tool")
    assert.same({ private }, readable(path_with(world.home .. "/bin"), private))
  end)

  it("includes the Python of the project's own environment", function()
    fs.link(install_python(world.outside .. "/python"), world.project .. "/.venv/bin/python")
    assert.equal("library\n", narrow.run(".venv/bin/python").stdout)
  end)

  it("gets one warning where it is hidden and another program would run instead", function()
    fs.script(world.home .. "/.docker/bin/date", "echo mine")
    fs.script(world.home .. "/.docker/bin/true", "echo mine")
    for _, flags in ipairs({ {}, narrow.HARDENED }) do
      local errors = narrow.run("true", path_with(world.home .. "/.docker/bin"), flags).stderr
      assert.matches(
        "^[^\n]*%.docker/bin is on PATH but out of reach [^\n]* runs in its place[^\n]*ro_paths\n$",
        errors
      )
    end
  end)
end)

describe("a version manager", function()
  it("runs its version: mise, by shims and activated, with a trusted project", function()
    fs.link(vim.uv.fs_realpath(requires("mise")), world.home .. "/.local/bin/mise")
    fs.script(world.data .. "/mise/installs/node/22.1.0/bin/node", 'echo "22 $FROM"')
    fs.write(world.config .. "/mise/config.toml", '[tools]\nnode = "22.1.0"\n[env]\nGH_TOKEN = "secret"\n')
    fs.write("mise.toml", '[env]\nFROM = "project"\n')
    local env = path_with(world.data .. "/mise/shims", world.home .. "/.local/bin")
    env.MISE_OFFLINE = "1"
    process.output(process.sh("mise trust && mise reshim"), { env = env })
    assert.equal("22 project\n", narrow.alike("node", env))
    assert.equal("22 project\n", narrow.alike([[bash -c 'eval "$(mise activate bash)"; node']], env, { "hardened" }))
    assert.same({}, readable(env, fs.write(world.config .. "/mise/age.txt")))
    assert.equal("22 project\n", narrow.run("node; mise env | grep secret", env).stdout)
    fs.write(".tool-versions", "node 22.1.0\n") -- which it wants to take note of
    assert.equal("", narrow.run("node", env, {}).stderr)
  end)

  it("runs its version: fnm, through its link and in a new shell", function()
    fs.link(vim.uv.fs_realpath(requires("fnm")), world.home .. "/.local/bin/fnm")
    fs.script(world.data .. "/fnm/node-versions/v22.2.0/installation/bin/node", "echo 22")
    local start = 'eval "$(fnm env --shell bash)"; '
    local env = path_with(world.home .. "/.local/bin")
    env.PATH = process.output(process.sh("fnm alias 22.2.0 default; " .. start .. 'echo "$PATH"'), { env = env })
    assert.equal("22\n22\n", narrow.alike("node; " .. start .. "node", env))
  end)

  it("runs its version: rbenv, chosen above the project", function()
    requires("rbenv")
    fs.script(world.home .. "/.rbenv/versions/3.1.0/bin/ruby", "echo 3.1")
    fs.write(world.root .. "/.ruby-version", "3.1.0\n")
    process.output({ "rbenv", "rehash" })
    assert.equal("3.1\n", narrow.alike("ruby", path_with(world.home .. "/.rbenv/shims")))
  end)

  it("can still write beside what it has installed, in a throwaway home", function()
    fs.script(world.data .. "/pnpm/tool", "echo tool")
    fs.mkdir(world.data .. "/pnpm/store")
    fs.write(world.data .. "/uv/tools/one/file", "one\n")
    local script = 'cd "$XDG_DATA_HOME" && tool && cat uv/tools/one/file && mkdir pnpm/store/a uv/tools/b && echo made'
    assert.equal("tool\none\nmade\n", narrow.run(script, path_with(world.data .. "/pnpm")).stdout)
  end)

  it("is spared pyenv's rehash, which could not write", function()
    fs.mkdir(world.home .. "/.pyenv/shims")
    fs.script(world.home .. "/.pyenv/libexec/pyenv", 'exec "${0%/*}/pyenv-$1"')
    fs.script(world.home .. "/.pyenv/libexec/pyenv-rehash", "touch ~/.pyenv/shims/.lock")
    assert.equal("ok\n", narrow.alike("~/.pyenv/libexec/pyenv rehash && echo ok", nil, { "default", "hardened" }))
  end)
end)

describe("a headless browser", function()
  it("starts, and nothing is noted", function()
    requires("chromium")
    fs.mkdir(world.runtime .. "/dconf")
    local script = "chromium --headless --disable-background-networking --dump-dom 'data:text/html,<p>page'"
    for _, flags in ipairs({ { "--set", "policy.network=false" }, narrow.HARDENED }) do
      local result = narrow.run(script, { TMPDIR = "/tmp" }, flags)
      expect.contains(result.stdout, "<p>page</p>")
      assert.is_nil(result.stderr:match("flemma%-sandbox:[^\n]*"))
    end
  end)

  it("is found where Playwright looks, and another can be added there", function()
    fs.script(world.cache .. "/ms-playwright/chromium-1/chrome", "echo browser")
    local script = 'cd "$XDG_CACHE_HOME/ms-playwright" && chromium-1/chrome && mkdir chromium-2'
    assert.same({ code = 0, stdout = "browser\n", stderr = "" }, narrow.run(script))
  end)
end)
