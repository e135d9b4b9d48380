#include "plan/explain.h"

enum { MOST_PATHS_NAMED = 8 };

const char *access_name(enum access access) {
  static const char *const names[] = {[ACCESS_WRITE] = "writable",
                                      [ACCESS_PRIVATE] = "private",
                                      [ACCESS_READ] = "read-only",
                                      [ACCESS_ABSENT] = "absent",
                                      [ACCESS_HIDDEN] = "hidden"};
  return names[access];
}

const char *rule_describe(struct arena *arena, const struct rule *rule) {
  return rule_has(rule, TRAIT_FIXTURE) ? rule->reason
                                       : text_format(arena, "%s: %s", schema_short_name(rule->key), rule->reason);
}

bool verdict_grantable(const struct verdict *verdict) {
  return !verdict->error && verdict->access != ACCESS_WRITE &&
         (verdict->rule->kind == RULE_GRANT || verdict->rule->kind == RULE_REVEAL) &&
         !rule_has(verdict->rule, TRAIT_CEILING | TRAIT_FIXTURE | TRAIT_NARROWED);
}

const struct value *plan_explain(const struct plan *plan, const char *path) {
  struct arena *arena = plan->arena;
  struct value *out = value_map(arena);
  struct verdict verdict = plan_judge(plan, path);
  struct rule off = {.key = KEY_ENABLED,
                     .layer = plan->policy->settings[KEY_ENABLED].layer,
                     .reason = "the sandbox is off",
                     .traits = TRAIT_FIXTURE};
  if (!policy_flag(plan->policy, KEY_ENABLED)) {
    verdict = (struct verdict){.path = path, .access = ACCESS_WRITE, .rule = &off};
  }
  const char *rule = verdict.error ? strerror(verdict.error) : rule_describe(arena, verdict.rule);
  const char *access = verdict.staged ? "staged" : rule_access_name(plan, verdict.rule, verdict.access);
  value_set_string(arena, out, "path", verdict.error ? path : verdict.path);
  value_set_boolean(arena, out, "writable", verdict_writable(&verdict));
  value_set_string(arena, out, "access", verdict.error ? "unreachable" : access);
  value_set_string(arena, out, "key", schema_short_name(verdict.rule->key));
  value_set_string(arena, out, "layer", verdict.rule->layer);
  value_set_string(arena, out, "rule", rule);
  value_set_boolean(arena, out, "grantable", verdict_grantable(&verdict));
  value_set_boolean(arena, out, "secret", verdict_is_secret(&verdict));
  value_set_string(
      arena, out, "text",
      verdict.error ? text_format(arena, "%s cannot be reached: %s", path, rule)
                    : text_format(arena, "%s is %s (%s; layer: %s)", verdict.path, access, rule, verdict.rule->layer));
  return out;
}

const char *plan_describe_writable(const struct plan *plan, const struct nodes *overlaid) {
  struct strings paths = {0};
  size_t more = 0;
  list_each(region, &plan->regions) {
    bool copied = nodes_contain(overlaid, region->node) && !plan->policy->read_only;
    if ((region->access != ACCESS_WRITE && !copied) || (!region->boundary && region->node != plan->workspace)) {
      continue;
    }
    if (paths.count < MOST_PATHS_NAMED || region->node == plan->workspace) {
      list_push(plan->arena, &paths, region->node->path);
    } else {
      more++;
    }
  }
  const char *named = paths.count ? strings_join(plan->arena, &paths, ", ") : "nothing";
  return more ? text_format(plan->arena, "%s and %zu more", named, more) : named;
}

/* The Plan cannot take back what the user tells bwrap directly. */
static const char *opened_by_arguments(const struct plan *plan) {
  static const char *const openers[] = {"--bind",    "--bind-try",  "--bind-fd", "--dev-bind", "--dev-bind-try",
                                        "--overlay", "--share-net", "--args",    NULL};
  if (plan->root.opened_by) {
    return text_format(plan->arena, "with %s, it cannot be kept to reading", plan->root.opened_by);
  }
  list_each(word, policy_value(plan->policy, KEY_BWRAP_EXTRA_ARGS)) {
    if (text_index(openers, word->value->string) >= 0) {
      return text_format(plan->arena, "with %s in extra_args, it cannot be kept to reading", word->value->string);
    }
  }
  return NULL;
}

const char *plan_too_wide(const struct plan *plan) {
  if (plan->policy->read_only) {
    return opened_by_arguments(plan);
  }
  if (!node_contains(plan->workspace, plan->home)) {
    return NULL;
  }
  return text_format(plan->arena, "the workspace is %s; :cd into a project",
                     !plan->workspace->parent        ? "/"
                     : plan->workspace == plan->home ? "your home directory"
                                                     : "above your home directory");
}
