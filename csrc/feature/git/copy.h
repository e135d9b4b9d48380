/* One sandbox's private copy of one of git's config files, kept in step with the real one.
 *
 * Inside, a link is mounted over the real file, and git locks and renames beside what the link leads to. That is a
 * directory of ours, mounted over the git directory's `branches`, which git no longer uses. So the link is relative,
 * and a repository that a command copies or archives takes a config of its own along. */
#pragma once

#include "host/repository.h"
#include "plan/plan.h"

struct config_copy {
  const char *path, *worktree;
  dev_t device; /* of the directory that holds it */
  ino_t inode;
  const char *folder, *name; /* of the copy, on the host */
  const char *link;          /* to it, from the real file's place */
  const char *base;          /* a file with what the copy would hold if commands had changed nothing unsaved */
  unsigned long long seen;   /* both files when they were last in step; 0 to look again */
  bool differs;              /* the copy has what will not be saved */
  bool waits;                /* it has what will be, once git's lock is free */
  bool told_of_lock;
};

enum moment {
  MOMENT_BUSY,      /* commands are running, and may be halfway through a change */
  MOMENT_RESULT,    /* a call has ended: all is saved or told */
  MOMENT_IDLE,      /* nothing is running, so the copy can be put right */
  MOMENT_ABANDONED, /* its launch was killed, so nothing is carried forth */
};

/* Names the files that a region's copy has in a launch's directory. */
struct config_copy copy_describe(struct arena *arena, const char *launch, const struct node *file,
                                 const struct git_copy *copy);
bool copy_create(struct arena *scratch, const struct plan *plan, struct config_copy *copy);
/* Carries the harmless changes back, and the host's forth. Returns notes. */
struct strings copy_sync(struct arena *scratch, const struct plan *plan, struct config_copy *copy, enum moment moment);
/* Removes the lock of a git that was killed, which nobody would think to look for there. Nothing may be running. */
void copy_unlock(struct arena *scratch, const struct config_copy *copy);
