/* An admitted agent's state, and what status says of its keys. */
#include "rules/rules.h"

#include "plan/feature.h"
#include "rules/entries.h"

/* In place of the user's own, where the agent insists on looking. */
static void mount_state(struct plan *plan, const struct node *state) {
  struct walk walk = walk_path(plan->host, plan->host->agent_place);
  struct rule rule = rule_from(plan, KEY_HIDDEN_PATHS, RULE_GRANT, ACCESS_PRIVATE, "the agent's state");
  rule.source = state->path;
  rule.create = true;
  if (!walk.error) {
    plan_grant(plan, rule, &walk);
  }
}

static void grant_state(struct plan *plan) {
  struct place place = {value_string(plan->arena, plan->host->agent_state),
                        walk_path(plan->host, plan->host->agent_state)};
  if (place.walk.error || place.walk.detours.count > 0 || !floor_permits(plan, KEY_RW_PATHS, &place)) {
    return; /* the launch finds it unwritable, and says so */
  }
  struct rule rule = rule_from(plan, KEY_RW_PATHS, RULE_GRANT, ACCESS_WRITE, "the agent's state");
  rule.create = true;
  plan_grant(plan, rule, &place.walk);
  plan_add(plan, (struct rule){.node = place.walk.node, .kind = RULE_YIELD}); /* it lies among our own state */
  if (plan->host->agent_place) {
    mount_state(plan, place.walk.node);
  }
}

static bool add_rules(struct plan *plan, struct failure *why) {
  (void)why;
  if (plan->host->agent_state && !plan->root.foreign) {
    grant_state(plan);
  }
  return true;
}

static void describe(const struct plan *plan, struct value *status, struct strings *risks) {
  (void)status;
  strings_extend(plan->arena, risks, plan->host->agent_risks.items);
}

const struct feature agent_feature = {.add_rules = add_rules, .describe = describe};
