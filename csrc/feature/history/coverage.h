/* Which parts of a workspace are kept. */
#pragma once

#include "feature/history/catalog.h"
#include "host/git_index.h"

struct coverage {
  const char *workspace;
  struct strings exclude; /* policy.history.exclude */
  struct strings hidden;  /* relative paths, sorted */
  const char *index;      /* git's, or "" */
  const char *prefix;     /* the workspace's place in the worktree, with a slash at its end; or "" */
  uint64_t size;          /* of the whole store; 0 for no limit */
};

/* git's index, which is read when it is first needed. */
struct tracked {
  struct arena *arena;
  bool read;
  struct index_entries entries;
};

bool coverage_hides(const struct coverage *self, const char *path);
/* `directory` is the path, opened, if it is one; else -1. Nothing that git tracks is excluded, nor any of its own. */
bool coverage_excludes(const struct coverage *self, struct tracked *tracked, const char *path, int directory);
/* Whether a file of this size may join those that are kept. */
bool coverage_has_room(const struct coverage *self, uint64_t covered, uint64_t size);
uint64_t coverage_digest(const struct coverage *self);
/* The length of the path's start that names a git directory, or 0 if it is in none. */
size_t git_directory_length(const char *path);
