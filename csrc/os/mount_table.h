/* The mounts that this process sees, as Linux lists them. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

struct mount {
  const char *id, *parent, *device;
  const char *root; /* what is mounted, as a path in its file system */
  const char *place;
  bool writable;
};

struct mount_table {
  struct mount *items;
  size_t count, capacity;
};

bool mount_table_read(struct arena *arena, struct mount_table *table, struct failure *why);
/* The same for another namespace, from its open mountinfo. */
bool mount_table_read_from(struct arena *arena, int fd, struct mount_table *table, struct failure *why);
