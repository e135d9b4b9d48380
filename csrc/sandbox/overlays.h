/* Mounts the home guard's overlays in a namespace that bwrap is then started in.
 *
 * bwrap could mount them itself from 0.11 on, but two mounts of one upper directory corrupt each other's view, and its
 * unmount would wait for the whole disk to sync. So launches that run at once share one mount, which is volatile. */
#pragma once

#include "plan/plan.h"

struct overlays {
  int namespace;
  LIST(int) locks;
};

/* Sets `mounted` on each overlay that can be had, and the Plan's `namespace` if any can. The others stay read-only. */
void overlays_mount(struct overlays *self, struct plan *plan);
void overlays_release(struct overlays *self);
