local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")
local world = require("spec.support.world")

local function use_private_tmp()
  confined.setup({
    policy = { rw_paths = { "urn:flemma:cwd", "urn:flemma:buffer:path" } },
    backends = { bwrap = { extra_args = { "--tmpfs", "/tmp" } } },
  })
end

confined.describe("the example", function()
  it(
    "with the home guard off opens the project, the chat's directory, temporary files, caches and the network",
    function()
      confined.setup({ policy = { guards = { home = false } } })
      local bufnr = world.edit(world.root .. "/chats/talk.chat", { "@You:" })
      local open = { world.project, world.root .. "/chats", world.host_tmp(), world.tmp, world.cache, world.data }
      for _, directory in ipairs(open) do
        assert.is_true(confined.can_write(directory .. "/file", bufnr), directory)
      end
      for _, directory in ipairs({ world.outside, world.home, world.config, world.state }) do
        assert.is_false(confined.can_write(directory .. "/file", bufnr), directory)
      end
      assert.is_true(confined.can_connect(bufnr))
    end
  )

  it("of strict isolation opens the project alone", function()
    confined.setup({ policy = { rw_paths = { "urn:flemma:cwd" }, network = false } })
    assert.is_true(confined.can_write(world.project .. "/file"))
    assert.is_false(confined.can_write(world.host_tmp() .. "/file"))
    assert.is_false(confined.can_write(world.cache .. "/file"))
    assert.is_false(confined.can_connect())
  end)

  it("of a private /tmp hides the host's and discards its own", function()
    use_private_tmp()
    local shared = world.host_tmp()
    assert.equal("mine", confined.output('mkdir "$1" && echo mine >"$1/file" && cat "$1/file"', shared))
    assert.is_false(fs.exists(shared .. "/file"))
    assert.equal("gone", confined.output('test -e "$1" || echo gone', shared))
  end)

  it("of a private /tmp works for a project under /tmp", function()
    use_private_tmp()
    local project, neighbour = world.host_tmp(), world.host_tmp()
    vim.api.nvim_set_current_dir(project)
    assert.is_true(confined.can_write(project .. "/file"))
    assert.equal(project, confined.output('test ! -e "$1" && pwd', neighbour))
  end)

  it("that disables the sandbox runs commands as they are", function()
    confined.setup({ enabled = false })
    assert.same({ "echo", "hello" }, confined.wrap({ "echo", "hello" }))
    assert.is_true(confined.can_write(world.outside .. "/file"))
  end)
end)

describe("the example of a custom backend", function()
  before_each(function()
    sandbox.register("my_backend", {
      available = function()
        if vim.fn.executable("my-sandbox-tool") == 1 then
          return true, nil
        end
        return false, "my-sandbox-tool not found"
      end,
      wrap = function(policy, _, argv)
        local wrapped = { "my-sandbox-tool" }
        for _, path in ipairs(policy.rw_paths) do
          vim.list_extend(wrapped, { "--allow-write", path })
        end
        return vim.list_extend(wrapped, argv), nil
      end,
      priority = 80,
      description = "My Backend",
    })
    confined.setup({ backend = "my_backend", policy = { rw_paths = { "urn:flemma:cwd" } } })
  end)

  local function install_tool()
    fs.script(world.root .. "/bin/my-sandbox-tool", 'echo "$@"')
    world.put_on_path(world.root .. "/bin")
  end

  it("says why it cannot run", function()
    expect.contains(expect.refusal(sandbox.validate_backend), "my-sandbox-tool not found")
  end)

  it("runs the command through its tool", function()
    install_tool()
    assert.equal("--allow-write " .. world.project .. " make all\n", confined.run({ "make", "all" }).stdout)
  end)

  it("is described in the status", function()
    install_tool()
    expect.contains(vim.fn.execute("Flemma sandbox:status"), "My Backend")
  end)

  it("ranks below bwrap", function()
    install_tool()
    assert.equal("bwrap", sandbox.detect_available_backend())
  end)
end)
