/* The Plan's decisions in words. */
#pragma once

#include "plan/plan.h"

/* "writable", "private", "read-only", "absent" or "hidden". */
const char *access_name(enum access access);
/* The same, or "overlaid" under the home guard. */
static inline const char *rule_access_name(const struct plan *plan, const struct rule *rule, enum access access) {
  return rule->overlay && !plan->policy->read_only ? "overlaid" : access_name(access);
}
/* "policy.guards.git: git's hooks" */
const char *rule_describe(struct arena *arena, const struct rule *rule);
/* Whether listing the path in rw_paths would make it writable. */
bool verdict_grantable(const struct verdict *verdict);
/* Whether listing the path in ro_paths would lift the secrets guard from it. */
static inline bool verdict_is_secret(const struct verdict *verdict) {
  return !verdict->error && rule_has(verdict->rule, TRAIT_CREDENTIAL) && !verdict->rule->floor;
}
/* { path, writable, access, key, layer, rule, grantable, secret, text } */
const struct value *plan_explain(const struct plan *plan, const char *path);
/* The paths where writes last, as one phrase. `overlaid` has the overlays that are mounted. */
const char *plan_describe_writable(const struct plan *plan, const struct nodes *overlaid);
/* Why confinement is too wide to stand in for the user's approval, or NULL. */
const char *plan_too_wide(const struct plan *plan);
