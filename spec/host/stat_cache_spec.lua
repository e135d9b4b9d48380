-- What is kept between calls must never outlive what it was built from.

local api = require("flemma.sandbox.api")
local confined = require("spec.support.confined")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

--- Nothing is kept about a directory until it has been still for a moment.
local function warm(path, bufnr)
  for _ = 1, 3 do
    vim.wait(60)
    confined.wrap({ "true" }, bufnr)
    assert.is_true((api.is_path_writable(path, bufnr)))
  end
end

local CHANGES = {
  ["a guarded file appears"] = function()
    return world.project .. "/.nvim.lua", function()
      fs.write(world.project .. "/.nvim.lua")
    end
  end,
  ["git's config is rewritten in place, with its size and modification time as they were"] = function()
    local config, text = world.project .. "/.git/config", "[core]\n\thooksPath = %s\n"
    fs.write(config, text:format("aaaaa"))
    vim.uv.fs_utime(config, 1000, 1000)
    return fs.mkdir(world.project .. "/hooks") .. "/pre-commit",
      function()
        fs.write(config, text:format("hooks"))
        vim.uv.fs_utime(config, 1000, 1000)
      end
  end,
  ["a directory becomes a link out"] = function()
    return fs.mkdir(world.project .. "/a/b") .. "/file",
      function()
        fs.remove(world.project .. "/a/b")
        fs.link(world.outside, world.project .. "/a/b")
      end
  end,
  ["a link is pointed elsewhere"] = function()
    local link = world.project .. "/link"
    fs.link(fs.mkdir(world.project .. "/inside"), link)
    return link .. "/file", function()
      fs.remove(link)
      fs.link(world.outside, link)
    end
  end,
  ["a missing name becomes a link out"] = function()
    return world.project .. "/new", function()
      fs.link(world.outside .. "/file", world.project .. "/new")
    end
  end,
  ["a file becomes a link out"] = function()
    local file = fs.write(world.project .. "/file")
    return file, function()
      fs.remove(file)
      fs.link(world.outside .. "/file", file)
    end
  end,
  ["a hook appears that is a link into the project"] = function()
    local script = fs.write(world.project .. "/check.sh")
    return script, function()
      fs.link(script, world.project .. "/.git/hooks/pre-commit")
    end
  end,
  ["a config file appears"] = function()
    return world.project .. "/file",
      function()
        fs.write(world.config .. "/flemma-sandbox/config.lua", "return { policy = { rw_paths = {} } }")
      end
  end,
  ["a variable changes"] = function()
    return world.tmp .. "/file", function()
      vim.env.TMPDIR = nil
    end
  end,
  ["the frontmatter changes"] = function(bufnr)
    return world.project .. "/file",
      function()
        vim.api.nvim_buf_set_lines(bufnr, 0, 0, true, { "```lua", "flemma.opt.sandbox.policy.rw_paths = {}", "```" })
      end
  end,
}

for suffix, busy in pairs({ [""] = false, [", in a project where names come and go,"] = true }) do
  describe("a write that was allowed is refused at once" .. suffix .. " when", function()
    for title, arrange in pairs(CHANGES) do
      it(title, function()
        process.output({ "git", "init", "-q" })
        local bufnr = world.edit("a.chat", { "@You:" })
        local path, change = arrange(bufnr)
        warm(path, bufnr)
        if busy then
          fs.write(world.project .. "/unrelated")
          assert.is_true((api.is_path_writable(path, bufnr)))
        end
        change()
        assert.is_false((api.is_path_writable(path, bufnr)))
        assert.is_false(confined.can_write(path, bufnr))
      end)
    end
  end)
end

describe("a kept Plan", function()
  it("outlasts a new name beside those that it looked at, and does not go by what it recalls of that place", function()
    local path = fs.write(world.project .. "/file")
    warm(path)
    local state = assert(require("flemma.sandbox.settings.state").get(nil, {}))
    assert.is_true(state.request:is_writable(world.project .. "/other"))
    fs.remove(path)
    fs.link(world.outside .. "/file", path)
    assert.is_true(state.request:is_current())
    assert.is_false(state.request:is_writable(path))
  end)

  it("outlasts a directory on PATH that cannot be searched, until it can", function()
    local closed = fs.mkdir(world.home .. "/closed")
    fs.mkdir(closed .. "/bin")
    assert(vim.uv.fs_chmod(closed, 0))
    vim.env.PATH = vim.env.PATH .. ":" .. closed .. "/bin"
    warm(world.project .. "/file")
    local state = assert(require("flemma.sandbox.settings.state").get(nil, {}))
    assert.is_true(state.request:is_writable(world.project .. "/file"))
    local kept = state.request:is_current()
    assert(vim.uv.fs_chmod(closed, tonumber("700", 8)))
    assert.same({ true, false }, { kept, state.request:is_current() })
  end)

  it("looks again at a directory that it had only seen from outside", function()
    local path = fs.write(world.project .. "/sub/file")
    warm(path)
    fs.write(world.project .. "/unrelated")
    vim.wait(60)
    local state = assert(require("flemma.sandbox.settings.state").get(nil, {}))
    assert.is_true(state.request:is_writable(world.project .. "/sub"))
    fs.remove(path)
    fs.link(world.outside .. "/file", path)
    assert.is_false(state.request:is_current() and state.request:is_writable(path))
  end)
end)
