/* Telling from a file's inode whether it has been written. */
#pragma once

#include "feature/history/catalog.h"

#include <sys/stat.h>

long long nanoseconds(struct timespec time);
/* Never 0. */
uint64_t stamp_digest(const struct stat *info);

/* A directory whose files have yet to be looked at. */
struct pending_directory {
  struct catalog_node *node;
  const char *path;
  int depth;
  bool differs;
};

struct pending_directories {
  struct pending_directory *items;
  size_t count, capacity;
};

/* Marks each covered file there stale unless it has its stamp, on several threads: this is most of a single run's cost.
 */
void stamps_compare(int root, const struct pending_directories *directories);
