#include "feature/agent/credentials/providers.h"

#define BEARER WORDS("Authorization")
#define FIELDS(...) ((const struct secret_field[]){__VA_ARGS__, {0}})

const char *const usual_headers[] = {"Authorization", "x-api-key", "api-key", "x-goog-api-key", NULL};

// clang-format off
const struct provider providers[] = {
  {WORDS("anthropic"), WORDS("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AIDER_ANTHROPIC_API_KEY"),
    WORDS("api.anthropic.com"), WORDS("Authorization", "x-api-key"),
    .login_keys = WORDS("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
    .login_hosts = WORDS("platform.claude.com", "claude.ai", "mcp-proxy.anthropic.com"),
    .token_urls = WORDS("platform.claude.com/v1/oauth/token", "console.anthropic.com/v1/oauth/token",
                        "claude.ai/v1/oauth/token", "api.anthropic.com/v1/oauth/token",
                        "api.anthropic.com/api/oauth/claude_cli/create_api_key")},
  {WORDS("openai", "openai-codex"), WORDS("OPENAI_API_KEY", "CODEX_API_KEY", "AIDER_OPENAI_API_KEY"),
    WORDS("api.openai.com"), BEARER,
    .login_keys = WORDS("CODEX_ACCESS_TOKEN"),
    .login_hosts = WORDS("chatgpt.com", "*.chatgpt.com", "auth.openai.com"), /* a workspace may have a region's */
    .token_urls = WORDS("auth.openai.com/oauth/token", "auth.openai.com/oauth/revoke")},
  {WORDS("google"), WORDS("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    WORDS("generativelanguage.googleapis.com", "aiplatform.googleapis.com"), WORDS("Authorization", "x-goog-api-key"),
    WORDS("{}-aiplatform.googleapis.com"), WORDS("GOOGLE_CLOUD_LOCATION"),
    .login_hosts = WORDS("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"),
    .token_urls = WORDS("oauth2.googleapis.com/token")},
  {WORDS("openrouter"), WORDS("OPENROUTER_API_KEY"), WORDS("openrouter.ai"), BEARER,
    .token_urls = WORDS("openrouter.ai/api/v1/auth/keys")},
  {WORDS("groq"), WORDS("GROQ_API_KEY"), WORDS("api.groq.com"), BEARER},
  {WORDS("xai"), WORDS("XAI_API_KEY"), WORDS("api.x.ai"), BEARER},
  {WORDS("mistral"), WORDS("MISTRAL_API_KEY"), WORDS("api.mistral.ai", "codestral.mistral.ai"), BEARER},
  {WORDS("deepseek"), WORDS("DEEPSEEK_API_KEY"), WORDS("api.deepseek.com"), BEARER},
  {WORDS("cerebras"), WORDS("CEREBRAS_API_KEY"), WORDS("api.cerebras.ai"), BEARER},
  {WORDS("cohere"), WORDS("COHERE_API_KEY"), WORDS("api.cohere.com", "api.cohere.ai"), BEARER},
  {WORDS("fireworks", "fireworks-ai"), WORDS("FIREWORKS_API_KEY"), WORDS("api.fireworks.ai"),
    WORDS("Authorization", "x-api-key")},
  {WORDS("together", "togetherai"), WORDS("TOGETHER_API_KEY"), WORDS("api.together.xyz", "api.together.ai"), BEARER},
  {WORDS("moonshot", "moonshotai", "moonshotai-cn"), WORDS("MOONSHOT_API_KEY"),
    WORDS("api.moonshot.ai", "api.moonshot.cn"), BEARER},
  {WORDS("opencode", "opencode-go"), WORDS("OPENCODE_API_KEY"), WORDS("opencode.ai"), usual_headers},
  /* Anyone can get a name under the domains of these three, so their hosts are always spelled out. */
  {WORDS("azure", "azure-openai-responses"), WORDS("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"), NULL, usual_headers,
    WORDS("{}.openai.azure.com", "{}.services.ai.azure.com", "{}.cognitiveservices.azure.com"),
    WORDS("AZURE_RESOURCE_NAME", "AZURE_OPENAI_RESOURCE_NAME")},
  {WORDS("foundry"), WORDS("ANTHROPIC_FOUNDRY_API_KEY"), NULL, usual_headers,
    WORDS("{}.services.ai.azure.com"), WORDS("ANTHROPIC_FOUNDRY_RESOURCE")},
  {WORDS("bedrock", "amazon-bedrock"), WORDS("AWS_BEARER_TOKEN_BEDROCK"),
    /* Where the agents go when no region is named. */
    WORDS("bedrock-runtime.us-east-1.amazonaws.com", "bedrock.us-east-1.amazonaws.com",
          "bedrock-mantle.us-east-1.api.aws", "bedrock-runtime.us-west-2.amazonaws.com",
          "bedrock-runtime.eu-central-1.amazonaws.com"),
    WORDS("Authorization", "x-api-key"),
    WORDS("bedrock-runtime.{}.amazonaws.com", "bedrock-runtime-fips.{}.amazonaws.com", "bedrock.{}.amazonaws.com",
          "bedrock-mantle.{}.api.aws"),
    WORDS("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_REGION_NAME", "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION")},
  {0},
};

/* aider also has NAME_API_BASE for each NAME_API_KEY. */
const struct url_variable url_variables[] = {
  {"ANTHROPIC_BASE_URL", "anthropic", WORDS("aider", "claude", "opencode")},
  {"OPENAI_BASE_URL", "openai", WORDS("aider", "codex", "opencode")},
  {"GOOGLE_GEMINI_BASE_URL", "google", WORDS("gemini")},
  {"GOOGLE_VERTEX_BASE_URL", "google", WORDS("gemini")},
  {"CODE_ASSIST_ENDPOINT", "google", WORDS("gemini")},
  {"TOGETHER_AI_API_BASE", "together", WORDS("aider")},
  {"FIREWORKS_AI_API_BASE", "fireworks", WORDS("aider")},
  {"AZURE_OPENAI_ENDPOINT", "azure"},
  {"AZURE_OPENAI_BASE_URL", "azure"},
  {"AZURE_API_BASE", "azure"},
  {"ANTHROPIC_FOUNDRY_BASE_URL", "foundry"},
  {"ANTHROPIC_BEDROCK_BASE_URL", "bedrock", WORDS("claude")},
  {"ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "bedrock", WORDS("claude")},
  {"AWS_BEDROCK_RUNTIME_ENDPOINT", "bedrock", WORDS("aider")},
  {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "bedrock"},
  {0},
};

static const struct agent_kind kinds[] = {
  {"aider", WORDS("openrouter"), WORDS("../.aider.conf.yml"), WORDS(".aider.conf.yml", ".env"), FIELDS(
    {"oauth-keys.env", "env/*"},
    {"../.aider.conf.yml", "env/*"})},
  {"claude", WORDS("anthropic"), WORDS("settings.json"), WORDS(".claude/settings.json", ".claude/settings.local.json"),
   FIELDS(
    {".credentials.json", "claudeAiOauth/*Token", "anthropic", true},
    {".claude.json", "primaryApiKey", "anthropic"},
    {".claude.json", "env/*"},
    {"settings.json", "env/*"},
    {"settings.json", "apiKeyHelper", "anthropic"})},
  {"codex", WORDS("openai"), WORDS("config.toml", "*.config.toml"), NULL, FIELDS(
    {"auth.json", "tokens/*_token", "openai", true},
    {"auth.json", "OPENAI_API_KEY", "openai"},
    {"auth.json", "personal_access_token", "openai"},
    {"auth.json", "bedrock_api_key/api_key", "bedrock"},
    {".env", "env/*"},
    {"config.toml", "model_providers/*/http_headers/authorization"},
    {"config.toml", "model_providers/*/http_headers/api-key"},
    {"config.toml", "model_providers/*/http_headers/x-api-key"})},
  {"gemini", WORDS("google"), NULL, WORDS(".env", ".gemini/.env"), FIELDS(
    {".gemini/oauth_creds.json", "*_token", "google", true},
    {".gemini/.env", "env/*"})},
  {"opencode", WORDS("anthropic", "openai"), WORDS("config.json", "opencode.json", "opencode.jsonc"),
   WORDS("opencode.json", "opencode.jsonc"), FIELDS(
    {"data/opencode/auth.json", "*/access", .renewed = true},
    {"data/opencode/auth.json", "*/refresh", .renewed = true},
    {"data/opencode/auth.json", "*/key"},
    {"opencode.json", "provider/*/options/apiKey"},
    {"opencode.json", "provider/*/options/headers/authorization"},
    {"opencode.json", "provider/*/options/headers/api-key"},
    {"opencode.json", "provider/*/options/headers/x-api-key"})},
  {"pi", WORDS("anthropic", "openai"), WORDS("models.json"), NULL, FIELDS(
    {"auth.json", "*/access", .renewed = true},
    {"auth.json", "*/refresh", .renewed = true},
    {"auth.json", "*/key"},
    {"models.json", "providers/*/apiKey"},
    {"models.json", "providers/*/headers/authorization"},
    {"models.json", "providers/*/headers/api-key"},
    {"models.json", "providers/*/headers/x-api-key"})},
};
// clang-format on

const struct provider *provider_named(const char *name) {
  const struct provider *provider = providers;
  while (provider->names && text_index(provider->names, name) < 0) {
    provider++;
  }
  return provider->names ? provider : NULL;
}

const struct provider *provider_of_key(const char *variable) {
  for (const struct provider *provider = providers; provider->names; provider++) {
    if (words_contain(provider->keys, variable) || words_contain(provider->login_keys, variable)) {
      return provider;
    }
  }
  return NULL;
}

const char *provider_name(const char *name) {
  const struct provider *provider = provider_named(name);
  return provider ? provider->names[0] : name;
}

const struct agent_kind *agent_kind(const struct agent *agent) {
  const char *name = agent_builtin(agent->name) ? agent->name : agent->format;
  for (size_t i = 0; name && i < COUNT_OF(kinds); i++) {
    if (text_equal(kinds[i].name, name)) {
      return &kinds[i];
    }
  }
  return NULL;
}
