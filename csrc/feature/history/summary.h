/* What some changes come to, in one line. */
#pragma once

#include "feature/history/log.h"

enum { MOST_NAMED = 3 };

struct names {
  size_t count;
  char *first[MOST_NAMED];
};

enum { KIND_DELETED, KIND_CHANGED, KIND_ADDED, KIND_COUNT };

/* It starts out zeroed. */
struct summary {
  struct names files[KIND_COUNT];        /* and links, outside git directories */
  struct names in_worktrees[KIND_COUNT]; /* the same in the project's worktrees, which come and go whole */
  struct names directories[KIND_COUNT];  /* for when nothing else has changed */
  struct names lost;                     /* what was changed or deleted, and is not covered */
  size_t in_git;
  long repositories;     /* how many more there are */
  bool worktree_removed; /* by git, which then deletes its record too */
};

/* It copies the few paths that it names, so a summary that lasts for days stays small. */
void summary_add(struct arena *arena, struct summary *self, const struct delta *delta);
/* "changed a.c and b.c; added 7 files (c.c, d.c, e.c, ...)"; or NULL if there was nothing. */
const char *summary_text(struct arena *arena, const struct summary *self, bool is_undo);
/* `remaining` is the number of files in the workspace afterwards, outside git directories. */
bool summary_deleted_much(const struct summary *self, size_t remaining);
/* "a", "a and b", or "7 files (a, b, c, ...)" */
const char *names_text(struct arena *arena, const struct names *names, const char *noun);
void names_add(struct arena *arena, struct names *names, const char *path, const char *suffix);
