local editor = require("spec.support.editor")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function copy_checkout(...)
  local copy = fs.mkdir(world.root .. "/checkout")
  for _, name in ipairs({ ... }) do
    process.output({ "cp", "-Rp", world.checkout .. "/" .. name, copy })
  end
  return copy
end

--- A PATH that holds only these programs.
local function path_with(...)
  for _, name in ipairs({ ... }) do
    fs.link(requires(name), world.root .. "/bin/" .. name)
  end
  return world.root .. "/bin"
end

describe("an editor says how to build, and wraps nothing, when", function()
  local copy

  before_each(function()
    copy = copy_checkout("build", "csrc", "lua", "plugin")
  end)

  local function wrap()
    return editor.start({ checkout = copy }).lua([[
      local returned, argv, message = pcall(function()
        return require("flemma.sandbox").wrap_command({ "true" })
      end)
      return { argv = returned and argv or nil, message = returned and message or not returned and argv or nil }
    ]])
  end

  local function expect_advice()
    local result = wrap()
    assert.is_nil(result.argv)
    expect.contains(result.message, "make", copy)
    assert.is_nil(result.message:find("stack traceback", 1, true))
  end

  for _, output in ipairs({ "", "flemma-sandbox-core.so", "flemma-sandbox", "flemma-sandbox-enter" }) do
    it("build/" .. output .. " is missing", function()
      assert.is_table(wrap().argv)
      fs.remove(copy .. "/build/" .. output)
      expect_advice()
    end)
  end

  it("the module cannot be loaded", function()
    fs.write(copy .. "/build/flemma-sandbox-core.so", "not a library")
    expect_advice()
  end)

  it("a source file is newer than the build", function()
    assert(vim.uv.fs_utime(vim.fn.glob(copy .. "/csrc/*/*.c", true, true)[1], os.time() + 60, os.time() + 60))
    expect_advice()
  end)
end)

describe("a bare make", function()
  it("names what is missing, and installs nothing", function()
    local copy = copy_checkout("CMakeLists.txt", "Makefile", "csrc", "scripts")
    local path = path_with("bash", "cc", "dirname", "make", "rm", "uname")
    fs.script(path .. "/apt-get", 'echo >"$0.ran"')
    fs.script(path .. "/sudo", 'exec "$@"')
    local result = process.run({ path .. "/make", "-C", copy }, { env = { PATH = path } })
    assert.equal(2, result.code)
    assert.matches("Please install:.*cmake.*libluajit%-5%.1%-dev", result.stderr)
    assert.is_false(fs.exists(path .. "/apt-get.ran"))
  end)
end)

describe("scripts/install", function()
  local path, script

  before_each(function()
    script = copy_checkout("scripts") .. "/scripts/install"
    path = path_with("awk", "bash", "dirname", "env", "ln", "mkdir", "uname", "xargs", "echo", "chmod")
    path_with("cp", "install", "mv", "rm")
  end)

  local function install(rows)
    fs.write(vim.fs.dirname(script) .. "/packages", table.concat(rows, "\n") .. "\n")
    local sbin = fs.mkdir(world.root .. "/sbin")
    local argv = { requires("bwrap"), "--dev-bind", "/", "/", "--bind", sbin, "/usr/sbin", script, "test" }
    return process.run(argv, { env = { PATH = path } })
  end

  --- A stand-in for apt that offers version 0.7 of everything, and logs what sudo is asked to do.
  local function provide_apt()
    fs.link(requires("dpkg"), path .. "/dpkg")
    fs.script(path .. "/sudo", 'echo "$*" >>sudo.log; exec "$@"')
    fs.script(path .. "/apt-cache", 'echo "  Candidate: 0.7"')
    fs.script(path .. "/apt-get", 'case "$*" in *install*widget-bin) ln -s echo "${0%/*}/widget" ;; esac')
  end

  it("is silent when nothing is missing", function()
    local rows = { "# test", "test program:bash bash -", "lint program:widget - -", "test@Plan9 program:widget - -" }
    assert.same({ code = 0, stdout = "", stderr = "" }, install(rows))
  end)

  it("uses apt through sudo, and says so", function()
    provide_apt()
    local result = install({ "test program:bash bash -", "test program:widget widget-bin -" })
    assert.equal(0, result.code, result.stderr)
    expect.contains(result.stdout, "Installing with apt-get: widget-bin\n")
    assert.matches("apt%-get .*install.* widget%-bin", fs.read(world.root .. "/checkout/sudo.log"))
  end)

  it("takes the first of several packages that apt offers, and is content with one of several checks", function()
    provide_apt()
    fs.script(path .. "/apt-cache", '[ "$2" = widget-new ] || echo "  Candidate: 0.7"')
    local result = install({ "test program:gadget|program:widget widget-new|widget-bin|widget-old -" })
    assert.equal(0, result.code, result.stderr)
    expect.contains(result.stdout, "Installing with apt-get: widget-bin\n")
  end)

  it("stops and disables the services of a daemon that it installs, whatever they are called", function()
    provide_apt()
    fs.script(path .. "/dpkg-query", "echo /usr/sbin/widget /etc/init.d/gizmo /lib/systemd/system/gizmo.service")
    for _, name in ipairs({ "systemctl", "update-rc.d", "invoke-rc.d" }) do
      fs.script(path .. "/" .. name, "")
    end
    assert.equal(0, install({ "test daemon:widget widget-bin -" }).code)
    local expected = fs.exists("/run/systemd/system") and { "disable --now gizmo.service\n" }
      or { "update-rc.d gizmo disable\n", "gizmo stop\n" }
    expect.contains(fs.read(world.root .. "/checkout/sudo.log"), unpack(expected))
  end)

  for name, own in pairs({ ["no policy"] = false, ["a policy"] = "exit 0" }) do
    it("keeps a daemon from starting, and leaves a machine with " .. name .. " for services as it was", function()
      provide_apt()
      fs.script(path .. "/dpkg-query", "")
      fs.script(path .. "/apt-get", 'case "$*" in *install*) /usr/sbin/policy-rc.d; echo $? >>answers ;; esac')
      local policy = world.root .. "/sbin/policy-rc.d"
      local before = own and fs.read(fs.script(policy, own)) or nil
      install({ "test program:widget widget-bin -" })
      install({ "test daemon:widget widget-bin -" })
      assert.equal((own and "0" or "127") .. "\n101\n", fs.read(world.root .. "/checkout/answers"))
      assert.same({ own and 1 or 0, before }, { #vim.fn.readdir(world.root .. "/sbin"), (fs.read(policy)) })
    end)
  end

  it("installs daemons only for the group of that name, which no make target asks for", function()
    local groups = {}
    for group in fs.read(world.checkout .. "/scripts/packages"):gmatch("\n(%l+)%S*%s+daemon:") do
      groups[group] = true
    end
    assert.same({ daemons = true }, groups)
    assert.is_nil(fs.read(world.checkout .. "/Makefile"):find("daemons"))
  end)

  it("passes over a Neovim that is too old, and says what to install", function()
    provide_apt()
    local result = install({ "test neovim:0.10 neovim nvim" })
    assert.equal(1, result.code)
    assert.is_nil(result.stdout:find("Installing"))
    expect.contains(result.stderr, "Neovim 0.10 or later", "micromamba")
  end)
end)
