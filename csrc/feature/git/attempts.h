/* Where there can be no copy, git's writes fail, and `git push -u` exits 0 all the same. Its complaint may go unseen,
 * so this notices the lock file that it makes and gives up. */
#pragma once

#include "base/text.h"

struct attempt {
  const char *path;
  int watch;
  unsigned long long stamp;
  bool made;
};

struct attempts {
  int fd; /* -1 until there is something to watch */
  LIST(struct attempt) files;
};

/* If the kernel refuses, git's own complaint is all that there is. */
void attempts_watch(struct attempts *self, struct arena *arena, const char *path);
/* Has to be called from time to time, since the kernel keeps only so many events. */
void attempts_read(struct attempts *self);
/* The files that git has failed to write since the last time. */
struct strings attempts_take(struct attempts *self, struct arena *scratch);
