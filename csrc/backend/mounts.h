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

/* Whether it is a directory of the user's that commands write to a copy of. What comes back in sight within a hidden
 * part of that is the host's own, read-only. */
static inline bool region_is_overlay(const struct region *region) {
  return region->rule->overlay && region->rule->overlay->node == region->node;
}

/* Whether bwrap mounts it even when mounts are deferred: it takes bwrap about fifty times as long. */
bool region_is_early(const struct plan *plan, const struct region *region);
/* The nearest mount above that path. */
const struct region *region_around(const struct plan *plan, const char *path);
/* The first region after `top` that does not lie beneath it; or the end of the list. */
const struct region *region_after(const struct plan *plan, const struct region *top);
/* Adds, in path order, the directories between a writable region and the mounts within it. A command that renamed one
 * could put its own in that place. */
void region_pins(struct arena *arena, const struct plan *plan, const struct region *top, struct nodes *pins);
