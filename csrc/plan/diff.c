#include "plan/diff.h"

static bool same_text(const char *a, const char *b) {
  return a && b ? text_equal(a, b) : a == b;
}

static bool same_outcome(const struct region *a, const struct region *b) {
  return a->access == b->access && !a->rule->overlay == !b->rule->overlay &&
         same_text(a->rule->source, b->rule->source) && same_text(a->rule->volume, b->rule->volume);
}

bool key_shapes_sandbox(enum key_id key) {
  return key == KEY_ENABLED || key == KEY_MODULES || text_after(schema[key].name, "sandbox.policy.") ||
         text_after(schema[key].name, "sandbox.backends.");
}

const char *plan_fixed_difference(const struct plan *before, const struct plan *after) {
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    bool live =
        schema[key].type == TYPE_PATHS || key == KEY_SSH_HOSTS || (key >= KEY_NET_BLOCK && key <= KEY_NET_PUBLISH);
    if (key_shapes_sandbox(key) && !live &&
        !value_equal(policy_value(before->policy, key), policy_value(after->policy, key))) {
      return schema_short_name(key);
    }
  }
  return before->net.mode != after->net.mode || before->net.proxy_on_host != after->net.proxy_on_host ? "the network"
         : before->policy->read_only != after->policy->read_only        ? "whether it is read-only"
         : !text_equal(before->workspace->path, after->workspace->path) ? "the workspace"
         : !text_equal(before->home->path, after->home->path)           ? "the home directory"
         : !same_text(before->stage, after->stage)                      ? "the stage"
                                                                        : NULL;
}

static bool has_boundary_at(const struct plan *plan, const struct node *node) {
  const struct region *region = plan_region(plan, node);
  return region->boundary && text_equal(region->node->path, node->path);
}

struct plan_diff plan_diff(const struct plan *before, const struct plan *after) {
  struct plan_diff diff = {0};
  const struct plan *both[] = {after, before};
  for (size_t i = 0; i < COUNT_OF(both); i++) {
    list_each(region, &both[i]->regions) {
      struct path_change change = {region->node, plan_region(before, region->node), plan_region(after, region->node)};
      if (region->boundary && !same_outcome(change.before, change.after) &&
          (i == 0 || !has_boundary_at(after, region->node))) {
        list_push(after->arena, &diff.paths, change);
      }
    }
  }
  return diff;
}
