/* The check after a run for what is hidden. It only ever reports: nothing hidden runs later, and it may be a secret.
 * What does run later is feature/aside's. */
#pragma once

#include "plan/plan.h"

enum watch_kind {
  WATCH_NAME, /* a name that is missing, a link, or what no mount holds */
  WATCH_MASK, /* a mount holds it, so only the host can replace it; it is then in plain sight */
};

struct fingerprint {
  const char *path;
  const struct rule *rule;
  enum watch_kind kind;
  unsigned long long sum; /* 0 when there is nothing there */
  bool stopped;           /* the command was stopped on its account */
  int held;               /* for mask_watch.c: keeps the inode's number from being given to its replacement; or -1 */
};

struct snapshot {
  struct fingerprint *items;
  size_t count, capacity;
};

/* `mounts` says whether the backend has any. */
struct snapshot watch_begin(const struct plan *plan, bool mounts);
/* Whether it is the empty, read-only file that bwrap makes to mount a mask on, if what it was to hide has just gone. */
bool is_bare_mount_point(const char *path);
/* Whether something else now has the name of what a mount held. */
bool watch_replaced(const struct fingerprint *item);
/* Takes what has the name now for the original. */
void watch_accept(struct fingerprint *item);
/* One sentence for each protected name that has changed since. */
struct strings watch_check(const struct plan *plan, const struct snapshot *before);
