/* The decisions that can be undone, in order. Each is a journal, whose name has its number and its kind. */
#pragma once

#include "feature/stage/stage.h"

enum action_kind {
  ACTION_NONE,
  ACTION_LAST_APPLY, /* the only one that `review undo` reverses */
  ACTION_APPLY,
  ACTION_DISCARD,
  ACTION_EDIT,
  ACTION_FINAL, /* a discard that kept nothing */
};

struct action {
  enum action_kind kind;
  unsigned long number;
  const char *name; /* relative to the stage */
};

const char *action_word(enum action_kind kind);
struct action action_latest(const struct stage *stage);
struct action action_last_apply(const struct stage *stage);
/* Makes the journal of this name the latest. It can be repeated if it fails. Sets errno. */
bool action_add(struct stage *stage, const char *journal, enum action_kind kind);
/* After a discard that kept nothing, what came before is out of reach, but for the last apply. */
void actions_end(struct stage *stage);
/* Removes those that are older than a day, but for the last apply. */
void actions_expire(struct stage *stage);
