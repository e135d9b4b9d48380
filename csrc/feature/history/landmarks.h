/* What the catalog can tell a search for repositories, so that it need not walk the workspace. */
#pragma once

#include "feature/history/catalog.h"

/* Directories, by relative paths. */
struct landmark_paths {
  struct strings marked;  /* hold a name that makes a repository */
  struct strings unknown; /* nothing is known of what is beneath them */
};

/* Whether a change to this path can change the first list. */
bool is_landmark(const char *path);
/* Those of the catalog as it stands. */
struct landmark_paths landmarks_find(struct arena *arena, const struct catalog *catalog);
/* Adds those that may have come with what has been heard of, and not recorded yet. */
void landmarks_add_heard(struct arena *arena, const struct catalog *catalog, const char *workspace,
                         struct landmark_paths *found);
