/* A mount holds a file, not a name: when the host replaces the file, as :w does, the name is uncovered inside.
 * hidden_check.c reports that afterwards. For a hidden file that is too late, so this looks while the command runs. */
#pragma once

#include "sandbox/hidden_check.h"

#include <uv.h>

struct masks {
  const struct plan *plan;
  struct arena *arena;
  struct snapshot *snapshot;
  int namespace; /* the command's, once it has started; or -1 */
  void (*on_lost)(uv_loop_t *loop);
  uv_timer_t timer;
  bool listening;
};

void masks_hold(struct masks *masks, const struct plan *plan, struct snapshot *snapshot);
/* With it, a replaced credential is hidden again. Any other loss is for `on_lost`. */
void masks_take_namespace(struct masks *masks, int namespace);
/* Returns a libuv error or 0. The loop's owner closes the handles. */
int masks_watch(struct masks *masks, uv_loop_t *loop, void (*on_lost)(uv_loop_t *loop));
void masks_release(struct masks *masks);

/* Watches can run out, so the caller has to look from time to time as well. */
void directories_listen(struct arena *arena, uv_loop_t *loop, const struct strings *paths, uv_fs_event_cb hear,
                        void *data);
