/* A repository's linked worktrees as they are now, which may not be as the Plan found them. */
#pragma once

#include "host/host.h"

struct linked_worktree {
  const char *own;     /* its git directory */
  const char *pointer; /* where that says its .git file is */
};

struct linked_worktrees {
  struct linked_worktree *items;
  size_t count, capacity;
};

/* None for NULL, or if there are so many that the git guard has closed their git directories. */
struct linked_worktrees linked_worktrees_of(struct arena *arena, const char *common);
/* Whether its .git file is there, and names that git directory. */
bool linked_worktree_exists(struct arena *arena, const struct linked_worktree *worktree);
/* Creates a file in a git directory, through no link, unless it is there. Returns it open for writing, or -1. */
int git_file_create(struct arena *arena, const char *path);

/* Keeps git from pruning the workspace's worktrees at or beneath a path while that is set aside. */
void worktrees_lock(struct host *host, const char *workspace, const char *path);
void worktrees_unlock(struct host *host, const char *workspace, const char *path);
