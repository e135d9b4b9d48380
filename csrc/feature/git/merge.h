/* Carrying what a command changed in its copy of a config over to the real one. It reads and writes no file. */
#pragma once

#include "feature/git/document.h"

/* Why a change is held back. */
enum objection {
  OBJECTION_NONE,
  OBJECTION_UNLISTED,  /* it might run a program */
  OBJECTION_SAFEGUARD, /* what it takes away may protect the user */
  OBJECTION_OPEN,      /* it names a repository whose hooks a command can write */
  OBJECTION_NAMED,     /* it removes a remote whose name git would still use, as a path */
  OBJECTION_OVERRULED, /* the real file has changed there too */
};

struct change {
  const char *name, *key;
  struct values before, after;
  enum objection objection;
  size_t place; /* of its first line in the copy */
};

struct changes {
  struct change *items;
  size_t count, capacity;
};

/* Where the config is. */
struct setting_place {
  const char *directory, *workspace;
  /* Whether a command can make or change what git would find at a path, which is relative to the worktree. */
  bool (*is_open)(const void *context, const char *path);
  const void *context;
};

struct merge {
  const char *trouble;     /* why nothing is carried, or NULL */
  const char *real, *base; /* their new texts */
  struct changes held;
  bool drops_comments;
};

/* `base` is what the copy would be if commands had changed nothing that the real file lacks. */
struct merge merge_copy(struct arena *arena, const struct setting_place *place, const struct buffer *base,
                        const struct buffer *copy, const struct buffer *real);
/* The text with the changes that were held back, but for those that it overrules. */
const char *merge_held(struct arena *arena, const struct buffer *text, const struct changes *held);
