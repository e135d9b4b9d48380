/* The recorder's books: what has changed, and whose changes those are. */
#pragma once

#include "feature/history/landmarks.h"
#include "feature/history/prune.h"
#include "feature/history/scan.h"
#include "feature/history/summary.h"

/* What a guest has asked for. */
struct terms {
  struct arena arena;
  struct coverage coverage;
  struct bounds bounds;
  struct strings masked; /* files that are covered, and that the author cannot edit */
};

/* A guest's call, undo or apply, from its beginning to its end. */
struct author {
  struct author *next; /* the one that began before */
  struct terms terms;
  const char *cause;
  bool confined;
  long long steps_from; /* by clock_milliseconds; -1 for never */
  long entry;           /* the one that its changes go to; 0 until there are any */
  long last_entry;
  size_t entry_count;
  struct summary summary;
};

struct ledger {
  struct arena *arena;
  struct store store;
  struct watches watches;
  int running;            /* RUNNING_FILE */
  struct author *authors; /* the latest first */
  struct strings gaps;    /* the paths that are not covered, in `gaps_arena` */
  struct arena gaps_arena;
  struct landmark_paths landmarks; /* in `landmarks_arena` */
  struct arena landmarks_arena;
  bool landmarks_known;
  bool gaps_known, index_changed;
  uint64_t settings; /* a digest of those under which gaps were last judged */
  long long looked;  /* when the last scan began; 0 before the first */
  void (*progress)(void *context, size_t done, size_t total);
  void *context;
};

struct cut {
  const struct terms *terms;
  struct author *author; /* whose the changes are; NULL if they are from outside */
  bool finishes;         /* its call has ended in good order */
  const char *saved;     /* but this path is the user's; or NULL */
  long long until;       /* and so is whatever changed later than this, unless it is 0 */
};

/* Whether each pause ends an entry of its by now. */
bool author_is_stepping(const struct author *author);
/* After a failure, the recorder has to end. */
bool ledger_cut(struct ledger *self, struct cut cut, struct failure *why);
/* Whose the changes are while nobody in particular is ending. A call that will end soon comes before a long one. */
struct author *ledger_author(const struct ledger *self);
/* Notes that one on disk, so that its changes stay its own if we are killed. */
bool ledger_note_author(struct ledger *self, struct failure *why);
/* Records what a killed recorder's last author did. */
bool ledger_recover(struct ledger *self, const struct terms *terms, struct failure *why);
/* A sentence on what is not covered and has not been named yet; or "". */
const char *ledger_name_gaps(struct ledger *self, struct arena *arena, const struct coverage *coverage, bool again);
/* As of now, without recording anything. */
struct landmark_paths ledger_landmarks(struct ledger *self, struct arena *arena, const char *workspace);
size_t ledger_count_files(const struct ledger *self, size_t enough);
