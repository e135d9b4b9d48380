/* How two Plans differ. */
#pragma once

#include "plan/plan.h"

/* A place where either Plan has a boundary, and the two decide differently. */
struct path_change {
  const struct node *node;
  const struct region *before, *after;
};

struct plan_diff {
  LIST(struct path_change) paths;
};

struct plan_diff plan_diff(const struct plan *before, const struct plan *after);
/* Whether a key bears on what a backend is launched with. */
bool key_shapes_sandbox(enum key_id key);
/* Names a difference that no running sandbox can follow; or NULL. */
const char *plan_fixed_difference(const struct plan *before, const struct plan *after);
