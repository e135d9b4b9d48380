#include "plan/environment.h"

#include "host/git_settings.h"
#include "os/environ.h"
#include "plan/npmrc.h"
#include "policy/entry.h"
#include "policy/placeholder.h"
#include "policy/secrets.h"
#include "redact/judge.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

/* A call tries some ten thousand pairs, and nearly all differ in a letter that the name would have to hold. */
static bool may_fit(const char *pattern, size_t length, const char *name, bool any_case) {
  for (const char *at = pattern; at < pattern + length && *at != '[' && *at != '\\'; at++) {
    bool letter = (*at >= 'A' && *at <= 'Z') || (*at >= 'a' && *at <= 'z');
    if (letter && !strchr(name, *at) && !(any_case && strchr(name, *at ^ ('a' ^ 'A')))) {
      return false;
    }
  }
  return true;
}

static bool fits(const char *pattern, const char *name) {
  char bare[256];
  size_t length = strlen(pattern);
  bool any_case = length >= 2 && length < sizeof bare && pattern[length - 2] == '/' && pattern[length - 1] == 'i';
  length -= any_case ? 2 : 0;
  if (!may_fit(pattern, length, name, any_case)) {
    return false;
  }
  if (any_case) {
    (void)snprintf(bare, sizeof bare, "%.*s", (int)length, pattern);
  }
  return fnmatch(any_case ? bare : pattern, name, any_case ? FNM_CASEFOLD : 0) == 0;
}

static bool matches(const struct value *patterns, const char *name) {
  list_each(item, patterns) {
    if (fits(item->value->string, name)) {
      return true;
    }
  }
  return false;
}

static bool matches_any(const char *const *patterns, const char *name) {
  while (*patterns && !fits(*patterns, name)) {
    patterns++;
  }
  return *patterns;
}

/* A floor that is silent about the guard leaves it to the user. */
static bool guards_secrets(const struct policy *policy) {
  bool is_floor = !policy->floor && policy->layers.count > 0 && policy->layers.items[0]->floor;
  return policy_flag(policy, KEY_GUARD_SECRETS) &&
         (!is_floor || policy->settings[KEY_GUARD_SECRETS].layer != default_layer);
}

static bool is_setting(const char *name) {
  return matches_any(setting_variables, name) && !matches_any(WORDS("*_TOKEN", "*_SECRET", "*_KEY", "*_PASS*"), name);
}

static bool is_named(const struct policy *policy, const char *name) {
  if (text_index(certificate_variables, name) >= 0 || is_setting(name)) {
    bool listed = false;
    list_each(item, policy_value(policy, KEY_ENV_BLOCK)) {
      listed |= !item_is_builtin(item->value) && fits(item->value->string, name);
    }
    return listed;
  }
  return matches(policy_value(policy, KEY_ENV_BLOCK), name) ||
         (guards_secrets(policy) && matches_any(secret_variables, name) && !matches_any(harmless_variables, name));
}

static bool blocked_by(const struct policy *policy, const char *name) {
  return policy && is_named(policy, name) && !matches(policy_value(policy, KEY_ENV_ALLOW), name);
}

bool environment_blocks(const struct policy *policy, const char *name) {
  return blocked_by(policy, name) || blocked_by(policy->floor, name);
}

enum key_id environment_key(const struct policy *policy, const char *name) {
  bool listed = matches(policy_value(policy, KEY_ENV_BLOCK), name) || !policy_flag(policy, KEY_GUARD_SECRETS);
  return listed ? KEY_ENV_BLOCK : KEY_GUARD_SECRETS;
}

static const char *name_of(struct arena *arena, const char *variable) {
  return text_slice(arena, variable, strcspn(variable, "="));
}

/* X_COUNT, X_KEY_0 and X_VALUE_0 are one setting, and git refuses to run with a part of it. Returns X, or NULL. */
static const char *set_of(struct arena *arena, const char *name) {
  size_t length = strlen(name);
  while (length > 0 && isdigit((unsigned char)name[length - 1])) {
    length--;
  }
  const char *bare = text_slice(arena, name, length);
  const char *const *numbered = WORDS("_KEY_", "_VALUE_"), *const *count = WORDS("_COUNT");
  for (const char *const *ending = name[length] ? numbered : count; *ending; ending++) {
    if (text_ends_with(bare, *ending)) {
      return text_slice(arena, name, length - strlen(*ending));
    }
  }
  return NULL;
}

