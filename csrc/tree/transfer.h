/* Takes paths in a tree from one version to another. Each file changes in one rename, and a transfer that was
 * interrupted can be repeated. */
#pragma once

#include "base/failure.h"
#include "tree/tree.h"

struct transfer_step {
  const char *path;
  struct version from, to; /* a file or a link needs its sum; a stamp saves reading it */
  const void *source;      /* the caller's, for `write` */
  bool left;               /* set if the path had changed meanwhile, and was left */
};

struct transfer_steps {
  struct transfer_step *items; /* in path order */
  size_t count, capacity;
};

/* What becomes of a path that has neither of its versions. */
enum if_changed {
  IF_CHANGED_FAIL,
  IF_CHANGED_LEAVE,
  IF_CHANGED_REPLACE, /* but a directory that is in the way is left */
};

struct transfer {
  struct tree *tree;
  struct transfer_steps steps;
  const char *scratch; /* a name at the top of the tree, where files wait; it is removed before and after */
  enum if_changed if_changed;
  /* Creates the file or link that `step->to` describes, with its mode, at a spot that is free. Sets errno. */
  bool (*write)(void *context, const struct transfer_step *step, struct spot spot);
  void (*progress)(void *context, size_t done, size_t total); /* may be NULL; `done` stays below `total` */
  void *context;
};

/* After a failure, some steps may have been taken. */
bool transfer_run(const struct transfer *transfer, struct failure *why);
/* Whether the tree has this version at the path now. Of a directory, only the form counts. */
bool tree_matches(struct tree *tree, const char *path, const struct version *version);
