#include "feature/agent/agent.h"

#define PROVIDER_KEYS                                                                                                  \
  "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "GROQ_API_KEY", "XAI_API_KEY",        \
      "MISTRAL_API_KEY", "DEEPSEEK_API_KEY", "CEREBRAS_API_KEY", "FIREWORKS_API_KEY", "TOGETHER_API_KEY",              \
      "MOONSHOT_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"
#define PROVIDER_HOSTS                                                                                                 \
  "api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com", "openrouter.ai", "api.groq.com",         \
      "api.x.ai", "api.mistral.ai", "api.deepseek.com", "api.cerebras.ai", "api.fireworks.ai", "api.together.xyz",     \
      "api.moonshot.ai"
/* These say where a cloud's model is. They would go with the cloud's credentials, which are named alike. */
#define VERTEX_SETTINGS                                                                                                \
  "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION", "GOOGLE_CLOUD_REGION",                   \
      "GOOGLE_CLOUD_QUOTA_PROJECT", "GOOGLE_CLOUD_UNIVERSE_DOMAIN", "GCLOUD_PROJECT", "GCP_PROJECT"
#define BEDROCK_SETTINGS                                                                                               \
  "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME", "AWS_PROFILE", "AWS_USE_FIPS_ENDPOINT",                       \
      "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
#define AZURE_SETTINGS                                                                                                 \
  "AZURE_API_BASE", "AZURE_API_VERSION", "AZURE_RESOURCE_NAME", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_BASE_URL",      \
      "AZURE_OPENAI_API_VERSION", "AZURE_OPENAI_RESOURCE_NAME", "AZURE_OPENAI_DEPLOYMENT_NAME_MAP"
#define PROVIDER_SETTINGS VERTEX_SETTINGS, BEDROCK_SETTINGS, AZURE_SETTINGS
#define CLAUDE_DIRECTORY "${CLAUDE_CONFIG_DIR:-~/.claude}"
#define OPENCODE_DIRECTORY "${XDG_CONFIG_HOME:-~/.config}/opencode"

