/* Landlock can only allow, and whatever it allows holds for a whole tree. To leave a hole in a tree, the
 * directories above the hole are "split": each of their other entries is allowed in their place. */
#pragma once

#include "plan/plan.h"

enum right { RIGHT_READ, RIGHT_LIST, RIGHT_WRITE, RIGHT_CONNECT, RIGHT_COUNT };

/* Whether the Plan wants a region closed to a right although what surrounds it is open, and an allow-list
 * cannot do that without making the place useless. */
bool allow_list_leaks(const struct plan *plan, const struct region *region, enum right right);
/* A directory that has to be split for a right, or NULL. */
const struct node *allow_list_first_split(const struct plan *plan, enum right right, enum key_id key);
/* The paths to allow. */
struct strings allow_list(const struct plan *plan, enum right right);
