/* The workspace as it was last recorded, in memory. It is kept for days and changes all the time, so its nodes are
 * allocated singly. Running out of memory is reported through the arena. */
#pragma once

#include "feature/history/kept.h"

#include <limits.h>

struct catalog_node {
  struct catalog_node *parent, **children; /* sorted by name */
  uint32_t count, capacity;
  struct kept kept;
  int watch;  /* of a directory whose changes are heard; else 0 */
  bool stale; /* it has to be looked at again, with all beneath it */
  bool leads; /* something beneath it has to be */
  bool named; /* the user has been told that it is not covered */
  char name[];
};

struct catalog {
  struct arena *arena;
  struct catalog_node *root;
  size_t count;                                                 /* of nodes beneath the root */
  uint64_t covered;                                             /* the bytes of the files whose content is kept */
  void (*on_removal)(void *context, struct catalog_node *node); /* of one that has a watch; may be NULL */
  void *context;
};

/* realloc, which does not return if it fails. */
void *memory_resize(struct arena *arena, void *memory, size_t size);

struct catalog catalog_new(struct arena *arena);
void catalog_free(struct catalog *self);
struct catalog_node *catalog_child(const struct catalog_node *directory, const char *name);
/* The path is relative. */
struct catalog_node *catalog_find(const struct catalog *self, const char *path);
/* The child, which is added as absent if there is none. */
struct catalog_node *catalog_add(struct catalog *self, struct catalog_node *directory, const char *name);
/* Drops the children too, unless it is a directory that is looked into. */
void catalog_set(struct catalog *self, struct catalog_node *node, struct kept kept);
/* Frees one that the caller takes out of its directory's list. */
void catalog_discard(struct catalog *self, struct catalog_node *node);
/* Sets or removes a path, as a record of the log has it. */
void catalog_put(struct catalog *self, const char *path, struct kept kept);
void catalog_mark_stale(struct catalog_node *node);
const char *catalog_path(struct arena *arena, const struct catalog_node *node);
/* Every node beneath the directory, each before its children. */
void catalog_each(struct catalog_node *directory, void (*visit)(void *context, struct catalog_node *node),
                  void *context);

void catalog_write(const struct catalog *self, struct buffer *out);
/* Into a new one. */
bool catalog_read(struct catalog *self, struct cursor *in);

enum {
  MOST_PATHS = 500000, /* which bounds the memory */
  DEEPEST_PATH = 128,  /* directories above a name; walking takes a descriptor and a stack frame for each */
  LONGEST_PATH = PATH_MAX + NAME_MAX,
};
