/* An admitted agent's state. */
#include "rules/rules.h"

#include "plan/entries.h"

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
}

void add_agent_rules(struct plan *plan) {
  if (plan->host->agent_state && !plan->image) {
    grant_state(plan);
  }
}
