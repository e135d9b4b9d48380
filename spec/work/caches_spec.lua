-- Each package manager installs twice with no setting, and the second time downloads nothing.

local fs = require("spec.support.fs")
local git = require("spec.support.git")
local guard = require("spec.support.guard")
local http = require("spec.support.http")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local registry = require("spec.support.registry")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

--- Serves a file until the returned function is called. Returns its address too.
local function offer(path)
  local body = fs.read(path)
  local server, host = http.serve(function()
    return body and { body, headers = { "Cache-Control: max-age=86400", os.date("!Date: %a, %d %b %Y %T GMT") } }
      or { "", status = 404 }
  end)
  world.defer(function()
    server:close()
  end)
  return function()
    body = nil
  end, ("http://%s/%s"):format(host, vim.fs.basename(path))
end

local function wheel()
  return offer(world.outside .. "/" .. registry.wheel("42"))
end

local function node_project(install)
  fs.write(world.outside .. "/package/package.json", '{ "name": "answer", "version": "1.0.0" }')
  fs.write(world.outside .. "/package/index.js", "console.log(42)")
  process.output({ "tar", "-C", world.outside, "-czf", world.outside .. "/answer.tgz", "package" })
  local withdraw, tarball = offer(world.outside .. "/answer.tgz")
  local shasum = process.output({ "sha1sum", world.outside .. "/answer.tgz" }):match("^%x+")
  local release = { name = "answer", version = "1.0.0", dist = { tarball = tarball, shasum = shasum } }
  local listing = { name = "answer", ["dist-tags"] = { latest = "1.0.0" }, versions = { ["1.0.0"] = release } }
  local _, url = offer(fs.write(world.outside .. "/answer", vim.json.encode(listing)))
  fs.write("package.json", '{ "dependencies": { "answer": "1.0.0" } }')
  fs.write(".npmrc", "registry=" .. url:gsub("answer$", ""))
  return withdraw, "rm -rf node_modules && " .. install .. " && node node_modules/answer"
end

--- Each makes a project. It returns how to take the dependency's source away, and a build that prints 42.
local MANAGERS = {
  pip = function()
    local withdraw, url = wheel()
    local venv = vim.env.SPEC_DIRECTORY .. "/venv" -- it takes seconds to make, so both backends use the one
    if not fs.exists(venv) then
      process.output({ "/usr/bin/python3", "-m", "venv", venv })
    end
    local install = "../../venv/bin/pip -q --disable-pip-version-check install --trusted-host 127.0.0.1 -t lib "
    return withdraw, "rm -rf lib && " .. install .. url .. " && python3 lib/sample.py"
  end,
  uv = function()
    local withdraw, url = wheel()
    return withdraw, "uv -q venv --clear && uv -q pip install " .. url .. " && .venv/bin/python -m sample"
  end,
  npm = function()
    return node_project("npm install --no-audit --no-fund --no-update-notifier --silent")
  end,
  pnpm = function()
    return node_project("pnpm install --silent --config.update-notifier=false")
  end,
  cargo = function()
    local crate = git.crate(world.outside .. "/answer")
    local manifest = '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nanswer = { git = "file://%s" }\n'
    fs.write("Cargo.toml", manifest:format(crate))
    fs.write("src/main.rs", 'fn main() { println!("{}", answer::ANSWER); }')
    return function()
      fs.remove(crate)
    end, "rm -rf target && cargo run -q"
  end,
  go = function()
    local versions, module = world.outside .. "/example.invalid/answer/@v", "example.invalid/answer@v1.0.0"
    fs.write(world.tmp .. "/" .. module .. "/answer.go", "package answer\nconst Answer = 42\n")
    fs.write(versions .. "/v1.0.0.mod", "module example.invalid/answer\n")
    fs.write(versions .. "/v1.0.0.info", '{ "Version": "v1.0.0" }')
    local zip = "import sys, zipfile; zipfile.ZipFile(sys.argv[1], 'w').write(sys.argv[2])"
    process.output({ "python3", "-c", zip, versions .. "/v1.0.0.zip", module .. "/answer.go" }, { cwd = world.tmp })
    fs.write("go.mod", "module app\nrequire example.invalid/answer v1.0.0\n")
    fs.write("main.go", 'package main\nimport "example.invalid/answer"\nfunc main() { println(answer.Answer) }\n')
    vim.env.GOPROXY, vim.env.GOSUMDB, vim.env.GOFLAGS = "file://" .. world.outside, "off", "-mod=mod"
    return function()
      fs.remove(versions)
    end, "go run ."
  end,
}

--- What is in the user's cache and data, apart from the empty directories that guards sit on and the project's caches.
local function users_files()
  return process.output({
    "find",
    world.cache,
    world.data,
    "-name",
    "flemma-sandbox",
    "-prune",
    "-o",
    "-type",
    "f",
    "-print",
  })
end

for _, backend in ipairs({ "bwrap", "landlock" }) do
  for name, prepare in vim.spairs(MANAGERS) do
    it(("%s builds twice under %s, the second time from a cache"):format(name, backend), function()
      requires(name == "pip" and "python3" or name)
      local withdraw, build = prepare()
      assert.matches("42$", policy.output({ backend = backend }, build))
      withdraw()
      local again = guard.run(build)
      assert.same({ 0, "42\n", {}, "" }, { again.code, again.stdout, again.refusals, users_files() })
    end)
  end
end
