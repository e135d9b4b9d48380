/* The directories behind throwaway homes. They are on disk, so what a command wrote there survives a crash. Each has a
 * folder with `record.json` and `files`. The record is locked while a sandbox uses it. */
#pragma once

#include "plan/plan.h"

struct home {
  const char *place; /* where the sandbox sees it */
  const char *workspace;
  const char *folder, *files;
  int lock;
  struct strings seeds;  /* see leftovers.h */
  struct strings copies; /* "FINGERPRINT PATH" for each seed that is just like the user's own file */
};

bool home_create(const struct plan *plan, const char *place, struct home *home, struct failure *why);
/* The absolute paths of what commands have written there so far. */
struct strings home_leftovers(struct arena *arena, const struct home *home);
/* Moves those to the store, and removes the rest. It adds a sentence to `news` about those that are not in `told`. */
void home_close(struct host *host, struct home *home, const struct strings *told, struct strings *news);
/* A few of the paths, as a list in a sentence. */
const char *home_name_some(struct arena *arena, const char *home, const struct strings *paths);

/* Closes those whose sandbox ended without doing so. Their workspace's next launch tells of it. */
void homes_recover(struct host *host);
/* Copies what open sandboxes have at or beneath the path to the store. */
bool homes_copy_open(struct host *host, const char *path, struct failure *why);
