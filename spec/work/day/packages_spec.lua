local day = require("spec.support.day")
local maven = require("spec.support.maven")
local registry = require("spec.support.registry")
local requires = require("spec.support.requires")
local yarn = require("spec.support.yarn")

local MANIFEST = vim.json.encode({
  name = "app",
  version = "1.0.0",
  scripts = { postinstall = "touch script-ran", test = "sample" },
})

local function with_npmrc(program)
  return function()
    requires(program)
    local url = day.public(registry.npm())
    day.home({
      [".npmrc"] = table.concat({
        "registry=" .. url,
        url:gsub("^http:", "") .. "/:_authToken=secret",
        "ignore-scripts=true",
        "update-notifier=false",
        "audit=false",
        "fund=false",
      }, "\n"),
    })
    day.project({ ["package.json"] = MANIFEST })
  end
end

describe("inside as outside, with the user's registry,", function()
  it(
    "npm installs, and runs no scripts",
    day.same(with_npmrc("npm"), {
      "npm install --silent sample@1.0.0 && npm test",
      "rm -r node_modules && npm ci --offline --silent && npx sample",
    })
  )

  it(
    "pnpm keeps what was installed outside",
    day.same(function()
      with_npmrc("pnpm")()
      day.sh("pnpm add --silent sample@1.0.0")
    end, { "pnpm install --silent && pnpm exec sample", "pnpm remove --silent sample && ls node_modules" })
  )

  it("bun installs", day.same(with_npmrc("bun"), { "bun add --silent --ignore-scripts sample@1.0.0 && bun run test" }))

  it(
    "Yarn 4 uses what was installed outside, and installs",
    day.same(function()
      yarn.project(day.public(registry.npm()), 'npmAuthToken: "secret"\n')
      day.project({ ["package.json"] = '{ "name": "app", "dependencies": { "sample": "1.0.0" } }' })
      day.sh("yarn install")
    end, { "yarn sample", "yarn install >/dev/null && yarn sample" })
  )

  it(
    "Maven resolves a parent",
    day.same(function()
      local login =
        "<servers><server><id>private</id><username>me</username><password>secret</password></server></servers>"
      maven.project(day.public(maven.serve()), login)
    end, { maven.BUILD })
  )

  it(
    "uv makes an environment",
    day.same(function()
      requires("uv")
      day.home({
        [".config/uv/uv.toml"] = ('[[index]]\nurl = "%s"\ndefault = true\n'):format(day.public(registry.python())),
      })
      day.project({ ["pyproject.toml"] = '[project]\nname = "app"\nversion = "1.0.0"\nrequires-python = ">=3.8"\n' })
    end, { "uv add -q -p /usr/bin/python3 sample==1.0.0", "uv run -q --locked python -m sample" })
  )

  it(
    "pip installs",
    day.same(function()
      local url = day.public(registry.python()):gsub("//", "//user:secret@")
      day.home({
        [".config/pip/pip.conf"] = ("[global]\nindex-url = %s\ndisable-pip-version-check = true\n"):format(url),
      })
    end, { "/usr/bin/python3 -m pip install -q --target vendor sample==1.0.0 && python3 vendor/sample.py" })
  )

  it(
    "cargo builds",
    day.same(function()
      requires("cargo")
      day.home({
        [".cargo/config.toml"] = table.concat({
          "net.git-fetch-with-cli = true",
          'source.crates-io.replace-with = "own"',
          ('source.own.registry = "%s"'):format(day.public(registry.cargo())),
        }, "\n"),
        [".cargo/credentials.toml"] = '[registries.own]\ntoken = "secret"\n',
      })
      day.project({
        ["Cargo.toml"] = '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nsample = "1"\n',
        ["src/main.rs"] = 'fn main() { println!("{}", sample::VERSION); }',
      })
    end, { "cargo fetch -q", "cargo run -q --offline" })
  )

  it(
    "go builds",
    day.same(function()
      requires("go")
      day.home({
        [".config/go/env"] = ("GOPROXY=%s\nGOSUMDB=off\nGOFLAGS=-modcacherw\n"):format(day.public(registry.go())),
      })
      day.project({
        ["main.go"] = 'package main\nimport "example.test/sample"\nfunc main() { println(sample.Version) }\n',
      })
    end, { "go mod init app && go get example.test/sample@v1.0.0", "GOPROXY=off go run ." })
  )
end)
