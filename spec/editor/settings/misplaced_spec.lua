local chat = require("spec.support.chat")
local confined = require("spec.support.confined")
local expect = require("spec.support.expect")
local front = require("spec.support.frontmatter")
local fs = require("spec.support.fs")
local sandbox = require("flemma.sandbox")

local OFFLINE = "flemma.opt.sandbox.policy.network = false"
local READ_ONLY = 'flemma.opt.sandbox.profile = "read-only"'
local HIDDEN = "flemma.opt.sandbox.policy.hidden_paths = { ... }"

--- Each case is { text, the line of the diagnostic, parts of its message }.
local function refuses(open, cases)
  for _, case in ipairs(cases) do
    it("refuses " .. vim.inspect(case[1]), function()
      local message, line = front.problem(open(case[1]))
      expect.contains(message, unpack(case, 3))
      assert.equal(case[2], line)
    end)
  end
end

local function accepts(open, texts)
  for _, text in ipairs(texts) do
    it("leaves alone " .. vim.inspect(text), function()
      assert.is_nil(select(2, sandbox.wrap_command({ "true" }, open(text))))
    end)
  end
end

describe("frontmatter written like a config file", function()
  for source, kept in pairs({ ['title = "Tidy up"'] = false, ['profile = "read-only"'] = true, [READ_ONLY] = true }) do
    it(("%s the file under %s"):format(kept and "keeps" or "loses", source), function()
      fs.write("file")
      local bufnr = chat.open({ chat.bash("rm file") }, { frontmatter = source })
      chat.advance(bufnr)
      chat.wait(bufnr)
      assert.equal(kept, fs.exists("file"))
    end)
  end

  describe("in Lua", function()
    refuses(front.lua, {
      { 'title = "a"\nprofile = "read-only"', 3, "profile is only a variable", READ_ONLY },
      { 'local profile = "read-only"', 2, READ_ONLY },
      { 'local profile = "read-only" return', 2, READ_ONLY },
      { 'Profile = "ReadOnly"', 2, READ_ONLY },
      { 'sandbox = "read-only"', 2, READ_ONLY },
      { 'sandbox_mode = "read-only"', 2, READ_ONLY },
      { 'sandboxProfile = "read_only"', 2, READ_ONLY },
      { "read_only = true", 2, READ_ONLY },
      { 'local M = {}\nM.profile = "read-only"', 2, READ_ONLY },
      { 'config = { profile = "read-only" }', 2, READ_ONLY },
      { "network = false", 2, OFFLINE },
      { 'network = "off"', 2, OFFLINE },
      { "policy = { network = false }", 2, OFFLINE },
      { "polcy = { netwrok = false }", 2, OFFLINE },
      { "policy = {}\npolicy.network = false", 2, OFFLINE },
      { "local policy = { network = false }\nflemma.opt.model = 'large'", 2, OFFLINE },
      { "sandbox = { network = false }", 2, OFFLINE },
      { "sandbox = {}\nsandbox.policy = { network = false }", 2, OFFLINE },
      { "mine = { sandbox = { policy = { network = false } } }", 2, OFFLINE },
      { "local sandbox = flemma.opt.sandbox\nsandbox = { policy = { network = false } }", 2, OFFLINE },
      { "local flemma = { opt = { sandbox = { policy = { network = false } } } }", 2, OFFLINE },
      { 'hidden_paths = { ".env" }', 2, HIDDEN },
      { 'hidden_path = ".env"', 2, HIDDEN },
      { 'env = { block = { "A" } }', 2, "flemma.opt.sandbox.policy.env.block" },
      { 'limits = { memory = "1g" }', 2, "flemma.opt.sandbox.policy.limits.memory" },
      { "tools = { auto_approve = {} }", 2, "flemma.opt.tools.auto_approve" },
      { 'approval_preset = "read-only"', 2, 'flemma.opt.tools.approval_preset = "read-only"' },
      { "sandbox.policy.network = false", 2, "beneath flemma.opt.sandbox" },
      { 'flemma.opt.profile = "read-only"', 2, "sandbox.profile" },
      { 'return { profile = "read-only" }', 2, "flemma.opt.sandbox" },
      { "flemma.opt.sandbox = {\npolicy = { network = false },\npolicy = {} }", 4, "repeats a key, policy" },
    })

    accepts(front.lua, {
      'profile = "senior engineer" policy = "be kind" network = "mainnet" sandbox = "a word"',
      'home = "/srv" root = "src" backend = "postgres" enabled = true timeout = 5 modules = { "auth" }',
      'policy = { refund_days = 30, home = "insurance" } tools = { "hammer" } sockets = { "AM4" }',
      'user = { profile = "read-only" } tsconfig = { strict = true } private_ip = "10.0.0.1"',
      'raw_paths = { "a" } devices = { "phone" } env = { name = "prod" } sandbox = { url = "https://example.com" }',
      "scores = { ann = 1, ann = 2 }",
      'local profile = "read-only"\nif false then flemma.opt.sandbox.profile = profile end',
      'profile = "read-only"\n' .. READ_ONLY,
    })

    it("takes a variable that is then assigned to the setting", function()
      assert.is_false(
        front.policy(front.lua("local policy = { network = false } flemma.opt.sandbox.policy = policy")).network
      )
      assert.is_false(front.policy(front.lua("network = false flemma.opt.sandbox.policy.network = network")).network)
    end)

    it("judges a switch by the value in force", function()
      confined.setup({ enabled = false })
      expect.contains(front.problem(front.lua("enabled = true")), "flemma.opt.sandbox.enabled = true")
    end)
  end)

  describe("in JSON", function()
    local SPELLED = '{ "flemma": { "sandbox": { "policy": { "network": false } } } }'
    refuses(front.json, {
      { '{\n"policy": { "network": false } }', 3, SPELLED },
      { '{ "network": false, "flemma": { "model": "large" } }', 2, SPELLED },
      { '{ "policy.network": false }', 2, SPELLED },
      { '{ "flemma-sandbox": { "policy": { "network": false } } }', 2, SPELLED },
      { '{ "flema": { "sandbox": { "policy": { "network": false } } } }', 2, SPELLED },
      { '{ "profile": "read-only" }', 2, '{ "flemma": { "sandbox": { "profile": "read-only" } } }' },
      { '{ "rwPaths": [] }', 2, '"rw_paths": [ ... ]' },
      { '{ "flemma": { "policy": { "network": false } } }', 2, "sandbox.policy" },
      { '{ "flemma": {\n"sandbox": true,\n"sandbox": false } }', 4, "repeats a key, sandbox" },
    })

    accepts(front.json, {
      '{ "profile": "senior engineer", "policy": { "refund_days": 30 }, "network": "mainnet" }',
      '{ "profile": "read-only", "flemma": { "sandbox": { "profile": "read-only" } } }',
    })
  end)
end)