/* git's own set loses only that setting. */
static bool carries_login(const char *variable) {
  return matches_any(WORDS("*=authorization:*/i", "*http*://*@*"), variable);
}

/* One allowed member keeps the set, and otherwise one blocked member removes it. */
static bool set_blocked_by(struct arena *arena, const struct policy *policy, const char *const *variables,
                           const char *set) {
  bool named = false, allowed = false;
  for (; policy && *variables; variables++) {
    const char *name = text_after(*variables, set) ? name_of(arena, *variables) : NULL;
    const char *its_set = name ? set_of(arena, name) : NULL;
    if (its_set && text_equal(its_set, set)) {
      named |= is_named(policy, name) ||
               (guards_secrets(policy) && !text_equal(set, "GIT_CONFIG") && carries_login(*variables));
      allowed |= matches(policy_value(policy, KEY_ENV_ALLOW), name);
    }
  }
  return named && !allowed;
}

static bool has_count(struct arena *arena, const char *const *variables, const char *set) {
  const char *count = text_format(arena, "%s_COUNT=", set);
  while (*variables && !text_after(*variables, count)) {
    variables++;
  }
  return *variables;
}

static bool is_blocked(const struct plan *plan, const char *const *variables, const char *name) {
  const char *set = set_of(plan->arena, name);
  return set && has_count(plan->arena, variables, set)
             ? set_blocked_by(plan->arena, plan->policy, variables, set) ||
                   set_blocked_by(plan->arena, plan->policy->floor, variables, set)
             : environment_blocks(plan->policy, name);
}

void notice_overruled_variables(struct plan *plan) {
  const struct policy *policy = plan->policy;
  for (char **variable = environ; policy->floor && policy_value(policy, KEY_ENV_ALLOW)->count > 0 && *variable;
       variable++) {
    const char *name = name_of(plan->arena, *variable);
    if (blocked_by(policy->floor, name) && !blocked_by(policy, name)) {
      plan_notice(plan, true,
                  text_format(plan->arena, "policy.env.allow: %s stays blocked by the admin floor (%s)", name,
                              policy->layers.items[0]->name));
    }
  }
}

static bool redacts(const struct policy *policy, const char *name) {
  return policy && ((guards_secrets(policy) && !matches(policy_value(policy, KEY_ENV_ALLOW), name)) ||
                    redacts(policy->floor, name));
}

const char *environment_git_parameters(const struct plan *plan, const char *value) {
  static const char name[] = "GIT_CONFIG_PARAMETERS";
  if (!value || !*value || environment_blocks(plan->policy, name)) {
    return NULL;
  }
  struct git_settings settings = git_parameters_parse(plan->arena, value);
  if (!redacts(plan->policy, name) || !git_settings_redact(plan->arena, &settings)) {
    return value;
  }
  return settings.count > 0 ? git_parameters_text(plan->arena, &settings) : NULL;
}

static void remove_variable(struct arena *arena, struct environment *environment, const char *name) {
  size_t count = 0;
  list_each(variable, &environment->kept) {
    if (!text_equal(name_of(arena, *variable), name)) {
      environment->kept.items[count++] = *variable;
    }
  }
  if (count < environment->kept.count) {
    environment->kept.items[environment->kept.count = count] = NULL;
    list_push(arena, &environment->removed, name);
  }
}

/* CI systems hand git a token among harmless settings, and those stay. */
static void redact_git_settings(const struct plan *plan, struct environment *environment) {
  struct arena *arena = plan->arena;
  struct git_settings settings = git_numbered_parse(arena, environment->kept.items);
  size_t count = settings.count;
  bool redacted = true;
  for (size_t i = 0; i < count; i++) {
    redacted &= redacts(plan->policy, text_format(arena, "GIT_CONFIG_KEY_%zu", i)) &&
                redacts(plan->policy, text_format(arena, "GIT_CONFIG_VALUE_%zu", i));
  }
  if (redacted && redacts(plan->policy, "GIT_CONFIG_COUNT") && git_settings_redact(arena, &settings)) {
    remove_variable(arena, environment, "GIT_CONFIG_COUNT");
    list_push(arena, &environment->kept, text_format(arena, "GIT_CONFIG_COUNT=%zu", settings.count));
    for (size_t i = 0; i < count; i++) {
      const char *key = text_format(arena, "GIT_CONFIG_KEY_%zu", i),
                 *value = text_format(arena, "GIT_CONFIG_VALUE_%zu", i);
      remove_variable(arena, environment, key);
      remove_variable(arena, environment, value);
      if (i < settings.count) {
        strings_add(arena, &environment->kept, text_format(arena, "%s=%s", key, settings.items[i].name),
                    text_format(arena, "%s=%s", value, settings.items[i].value));
      }
    }
  }
  list_each(variable, &environment->kept) {
    const char *value = text_after(*variable, "GIT_CONFIG_PARAMETERS=");
    const char *rest = value && *value ? environment_git_parameters(plan, value) : value;
    if (rest != value) {
      remove_variable(arena, environment, "GIT_CONFIG_PARAMETERS");
      strings_add(arena, &environment->kept, rest ? text_format(arena, "GIT_CONFIG_PARAMETERS=%s", rest) : NULL);
      return;
    }
  }
}

