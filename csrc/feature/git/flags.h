/* Clearing the flags that a killed git has left in an index. See wire/git_flags.h. */
#pragma once

#include "plan/plan.h"

/* Returns a note for each repository where that failed. */
struct strings flags_clear_leftovers(struct arena *scratch, const struct plan *plan);
