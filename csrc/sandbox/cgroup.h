/* The cgroups that hold one launch's limits. */
#pragma once

#include "backend/setup.h"

struct cgroups {
  struct arena *arena;
  struct strings made, origins;
};

/* Makes them and moves this process in. Does nothing where no limit is held by a cgroup. */
bool cgroups_join(const struct setup *setup, struct cgroups *cgroups, struct failure *why);
void cgroups_leave(struct cgroups *cgroups);
bool cgroups_ran_out_of_memory(const struct cgroups *cgroups);
void cgroups_remove(const struct cgroups *cgroups);
