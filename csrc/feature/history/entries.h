/* A workspace's history, as `history` and `undo` read it. */
#pragma once

#include "feature/history/store.h"
#include "feature/history/summary.h"
#include "review/review.h"

struct history_entry {
  long number;
  uint64_t time; /* of its last record */
  const struct value *cause;
  bool finished, shared;
  size_t first, last; /* of its records */
};

struct history {
  const struct plan *plan;
  struct store store;
  struct log_records records;
  LIST(struct history_entry) entries; /* in the order in which they ended */
};

/* First has the recorder catch up, if a call is running or was when it was killed. Close it in any case. */
bool history_open(struct history *self, const struct plan *plan, struct failure *why);
/* Reads it as it is now. What came from it before stays in the Plan's arena, but its contents may have moved. */
bool history_reload(struct history *self, struct failure *why);
void history_close(struct history *self);
/* Prints what the recorder has to tell, for a `struct recording`. */
void history_tell(void *arena, const char *text);

/* NULL, with a failure, if there is none. */
const struct history_entry *history_find(const struct history *self, const char *id, struct failure *why);
/* With no paths, everything is among them. */
bool is_among(const struct strings *paths, const char *path);
/* What its records come to, for those paths. */
struct deltas entry_deltas(const struct history *self, const struct history_entry *entry, const struct strings *paths);
/* Who made it, and with what: "bash: make test". */
const char *entry_label(struct arena *arena, const struct history_entry *entry);
static inline bool entry_is_undo(const struct history_entry *entry) {
  return value_get(entry->cause, "undo");
}

/* In form, mode and content. What is not covered has only its stamp to go by. */
bool kept_equal(const struct pack *pack, const struct kept *a, const struct kept *b);
/* The history's contents can be reviewed through these two. */
struct review history_review(const struct history *self);
struct difference delta_difference(const struct delta *delta);
