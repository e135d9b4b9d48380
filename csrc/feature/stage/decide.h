/* A reviewer's decisions: which changes are meant, and applying or discarding them. */
#pragma once

#include "feature/stage/changes.h"

struct decision {
  struct strings paths;       /* relative to the workspace, each with all beneath it; "" is everything */
  struct strings ids;         /* of rows, or of a whole list, which select nothing once they are out of date */
  struct strings unsaved;     /* paths that an editor has unsaved edits to */
  bool force;                 /* overwrite conflicts, and create guarded names */
  const struct buffer *hunks; /* for one text file: the content that is to replace one side, or NULL */
  const char *seen;           /* for an edit: the SHA-256 of the content that it was made from */
  bool undoable;              /* a discard keeps a copy */
};

/* With no path and no id, everything is selected. */
bool decision_select(struct stage *stage, struct changes *changes, const struct decision *decision,
                     struct failure *why);
/* Applies the selected changes that nothing holds back, and says of the others what does. */
bool decision_apply(struct stage *stage, struct changes *changes, const struct decision *decision, struct failure *why);
bool decision_discard(struct stage *stage, struct changes *changes, const struct decision *decision,
                      struct failure *why);
/* Replaces the staged content of the one path with `hunks`. It needs no decision_select. */
bool decision_edit(struct changes *changes, const struct decision *decision, struct failure *why);
