/* Reading git's index. */
#pragma once

#include "host/walk.h"

enum { LARGEST_GIT_INDEX = 256 << 20 };

struct index_entry {
  const char *name;
  unsigned long long modified; /* in nanoseconds, as git last saw the file; 0 if it has not seen this version there */
  unsigned size;
  bool extended; /* left out of a sparse checkout, or yet to be added */
  unsigned char object[32];
  unsigned mode, device, inode;
  long long changed; /* in nanoseconds */
};

struct index_entries {
  struct index_entry *items;
  size_t count, capacity;
};

/* Those at or beneath the tops, where "" is everything, in git's order; without tops, the gitlinks. */
struct index_entries git_index_entries(struct arena *arena, int fd, const struct strings *tops);
/* The same for the index of a git directory, in a way that a Plan may rely on. With a split index, it may give more. */
struct index_entries git_index_of(struct host *host, const struct node *own, const struct strings *tops);
/* The nested repositories that `git status` runs git in, relative to the worktree. An index that cannot be read names
 * none, for git as for us. */
struct strings git_index_gitlinks(struct arena *arena, const char *path);
/* The entries that are new or different, and only the names of those that are gone. */
struct index_entries git_index_changes(const struct buffer *old, const struct buffer *new);
/* By its relative path: the index of a git directory, or of one of its worktrees or submodules. */
bool is_git_index(const char *path);
/* Whether two indexes differ at most in what git caches there, as after `git status`. False if either is no index. */
bool git_index_same_meaning(const struct buffer *a, const struct buffer *b);
/* Whether git tracks the name, or anything beneath it. */
bool git_index_holds(struct arena *arena, const char *path, const char *name);