describe("settings outside the frontmatter", function()
  local YOU = "\n@You:\nHello.\n"
  refuses(front.raw, {
    { "@System:\nBe brief.\n\n```lua\n" .. OFFLINE .. "\n```" .. YOU, 5, "outside the frontmatter", "only an example" },
    { "@System: Be brief.\n" .. OFFLINE .. YOU, 2, "outside the frontmatter" },
    { '@System:\n```lua\nprofile = "read-only"\n```' .. YOU, 3, READ_ONLY },
    { '@System:\n~~~json\n{ "policy": { "network": false } }\n~~~' .. YOU, 3, OFFLINE },
    { "@System:\n```\n@You:\n```\n@System:\nsandbox:\n  strict: true" .. YOU, 7, "flemma.opt.sandbox.strict = true" },
    { '```lua\n```\n@System:\n```lua\nhidden_paths = {\n".env" }\n```' .. YOU, 5, HIDDEN, "the first block" },
    { "---\ntitle: Notes\nprofile: read-only\n---" .. YOU, 3, READ_ONLY },
    { "---\npolicy:\n  limits:\n    memory: 1g\n---" .. YOU, 4, "policy.limits.memory" },
    { '+++\n[sandbox.policy]\nhome = "restricted"\n+++' .. YOU, 3, 'policy.home = "restricted"' },
    { "Network: off" .. YOU, 1, OFFLINE },
    { "``lua\npolicy = { network = false }\n``" .. YOU, 2, OFFLINE },
    { "'''lua\nprofile = 'read-only'\n'''" .. YOU, 2, READ_ONLY },
    { '# Title\n```lua\nreturn { profile = "read-only" }\n```' .. YOU, 3, READ_ONLY },
    { '```toml\nprofile = "read-only"\n```' .. YOU, 1, READ_ONLY },
  })

  accepts(front.raw, {
    "---\ntitle: Notes\nprofile: senior engineer\n---" .. YOU,
    "@System:\nPolicy:\nRefunds take 30 days.\nNetwork: none\nProfile: read-only\nThe sandbox: it confines you." .. YOU,
    '@System:\n```json\n{ "compilerOptions": { "strict": true } }\n```' .. YOU,
    "@System:\n```yaml\nweb:\n  read_only: true\n  network: none\n  limits:\n    cpus: 2\n```" .. YOU,
    '@System:\nBe brief.\n@You:\nIs this right?\n```lua\nprofile = "read-only"\n' .. OFFLINE .. "\n```\n",
  })
end)
