/* Working out what an undo is to write, and writing it. */
#pragma once

#include "base/lookup.h"
#include "feature/history/entries.h"

struct undo_request {
  LIST(long) numbers;        /* of entries */
  struct strings paths;      /* relative, each with all beneath it; none for all */
  const struct buffer *text; /* for one file of one entry: what it is to have had before; or NULL */
  struct strings unsaved;    /* paths that an editor has unsaved edits to */
  bool force;
};

/* A version that need not be in the pack. */
struct side {
  struct kept kept;
  const struct buffer *text; /* its content, if that has been put together here */
};

/* One path. */
struct reversal {
  const char *path;
  struct kept now;
  struct side want;
  const char *held;     /* why it stays as it is, or NULL */
  const char *shown_as; /* the path to name then, if it is not its own */
  bool held_by_another; /* so that it need not be named */
  bool conflict;        /* it has changed since, in a way that cannot be kept */
  bool merged;
  bool excluded;   /* so it is left as it is, which is no failure */
  bool on_the_way; /* a directory in which something is written or removed */
};

struct undo {
  struct arena *arena;
  const struct history *history;
  const struct undo_request *request;
  struct reversal *items; /* in path order, once it has been planned */
  size_t count, capacity;
  struct lookup lookup;
  const char *trouble; /* why it cannot be planned just now; or NULL */
};

bool undo_plan(struct undo *self, struct failure *why);
/* Holds back what has changed since the history was read. `progress` may be NULL. */
bool undo_write(struct undo *self, void (*progress)(size_t done, size_t total), struct failure *why);

/* For the files that plan it. */
bool undo_selects(const struct undo *self, long number);
struct reversal *undo_find(struct undo *self, const char *path);
bool side_read(const struct undo *self, const struct side *side, struct buffer *contents);
/* git's index counts by its meaning. */
bool side_matches(const struct undo *self, const char *path, const struct side *side, const struct kept *kept);
/* Whether it is to be written, or removed. */
bool reversal_acts(const struct undo *self, const struct reversal *item);
void reversal_drop(struct reversal *item);
void reversal_hold(struct reversal *item, const char *reason);
/* Leaves each repository in working order. */
void undo_mind_repositories(struct undo *self);
