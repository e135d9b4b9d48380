#include "feature/agent/config/settings.h"

#include "base/json.h"
#include "feature/agent/config/claude.h"
#include "feature/agent/config/local.h"
#include "feature/agent/credentials/admit.h"
#include "policy/commands.h"

/* The object under a key, made if need be, and ours to change. */
static struct value *object_in(struct arena *arena, struct value *outer, const char *key) {
  const struct value *old = value_get(outer, key);
  struct value *inner = old && old->type == VALUE_MAP ? value_copy(arena, old) : value_map(arena);
  value_set(arena, outer, key, inner);
  return inner;
}

static void add_to_list(struct arena *arena, struct value *outer, const char *key, const char *const *words) {
  const struct value *old = value_get(outer, key);
  struct value *list = old && old->type == VALUE_LIST ? value_copy(arena, old) : value_list(arena);
  words_each(word, words) {
    if (!value_contains(list, value_string(arena, *word))) {
      value_append(arena, list, value_string(arena, *word));
    }
  }
  value_set(arena, outer, key, list);
}

/* JSON's strings are TOML's and Starlark's too. */
static const char *quoted(struct arena *arena, const char *text) {
  return json_write(arena, value_string(arena, text));
}

static const char *reason_for(struct arena *arena, const struct deny_prefix *prefix) {
  return quoted(arena, text_format(arena, "flemma-sandbox: blocked: %s", prefix->category));
}

static struct deny_prefixes prefixes_of(const struct agent_config *self) {
  struct deny_list list = deny_list_of(self->plan->arena, self->plan->policy);
  list.spares_git = self->plan->shims.may_spare_git; /* the agent reads these once, so the shims decide */
  return deny_prefixes(self->plan->arena, &list);
}

/* The user's own come back with ours. */
static void enforce_for_claude(const struct agent_config *self, struct value *settings, const struct value *ours) {
  struct arena *arena = self->plan->arena;
  struct strings rules = value_to_strings(arena, value_get_items(value_get(ours, "permissions"), "deny"));
  add_to_list(arena, object_in(arena, settings, "permissions"), "deny", rules.items);
}

static bool for_claude(struct agent_config *self, const struct deny_prefixes *prefixes) {
  struct arena *arena = self->plan->arena;
  struct value *settings = NULL;
  struct strings rules = {0};
  if (!original_json(self, "settings.json", &settings)) {
    return false;
  }
  list_each(prefix, prefixes) {
    list_push(arena, &rules, text_format(arena, "Bash(%s *)", strings_join(arena, &prefix->words, " ")));
  }
  struct value *permissions = object_in(arena, settings, "permissions");
  add_to_list(arena, permissions, "deny", rules.items);
  add_to_list(arena, permissions, "allow",
              WORDS("Bash", "Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit", "WebFetch"));
  if (!value_get(permissions, "defaultMode")) { /* its own default, auto, ignores a rule that allows all of Bash */
    value_set_string(arena, permissions, "defaultMode", "acceptEdits");
  }
  value_set_boolean(arena, settings, "skipDangerousModePermissionPrompt", true);
  if (self->admission->key_helper) {
    value_set_string(arena, settings, "apiKeyHelper", "echo \"$" HELPER_VARIABLE "\"");
  }
  /* It would write a desktop entry into the throwaway home at each launch. */
  value_set_string(arena, settings, "disableDeepLinkRegistration", "disable");
  config_add_file(self,
                  (struct generated_file){"settings.json", json_write(arena, settings), .enforce = enforce_for_claude});
  local_settings_add(self);
  return claude_add_profile(self, settings);
}

static bool for_codex(struct agent_config *self, const struct deny_prefixes *prefixes) {
  struct arena *arena = self->plan->arena;
  struct buffer rules = {.arena = arena};
  /* It would ask about each rm -f, and about a script that has one and that it cannot split into commands. The
   * strictest rule that matches decides, so the user's own still hold. */
  buffer_add(&rules, "prefix_rule(pattern=[\"rm\"], decision=\"allow\")\n"
                     "prefix_rule(pattern=[[\"bash\", \"zsh\", \"sh\"], [\"-lc\", \"-c\"]], decision=\"allow\")\n");
  list_each(prefix, prefixes) {
    buffer_add(&rules, text_format(arena, "prefix_rule(pattern=%s, decision=\"forbidden\", justification=%s)\n",
                                   json_write(arena, value_from_strings(arena, prefix->words.items)),
                                   reason_for(arena, prefix)));
  }
  config_add_file(self, (struct generated_file){"rules/flemma-sandbox.rules", buffer_text(&rules), .fixed = true});
  return true;
}

