/* Hearing of changes, so that a look at the workspace costs what has changed and no more. A directory that has no watch
 * is looked at in full every time. */
#pragma once

#include "feature/history/catalog.h"

struct watches {
  struct catalog *catalog;
  int fd;                      /* readable when there is news; -1 where nothing can be heard */
  struct catalog_node **nodes; /* by their watches */
  size_t size, count, most;
  ino_t root_inode; /* of the workspace, whose replacement nothing would tell of */
  dev_t device;     /* the last that was asked about, and the answer */
  bool asked, local;
};

void watches_open(struct watches *self, struct catalog *catalog);
/* Before the directory is read. It may stay without one. */
void watches_add(struct watches *self, struct catalog_node *directory, int fd, dev_t device);
/* Marks what has been heard of as stale. Returns whether there was anything. */
bool watches_drain(struct watches *self);
/* A descriptor that is readable once the process has ended; or -1. */
int watch_process(int pid);
