/* Changing the real project so that it can always be changed back. A journal is a directory with a list of steps and
 * both contents of each, and its name says how far it has come:
 *
 *   applying -> applied -> one of the actions -> undoing
 *
 * The next process rolls `applying` back, and finishes `applied` and `undoing`. */
#pragma once

#include "feature/stage/actions.h"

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

struct undoing {
  struct action action;
  bool force;
  const struct strings *unsaved; /* real paths that must not change */
  struct journal journal;        /* this and the next are results */
  const char *in_the_way;        /* a path that only force overwrites */
};

/* Writes the steps. Close the journal's directory after either of these, in any case. */
bool journal_create(struct stage *stage, const char *name, struct journal *journal);
bool journal_load(struct stage *stage, const char *name, struct journal *journal, struct failure *why);
bool journal_drop(struct stage *stage, const char *name, struct failure *why);
/* Where the journal keeps one content of a step. */
struct spot journal_content(struct arena *arena, const struct journal *journal, const struct step *step, bool old);

/* `content`, unless its parent is -1, stands in for the staged content of every step. */
bool journal_apply(struct stage *stage, struct journal *journal, struct spot content, struct failure *why);
/* Reverses an apply, and stages its changes again. */
bool journal_undo(struct stage *stage, struct undoing *undoing, struct failure *why);
bool journal_recover(struct stage *stage, struct failure *why);
