local agent = require("spec.support.agent")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local world = require("spec.support.world")

local HARDENED = { profile = "hardened", policy = { network = false } }
local SANDBOXES = {
  default = {},
  hardened = HARDENED,
  ["default under Landlock"] = { backend = "landlock" },
  ["hardened under Landlock"] = vim.tbl_extend("force", HARDENED, { backend = "landlock" }),
}

-- Without mounts the copies lie elsewhere, and so the lines that include them differ.
local LIST = "git config --list | grep -v '^include'"

local function outside(script)
  return process.output(process.sh(script))
end

--- ~/.gitconfig and ~/.config/git are links into a repository of dotfiles, and include one another's neighbours.
local function keep_dotfiles(extra)
  local dotfiles = world.home .. "/dotfiles"
  local main = ([[
[user]
  name = Home
  email = home@example.invalid
[include]
  path = .gitconfig.local
  path = missing
[includeIf "gitdir:%s/work/"]
  path = ~/dotfiles/work
[includeIf "onbranch:main"]
  path = dotfiles/branch
[includeIf "hasconfig:remote.*.url:https://forge.invalid/**"]
  path = dotfiles/forge
]]):format(world.project)
  os.remove(world.home .. "/.gitconfig")
  fs.link(fs.write(dotfiles .. "/gitconfig", "\239\187\191" .. main), world.home .. "/.gitconfig")
  fs.write(world.home .. "/.gitconfig.local", '[alias]\r\n  odd = "!echo \\"a;b\\" \\\\ "\r\n' .. (extra or ""))
  fs.write(dotfiles .. "/work", "[user]\nemail = work@example.invalid")
  fs.write(dotfiles .. "/branch", "[spec]\nbranch\n")
  fs.write(dotfiles .. "/forge", "[spec]\nforge = yes\n")
  fs.write(dotfiles .. "/git/config", "[include]\npath = ../shared\n")
  fs.write(dotfiles .. "/shared", "[spec]\nshared = yes\n")
  fs.write(dotfiles .. "/notes", "private")
  fs.mkdir(world.config)
  fs.link(dotfiles .. "/git", world.config .. "/git")
  git.run(".", "remote", "add", "origin", "https://forge.invalid/project")
end

