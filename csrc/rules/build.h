/* From a Policy to a Plan. */
#pragma once

#include "plan/plan.h"

const struct plan *plan_build(struct host *host, const struct policy *policy, struct failure *why);
/* A Plan that grants nothing, for proving that a backend works. */
const struct plan *plan_bare(const struct plan *model);
