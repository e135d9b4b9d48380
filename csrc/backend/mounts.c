#include "backend/mounts.h"

#include <unistd.h>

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
