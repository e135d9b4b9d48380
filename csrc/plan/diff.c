#include "plan/diff.h"

static bool same_text(const char *a, const char *b) {
  return a && b ? text_equal(a, b) : a == b;
}

static bool same_strings(const struct strings *a, const struct strings *b) {
  bool same = a->count == b->count;
  for (size_t i = 0; same && i < a->count; i++) {
    same = text_equal(a->items[i], b->items[i]);
  }
  return same;
}

static bool same_outcome(const struct region *a, const struct region *b) {
  return a->access == b->access && !a->rule->overlay == !b->rule->overlay &&
         same_text(a->rule->source, b->rule->source) && same_text(a->rule->volume, b->rule->volume);
}

static bool same_besides_paths(const struct plan *a, const struct plan *b) {
  bool same = a->net.mode == b->net.mode && a->policy->read_only == b->policy->read_only &&
              text_equal(a->workspace->path, b->workspace->path) && same_text(a->stage, b->stage) &&
              same_strings(&a->sockets, &b->sockets) && same_strings(&a->variables, &b->variables) &&
              same_strings(&a->unset, &b->unset) && a->substitutes.count == b->substitutes.count;
  for (size_t i = 0; same && i < a->substitutes.count; i++) {
    same = text_equal(a->substitutes.items[i].path, b->substitutes.items[i].path) &&
           text_equal(a->substitutes.items[i].contents, b->substitutes.items[i].contents);
  }
  for (enum key_id key = 0; same && key < KEY_COUNT; key++) { /* the regions stand for the lists of paths */
    same = schema[key].type == TYPE_PATHS || !text_after(schema[key].name, "sandbox.") ||
           value_equal(policy_value(a->policy, key), policy_value(b->policy, key));
  }
  return same;
}

static bool has_boundary_at(const struct plan *plan, const struct node *node) {
  const struct region *region = plan_region(plan, node);
  return region->boundary && text_equal(region->node->path, node->path);
}

struct plan_diff plan_diff(const struct plan *before, const struct plan *after) {
  struct plan_diff diff = {.other = !same_besides_paths(before, after)};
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
