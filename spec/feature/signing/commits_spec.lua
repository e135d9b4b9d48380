local agent = require("spec.support.agent")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local git = require("spec.support.git")
local grants = require("spec.support.grants")
local guard = require("spec.support.guard")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local requires = require("spec.support.requires")
local ssh = require("spec.support.ssh")
local ways = require("spec.support.ways")
local world = require("spec.support.world")

local COMMIT = "git commit -q --allow-empty -m made"
local HARDENED = { "--profile", "hardened", "--set", "policy.net.mode=isolated" }

local function run(script, options)
  return process.program(vim.iter({ "run", options or {}, "--", process.sh(script) }):flatten():totable())
end

local function output(script, options)
  local result = run(script, options)
  assert.equal(0, result.code, result.stderr)
  return vim.trim(result.stdout)
end

local function configure(settings)
  for name, value in pairs(settings) do
    git.run(".", "config", "--global", name, value)
  end
end

local function count()
  return tonumber(git.run(".", "rev-list", "--count", "HEAD"))
end

--- Calls `make`, which has to add one commit with a signature that is good outside.
local function signs(make)
  local before = count()
  make()
  assert.same({ before + 1, "G" }, { count(), git.run(".", "log", "-1", "--format=%G?") })
end

local function commits(options)
  signs(function()
    output(COMMIT, options)
  end)
end

--- The script has to fail and add no commit. Returns what was said.
local function refused(script, options)
  local before, result = count(), run(script, options)
  assert.same({ true, before }, { result.code ~= 0, count() }, result.stderr)
  return result.stderr
end

