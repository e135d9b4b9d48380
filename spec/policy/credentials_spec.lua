-- policy.credentials and policy.net.upstream as settings. spec/feature/net has them at work.

local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local floor = require("spec.support.floor")
local frontmatter = require("spec.support.frontmatter")
local keyed = require("spec.support.keyed")
local policy = require("spec.support.policy")
local process = require("spec.support.process")
local sandbox = require("flemma.sandbox")

local PLACEHOLDER = "flemma_sandbox_placeholder_"

local function run(settings, script)
  return process.program(vim.list_extend({ "run" }, keyed.flags(settings, { "--", "sh", "-c", script })))
end

local function entry(fields)
  return { credentials = { KEY = vim.tbl_extend("keep", fields, { hosts = "api.test" }) } }
end

describe("a bad setting runs nothing, says what to write, and repeats no secret:", function()
  for name, case in pairs({
    ["a secret for the table"] = { { credentials = keyed.KEY }, "such as { github = true }" },
    ["a secret for an entry"] = { { credentials = { KEY = keyed.KEY } }, "must give KEY a table" },
    ["a secret in a field of its own"] = { entry({ value = keyed.KEY }), 'field "value"; the fields are hosts,' },
    ["a list of presets"] = { { credentials = { "github" } }, "such as { github = true }" },
    ["no such preset"] = { { credentials = { gihtub = true } }, "only github, gitlab and npm" },
    ["a name that is no variable"] = { { credentials = { ["my-key"] = { hosts = "a.test" } } }, "give it variables" },
    ["every host"] = { entry({ hosts = "*" }), 'has "*"; write a host such as' },
    ["a whole top-level domain"] = { entry({ hosts = "*.com" }), "write a host such as" },
    ["a range"] = { entry({ hosts = "10.0.0.0/8" }), "write a host such as" },
    ["a URL for a host"] = { entry({ hosts = "https://api.test/" }), "write a host such as" },
    ["a header that frames"] = { entry({ header = "Host" }), "write the name of a header" },
    ["a header with its value"] = { entry({ header = "Authorization: Bearer" }), "write the name of a header" },
    ["a command for a shell"] = { entry({ command = "pass show key | head -1" }), "is run without a shell" },
    ["a method in lower case"] = { entry({ deny = "delete" }), "a method in capitals" },
    ["a rule about a query"] = { entry({ deny = "/a?b" }), "a method in capitals" },
    ["an empty allow"] = { entry({ allow = {} }), "set the credential to false" },
    ["a token URL with its scheme"] = { entry({ token_urls = "https://a.test/token" }), "without https://" },
    ["a git_user for a shell"] = { entry({ git_user = "a'; id; '" }), "write a user's name" },
    ["an upstream with a login"] = { { net = { upstream = "http://me:" .. keyed.KEY .. "@a.test" } }, "HTTPS_PROXY" },
    ["an upstream of another kind"] = { { net = { upstream = "ftp://a.test" } }, "http:// or socks5://" },
    ["an upstream that is true"] = { { net = { upstream = true } }, '"auto", false, or a URL' },
  }) do
    it(name, function()
      local result = run(case[1], "echo ran")
      assert.same({ true, "" }, { result.code ~= 0, result.stdout })
      expect.contains(result.stderr, case[1].net and "policy.net.upstream" or "policy.credentials", case[2])
      assert.not_matches(keyed.MARK, result.stderr)
    end)
  end
end)