struct source {
  const struct plan *plan;
  const char *const *variables;
};

static const char *value_in(const char *const *variables, const char *name) {
  words_each(variable, variables) {
    const char *rest = text_after(*variable, name);
    if (rest && *rest == '=') {
      return rest + 1;
    }
  }
  return NULL;
}

/* What the admin has blocked cannot come back under another name. */
static const char *variable_part(void *context, const char *name) {
  const struct source *source = context;
  return blocked_by(source->plan->policy->floor, name) ? NULL : value_in(source->variables, name);
}

static const char *home_part(void *context, const char *user) {
  return host_home_of(((const struct source *)context)->plan->host, user);
}

static const char *urn_part(void *context, enum urn urn) {
  struct failure unused;
  return plan_expand(((const struct source *)context)->plan->host, urn_names[urn], &unused);
}

/* To a policy that removes tokens, a login in a URL is one, and so is a token under any name. */
static bool judges_value(const struct policy *policy, const char *name) {
  return policy && is_named(policy, "ANY_TOKEN") && !matches(policy_value(policy, KEY_ENV_ALLOW), name);
}

bool environment_judges_value(const struct plan *plan, const char *name) {
  return judges_value(plan->policy, name) || judges_value(plan->policy->floor, name);
}

/* Without its login nothing could be reached, unless the sandbox has a proxy of its own or no network. */
static bool is_needed_proxy(const struct plan *plan, const char *name) {
  return fits("*_proxy/i", name) && plan->net.mode == NET_OPEN && !plan->net.proxy_on_host;
}

const char *environment_value(const struct plan *plan, const char *name, const char *value) {
  struct redaction redaction = {plan->arena, .is_command = true, .keeps_local = true};
  const char *word = value + strspn(value, "\"'"), *rest = value;
  size_t length = strcspn(word, "\"'");
  if (starts_with_token(word) || (word_is_opaque(word, length) && name_is_secret(plan->arena, name))) {
    rest = NULL;
  } else if (strstr(value, "-D") && matches_any(WORDS("*_OPTS", "*_OPTIONS", "MAVEN_ARGS"), name)) { /* Java's */
    rest = redact_text(&redaction, value);
  } else if (strstr(value, "://") && !is_needed_proxy(plan, name)) {
    rest = redact_logins(&redaction, value);
  }
  return (!rest || redaction.found) && environment_judges_value(plan, name) ? rest : value;
}

static void keep(const struct plan *plan, const char *name, const char *variable, struct environment *environment) {
  const char *value = variable + strlen(name) + (variable[strlen(name)] == '=');
  /* One of git's numbered settings cannot go alone. */
  const char *rest = text_after(name, "GIT_CONFIG_") ? value : environment_value(plan, name, value);
  if (!rest) {
    list_push(plan->arena, &environment->removed, name);
    return;
  }
  variable = rest == value ? variable : text_format(plan->arena, "%s=%s", name, rest);
  list_push(plan->arena, &environment->kept, variable);
  strings_add(plan->arena, &environment->cut, rest == value ? NULL : variable);
}

static struct source source_of(const struct plan *plan) {
  const struct strings *loaded = &plan->host->module_environment;
  return (struct source){plan, loaded->count > 0 ? loaded->items : (const char *const *)environ};
}

static const char *expand(struct source *source, const char *entry, struct failure *why) {
  struct entry_source parts = {source, variable_part, home_part, urn_part, .allows_empty = true};
  return entry_expand(source->plan->arena, entry, &parts, why);
}

