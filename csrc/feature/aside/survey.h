/* Making the baseline of a launch from its Plan. */
#pragma once

#include "feature/aside/baseline.h"
#include "plan/plan.h"

struct baselines {
  struct baseline *items;
  size_t count, capacity;
};

/* What the backend does for a protected file that exists. */
enum holding { HOLDING_NONE, HOLDING_MOUNTS, HOLDING_MENDS };

/* `others` are those of the launches that are running in the same workspace. What one of them has planted must not
 * pass for the user's, so their word counts before what is on the disk. */
struct baseline survey_plan(const struct plan *plan, enum holding holding, const struct baselines *others,
                            const struct landmarks *landmarks);
/* Fills in `common`, `worktree` and `index`. */
void survey_repository(struct baseline *baseline, struct host *host, const struct node *workspace);
/* Keeps where the repositories are that a brief search would miss, for the next launch. */
void survey_remember(struct host *host, const struct baseline *baseline);
