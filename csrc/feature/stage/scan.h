/* Walks the upper layer, and only as much of the real project as that hides. */
#pragma once

#include "feature/stage/stage.h"

#include <stdint.h>

#define NO_PARENT SIZE_MAX

/* A path at which the staged view may differ from the project. */
struct item {
  struct record base;
  struct version staged, real;
  size_t parent, end;   /* its directory's index, and the index that follows its last descendant */
  const char *trouble;  /* why what lies beneath it is not known, or NULL */
  const char *merged;   /* the file that `staged` describes, if both sides have changed and could be merged */
  const char *unmerged; /* why they could not, or NULL */
};

struct items {
  struct item *items; /* in path order */
  size_t count, capacity;
};

/* Sums are filled in wherever a comparison needs them. */
bool scan_items(struct stage *stage, struct items *items, struct failure *why);
/* Records the paths that are new to the stage, and forgets those that have left it. */
bool scan_baseline(struct stage *stage, struct failure *why);
