/* The way to a name that a command may have tampered with: through no link, and whatever modes it has set. */
#pragma once

#include "tree/tree.h"

struct passage {
  int fd;
  int mode; /* to put back, or -1 */
};

struct reach {
  struct arena *arena;
  LIST(struct passage) passages;
  const char *link; /* the one that was in the way, whose spot has been returned; or NULL */
};

/* The path is canonical. With `create`, missing directories are made. The spot lasts until reach_end. */
struct spot reach_path(struct reach *reach, const char *path, bool create);
/* Opens a directory so that it can be listed; or returns -1. The descriptor is the reach's. */
int reach_into(struct reach *reach, struct spot spot);
/* Lets us change the entries of the directory that was opened last. */
void reach_allow_changes(struct reach *reach);
/* Puts the modes back, and closes everything. */
void reach_end(struct reach *reach);
#define cleanup_reach __attribute__((cleanup(reach_end)))
