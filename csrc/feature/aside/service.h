/* Setting aside, for one launch: before the command, while it runs, and after it. */
#pragma once

#include "feature/aside/guardian.h"
#include "sandbox/supervisor.h"

struct watcher {
  struct observer observer; /* for the supervisor */
  const struct plan *plan;
  struct baseline baseline;
  struct running running;
  struct guardian guardian;
  struct strings alarms;
  LIST(int) held; /* descriptors that keep an inode's number from being given to its replacement */
  uv_timer_t timer;
  unsigned ticks;
  long long logged; /* up to when what was set aside is in the log */
  bool active;
};

/* `launch` is its record in the audit log. watcher_end has to follow, whatever this returns. */
bool watcher_begin(struct watcher *self, const struct job *job, const struct value *launch, struct failure *why);
/* Returns the alarms. */
struct strings watcher_end(struct watcher *self);
