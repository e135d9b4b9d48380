#include "feature/net/presets.h"

#include "base/path.h"
#include "host/git_settings.h"
#include "plan/credentials.h"
#include "plan/npmrc.h"
#include "rules/tool_settings.h"

/* These do not start if their directory is hidden, and glab also has to write there. */
static const struct forge {
  const char *credential, *variable, *directory;
} forges[] = {{"github", "GH_CONFIG_DIR", "gh"}, {"gitlab", "GLAB_CONFIG_DIR", "glab-cli"}};

/* The empty helper drops the user's own for that host, which would store the placeholder or erase the real token. */
static void teach_git(struct setup *setup, const struct credential *credential) {
  struct arena *arena = setup->plan->arena;
  const char *variable = credential->variables.items[0];
  const char *helper = text_format(
      arena, "!f() { [ \"$1\" = get ] && [ \"$%s\" ] && printf 'username=%s\\npassword=%%s\\n' \"$%s\"; }; f", variable,
      credential->git_user, variable);
  struct git_settings settings = {0};
  list_each(host, &credential->hosts) {
    const char *name = text_format(arena, "credential.https://%s.helper", *host);
    list_push(arena, &settings, (struct git_setting){name, ""});
    list_push(arena, &settings, (struct git_setting){name, helper});
  }
  strings_add(arena, &setup->options, "--extend", "GIT_CONFIG_PARAMETERS", "",
              text_format(arena, " %s", git_parameters_text(arena, &settings)));
}

static void move_config(struct setup *setup, const struct forge *forge) {
  const struct plan *plan = setup->plan;
  const char *usual = host_path_variable(plan->host, forge->variable), *own = plan_own_cache(plan);
  usual = usual ? usual : path_join(plan->arena, host_base(plan->host, BASE_CONFIG), forge->directory);
  if (walk_path(plan->host, usual).node->kind == NODE_DIRECTORY &&
      access_reaches_host(plan_judge(plan, usual).access)) {
    return;
  }
  if (!own) { /* never a place that other users can write: an alias there is a command */
    bool has_memory = setup->choice->builtin->covers && plan_judge(plan, "/dev/shm").access == ACCESS_PRIVATE;
    own = has_memory ? "/dev/shm" : host_own(plan->host, BASE_STATE, "absent");
  }
  strings_add(plan->arena, &setup->options, "--set",
              text_format(plan->arena, "%s=%s/%s", forge->variable, own, forge->directory));
}

/* What commands would read in the user's .npmrc. NULL if that is the real file with secrets, which no copy may hold. */
static const char *visible_npmrc(const struct plan *plan) {
  const struct node *file = npmrc_file(plan);
  list_each(copy, &plan->substitutes) {
    if (text_equal(copy->path, file->path)) {
      return copy->contents;
    }
  }
  struct buffer contents = {.arena = plan->arena};
  struct redaction redaction = tool_file_redaction(plan, file);
  if (file->kind != NODE_FILE || !access_reaches_host(plan_region(plan, file)->access)) {
    return "";
  }
  const char *copy =
      node_read(file, LARGEST_TOOL_FILE, &contents) ? redact(&redaction, FORMAT_NPMRC, buffer_text(&contents)) : NULL;
  return redaction.found ? NULL : copy;
}

/* npm's variable for a registry's token has a name that dash drops, so it gets a file that refers to ours. */
static bool teach_npm(struct setup *setup, const struct credential *credential, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct arena *arena = plan->arena;
  const char *settings = visible_npmrc(plan);
  if (!settings) {
    return true;
  }
  list_each(host, &credential->hosts) {
    settings = text_format(arena, "%s\n%s:_authToken=${%s}", settings, npmrc_registry(arena, *host),
                           credential->variables.items[0]);
  }
  const char *stored = host_store(plan->host, text_format(arena, "%s\n", settings), why);
  if (!stored) {
    return false;
  }
  stored = plan_judge(plan, stored).path;
  if (setup->choice->builtin->without_mounts) {
    strings_add(arena, &setup->options, "--allow", "read", stored);
  } else if (!access_reaches_host(plan_judge(plan, stored).access)) {
    list_push(arena, &setup->files, (struct bind){stored, stored});
  }
  words_each(variable, WORDS("NPM_CONFIG_USERCONFIG", "npm_config_userconfig")) {
    strings_add(arena, &setup->options, "--set", text_format(arena, "%s=%s", *variable, stored));
  }
  return true;
}

bool presets_prepare(struct setup *setup, struct failure *why) {
  list_each(credential, &setup->plan->credentials) {
    if (credential->variables.count == 0 || !credential_has_source(setup->plan, credential)) {
      continue;
    }
    if (credential->git_user) {
      teach_git(setup, credential);
    }
    for (size_t i = 0; i < COUNT_OF(forges); i++) {
      if (text_equal(credential->name, forges[i].credential)) {
        move_config(setup, &forges[i]);
      }
    }
    if (text_equal(credential->name, "npm") && !teach_npm(setup, credential, why)) {
      return false;
    }
  }
  return true;
}

void presets_list_inputs(const struct plan *plan, struct strings *paths) {
  list_each(credential, &plan->credentials) {
    strings_add(plan->arena, paths, text_equal(credential->name, "npm") ? npmrc_file(plan)->path : NULL);
  }
}
