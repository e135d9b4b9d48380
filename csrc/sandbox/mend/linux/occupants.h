/* The processes in a sandbox, as its own /proc shows them. The kernel does not say who has changed a file, so this is
 * all the evidence that there is. */
#pragma once

#include "os/remount.h"

#include <sys/stat.h>

/* Sums that stay the same for as long as no process there has written anything, or has run at all; 0 if unknown. */
struct activity {
  unsigned long long writing, running;
};

/* What is under a new mount, and may have been reached before it. */
struct quarry {
  const char *path;
  const struct stat *file;
  bool secret; /* or else only a way to write it counts */
};

/* Descriptors and working directories that lead past the mount. */
struct holders {
  bool any, writing, written;
};

/* Returns -1 if the sandbox shows the host's /proc. The others take that for a sandbox of which nothing is known. */
int occupants_open(int root);
struct activity occupants_activity(struct arena *scratch, int proc);
/* With `stop`, it kills them. */
struct holders occupants_holding(struct arena *scratch, int proc, const struct quarry *quarry, bool stop);

struct nesting {
  bool exposed, stopped;
};

/* A mount namespace that a command has made for itself loses the old mount too, and does not get the new one. So it is
 * given the orders as well. A process that could unmount them, or that they do not help, is killed. */
struct nesting occupants_cover_nested(struct arena *scratch, int proc, int namespace, const struct quarry *quarry,
                                      const struct mount_orders *orders);
