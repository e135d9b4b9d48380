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

/* Where the journal keeps one content of a step. */
struct spot journal_content(struct arena *arena, const struct journal *journal, const struct step *step, bool old);

enum course {
  COURSE_APPLY,     /* fails at a file that has changed meanwhile */
  COURSE_ROLL_BACK, /* leaves such a file, and brings back the very files that were replaced */
  COURSE_UNDO,      /* leaves such a file, and writes new ones, so that build tools notice */
  COURSE_FORCE_UNDO,
};

/* How often the steps are gone through, for showing progress. An undo ends by staging each again. */
enum { TRANSFER_LAPS = 2, UNDO_LAPS = 3 };

/* Takes every step's path in the real project from one version to the other. It can be repeated from any point. */
bool transfer(struct stage *stage, const struct journal *journal, enum course course, struct failure *why);
/* Whether the real project has this version at the path now. */
bool real_matches(struct stage *stage, const char *path, const struct version *version);
