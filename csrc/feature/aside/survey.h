/* Making the baseline of a launch from its Plan. */
#pragma once

#include "feature/aside/baseline.h"
#include "plan/plan.h"

struct baselines {
  struct baseline *items;
  size_t count, capacity;
};

/* `others` are those of the launches that are running in the same workspace. What one of them has planted must not
 * pass for the user's, so their word counts before what is on the disk. */
struct baseline survey_plan(const struct plan *plan, bool mounts, const struct baselines *others);
/* Keeps where the repositories are that a brief search would miss, for the next launch. */
void survey_remember(struct host *host, const struct baseline *baseline);
