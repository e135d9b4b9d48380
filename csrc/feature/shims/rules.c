/* What denying and replacing programs adds to a Plan. */
#include "plan/feature.h"

#include "feature/shims/git_needs.h"
#include "feature/shims/install.h"
#include "feature/shims/survey.h"
#include "policy/commands.h"
#include "rules/rules.h"
#include "shell/cooldown.h"

#include <sys/statvfs.h>
#include <unistd.h>

enum { LONGEST_ROOT = 190 /* of the 255 bytes that Linux reads of a first line */ };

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
  const char *obstacle = plan->shims.required ? NULL : obstacle_to_shims(root);
  if (obstacle) {
    plan->shims.excused = true;
    plan_notice(plan, true,
                text_format(plan->arena,
                            "policy.net.mail: mailers are not replaced by stubs in %s, since it %s; set XDG_STATE_HOME "
                            "to another place, or policy.net.mail to \"off\"",
                            root->path, obstacle));
  }
}

static bool add_rules(struct plan *plan, struct failure *why) {
  (void)why;
  plan->shims.required |= policy_denies_commands(plan->policy);
  find_git_needs(plan);
  const struct node *root = NULL;
  if (plan->shims.required || plan->shims.stand_ins.count > 0 || plan->shims.git.wanted) {
    root = walk_path(plan->host, host_own(plan->host, BASE_STATE, "shims")).node;
  }
  /* Without its shim git still commits no hidden file: it fails. */
  plan->shims.excused = !plan->shims.required && plan->shims.stand_ins.count == 0;
  if (!root || (plan->shims.excused && obstacle_to_shims(root))) {
    return true;
  }
  struct deny_list list = deny_list_of(plan->arena, plan->policy);
  plan->relies_on[KEY_COMMANDS_DENY] = list.categories.count > 0;
  plan->relies_on[KEY_COMMANDS_EXTRA] = list.extra.count > 0;
  plan->relies_on[KEY_COOLDOWN_DAYS] = list.cooldown_days > 0;
  if (list.cooldown_days > 0) {
    add_cooldown(plan, list.cooldown_days);
  }
  struct rule rule = rule_from(plan, KEY_ENABLED, RULE_SHOW, ACCESS_READ, "the sandbox's shims");
  rule.node = root;
  const char *directory = plan->shims.directory = rule.node->path;
  plan->shims.cover = plan->root.foreign || (strlen(directory) <= LONGEST_ROOT && !strpbrk(directory, " \t\n"));
  rule.create = true;
  excuse_missing_stubs(plan, rule.node);
  if (!plan->root.foreign) { /* which has them in a place of its own */
    plan_add(plan, rule);
  }
  rule.kind = RULE_FIRM;
  plan_add(plan, rule);
  return true;
}

const struct feature shims_feature = {
    .add_last_rules = add_rules, .prepare = shims_install, .list_inputs = shims_list_places};