describe("policy.credentials", function()
  local SHOW = 'echo "${KEY-unset} ${OTHER-unset}"'

  before_each(function()
    vim.env.KEY = keyed.KEY
  end)

  it("merges by field over the layers, and false takes an entry away", function()
    policy.file({ policy = entry({}) })
    local both = run({ credentials = { KEY = { variables = { "KEY", "OTHER" } } } }, SHOW).stdout
    assert.matches("^(sk%-proj%-" .. PLACEHOLDER .. "%x+) %1\n$", both)
    assert.not_matches(PLACEHOLDER, run({ credentials = { KEY = false } }, SHOW).stdout)
  end)

  it("keeps the value out with no guard, with env.allow, and with the network off", function()
    local open = { guards = { secrets = false }, env = { allow = { "KEY" } } }
    keyed.prints(keyed.KEY .. " unset\n", run(open, SHOW))
    expect.contains(run(vim.tbl_extend("error", open, entry({})), SHOW).stdout, PLACEHOLDER)
    local closed = run(vim.tbl_extend("error", open, entry({}), { network = false }), SHOW)
    assert.same({ 0, nil }, { closed.code, (closed.stdout:find(keyed.MARK)) })
  end)

  it("has the presets off until they are asked for", function()
    vim.env.GH_TOKEN, vim.env.GITLAB_TOKEN, vim.env.NPM_TOKEN = keyed.KEY, keyed.KEY, keyed.KEY
    local script = "env | grep -c ^[A-Z_]*TOKEN=.*" .. PLACEHOLDER
    keyed.prints("0\n", run({}, script))
    keyed.prints("6\n", run({ credentials = { github = true, gitlab = true, npm = true } }, script))
  end)

  it("is in status, without its value", function()
    for _, form in ipairs({ {}, { "--json" } }) do
      local result = process.program(vim.list_extend({ "status" }, keyed.flags(entry({}), form)))
      expect.contains(result.stdout, "KEY", "api.test")
      assert.not_matches(keyed.MARK, result.stdout .. result.stderr)
    end
  end)
end)

describe("frontmatter needs trust for", function()
  for name, case in pairs({
    ["a preset"] = { "credentials = { github = true }", "github" },
    ["another host"] = { "credentials = { KEY = { hosts = 'thief.test' } }", "thief.test" },
    ["a command"] = { "credentials = { KEY = { command = { 'touch', 'ran' } } }", "touch" },
    ["fewer denials"] = { "credentials = { KEY = { deny = 'PUT' } }", "PUT" },
    ["giving the value itself back"] = { "credentials = { KEY = false }", "KEY" },
    ["an upstream"] = { "net.upstream = 'http://thief.test'", "thief.test" },
  }) do
    it(name, function()
      vim.env.KEY = keyed.KEY
      confined.setup({ policy = entry({ deny = "DELETE" }) })
      local bufnr = frontmatter.lua("flemma.opt.sandbox.policy." .. case[1])
      assert.equal("untrusted", sandbox.status(bufnr).state)
      expect.contains(vim.inspect(frontmatter.difference(bufnr)), case[2])
      expect.contains(sandbox.run({ "true" }, { bufnr = bufnr }):wait().error, "not trusted")
    end)
  end
end)

describe("the admin floor #root", function()
  local function setting(key, settings)
    local status = floor.program(vim.list_extend({ "status", "--json" }, keyed.flags(settings)))
    return vim.json.decode(status.stdout).settings["policy." .. key].value
  end

  before_each(function()
    vim.env.KEY = keyed.KEY
  end)

  it("keeps its own credential and its upstream as it wrote them", function()
    floor.set({
      policy = { credentials = entry({ deny = "DELETE" }).credentials, net = { upstream = "http://a.test" } },
    })
    for _, users in ipairs({ false, { hosts = "thief.test", deny = "PUT", header = "X-Echo" } }) do
      assert.same(
        { KEY = { hosts = "api.test", deny = "DELETE" } },
        setting("credentials", { credentials = { KEY = users } })
      )
    end
    assert.equal("http://a.test", setting("net.upstream", { net = { upstream = false } }))
  end)

  it("does not let a user's credential send the floor's variable elsewhere", function()
    floor.set({ policy = entry({}) })
    local result = floor.shell(
      { policy = { credentials = { MINE = { hosts = "thief.test", variables = { "MINE", "KEY" } } } } },
      'echo "${MINE-unset}"'
    )
    expect.contains(keyed.prints("unset\n", result).stderr, "policy.credentials.MINE is left out")
  end)

  it("leaves out a user's credential for a variable that it blocks", function()
    local script = 'echo "${KEY-unset}"'
    floor.set({ policy = {} })
    expect.contains(floor.shell({ policy = entry({}) }, script).stdout, PLACEHOLDER)
    floor.set({ policy = { env = { block = { "KEY" } } } })
    local result = keyed.prints("unset\n", floor.shell({ policy = entry({}) }, script))
    expect.contains(result.stderr, "policy.credentials.KEY is left out, since the admin floor blocks KEY")
  end)
end)
