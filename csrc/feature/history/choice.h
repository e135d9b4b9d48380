/* What `undo` has been asked to take back. */
#pragma once

#include "feature/history/command.h"
#include "feature/history/reversal.h"

struct undo_choice {
  struct undo_request request;
  const char *what;          /* in words: "entry 5 (make clean)" */
  const struct value *cause; /* of the undo's own entry */
  long continues;            /* the entry of an interrupted undo that this one finishes; or 0 */
};

bool undo_choose(struct inquiry *inquiry, struct undo_choice *choice, struct failure *why);
