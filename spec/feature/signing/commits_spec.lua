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
    expect.contains(refused(COMMIT), "gpg.ssh.program that the user's own")
    git.run(".", "config", "--unset", "gpg.ssh.program")
    configure({ ["gpg.ssh.program"] = fs.script(world.project .. "/signer", "touch " .. marker .. "; false") })
    expect.contains(refused(COMMIT), "that commands can write")
    assert.is_false(fs.exists(marker))
  end)

  it("refuses a key that only the repository names, and says what to do", function()
    git.run(".", "config", "user.signingkey", "key::" .. other_public)
    expect.contains(refused(COMMIT), "git config --global", "--no-gpg-sign")
    git.run(".", "config", "user.signingkey", other)
    local said = refused(COMMIT)
    assert.same({ true, false }, { said:find("--global", 1, true) ~= nil, said:find("ro_paths") ~= nil }, said)
    local included = fs.write(world.home .. "/work.inc", "[user]\nsigningkey = ~/.ssh/id_other.pub\n")
    configure({ ["includeIf.gitdir:" .. world.project .. "/.path"] = included })
    commits()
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

  it("takes another key only once the user's config names it", function()
    generate("Release <release@example.invalid>")
    git.run(".", "config", "user.signingkey", "release@example.invalid")
    expect.contains(refused(COMMIT), "git config --global")
    configure({ ["user.signingkey"] = "release@example.invalid" })
    commits()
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
