/* A mount holds a file, not a name: when the host replaces the file, as :w does, the name is uncovered inside.
 * watch.c reports that after the run. For a hidden file that is too late, so this looks while the command runs. */
#pragma once

#include "sandbox/hidden_check.h"

#include <uv.h>

struct masks {
  struct arena *arena;
  struct snapshot *snapshot;
  LIST(int) held; /* descriptors that keep an inode's number from being given to its replacement */
  void (*on_lost)(uv_loop_t *loop);
  uv_timer_t timer;
  bool listening;
};

void masks_hold(struct masks *masks, struct arena *arena, struct snapshot *snapshot);
/* Returns a libuv error or 0. The loop's owner closes the handles. */
int masks_watch(struct masks *masks, uv_loop_t *loop, void (*on_lost)(uv_loop_t *loop));
void masks_release(struct masks *masks);
