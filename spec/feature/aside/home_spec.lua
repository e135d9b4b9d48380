local agent = require("spec.support.agent")
local aside = require("spec.support.aside")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local lasting = require("spec.support.lasting")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local HARDENED = { "--profile", "hardened", "--set", "policy.net.mode=isolated" }

local function run(script)
  return aside.run(script, unpack(HARDENED))
end

local function work_in(directory)
  vim.api.nvim_set_current_dir(fs.mkdir(directory))
  return directory
end

local function kept()
  return vim.fn.sort(vim.tbl_map(function(record)
    return (record.path:gsub(vim.pesc(world.home), "~"))
  end, aside.list()))
end

local function restore(...)
  return process.program({ "restore", ... })
end

local function homes()
  return vim.fn.glob(world.state .. "/flemma-sandbox/conversations/homes/*", false, true)
end

confined.describe("a throwaway home", function()
  it("keeps what was written, says so in one line, and starts empty again", function()
    local result = run("echo n >~/notes && mkdir -p ~/lib/deep ~/empty && echo y >~/lib/deep/y && touch ~/.cache/x")
    assert.equal(0, result.code)
    assert.equal(
      "flemma-sandbox: Written only in the sandbox, and set aside: ~/empty, ~/lib, ~/notes. "
        .. "The user can put that in place with: flemma-sandbox restore 1 2 3\n",
      result.stderr
    )
    assert.is_false(fs.exists(world.home .. "/notes"))
    assert.equal(0, run("test ! -e ~/notes").code)
    assert.equal(0, restore("1", "2", "3").code)
    assert.same({ "n\n", "y\n" }, { fs.read(world.home .. "/notes"), fs.read(world.home .. "/lib/deep/y") })
    assert.same({ {}, {} }, { kept(), homes() })
  end)

  it("refuses a write beside the project, with a note", function()
    work_in(world.home .. "/src/app")
    local result = run("mkdir -p ../lib && echo y >../lib/y")
    assert.equal(1, result.code)
    expect.contains(result.stderr, "refused a write to " .. world.home .. "/src/lib", "beside the project")
    assert.equal(0, run("echo y >y && mkdir ~/.tool").code)
  end)

  it("says nothing of what tools drop, or of what the launch put there", function()
    fs.write(world.home .. "/.gitconfig", "[credential]\n  helper = x\n[user]\n  name = Me\n")
    fs.link(fs.write(world.home .. "/dotfiles/bashrc"), world.home .. "/.bashrc")
    work_in(world.home .. "/src/app")
    local result = run([[cd && mkdir -p .cache/x .npm/_logs .config/tool .config/go/telemetry .local/state/x .empty &&
      for f in .bash_history .python_history .cache/x/a .npm/_logs/a .config/tool/state .config/go/telemetry/a.json \
        .local/state/x/a .lesshst; do echo x >$f; done]])
    assert.same({ 0, "", {}, {} }, { result.code, result.stderr, kept(), homes() })
  end)
end)