// clang-format off
const struct agent builtin_agents[] = {
  {"aider",
    .command = WORDS("aider"),
    .autonomous = WORDS("--yes-always"),
    .keys = WORDS(PROVIDER_KEYS, "AIDER_OPENAI_API_KEY", "AIDER_ANTHROPIC_API_KEY", "AIDER_API_KEY", "COHERE_API_KEY"),
    .passes = WORDS(PROVIDER_SETTINGS),
    .variables = WORDS("AIDER_READ={state}/SANDBOX.md", "AIDER_CHECK_UPDATE=false"),
    .hosts = WORDS(PROVIDER_HOSTS),
    .login_hosts = WORDS("openrouter.ai"),
    .places = WORDS("~/.aider", "~/.aider.conf.yml"),
    .fixed_place = "~/.aider",
    .reads = WORDS("~/.aider.conf.yml", "~/.aider.model.settings.yml", "~/.aider.model.metadata.json"),
    .directory = "~/.aider",
    .instructions = "SANDBOX.md",
    .login = "oauth-keys.env",
    .copies = WORDS("analytics.json", "installs.json")},
  {"claude",
    .command = WORDS("claude"),
    .autonomous = WORDS("--dangerously-skip-permissions"),
    .keys = WORDS("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK",
                  "ANTHROPIC_FOUNDRY_API_KEY"),
    .passes = WORDS(VERTEX_SETTINGS, BEDROCK_SETTINGS),
    .variables = WORDS("CLAUDE_CONFIG_DIR={state}", "DISABLE_AUTOUPDATER=1", "IS_SANDBOX=1"),
    .hosts = WORDS("api.anthropic.com"),
    .login_hosts = WORDS("platform.claude.com", "claude.ai", "claude.com"),
    .urls = WORDS("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL",
                  "ANTHROPIC_FOUNDRY_BASE_URL"),
    .places = WORDS(CLAUDE_DIRECTORY, "~/.claude.json", "${XDG_DATA_HOME:-~/.local/share}/claude"),
    .directory = CLAUDE_DIRECTORY,
    .instructions = "CLAUDE.md",
    .login = ".credentials.json",
    .copies = WORDS("keybindings.json", "plugins/installed_plugins.json", "plugins/known_marketplaces.json"),
    .shares = WORDS("agents", "commands", "hooks", "output-styles", "rules", "skills", "themes", "workflows",
                    "plugins/cache", "plugins/marketplaces"),
    .format = "claude"},
  {"codex",
    .command = WORDS("codex"),
    /* Its own sandbox would have to nest in ours, and would ask about what ours has settled. */
    .arguments = WORDS("-c", "check_for_update_on_startup=false", "-c", "sandbox_mode=\"danger-full-access\""),
    .autonomous = WORDS("--dangerously-bypass-approvals-and-sandbox"),
    .keys = WORDS("CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN", "AZURE_OPENAI_API_KEY",
                  "AWS_BEARER_TOKEN_BEDROCK"),
    .passes = WORDS(BEDROCK_SETTINGS),
    .variables = WORDS("CODEX_HOME={state}"),
    .hosts = WORDS("api.openai.com", "chatgpt.com"),
    .login_hosts = WORDS("auth.openai.com", "chatgpt.com"),
    .places = WORDS("${CODEX_HOME:-~/.codex}", "~/.agents"),
    .reads = WORDS("~/.agents/skills"),
    .directory = "${CODEX_HOME:-~/.codex}",
    .instructions = "AGENTS.md",
    .login = "auth.json",
    .copies = WORDS("config.toml", "*.config.toml", "rules/*.rules", "hooks.json", "AGENTS.override.md"),
    .shares = WORDS("agents", "hooks", "prompts", "skills", "themes", "plugins/cache"),
    .format = "codex"},
  {"gemini",
    .command = WORDS("gemini"),
    .autonomous = WORDS("--yolo", "--skip-trust"),
    .keys = WORDS("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    .passes = WORDS(VERTEX_SETTINGS),
    .variables = WORDS("GEMINI_CLI_HOME={state}"),
    .hosts = WORDS("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "aiplatform.googleapis.com"),
    .login_hosts = WORDS("oauth2.googleapis.com", "accounts.google.com", "www.googleapis.com",
                         "cloudcode-pa.googleapis.com"),
    .urls = WORDS("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
    .places = WORDS("${GEMINI_CLI_HOME:-~}/.gemini", "${GEMINI_CLI_HOME:-~}/.gemini/extensions/*/.env"),
    .directory = "${GEMINI_CLI_HOME:-~}",
    .instructions = ".gemini/GEMINI.md",
    .login = ".gemini/oauth_creds.json",
    .copies = WORDS(".gemini/policies", ".gemini/keybindings.json", ".gemini/trustedFolders.json",
                    ".gemini/mcp-server-enablement.json", ".gemini/extensions/extension-enablement.json"),
    .shares = WORDS(".gemini/agents", ".gemini/commands", ".gemini/extensions", ".gemini/hooks", ".gemini/skills",
                    ".agents/skills"),
    .format = "gemini"},
  {"opencode",
    .command = WORDS("opencode"),
    .autonomous = WORDS("--auto"),
    .keys = WORDS(PROVIDER_KEYS, "OPENCODE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    .passes = WORDS(PROVIDER_SETTINGS),
    .variables = WORDS("OPENCODE_CONFIG_DIR={state}", "XDG_DATA_HOME={state}/data", "XDG_STATE_HOME={state}/state",
                       "OPENCODE_DISABLE_AUTOUPDATE=1"),
    .hosts = WORDS(PROVIDER_HOSTS, "opencode.ai"),
    .login_hosts = WORDS("opencode.ai", "auth.openai.com", "chatgpt.com"),
    .places = WORDS(OPENCODE_DIRECTORY, "${XDG_DATA_HOME:-~/.local/share}/opencode",
                    "${XDG_CACHE_HOME:-~/.cache}/opencode", "$OPENCODE_CONFIG_DIR", "~/.opencode"),
    .fixed_place = OPENCODE_DIRECTORY,
    /* It reads both directories, and would run code that is linked into the state twice. */
    .reads = WORDS("~/.agents/skills", "~/.claude/skills", OPENCODE_DIRECTORY "/plugin", OPENCODE_DIRECTORY "/plugins",
                   OPENCODE_DIRECTORY "/tool", OPENCODE_DIRECTORY "/tools"),
    .directory = OPENCODE_DIRECTORY,
    .instructions = "AGENTS.md",
    .login = "data/opencode/auth.json",
    .copies = WORDS("tui.json", "tui.jsonc", "package.json"),
    .shares = WORDS("agent", "agents", "command", "commands", "modes", "skill", "skills", "themes"),
    .executable_tmp = true,
    .format = "opencode"},
  {"pi",
    .command = WORDS("pi"),
    .keys = WORDS(PROVIDER_KEYS, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "OPENCODE_API_KEY"),
    .passes = WORDS(PROVIDER_SETTINGS),
    .variables = WORDS("PI_CODING_AGENT_DIR={state}", "PI_SKIP_VERSION_CHECK=1"),
    .hosts = WORDS(PROVIDER_HOSTS),
    .login_hosts = WORDS("platform.claude.com", "claude.ai", "auth.openai.com", "chatgpt.com"),
    .places = WORDS("~/.pi", "$PI_CODING_AGENT_DIR"),
    .reads = WORDS("~/.agents/skills"),
    .directory = "${PI_CODING_AGENT_DIR:-~/.pi/agent}",
    .instructions = "AGENTS.md",
    .login = "auth.json",
    .copies = WORDS("settings.json", "models.json", "keybindings.json", "mcp.json", "SYSTEM.md", "APPEND_SYSTEM.md",
                    "AGENTS.override.md"),
    .shares = WORDS("extensions", "git", "prompts", "skills", "themes")},
  {0},
};
// clang-format on
