/* policy.env. Values are handled only here and only at launch, so that no Plan, status or log holds one. */
#pragma once

#include "plan/plan.h"

struct environment {
  struct strings kept;  /* NAME=value: what the backend is started with */
  struct strings added; /* NAME=value: what enter sets, since it could subvert the backend */
  size_t removed;
};

bool environment_blocks(const struct policy *policy, const char *name);
/* Fails for an env.set that cannot be expanded. */
bool environment_build(const struct plan *plan, struct environment *environment, struct failure *why);
