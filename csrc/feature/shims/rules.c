#include "feature/shims/rules.h"

#include "rules/rules.h"
#include "shell/cooldown.h"

#include <sys/statvfs.h>
#include <unistd.h>

struct deny_list deny_list_of(struct arena *arena, const struct policy *policy) {
  return (struct deny_list){.categories = value_to_strings(arena, policy_value(policy, KEY_COMMANDS_DENY)),
                            .extra = value_to_strings(arena, policy_value(policy, KEY_COMMANDS_EXTRA)),
                            .cooldown_days = (unsigned)policy_number(policy, KEY_COOLDOWN_DAYS)};
}

enum key_id denial_key(const char *category) {
  return text_equal(category, "extra")      ? KEY_COMMANDS_EXTRA
         : text_equal(category, "cooldown") ? KEY_COOLDOWN_DAYS
                                            : KEY_COMMANDS_DENY;
}

bool policy_denies_commands(const struct policy *policy) {
  return policy_value(policy, KEY_COMMANDS_DENY)->count > 0 || policy_value(policy, KEY_COMMANDS_EXTRA)->count > 0 ||
         policy_number(policy, KEY_COOLDOWN_DAYS) > 0;
}

const char *shims_root(struct host *host) {
  return walk_path(host, host_own(host, BASE_STATE, "shims")).node->path;
}

static const char *variable_of_host(void *host, const char *name) {
  return host_variable(host, name);
}

static void add_cooldown(struct plan *plan, unsigned days) {
  struct config_search search = {plan->arena, variable_of_host, plan->host, plan->workspace->path};
  strings_extend(plan->arena, &plan->variables, cooldown_variables(&search, days).items);
  /* Inherited, these would look like an override, and npm would refuse everything. */
  strings_add(plan->arena, &plan->unset, "NPM_CONFIG_BEFORE", "npm_config_min_release_age",
              "NPM_CONFIG_MIN_RELEASE_AGE", "npm_config_min_release_age_exclude", "NPM_CONFIG_MIN_RELEASE_AGE_EXCLUDE");
}

static void need_shims(struct plan *plan, bool required) {
  plan->shims = plan->shims ? plan->shims : arena_new(plan->arena, struct installation);
  plan->shims->required |= required;
}

void plan_stand_in(struct plan *plan, const char *name, enum key_id key) {
  list_push(plan->arena, &plan->stand_ins, name);
  need_shims(plan, plan->relies_on[key]);
}

/* What keeps shims out of their directory, or NULL. */
static const char *obstacle_to_shims(const struct node *root) {
  const struct node *existing = root;
  while (existing->kind == NODE_MISSING) {
    existing = existing->parent;
  }
#ifdef ST_NOEXEC
  struct statvfs system;
  if (statvfs(existing->path, &system) == 0 && system.f_flag & ST_NOEXEC) {
    return "allows no programs";
  }
#endif
  return strchr(root->path, ':')                                                 ? "has a colon in its path"
         : existing->kind != NODE_DIRECTORY || access(existing->path, W_OK) != 0 ? "cannot be written"
                                                                                 : NULL;
}

/* Shims that are not required are only the mail stubs. A launch goes without those, but only after this warning. */
static void excuse_missing_stubs(struct plan *plan, const struct node *root) {
  const char *obstacle = plan->shims->required ? NULL : obstacle_to_shims(root);
  if (obstacle) {
    plan->shims->excused = true;
    plan_notice(plan, true,
                text_format(plan->arena,
                            "policy.net.mail: mailers are not replaced by stubs in %s, since it %s; set XDG_STATE_HOME "
                            "to another place, or policy.net.mail to \"off\"",
                            root->path, obstacle));
  }
}

void add_commands(struct plan *plan) {
  if (policy_denies_commands(plan->policy)) {
    need_shims(plan, true);
  }
  if (!plan->shims) {
    return;
  }
  struct deny_list list = deny_list_of(plan->arena, plan->policy);
  plan->relies_on[KEY_COMMANDS_DENY] = list.categories.count > 0;
  plan->relies_on[KEY_COMMANDS_EXTRA] = list.extra.count > 0;
  plan->relies_on[KEY_COOLDOWN_DAYS] = list.cooldown_days > 0;
  if (list.cooldown_days > 0) {
    add_cooldown(plan, list.cooldown_days);
  }
  struct rule rule = rule_from(plan, KEY_ENABLED, RULE_SHOW, ACCESS_READ, "the sandbox's shims");
  rule.node = walk_path(plan->host, shims_root(plan->host)).node;
  rule.create = true;
  excuse_missing_stubs(plan, rule.node);
  if (!plan->image) { /* which has them in a place of its own */
    plan_add(plan, rule);
  }
  rule.kind = RULE_FIRM;
  plan_add(plan, rule);
}
