/* Spares the editor most of the system calls of building a Plan again.
 *
 * What is cached is keyed by a stamp, which is read afresh for every request. It holds the change time, which
 * the kernel moves whenever a file's contents or a directory's entries change, and which no command can set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct stamp {
  long long device, inode, size, changed, modified;
  bool settled; /* so old that another change would be sure to move it; nothing is kept under any other */
};

/* Off until this is called: a program that builds one Plan would only pay for remembering it. */
void stat_cache_enable(void);
bool stat_cache_is_enabled(void);
struct stamp stamp_of(const struct stat *info);
/* Whether another change would be sure to move the change time. */
bool time_has_settled(const struct stat *info);

bool stamp_holds(const struct stamp *kept, const struct stat *now);
/* Whether it is the same file, changed or not. */
bool stamp_is_of(const struct stamp *kept, const struct stat *now);

/* The kind of a directory's entry, or -1. */
int stat_cache_kind(const struct stamp *directory, const char *name);
void remember_kind(const struct stamp *directory, const char *name, int kind);
/* A small file's bytes or a small directory's listing, good until the next call; or NULL. */
const char *stat_cache_contents(const struct stamp *stamp, size_t *length);
void remember_contents(const struct stamp *stamp, const char *bytes, size_t length);
