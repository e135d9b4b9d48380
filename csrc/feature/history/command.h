/* `history` and `undo`, for people and for the editor. */
#pragma once

#include "app/driven.h"
#include "feature/history/entries.h"

struct history_flags {
  struct strings all, limit, list, before, after; /* history's */
  struct strings since, hunk, force;              /* undo's */
};

struct inquiry {
  struct arena *arena;
  struct invocation *invocation;
  const struct history_flags *flags;
  struct editor_question editor;
  const char *id;       /* or NULL */
  struct strings paths; /* relative */
  struct history history;
  struct value *report;
  struct buffer text; /* the same for people */
  bool raw;           /* the text is a file's, and is all that anybody gets */
  int status;
};

bool inquiry_show(struct inquiry *self, struct failure *why);
bool inquiry_undo(struct inquiry *self, struct failure *why);
