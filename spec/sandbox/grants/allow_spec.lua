local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local grants = require("spec.support.grants")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local world = require("spec.support.world")

local granted, refused = grants.granted, grants.refused

local function can_write(directory, ...)
  return process.program(vim.list_extend({ "run", ... }, { "--", "touch", directory .. "/file" })).code == 0
end

describe("allow", function()
  it("opens a path to the agent that is running, and to no other sandbox", function()
    local data, try, handle = grants.directory(), grants.agent()
    local other = grants.named("other")
    assert.is_false(try("touch %s/file", data))
    expect.contains(refused(data), "claude, other", "--name")
    expect.contains(
      granted("--name", "claude", data),
      data .. " is writable in the sandbox claude until its agent exits"
    )
    assert.is_true(try("touch %s/file", data))
    assert.is_true(fs.exists(data .. "/file"))
    assert.same({ false, false }, { other("touch %s/file", data), can_write(data) })
    handle.stdin:close()
    handle.wait()
    assert.is_false(grants.agent()("touch %s/file", data))
  end)

  it("takes names literally, from the current directory or from home", function()
    local try = grants.named("box")
    local odd = grants.directory("$HOME ${X:-y} it's *?[a]")
    for word, path in pairs({
      [odd] = odd,
      ["../outside/data/"] = grants.directory(),
      ["~/notes"] = fs.mkdir(world.home .. "/notes"),
    }) do
      assert.is_false(try("touch %s/file", path))
      expect.contains(granted(word), path .. " is writable")
      assert.is_true(try("touch %s/file", path))
    end
    assert.is_false(try("touch %s/file", world.outside))
    local file = fs.write(world.outside .. "/example.test:80")
    expect.contains(process.output({ process.PROGRAM, "allow", "example.test:80" }, { cwd = world.outside }), file)
    assert.is_true(try("echo text >%s", file))
  end)

  it("shows a credential that is named, and with --read any path, for reading only", function()
    local key, other = fs.write(world.home .. "/.ssh/key", "key"), fs.write(world.home .. "/.ssh/other", "other")
    local try = grants.named("box")
    assert.is_false(try("cat %s", key))
    expect.contains(granted(key), "readable")
    assert.same({ true, "key" }, { try("cat %s", key) })
    assert.same({ false, false }, { try("cat %s", other), (try("echo >>%s", key)) })

    local notes = fs.write(world.home .. "/notes/file", "text")
    try = grants.agent()
    assert.is_false(try("cat %s", notes))
    granted("--name", "claude", "--read", world.home .. "/notes")
    assert.same({ true, false }, { try("cat %s", notes), (try("echo >>%s", notes)) })
    granted("--name", "claude", world.home .. "/notes")
    assert.is_true(try("echo >>%s", notes))
  end)

  it("refuses with the cause, and keeps nothing", function()
    git.init(world.project)
    local hidden = fs.mkdir(grants.directory("hidden") .. "/below")
    fs.write(world.home .. "/.config/gh/hosts.yml")
    local settings = { hidden_paths = { world.outside .. "/hidden", "~/.config" }, network = false }
    policy.file({ policy = settings })
    grants.named("box")
    for word, cause in pairs({
      [".git/hooks"] = "policy.guards.git",
      [world.state .. "/flemma-sandbox"] = "policy.guards.editor",
      [hidden] = "policy.hidden_paths",
      ["~/.config/gh"] = "policy.",
      ["~"] = "all of your home directory",
      ["/"] = "all of your home directory",
      [world.outside .. "/new/file"] = "does not exist; create it first, or allow " .. world.outside,
      ["example.test"] = "add its port",
      ["example.test:443"] = "policy.network is false",
    }) do
      expect.contains(refused(word), "Cannot grant", cause)
      expect.contains(vim.json.decode(grants.allow("--always", "--json", word).stdout).error, cause)
    end
    expect.contains(granted("."), "writable already")
    assert.same({}, grants.listed())
    for _, words in ipairs({ {}, { "" }, { "--publish", "http" }, { "--publish", "80", "x" }, { "--list", "x" } }) do
      assert.equal(2, grants.allow(unpack(words)).code)
    end
    expect.contains(refused("--name", "none", world.outside), "no sandbox named none")
  end)

  it("follows the user's link, but none that a command made or puts in a grant's place", function()
    local data, elsewhere = grants.directory(), grants.directory("elsewhere")
    local inner, try = fs.mkdir(data .. "/inner"), grants.named("box")
    assert(try("ln -s %s planted", elsewhere))
    expect.contains(refused("planted"), "a link that a command could have made")
    assert(vim.uv.fs_symlink(data, world.home .. "/link"))
    granted("--always", inner)
    expect.contains(granted("~/link"), "leads to " .. data)
    assert(vim.uv.fs_rmdir(inner) and vim.uv.fs_symlink(elsewhere, inner))
    local result = process.program({ "run", "--", "touch", elsewhere .. "/file" })
    expect.contains(result.stderr, "a link has taken its place")
    assert.is_false(fs.exists(elsewhere .. "/file"))
    granted("--revoke", inner)
    assert.equal(1, #grants.listed())
  end)

  it("cannot be run from inside", function()
    local data, try = grants.directory(), grants.named("box", { "--set", "policy.home=tmpwrite" })
    for _, option in ipairs({ "--always", "--name=box", "--" }) do
      local succeeded, said = try("%s allow %s %s", process.PROGRAM, option, data)
      assert.is_false(succeeded)
      expect.contains(said, "inside a sandbox")
    end
    assert.is_false(try("touch %s/file", data))
  end)

  it("says that a command under Landlock keeps its policy, and gives the next one the grant", function()
    local data, try = grants.directory(), grants.named("box", { "--backend", "landlock" })
    local report = vim.json.decode(granted("--json", data))
    assert.same({ true, false }, { report.changed, report.live })
    expect.contains(report.text, "under landlock", "The next call")
    assert.same(
      { false, true },
      { try("touch %s/file", data), can_write(data, "--name", "box", "--backend", "landlock") }
    )
  end)

  it("is named by refusals and by an agent's instructions, as a command that works", function()
    local data = grants.directory("it's $here")
    grants.named("box")
    local said = process.program({ "run", "--name", "box", "--", "touch", data .. "/file" }).stderr
    process.output(process.sh(process.PROGRAM .. assert(said:match("with flemma%-sandbox( .*) in another terminal"))))
    assert.is_true(can_write(data, "--name", "box"))
    expect.contains(agent.output("claude", 'cat "$CLAUDE_CONFIG_DIR/CLAUDE.md"'), "no restart", "flemma-sandbox allow")
  end)
end)

describe("allow --always", function()
  it("needs no sandbox, holds for this project alone, and is listed and taken back", function()
    local data = grants.directory()
    expect.contains(refused(data), "no sandbox is open", "--always")
    expect.contains(granted("--always", data), "for the project " .. world.project)
    assert.same({ true, false }, { can_write(data), can_write(data, "--project-dir", grants.directory("other")) })
    assert.is_false(can_write(data, "--profile", "read-only"))
    expect.contains(process.output({ process.PROGRAM, "status" }), "allow --always")
    assert.same({ { kind = "write", scope = "project", target = data, workspace = world.project } }, grants.listed())
    expect.contains(granted("--revoke", data), "no longer granted")
    assert.is_false(can_write(data))
    expect.contains(refused("--revoke", data), "has not been granted")
  end)

  it(
    "reaches each open sandbox of the project at once, from a subdirectory too, but not past its own policy",
    function()
      local data, try, second = grants.directory(), grants.agent(), grants.named("second")
      local hiding = grants.named("hiding", { "--set", "policy.hidden_paths=" .. vim.json.encode({ data }) })
      local said = process.output(
        { process.PROGRAM, "allow", "--always", data },
        { cwd = fs.mkdir(world.project .. "/src") }
      )
      expect.contains(said, "in force now in claude, second", "hiding does not get it: policy.hidden_paths")
      local touch = "touch %s/file"
      assert.same({ true, true, false }, { try(touch, data), second(touch, data), (hiding(touch, data)) })
    end
  )

  it("ends jobs when it is taken back", function()
    local data = grants.directory()
    granted("--always", data)
    world.defer(function()
      process.program({ "stop", "box" })
    end)
    process.output({ process.PROGRAM, "run", "--name", "box", "--detach", "--", "sleep", "60" })
    expect.contains(granted("--revoke", data), "Jobs in box are stopped")
    assert.is_false(can_write(data, "--name", "box"))
    assert.same({}, vim.json.decode(process.output({ process.PROGRAM, "ps", "--json" })).sandboxes[1].jobs)
  end)

  it("makes nothing in place of a file that is gone", function()
    local file = fs.write(world.home .. "/.toolrc")
    granted("--always", file)
    os.remove(file)
    process.output({ process.PROGRAM, "run", "--", "true" })
    assert.is_false(fs.exists(file))
  end)

  it("counts neither under the lock, nor where commands can write it, nor in a later format", function()
    local data = grants.directory()
    granted("--always", data)
    assert.is_false(can_write(data, "--set", "locked=true"))
    local exposing = "policy.rw_paths=" .. vim.json.encode({ ["$append"] = world.state })
    assert.is_true(can_write(data, "--set", exposing))
    assert.is_false(can_write(data, "--set", exposing, "--set", "policy.guards.editor=false"))
    local file = vim.fn.glob(world.state .. "/flemma-sandbox/grants/*/*")
    fs.write(file, (fs.read(file):gsub("grant 1", "grant 2")))
    local result = process.program({ "run", "--", "touch", data .. "/file" })
    assert.equal(1, result.code)
    expect.contains(result.stderr, file)
  end)

  it("is refused under the lock, as any grant is", function()
    policy.file({ locked = true })
    local data, try = grants.directory(), grants.agent()
    expect.contains(refused(data), "sandbox.locked")
    expect.contains(refused("--always", data), "sandbox.locked")
    assert.same({ {}, false }, { grants.listed(), (try("touch %s/file", data)) })
  end)
end)

describe("allow under the admin floor #root", function()
  it("grants within it, and names it for anything else", function()
    local data, within = grants.directory(), grants.directory("within")
    local net = { mode = "proxied", block = { "*.example.test" } }
    floor.set({ policy = { rw_paths = { "urn:flemma:cwd", within }, net = net } })
    policy.file({ policy = { rw_paths = { "urn:flemma:cwd" } } })
    for _, words in ipairs({ { data }, { "www.example.test:443" }, { "localhost:8080" }, { "--publish", "8080" } }) do
      local result = floor.program({ "allow", "--always", unpack(words) })
      assert.equal(1, result.code)
      expect.contains(result.stderr, "admin floor")
    end
    assert.equal("Nothing is granted.\n", floor.program({ "allow", "--list" }).stdout)
    local touch = { "run", "--", "touch", within .. "/file" }
    assert.equal(1, floor.program(touch).code)
    assert.equal(0, floor.program({ "allow", "--always", within }).code)
    assert.equal(0, floor.program(touch).code)
    floor.set({ policy = { rw_paths = { "urn:flemma:cwd" } } })
    assert.equal(1, floor.program(touch).code)
  end)
end)
