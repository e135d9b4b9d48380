#include "feature/agent/config/claude.h"

#include "base/path.h"
#include "config/document.h"
#include "feature/agent/config/secrets.h"
#include "feature/agent/config/user_config.h"
#include "plan/environment.h"

static const char profile_name[] = ".claude.json";

// clang-format off
static const char *const user_keys[] = {
  "mcpServers", "hasCompletedOnboarding", "theme", "editorMode", "verbose", "preferredNotifChannel", "diffTool",
  "autoCompactEnabled", "showTurnDuration", "terminalProgressBarEnabled", "respectGitignore", "teammateMode",
  "shiftEnterKeyBindingInstalled", NULL};
static const char *const project_keys[] = {
  "mcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "disabledMcpServers", "allowedTools",
  "hasTrustDialogAccepted", "hasCompletedProjectOnboarding", "hasClaudeMdExternalIncludesApproved",
  "hasClaudeMdExternalIncludesWarningShown", NULL};
// clang-format on

const char *claude_profile_path(struct host *host) {
  const char *directory = host_path_variable(host, "CLAUDE_CONFIG_DIR");
  return path_join(host->arena, directory ? directory : host_home(host), profile_name);
}

/* Claude writes false and [] for what nobody has been asked, which is no answer that could overrule one. */
static struct value *pick_project(struct arena *arena, const struct value *project) {
  struct value *picked = value_map(arena);
  words_each(key, project_keys) {
    const struct value *value = value_get(project, *key);
    value_set(arena, picked, *key, value && (value->boolean || value->count > 0) ? value : NULL);
  }
  return picked;
}

/* It records the end of each key that the user has approved. Only that of the agent's key is copied, and sealing
 * then puts the end of what stands for the key in its place. */
static const struct value *pick_approval(const struct agent_config *self, const struct value *profile,
                                         const struct value *settings) {
  struct host *host = self->plan->host;
  const char *key = value_get_string(value_get(settings, "env"), "ANTHROPIC_API_KEY");
  key = key ? key : environment_secret(self->plan, "ANTHROPIC_API_KEY");
  list_each(ending, value_get_items(value_get(profile, "customApiKeyResponses"), "approved")) {
    if (key && ending->value->string && text_ends_with(key, ending->value->string)) {
      struct value *responses = value_map(host->arena);
      value_set(host->arena, responses, "approved", value_from_strings(host->arena, WORDS(ending->value->string)));
      return responses;
    }
  }
  return NULL;
}

struct value *claude_pick(struct host *host, const struct value *profile, const struct value *last) {
  struct arena *arena = host->arena;
  struct value *picked = value_map(arena), *projects = value_map(arena);
  const char *workspace = walk_path(host, host->workspace).node->path;
  words_each(key, user_keys) {
    value_set(arena, picked, *key, value_get(profile, *key));
  }
  list_each(project, value_get_items(profile, "projects")) {
    const char *path = project->key;
    if (path && *path == '/' && (path_contains(path, workspace) || value_get(value_get(last, "projects"), path))) {
      const struct value *settings = pick_project(arena, project->value);
      value_set(arena, projects, path, settings->count > 0 ? settings : NULL);
    }
  }
  value_set(arena, picked, "projects", projects->count > 0 ? projects : NULL);
  return picked;
}

bool claude_add_profile(struct agent_config *self, const struct value *settings) {
  struct plan *plan = self->plan;
  struct failure ignored;
  const char *text = NULL, *last = value_get_string(self->last, profile_name);
  if (!user_config_text(self, claude_profile_path(plan->host), &text)) {
    return false;
  }
  const struct value *profile = text && *text ? document_read(plan->arena, profile_name, text, &ignored) : NULL;
  if (profile) {
    struct value *picked =
        claude_pick(plan->host, profile, document_read(plan->arena, profile_name, last ? last : "", &ignored));
    if (!environment_blocks(plan->policy, "ANTHROPIC_API_KEY")) {
      value_set(plan->arena, picked, "customApiKeyResponses", pick_approval(self, profile, settings));
    }
    text = document_write(plan->arena, profile_name, settings_without_secrets(self, picked, false));
  } else if (text) { /* a Claude outside may be writing it just now, and it holds no rule that restricts */
    text = last;
  }
  if (text) {
    config_add_file(self, (struct generated_file){profile_name, text, .partial = true});
  }
  return true;
}
