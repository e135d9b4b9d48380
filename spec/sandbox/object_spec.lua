local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

--- The lines that one sandbox prints for these steps; see driver.c.
local function drive(...)
  local result = process.run({ vim.fs.dirname(process.PROGRAM) .. "/spec-sandbox", process.PROGRAM, ... })
  assert(result.code == 0, result.stderr)
  return vim.split(result.stdout, "\n", { trimempty = true })
end

local function set(key, value)
  return ("--set %s=%s"):format(key, vim.json.encode(value))
end

for _, backend in ipairs({ "bwrap", "landlock" }) do
  describe("a sandbox under " .. backend, function()
    local write = 'echo x 2>&- >"$OUTSIDE/file" || exit 9'
    before_each(function()
      vim.env.OUTSIDE = world.outside
    end)

    it("runs one command after another, and logs each", function()
      assert.same({ "exit 3", "one", "exit 0" }, drive(set("backend", backend), "echo one >a; exit 3", "cat a"))
      local log = vim.json.decode(process.program({ "log", "--json" }).stdout)
      assert.same({ 3, 0 }, { log[1].exit, log[2].exit })
    end)

    it("follows a wider Plan, and then a narrower one", function()
      local wider, narrower = set("policy.rw_paths", { world.outside }), set("policy.rw_paths", { world.project })
      local lines = drive(set("backend", backend), write, wider, write, narrower, write)
      assert.same({ "exit 9", "updated", "exit 0", "updated", "exit 9" }, lines)
    end)

    it("gives each call its own check for what would run later", function()
      drive(set("backend", backend), "true", "echo x >.envrc", "echo x >.mcp.json")
      assert.same({ false, false }, { fs.exists(".envrc"), fs.exists(".mcp.json") })
    end)
  end)
end

describe("a sandbox", function()
  it("keeps its Plan when the backend cannot bear the new one", function()
    local lines = drive(set("backend", "landlock"), "true", set("policy.staged", true), "echo real >a")
    expect.contains(lines[2], "cannot enforce policy.staged")
    assert.same({ "exit 0", "real\n" }, { lines[3], fs.read("a") })
  end)

  it("protects what an earlier call has made", function()
    local lines = drive(set("backend", "bwrap"), "git init -q", "echo 2>&- >>.git/config || exit 9")
    assert.same({ "exit 0", "exit 9" }, lines)
  end)

  it("starts the proxy for a Plan that asks for one", function()
    local show = 'echo "${HTTPS_PROXY:-none}"'
    local lines = drive(set("backend", "bwrap"), show, set("policy.net.mode", "proxied"), show, show)
    local proxy = "http://127.0.0.1:61080"
    assert.same({ "none", "exit 0", "updated", proxy, "exit 0", proxy, "exit 0" }, lines)
  end)
end)
