/* One workspace's stage: the upper layer of its overlay, and what we keep beside that. doc/staging.md has the layout.
 */
#pragma once

#include "plan/plan.h"
#include "tree/tree.h"

/* The real project's side of a path, as it was when the path was staged. */
struct record {
  const char *path;
  struct version real;
  bool doubtful; /* the real one changed around then, so the staged one may not build on it */
  bool covers;   /* the stage hid everything real beneath it, so what has no record was not there */
  bool exposed;  /* taking it out of the upper layer would show the real one */
  bool whiteout;
};

struct records {
  struct record *items; /* in path order */
  size_t count, capacity;
};

struct lifted_mode {
  const char *path;
  unsigned mode;
};

struct stage {
  struct arena *arena;
  const struct plan *plan;
  const char *path;
  int directory, lock, run_lock;
  bool held; /* by us; when a run has it, it can only be looked at */
  struct tree upper, real;
  struct records baseline;
  long long since;                 /* when paths with no record may have begun to be staged; 0 if that is unknown */
  LIST(struct lifted_mode) lifted; /* staged directories that we have opened up, until the stage is closed */
  const char *unfolded;            /* a directory whose entries can be released singly, as far as we know */
  struct strings notes;            /* for the user */
  void (*progress)(size_t done, size_t total);
};

/* Asked now and then while a run waits for another; returns false to give up. */
struct patience {
  bool (*wait)(void *context, struct failure *why);
  void *context;
};

/* Creates the stage if need be, takes it, and deals with whatever an earlier process left unfinished. With patience,
 * this is for a run, and waits for other runs. Without, `held` says whether it was free. Close it in any case. */
bool stage_open(struct stage *stage, const struct plan *plan, const struct patience *patience, struct failure *why);
/* After a run, which may have moved any directory or closed the top one. */
bool stage_reopen(struct stage *stage, struct failure *why);
void stage_close(struct stage *stage);
const char *stage_file(const struct stage *stage, const char *name);

/* Call this before the upper layer changes, and stage_settle after. If we die between, the next process settles. */
bool stage_unsettle(struct stage *stage, struct failure *why);
/* Brings the baseline up to date with the upper layer. */
bool stage_settle(struct stage *stage, struct failure *why);
/* Saves the baseline, and copies of the real files that it describes. */
bool stage_record(struct stage *stage, struct failure *why);

/* Gives us these rights to a staged directory, for as long as we hold the stage. */
bool stage_lift(struct stage *stage, const char *path, unsigned rights);
/* The mode that a staged directory will have again; NULL unless it is lifted. */
struct lifted_mode *stage_lifted(const struct stage *stage, const char *path);
/* Notes the mode that a staged directory is to have once we have finished. */
void stage_defer_mode(struct stage *stage, const char *path, unsigned mode);
void stage_restore_modes(struct stage *stage);
/* Restores those that an earlier process left lifted. */
void stage_recover_modes(struct stage *stage);
/* Moves a directory aside in one step, and then removes it. */
bool stage_throw_away(struct stage *stage, struct spot spot);
/* Removes the files in one of the stage's directories, but for those with these absolute paths. */
void stage_keep_only(const struct stage *stage, const char *directory, const struct strings *wanted);

void baseline_load(struct stage *stage);
bool baseline_save(struct stage *stage, struct failure *why);
struct record *baseline_find(const struct stage *stage, const char *path);

/* The baseline and the journal are lists of NUL-terminated lines, made of these. */
void version_write(struct buffer *out, const struct version *version);
/* Returns what follows it, or NULL. Accepts NULL. */
const char *version_read(const char *text, struct version *version);
/* For one that was read from a file of version 1. Its stamp is renewed if it is that of the real file, and its sum if
 * it is that of either file. What is left as it was matches nothing, as before. */
void version_upgrade(struct version *version, struct spot real, struct spot copy);
/* Whether a path is relative, and has no empty, "." or ".." part. */
bool path_is_plain(const char *path);
/* The `.git` that a path is, or is in; or NULL. */
const char *git_directory_of(struct arena *arena, const char *path);
