/* What commands have written in a throwaway directory, as against what a launch put there and what tools drop. */
#pragma once

#include "tree/tree.h"

struct throwaway {
  struct arena *arena;
  const char *place;           /* where the sandbox sees it */
  int root;                    /* the directory itself */
  const struct strings *seeds; /* the seed_mark of each file and link that the launch made */
  bool prunes;                 /* removes all else, which is only safe once no command is left */
};

/* `contents` is a file's, or a link's target. */
const char *seed_mark(struct arena *arena, const char *path, const char *contents);
/* Relative paths, each as deep as still holds all that was written in its part of the directory. */
struct strings leftovers_find(const struct throwaway *self);
