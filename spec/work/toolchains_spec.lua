local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local function succeeds(script)
  local result = guard.run(script)
  assert.same({ 0, {} }, { result.code, result.refusals }, result.stdout)
  return vim.trim(result.stdout)
end

local function listing(directory)
  return vim.fn.readdir(directory)
end

local function cache_of(variable)
  local cache = confined.output("printenv " .. variable)
  assert.is_true(vim.startswith(cache, world.cache .. "/flemma-sandbox/"), cache)
  return cache
end

describe("under the default policy", function()
  it("make compiles a program", function()
    requires("make")
    fs.write("hello.c", '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n')
    assert.equal("hello", succeeds("make -s -j2 hello && ./hello"))
  end)

  it("cargo fetches and builds, with the user's settings, and leaves ~/.cargo closed", function()
    requires("cargo")
    local crate = git.crate(world.outside .. "/answer")
    fs.write(world.home .. "/.cargo/config.toml", '[alias]\nmine = "run -q"\n')
    fs.write(
      "Cargo.toml",
      ('[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nanswer = { git = "file://%s" }\n'):format(crate)
    )
    fs.write("src/main.rs", 'fn main() { println!("{}", answer::ANSWER); }')
    assert.equal("42", succeeds("cargo mine"))
    fs.remove(crate)
    assert.equal("42", succeeds("cargo run -q --offline"))
    assert.is_true(fs.exists(cache_of("CARGO_HOME") .. "/git"))
    assert.same({ "config.toml" }, listing(world.home .. "/.cargo"))
    assert.is_false(guard.writable(world.home .. "/.cargo/bin/cargo"))
  end)

  it("Python makes a venv, a pseudo-terminal and process pools, however deep the project", function()
    requires("python3")
    vim.api.nvim_set_current_dir(fs.mkdir(world.project .. ("/a-long-directory-name"):rep(6)))
    fs.write(
      "pools.py",
      [[
import multiprocessing, os, sys
if __name__ == "__main__":
    print(sys.prefix != sys.base_prefix, os.isatty(os.openpty()[1]))
    for method in ("fork", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
]]
    )
    assert.equal("True True\n[1, 2]\n[1, 2]", succeeds("python3 -m venv env && env/bin/python pools.py"))
  end)

  it("Neovim runs, and leaves nothing in the project", function()
    fs.write("check.lua", 'io.write(vim.fn.system({ "cat" }, "piped"), " ", vim.fn.writefile({}, vim.fn.tempname()))')
    assert.equal("piped 0", succeeds("nvim --clean -l check.lua"))
    fs.write("file", "old\n")
    local edited = guard.run("nvim --headless -n -i NONE file +s/old/new/ +wq")
    assert.same({ 0, "new\n" }, { edited.code, fs.read("file") }, edited.stdout)
    assert.same({ "check.lua", "file" }, listing("."))
  end)

  it("temporary files work, and last until the next command", function()
    local literal = world.host_tmp() .. "/x"
    local made = confined.output([[zsh -fc 'cat >$0 <<<kept' "$1" && mktemp]], literal, requires("zsh"))
    assert.equal("kept", confined.output('cat "$1" "$2"', literal, made))
  end)
end)

describe("a redirected cache", function()
  it("differs between projects", function()
    local first = cache_of("CARGO_HOME")
    vim.api.nvim_set_current_dir(fs.mkdir(world.outside .. "/project"))
    assert.not_equal(first, cache_of("CARGO_HOME"))
  end)

  it("gives way to a writable one that the user chose", function()
    vim.env.GOPATH = world.project .. "/go"
    assert.equal(vim.env.GOPATH, confined.output("printenv GOPATH"))
  end)

  it("stops once the user has replaced rw_paths", function()
    confined.writable("urn:flemma:cwd")
    assert.equal("", confined.output('echo "$CARGO_HOME$GOPATH$npm_config_cache"'))
  end)

  it("is not granted through a link that a command left in its place", function()
    confined.setup({ policy = { guards = { home = false } } })
    confined.output('own=${GOPATH%/*}; rm -rf "$own" && mkdir -p "${own%/*}" && ln -s "$1" "$own"', world.outside)
    assert.is_false(guard.writable(world.outside .. "/file"))
  end)
end)
