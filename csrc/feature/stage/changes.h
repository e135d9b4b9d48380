/* How the staged view differs from the real project, and what a reviewer should know of each difference. */
#pragma once

#include "feature/stage/scan.h"
#include "review/review.h"

struct change {
  const char *path;
  struct item *item;
  struct change *parent; /* of its directory, if that changes too */
  const char *fold;      /* the git directory that it is part of, which applies whole; or NULL */
  bool ignored;
  bool implied;          /* a directory that comes or goes with the changes beneath it */
  bool conflict;         /* the real one has changed since it was staged */
  const char *runs;      /* how it comes to be run later, outside the sandbox; or NULL */
  const char *guard;     /* the guard on its name, which only force overrules; or NULL */
  const char *refusal;   /* why it can never be applied, or NULL */
  const char *warning;   /* why only force should apply a git directory, or NULL */
  unsigned long long id; /* differs once either side has changed */
  bool selected;
  bool held_by_another;
  const char *held; /* why a selected change is not applied, or NULL */
};

struct changes {
  struct change *items; /* in path order */
  size_t count, capacity;
  struct items scanned;
  struct stage *stage;
};

/* What a reviewer sees as one line: a change, a git directory, or everything ignored. */
struct row {
  const char *path; /* NULL for what is ignored */
  LIST(struct change *) members;
  unsigned long long id;
  bool folded;
};

struct rows {
  struct row *items;
  size_t count, capacity;
  unsigned long long id; /* of every change */
};

bool changes_find(struct stage *stage, struct changes *changes, struct failure *why);
/* With `unfold`, each change in a fold has a row of its own, where the fold would be. */
struct rows changes_rows(struct arena *arena, const struct changes *changes, bool unfold);
/* A fold bears the flags of its members, so that nothing hides in it. */
struct difference row_difference(const struct row *row);
struct difference change_difference(const struct change *change);
/* The real project as the old side, and the stage as the new. */
struct review changes_review(struct changes *changes);
/* What was scanned at a path, changed or not; or NULL. */
struct item *changes_item(const struct changes *changes, const char *path);

enum involvement { INVOLVED_NOT, INVOLVED_ABOVE, INVOLVED_ITSELF };
/* For each item that was scanned, how it stands to the changes that are chosen. */
const enum involvement *changes_involve(const struct changes *changes);

static inline bool change_is_chosen(const struct change *change) {
  return change->selected && !change->held;
}
static inline bool change_makes_directory(const struct change *change) {
  return is_directory(&change->item->staged) && !is_directory(&change->item->real);
}
static inline bool change_removes_directory(const struct change *change) {
  return !is_directory(&change->item->staged) && is_directory(&change->item->real);
}
