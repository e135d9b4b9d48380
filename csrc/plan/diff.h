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
  bool other; /* the settings, the network, sockets, variables or the files that stand in for the host's */
};

struct plan_diff plan_diff(const struct plan *before, const struct plan *after);

static inline bool plan_diff_is_empty(const struct plan_diff *diff) {
  return diff->paths.count == 0 && !diff->other;
}
