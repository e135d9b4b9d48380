-- The real agents, each set up as a user would to talk to the mock model.

local agent = require("spec.support.agent")
local fs = require("spec.support.fs")
local process = require("spec.support.process")
local world = require("spec.support.world")

local PORT = 8787
local URL = "http://127.0.0.1:" .. PORT

local M = { KEY = "dummy-key-for-the-mock" }

M.AGENTS = {
  claude = {
    env = { ANTHROPIC_API_KEY = M.KEY, ANTHROPIC_BASE_URL = URL, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1" },
    files = { [".claude/CLAUDE.md"] = "Prefer walnuts.\n", [".claude/settings.json"] = '{"env": {}}' },
    skills = ".claude/skills",
    args = { "-p", "Go on." },
    unasked = "--dangerously-skip-permissions",
    own_refusal = "has been denied",
  },
  codex = {
    env = { CODEX_API_KEY = M.KEY },
    files = {
      [".codex/AGENTS.md"] = "Prefer walnuts.\n",
      [".codex/config.toml"] = table.concat({
        'model_provider = "mock"',
        "analytics.enabled = false",
        "features.plugins = false",
        "[model_providers.mock]",
        'name = "mock"',
        ('base_url = "%s/v1"'):format(URL),
        'env_key = "CODEX_API_KEY"',
        'wire_api = "responses"',
      }, "\n"),
    },
    skills = ".codex/skills",
    args = { "exec", "--skip-git-repo-check", "Go on." },
    unasked = "--dangerously-bypass-approvals-and-sandbox",
    own_refusal = "flemma-sandbox: blocked: git-remote",
  },
  gemini = {
    env = { GEMINI_API_KEY = M.KEY, GOOGLE_GEMINI_BASE_URL = URL, GEMINI_CLI_NO_RELAUNCH = "true" },
    files = {
      [".gemini/GEMINI.md"] = "Prefer walnuts.\n",
      [".gemini/settings.json"] = vim.json.encode({
        security = { auth = { selectedType = "gemini-api-key" } },
        privacy = { usageStatisticsEnabled = false },
      }),
    },
    skills = ".gemini/skills",
    args = { "-m", "gemini-2.5-flash", "-p", "Go on." },
    own_refusal = "denied by policy",
  },
  opencode = {
    env = { ANTHROPIC_API_KEY = M.KEY, OPENCODE_DISABLE_MODELS_FETCH = "1", npm_config_offline = "true" },
    files = {
      [".config/opencode/AGENTS.md"] = "Prefer walnuts.\n",
      [".config/opencode/opencode.json"] = vim.json.encode({
        provider = { anthropic = { options = { baseURL = URL .. "/v1" }, models = { mock = { name = "mock" } } } },
      }),
    },
    skills = ".config/opencode/skills",
    args = { "run", "-m", "anthropic/mock", "Go on." },
    own_refusal = "specified a rule",
  },
  pi = {
    env = { ANTHROPIC_API_KEY = M.KEY, PI_OFFLINE = "1" },
    files = {
      [".pi/agent/AGENTS.md"] = "Prefer walnuts.\n",
      [".pi/agent/models.json"] = vim.json.encode({ providers = { anthropic = { baseUrl = URL } } }),
    },
    skills = ".pi/agent/skills",
    args = { "--provider", "anthropic", "-p", "Go on." },
    own_refusal = "flemma-sandbox: blocked: git-remote",
  },
}

function M.install(name)
  agent.install_real(name)
  for path, text in pairs(M.AGENTS[name].files) do
    fs.write(world.home .. "/" .. path, text)
  end
end

--- Runs `flemma-sandbox agent NAME OPTIONS`, while the model asks for `commands`. Returns the program's result, and
--- what the model was sent.
function M.drive(name, options, commands)
  local to_model = { "--set", ("policy.net.ports=[%d]"):format(PORT) }
  local argv = vim.iter({ process.PROGRAM, "agent", name, to_model, options }):flatten(math.huge):totable()
  return agent.with_model(argv, PORT, commands or {}, M.AGENTS[name].env)
end

--- A skill whose description the model is sent.
function M.skill(directory, name)
  local text = ("---\nname: %s\ndescription: Cracks the %s.\n---\nCrack it.\n"):format(name, name)
  return fs.write(("%s/%s/SKILL.md"):format(directory, name), text)
end

return M
