/* Which mounts a Plan needs, whether bwrap makes them or sandbox/mounts/ does. */
#pragma once

#include "plan/plan.h"

static inline bool region_is_mounted(const struct region *region) {
  return region->boundary && !region->missing && !region->shadowed;
}

/* Whether it is the workspace, as an overlay on the stage. */
static inline bool region_is_stage(const struct plan *plan, const struct region *region) {
  return plan->stage && region->node == plan->workspace && access_reaches_host(region->access);
}

/* The first region after `top` that does not lie beneath it; or the end of the list. */
const struct region *region_after(const struct plan *plan, const struct region *top);
/* Adds, in path order, the directories between a writable region and the mounts within it. A command that renamed one
 * could put its own in that place. */
void region_pins(struct arena *arena, const struct plan *plan, const struct region *top, struct nodes *pins);