describe("the user's git config", function()
  before_each(function()
    git.init(world.project)
  end)

  for title, settings in pairs(SANDBOXES) do
    it("is the same inside, through links and includes: " .. title, function()
      keep_dotfiles()
      local script = LIST .. "; git init -q work/new && git -C work/new config user.email"
      local wanted = outside(script .. "; rm -rf work")
      expect.contains(wanted, "spec.shared", "spec.branch", "spec.forge", "work@example.invalid")
      assert.equal(wanted, policy.output(settings, script))
    end)

    it("loses its secrets and nothing else: " .. title, function()
      keep_dotfiles([[
[http "https://forge.invalid"]
  extraHeader = Authorization: Basic hunter2
  postBuffer = 5
[url "https://me@plain.invalid/"]
  insteadOf = plain:
[url "https://me:hunter2@mirror.invalid/"]
  insteadOf = gh:
[github]
  user = me # token = hunter2
  token = hunter2
  pwd = hunter2
[alias]
  ask = !KEY=sk-hunter2hunter2hunter2 ask
  keys = log --format=key=%GK
[trailer "sign"]
  key = Signed-off-by
[core]
  sshCommand = ssh -o PasswordAuthentication=no
[credential]
  helper = "!f() { echo password=hunter2; }; f"
  useHttpPath = true
]])
      local wanted = outside(LIST .. " | sed s/me:hunter2@// | grep -v hunter2")
      assert.equal(wanted, policy.output(settings, LIST))
      local search = "cat ~/.gitconfig.local $GIT_CONFIG_GLOBAL; git config --list; env"
      assert.is_nil(policy.run(settings, search).stdout:find("hunter2"))
      expect.contains(policy.output({ policy = { guards = { secrets = false } } }, search), "hunter2")
    end)

    it("brings the files that it names: " .. title, function()
      fs.write(world.config .. "/git/ignore", "*.swp\n")
      fs.write(world.config .. "/git/attributes", "*.bin binary\n")
      fs.mkdir(world.home .. "/hooks")
      fs.link(fs.script(world.home .. "/scripts/hook", "echo hooked"), world.home .. "/hooks/post-commit")
      fs.write(world.home .. "/template/info/exclude", "from-template\n")
      fs.write(world.home .. "/.mailmap", "Mapped <spec@example.invalid>\n")
      fs.write(world.home .. "/.ssh/allowed_signers", "signers\n")
      fs.write(world.home .. "/.ssh/id", "key\n")
      for name, value in pairs({
        ["core.hooksPath"] = "~/hooks",
        ["init.templateDir"] = "~/template",
        ["mailmap.file"] = world.home .. "/.mailmap",
        ["gpg.ssh.allowedSignersFile"] = "~/.ssh/allowed_signers",
      }) do
        git.run(".", "config", "--global", name, value)
      end
      local output = policy.output(
        settings,
        [[touch a.swp a.bin && git add -A && git commit -qm more && git show --name-only --format=%aN &&
          git check-attr binary a.bin && git init -q new && cat new/.git/info/exclude ~/.ssh/allowed_signers &&
          ! cat ~/.ssh/id 2>/dev/null]]
      )
      assert.equal("hooked\nMapped\n\na.bin\na.bin: binary: set\nfrom-template\nsigners", output)
    end)
  end

  it("does not uncover ~/.ssh for one file under firejail, which cannot show it alone", function()
    requires("firejail")
    fs.write(world.home .. "/.ssh/id", "key\n")
    git.run(".", "config", "--global", "user.signingKey", fs.write(world.home .. "/.ssh/id.pub", "public\n"))
    local unguarded = { backend = "firejail", policy = { guards = { secrets = false } } }
    policy.stops({ backend = "firejail" }, "cat ~/.ssh/id", unguarded)
  end)

  it("shows no more of home than that", function()
    keep_dotfiles()
    policy.stops(HARDENED, "cat ~/dotfiles/notes")
  end)

  it("comes from wherever the variables say, less their secrets", function()
    vim.env.XDG_CONFIG_HOME = nil
    fs.write(world.home .. "/.config/git/ignore", "ignored\n")
    vim.env.GIT_CONFIG_GLOBAL = fs.write(world.outside .. "/global", "[spec]\nglobal = 1\ntoken = hunter2\n")
    vim.env.GIT_CONFIG_SYSTEM = fs.write(world.outside .. "/system", "[spec]\nsystem = 1\n")
    vim.env.GIT_CONFIG_COUNT = "2"
    vim.env.GIT_CONFIG_KEY_0, vim.env.GIT_CONFIG_VALUE_0 = "http.extraHeader", "X-Key: hunter2"
    vim.env.GIT_CONFIG_KEY_1 = "include.path"
    vim.env.GIT_CONFIG_VALUE_1 = fs.write(world.home .. "/counted", "[spec]\ncounted = 1\n")
    vim.env.GIT_CONFIG_PARAMETERS = [['spec.passed'='it'\''s' 'http.extraHeader=X-Key: hunter2' 'spec.bare'=]]
    local script = "git check-ignore ignored; git config --list"
    local wanted = outside(script .. " | grep -v hunter2")
    for _, settings in ipairs({ {}, HARDENED }) do
      assert.equal(wanted, policy.output(settings, script .. "; ! env | grep hunter2"))
    end
  end)

  it("goes without an included file that the user hides", function()
    keep_dotfiles()
    for _, profile in ipairs({ "default", "hardened" }) do
      local settings = { profile = profile, policy = { network = false, hidden_paths = { "~/.gitconfig.local" } } }
      local script = "git config user.name && ! git config alias.odd && ! cat ~/.gitconfig.local 2>&-"
      assert.equal("Home", policy.output(settings, script))
    end
  end)

  it("is left out when home_seeded does not have it", function()
    local settings =
      { profile = "hardened", policy = { network = false, home_seeded = { ["$remove"] = ".gitconfig" } } }
    policy.stops(settings, "git config user.name", HARDENED)
  end)

  it("gives an agent the identity of each directory", function()
    keep_dotfiles()
    local script = "git init -q work/new && for d in . work/new; do git -C $d commit -q --allow-empty -m x &&"
      .. " git -C $d log -1 --format=%ae; done"
    assert.equal("home@example.invalid\nwork@example.invalid", agent.output("pi", script))
  end)
end)

describe("a repository's own config", function()
  it("loses its secrets inside, and keeps them outside", function()
    git.init(world.project)
    git.run(".", "remote", "add", "origin", "https://me:hunter2@forge.invalid/project")
    git.run(".", "config", "http.extraHeader", "Authorization: hunter2")
    git.run(".", "config", "include.path", fs.write(world.outside .. "/ci", "[http]\nextraHeader = hunter2\n[a]\nb"))
    local look = "git remote get-url origin && git config a.b && ! { git config -l; cat .git/config; } | grep hunter2"
    for _, settings in ipairs({ { profile = "read-only" }, {} }) do
      assert.equal("https://forge.invalid/project", policy.output(settings, look))
    end
    local change = "git config user.name New && git remote add own https://me:mine@forge.invalid/own"
    assert.same({}, policy.run({}, change).notes)
    assert.equal("https://me:mine@forge.invalid/own", policy.output({}, "git remote get-url own"))
    policy.output({}, look)
    expect.contains(fs.read(".git/config"), "me:hunter2@", "Authorization: hunter2", "name = New", "me:mine@")
  end)

  it("gets no copy of a credential store by including it", function()
    git.init(world.project)
    git.run(".", "config", "include.path", fs.write(world.home .. "/.s3cfg", "[default]\npassword = a\nother = b\n"))
    policy.stops({}, "cat ~/.s3cfg", { policy = { guards = { secrets = false } } })
  end)

  it("shows nothing of the host, and the launch says what git goes without", function()
    git.init(world.project)
    local secret = fs.write(world.home .. "/diary", "[spec]\nsecret = 1\n")
    git.run(".", "config", "core.excludesFile", secret)
    git.run(".", "config", "include.path", secret)
    fs.write("shared", "[commit]\ntemplate = ~/diary\n")
    git.run(".", "config", "--global", "include.path", world.project .. "/shared")
    policy.stops(HARDENED, "cat ~/diary")
    local said = process.run({ process.PROGRAM, "run", "--profile", "hardened", "--", "true" }).stderr
    expect.contains(said, "git goes without " .. secret, "policy.ro_paths")
  end)
end)
