local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local fs = require("spec.support.fs")
local network = require("spec.support.network")
local process = require("spec.support.process")
local world = require("spec.support.world")

describe("policy.net.mail", function()
  it("puts a stub that repeats no argument ahead of any mailer on PATH, unless the network is open", function()
    fs.script(world.outside .. "/bin/mutt", "echo sent")
    world.put_on_path(world.outside .. "/bin")
    for policy, stubbed in pairs({
      [{}] = false,
      [{ net = { mail = "on" } }] = true,
      [{ network = false }] = true,
      [{ net = { mode = "proxied" } }] = true,
      [{ net = { mode = "proxied", mail = "off" } }] = false,
    }) do
      confined.setup({ policy = policy })
      local result = confined.run({ "mutt", "-s", "\27]8;;secret" })
      assert.same(stubbed and { 77, "" } or { 0, "sent\n" }, { result.code, result.stdout })
      assert.equal(stubbed, result.stderr:find("policy.net.mail", 1, true) ~= nil)
      assert.not_matches("secret", result.stderr)
    end
  end)

  it("warns under a plain network = false when the state directory cannot hold the stubs", function()
    fs.script(world.outside .. "/bin/mutt", "echo sent")
    world.put_on_path(world.outside .. "/bin")
    local function run(mount_options)
      local mount = 'mount -t tmpfs -o "$1" none "$XDG_STATE_HOME" && shift && exec "$@"'
      local argv = vim.list_extend({ "unshare", "--map-current-user", "--keep-caps", "--mount" }, process.sh(mount))
      vim.list_extend(argv, { mount_options, "setpriv", "--inh-caps=-all", "--ambient-caps=-all" })
      vim.list_extend(argv, { process.PROGRAM, "run", "--set", "policy.network=false", "--", "mutt" })
      local result = process.run(argv, { env = { XDG_STATE_HOME = fs.mkdir(world.home .. "/mounted") } })
      return {
        result.code,
        result.stderr:match("warning: policy%.net%.mail: mailers are not replaced.-, since it (%a+ %a+)"),
      }
    end
    assert.same({ 77 }, run("exec"))
    assert.same({ 0, "allows no" }, run("noexec"))
    assert.same({ 0, "cannot be" }, run("ro"))
  end)

  it("refuses a plain network = false when the stubs fail for a cause that it has not warned of", function()
    fs.script(world.outside .. "/bin/mutt", "echo sent")
    world.put_on_path(world.outside .. "/bin")
    local function run(mail)
      local fill = 'mount -t tmpfs -o size=4k none "$1" && echo >"$1/full" && shift && exec "$@"'
      local argv = { "unshare", "--map-current-user", "--keep-caps", "--mount" }
      vim.list_extend(argv, process.sh(fill, fs.mkdir(world.state .. "/flemma-sandbox/shims")))
      vim.list_extend(argv, { "setpriv", "--inh-caps=-all", "--ambient-caps=-all", process.PROGRAM, "run" })
      vim.list_extend(argv, network.flags({ mail = mail }, { "--set", "policy.network=false", "--", "mutt" }))
      return process.run(argv)
    end
    assert.equal("sent\n", run("off").stdout)
    local refused = run("auto")
    assert.same({ 125, "" }, { refused.code, refused.stdout })
    expect.contains(refused.stderr, "No space left", 'policy.net.mail to "off"')
  end)

  it("covers a mailer that is named by its path, but not the program that one merely links to", function()
    local bin = world.outside .. "/sbin"
    fs.script(bin .. "/sendmail.exim", "echo sent")
    fs.script(bin .. "/toolbox", "echo tool")
    fs.link("sendmail.exim", bin .. "/sendmail")
    fs.link("toolbox", bin .. "/mail")
    local function run(mail)
      local argv = { "bwrap", "--dev-bind", "/", "/", "--bind", bin, "/usr/local/sbin", process.PROGRAM, "run" }
      vim.list_extend(argv, network.flags({ mail = mail }, { "--" }))
      return process.run(vim.list_extend(argv, process.sh("cd /usr/local/sbin; ./toolbox; ./sendmail; echo $?")))
    end
    assert.equal("tool\nsent\n0\n", run("off").stdout)
    local result = run("on")
    assert.equal("tool\n77\n", result.stdout)
    expect.contains(result.stderr, "nothing was sent")
  end)
end)
