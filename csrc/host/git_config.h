/* The few settings in a git config file that say where else git will look. */
#pragma once

#include "host/walk.h"

struct git_config {
  struct strings hooks;      /* each core.hooksPath */
  struct strings includes;   /* each include.path and includeIf.*.path, whatever its condition */
  struct strings submodules; /* each submodule.*.path, in .gitmodules */
  const char *worktree;      /* core.worktree */
};

struct git_config git_config_parse(struct arena *arena, const char *text);
/* A file that cannot be read has no settings, for git as for us. */
struct git_config git_config_read(struct arena *arena, const struct node *file);
