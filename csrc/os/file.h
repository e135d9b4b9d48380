/* Whole files and directories. Failures leave their cause in errno. */
#pragma once

#include "base/text.h"

#include <sys/types.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#define CLOCK_REALTIME_COARSE CLOCK_REALTIME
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
/* The same as text, or `otherwise` if it cannot be read. */
const char *file_text(struct arena *arena, const char *path, size_t limit, const char *otherwise);
/* Into a file that exists, such as one of the kernel's. */
bool file_put(const char *path, const char *text);
/* Writes a file under another name and renames it, which follows no link that a command has left there. */
bool file_publish(struct arena *arena, const char *path, const char *bytes, size_t length, mode_t mode);
/* The same for a private file, creating its directory if need be. */
bool file_replace(struct arena *arena, const char *path, const char *bytes, size_t length);
bool directory_create(const char *path, mode_t mode); /* with its parents */
/* These add the entries. */
bool directory_list(struct arena *arena, const char *path, struct directory *entries);
bool directory_list_at(struct arena *arena, int fd, struct directory *entries);
/* The sorted paths of those whose names start and end so; none if there is no such directory. */
struct strings directory_paths(struct arena *arena, const char *path, const char *prefix, const char *suffix);
/* Removes a tree, whatever its modes, following no link. A missing one is no failure. */
bool tree_remove(const char *path);
bool tree_remove_at(int parent, const char *name);
/* The time that a file would be given now, in nanoseconds. */
long long file_clock(void);
