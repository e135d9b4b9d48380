/* Whether a remote's address leads to something that commands can write, or to a repository that they cannot see. */
#pragma once

#include "plan/plan.h"

struct whereabouts {
  const struct plan *plan;
  struct arena *scratch;
  const char *worktree;
};

/* For setting_place; the context is a whereabouts. */
bool path_is_open(const void *context, const char *path);
