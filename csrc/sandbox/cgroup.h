/* The cgroups that hold one launch's limits. */
#pragma once

#include "backend/setup.h"

struct cgroups {
  struct arena *arena;
  struct strings made, origins;
};

/* Makes them and moves this process in. Does nothing where no limit is held by a cgroup. */
bool cgroups_join(const struct setup *setup, bool lasts, struct cgroups *cgroups, struct failure *why);
void cgroups_leave(struct cgroups *cgroups);
unsigned long cgroups_memory_kills(const struct cgroups *cgroups);
void cgroups_remove(const struct cgroups *cgroups);
