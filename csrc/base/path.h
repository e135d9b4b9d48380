/* Paths as text. Nothing here looks at the file system. */
#pragma once

#include "base/arena.h"

/* Whether path is directory or lies beneath it. Both are canonical; /foo does not contain /foobar. */
bool path_contains(const char *directory, const char *path);
const char *path_join(struct arena *arena, const char *directory, const char *name);
/* path itself when absolute, else joined to base. */
const char *path_anchor(struct arena *arena, const char *base, const char *path);
const char *path_parent(struct arena *arena, const char *path);
const char *path_name(const char *path);
/* Orders a directory directly before everything beneath it. */
int path_compare(const char *a, const char *b);
/* Folds ".", ".." and repeated slashes. */
const char *path_simplify(struct arena *arena, const char *path);
/* With ~ in place of home, which may be NULL. */
const char *path_shorten(struct arena *arena, const char *home, const char *path);
