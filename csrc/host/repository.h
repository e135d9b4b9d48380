/* Finding git's directories without running git, which would obey whatever a command had planted. */
#pragma once

#include "host/walk.h"

/* The directory in a git directory where a sandbox has its private copies of the config. See feature/git/copy.h. */
#define COPY_CARRIER "branches"

struct repository {
  const struct node *worktree; /* holds .git; NULL when there is no repository */
  const struct node *own;      /* this worktree's git directory; NULL when .git leads nowhere */
  const struct node *common;   /* holds the objects, hooks and config; the same, unless the worktree is linked */
  bool links_back;             /* the git directory itself vouches for this worktree */
};

struct repository repository_at(struct host *host, const struct node *worktree);
/* The nearest one at or above a directory. */
struct repository repository_above(struct host *host, const struct node *directory);
/* The one that git uses in the workspace: that one, unless $GIT_DIR or $GIT_WORK_TREE says otherwise. */
struct repository repository_around(struct host *host, const struct node *workspace);
/* The path written in one of git's one-line files, or NULL. */
const char *repository_pointer(struct host *host, const struct node *directory, const char *name, const char *prefix);
/* The core.worktree that `git sparse-checkout` has moved to config.worktree, or NULL. */
const char *repository_moved_worktree(struct host *host, const struct node *own);
