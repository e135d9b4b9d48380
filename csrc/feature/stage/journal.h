/* Changing the real project so that it can always be changed back. A journal is a directory with a list of steps and
 * both contents of each, and its name says how far it has come:
 *
 *   applying -> applied -> last -> undoing
 *
 * The next process rolls `applying` back, and finishes `applied` and `undoing`. */
#pragma once

#include "feature/stage/stage.h"

struct step {
  const char *path;
  struct version old, new;
  bool conflict; /* it overwrote one, which undoing brings back */
  bool partial;  /* the path stays staged */
};

struct journal {
  LIST(struct step) steps; /* in path order */
  const char *scratch;     /* a directory in the workspace, where files wait to be renamed into place */
  int directory;
};

/* `content`, unless its parent is -1, stands in for the staged content of every step. */
bool journal_apply(struct stage *stage, struct journal *journal, struct spot content, struct failure *why);
/* Reverses the last apply, and stages its changes again. `unsaved` are paths that must not change. */
bool journal_undo(struct stage *stage, struct journal *journal, bool force, const struct strings *unsaved,
                  struct failure *why);
bool journal_recover(struct stage *stage, struct failure *why);
