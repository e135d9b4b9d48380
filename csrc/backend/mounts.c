#include "backend/mounts.h"

#include "base/path.h"

#include <unistd.h>

bool region_is_early(const struct plan *plan, const struct region *region) {
  const struct node *node = region->node;
  if (!region->outer || text_equal(node->path, "/dev") || path_contains("/proc", node->path)) {
    return true;
  }
  /* An enter that could not be linked statically needs the system's libraries. */
  bool is_system = !node->parent->parent && region->access == ACCESS_READ && !region->rule->overlay &&
                   !access_reaches_host(region->outer->access);
  return is_system || (plan->stage && node_contains(node, plan->workspace));
}

const struct region *region_around(const struct plan *plan, const char *path) {
  size_t low = 0;
  for (size_t high = plan->regions.count; high - low > 1;) { /* to the last that comes before it */
    size_t middle = (low + high) / 2;
    *(path_compare(plan->regions.items[middle].node->path, path) < 0 ? &low : &high) = middle;
  }
  const struct region *region = &plan->regions.items[low];
  while (region->outer && !(region_is_mounted(region) && path_contains(region->node->path, path))) {
    region = region->outer;
  }
  return region;
}

const struct region *region_after(const struct plan *plan, const struct region *top) {
  const struct region *region = top + 1;
  while (region < plan->regions.items + plan->regions.count && node_contains(top->node, region->node)) {
    region++;
  }
  return region;
}

/* Regions come in path order, so whatever also holds the `last` one has its pin. */
static void pin(struct arena *arena, const struct node *node, const struct node *last, struct nodes *pins) {
  if (node && !node_contains(node, last)) {
    pin(arena, node->parent, last, pins);
    if (node->kind == NODE_DIRECTORY || access(node->path, F_OK) == 0) {
      list_push(arena, pins, node);
    }
  }
}

/* A stage needs none: an overlay renames no directory of its lower layer. */
void region_pins(struct arena *arena, const struct plan *plan, const struct region *top, struct nodes *pins) {
  if (top->access != ACCESS_WRITE || !region_is_mounted(top) || region_is_stage(plan, top)) {
    return;
  }
  const struct node *last = top->node;
  for (const struct region *region = top + 1, *end = region_after(plan, top); region < end; region++) {
    if (region->outer == top && region_is_mounted(region) && !rule_has(region->rule, TRAIT_FIXTURE)) {
      pin(arena, region->node->parent, last, pins);
      last = region->node;
    }
  }
}