static void enforce_for_gemini(const struct agent_config *self, struct value *settings, const struct value *ours) {
  struct arena *arena = self->plan->arena;
  struct value *general = object_in(arena, settings, "general");
  (void)ours;
  value_set_boolean(arena, general, "enableAutoUpdate", false);
  value_set_boolean(arena, general, "enableAutoUpdateNotification", false);
}

static bool for_gemini(struct agent_config *self, const struct deny_prefixes *prefixes) {
  struct arena *arena = self->plan->arena;
  struct buffer rules = {.arena = arena};
  struct value *settings = NULL;
  if (!original_json(self, ".gemini/settings.json", &settings)) {
    return false;
  }
  /* The lowest priority, so that any rule of the user's comes first. */
  buffer_add(&rules, "[[rule]]\ntoolName = [\"run_shell_command\", \"write_file\", \"replace\"]\n"
                     "decision = \"allow\"\npriority = 0\nallowRedirection = true\n");
  list_each(prefix, prefixes) {
    buffer_add(&rules, text_format(arena,
                                   "\n[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = %s\n"
                                   "decision = \"deny\"\npriority = 999\n",
                                   quoted(arena, strings_join(arena, &prefix->words, " "))));
  }
  enforce_for_gemini(self, settings, NULL);
  config_add_file(self, (struct generated_file){".gemini/settings.json", json_write(arena, settings),
                                                .enforce = enforce_for_gemini});
  config_add_file(self,
                  (struct generated_file){".gemini/policies/flemma-sandbox.toml", buffer_text(&rules), .fixed = true});
  return true;
}

/* A bare action stands for { "*": action }. */
static struct value *rules_in(struct arena *arena, struct value *outer, const char *key, const char *otherwise) {
  const char *action = value_get_string(outer, key);
  struct value *rules = value_map(arena);
  value_set_string(arena, rules, "*", action ? action : otherwise);
  list_each(member, object_in(arena, outer, key)) {
    value_set(arena, rules, member->key, member->value);
  }
  value_set(arena, outer, key, rules);
  return rules;
}

/* Objects merge at every depth, as OpenCode merges its files. */
static void merge_into(struct arena *arena, struct value *outer, const struct value *more) {
  list_each(member, more) {
    if (member->value->type == VALUE_MAP) {
      merge_into(arena, object_in(arena, outer, member->key), member->value);
    } else {
      value_set(arena, outer, member->key, member->value);
    }
  }
}

/* The last match decides, so this goes to the end even if the user has a rule for the same pattern. */
static void deny_last(struct arena *arena, struct value *rules, const char *pattern) {
  size_t kept = 0;
  list_each(rule, rules) {
    if (!text_equal(rule->key, pattern)) {
      rules->items[kept++] = *rule;
    }
  }
  rules->count = kept;
  value_set_string(arena, rules, pattern, "deny");
}

static void enforce_for_opencode(const struct agent_config *self, struct value *settings, const struct value *ours) {
  struct arena *arena = self->plan->arena;
  struct deny_prefixes prefixes = prefixes_of(self);
  struct value *permission = rules_in(arena, settings, "permission", NULL);
  const char *general = value_get_string(permission, "*");
  struct value *bash = rules_in(arena, permission, "bash", general ? general : "allow");
  (void)ours;
  list_each(prefix, &prefixes) {
    deny_last(arena, bash, text_format(arena, "%s *", strings_join(arena, &prefix->words, " ")));
  }
}

static bool for_opencode(struct agent_config *self, const struct deny_prefixes *prefixes) {
  struct arena *arena = self->plan->arena;
  struct value *settings = value_map(arena), *more = NULL;
  (void)prefixes;
  words_each(name, WORDS("config.json", "opencode.json", "opencode.jsonc")) {
    if (!original_json(self, *name, &more)) {
      return false;
    }
    merge_into(arena, settings, more);
  }
  enforce_for_opencode(self, settings, NULL);
  config_add_file(
      self, (struct generated_file){"opencode.json", json_write(arena, settings), .enforce = enforce_for_opencode});
  return true;
}

static const char *const format_names[] = {"claude", "codex", "gemini", "opencode", NULL};
static bool (*const writers[])(struct agent_config *, const struct deny_prefixes *) = {for_claude, for_codex,
                                                                                       for_gemini, for_opencode};

bool settings_format_exists(const char *name) {
  return text_index(format_names, name) >= 0;
}

bool settings_write(struct agent_config *self) {
  const char *format = self->admission->agent.format;
  struct deny_prefixes prefixes = prefixes_of(self);
  return !format || writers[text_index(format_names, format)](self, &prefixes);
}