const char *environment_secret(const struct plan *plan, const char *name) {
  struct source source = source_of(plan);
  const char *set = value_get_string(policy_value(plan->policy, KEY_ENV_SET), name);
  const char *value = set ? expand(&source, set, &(struct failure){0}) : value_in(source.variables, name);
  value = value ? text_trimmed(plan->arena, value) : "";
  return *value ? value : NULL;
}

bool environment_has_placeholder(const struct plan *plan, const struct credential *credential) {
  list_each(name, &credential->variables) {
    const char *value = environment_secret(plan, *name);
    if (value && strstr(value, PLACEHOLDER_MARK)) {
      return true;
    }
  }
  return false;
}

/* npm itself reads no variable, so $NPM_TOKEN may be for another registry. Only the policy outranks the file. */
static const char *stored_by_npm(const struct plan *plan, const struct credential *credential) {
  bool wanted = credential->reads_npmrc;
  list_each(name, &credential->variables) {
    wanted &= !value_get(policy_value(plan->policy, KEY_ENV_SET), *name);
  }
  struct source source = source_of(plan);
  const char *token = wanted ? npmrc_token(plan, credential->hosts.items[0]) : NULL;
  token = token && strstr(token, "${") ? expand(&source, token, &(struct failure){0}) : token;
  return token && *token ? token : NULL;
}

const char *environment_credential(const struct plan *plan, const struct credential *credential) {
  if ((credential->command.count > 0 && !credential->command_is_fallback) ||
      environment_has_placeholder(plan, credential)) {
    return NULL;
  }
  const char *value = stored_by_npm(plan, credential);
  list_each(name, &credential->variables) {
    value = value ? value : environment_secret(plan, *name);
  }
  return value;
}

/* The variables that get a placeholder from the proxy, and what they hold outside, which no other may bring in. */
struct withheld {
  struct strings names, values;
};

static void withhold_value(struct arena *arena, struct withheld *withheld, const char *value) {
  if (value && token_is_distinctive(value) && !strstr(value, PLACEHOLDER_MARK)) {
    list_push(arena, &withheld->values, value);
  }
}

static struct withheld withheld_by(const struct plan *plan) {
  struct withheld withheld = {0};
  list_each(credential, &plan->credentials) {
    list_each(name, &credential->variables) {
      list_push(plan->arena, &withheld.names, *name);
      withhold_value(plan->arena, &withheld, environment_secret(plan, *name));
    }
    withhold_value(plan->arena, &withheld, stored_by_npm(plan, credential));
  }
  return withheld;
}

bool environment_build(const struct plan *plan, struct environment *environment, struct failure *why) {
  struct arena *arena = plan->arena;
  struct source source = source_of(plan);
  struct withheld withheld = withheld_by(plan);
  *environment = (struct environment){0};
  for (const char *const *variable = source.variables; *variable; variable++) {
    const char *name = name_of(arena, *variable);
    bool foreign = plan->root.variables && text_index(plan->root.variables, name) < 0 &&
                   !matches(policy_value(plan->policy, KEY_ENV_ALLOW), name);
    if (strings_contain(&withheld.names, name)) {
      strings_add(arena, &environment->kept, strstr(*variable, PLACEHOLDER_MARK) ? *variable : NULL);
      continue;
    }
    if (foreign || is_blocked(plan, source.variables, name) || text_has_any(*variable, withheld.values.items)) {
      list_push(arena, &environment->removed, name);
    } else if (!strings_contain(&plan->unset, name)) {
      keep(plan, name, *variable, environment);
    }
  }
  redact_git_settings(plan, environment);
  list_each(variable, policy_value(plan->policy, KEY_ENV_SET)) {
    const char *text = expand(&source, variable->value->string, why);
    if (!text) {
      return fail(why, "policy.env.set: cannot expand %s, since %s; write ${NAME:-default}, or $$ for a dollar sign",
                  variable->key, why->message);
    }
    if (strings_contain(&withheld.names, variable->key)) {
      continue;
    }
    if (text_has_any(text, withheld.values.items)) {
      strings_add_once(arena, &environment->removed, variable->key);
    } else {
      list_push(arena, &environment->added, text_format(arena, "%s=%s", variable->key, text));
    }
  }
  return true;
}
