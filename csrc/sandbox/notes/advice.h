#pragma once

#include "plan/plan.h"

/* What follows "the user can grant it with": the `allow` that suits this sandbox. NULL where none can reach it, as for
 * a single run or under the lock. The option may be "". */
const char *advise_allow(const struct plan *plan, const char *option, const char *target);
/* A sentence on how to grant logins to the target, which may be NULL for any. */
const char *advise_ssh(const struct plan *plan, const char *target);
