/* policy.staged as the Plan has it. The stage itself is csrc/stage's. */
#pragma once

#include "plan/plan.h"

/* The directory of the workspace's stage, whether or not there is one. */
const char *stage_directory(const struct plan *plan);
/* Whether writes in this region go to the stage. */
bool region_is_staged(const struct plan *plan, const struct region *region);

/* The last rules of a Plan that is being built. */
bool add_stage_rules(struct plan *plan, struct failure *why);
/* Makes the workspace a boundary, and lets nothing within it be writable on the host. */
void stage_region(struct plan *plan, struct region *region);
