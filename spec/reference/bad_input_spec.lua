local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

--- The message of a call that must not succeed, whether it raises or returns the message.
local function complaint(fn, ...)
  local returned, result, message = pcall(fn, ...)
  assert.is_true(not returned or not result, "the call succeeded")
  return returned and message or result
end

describe("a wrong setting refuses commands and is named:", function()
  local cyclic = {}
  cyclic.again = cyclic

  local CASES = {
    { "a string for the table", "on", "sandbox" },
    { "a string for a switch", { enabled = "false" }, "enabled" },
    { "a number for a switch", { policy = { network = 0 } }, "policy.network" },
    { "a function for a switch", { policy = { allow_privileged = print } }, "policy.allow_privileged" },
    { "a number for a name", { backend = 1 }, "backend" },
    { "a switch for a table", { policy = true }, "policy" },
    { "a string for a list", { policy = { rw_paths = "/tmp" } }, "policy.rw_paths" },
    { "a map for a list", { policy = { rw_paths = { first = "/tmp" } } }, "policy.rw_paths" },
    { "a list with a hole", { policy = { rw_paths = { [1] = "/tmp", [3] = "/var" } } }, "policy.rw_paths" },
    { "a number in a list", { policy = { rw_paths = { "/tmp", 1 } } }, "policy.rw_paths" },
    { "a NUL byte in a path", { policy = { rw_paths = { "/\0tmp" } } }, "policy.rw_paths", "NUL" },
    { "a NUL byte in an argument", { backends = { bwrap = { extra_args = { "a\0b" } } } }, "extra_args", "NUL" },
    { "an unclosed variable", { policy = { rw_paths = { "${HOME" } } }, "${HOME" },
    { "a misspelt key", { policy = { netwrok = false } }, "netwrok", "network" },
    { "a table that contains itself", { backends = { mine = cyclic } }, "backends" },
  }
  for _, case in ipairs(CASES) do
    it(case[1], function()
      pcall(confined.setup, case[2])
      expect.contains(expect.refusal(sandbox.wrap_command, { "true" }), unpack(case, 3))
      assert.is_false(sandbox.is_path_writable(world.project .. "/file"))

      confined.setup({})
      expect.contains(complaint(sandbox.wrap_command, { "true" }, nil, { sandbox = case[2] }), unpack(case, 3))
      assert.is_true(confined.can_write(world.project .. "/file"))
    end)
  end
end)

describe("wrap_command refuses", function()
  local COMMANDS = {
    ["a string"] = "echo hello",
    ["an empty list"] = {},
    ["a number in the list"] = { "sleep", 1 },
    ["a nested list"] = { "echo", { "hello" } },
    ["a list with a hole"] = { [1] = "echo", [3] = "hello" },
    ["a NUL byte"] = { "echo", "a\0b" },
  }
  for name, argv in vim.spairs(COMMANDS) do
    it(name, function()
      assert.matches("command", complaint(sandbox.wrap_command, argv))
    end)
  end

  it("a buffer that does not exist", function()
    expect.contains(complaint(sandbox.wrap_command, { "true" }, 9999), "9999")
  end)

  it("a string for the buffer", function()
    expect.contains(complaint(sandbox.wrap_command, { "true" }, "current"), "buf")
  end)
end)

describe("is_path_writable is never true for", function()
  it("a path with a NUL byte", function()
    complaint(sandbox.is_path_writable, world.project .. "/file\0")
    complaint(sandbox.is_path_writable, world.outside .. "/file\0/../../project/file")
  end)

  it("something that is not a path", function()
    complaint(sandbox.is_path_writable)
    for _, value in ipairs({ "", 1, true, {} }) do
      complaint(sandbox.is_path_writable, value)
    end
  end)
end)

describe("set_enabled", function()
  it("takes only true or false", function()
    expect.contains(expect.raised(sandbox.set_enabled, "false"), "true or false")
    assert.is_nil(sandbox.get_override())
  end)
end)
