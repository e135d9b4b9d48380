-- The real agents, each set up as a user would to talk to the mock model.

local agent = require("spec.support.agent")
local fs = require("spec.support.fs")
local model = require("spec.support.model")
local process = require("spec.support.process")
local world = require("spec.support.world")

local M = {}

M.AGENTS = {
  claude = {
    key = "ANTHROPIC_API_KEY",
    env = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1" },
    files = { [".claude/CLAUDE.md"] = "Prefer walnuts.\n", [".claude/settings.json"] = '{"env": {}}' },
    skills = ".claude/skills",
    args = { "-p", "Go on." },
    unasked = "--dangerously-skip-permissions",
    own_refusal = "has been denied",
  },
  codex = {
    key = "CODEX_API_KEY",
    env = {},
    files = {
      [".codex/AGENTS.md"] = "Prefer walnuts.\n",
      [".codex/config.toml"] = table.concat({
        'model = "mock"',
        "analytics.enabled = false",
        "features.plugins = false",
        "features.enable_request_compression = false",
      }, "\n"),
    },
    skills = ".codex/skills",
    args = { "exec", "--skip-git-repo-check", "Go on." },
    unasked = "--dangerously-bypass-approvals-and-sandbox",
    own_refusal = "flemma-sandbox: blocked: git-remote",
  },
  gemini = {
    key = "GEMINI_API_KEY",
    env = { GEMINI_CLI_NO_RELAUNCH = "true" },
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
    key = "ANTHROPIC_API_KEY",
    env = { OPENCODE_DISABLE_MODELS_FETCH = "1", npm_config_offline = "true" },
    files = {
      [".config/opencode/AGENTS.md"] = "Prefer walnuts.\n",
      [".config/opencode/opencode.json"] = vim.json.encode({
        provider = { anthropic = { models = { mock = { name = "mock" } } } },
      }),
    },
    skills = ".config/opencode/skills",
    args = { "run", "-m", "anthropic/mock", "Go on." },
    own_refusal = "specified a rule",
  },
  pi = {
    key = "ANTHROPIC_API_KEY",
    env = { PI_OFFLINE = "1" },
    files = {
      [".pi/agent/AGENTS.md"] = "Prefer walnuts.\n",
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
--- what the model was sent. `opts` may have `stdin`, and `keyless` to leave the agent's key unset.
function M.drive(name, options, commands, opts)
  opts = opts or {}
  local argv = vim.iter({ process.PROGRAM, "agent", name, options }):flatten(math.huge):totable()
  local env = vim.tbl_extend("error", M.AGENTS[name].env, opts.keyless and {} or { [M.AGENTS[name].key] = model.KEY })
  return model.run(argv, commands or {}, { env = env, stdin = opts.stdin })
end

--- A skill whose description the model is sent.
function M.skill(directory, name)
  local text = ("---\nname: %s\ndescription: Cracks the %s.\n---\nCrack it.\n"):format(name, name)
  return fs.write(("%s/%s/SKILL.md"):format(directory, name), text)
end

return M
