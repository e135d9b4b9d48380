/* Whole files and directories. Failures leave their cause in errno. */
#pragma once

#include "base/text.h"

#include <sys/types.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

struct directory_entry {
  const char *name;
  unsigned char type; /* DT_*; may be DT_UNKNOWN */
};

struct directory {
  struct directory_entry *items;
  size_t count, capacity;
};

/* Reads to the end; EFBIG past the limit. */
bool file_read_from(int fd, size_t limit, struct buffer *contents);
/* Regular files only: a FIFO left by a command must not hang us. */
int file_open_regular(const char *path, int flags);
bool file_read(const char *path, size_t limit, struct buffer *contents);
/* Writes a private file under another name and renames it, creating its directory if need be. */
bool file_replace(struct arena *arena, const char *path, const char *bytes, size_t length);
bool directory_create(const char *path, mode_t mode); /* with its parents */
bool directory_list(struct arena *arena, const char *path, struct directory *entries);
/* Removes a tree, whatever its modes, following no link. A missing one is no failure. */
bool tree_remove(const char *path);
bool tree_remove_at(int parent, const char *name);