describe("a throwaway home", function()
  it("keeps settings and installed programs, without the droppings beside them", function()
    fs.remove(world.config)
    fs.link(fs.mkdir(world.home .. "/dotfiles/config"), world.home .. "/.config")
    local result = run([[cd && mkdir -p .local/lib/python3/site-packages/cache .config/app .config/go/telemetry &&
      for f in .local/lib/python3/site-packages/cache/a.py .config/app/config.toml .config/app/id .bashrc \
        .config/go/telemetry/a; do echo x >>$f; done]])
    expect.contains(result.stderr, "~/.bashrc, ~/dotfiles/config/app, ~/.local/lib/python3/site-packages.")
    assert.equal(0, restore(world.home).code)
    assert.same({ "config.toml", "id" }, vim.fn.readdir(world.home .. "/dotfiles/config/app"))
    assert.is_true(fs.exists(world.home .. "/.local/lib/python3/site-packages/cache/a.py"))
  end)

  it("reports a changed copy of a dotfile, which replaces only a file that is just as it was copied", function()
    local seeded = vim.list_extend({ "--set", 'policy.home_seeded=[".toolrc"]' }, HARDENED)
    local real = fs.write(world.home .. "/.toolrc", "one\n")
    expect.contains(aside.run("echo two >>~/.toolrc", unpack(seeded)).stderr, "set aside: ~/.toolrc.")
    assert.same({ 0, "one\ntwo\n" }, { restore(real).code, fs.read(real) })
    aside.run("echo three >>~/.toolrc", unpack(seeded))
    fs.write(real, "mine\n")
    assert.same({ 1, "mine\n" }, { restore(real).code, fs.read(real) })
  end)

  it("lets no change to git's or npm's own settings pass unsaid", function()
    requires("npm")
    git.init(world.project)
    local before = fs.read(world.home .. "/.gitconfig")
    for _, command in ipairs({ "git config --global alias.s status", "npm config set fund false" }) do
      local result = run(command)
      assert.is_true(result.code ~= 0 or result.stderr:find("set aside: ~/", 1, true) ~= nil, command)
    end
    assert.equal(before, fs.read(world.home .. "/.gitconfig"))
  end)

  it("keeps what has odd names and modes, and follows no link", function()
    local target = fs.write(world.outside .. "/directory/file")
    run(([[cd && mkdir closed && echo x >closed/x && chmod 0 closed && ln -s %s link && echo x >"$(printf 'a\033b')" &&
      chmod 0 .]]):format(vim.fs.dirname(target)))
    assert.same({ "~/a\27b", "~/closed", "~/link" }, kept())
    assert.same({ true, {} }, { fs.exists(target), homes() })
  end)

  it("keeps what is in a directory that can be listed but not entered", function()
    run("mkdir ~/.private && echo x >~/.private/key && chmod 600 ~/.private")
    assert.same({ 0, "x\n" }, { restore(world.home).code, fs.read(world.home .. "/.private/key") })
  end)

  it("keeps a repository whole, whatever it or its parts are named", function()
    git.init(world.project)
    run([[git clone -q --bare . ~/.dotfiles && git clone -q . ~/.trees/telemetry-fix && git clone -q . ~/.plugin &&
      mkdir ~/.plugin/log && echo x >~/.plugin/log/x]])
    assert.same({ "~/.dotfiles", "~/.plugin", "~/.trees/telemetry-fix" }, kept())
    assert.equal(0, restore(world.home).code)
    git.run(world.home .. "/.dotfiles", "log")
    assert.is_true(fs.exists(world.home .. "/.plugin/log/x"))
  end)

  it("keeps a file in ~/.config whatever its name, and what users write among a tool's own files", function()
    local names = {
      ".config/app/key.pem",
      ".config/notes",
      ".ipython/profile_default/startup/a.py",
      ".matplotlib/matplotlibrc",
    }
    run(("cd && for f in %s; do mkdir -p $(dirname $f) && echo x >$f; done"):format(table.concat(names, " ")))
    restore(world.home)
    for _, name in ipairs(names) do
      assert.equal("x\n", fs.read(world.home .. "/" .. name), name)
    end
  end)

  it("says where a link outside would lead a restore", function()
    fs.link(fs.mkdir(world.home .. "/bin"), world.home .. "/notes")
    expect.contains(run("mkdir ~/notes && echo x >~/notes/ls").stderr, "set aside: ~/bin/ls.")
  end)

  it("stores once what launch after launch leaves there", function()
    local install = "mkdir -p ~/sdk/lib && echo same >~/sdk/lib/big && echo %d >~/sdk/stamp"
    run(install:format(1))
    run(install:format(2))
    local first, second = unpack(aside.list())
    assert.equal(vim.uv.fs_stat(first.kept .. "/lib/big").ino, vim.uv.fs_stat(second.kept .. "/lib/big").ino)
    assert.equal(0, restore("1").code)
    fs.write(world.home .. "/sdk/lib/big", "edited\n")
    assert.same({ "1\n", "2\n" }, { fs.read(world.home .. "/sdk/stamp"), fs.read(second.kept .. "/stamp") })
    assert.equal("same\n", fs.read(second.kept .. "/lib/big"))
  end)

  it("keeps it when the supervisor is killed, and the next launch says so", function()
    local running = aside.start("echo n >~/notes", nil, unpack(HARDENED))
    process.signal(running.pid, "sigkill")
    running.wait()
    local said = ""
    world.eventually(function()
      said = said .. run("true").stderr
      return said ~= ""
    end)
    expect.contains(said, "From an earlier command: Written only in the sandbox, and set aside: ~/notes.")
    assert.same({ { "~/notes" }, {} }, { kept(), homes() })
  end)

  it("tells the call that wrote it in a lasting sandbox, once, and restores while that is open", function()
    local notes = world.home .. "/notes"
    expect.contains(lasting.run("box", "echo n >~/notes", HARDENED).stderr, ": ~/notes.", "restore " .. notes)
    local second = lasting.run("box", "cat ~/notes", HARDENED)
    assert.same({ "n\n", "" }, { second.stdout, second.stderr })
    assert.same({ 0, "n\n" }, { restore(notes).code, fs.read(notes) })
    expect.contains(lasting.run("box", "echo m >~/more", HARDENED).stderr, ": ~/more.")
    process.program({ "stop", "box" })
    assert.same({ { "~/more" }, "" }, { kept(), run("true").stderr })
  end)

  it("is reported in a chat by the call that wrote it", function()
    require("flemma").setup({ sandbox = { profile = "hardened", policy = { net = { mode = "isolated" } } } })
    local bufnr = world.edit("a.chat", "")
    local function notes(script)
      local result = require("flemma.sandbox").run(process.sh(script), { bufnr = bufnr }):wait(30000)
      assert.equal(0, result.code)
      return table.concat(result.notes or {})
    end
    expect.contains(notes("echo n >~/notes"), ": ~/notes.")
    assert.equal("", notes("cat ~/notes"))
  end)

  it("is reported when an agent exits", function()
    expect.contains(agent.run("claude", "echo n >~/notes").stderr, ": ~/notes.")
    assert.same({ 0, "n\n" }, { restore(world.home .. "/notes").code, fs.read(world.home .. "/notes") })
  end)
end)

describe("a project in a private /tmp", function()
  it("has what is written beside it refused, or kept if /tmp itself is its parent", function()
    local top = world.host_tmp("/tmp")
    local beside = top .. "-lib"
    work_in(top .. "/app")
    expect.contains(run("mkdir ../lib").stderr, "refused a write to " .. top .. "/lib")
    work_in(top)
    assert.equal("", run("mktemp && mktemp -d").stderr)
    expect.contains(run(("mkdir %s && echo y >%s/y"):format(beside, beside)).stderr, "set aside: " .. beside .. ".")
    assert.same({ beside }, kept())
    expect.contains(lasting.run("box", "echo y >" .. beside, HARDENED).stderr, "this chat or sandbox: " .. beside)
    assert.equal("", lasting.run("box", "true", HARDENED).stderr)
  end)
end)
