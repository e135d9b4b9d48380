/* Files come and go between the Plan and the backend's mounts, which then fail. A launch starts over with a new Plan.
 */
#pragma once

#include "plan/plan.h"

/* Whether something that the Plan has a backend act on is no longer what the Plan found. A directory that was made
 * again under its old inode looks like one whose entries changed, as they always do in /tmp: `in_doubt` counts both. */
bool plan_is_outdated(const struct plan *plan, bool in_doubt);
/* The same Policy on what is there now, with the network that was settled for its backend. */
const struct plan *plan_rebuild(const struct plan *old, struct failure *why);
/* What bwrap left in place of a hidden file that had just gone would be in the way of the one that comes back. */
void remove_mount_points(const struct plan *plan);