describe("signing with an ssh key", function()
  local key, public, other, other_public
  before_each(function()
    git.init(world.project)
    key, public = ssh.key(world.home .. "/.ssh/id_signing")
    other, other_public = ssh.key(world.home .. "/.ssh/id_other")
    ssh.agent(world.host_tmp() .. "/agent", key)
    process.output({ "ssh-add", other })
    fs.write(world.home .. "/.ssh/allowed_signers", ("* %s\n* %s\n"):format(public, other_public))
    configure({
      ["commit.gpgsign"] = "true",
      ["gpg.format"] = "ssh",
      ["gpg.ssh.allowedSignersFile"] = "~/.ssh/allowed_signers",
      ["user.signingkey"] = "~/.ssh/id_signing.pub",
    })
  end)

  for _, way in ipairs(ways.ALL) do
    it("works with no setting, while the key and the agent stay out of reach, under " .. way, function()
      world.defer(function()
        process.program({ "stop", "dev" })
      end)
      local options = vim.list_slice(ways.argv(way, "run"), 3)
      commits(options)
      refused(("cat %s || SSH_AUTH_SOCK=%s ssh-add -l"):format(key, vim.env.SSH_AUTH_SOCK), options)
    end)
  end

  it("works under each profile that writes, and on kernels with less Landlock", function()
    commits(HARDENED)
    commits({ "--profile", "workspace-write" })
    commits({ "--set", "backends.landlock.max_abi=8" })
    commits({ "--set", "backends.landlock.max_abi=1" })
  end)

  it("works in the editor and for an agent", function()
    signs(function()
      policy.output({}, COMMIT)
    end)
    signs(function()
      agent.output("pi", COMMIT)
    end)
  end)

  it("leaves file tools and a plain bwrap argv working, which have no signer", function()
    for _, backend in ipairs({ "bwrap", "landlock" }) do
      confined.setup({ backend = backend })
      assert.is_true(guard.writable(world.project .. "/file"))
      vim.fn.delete(world.state .. "/flemma-sandbox/signing", "rf")
      require("flemma.sandbox.run.files").write(world.project .. "/" .. backend, "text", {}, function() end):wait()
      assert.equal("text", fs.read(backend))
    end
    process.output(require("flemma.sandbox.backends.bwrap").wrap({}, {}, { "true" }))
  end)

  it("works beside a grant of the whole agent, under hardened", function()
    local open = { "--set", 'policy.sockets=["$SSH_AUTH_SOCK"]', "--set", 'policy.env.allow=["SSH_AUTH_SOCK"]' }
    local known = fs.write(world.home .. "/.ssh/known_hosts", "")
    vim.list_extend(open, { "--set", 'policy.ro_paths={"$append":"~/.ssh/known_hosts"}' })
    commits(vim.list_extend(open, HARDENED))
    expect.contains(output("cat " .. known .. " && ssh-add -L", open), other_public)
  end)

  it("takes the key as a literal, as the private file, and from a command", function()
    configure({ ["user.signingkey"] = "key::" .. public })
    commits(HARDENED)
    git.run(".", "config", "--global", "--unset", "user.signingkey")
    configure({ ["gpg.ssh.defaultKeyCommand"] = "ssh-add -L" })
    commits(HARDENED)
    configure({ ["user.signingkey"] = key })
    commits(HARDENED)
    vim.env.SSH_AUTH_SOCK = nil
    commits(HARDENED)
  end)

  it("signs tags, and verifies inside", function()
    local script = COMMIT .. " && git tag -s -m one v1 && git verify-tag v1 && git log -1 --show-signature"
    expect.contains(output(script, HARDENED), 'Good "git" signature')
    git.run(".", "verify-tag", "v1")
  end)

  it("runs the user's own program outside, and not one that a repository names or a command can change", function()
    local marker = world.outside .. "/ran"
    local body = ('touch %s; exec ssh-keygen "$@"'):format(marker)
    configure({ ["gpg.ssh.program"] = fs.script(world.outside .. "/op-ssh-sign", body) })
    output(COMMIT .. " && git verify-commit HEAD", HARDENED)
    assert(os.remove(marker))
    local second = fs.script(world.outside .. "/second", "touch " .. marker .. "; false")
    git.run(".", "config", "gpg.ssh.program", second)
    expect.contains(refused(COMMIT), "git config --global gpg.ssh.program")
    git.run(".", "config", "--unset", "gpg.ssh.program")
    configure({ ["gpg.ssh.program"] = fs.script(world.project .. "/signer", "touch " .. marker .. "; false") })
    expect.contains(refused(COMMIT), "that commands can write")
    assert.is_false(fs.exists(marker))
  end)

  it("takes a key that only the repository names, with no warning", function()
    vim.fn.delete(world.home .. "/.gitconfig")
    configure({ ["user.name"] = "Spec", ["user.email"] = "spec@example.invalid" })
    configure({ ["gpg.ssh.allowedSignersFile"] = "~/.ssh/allowed_signers" })
    git.run(".", "config", "commit.gpgsign", "true")
    git.run(".", "config", "gpg.format", "ssh")
    for _, value in ipairs({ "key::" .. other_public, other, "~/.ssh/id_other.pub" }) do
      git.run(".", "config", "user.signingkey", value)
      signs(function()
        assert.equal("", run(COMMIT, HARDENED).stderr)
      end)
    end
    assert.equal(other_public, output("ssh-add -L"))
    git.run(".", "config", "--unset", "user.signingkey")
    git.run(".", "config", "extensions.worktreeConfig", "true")
    git.run(".", "config", "--worktree", "user.signingkey", other)
    commits()
    expect.contains(refused(COMMIT, { "--set", "policy.guards.git=false" }), "user.signingKey")
  end)

  for _, backend in ipairs({ "bwrap", "landlock" }) do
    it("lets no command choose the key, now or for later, under " .. backend, function()
      local options = { "--backend", backend }
      local said = refused(("git config user.signingkey %s && %s"):format(other, COMMIT), options)
      expect.contains(said, "set it outside", "--no-gpg-sign")
      assert.is_nil(said:find("ro_paths"), said)
      assert.equal("~/.ssh/id_signing.pub", git.run(".", "config", "user.signingkey"))
      refused(("git -c user.signingkey=%s commit --allow-empty -m other"):format(other), options)
    end)
  end

  it("follows the user to another key in a lasting sandbox, also one in an include", function()
    world.defer(function()
      process.program({ "stop", "dev" })
    end)
    configure({ ["user.signingkey"] = key })
    commits({ "--name", "dev" })
    configure({ ["user.signingkey"] = "key::" .. other_public })
    commits({ "--name", "dev" })
    local included = fs.write(world.home .. "/work.inc", "[user]\nsigningkey = ~/.ssh/id_other\n")
    configure({ ["includeIf.gitdir:" .. world.project .. "/.path"] = included })
    commits({ "--name", "dev" })
  end)

  it("gives the program outside no variable that leads to what commands can write", function()
    local seen = world.outside .. "/seen"
    local body = ('env >%s; exec ssh-keygen "$@"'):format(seen)
    configure({ ["gpg.ssh.program"] = fs.script(world.outside .. "/sign", body) })
    vim.env.LD_LIBRARY_PATH = "/usr/lib:" .. world.project .. "/lib"
    vim.env.SSH_ASKPASS = world.project .. "/ask"
    vim.env.SIGNER_HOME = world.outside
    output(COMMIT)
    expect.contains(fs.read(seen), "SIGNER_HOME=", "SSH_AUTH_SOCK=")
    assert.is_nil(fs.read(seen):find(world.project, 1, true), fs.read(seen))
  end)

  it("signs all through a rebase, a merge of a tag and an amendment, with SHA-256 too", function()
    output([[
      set -e; git init -q -b main --object-format=sha256 long; cd long
      git commit -q --allow-empty -m base; git checkout -q -b side
      for i in $(seq 33); do git commit -q --no-gpg-sign --allow-empty -m $i; done
      git rebase -q --force-rebase main; git tag -s -m side v1; git checkout -q main
      git merge -q --no-ff --no-edit v1; git commit -q --amend --no-edit]])
    assert.equal(("G"):rep(35), (git.run("long", "log", "--format=%G?"):gsub("\n", "")))
    expect.contains(git.run("long", "cat-file", "commit", "HEAD"), "mergetag")
  end)

  it("fails at once and says why when the agent is locked or gone", function()
    configure({ ["user.signingkey"] = "key::" .. public })
    local asker = fs.script(world.outside .. "/ask", "echo word")
    process.output({ "env", "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS=" .. asker, "ssh-add", "-x" })
    expect.contains(refused(COMMIT), "unlocked in its agent")
    assert(os.remove(vim.env.SSH_AUTH_SOCK))
    expect.contains(refused(COMMIT), "ssh-keygen failed outside")
  end)

  it("leaves a command's own key to the real program", function()
    output("ssh-keygen -q -t ed25519 -N '' -f own && git -c user.signingkey=own commit -q --allow-empty -m own")
    expect.contains(git.run(".", "cat-file", "commit", "HEAD"), "BEGIN SSH SIGNATURE")
    assert.equal("U", git.run(".", "log", "-1", "--format=%G?"))
  end)

  it("says that a locked key has to be unlocked", function()
    process.output({ "ssh-keygen", "-q", "-p", "-N", "a passphrase", "-f", key })
    commits()
    process.output({ "ssh-add", "-D" })
    expect.contains(refused(COMMIT), "unlocked in its agent")
  end)

  it("offers an agent that signs for git with that key, and does nothing else", function()
    fs.write("named.pub", public)
    fs.write("other.pub", other_public)
    local sign = "echo text | ssh-keygen -Y sign -n %s -f %s.pub"
    assert.equal(public, output("ssh-add -L"))
    expect.contains(output(sign:format("git", "named")), "BEGIN SSH SIGNATURE")
    ssh.key(world.project .. "/new")
    local scripts = { sign:format("file", "named"), sign:format("git", "other"), "ssh-add -T named.pub" }
    vim.list_extend(scripts, { "ssh-add new", "ssh-add -d named.pub", "ssh-add -D" })
    local before = process.output({ "ssh-add", "-L" })
    refused("(" .. table.concat(scripts, ") || (") .. ")")
    assert.equal(before, process.output({ "ssh-add", "-L" }))
    process.output(process.sh(table.concat(scripts, " && ")))
  end)

  it("serves only its own sandbox, from a confined process that starts on demand", function()
    local try = grants.named("box")
    local _, socket = try("echo $SSH_AUTH_SOCK")
    assert.is_true((try("ssh-add -l")))
    refused("SSH_AUTH_SOCK=" .. socket .. " ssh-add -l")
    output("ssh-add -l")
    local hold = [[perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new($ENV{SSH_AUTH_SOCK}); sleep 30']]
    local earlier = process.matching("signing-filter")
    try(hold .. " >/dev/null 2>&1 &")
    if not vim.env.ASAN_OPTIONS then
      world.eventually(function()
        return vim.iter(process.matching("signing-filter")):any(function(pid)
          local status = fs.read("/proc/" .. pid .. "/status") or ""
          return not vim.list_contains(earlier, pid)
            and status:find("Seccomp:\t2")
            and fs.read("/proc/" .. pid .. "/environ") == ""
        end)
      end)
    end
  end)

  it("follows a lasting sandbox's caller to a new agent", function()
    world.defer(function()
      process.program({ "stop", "dev" })
    end)
    configure({ ["user.signingkey"] = "key::" .. public })
    commits({ "--name", "dev" })
    process.output({ "ssh-add", "-D" })
    ssh.agent(world.runtime .. "/second", key)
    commits({ "--name", "dev" })
  end)

  it("leaves commits in a container unsigned, and warns", function()
    local status = process.program({ "status", "--profile", "container" }).stdout
    expect.contains(status, "a container cannot reach your keys", "git rebase")
  end)

  it("is off with policy.signing = false, and status says so either way", function()
    local off = { "--set", "policy.signing=false" }
    assert.equal("N", output(COMMIT .. " && echo $SSH_AUTH_SOCK$(git log -1 --format=%G?)", off))
    refused(COMMIT .. " -S", off)
    expect.contains(process.program({ "status", unpack(off) }).stdout, "Commits are not signed")
    expect.contains(process.program({ "status" }).stdout, "signed with your key")
  end)
end)

describe("signing with GnuPG", function()
  local function generate(name)
    process.output({ "gpg", "--batch", "--passphrase", "", "--quick-generate-key", name, "ed25519", "sign", "never" })
  end

  before_each(function()
    requires("gpg")
    git.init(world.project)
    vim.env.GNUPGHOME = fs.mkdir(world.home .. "/.gnupg", "700")
    local home = vim.env.GNUPGHOME
    world.defer(function()
      process.run({ "gpgconf", "--homedir", home, "--kill", "all" })
    end)
    generate("Spec <spec@example.invalid>")
    configure({ ["commit.gpgsign"] = "true" })
  end)

  it("signs commits and tags with the user's key, and nothing else", function()
    commits()
    commits(HARDENED)
    output("git tag -s -m one v1")
    git.run(".", "verify-tag", "v1")
    refused("echo text | gpg --batch --sign")
    local asking = [[| "$(git config gpg.openpgp.program)" --status-fd=2 -bsau 'Spec <spec@example.invalid>']]
    expect.contains(output("git cat-file commit HEAD " .. asking), "BEGIN PGP SIGNATURE")
    expect.contains(refused("echo text " .. asking), "only commits and tags")
    expect.contains(refused("head -c 5000000 /dev/zero " .. asking), "4 MiB")
  end)

  it("leaves a command's own keyring to gpg inside", function()
    local own = "export GNUPGHOME=$PWD/own; mkdir -m 700 own; gpg --batch --passphrase '' --quick-gen-key Own ed25519"
    output(own .. " && " .. COMMIT .. " -SOwn && git verify-commit HEAD")
  end)

  it("takes another key once the user names it, and not for an address that a command can set", function()
    generate("Release <release@example.invalid>")
    git.run(".", "config", "user.name", "Release")
    git.run(".", "config", "user.email", "release@example.invalid")
    expect.contains(refused(COMMIT), "git config user.signingKey")
    git.run(".", "config", "user.signingkey", "release@example.invalid")
    commits()
  end)

  it("does not wait for an ssh agent that hangs", function()
    local silent = assert(vim.uv.new_pipe())
    world.defer(function()
      silent:close()
    end)
    vim.env.SSH_AUTH_SOCK = world.runtime .. "/silent"
    assert(silent:bind(vim.env.SSH_AUTH_SOCK))
    assert(silent:listen(8, function() end))
    signs(function()
      output("timeout 10 " .. COMMIT)
    end)
  end)

  it("does not run gpg outside with settings that a command can change", function()
    fs.link(fs.write(world.project .. "/dotfiles/gpg.conf", ""), vim.env.GNUPGHOME .. "/gpg.conf")
    local change = "echo no-greeting >dotfiles/gpg.conf"
    commits()
    refused(change)
    for _, options in ipairs({ { "--set", "policy.guards.git=false" }, { "--backend", "landlock" } }) do
      expect.contains(refused(change .. " && " .. COMMIT, options), "dotfiles/gpg.conf, so GnuPG is not run")
    end
  end)

  it("verifies inside, from the public keyring alone", function()
    local script = COMMIT .. " && git log -1 --format=%G? && ! cat $GNUPGHOME/private-keys-v1.d/* 2>/dev/null"
    process.output({ "gpg", "--batch", "--check-trustdb" })
    for _, options in ipairs({ {}, HARDENED, { "--backend", "landlock" } }) do
      assert.equal("G", output(script, options))
    end
    assert.equal("E", output(script, { "--set", 'policy.hidden_paths=["~/.gnupg"]' }))
  end)
end)

describe("a launch that has nothing to sign", function()
  it("gets no socket and no setting", function()
    git.init(world.project)
    ssh.agent(world.runtime .. "/agent")
    assert.equal("", output('echo "$SSH_AUTH_SOCK$FLEMMA_SANDBOX_SIGNER$GIT_CONFIG_PARAMETERS"'))
    assert.is_false(fs.exists(world.state .. "/flemma-sandbox/signing"))
  end)
end)
